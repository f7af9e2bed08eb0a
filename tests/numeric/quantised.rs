//! Faults that kernels with vector epilogues have had in other libraries.

use gemm_dsl::ElementType::{Bf16, F16, F32, I8};
use gemm_dsl::{ElementType, Expr, KernelSpec, ListKind, Role, Split, Tile};
use gemm_runtime::check::{Case, Fill, Problem, check};
use gemm_runtime::{Device, FaultKind, LaunchOptions, LoadOptions};

use crate::{Rig, Signature, gemm, naive, numbers, whole_numbers};

fn w8a8(channel: ElementType, result: ElementType) -> KernelSpec {
    let scaled = Expr::ACC * Expr::input("channel") * Expr::input("token");
    gemm(I8, result).input("channel", Role::PerColumn, channel).input("token", Role::PerRow, F32).with_epilogue(scaled)
}

fn swiglu_to_i8() -> KernelSpec {
    w8a8(F32, I8).input("scales", Role::RowScales, F32).with_gated(Expr::GATE.silu() * Expr::UP)
}

fn by_rows(spec: KernelSpec) -> KernelSpec {
    spec.grouped(Split::M, ListKind::Counts)
}

#[test]
fn scales_of_every_float_type_apply_to_rows_of_any_length() {
    for channel_type in [F16, Bf16, F32] {
        let rig = Rig::new(&w8a8(channel_type, F16));
        for (m, n) in [(2, 32), (3, 13)] {
            let (a, b) = (whole_numbers(m * 32, 1), whole_numbers(32 * n, 2));
            let (channel, token) = ([1.0, 0.5, 3.0, 0.25, 2.0], [0.5, 4.0, 0.125]);
            let inputs = [
                ("a", &[m, 32][..], &a[..]),
                ("b", &[32, n], &b),
                ("channel", &[n], &channel),
                ("token", &[m], &token),
            ];
            let sums = naive(&a, &b, [m, n, 32]).into_iter().enumerate();
            let right: Vec<_> = sums.map(|(at, sum)| sum * channel[at % n % 5] * token[at / n]).collect();
            // The gaps between the rows are guards, which the download inspects.
            for gap in [0, 3] {
                assert_eq!(numbers(&rig.run(&Problem::new(m, n, 32).with_gap(gap), &inputs)["c"]), right);
            }
        }
    }
}

#[test]
fn requantised_rows_of_13_bytes_spare_their_neighbours() {
    let rig = Rig::new(&swiglu_to_i8());
    for gap in [0, 3] {
        rig.check(&Problem::new(3, 26, 32).with_gap(gap), None);
    }
}

#[test]
fn a_row_of_zeros_requantises_to_zeros_with_a_finite_scale() {
    let a = [[0.0; 32], [1.0; 32]].concat();
    let inputs =
        [("a", &[2, 32][..], &a[..]), ("b", &[32, 64], &[1.0]), ("channel", &[64], &[1.0]), ("token", &[2], &[1.0])];
    let outputs = Rig::new(&swiglu_to_i8()).run(&Problem::new(2, 64, 32), &inputs);
    assert_eq!(numbers(&outputs["c"]), [[0.0; 32], [127.0; 32]].concat());
    let scales = numbers(&outputs["scales"]);
    assert!(0.0 < scales[0] && scales[0] < 1e-30 && (scales[1] - 1024.0 / 127.0).abs() < 1e-5, "{scales:?}");

    let next = [
        ("a", &[2, 32][..], &numbers(&outputs["c"])[..]),
        ("b", &[32, 1], &[1.0]),
        ("channel", &[1], &[1.0]),
        ("token", &[2], &scales),
    ];
    let down = numbers(&Rig::new(&w8a8(F32, F16)).run(&Problem::new(2, 1, 32), &next)["c"]);
    assert_eq!(down, [0.0, 32.0 * 1024.0]);
}

#[test]
fn the_swiglu_clamp_holds_with_and_without_groups() {
    let limit = Expr::input("limit");
    let clamped = Expr::GATE.min(limit).silu() * Expr::UP.clamp(-limit, limit);
    let dense = gemm(F16, F32).input("limit", Role::Scalar, F32).with_gated(clamped);
    let one = Problem::new(1, 2, 1);
    for (spec, problem) in [(dense, one.clone()), (by_rows(dense), one.with_groups(&[1]))] {
        let inputs = [("a", &[1, 1][..], &[1.0][..]), ("b", &[1, 2], &[20.0, -20.0]), ("limit", &[], &[10.0])];
        let c = numbers(&Rig::new(&spec).run(&problem, &inputs)["c"]);
        assert!((c[0] + 99.995_46).abs() < 1e-3, "{c:?}");
    }
}

#[test]
fn many_experts_on_one_core_and_few_on_many() {
    let rig = Rig::new(&by_rows(w8a8(F32, F16)));
    for experts in [15, 16, 17, 33, 128] {
        rig.check(&Problem::new(experts, 32, 32).with_groups(&vec![1; experts]), 1);
    }
    rig.check(&Problem::new(1, 32, 32).with_groups(&[0, 1, 0]), 20);
}

#[test]
fn the_schedule_changes_no_bit() {
    let spec = w8a8(F32, F16).with_l1(Tile::new(16, 32, 32));
    let (rig, case) = (Rig::new(&spec), Case::new(&spec, &Problem::new(48, 32, 32), Fill::Random, 0).unwrap());
    let results = [1, 2, 3, 20].map(|blocks| {
        let mut operands = case.upload(&rig.stream).unwrap();
        operands.launch(&rig.stream, &rig.kernel, LaunchOptions::new().blocks(blocks)).unwrap();
        operands.download(&rig.stream).unwrap()
    });
    case.compare(&results[0]).unwrap();
    assert!(results.iter().all(|result| *result == results[0]));
}

/// What the simulator finds on one core, once the cross-core calls that match a pattern are gone.
fn fault_without(spec: &KernelSpec, problem: &Problem, patterns: &[&str]) -> FaultKind {
    let text = gemm_codegen::generate(spec).unwrap().to_string();
    let is_gone = |line: &str| line.contains("CrossCore") && patterns.iter().any(|pattern| line.contains(pattern));
    let edited: Vec<_> = text.lines().filter(|line| !is_gone(line)).collect();
    let device = Device::simulator().unwrap();
    let kernel = device.load_with(spec, &LoadOptions::new().source("edited.cpp", edited.join("\n"))).unwrap();
    let error = check(&device.stream().unwrap(), &kernel, problem, LaunchOptions::new().blocks(1)).unwrap_err();
    error.fault().unwrap_or_else(|| panic!("{error}")).kind()
}

#[test]
fn without_back_pressure_many_experts_overflow_a_flag() {
    let problem = Problem::new(33, 32, 32).with_groups(&[1; 33]);
    let fault = fault_without(&by_rows(w8a8(F32, F16)), &problem, &["(3 + stages.tile)", "(3)", "(4)"]);
    assert_eq!(fault, FaultKind::CrossCore);
}

#[test]
fn without_its_wait_dequantisation_races() {
    let spec = w8a8(F32, F16).with_l1(Tile::new(16, 32, 32));
    assert_eq!(fault_without(&spec, &Problem::new(48, 32, 32), &["WaitFlag(1 + stages.tile)"]), FaultKind::Race);
}

#[test]
fn skipped_groups_and_short_loops_keep_their_barriers() {
    let plain = by_rows(w8a8(F32, F16)).with_l1(Tile::new(32, 32, 32));
    let biased = plain.input("bias", Role::PerColumn, F32).with_epilogue(*plain.epilogue() + Expr::input("bias"));
    for spec in [plain, biased] {
        let rig = Rig::new(&spec);
        for (k, blocks) in [(32, 1), (96, 1), (32, 2), (96, 20)] {
            rig.check(&Problem::new(4, 32, k).with_groups(&[2, 0, 2]), blocks);
        }
    }
}
