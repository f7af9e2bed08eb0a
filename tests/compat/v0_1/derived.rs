//! Kernels as structs.

use gemm_dsl::{
    AtlasA2, ColumnMajor, Counts, Expr, FractalNz, GemmShape, Groups, IdentitySwizzle, In, InOut, Kernel, Out,
    PerColumn, PerRow, Pingpong, Preload, RowScales, SplitM, Tile, expr, f16, pack_nz,
};
use gemm_runtime::{Device, ErrorKind, Geometry, LaunchOptions, Result};

#[derive(Kernel)]
#[kernel(arch = AtlasA2, policy = Pingpong, swizzle = IdentitySwizzle<3>)]
#[kernel(l1 = GemmShape<128, 256, 256>, l0 = GemmShape<128, 256, 64>)]
#[kernel(epilogue = (alpha * acc + bias).relu())]
struct Linear<'a> {
    a: In<'a, f16>,
    b: In<'a, f16, ColumnMajor>,
    c: Out<'a, f16>,
    bias: PerColumn<'a, f32>,
    alpha: f32,
}

#[test]
fn a_linear_layer() -> Result<()> {
    assert!(gemm_codegen::generate(&Linear::SPEC)?.to_string().contains("linear_kernel"));
    let device = Device::simulator()?;
    let stream = device.stream()?;
    let linear = device.load(&Linear::SPEC.with_l1(Tile::new(128, 256, 128)))?;
    let x = stream.upload(&[1.0, 2.0, 3.0, 4.0].map(f16::from_f32))?;
    let w = stream.upload(&[2.0, 0.0, 2.0, 4.0, -2.0, -2.0].map(f16::from_f32))?;
    let bias = stream.upload(&[0.5, 0.0, 4.0])?;
    let mut y = stream.zeros::<f16>(2 * 3)?;
    let (a, b) = (x.matrix(2, 2)?, w.matrix(2, 3)?);
    stream.launch(&linear, Linear { a, b, c: y.matrix_mut(2, 3)?, bias: bias.per_column(), alpha: 0.5 })?;
    assert_eq!(stream.download(&y)?, [1.5, 5.0, 1.0, 3.5, 11.0, 0.0].map(f16::from_f32));

    let mismatched = Linear { a, b, c: y.matrix_mut(3, 2)?, bias: bias.per_column(), alpha: 0.5 };
    assert_eq!(stream.launch(&linear, mismatched).unwrap_err().kind(), ErrorKind::Input);
    Ok(())
}

const fn squared(x: Expr) -> Expr {
    expr!(x * x)
}

#[derive(Kernel)]
#[kernel(batched, policy = Preload, epilogue = c + squared(acc))]
struct Accumulate<'a> {
    a: In<'a, f32>,
    b: In<'a, f32>,
    c: InOut<'a, f32>,
}

#[test]
fn a_strided_batch_in_place_with_the_callers_workspace() -> Result<()> {
    let device = Device::simulator()?;
    let (stream, kernel) = (device.stream()?, device.load(&Accumulate::SPEC)?);
    let (x, w) = (stream.upload(&[9.0, 1.0, 2.0, 9.0, 3.0, 4.0])?, stream.upload(&[1.0, -2.0])?);
    let mut y = stream.upload(&[100.0, 200.0])?;
    let (a, b) = (x.view(Geometry::new(1, 2).offset(1).count(2).stride(3))?, w.matrix(2, 1)?);
    let arguments = Accumulate { a, b, c: y.in_out((2, 1, 1))? };
    let needs = kernel.requirements(&arguments, &LaunchOptions::new())?;
    let mut workspace = stream.uninitialized::<i8>(needs.workspace_bytes())?;
    stream.launch_with(&kernel, arguments, LaunchOptions::new().blocks(needs.blocks()).workspace(&mut workspace))?;
    assert_eq!(stream.download(&y)?, [109.0, 225.0]);
    Ok(())
}

#[derive(Kernel)]
#[kernel(epilogue = acc * channel * token, gated = gate.relu() * up)]
struct Experts<'a> {
    a: In<'a, i8>,
    b: In<'a, i8, FractalNz>,
    c: Out<'a, i8>,
    scales: RowScales<'a>,
    channel: PerColumn<'a, f32>,
    token: PerRow<'a, f32>,
    groups: Groups<'a, i64, SplitM, Counts>,
}

#[test]
fn quantised_experts() -> Result<()> {
    let device = Device::simulator()?;
    let (stream, kernel) = (device.stream()?, device.load(&Experts::SPEC)?);
    let (x, w) = (stream.upload(&[1_i8, 1])?, stream.upload(&pack_nz(&[1_i8, 2, 127, 5, 1, 1, -3, 127], 1, 4)?)?);
    let (channel, token) = (stream.upload(&[1.0; 8])?, stream.upload(&[1.0, 2.0])?);
    let (mut y, mut scales, groups) = (stream.zeros(4)?, stream.zeros(2)?, stream.upload_groups(&[1, 1])?);
    let arguments = Experts {
        a: x.matrix(2, 1)?,
        b: w.packed((2, 1, 4))?,
        c: y.matrix_mut(2, 2)?,
        scales: scales.row_scales(),
        channel: channel.per_column(),
        token: token.per_row(),
        groups: groups.view(),
    };
    stream.launch(&kernel, arguments)?;
    assert_eq!(stream.download(&y)?, [127, 10, -3, 127]);
    let scales = stream.download(&scales)?;
    assert!((scales[0] - 1.0).abs() < 1e-6 && (scales[1] - 4.0).abs() < 4e-6, "{scales:?}");
    Ok(())
}
