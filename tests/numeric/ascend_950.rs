//! Ascend 950 against values worked out from the formats' definitions, and not from the library's reference.

use gemm_codegen::generate;
use gemm_dsl::{ArchKind, KernelSpec};
use gemm_runtime::check::{Problem, check};
use gemm_runtime::{Arguments, Device, Geometry, LaunchOptions, LoadOptions};

use crate::{Rig, numbers, tensor};

const ON_950: &str = "arch = 'ascend-950'";
const MX_A: &str = "xs = { type = 'e8m0', scales = 'a', block = [1, 32] }";
const SILU: &str = "epilogue = 'acc.silu()'\nargs = { a = 'f16', b = 'f16', c = 'f16' }";

fn rig(arguments: &[&str]) -> Rig {
    Rig::read(ON_950, &arguments.join("\n"))
}

fn mx(element: &str, layout: &str) -> Rig {
    let weights = format!("b = {{ type = '{element}', layout = '{layout}' }}");
    let scales = format!("ws = {{ type = 'e8m0', scales = 'b', block = [32, 1], layout = '{layout}' }}");
    rig(&[&format!("a = '{element}'\nc = 'f32'"), &weights, MX_A, &scales])
}

/// A gap holds bytes of 255, which are NaN as scales and as 8-bit floats. So does L1 after the first launch.
#[test]
fn the_last_scale_counts_at_any_k_and_padding_never_does() {
    for (element, layout) in
        ["f8e4m3", "f4e2m1"].into_iter().flat_map(|each| [(each, "row-major"), (each, "column-major")])
    {
        let rig = mx(element, layout);
        for (k, sum) in [(128, f64::NAN), (80, 160.0), (96, 224.0), (65, 100.0), (33, 34.0), (1, 1.0)] {
            for gap in [0, 1, 2] {
                let blocks = usize::div_ceil(k, 32);
                let scales = if sum.is_nan() { &[f64::NAN] } else { &[1.0, 2.0, 4.0][..blocks] };
                let inputs: [(&str, &[usize], &[f64]); 4] = [
                    ("a", &[3, k], &[1.0]),
                    ("b", &[k, 5], &[1.0]),
                    ("xs", &[3, blocks], scales),
                    ("ws", &[blocks, 5], &[1.0]),
                ];
                let c = numbers(&rig.run(&Problem::new(3, 5, k).with_gap(gap), &inputs)["c"]);
                assert!(
                    c.iter().all(|&x| x == sum || (x.is_nan() && sum.is_nan())),
                    "{element} {layout} {k} {gap}: {c:?}"
                );
            }
        }
    }
}

#[test]
fn scales_that_the_cube_would_read_from_an_odd_byte_are_refused() {
    let Rig { stream, kernel } = mx("f8e4m3", "column-major");
    let zeros = |name: &str, len| stream.zeros_as(kernel.spec().argument(name).unwrap().element(), len).unwrap();
    let (operand, scales, mut c) = (zeros("a", 64), zeros("xs", 3), zeros("c", 1));
    let arguments =
        Arguments::new().matrix("a", &operand, (1, 64)).matrix("b", &operand, (64, 1)).matrix_mut("c", &mut c, (1, 1));
    let arguments = arguments.matrix("xs", &scales, Geometry::new(1, 2).offset(1)).matrix("ws", &scales, (2, 1));
    let error = stream.launch_with(&kernel, arguments, LaunchOptions::new()).unwrap_err().to_string();
    assert!(error.contains("the scales of `a` in pairs, so they must start on an even byte"), "{error}");
}

/// The codes and the scales of one row of `c`, which is `row` itself.
fn quantised(rig: &Rig, row: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let outputs = rig.run(&Problem::new(1, row.len(), 1), &[("a", &[1, 1], &[1.0]), ("b", &[1, row.len()], row)]);
    (numbers(&outputs["c"]), numbers(&outputs["ys"]))
}

fn quantising(element: &str, scales: &str) -> Rig {
    rig(&[&format!("a = 'f32'\nb = 'f32'\nc = '{element}'\nys = {{ {scales} }}")])
}

/// Each of `blocks` is filled up to 32 with zeros, but for the last.
fn in_blocks(blocks: &[&[f64]]) -> Vec<f64> {
    let (last, whole) = blocks.split_last().unwrap();
    whole.iter().flat_map(|block| block.iter().copied().chain([0.0; 32]).take(32)).chain(last.iter().copied()).collect()
}

#[test]
fn an_mx_scale_is_the_peaks_power_of_two_less_the_types_and_codes_saturate() {
    let mx = "type = 'e8m0', scales = 'c', block = [1, 32]";
    let row = in_blocks(&[&[1.0, -0.5, 0.3], &[], &[1.99, 1.0], &[-96.0, 40.0]]);
    let least = 2f64.powi(-127);
    let (codes, scales) = quantised(&quantising("f8e4m3", mx), &row);
    assert_eq!(scales, [1.0 / 256.0, least, 1.0 / 256.0, 0.25]);
    assert_eq!(codes, in_blocks(&[&[256.0, -128.0, 80.0], &[], &[448.0, 256.0], &[-384.0, 160.0]]));

    let rig = quantising("f4e2m1", mx);
    let (codes, scales) = quantised(&rig, &row);
    assert_eq!(scales, [0.25, least, 0.25, 16.0]);
    assert_eq!(codes, in_blocks(&[&[4.0, -2.0, 1.0], &[], &[6.0, 4.0], &[-6.0, 2.0]]));
    // The codes have no NaN, so the scale must tell.
    for spoilt in [f64::NAN, f64::INFINITY] {
        let (_, scales) = quantised(&rig, &in_blocks(&[&[1.0, spoilt], &[1.0, 1.0]]));
        assert!(scales[0].is_nan() && scales[1] == 0.25, "{scales:?}");
    }
}

#[test]
fn a_cast_to_e4m3_saturates_and_is_no_nan() {
    let rig = Rig::read(&format!("{ON_950}\nepilogue = 'acc'"), "a = 'f32'\nb = 'f32'\nc = 'f8e4m3'");
    let outputs =
        rig.run(&Problem::new(1, 4, 1), &[("a", &[1, 1], &[1.0]), ("b", &[1, 4], &[465.0, -1e9, 17.0, 19.0])]);
    assert_eq!(numbers(&outputs["c"]), [448.0, -448.0, 16.0, 20.0]);
}

/// Each of these but the ties is a tie once it is a bf16.
#[test]
fn a_4_bit_float_is_rounded_once() {
    let rig = Rig::read(&format!("{ON_950}\nepilogue = 'acc'"), "a = 'f32'\nb = 'f32'\nc = 'f4e2m1'");
    let values = [-0.2507, 0.25, 0.7499, 0.75, 1.2501, 1.25, 1.7499, 2.5001, 2.5, -3.4999, 3.5, 5.0001, 5.0, 7.0];
    let outputs = rig.run(&Problem::new(1, 14, 1), &[("a", &[1, 1], &[1.0]), ("b", &[1, 14], &values)]);
    assert_eq!(numbers(&outputs["c"]), [-0.5, 0.0, 0.5, 1.0, 1.5, 1.0, 1.5, 3.0, 2.0, -3.0, 4.0, 6.0, 4.0, 6.0]);
}

#[test]
fn each_group_of_a_meets_its_own_block_of_b() {
    let blocks = "xs = { type = 'f32', scales = 'a', block = [1, 128] }\nws = { type = 'f32', scales = 'b', block = [128, 128] }";
    let rig = rig(&["a = 'f8e4m3'\nb = 'f8e4m3'\nc = 'f32'", blocks]);
    let inputs: [(&str, &[usize], &[f64]); 4] = [
        ("a", &[2, 130], &[1.0]),
        ("b", &[130, 129], &[1.0]),
        ("xs", &[2, 2], &[1.0, 10.0, 3.0, 0.5]),
        ("ws", &[2, 2], &[1.0, 2.0, 100.0, 7.0]),
    ];
    let c = numbers(&rig.run(&Problem::new(2, 129, 130), &inputs)["c"]);
    assert_eq!([c[0], c[127], c[128], c[129], c[257]], [2128.0, 2128.0, 396.0, 484.0, 775.0]);
}

#[test]
fn an_epilogue_and_widening_need_no_workspace() {
    let weights = "b = 'i4'\nws = { type = 'bf16', scales = 'b', block = [128, 1] }";
    let spec =
        KernelSpec::from_toml(&format!("epilogue = 'acc.gelu()'\n[args]\na = 'bf16'\nc = 'bf16'\n{weights}")).unwrap();
    let workspace = |arch| {
        let source = generate(&spec.with_arch(arch)).unwrap();
        let request = gemm_codegen::Request { cores: 20, blocks: None, tile: None, choice: None };
        let plan = |values: &[gemm_dsl::internal::Value]| source.plan(values, request).unwrap().workspace_bytes();
        gemm_runtime::check::with_planned_values(&spec, &Problem::new(4096, 4096, 4096), plan).unwrap()
    };
    assert!(workspace(ArchKind::AtlasA2) > 0);
    assert_eq!(workspace(ArchKind::Ascend950), 0);
}

/// No value depends on the order, so only the text can show it. The unit flag overlaps less in the other.
#[test]
fn the_cube_works_by_rows_as_fixpipe_does_and_restores_the_default() {
    let text = generate(&KernelSpec::from_toml(SILU).unwrap().with_arch(ArchKind::Ascend950)).unwrap().to_string();
    let calls = ["pipe.Destroy();", "SetMMRowMajor();", " Mmad(", "SetMMColumnMajor();", "void RunVector("];
    let places = calls.map(|call| text.find(call).expect(call));
    assert!(places.is_sorted(), "{places:?}");
    assert_eq!(text.matches("SetMM").count(), 2);
}

#[test]
fn each_chip_keeps_its_own_rules_in_one_process() {
    let (spec, problem) = (KernelSpec::from_toml(SILU).unwrap(), Problem::new(17, 33, 72));
    for arch in [ArchKind::AtlasA2, ArchKind::Ascend950, ArchKind::AtlasA2] {
        Rig::new(&spec.with_arch(arch)).check(&problem, None);
    }
    let large = spec.with_l1(gemm_dsl::Tile::new(256, 256, 128));
    assert!(large.validate().unwrap_err().message().contains("AtlasA2 has 131072"));
    Rig::new(&large.with_arch(ArchKind::Ascend950)).check(&Problem::new(257, 256, 72), None);
}

#[test]
fn text_for_a2_is_reported_on_a_950() {
    // Stream-K has a workspace on both chips, so the two texts take the same parameters.
    let spec = KernelSpec::from_toml(SILU).unwrap().with_stream_k(true).with_l1(gemm_dsl::Tile::new(128, 256, 256));
    let (device, text) = (Device::simulator_for(ArchKind::Ascend950).unwrap(), generate(&spec).unwrap().to_string());
    let load =
        |text: &str| device.load_with(&spec.with_arch(ArchKind::Ascend950), &LoadOptions::new().source("a2.cpp", text));
    let error = load(&text).unwrap_err().to_string();
    assert!(error.contains("This kernel is for another chip"), "{error}");

    // The simulator tells without that guard too.
    let (kernel, stream) = (load(&text.replace("#error", "//")).unwrap(), device.stream().unwrap());
    let error = check(&stream, &kernel, &Problem::new(17, 33, 72), LaunchOptions::new()).unwrap_err();
    assert!(error.fault().is_some() && error.to_string().contains("a2.cpp"), "{error}");
}

#[test]
fn what_one_layer_stores_is_what_the_next_takes() {
    let first = quantising("f4e2m1", "type = 'e8m0', scales = 'c', block = [1, 32]");
    let (codes, scales) = quantised(&first, &in_blocks(&[&[3.0, 1.0], &[0.25], &[-48.0, 16.0]]));
    let second = mx("f4e2m1", "row-major");
    let inputs: [(&str, &[usize], &[f64]); 4] =
        [("a", &[1, 66], &codes), ("b", &[66, 1], &[1.0]), ("xs", &[1, 3], &scales), ("ws", &[3, 1], &[1.0])];
    assert_eq!(
        second.run(&Problem::new(1, 1, 66), &inputs)["c"],
        tensor(gemm_dsl::ElementType::F32, &[1, 1], &[-27.75])
    );
}
