//! Rebuilds a row's kernel from its published description, by one rule for all rows.

use gemm_dsl::{Argument, Direction, ElementType, KernelSpec, LayoutKind, Operand, PolicyKind, Role, Tile, TileOrder};
use gemm_runtime::check::Problem;
use gemm_runtime::profile::{ProfileOptions, profile};
use gemm_runtime::{Device, LoadOptions, Module, SimulatorOptions};
use gemm_sim::{Compiler, Estimate, EstimateOptions, Fitted, Launch, Memory, Program, Source};
use tempfile::TempDir;

use crate::Result;
use crate::row::Row;

/// A row with its kernel, compiled.
pub struct Case {
    pub row: Row,
    kernel: Kernel,
}

enum Kernel {
    Product(Module),
    Copy { program: Program, _files: TempDir },
}

impl Case {
    pub fn new(row: Row) -> Result<Self> {
        let kernel = if row.is_copy() { copy_kernel(&row) } else { product_kernel(&row) };
        Ok(Self { kernel: kernel.map_err(|error| format!("{}: {error}", row.id))?, row })
    }

    /// The model's figure for what the row measured, with a cold L2.
    pub fn predict(&self, fitted: Fitted) -> Result<f64> {
        let estimate = self.estimate(fitted).map_err(|error| format!("{}: {error}", self.row.id))?;
        let times = estimate.cores().iter().map(|core| core.running_us());
        Ok(match self.row.metric.as_str() {
            "mean_core_time" => times.sum::<f64>() / estimate.cores().len() as f64,
            "max_core_time" | "core_time" => times.fold(0.0, f64::max),
            _ => estimate.total_us(),
        })
    }

    fn estimate(&self, fitted: Fitted) -> Result<Estimate> {
        let row = &self.row;
        match &self.kernel {
            Kernel::Product(module) => {
                let mut problem = Problem::new(row.m as usize, row.n as usize, row.k.ok_or("no k")? as usize);
                if !row.groups.is_empty() {
                    problem =
                        problem.with_groups(&row.groups.split(';').map(str::parse).collect::<Result<Vec<_>, _>>()?);
                }
                let options = ProfileOptions::new().blocks(row.cores).fitted(fitted);
                Ok(profile(module, &problem, options)?.estimate().clone())
            }
            Kernel::Copy { program, .. } => {
                let (memory, cores) = (Memory::new()?, row.cores.ok_or("no core count")?);
                let matrix = memory.allocate(2 * u64::from(row.m) * u64::from(row.n))?;
                let (rows, columns) = row.l1_m.zip(row.l1_n).ok_or("no tile")?;
                // The source turns L2 off where every core reads everything.
                let shared = row.has("every_core_reads_all");
                let (bands, stagger) = (if shared { cores } else { 1 }, !row.has("same_order"));
                let slices = if row.has("four_passes_per_quarter") { 4 } else { 1 };
                let passes = if row.has("four_passes") { 4 } else { slices };
                let sizes = [row.m, row.n, rows, columns, bands, stagger.into(), slices, passes, shared.into()];
                let slots: Vec<_> = std::iter::once(matrix.address()).chain(sizes.map(u64::from)).collect();
                let launch = Launch::new(program, &memory, row.soc()?, cores, &slots);
                Ok(launch.estimate(EstimateOptions::new().fitted(fitted))?)
            }
        }
    }
}

fn copy_kernel(row: &Row) -> Result<Kernel> {
    let cores = if row.op == "copy_gm_l1" { "AIC" } else { "AIV" };
    let text = format!("#define KERNEL_TYPE KERNEL_TYPE_{cores}_ONLY\n{}", include_str!("copy.cpp"));
    let files = TempDir::new()?;
    let program = Compiler::find()?.compile(&Source::new(&text, "copy.cpp", "copy"), files.path())?;
    Ok(Kernel::Copy { program, _files: files })
}

fn product_kernel(row: &Row) -> Result<Kernel> {
    let spec = with_order(with_pipeline(signature(row)?, row), row)?;
    let options = match row.core_m.zip(row.core_n) {
        Some(block) if row.groups.is_empty() && !row.has("split_k_2") => in_blocks(&spec, block)?,
        _ => LoadOptions::new(),
    };
    Ok(Kernel::Product(Device::simulator_with(SimulatorOptions::new().soc(row.soc()?))?.load_with(&spec, &options)?))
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

/// The generated kernel, edited so that each core owns a block of `c`.
fn in_blocks(spec: &KernelSpec, (core_m, core_n): (u32, u32)) -> Result<LoadOptions> {
    let text = gemm_codegen::generate(spec)?.to_string();
    let (before, after) = text.split_once("struct Schedule {").ok_or("the generated kernel has no Schedule")?;
    let sizes = format!("constexpr uint64_t CORE_M = {core_m}, CORE_N = {core_n};");
    let ours = include_str!("blocks.cpp");
    let (_, after) = after.split_once("\n};\n").ok_or("the generated Schedule has no end")?;
    Ok(LoadOptions::new().source("blocks.cpp", format!("{before}{sizes}\n{ours}{after}")))
}
