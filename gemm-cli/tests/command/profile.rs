//! `ascend-gemm profile`.

use std::fs;

use serde_json::Value;

use crate::{Desk, F32_GEMM};

const PROFILE: &str = "profile gemm.toml --shape 512x1280x640";

#[test]
fn the_report_and_its_json_agree_and_say_that_they_are_estimates() {
    let desk = Desk::new();
    let json = |options| serde_json::from_str::<Value>(&desk.succeeds(&format!("{PROFILE} --json {options}"))).unwrap();
    let time = |options| json(options)["estimated_us"].as_f64().unwrap();
    let report = desk.succeeds(PROFILE);
    assert!(
        report.contains("Every figure is an estimate") && report.contains(&format!("{:.1} us", time(""))),
        "{report}"
    );
    assert!(time("") > json("")["lower_bound_us"].as_f64().unwrap());
    assert!(time("--warm") < time("") && time("") < time("--soc 910B4") && time("--soc 910B4") < time("--blocks 2"));
}

#[test]
fn the_timeline_is_written_as_a_trace_and_as_a_picture() {
    let desk = Desk::new();
    desk.succeeds(&format!("{PROFILE} --trace t.json --svg t.svg"));
    let trace: Value = serde_json::from_slice(&fs::read(desk.path("t.json")).unwrap()).unwrap();
    let count =
        |name: &str| trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["name"] == name).count();
    // Twenty tiles, on twenty cores, and the launch's own track.
    assert_eq!([count("Fixpipe"), count("process_name")], [20, 21]);
    let svg = fs::read_to_string(desk.path("t.svg")).unwrap();
    assert!(svg.starts_with("<svg ") && svg.ends_with("</svg>\n") && svg.contains("estimated") && !svg.contains("NaN"));
}

#[test]
fn bad_options_are_refused_and_nothing_is_lost() {
    let desk = Desk::new();
    desk.refuses(&format!("{PROFILE} --trace gemm.toml"), "gemm.toml holds inputs");
    desk.refuses(&format!("{PROFILE} --trace t --svg t"), "named twice");
    desk.refuses(&format!("{PROFILE} --trace missing/t.json"), "cannot write");
    desk.refuses(&format!("{PROFILE} --device npu:0"), "use bench");
    desk.refuses(&format!("{PROFILE} --blocks 0"), "1 to 65535 blocks");
    desk.refuses(&format!("{PROFILE} --groups 3,5"), "group");
    assert_eq!(fs::read_to_string(desk.path("gemm.toml")).unwrap(), F32_GEMM);
}
