//! Multiplies what L1 holds, one L0 tile at a time.
//!
//! Mmad gets m and n rounded up, so a single row never selects its vector mode, and the exact k, so stale lanes never
//! count. Each L0 tile within the L1 tile has its own region of L0C.

use gemm_dsl::{ElementType, PolicyKind};

use super::feed::Feeds;
use super::operand::Operand;
use crate::blueprint::{Blueprint, Side};
use crate::ir::{Code, EventIds, Pipe, Ring};

/// Below this many fractals the cube does not order Mmads that accumulate into one region.
const SELF_ORDERING_FRACTALS: u32 = 10;

/// The C++ for one axis of the current L0 tile.
pub(super) struct Span {
    /// From the L1 tile's edge; `None` if the L0 tile spans it.
    pub start: Option<&'static str>,
    /// Rounded up, as Mmad sees it.
    pub padded: &'static str,
    pub exact: String,
}

pub(super) struct Multiply<'a> {
    kernel: &'a Blueprint,
    l0: Ring,
    accumulator: Ring,
    /// Never committed: its one load comes before an L0 commit on the same pipe.
    bias_table: Option<Ring>,
}

impl<'a> Multiply<'a> {
    pub fn new(kernel: &'a Blueprint, ids: &mut EventIds) -> Self {
        let pipeline = &kernel.pipeline;
        let several_tiles = kernel.spec.policy() != PolicyKind::Small;
        Self {
            kernel,
            l0: Ring::new("l0", pipeline.l0_stages, Pipe::Mte1, Pipe::M, ids),
            bias_table: pipeline.bias.then(|| Ring::new("bias", 1, Pipe::Mte1, Pipe::M, ids).reused(several_tiles)),
            accumulator: match pipeline.unit_flag {
                true => Ring::unit_flag(),
                false => Ring::new("l0c", pipeline.l0c_stages, Pipe::M, Pipe::Fix, ids).reused(several_tiles),
            },
        }
    }

    pub fn rings(&self) -> impl Iterator<Item = &Ring> {
        [&self.l0, &self.accumulator].into_iter().chain(&self.bias_table)
    }

    pub fn begin_tile(&self, code: &mut Code) {
        let pipeline = &self.kernel.pipeline;
        define!(code, "m", "RoundUpTo(tile.rows, {})", pipeline.unit.m());
        define!(code, "n", "RoundUpTo(tile.columns, {})", pipeline.unit.n());
        let stage_bytes = pipeline.capacities.l0c / u64::from(pipeline.l0c_stages);
        let offset = self.accumulator.using("0", &stage_bytes.to_string());
        put!(code, "const LocalTensor<Accumulator> sums = At<Accumulator>(l0c, {offset})");
        self.accumulator.acquire(code);
    }

    pub fn end_tile(&self, code: &mut Code, store: impl FnOnce(&mut Code)) {
        self.accumulator.pass(code);
        store(code);
        self.accumulator.release(code);
    }

    /// Multiplies the step of k that `walk` is at.
    pub fn slab(&self, code: &mut Code, feeds: &Feeds<'_>) {
        let step_k = if self.kernel.run_time_tiles { "p.stepK" } else { "STEP_K" };
        code.count("step", "walk.depth", step_k, |code| {
            define!(code, "k", "MinOf({step_k}, walk.depth - step)");
            put!(code, "const bool first = walk.first && step == 0");
            if let Some((table, bias)) = self.bias_table.as_ref().zip(feeds.bias_in_use()) {
                let count = Operand::left_and_right(self.kernel)[1].tile_members().1;
                code.when("first", |code| {
                    table.acquire(code);
                    put!(code, "LoadBiasTable(At<Accumulator>(biasTable, 0), {bias}, tile.{count})");
                });
            }
            self.each_l0_tile(code, |code, sums| self.l0_tile(code, feeds, sums));
            if let Some(table) = &self.bias_table {
                code.when("first", |code| table.release(code));
            }
        });
    }

    /// Runs `body` with the C++ for each L0 tile's region of L0C. See [`Multiply::span`] for its extent.
    pub fn each_l0_tile(&self, code: &mut Code, body: impl FnOnce(&mut Code, &str)) {
        let (l1, l0) = (self.kernel.pipeline.l1, self.kernel.pipeline.l0);
        let regions = [(Side::A, l1.n().next_multiple_of(l0.n())), (Side::B, l0.m())];
        let terms = regions.map(|(side, size)| self.span(side).start.map(|start| format!("{start} * {size}")));
        let offset = terms.into_iter().flatten().collect::<Vec<_>>().join(" + ");
        let sums = if offset.is_empty() { "sums".into() } else { format!("sums[{offset}]") };
        self.along(code, Side::A, |code| self.along(code, Side::B, |code| body(code, &sums)));
    }

    pub fn span(&self, side: Side) -> Span {
        let (l1, l0) = (self.kernel.pipeline.l1, self.kernel.pipeline.l0);
        let lanes = side.pick("tile.rows", "tile.columns");
        if self.kernel.run_time_tiles || side.pick(l0.m() == l1.m(), l0.n() == l1.n()) {
            return Span { start: None, padded: side.pick("m", "n"), exact: lanes.into() };
        }
        let (start, padded) = side.pick(("top", "stepM"), ("left", "stepN"));
        Span { start: Some(start), padded, exact: format!("MinOf({padded}, {lanes} - {start})") }
    }

    fn along(&self, code: &mut Code, side: Side, body: impl FnOnce(&mut Code)) {
        let Span { start: Some(start), padded, .. } = self.span(side) else { return body(code) };
        let (whole, step) = side.pick(("m", "STEP_M"), ("n", "STEP_N"));
        code.count(start, whole, step, |code| {
            define!(code, padded, "MinOf({step}, {whole} - {start})");
            body(code);
        });
    }

    fn l0_tile(&self, code: &mut Code, feeds: &Feeds<'_>, sums: &str) {
        let pipeline = &self.kernel.pipeline;
        let operands = Operand::left_and_right(self.kernel);
        // A stage starts on a fractal.
        let stage_bytes = pipeline.capacities.l0 / u64::from(pipeline.l0_stages) / 512 * 512;
        let offset = self.l0.using("0", &stage_bytes.to_string());
        put!(code, "const LocalTensor<Element> lhs = At<Element>(l0a, {offset})");
        put!(code, "const LocalTensor<Element> rhs = At<Element>(l0b, {offset})");
        self.l0.acquire(code);
        for (operand, (target, memory)) in operands.iter().zip([("lhs", "L0A"), ("rhs", "L0B")]) {
            let span = self.span(operand.side);
            let k = if operand.is_deep() { format!("({} + step)", feeds.used(operand.side)) } else { "step".into() };
            let source = format!("{}Slab[{}]", operand.side.lower(), operand.offset_in_l1(span.start, &k));
            let verb = if operand.has_contiguous_k() { "Load" } else { "TransposeTo" };
            put!(code, "{verb}{memory}({target}, {source}, {}, {}, k)", operand.pitch(), span.padded);
        }
        self.l0.pass(code);

        let [rows, columns] = operands.map(|operand| self.span(operand.side));
        put!(code, "MmadParams mmad");
        put!(code, "mmad.m = {}", rows.padded);
        put!(code, "mmad.n = {}", columns.padded);
        put!(code, "mmad.k = k");
        if pipeline.element == ElementType::F32 && !operands[0].has_contiguous_k() {
            put!(code, "mmad.kDirectionAlign = true");
        }
        if pipeline.unit_flag {
            put!(code, "mmad.unitFlag = walk.left == 0 && step + k == walk.depth ? 3 : 2");
        }
        let plain = Code::build(|code| put!(code, "Mmad({sums}, lhs, rhs, mmad)"));
        if pipeline.bias {
            let offset = columns.start.map_or("0".into(), |start| format!("{start} * sizeof(Accumulator)"));
            let biased =
                Code::build(|code| put!(code, "Mmad({sums}, lhs, rhs, At<Accumulator>(biasTable, {offset}), mmad)"));
            put!(code, "mmad.cmatrixInitVal = false");
            code.either("first", biased, plain);
        } else {
            put!(code, "mmad.cmatrixInitVal = first");
            code.append(plain);
        }
        // With one L0 stage, the next load already waits for this Mmad.
        if pipeline.l0_stages > 1 {
            let small = format!("({} / 16) * ({} / 16) < {SELF_ORDERING_FRACTALS}", rows.padded, columns.padded);
            code.when(small, |code| code.barrier(Pipe::M));
        }
        self.l0.release(code);
    }
}
