//! `simulate` on a kernel that the generator did not write.

use std::fs;

use serde_json::{Value, json};

use crate::{Desk, bytes};

const KERNEL: &str = include_str!("kernels/scale.cpp");
const START: &str = "simulate scale.cpp --entry ops::scale<float> --blocks 2 -I include";
const REST: &str = "--arg in=tiling.bin --arg f32=2";

fn ramp(scale: f32, offset: f32) -> Vec<f32> {
    (0..16u8).map(|index| scale * f32::from(index) + offset).collect()
}

fn desk() -> Desk {
    let desk = Desk::new();
    fs::create_dir(desk.path("include")).unwrap();
    desk.write("include/tiling.h", "struct Tiling { unsigned count; short offset; };");
    desk.write("tiling.bin", [8, 0, 0, 0, 1, 0, 0, 0]);
    desk.write("scale.cpp", KERNEL);
    desk.npy("x.npy", &[2, 8], &ramp(1.0, 0.0));
    desk
}

fn line_of(text: &str) -> usize {
    1 + KERNEL.lines().position(|line| line.contains(text)).unwrap()
}

#[test]
fn a_clean_kernel_gives_its_outputs_an_estimate_and_a_trace() {
    let desk = desk();
    let line = format!("{START} -D WAITS --arg in=x.npy --arg out=y.npy:f32:2x8 {REST} --json --trace trace.json");
    let report: Value = serde_json::from_str(&desk.succeeds(&line)).unwrap();
    assert_eq!(desk.read_npy("y.npy"), (vec![2, 8], ramp(2.0, 1.0)));
    assert_eq!((&report["kernel_type"], &report["findings"]), (&json!("AIV_ONLY"), &json!([])));
    assert!(report["estimated_us"].as_f64().unwrap() > report["estimated_launch_us"].as_f64().unwrap());
    let trace: Value = serde_json::from_slice(&fs::read(desk.path("trace.json")).unwrap()).unwrap();
    let on_line = |event: &&Value| event["args"]["line"] == json!(line_of("Muls("));
    assert_eq!(trace["traceEvents"].as_array().unwrap().iter().filter(on_line).count(), 2);
}

#[test]
fn every_file_format_is_read_and_written() {
    let desk = desk();
    desk.safetensors("x.safetensors", &[("other", &[1], &[0.0]), ("x", &[16], &ramp(1.0, 0.0))]);
    desk.succeeds(&format!("{START} -DWAITS=1 --arg in=x.safetensors:x --arg out=y.bin:f32:16 {REST}"));
    assert_eq!(fs::read(desk.path("y.bin")).unwrap(), bytes(&ramp(2.0, 1.0)));
    let (_, warning) = desk.ends(0, &format!("{START} -DWAITS --arg in=y.bin --arg out=z.safetensors:f32:17 {REST}"));
    assert_eq!(
        desk.read_safetensor("z.safetensors", "z"),
        (vec![17], [bytes(&ramp(4.0, 3.0)), vec![0xff; 4]].concat())
    );
    assert!(warning.contains("no value in element 16 of z.safetensors"), "{warning}");
    desk.succeeds(&format!("{START} -DWAITS --arg in=y.bin --arg inout=x.npy {REST}"));
    assert_eq!(desk.read_npy("x.npy"), (vec![2, 8], ramp(4.0, 3.0)));
}

#[test]
fn a_kernel_for_ascend_950_reads_and_writes_fp4_and_fp8() {
    let desk = Desk::new();
    desk.write("widen.cpp", include_str!("kernels/small_floats.cpp"));
    // 0.5 and -6, over and over.
    desk.write("x.bin", [0xf1; 32]);
    let line = |input: &str, copy: &str| {
        format!(
            "simulate widen.cpp --entry widen --soc 950PR_9589 --arg in={input} --arg out=y.safetensors:f8e4m3:2x32 --arg out={copy}"
        )
    };
    desk.succeeds(&line("x.bin", "x.safetensors:fp4x2_e2m1_t:2x32"));
    assert_eq!(desk.read_safetensor("x.safetensors", "x"), (vec![2, 32], vec![0xf1; 32]));
    desk.succeeds(&line("x.safetensors", "copy.bin:f4e2m1:64"));
    assert_eq!(desk.read_safetensor("y.safetensors", "y"), (vec![2, 32], [0x30, 0xcc].repeat(32)));
    assert_eq!(fs::read(desk.path("copy.bin")).unwrap(), [0xf1; 32]);
    for (copy, cause) in
        [("z.bin:f4e2m1:2x31", "the last axis must be even"), ("z.npy:f4e2m1:64", ".npy has no f4e2m1")]
    {
        let (_, error) = desk.ends(2, &line("x.bin", copy));
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_finding_names_the_users_lines_and_writes_nothing() {
    let desk = desk();
    let (out, errors) = desk.ends(1, &format!("{START} --arg in=x.npy --arg out=y.npy:f32:16 {REST} --json"));
    assert!(errors.contains(&format!("scale.cpp:{}", line_of("DataCopy(to"))) && errors.contains("V_MTE3"), "{errors}");
    let finding = &serde_json::from_str::<Value>(&out).unwrap()["findings"][0];
    assert_eq!(finding["kind"], "race");
    assert_eq!(finding["lines"][1], json!({"file": "scale.cpp", "line": line_of("DataCopy(to")}));
    assert!(!desk.path("y.npy").exists());

    let (_, errors) = desk.ends(1, &format!("{START} -DWAITS --arg in=x.npy --arg out=y.npy:f32:15 {REST}"));
    assert!(errors.contains("is in no output") && errors.contains("is --arg out=y.npy:f32:15"), "{errors}");
    let (_, errors) =
        desk.ends(1, &format!("{START} -DWAITS --arg in=x.npy --arg out=y.npy:f32:16 {REST} --no-auto-sync"));
    assert!(errors.contains("PipeBarrier<PIPE_V>"), "{errors}");
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let desk = desk();
    desk.write("short.bin", [8, 0, 0, 0, 1, 0]);
    for (arguments, cause) in [
        (
            "--arg in=x.npy",
            "each of its 4 parameters, and has 1\n  1. a pointer\n  2. a pointer\n  3. a struct of 8 bytes",
        ),
        ("--arg in=x.npy --arg scratch=64 --arg in=tiling.bin --arg u32=2", "parameter 4 of ops::scale<float> is f32"),
        ("--arg in=x.npy --arg scratch=64 --arg in=short.bin --arg f32=2", "has 6 bytes, but the entry's struct has 8"),
        ("--arg in=x.npy --arg out=x.npy:f32:16", "x.npy holds inputs"),
        ("--arg in=x.npy --arg inout=x.npy", "x.npy holds inputs"),
        ("--arg out=y.npy:f32:1 --arg out=./y.npy:f32:1", "named twice"),
        ("--trace include/tiling.h", "tiling.h holds inputs"),
        ("--arg out=y.npy:bf16:16", ".npy has no bf16"),
        ("--arg in=x.txt", "must end in .npy, .safetensors or .bin"),
        ("--arg in=missing.bin", "cannot read missing.bin"),
        ("--arg scratch=65G", "cannot allocate"),
        ("--arg u8=256", "not a value of u8"),
        ("-D 1X=2", "a macro needs a name"),
    ] {
        desk.refuses(&format!("{START} {arguments}"), cause);
    }
    desk.refuses("simulate scale.cpp --entry scale -I include", "its kernels are: ops::scale<...>");
    desk.refuses("simulate scale.cpp --entry scale", "scale.cpp:4: cannot find tiling.h");
}

#[test]
fn a_name_that_is_not_modelled_gets_one_line() {
    let desk = desk();
    desk.write(
        "scale.cpp",
        KERNEL.replace("    Muls(", "    matmul::Matmul<T, T> mm;\n    mm.Init(&tiling);\n    Muls("),
    );
    let (_, errors) = desk.ends(2, START);
    let expected = format!(
        "scale.cpp:{}: `matmul` is not declared. If it is part of Ascend C, it is not modelled",
        line_of("Muls(")
    );
    assert!(errors.contains(&expected) && errors.lines().count() <= 3, "{errors}");
}

#[test]
fn tensor_lists_arrive_with_their_shapes_and_printing_is_shown() {
    let desk = desk();
    let kernel = r#"#include "kernel_operator.h"
        using namespace AscendC;
        extern "C" __global__ __aicore__ void copy(GM_ADDR from, GM_ADDR to) {
            TPipe pipe;
            TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue;
            pipe.InitBuffer(queue, 1, 256);
            ListTensorDesc sources(from), targets(to);
            for (uint32_t index = 0; index < sources.GetSize(); ++index) {
                uint64_t shape[2];
                TensorDesc<float> source, target;
                source.SetShapeAddr(shape), target.SetShapeAddr(shape);
                targets.GetDesc(target, index), sources.GetDesc(source, index);
                printf("%d rows\n", int(shape[0]));
                LocalTensor<float> local = queue.AllocTensor<float>();
                DataCopy(local, source.GetDataObj(), shape[0] * shape[1]);
                queue.EnQue(local), local = queue.DeQue<float>();
                DataCopy(target.GetDataObj(), local, shape[0] * shape[1]);
                queue.FreeTensor(local);
            }
        }"#;
    desk.write("copy.cpp", kernel);
    desk.npy("w.npy", &[1, 8], &[7.0; 8]);
    let out = desk.succeeds(
        "simulate copy.cpp --entry copy --arg list=x.npy,w.npy --arg list=out=y.npy:f32:2x8,out=z.npy:f32:1x8",
    );
    assert!(out.contains("2 rows\n1 rows\n"), "{out}");
    assert_eq!([desk.read_npy::<f32>("y.npy").1, desk.read_npy("z.npy").1], [ramp(1.0, 0.0), vec![7.0; 8]]);
    desk.refuses("simulate copy.cpp --entry copy --arg list=x.npy,tiling.bin", "the same number of axes");
}

#[test]
fn the_manuals_kernel_goes_from_a_race_to_a_clean_run() {
    let (desk, page) = (Desk::new(), include_str!("../../../docs/your-own-kernel.md"));
    let blocks = |kind: &str| page.split("```").filter_map(|block| block.strip_prefix(kind)).collect::<Vec<_>>();
    let (code, reports) = (blocks("cpp\n"), blocks("text\n"));
    let command = blocks("sh\n")[0].lines().last().unwrap().strip_prefix("ascend-gemm ").unwrap();
    desk.raw_npy("x.npy", &crate::header("<f2", false, &[8, 2048]), &[0x00, 0x3c].repeat(8 * 2048));
    let mut lines: Vec<_> = code[0].lines().collect();
    for (step, after) in [(0, 19), (1, 27)] {
        desk.write("twice.cpp", lines.join("\n"));
        assert_eq!(desk.ends(1, command).1, reports[step]);
        assert!(page.contains(&format!("fter line {after},")));
        lines.splice(after..after, code[step + 1].lines());
    }
    desk.write("twice.cpp", lines.join("\n"));
    assert!(desk.succeeds(command).starts_with(reports[2]));
    assert!(fs::read(desk.path("y.npy")).unwrap().ends_with(&[0x00, 0x40].repeat(8 * 2048)));
}

#[test]
fn a_generated_kernel_gets_the_result_of_run_and_the_estimate_of_profile() {
    let desk = Desk::new();
    desk.write("gemm.toml", format!("epilogue = 'acc * 2'\n{}", crate::F32_GEMM));
    desk.write("matmul.cpp", desk.succeeds("emit gemm.toml"));
    let matrices = "--arg in=a.npy --arg u32=3 --arg in=b.npy --arg u32=2 --arg out=c.npy:f32:2x2 --arg u32=2";
    let rest = "--arg u32=2 --arg u32=2 --arg u32=3 --arg scratch=1M --arg u64=1 --no-auto-sync --json";
    let [simulated, profiled] = [
        &format!("simulate matmul.cpp --entry matmul_kernel {matrices} {rest}"),
        "profile gemm.toml --shape 2x2x3 --json",
    ]
    .map(|line| serde_json::from_str::<Value>(&desk.succeeds(line)).unwrap());
    assert_eq!(desk.read_npy("c.npy"), (vec![2, 2], crate::C.map(|sum| 2.0 * sum).to_vec()));
    assert_eq!((&simulated["kernel_type"], &simulated["warnings"]), (&json!("MIX_AIC_1_2"), &json!([])));
    assert_eq!(simulated["estimated_us"], profiled["estimated_us"]);
}

#[test]
fn a_loop_that_never_ends_and_a_pointer_that_overruns_are_findings() {
    let desk = desk();
    desk.write(
        "k.cpp",
        "__global__ __vector__ void k(int* words) { while (words[words[0] * 100]) {} for (;;) AscendC::PipeBarrier<PIPE_V>(); }",
    );
    let (_, errors) = desk.ends(1, "simulate k.cpp --entry k --arg zeros=8 --max-instructions 1000");
    assert!(errors.contains("endless kernel") && errors.contains("raise --max-instructions"), "{errors}");
    desk.write("far.bin", 100i32.to_le_bytes());
    let (_, errors) = desk.ends(1, "simulate k.cpp --entry k --arg in=far.bin");
    assert!(errors.contains("plain pointer to GM") && errors.contains("is --arg in=far.bin: 4 bytes"), "{errors}");
}
