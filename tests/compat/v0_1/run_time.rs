//! Kernels from files and from the builder.

use std::error::Error;

use gemm_dsl::ElementType::{Bf16, F16, F32, I8, I32, I64};
use gemm_dsl::{
    Argument, Direction, Expr, KernelSpec, LayoutKind, ListKind, PolicyKind, Role, Split, Tile, TileOrder, TuningTable,
};
use gemm_runtime::check::{Problem, check};
use gemm_runtime::{Arguments, Device, LaunchOptions};

#[test]
fn spec_files_keep_their_meaning() -> Result<(), Box<dyn Error>> {
    let linear = KernelSpec::new("linear")
        .with_argument(Argument::new("a", Role::In, F16))
        .with_argument(Argument::new("b", Role::In, F16).with_layout(LayoutKind::ColumnMajor))
        .with_argument(Argument::new("c", Role::Out, F16))
        .with_argument(Argument::new("bias", Role::PerColumn, F32))
        .with_argument(Argument::new("alpha", Role::Scalar, F32))
        .with_argument(Argument::new("groups", Role::Groups(Split::M, ListKind::Counts), I64))
        .with_l1(Tile::new(128, 256, 256))
        .with_l0(Tile::new(128, 256, 64))
        .with_policy(PolicyKind::Pingpong)
        .with_stages(2)
        .with_unit_flag(true)
        .with_swizzle(TileOrder::identity(3, Direction::Auto))
        .with_padding(256)
        .with_epilogue((Expr::input("alpha") * Expr::ACC + Expr::input("bias")).relu());
    let experts = KernelSpec::new("experts")
        .with_argument(Argument::new("a", Role::In, I8))
        .with_argument(Argument::new("b", Role::In, I8).with_layout(LayoutKind::FractalNzTransposed))
        .with_argument(Argument::new("c", Role::Out, I8))
        .with_argument(Argument::new("channel", Role::PerColumn, Bf16))
        .with_argument(Argument::new("token", Role::PerRow, F32))
        .with_argument(Argument::new("scales", Role::RowScales, F32))
        .with_argument(Argument::new("ends", Role::Groups(Split::M, ListKind::Cumulative), I32))
        .with_policy(PolicyKind::Preload)
        .with_shuffle_k(true)
        .with_bypass_l2(true)
        .with_swizzle(TileOrder::ASWT)
        .with_epilogue("acc * channel * token".parse()?)
        .with_gated(Expr::GATE.min(Expr::constant(7.0)).silu() * Expr::UP);

    let device = Device::simulator()?;
    for (file, spec) in [(include_str!("specs/linear.toml"), linear), (include_str!("specs/experts.toml"), experts)] {
        assert_eq!(KernelSpec::from_toml(file)?, spec);
        let problem = Problem::new(8, 34, 40).with_groups(&[3, 0, 5]);
        assert!(check(&device.stream()?, &device.load(&spec)?, &problem, LaunchOptions::new())?.compared() > 0);
    }
    Ok(())
}

#[test]
fn arguments_by_name() -> Result<(), Box<dyn Error>> {
    let spec = KernelSpec::from_toml("args = { a = 'i8', b = 'i8', c = 'i32' }")?;
    let device = Device::simulator()?;
    let (stream, kernel) = (device.stream()?, device.load(&spec)?);
    let (x, mut y) = (stream.upload_bytes(I8, &[1, 2, 3, 4])?, stream.zeros::<i32>(4)?);
    let arguments = Arguments::new().matrix("a", &x, (2, 2)).matrix("b", &x, (2, 2)).matrix_mut("c", &mut y, (2, 2));
    stream.launch(&kernel, arguments)?;
    assert_eq!(stream.download(&y)?, [7, 10, 15, 22]);
    Ok(())
}

#[test]
fn a_tuning_table_keeps_its_choices() -> Result<(), Box<dyn Error>> {
    let table = TuningTable::from_toml(include_str!("specs/tuned.toml"))?;
    let fallback = *table.fallback();
    let decode = fallback.with_l1(Tile::new(16, 32, 64)).with_policy(PolicyKind::Preload).with_split_k(2);
    let prefill = fallback.with_l1(Tile::new(64, 64, 64)).with_swizzle(TileOrder::ASWT);
    for (shape, spec) in
        [([3, 40, 130], decode), ([100, 40, 130], prefill), ([17, 40, 130], fallback), ([3, 41, 130], fallback)]
    {
        assert_eq!(table.spec_for(shape), &spec, "{shape:?}");
    }

    let device = Device::simulator()?;
    let (stream, kernel) = (device.stream()?, device.load_table(&table)?);
    for m in [3, 100] {
        assert_eq!(check(&stream, &kernel, &Problem::new(m, 40, 130), LaunchOptions::new())?.compared(), 80 * m as u64);
    }
    Ok(())
}
