//! Runs a function's graphs over a matrix. A row may be longer than UB, so each round of reductions takes a pass that
//! computes their operands anew, and only values for whole rows are kept from one pass to the next.

use gemm_dsl::ElementType::{F32, I32};
use gemm_dsl::internal::{Number, Scope};

use super::chunks::{Chunk, Chunks, CoreGroup, across_band};
use super::evaluate::evaluate;
use super::graph::{Graph, Sink, Source, Store};
use super::jobs::{Action, Job, Results};
use super::lowering::Lowering;
use super::scratch::{Scratch, Spread, side_by_side};
use super::site::Site;
use super::steps::Op;
use crate::ir::{
    BinaryOp, Block, Condition, Elementwise, Index, Kernel, Layout, Operation, Reduce, Reduction, RingId, Scalar, View,
};

/// A scope's graph, and where it runs.
struct Program<'a> {
    graph: Graph,
    site: Site<'a>,
    /// The terms that are known for each row of the band, side by side.
    kept: Vec<(usize, View)>,
}

pub(super) struct Passes<'a> {
    /// The prologue or the epilogue, and then any gating.
    programs: Vec<Program<'a>>,
    is_interleaved: bool,
    results: Results,
}

impl<'a> Passes<'a> {
    pub fn new(scope: Scope, site: Site<'a>, results: RingId) -> Self {
        let (design, spec) = (site.context.design, &site.context.design.spec);
        let program = |scope, site| Program { graph: Graph::new(design, scope), site, kept: Vec::new() };
        let mut programs = vec![program(scope, site)];
        let is_gated = scope == Scope::Epilogue && spec.gated().is_some();
        if is_gated {
            let origin = [site.origin[0], site.origin[1] / 2];
            programs.push(program(Scope::Gated, Site { origin, length: site.length / 2, ..site }));
        }
        let stores = programs.iter().flat_map(|each| each.graph.stores.iter()).filter(|store| !store.is_per_row);
        let types = stores.map(|store| site.target(store.sink, Chunk::current()).0.element);
        let element = types.max_by_key(|each| each.element.format().bits).expect("a function stores its result");
        Self {
            programs,
            is_interleaved: is_gated && spec.resolved().interleaved(),
            results: Results { ring: results, element },
        }
    }

    /// Does this core's share of a matrix with these stored rows and columns. See [`Chunks::shared_rows`].
    pub fn run(
        mut self,
        code: &mut Block,
        kernel: &mut Kernel,
        cores: CoreGroup,
        [outer, inner]: [Index; 2],
        shared_rows: Index,
    ) {
        let (last, has_bands) = (self.programs.len() - 1, self.programs.iter().any(|each| each.graph.needs_bands()));
        let scratch = &mut Scratch::new(self.programs[0].site.context, kernel, has_bands);
        let chunks = Chunks::within_limits(scratch.limits, cores, [outer, self.walked(last, inner)], shared_rows);
        if !has_bands {
            let has_columns = Condition::from(self.always_has_columns()) | inner.above(0);
            return code.when(has_columns, |code| chunks.each(code, |code| self.store_chunk(code, scratch, inner)));
        }
        chunks.each_band(code, scratch.limits.widest, |code| {
            for index in 0..=last {
                for pass in 0..=self.programs[index].graph.reducing_passes() {
                    self.reduce(code, scratch, (index, pass), inner);
                    self.finish_rows(code, scratch, index, pass);
                }
            }
            code.gap();
            self.across(code, chunks.inner, |code| self.store_chunk(code, scratch, inner));
        });
    }

    /// A product with no columns is skipped, but one with no k is not.
    fn always_has_columns(&self) -> bool {
        self.programs[0].site.sums.is_some()
    }

    fn across(&self, code: &mut Block, length: Index, body: impl FnOnce(&mut Block)) {
        across_band(code, length, body);
        if self.always_has_columns() {
            code.assume_a_pass();
        }
    }

    /// The columns that a pass of this program walks. Each chunk of plain gating stands for one in each half.
    fn walked(&self, index: usize, inner: Index) -> Index {
        if index > 0 && !self.is_interleaved { inner / 2 } else { inner }
    }

    fn reduce(&mut self, code: &mut Block, scratch: &mut Scratch<'_>, (index, pass): (usize, usize), inner: Index) {
        let folds = self.programs[index].graph.folds(pass);
        if folds.is_empty() {
            return;
        }
        code.comment("A pass along the rows, to reduce them.");
        let (rows, lanes) = (Chunk::current().rows, scratch.limits.lanes);
        let mut start = |&(_, operation, term): &(usize, BinaryOp, usize)| {
            // One vector for each row is never more than a chunk.
            let buffer = View {
                layout: Layout::Rows { pitch: lanes },
                extent: [rows, lanes],
                ..scratch.take(F32, Spread::Full)
            };
            match operation {
                BinaryOp::Add => code.map(buffer, Elementwise::Fill(0.0.into())),
                _ => code
                    .map(buffer.holding(I32), Elementwise::Fill(Scalar::Integer(f32::NEG_INFINITY.to_bits() as i32))),
            }
            (buffer, Job { term, action: Action::Fold(operation, buffer) })
        };
        let (buffers, jobs): (Vec<_>, Vec<_>) = folds.iter().map(&mut start).unzip();
        self.across(code, self.walked(index, inner), |code| match index {
            0 => self.on_chunk(code, scratch, 0, Chunk::current(), &jobs),
            _ => self.gated(code, scratch, inner, false, &jobs),
        });
        for ((term, operation, _), source) in folds.into_iter().zip(buffers) {
            let target = side_by_side(self.room_to_keep(scratch, index, term), rows);
            code.operate(Operation::Reduce(Reduce { step: Reduction::AcrossLanes, operation, target, source }));
            self.programs[index].kept.push((term, target));
            scratch.give_back(&source);
        }
    }

    /// Computes what follows from a pass for each row, with the band's rows side by side in one vector.
    fn finish_rows(&mut self, code: &mut Block, scratch: &mut Scratch<'_>, index: usize, pass: usize) {
        let (program, band) = (&self.programs[index], Chunk { left: 0.into(), ..Chunk::current() });
        let kept: Vec<_> = program
            .graph
            .worth_keeping(pass)
            .into_iter()
            .map(|term| (term, self.room_to_keep(scratch, index, term)))
            .collect();
        let keeping = kept.iter().map(|&(term, view)| Job { term, action: Action::Keep(view) });
        let storing = program.graph.row_stores(pass).map(|store| program.storing(store, band, [1.into(), band.rows]));
        let jobs: Vec<_> = keeping.chain(storing).collect();
        if !jobs.is_empty() {
            scratch.chunk = Chunk { rows: 1.into(), columns: band.rows, width: scratch.limits.lanes, ..band };
            program.perform(code, scratch, self.results, (band, true), &jobs);
            scratch.chunk = Chunk::current();
        }
        self.programs[index].kept.extend(kept);
    }

    fn room_to_keep(&self, scratch: &mut Scratch<'_>, index: usize, term: usize) -> View {
        scratch.named(&format!("{}{term}", ["kept", "keptGated"][index]), F32, Spread::OneColumn, None)
    }

    fn store_chunk(&self, code: &mut Block, scratch: &mut Scratch<'_>, inner: Index) {
        match &self.programs[..] {
            [only] => self.on_chunk(code, scratch, 0, Chunk::current(), &only.element_stores(Chunk::current())),
            programs => self.gated(code, scratch, inner, true, &programs[1].element_stores(self.gated_chunk())),
        }
    }

    fn gated_chunk(&self) -> Chunk {
        if self.is_interleaved { Chunk::current().halved() } else { Chunk::current() }
    }

    /// Computes the epilogue for both halves, with its own outputs if it `stores`, and then does the `jobs`.
    fn gated(&self, code: &mut Block, scratch: &mut Scratch<'_>, inner: Index, stores: bool, jobs: &[Job]) {
        let (epilogue, chunk) = (&self.programs[0], Chunk::current());
        let mut hand_on = |code: &mut Block, chunk: Chunk, action| {
            let mut jobs = if stores { epilogue.element_stores(chunk) } else { Vec::new() };
            jobs.push(Job { term: epilogue.graph.result, action });
            self.on_chunk(code, scratch, 0, chunk, &jobs);
        };
        let graph = &self.programs[1].graph;
        if jobs.iter().any(|job| graph.reads_halves(job.term)) || stores {
            if self.is_interleaved {
                hand_on(code, chunk, Action::Interleaved);
            } else {
                code.comment("First the gate, then the up projection.");
                code.count("side", 2, |code, side| {
                    hand_on(code, Chunk { left: side * (inner / 2) + chunk.left, ..chunk }, Action::Half(side));
                });
            }
        }
        self.on_chunk(code, scratch, 1, self.gated_chunk(), jobs);
    }

    fn on_chunk(&self, code: &mut Block, scratch: &mut Scratch<'_>, index: usize, chunk: Chunk, jobs: &[Job]) {
        scratch.chunk = chunk;
        self.programs[index].perform(code, scratch, self.results, (chunk, false), jobs);
        scratch.chunk = Chunk::current();
    }
}

impl Program<'_> {
    fn element_stores(&self, chunk: Chunk) -> Vec<Job> {
        let stores = self.graph.stores.iter().filter(|store| !store.is_per_row);
        stores.map(|store| self.storing(store, chunk, chunk.extent())).collect()
    }

    fn storing(&self, store: &Store, chunk: Chunk, extent: [Index; 2]) -> Job {
        let place = |sink, extent| {
            let (pointer, pitch) = self.site.target(sink, chunk);
            View::global(pointer, Layout::Rows { pitch }, extent)
        };
        let scales = store.blocks.map(|(size, sink)| {
            // The cube reads its scales in pairs.
            let covered = if matches!(sink, Sink::Argument(_)) {
                extent[1]
            } else {
                self.site.context.design.padded_depth(extent[1])
            };
            place(sink, [extent[0], covered.div_ceil(size)])
        });
        Job { term: store.term, action: Action::Store(place(store.sink, extent), *store, scales) }
    }

    /// Reads what the jobs need of a chunk, and does them: for its elements, or else `per_row`.
    fn perform(
        &self,
        code: &mut Block,
        scratch: &mut Scratch<'_>,
        results: Results,
        (chunk, per_row): (Chunk, bool),
        jobs: &[Job],
    ) {
        let (site, context) = (&self.site, self.site.context);
        let kept = |source| self.kept.iter().find(|(term, _)| source == Source::Kept(*term)).map(|(_, view)| *view);
        let spread_of = |source| match site.spread(source) {
            _ if matches!(source, Source::Kept(_)) && kept(source).is_none() => None,
            Spread::OneColumn if per_row => Some(Spread::Full),
            spread => Some(spread),
        };
        let lowering = Lowering::new(context, &self.graph, site.length, &spread_of);
        let steps = lowering.steps(jobs.iter().map(|job| (job.term, job.element())));

        let (mut reads, mut inputs) = (Block::default(), Vec::new());
        for step in &steps {
            let Op::Input(source) = step.op else { continue };
            if inputs.iter().all(|(known, _)| *known != source) {
                let view = kept(source).unwrap_or_else(|| site.read([code, &mut reads], scratch, source, chunk));
                inputs.push((
                    source,
                    if view.layout == Layout::RepeatedValue { view } else { scratch.shaped(view, step.spread) },
                ));
            }
        }
        code.stage(site.inputs, |code| {
            code.append(reads);
            code.gap();
            evaluate(code, scratch, (&steps, &inputs), |code, scratch, job, value| {
                jobs[job].action.perform(context, code, scratch, results, value);
            });
        });
    }
}
