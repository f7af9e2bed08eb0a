//! Commands, flags, exit statuses, the keys of `--json`, and tensors in files.

use std::fs;

use serde_json::{Value, json};

use crate::{Machine, ends};

/// The JSON of a command that succeeds, and has a value at each of these paths.
#[track_caller]
fn report(machine: &Machine, line: &str, paths: &str) -> Value {
    let report: Value = serde_json::from_str(&ends(0, &mut machine.ascend_gemm(&format!("{line} --json")))).unwrap();
    for path in paths.split_whitespace() {
        assert!(report.pointer(&format!("/{path}")).is_some(), "{line} has no {path}: {report:#}");
    }
    report
}

fn bytes(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn npy(descriptor: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descriptor}', 'fortran_order': False, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[test]
fn every_flag() {
    let machine = Machine::new();
    for (command, flags) in [
        ("emit", "--launcher --unit --project --force"),
        ("run", "--in --out --set --transpose --cast --groups --device --soc --blocks --source -I --json"),
        ("check", "--shape --groups --batch --gap --seed --device --soc --blocks --source -I --json"),
        ("profile", "--shape --groups --batch --warm --trace --svg --device --soc --blocks --source -I --json"),
        ("tune", "--shape --groups --batch --shapes --out --batch-invariant --warm --device --soc --blocks --json"),
        ("bench", "--shape --groups --batch --shapes --launches --device --soc --blocks --source -I --json"),
        ("selftest", "--device --soc --compile-only --only --report"),
        ("doctor", "--device --json"),
    ] {
        let help = ends(0, &mut machine.ascend_gemm(&format!("{command} --help")));
        for flag in flags.split(' ') {
            assert!(help.split([' ', ',', '\n']).any(|word| word == flag), "{command} has no {flag}");
        }
    }
    for line in ["--version", "completions bash", "completions zsh", "completions fish", "emit gemm.toml --launcher"] {
        assert!(!ends(0, &mut machine.ascend_gemm(line)).is_empty(), "{line}");
    }
}

#[test]
fn check_and_its_exit_statuses() {
    let machine = Machine::new();
    let figures = ["whole_numbers", "random"].map(|run| {
        ["compared", "exact", "undefined", "largest_error", "largest_value"].map(|key| format!("{run}/{key}"))
    });
    let paths = format!("kernel shape device soc hazards_checked warnings error {}", figures.concat().join(" "));
    let checked = report(&machine, "check gemm.toml --shape 3x5x7 --gap 1 --seed 2 --blocks 1 --soc 910B4", &paths);
    assert_eq!([&checked["passed"], &checked["shape"]], [&json!(true), &json!([3, 5, 7])]);

    let text = ends(0, &mut machine.ascend_gemm("emit gemm.toml --unit 0"));
    machine.write("no_products.h", "#include \"kernel_operator.h\"\n#define Mmad(...) PipeBarrier<PIPE_ALL>()\n");
    machine.write("edited.cpp", format!("#include <no_products.h>\n{text}"));
    ends(1, &mut machine.ascend_gemm("check gemm.toml --shape 3x5x7 --source edited.cpp -I ."));
    ends(2, &mut machine.ascend_gemm("check gemm.toml --shape 3x5"));
    ends(2, &mut machine.ascend_gemm("check missing.toml --shape 3x5x7"));
    ends(3, machine.ascend_gemm("check gemm.toml --shape 3x5x7").env("CXX", "no-such-compiler"));
}

#[test]
fn run_reads_and_writes_logical_tensors() {
    let machine = Machine::new();
    machine.write(
        "experts.toml",
        "epilogue = 'alpha * acc + bias'\n[args]\na = 'f32'\nb = { type = 'f32', layout = 'column-major' }\nc = 'f32'\n\
         alpha = { type = 'f32', per = 'launch' }\nbias = { type = 'f32', per = 'column' }\n\
         groups = { type = 'i64', split = 'm', list = 'cumulative' }",
    );
    machine.write("x.npy", npy("|i1", "(3, 2)", &[1, 2, 3, 4, 5, 6]));
    machine.write("bias.npy", npy("<f4", "(2, 1)", &bytes(&[0.5, 0.25])));
    let header = r#"{"fc.weight":{"dtype":"F32","shape":[2,1,2],"data_offsets":[0,16]}}"#;
    let weights = bytes(&[1.0, 10.0, 100.0, 1000.0]);
    machine.write("w.safetensors", [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &weights].concat());

    let run = "run experts.toml --in a=x.npy --cast --in b=w.safetensors:fc.weight --transpose b --in bias=bias.npy \
               --set alpha=2 --groups 1,1 --device sim";
    let paths = "kernel shape device soc outputs/0/name outputs/0/type outputs/0/shape outputs/0/file";
    let expected = bytes(&[42.5, 8600.25, 0.0]);
    assert_eq!(report(&machine, &format!("{run} --out c=y.npy"), paths)["outputs"][0]["shape"], json!([3, 1]));
    assert!(fs::read(machine.directory().join("y.npy")).unwrap().ends_with(&expected));

    ends(0, &mut machine.ascend_gemm(&format!("{run} --out c=y.safetensors")));
    let file = fs::read(machine.directory().join("y.safetensors")).unwrap();
    let header: Value = serde_json::from_slice(file[8..].strip_suffix(&expected[..]).unwrap()).unwrap();
    assert_eq!([&header["c"]["dtype"], &header["c"]["shape"]], [&json!("F32"), &json!([3, 1])]);
}

#[test]
fn profile_and_tune() {
    let machine = Machine::new();
    let paths = "kernel shape warm soc blocks tile lower_bound_us estimated_us estimated_launch_us estimated_peak_share \
                 estimated_busy_share/cube/mte2 estimated_hbm_read_bytes estimated_hbm_written_bytes \
                 estimated_l2_read_bytes estimated_balance working_cores bottleneck advice";
    report(&machine, "profile gemm.toml --shape 16x16x16 --warm --trace trace.json --svg time.svg", paths);
    assert!(serde_json::from_str::<Value>(&machine.read("trace.json")).is_ok());
    assert!(machine.read("time.svg").contains("<svg"));

    let each = "name shape estimated_us measured_us given/estimated_us given/measured_us bound_us estimates attributes";
    let tune = "tune gemm.toml --batch-invariant --out tuned.toml";
    report(&machine, &format!("{tune} --shape 16x16x16"), &format!("kernel device soc {each}"));
    assert!(gemm_dsl::KernelSpec::from_toml(&machine.read("tuned.toml")).is_ok());

    machine.write("shapes.csv", "name,m,n,k\nrouter,16,16,16\n");
    let listed: String = each.split(' ').map(|path| format!("shapes/0/{path} ")).collect();
    assert_eq!(report(&machine, &format!("{tune} --shapes shapes.csv"), &listed)["shapes"][0]["name"], "router");
    assert_eq!(gemm_dsl::TuningTable::from_toml(&machine.read("tuned.toml")).unwrap().entries().len(), 1);
}

#[test]
fn the_commands_for_an_npu() {
    let machine = Machine::new();
    let findings = "device findings/0/item findings/0/needed findings/0/found findings/0/problem";
    assert_eq!(report(&machine, "doctor --device npu:0", findings)["ready"], true);

    let row =
        "name shape groups batch ours/median_us ours/fastest_us ours/slowest_us tflops vendor/median_us vendor_error";
    let rows: String = row.split(' ').map(|path| format!("results/0/{path} ")).collect();
    let bench = "bench gemm.toml --shape 16x16x16 --launches 1 --device npu:0";
    report(&machine, bench, &format!("kernel device soc operator {rows}"));

    ends(0, &mut machine.ascend_gemm("selftest --only dense_f16 --compile-only --report report.txt"));
    assert!(machine.read("report.txt").contains("dense_f16"));
}
