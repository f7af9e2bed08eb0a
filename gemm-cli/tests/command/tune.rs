//! `tune`.

use std::fs;

use gemm_dsl::{KernelSpec, TuningTable};
use serde_json::Value;

use crate::Desk;

const LINEAR: &str = "[args]\na = 'bf16'\nb = { type = 'bf16', layout = 'column-major' }\nc = 'bf16'\n";

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("linear.toml", LINEAR);
    desk
}

fn estimate(desk: &Desk, spec: &str, shape: &str) -> f64 {
    let report: Value =
        serde_json::from_str(&desk.succeeds(&format!("profile {spec} --shape {shape} --json"))).unwrap();
    report["estimated_us"].as_f64().unwrap()
}

#[test]
fn the_winner_is_printed_written_faster_and_right() {
    let desk = desk();
    let out = desk.succeeds("tune linear.toml --shape 8x256x7168 --out tuned.toml");
    let tuned = KernelSpec::from_toml(&fs::read_to_string(desk.path("tuned.toml")).unwrap()).unwrap();
    assert!(out.contains("estimated") && out.contains(&tuned.to_attributes()), "{out}");
    assert!(estimate(&desk, "tuned.toml", "8x256x7168") * 1.5 < estimate(&desk, "linear.toml", "8x256x7168"));
    desk.succeeds("check tuned.toml --shape 8x256x7168");
}

#[test]
fn a_list_gives_a_table_that_the_other_commands_dispatch_from() {
    let desk = desk();
    desk.write(
        "layers.csv",
        "\u{feff}Name; K; M; N\r\nrouter; 512; 8; 64\r\n\r\nagain; 512; 8; 64\r\ngate; 512; 8; 32\r\n",
    );
    let out = desk.succeeds("tune linear.toml --shapes layers.csv --batch-invariant --out table.toml --json");
    let text = fs::read_to_string(desk.path("table.toml")).unwrap();
    let table = TuningTable::from_toml(&text).unwrap();
    assert_eq!(table.entries().map(|(shape, _)| shape).collect::<Vec<_>>(), [[8, 32, 512], [8, 64, 512]]);
    assert!(!["shuffle_k", "split_k", "stream_k", "auto"].iter().any(|key| text.contains(key)), "{text}");

    let report: Value = serde_json::from_str(&out).unwrap();
    assert_eq!(report["shapes"][0]["estimated_us"], estimate(&desk, "table.toml", "8x64x512"));
    assert_eq!(estimate(&desk, "table.toml", "8x64x256"), estimate(&desk, "linear.toml", "8x64x256"));
    desk.succeeds("check table.toml --shape 5x64x512");
}

#[test]
fn bad_input_is_refused_before_any_search() {
    let desk = desk();
    desk.write("tuned.toml", "kept");
    desk.refuses("tune linear.toml --out tuned.toml", "give --shape MxNxK or --shapes");
    desk.write("layers.csv", "m,n,k\n8,8,8\n0,8,8\n");
    desk.refuses("tune linear.toml --shapes layers.csv --out tuned.toml", "0x8x8: there is nothing to compute");
    desk.refuses("tune linear.toml --shape 8x8x8 --groups 4,4 --out tuned.toml", "group");
    desk.refuses("tune linear.toml --shape 8x8x8 --out no/such/tuned.toml", "cannot write");
    assert_eq!(fs::read_to_string(desk.path("tuned.toml")).unwrap(), "kept");
}
