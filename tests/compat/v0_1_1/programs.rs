//! The names, attributes and functions that the release adds.

#![allow(dead_code, unused_imports)]

use gemm_dsl::{
    ArchKind, Ascend950, Auto, BlockScales, ColumnMajor, ElementType, Expr, In, Kernel, KernelSpec, OfA, OfB, Out,
    OutPerRow, PerColumn, PerDepth, PerGroup, Scaled, Scales, Widening, Zeros, bf16, e8m0, f4e2m1, f8e4m3, f8e5m2, f16,
    i4,
};
use gemm_runtime::check::{HostTensor, Problem, check};
use gemm_runtime::checkpoint::{Checkpoint, Layer};
use gemm_runtime::profile::{ErrorBand, Profile, Regime};
use gemm_runtime::{Device, LaunchOptions, Result, SimulatorOptions};

#[derive(Kernel)]
#[kernel(policy = Auto, batch_invariant, quantise = i8, prologue = a * gamma * ((a * a).row_mean() + 1e-6).rsqrt())]
#[kernel(epilogue = { let x = acc * channel * s; if x > 0.0 { x.gelu_erf() } else { x.softplus() } })]
#[kernel(outputs(peak = acc.row_max()))]
struct Fused<'a> {
    a: In<'a, bf16>,
    b: In<'a, i8, ColumnMajor>,
    c: Out<'a, bf16>,
    gamma: PerDepth<'a, bf16>,
    channel: PerColumn<'a, f32>,
    s: PerGroup<'a, f32>,
    peak: OutPerRow<'a, f32>,
}

#[derive(Kernel)]
#[kernel(digits, gated = gate.silu() * up, interleaved)]
struct Digits<'a> {
    a: In<'a, f16>,
    b: In<'a, i4, ColumnMajor>,
    c: Out<'a, f16>,
    scales: Scales<'a, f16, 128, 1>,
    zeros: Zeros<'a, i4, 128, 1>,
}

#[derive(Kernel)]
#[kernel(arch = Ascend950, quantise = f8e4m3, quantise_block = 32)]
struct Chained<'a> {
    a: In<'a, bf16>,
    b: In<'a, f4e2m1, ColumnMajor>,
    c: Out<'a, f8e5m2>,
    b_scales: Scales<'a, e8m0, 32, 1, OfB, ColumnMajor>,
    c_scales: BlockScales<'a, e8m0, 1, 32>,
}

#[derive(Kernel)]
#[kernel(arch = Ascend950)]
struct Mxfp8<'a> {
    a: In<'a, f8e4m3>,
    b: In<'a, f8e4m3, ColumnMajor>,
    c: Out<'a, f32>,
    a_scales: Scales<'a, e8m0, 1, 32, OfA>,
    b_scales: Scales<'a, e8m0, 32, 1, OfB, ColumnMajor>,
}

#[test]
fn mx_on_ascend_950() -> Result<()> {
    let device = Device::simulator_with(SimulatorOptions::new().arch(ArchKind::Ascend950))?;
    assert_eq!(device.arch(), Device::simulator_for(Chained::SPEC.arch())?.arch());
    let (stream, kernel) = (device.stream()?, device.load(&Mxfp8::SPEC)?);
    let ones = stream.upload(&[f8e4m3::from_f64(1.0); 80])?;
    let (scales, mut c) = (stream.upload(&[1.0, 2.0, 4.0].map(e8m0::from_f64))?, stream.zeros::<f32>(1)?);
    let arguments = Mxfp8 {
        a: ones.matrix(1, 80)?,
        b: ones.matrix(80, 1)?,
        c: c.matrix_mut(1, 1)?,
        a_scales: scales.scales((1, 3))?,
        b_scales: scales.column_major_scales((3, 1))?,
    };
    stream.launch(&kernel, arguments)?;
    assert_eq!(stream.download(&c)?, [32.0 + 32.0 * 4.0 + 16.0 * 16.0]);
    Ok(())
}

#[test]
fn the_builder() -> Result<()> {
    let plain = KernelSpec::from_toml("args = { a = 'f16', b = 'i8', c = 'f32' }").unwrap();
    let spec = plain.with_prologue(Expr::A * Expr::A).with_quantise(ElementType::I8).with_dynamic(true);
    spec.with_batch_invariant(true).with_arch(ArchKind::Ascend950).validate()?;
    plain.with_digits(true).with_widen(Widening::Never).validate()?;
    assert_eq!(Digits::SPEC.argument("zeros").map(|zeros| zeros.block()), Some([128, 1]));
    assert!(Checkpoint::open("no such folder").is_err());
    Ok(())
}

fn a_layer(checkpoint: Checkpoint, x: &HostTensor) -> Result<()> {
    let checkpoint = checkpoint.with_arch(ArchKind::AtlasA2);
    let (_, _, _): (Vec<String>, ElementType, Option<usize>) =
        (checkpoint.layer_names(), checkpoint.element(), checkpoint.experts_per_token());
    let layer: Layer<'_> = checkpoint.layer("lm_head")?;
    let _: (&str, usize, usize, Option<usize>) = (layer.name(), layer.n(), layer.k(), layer.experts());
    let _: (KernelSpec, HostTensor) = (layer.spec(x.element())?, layer.activation(x, Some(&[1]))?);
    let _: (Option<&[usize]>, Option<&str>) = (layer.column_order(0), layer.warnings().next());
    layer.tensors(x.element()).map(drop)
}

fn an_estimates_error(profile: &Profile) -> (&str, Option<[f64; 2]>, Vec<&str>) {
    let band = profile.error_band().map(|band: ErrorBand| [band.median(), band.p90()]);
    (Regime::name(profile.regime()), band, profile.unmeasured())
}
