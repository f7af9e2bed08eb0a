//! What specs, tables, expressions and generated sources tell about themselves.

use std::error::Error;

use gemm_dsl::ElementType::{Bf16, F16, F32, I8, I32, I64};
use gemm_dsl::{
    Arch, ArchKind, Argument, AswtSwizzle, AtlasA2, BandDirection, ColumnMajor, Direction, Element, Expr, GemmShape,
    In, KernelArgument, KernelSpec, Layout, LayoutKind, ListForm, ListKind, Policy, PolicyKind, Preload, Role,
    RowBands, Sparse, SpecError, Split, SplitAxis, SplitK, Swizzle, Tile, TileOrder, TileShape, TuningTable, bf16,
    expr, f16,
};

const GEMM: KernelSpec = KernelSpec::new("gemm")
    .with_argument(Argument::new("c", Role::Out, F16))
    .with_argument(Argument::new("b", Role::In, F16).with_layout(LayoutKind::ColumnMajor))
    .with_argument(Argument::new("x", Role::In, F16).with_name("a"))
    .with_arch(ArchKind::AtlasA2);

#[test]
fn a_spec_is_judged_and_read_in_const_code() {
    const REFUSED: Result<(), SpecError> = GEMM.with_l1(Tile::new(1, 2, 3)).validate();
    const TILES: [Tile; 2] = {
        let spec = GEMM.with_l1(Tile::new(32, 64, 128)).with_l0(Tile::new(32, 64, 16));
        [spec.l1(), spec.l0()]
    };
    let error = REFUSED.unwrap_err();
    assert_eq!((error.subject(), error.message()), ("l1", error.to_string().as_str()));
    assert_eq!((TILES[0].m(), TILES[0].n(), TILES[0].k(), TILES[1].to_string().as_str()), (32, 64, 128, "32x64x16"));

    assert_eq!((GEMM.name(), GEMM.arch().name(), GEMM.policy().name()), ("gemm", "AtlasA2", "pingpong"));
    assert_eq!((GEMM.epilogue(), GEMM.gated()), (&Expr::ACC, None));
    assert_eq!(GEMM.arguments().iter().map(Argument::name).collect::<Vec<_>>(), ["a", "b", "c"]);
    let b = *GEMM.argument("b").unwrap();
    assert_eq!((b.role(), b.element(), b.layout()), (Role::In, F16, LayoutKind::ColumnMajor));
    assert!(b.is_matrix() && !b.is_list() && !b.is_written() && b.to_string().starts_with('b'));
    let roles = [Role::InList, Role::OutList, Role::InOut, Role::PerElement];
    assert_eq!(roles.map(|role| Argument::new("x", role, F16).is_written()), [false, true, true, false]);
}

#[test]
fn markers_and_their_values() {
    assert_eq!(
        (AtlasA2::KIND, Preload::KIND, ColumnMajor::KIND),
        (ArchKind::AtlasA2, PolicyKind::Preload, LayoutKind::ColumnMajor)
    );
    assert_eq!((SplitK::SPLIT, Sparse::KIND, RowBands::DIRECTION), (Split::K, ListKind::Sparse, Direction::Rows));
    assert_eq!(GemmShape::<16, 32, 48>::TILE, Tile::new(16, 32, 48));
    assert_eq!(In::<f16>::ARGUMENT.with_name("a"), GEMM.arguments()[0]);
    let order = TileOrder::identity(2, Direction::Columns).with_panel(7);
    assert_eq!((order.offset(), order.direction(), order.panel(), order.is_aswt()), (2, Direction::Columns, 7, false));
    assert!(AswtSwizzle::ORDER.is_aswt());

    let types = [f16::TYPE, bf16::TYPE, f32::TYPE, i8::TYPE, i32::TYPE, i64::TYPE];
    assert_eq!(types, [F16, Bf16, F32, I8, I32, I64]);
    assert_eq!(types.map(|each| each.name()), ["f16", "bf16", "f32", "i8", "i32", "i64"]);
    assert_eq!(types.map(|each| each.size()), [2, 2, 4, 1, 4, 8]);
    assert_eq!(types.map(|each| each.is_float()), [true, true, true, false, false, false]);
    let layouts =
        [LayoutKind::RowMajor, LayoutKind::ColumnMajor, LayoutKind::FractalNz, LayoutKind::FractalNzTransposed];
    assert_eq!(layouts.map(LayoutKind::name), ["row-major", "column-major", "fractal-nz", "fractal-nz-transposed"]);
    assert_eq!(layouts.map(LayoutKind::is_fractal), [false, false, true, true]);
    assert_eq!(layouts.map(LayoutKind::is_transposed), [false, true, false, true]);
    assert_eq!(format!("{Bf16} {}", layouts[2]), "bf16 fractal-nz");
}

#[test]
fn expressions_three_ways() -> Result<(), Box<dyn Error>> {
    const X: Expr = Expr::input("x");
    const HALF: f32 = 0.5;
    const CALLED: Expr = X.abs().exp().sqrt().relu().sigmoid().silu().gelu().tanh().max(X).min(X).clamp(X, X);
    const WRITTEN: Expr = expr!(-((X + 1.0) * HALF - X) / 2.0);
    assert_eq!(
        "x.abs().exp().sqrt().relu().sigmoid().silu().gelu().tanh().max(x).min(x).clamp(x, x)".parse::<Expr>()?,
        CALLED
    );
    assert_eq!(-((X + 1.0) * HALF - X) / 2.0, WRITTEN);
    assert_eq!(X.add(1.0.into()).mul(HALF.into()).sub(X).neg().div(Expr::constant(2.0)), WRITTEN);
    assert_eq!((1.0 + 2.0 * (3.0 - 4.0 / X)).to_string().parse::<Expr>()?, "1 + 2 * (3 - 4 / x)".parse()?);
    assert!(WRITTEN.reads("x") && !WRITTEN.reads("acc"));
    Ok(())
}

#[test]
fn tables_and_their_sources() -> Result<(), Box<dyn Error>> {
    let decode = GEMM.with_l1(Tile::new(16, 64, 64)).with_split_k(2);
    let table = TuningTable::from(GEMM).with_entry([8, 64, 256], decode)?;
    assert_eq!(table.entries().collect::<Vec<_>>(), [([8, 64, 256], &decode)]);
    assert_eq!(TuningTable::from_toml(&table.to_toml())?, table);
    assert!(TuningTable::new(GEMM).with_entry([1; 3], GEMM.with_batched(true)).is_err());
    const { assert!(TuningTable::MAX_ENTRIES >= 1024) };

    let source = gemm_codegen::generate_table(&table)?;
    assert_eq!(source.spec(), &GEMM);
    assert!(source.units().iter().any(|unit| unit.is_mixed()), "vector cores add up the parts of k");
    for unit in source.units() {
        assert!(unit.text().contains(unit.entry()) && unit.launcher().contains(unit.entry()) && !unit.uses_l2_hint());
    }
    Ok(())
}
