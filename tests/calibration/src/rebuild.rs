//! Rebuilds a row's kernel from its published description, by one rule for all rows.

use std::sync::Arc;

use gemm_dsl::{Argument, Direction, ElementType, KernelSpec, LayoutKind, Operand, PolicyKind, Role, Tile, TileOrder};
use gemm_runtime::profile::ProfileOptions;
use gemm_runtime::{Device, SimulatorOptions};
use gemm_sim::{Compiler, Program, Source};
use rayon::prelude::*;
use tempfile::TempDir;

use crate::Result;
use crate::case::{self, Case, Kernel};
use crate::edits::Edits;
use crate::row::Row;

/// The copy kernel, for cube cores and for vector cores.
pub struct Copiers {
    programs: [Program; 2],
    _files: TempDir,
}

pub fn cases(rows: &[Row]) -> Result<Vec<Case>> {
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let files = TempDir::new()?;
    let compile = |cores: &str| -> Result<Program> {
        let text = format!("#define KERNEL_TYPE KERNEL_TYPE_{cores}_ONLY\n{}", include_str!("copy.cpp"));
        Ok(Compiler::find()?.compile(&Source::new(&text, "copy.cpp", "copy"), files.path())?)
    };
    let copiers = Arc::new(Copiers { programs: [compile("AIC")?, compile("AIV")?], _files: files });
    let kernel = |row: &Row| if row.is_copy() { copy_kernel(row, copiers.clone()) } else { product_kernel(row) };
    rows.par_iter().map(|row| Case::new(row.measurement(), kernel(row))).collect()
}

fn copy_kernel(row: &Row, copiers: Arc<Copiers>) -> Result<Kernel> {
    let program = copiers.programs[usize::from(row.op != "copy_gm_l1")].clone();
    let blocks = row.cores.ok_or("no core count")?;
    let (rows, columns) = row.l1_m.zip(row.l1_n).ok_or("no tile")?;
    // The source turns L2 off where every core reads everything.
    let shared = row.has("every_core_reads_all");
    let (bands, stagger) = (if shared { blocks } else { 1 }, !row.has("same_order"));
    let slices = if row.has("four_passes_per_quarter") { 4 } else { 1 };
    let passes = if row.has("four_passes") { 4 } else { slices };
    let sizes = [row.m, row.n, rows, columns, bands, stagger.into(), slices, passes, shared.into()].map(u64::from);
    let bytes = 2 * sizes[0] * sizes[1];
    Ok(Kernel::Copy { program, soc: row.soc()?, blocks, bytes, sizes: sizes.into(), _copiers: copiers })
}

fn product_kernel(row: &Row) -> Result<Kernel> {
    let spec = with_order(with_pipeline(signature(row)?, row), row)?;
    let block = row.core_m.zip(row.core_n).filter(|_| row.groups.is_empty() && !row.has("split_k_2"));
    let options = Edits { block, scale_span: None }.apply(&spec)?;
    Ok(Kernel::Product {
        module: Device::simulator_with(SimulatorOptions::new().soc(row.soc()?))?.load_with(&spec, &options)?,
        problem: case::problem([row.m, row.n, row.k.ok_or("no k")?], &row.groups)?,
        options: ProfileOptions::new().blocks(row.cores),
    })
}

fn signature(row: &Row) -> Result<KernelSpec> {
    const SCALES: &str = "channel = { type = 'f32', per = 'column' }\ntoken = { type = 'f32', per = 'row' }";
    const GROUPS: &str = "groups = { type = 'i64', split = 'm', list = 'counts' }";
    let (epilogue, extra): (_, &[_]) = match row.op.as_str() {
        "matmul" => ("acc", &[]),
        "matmul_gelu" => ("acc.gelu()", &[]),
        "quant_matmul" => ("acc * channel * token", &[SCALES]),
        "grouped_dequant_gelu" => ("(acc * channel * token).gelu()", &[SCALES, GROUPS]),
        op => return Err(format!("unknown op {op}").into()),
    };
    let (input, name) = if row.dtype == "int8" { (ElementType::I8, "i8") } else { (ElementType::F16, "f16") };
    let output = if row.out_dtype == "fp32" { "f32" } else { "f16" };
    let matrices = format!("a = '{name}'\nb = '{name}'\nc = '{output}'");
    let spec = KernelSpec::from_toml(&format!("epilogue = '{epilogue}'\n[args]\n{matrices}\n{}", extra.join("\n")))?;
    let layout = match (row.b_format.as_str(), row.trans_b) {
        ("NZ", _) => LayoutKind::FractalNz,
        (_, Some(1)) => LayoutKind::ColumnMajor,
        _ => LayoutKind::RowMajor,
    };
    Ok(spec.with_argument(Argument::new("b", Role::In, input).with_layout(layout)))
}

/// A tile that the source leaves out is the library's default.
fn with_pipeline(mut spec: KernelSpec, row: &Row) -> KernelSpec {
    if let (Some(m), Some(n), Some(k)) = (row.l0_m, row.l0_n, row.l0_k) {
        // The Matmul API's `norm` template loads one L0 tile at a time.
        let depth = |given: Option<u32>| if row.has("norm") { k } else { given.unwrap_or(spec.l1().k()) };
        let (a, b) = (depth(row.l1_ka), depth(row.l1_kb));
        spec = spec.with_l0(Tile::new(m, n, k)).with_l1(Tile::new(m, n, a.min(b)));
        spec =
            if row.has("a_resident") { spec.with_resident(Operand::A) } else { spec.with_a_depth(a).with_b_depth(b) };
    }
    if row.has("single_buffer") || row.has("l1_single_buffer") {
        spec = spec.with_stages(1);
    }
    // CATLASS's quantised examples preload and shuffle k, and its plain one uses the unit flag.
    let quantised = row.op == "quant_matmul";
    if quantised || row.has("preload") || row.has("preload_n") {
        spec = spec.with_policy(PolicyKind::Preload);
    }
    if row.has("split_k_2") {
        spec = spec.with_split_k(2);
    }
    if row.has("b_repacked_on_vector_cores") {
        spec = spec.with_padding(256);
    }
    spec.with_shuffle_k(quantised || row.has("shuffle_k")).with_unit_flag(row.has("unit_flag") || row.has("pingpong"))
}

fn with_order(spec: KernelSpec, row: &Row) -> Result<KernelSpec> {
    let order = match (row.swizzle.as_str(), row.swizzle.split_once('x')) {
        _ if row.has("a_resident") => return Ok(spec),
        // One band that holds every column is row-major order.
        ("none", _) => TileOrder::identity(1 << 16, Direction::Columns),
        (_, Some((offset, "0"))) => TileOrder::identity(offset.parse()?, Direction::Rows),
        (_, Some((offset, _))) => TileOrder::identity(offset.parse()?, Direction::Columns),
        _ => TileOrder::identity(3, Direction::Rows),
    };
    Ok(spec.with_swizzle(order))
}
