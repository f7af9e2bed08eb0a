//! `tune`.

use std::fs;
use std::process::Stdio;

use gemm_dsl::{KernelSpec, TuningTable};
use serde_json::Value;

use crate::{Desk, signal, wait_until};

const LINEAR: &str = "[args]\na = 'bf16'\nb = { type = 'bf16', layout = 'column-major' }\nc = 'bf16'\n";

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("linear.toml", LINEAR);
    desk
}

fn table(desk: &Desk, name: &str) -> TuningTable {
    TuningTable::from_toml(&fs::read_to_string(desk.path(name)).unwrap()).unwrap()
}

fn shapes(desk: &Desk, name: &str) -> Vec<[usize; 3]> {
    table(desk, name).entries().map(|(shape, _)| shape).collect()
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

#[test]
fn a_row_that_cannot_be_tuned_is_refused_before_any_compile() {
    let desk = desk();
    desk.write("layers.csv", "m,n,k\n8,16,64\n65536,65536,65536\n");
    desk.write("small.toml", format!("policy = 'small'\n{LINEAR}"));
    for (line, cause) in [
        ("linear.toml --shapes layers.csv", "65536x65536x65536"),
        ("small.toml --shape 8x16x64 --shape 4096x4096x64", "does not fit 20 of them"),
        ("small.toml --shape 8x16x64 --shape 768x896x64", "does not fit 20 of them"),
        ("small.toml --shape 8x16x64 --shape 512x512x64 --blocks 2", "does not fit 2 of them"),
    ] {
        let output = desk.command(&format!("tune {line} --out t.toml")).env("CXX", "no-compiler").output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && errors.contains(cause), "{line}\n{errors}");
    }
    // Estimates and the tuner have one limit.
    let limit = "at most 33554432";
    desk.refuses("profile linear.toml --shape 65536x65536x65536", limit);
    desk.refuses("tune linear.toml --shape 65536x65536x65536", limit);
}

#[test]
fn an_interrupted_run_keeps_its_finished_rows_and_the_older_ones() {
    let desk = desk();
    desk.write("t.toml", format!("{LINEAR}[[tuned]]\nshape = [8192, 8192, 8192]\npolicy = 'preload'"));
    let mut command = desk.command("tune linear.toml --shape 8x16x64 --shape 8192x8192x8192 --out t.toml");
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut out = child.stdout.take().unwrap();
    wait_until("the first row is printed", || std::io::Read::read(&mut out, &mut [0]).is_ok());
    signal(&child, "TERM");
    assert!(!child.wait().unwrap().success());
    assert_eq!(shapes(&desk, "t.toml"), [[8, 16, 64], [8192, 8192, 8192]]);

    desk.succeeds("tune linear.toml --shape 8x16x64 --shape 8x32x64 --out t.toml");
    assert_eq!(shapes(&desk, "t.toml"), [[8, 16, 64], [8, 32, 64]], "a whole run replaces the file");
}

#[test]
fn two_runs_that_add_to_one_table_keep_both_entries() {
    let desk = desk();
    desk.write("t.toml", format!("policy = 'auto'\n{LINEAR}[[tuned]]\nshape = [8, 8, 8]"));
    desk.succeeds("tune t.toml --shape 8x8x8 --out t.toml");
    assert_eq!(table(&desk, "t.toml").fallback().policy().name(), "auto", "a table stays a table");

    let start = |shape| desk.command(&format!("tune t.toml --shape {shape} --out t.toml")).spawn().unwrap();
    for mut child in ["8x16x64", "8x32x64"].map(start) {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(shapes(&desk, "t.toml"), [[8, 8, 8], [8, 16, 64], [8, 32, 64]]);
}

/// The bits that the last row of `a` gives, which is the same row at each m.
fn last_rows(desk: &Desk, ms: &[usize], more: &str) -> Vec<Vec<u32>> {
    let noise = |count: usize, seed: f32| (0..count).map(|i| (seed + 1.7 * i as f32).sin()).collect::<Vec<_>>();
    desk.npy("b.npy", &[2048, 64], &noise(2048 * 64, 0.3));
    desk.npy("bias.npy", &[64], &noise(64, 0.9));
    let last_row = |&m: &usize| {
        desk.npy("a.npy", &[m, 2048], &[vec![0.0; (m - 1) * 2048], noise(2048, 0.1)].concat());
        desk.succeeds(&format!("run t.toml --in a=a.npy --in b=b.npy --cast --out c=c.npy {more}"));
        desk.read_npy::<f32>("c.npy").1[(m - 1) * 64..].iter().map(|value| value.to_bits()).collect()
    };
    ms.iter().map(last_row).collect()
}

const WIDENING: &str = "[args]\na = 'f16'\nb = { type = 'f16', layout = 'column-major' }\nc = 'f32'\n";

#[test]
fn a_batch_invariant_table_gives_a_row_the_same_bits_at_every_m() {
    let desk = desk();
    let earlier = "[[tuned]]\nshape = [40, 64, 2048]\nl1 = [16, 32, 256]\npolicy = { split_k = 4 }";
    desk.write("auto.toml", format!("policy = 'auto'\n{WIDENING}{earlier}"));
    let (_, notes) =
        desk.ends(0, "tune auto.toml --shape 8x64x2048 --shape 128x64x2048 --batch-invariant --out t.toml");
    let rows = last_rows(&desk, &[1, 8, 17, 40, 128, 200], "");
    assert!(rows.iter().all(|row| *row == rows[0]));
    assert!(notes.contains("the fallback") && notes.contains("the entry for 40x64x2048"), "{notes}");
}

#[test]
fn a_batch_invariant_table_adds_its_bias_at_one_point() {
    let desk = desk();
    // Split k adds the bias last, and so does a tile that is wider than the bias table.
    let rest = "bias = { type = 'f32', per = 'column' }\n[[tuned]]\nshape = [40, 64, 2048]\nl1 = [16, 512, 64]";
    desk.write("t.toml", format!("policy = {{ split_k = 2 }}\nepilogue = 'acc + bias'\n{WIDENING}{rest}"));
    desk.succeeds("tune t.toml --shape 8x64x2048 --batch-invariant --out t.toml");
    let rows = last_rows(&desk, &[8, 40, 200], "--in bias=bias.npy");
    assert!(rows.iter().all(|row| *row == rows[0]));
}

#[test]
fn a_list_is_read_as_excel_saves_it() {
    let desk = desk();
    // The empty last row is refused by name, which shows that all was read, and spares a search.
    let utf_16 = "\u{feff}name\tm\tn\tk\r\n专家\t8\t16\t64\r\nend\t0\t16\t64\r\n".encode_utf16();
    for saved in [
        utf_16.clone().flat_map(u16::to_le_bytes).collect(),
        utf_16.flat_map(u16::to_be_bytes).collect(),
        b"name,m,n,k\r\n\xd7\xa8\xbc\xd2,8,16,64\r\nend,0,16,64\r\n".to_vec(),
        b"name;m;n;k\r\ncaf\xe9;8;16;64\r\nend;0;16;64\r\n".to_vec(),
    ] {
        desk.write("s.csv", saved);
        desk.refuses("tune linear.toml --shapes s.csv", "0x16x64: there is nothing to compute");
    }
}

#[test]
fn a_list_loses_nothing_without_a_word() {
    let desk = desk();
    desk.write("batched.toml", format!("batched = true\n{LINEAR}"));
    desk.write("s.csv", "Layers\nname,m,n,k,Batch Size,us\n# a \"remark\nTotal,1,1,1\n#1 q,0,16,64,3\n");
    let (_, errors) = desk.ends(2, "tune batched.toml --shapes s.csv");
    for part in ["0x16x64 in a batch of 3", "\"us\"", "line 1 ", "line 3 ", "line 4 "] {
        assert!(errors.contains(part), "no {part:?} in {errors}");
    }
    desk.write("s.csv", "m,n,k,note\n1,1024,32,\"big one\n2,16,32\n3,16,32\n");
    desk.refuses("tune linear.toml --shapes s.csv", "line 2: a quote");
}
