//! Buffers, views, lists and launch options.

use gemm_dsl::ElementType::{F32, I8, I32};
use gemm_dsl::{
    Counts, Groups, In, InList, Kernel, KernelSpec, LayoutKind, ListKind, Out, OutList, PerColumn, PerElement, PerRow,
    RowScales, SplitM, Tile, pack_nz,
};
use gemm_runtime::{Arguments, Buffer, Device, Geometry, LaunchOptions, Result, TensorList};

#[test]
fn transfers_and_events() -> Result<()> {
    let stream = Device::simulator()?.stream()?;
    let start = stream.record()?;
    let mut buffer = stream.zeros::<i32>(4)?;
    stream.write(&mut buffer, 1, &[7, 8])?;
    assert_eq!(stream.download_range(&buffer, 2..4)?, [8, 0]);
    assert_eq!((buffer.len(), buffer.is_empty(), buffer.element()), (4, false, I32));
    let (zeros, unwritten): (Buffer, Buffer) = (stream.zeros_as(F32, 2)?, stream.uninitialized_as(I8, 3)?);
    assert_eq!((stream.download_bytes(&zeros)?, unwritten.len()), (vec![0; 8], 3));
    assert_ne!(zeros.address(), unwritten.address());
    let end = stream.record()?;
    stream.synchronize()?;
    assert!(end.elapsed_since(&start)? < std::time::Duration::from_secs(3600) && stream.device().is_simulator());
    Ok(())
}

#[derive(Kernel)]
#[kernel(batched, epilogue = acc * token + bias + residual)]
struct Fused<'a> {
    a: In<'a, f32>,
    b: In<'a, f32>,
    c: Out<'a, i8>,
    token: PerRow<'a, f32>,
    bias: PerColumn<'a, f32>,
    residual: PerElement<'a, f32>,
    scales: RowScales<'a>,
}

#[test]
fn parts_of_buffers() -> Result<()> {
    let device = Device::simulator()?;
    let (stream, kernel) = (device.stream()?, device.load(&Fused::SPEC)?);
    let x = stream.upload(&[3.0, 40.0, 1.0, 6.0])?;
    let (mut y, mut scales) = (stream.zeros(2)?, stream.zeros(2)?);
    let arguments = Fused {
        a: x.matrices(1, 1, 1)?,
        b: x.view(Geometry::new(1, 1).offset(1).leading(2))?,
        c: y.view_mut(Geometry::new(1, 1).offset(1))?,
        token: x.per_row_in(2..3)?,
        bias: x.per_column_in(3..4)?,
        residual: x.per_element(Geometry::new(1, 1).offset(2))?,
        scales: scales.row_scales_in(1..2)?,
    };
    stream.launch(&kernel, arguments)?;
    assert_eq!(stream.download(&y)?, [0, 127]);
    assert!((stream.download(&scales)?[1] - 1.0).abs() < 1e-6);

    let (one, mut scale) = (stream.upload(&[1.0_f32])?, stream.zeros::<f32>(1)?);
    let arguments = Arguments::new().matrix("a", &x, (1, 1)).matrix("b", &x, (1, 1)).matrix("residual", &x, (1, 1));
    let c: Out<i8> = y.matrices_mut(1, 1, 1)?;
    let arguments = arguments.set("c", c).vector("token", &one).vector("bias", &one).vector_mut("scales", &mut scale);
    stream.launch(&kernel, arguments)?;
    assert!((stream.download(&scale)?[0] - 13.0 / 127.0).abs() < 1e-6);
    Ok(())
}

#[derive(Kernel)]
#[kernel(epilogue = alpha * acc)]
struct Listed<'a> {
    a: In<'a, f32>,
    b: InList<'a, f32>,
    c: OutList<'a, f32>,
    alpha: f32,
    groups: Groups<'a, i32, SplitM, Counts>,
}

#[test]
fn lists_of_tensors() -> Result<()> {
    let device = Device::simulator()?;
    let (stream, kernel) = (device.stream()?, device.load(&Listed::SPEC)?);
    let (x, sizes) = (stream.upload(&[2.0, 3.0])?, stream.upload(&[1, 1])?);
    let pair = |first: f32, second: f32| {
        Result::<_>::Ok([(stream.upload(&[first])?, (1, 1)), (stream.upload(&[second])?, (1, 1))])
    };
    let (w, mut y): (TensorList<f32, _>, _) =
        (stream.tensor_list(pair(10.0, 100.0)?)?, stream.tensor_list(pair(0.0, 0.0)?)?);
    stream.launch(
        &kernel,
        Listed { a: x.matrix(2, 1)?, b: w.view(), c: y.view_mut(), alpha: 1.0, groups: sizes.groups() },
    )?;
    assert_eq!(stream.download(&y.buffers()[1])?, [300.0]);

    let mut y = stream.tensor_list_as(LayoutKind::RowMajor, pair(0.0, 0.0)?)?;
    let groups = stream.upload_groups_as(I32, ListKind::Counts, &[1, 1])?;
    let arguments = Arguments::new().matrix("a", &x, (2, 1)).list("b", &w).list_mut("c", &mut y);
    stream.launch(&kernel, arguments.scalar("alpha", 0.5).groups("groups", &groups))?;
    assert_eq!(stream.download(&y.into_buffers()[0])?, [10.0]);
    Ok(())
}

#[test]
fn packed_weights_by_name_with_a_tile_chosen_at_launch() -> Result<(), Box<dyn std::error::Error>> {
    let spec = "policy = 'small'\nargs = { a = 'i8', b = { type = 'i8', layout = 'fractal-nz' }, c = 'i32' }";
    let device = Device::simulator()?;
    let (stream, kernel) = (device.stream()?, device.load(&KernelSpec::from_toml(spec)?)?);
    let (x, w) = (stream.upload(&[1_i8, 2])?, stream.upload(&pack_nz(&[3_i8, 4], 2, 1)?)?);
    let mut y = stream.zeros::<i32>(1)?;
    let arguments = Arguments::new().matrix("a", &x, (1, 2)).matrix("b", &w, Geometry::new(2, 1).packed());
    stream.launch_with(
        &kernel,
        arguments.matrix_mut("c", &mut y, (1, 1)),
        LaunchOptions::new().tile(Tile::new(16, 32, 32)),
    )?;
    assert_eq!(stream.download(&y)?, [11]);
    Ok(())
}
