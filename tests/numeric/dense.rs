//! Faults that dense kernels of other libraries have had.

use gemm_dsl::ElementType::{Bf16, F16, F32, I8, I32};
use gemm_dsl::{Expr, FractalNz, LayoutKind, Role, RowMajor, Tile, f16, pack_nz};
use gemm_runtime::check::{Case, Fill, Problem};
use gemm_runtime::{Arguments, ErrorKind, Geometry, LaunchOptions};

use crate::{PLAIN_LAYOUTS, Rig, Signature, gemm, naive, numbers, whole_numbers};

/// Against the schoolbook product, then against the library's reference.
#[track_caller]
fn matches(rig: &Rig, [m, n, k]: [usize; 3], gap: usize) {
    let (a, b, problem) = (whole_numbers(m * k, 1), whole_numbers(k * n, 2), Problem::new(m, n, k).with_gap(gap));
    let outputs = rig.run(&problem, &[("a", &[m, k], &a), ("b", &[k, n], &b)]);
    assert_eq!(numbers(&outputs["c"]), naive(&a, &b, [m, n, k]), "{problem}\n{}", rig.kernel.spec().to_toml());
    rig.check(&problem, None);
}

#[test]
fn an_empty_k_gives_zeros_or_the_bias() {
    let problem = Problem::new(5, 7, 0);
    let empty = [("a", &[5, 0][..], &[0.0][..]), ("b", &[0, 7], &[0.0]), ("c", &[5, 7], &[9.0])];
    assert_eq!(numbers(&Rig::new(&gemm(F16, F16)).run(&problem, &empty)["c"]), [0.0; 35]);

    let bias = [1.0, -2.0, 3.0, -4.0, 5.0, -6.0, 7.0];
    let biased = gemm(F16, F16).input("bias", Role::PerColumn, F32).with_epilogue(Expr::ACC + Expr::input("bias"));
    let outputs = Rig::new(&biased).run(&problem, &[&empty[..], &[("bias", &[7], &bias)]].concat());
    assert_eq!(numbers(&outputs["c"]), bias.repeat(5));
}

#[test]
fn one_handle_serves_empty_shapes_single_rows_and_changing_strides() {
    let rig = Rig::new(&gemm(F16, F16));
    for (shape, gap) in [([4, 32, 32], 0), ([0, 32, 32], 0), ([4, 0, 32], 0), ([16, 32, 32], 0), ([16, 32, 32], 2)] {
        matches(&rig, shape, gap);
    }
    matches(&rig, [1, 32, 64], 0);
    matches(&rig, [129, 32, 64], 0);
}

#[test]
fn an_unaligned_last_step_of_k_multiplies_no_padding() {
    for (operands, result) in [(F16, F16), (I8, I32)] {
        for (a, b) in PLAIN_LAYOUTS.into_iter().flat_map(|a| PLAIN_LAYOUTS.map(|b| (a, b))) {
            let rig = Rig::new(&gemm(operands, result).layout("a", a).layout("b", b).with_l0(Tile::new(128, 256, 64)));
            matches(&rig, [17, 33, 72], 0);
        }
    }
}

#[test]
fn i8_has_fractals_of_32() {
    for layout in PLAIN_LAYOUTS {
        let spec =
            gemm(I8, I32).layout("b", layout).with_l1(Tile::new(128, 256, 256)).with_l0(Tile::new(128, 256, 128));
        matches(&Rig::new(&spec), [16, 64, 256], 0);
    }
}

#[test]
fn f32_is_transposed_in_its_own_way() {
    let rig = Rig::new(&gemm(F32, F32));
    matches(&rig, [16, 16, 16], 0);
    matches(&rig, [16, 24, 40], 0);
}

#[test]
fn results_round_to_nearest_even_and_overflow_to_infinity() {
    let a = [2048.0, 1.0, 2048.0, 3.0, 60_000.0, 60_000.0, -60_000.0, -60_000.0];
    let outputs = Rig::new(&gemm(F16, F16)).run(&Problem::new(4, 1, 2), &[("a", &[4, 2], &a), ("b", &[2, 1], &[1.0])]);
    assert_eq!(numbers(&outputs["c"]), [2048.0, 2052.0, f64::INFINITY, f64::NEG_INFINITY]);
}

#[test]
fn an_infinite_input_reaches_c_on_every_path() {
    let plain = gemm(F16, F32);
    for spec in [plain, plain.with_epilogue(Expr::ACC + Expr::ACC)] {
        let outputs = Rig::new(&spec)
            .run(&Problem::new(1, 2, 1), &[("a", &[1, 1], &[f64::INFINITY]), ("b", &[1, 2], &[1.0, -1.0])]);
        assert_eq!(numbers(&outputs["c"]), [f64::INFINITY, f64::NEG_INFINITY]);
    }
}

#[test]
fn activations_of_huge_inputs_are_not_nan() {
    let x = Expr::ACC;
    let spec =
        gemm(Bf16, F32).with_epilogue(x.sigmoid() + x.tanh() + x.gelu().min(4.0.into()) + x.silu().min(8.0.into()));
    let a = [3e38, 1e13, 200.0, -200.0, -1e13, -3e38];
    let outputs = Rig::new(&spec).run(&Problem::new(6, 1, 1), &[("a", &[6, 1], &a), ("b", &[1, 1], &[1.0])]);
    assert_eq!(numbers(&outputs["c"]), [14.0, 14.0, 14.0, -1.0, -1.0, -1.0]);
}

#[test]
fn padding_takes_its_cores_from_the_device() {
    let (spec, problem) = (gemm(F16, F16).with_padding(256), Problem::new(33, 35, 37));
    let rig = Rig::new(&spec);
    matches(&rig, [33, 35, 37], 0);
    let too_many = LaunchOptions::new().blocks(rig.stream.device().cube_cores() + 4);
    let error =
        Case::new(&spec, &problem, Fill::Random, 0).unwrap().check(&rig.stream, &rig.kernel, too_many).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Input, "{error}");
}

#[test]
fn what_the_workspace_held_changes_no_bit() {
    for spec in [gemm(F16, F16).with_padding(256), gemm(F16, F16).with_split_k(3)] {
        let rig = Rig::new(&spec);
        let case = Case::new(&spec, &Problem::new(17, 19, 513), Fill::Random, 0).unwrap();
        let [first, second] = [-1_i8, 0x3c].map(|byte| {
            let mut operands = case.upload(&rig.stream).unwrap();
            let needs = rig.kernel.requirements(&operands.arguments(), &LaunchOptions::new()).unwrap();
            assert!(needs.workspace_bytes() > 0);
            let mut workspace = rig.stream.upload(&vec![byte; needs.workspace_bytes()]).unwrap();
            operands.launch(&rig.stream, &rig.kernel, LaunchOptions::new().workspace(&mut workspace)).unwrap();
            operands.download(&rig.stream).unwrap()
        });
        case.compare(&first).unwrap();
        assert_eq!(first, second);
    }
}

#[test]
fn weights_packed_for_another_type_or_not_at_all_are_refused() {
    let Rig { stream, kernel } = Rig::new(&gemm(I8, I32).layout("b", LayoutKind::FractalNz));
    let (a, mut c) = (stream.zeros::<i8>(64 * 64).unwrap(), stream.zeros::<i32>(64 * 64).unwrap());
    let for_f16 = stream.upload(&pack_nz(&[f16::ONE; 64 * 64], 64, 64).unwrap()).unwrap();
    let plain = a.matrix::<RowMajor>(64, 64).unwrap();
    for (b, words) in [
        (Arguments::new().matrix("b", &for_f16, Geometry::new(64, 64).packed()), "b is given as a read-only f16"),
        (Arguments::new().set("b", plain), "b is given as In<i8>"),
        (Arguments::new().matrix("b", &a, (64, 64)), "this one is plain"),
    ] {
        let error = stream.launch(&kernel, b.matrix("a", &a, (64, 64)).matrix_mut("c", &mut c, (64, 64))).unwrap_err();
        assert!(error.kind() == ErrorKind::Input && error.to_string().contains(words), "{error}");
    }
    // A struct's field infers the layout, so the view must not take it on trust.
    assert!(a.matrix::<FractalNz>(64, 64).unwrap_err().to_string().contains("this one is plain"));
    assert!(for_f16.packed::<RowMajor>((64, 64)).unwrap_err().to_string().contains("this one is packed"));
}
