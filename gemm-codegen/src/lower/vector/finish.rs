//! The function that turns staged accumulators into `c`: add the parts, apply the epilogue, gate, and store.

use gemm_dsl::internal::Number;
use gemm_dsl::{ElementType, Expr, Role as ArgumentRole};

use super::add_ring;
use super::chunks::{Chunk, Chunks, CoreGroup};
use super::evaluate::{Input, evaluate};
use super::output::Output;
use super::scratch::{Scratch, Spread, side_by_side};
use super::steps::steps_of;
use crate::ir::{
    BinaryOp, Block, Call, Core, Elementwise, Function, Index, Kernel, Kind, Layout, RingId, Role, Scalar, Value, View,
};
use crate::lower::context::{Context, params, takes_params};
use crate::lower::handover::Staged;
use crate::lower::tiles::{TILE, Tile};

const FINISH: &str = "Finish";

/// The partial sums of a tile, which lie `size` elements apart.
#[derive(Clone, Copy)]
pub(super) struct Parts {
    pub first: Staged,
    pub count: Index,
    pub size: Index,
}

/// What takes a chunk's value while the inputs that it may lie in are still held.
pub(super) type Consume<'a> = &'a mut dyn FnMut(&mut Block, &mut Scratch<'_>, View);

pub(super) fn stored_extent(context: &Context<'_>, tile: &Tile) -> (Index, Index) {
    context.design.c().layout().stored(tile.rows, tile.columns)
}

/// See [`Chunks::shared_rows`].
pub(super) fn call(
    context: &Context<'_>,
    code: &mut Block,
    cores: CoreGroup,
    tile: &Tile,
    shared: Index,
    parts: Parts,
) {
    let (staged, leading) = (code.define_pointer("staged", parts.first.pointer), parts.first.leading);
    let mut arguments =
        vec![params(), cores.0.into(), tile.object.into(), shared.into(), staged.into(), leading.into()];
    if context.design.scheduler.cuts_k() {
        arguments.extend([parts.count, parts.size].map(Value::from));
    }
    code.call(Call::new(FINISH, arguments));
}

pub(super) fn add(context: &Context<'_>, kernel: &mut Kernel) {
    let (design, adds_parts) = (context.design, context.design.scheduler.cuts_k());
    let comment = "Turns this core's chunks of a staged tile into c.";
    let mut function = Function::new(comment, FINISH).playing(Role::Part(Core::Vector));
    takes_params(&mut function);
    let cores = CoreGroup::parameter_of(&mut function);
    let tile = Tile::new(context, function.takes_object("tile", TILE));
    let shared_rows = function.takes("sharedRows", Kind::Index);
    let pointer = function.takes_pointer("staged", context.accumulator);
    let first = Staged { pointer, leading: function.takes("stagedLd", Kind::Index) };
    let parts = adds_parts.then(|| (add_ring(kernel, "part"), function.takes_indices(["parts", "partSize"])));
    let finisher = Finisher { context, tile, first, parts, inputs: add_ring(kernel, "input") };
    let output = Output::new(context, kernel, tile);

    let element = if design.c().element() == ElementType::I32 { ElementType::I32 } else { ElementType::F32 };
    let mut scratch = Scratch::new(kernel, context.target.vector_unit(), element);
    let (code, limits, (outer, inner)) = (&mut function.body, scratch.limits, stored_extent(context, &tile));
    let chunks = Chunks {
        cores,
        outer: code.define("outer", outer),
        inner: code.define("inner", if design.spec.gated().is_some() { inner / 2 } else { inner }),
        elements: limits.elements,
        max_width: limits.width,
        max_height: limits.height,
        width_unit: limits.lanes,
        shared_rows,
    };
    output.cover(code, &mut scratch, &chunks, |code, scratch, consume| match design.spec.gated() {
        Some(gated) => finisher.gated(code, scratch, gated, chunks.inner, consume),
        None => finisher.epilogue(code, scratch, Chunk::current(), consume),
    });
    debug_assert!(
        scratch.buffers() <= design.epilogue_buffers,
        "the validator's rule must cover {}",
        scratch.buffers()
    );
    kernel.add_function(function);
}

struct Finisher<'a> {
    context: &'a Context<'a>,
    tile: Tile,
    first: Staged,
    /// Partial sums come one at a time, so they have a ring of their own. With their number and their distance.
    parts: Option<(RingId, [Index; 2])>,
    inputs: RingId,
}

impl Finisher<'_> {
    fn epilogue(&self, code: &mut Block, scratch: &mut Scratch<'_>, chunk: Chunk, consume: Consume<'_>) {
        let ring = self.parts.is_none().then_some(self.inputs);
        let sums = scratch.add("sums", self.context.accumulator, Spread::Full, ring);
        let mut reads = Block::default();
        match self.parts {
            Some(parts) => self.add_parts(code, scratch, chunk, sums, parts),
            None => reads.copy(sums.cut_to(chunk.extent()), chunk.within(self.first.pointer, self.first.leading)),
        }
        self.apply(code, scratch, self.context.design.spec.epilogue(), (vec![("acc", sums)], reads), chunk, consume);
    }

    /// The parts are added in one order on every run.
    fn add_parts(
        &self,
        code: &mut Block,
        scratch: &mut Scratch<'_>,
        chunk: Chunk,
        sums: View,
        parts: (RingId, [Index; 2]),
    ) {
        let (ring, [count, size]) = parts;
        let part = scratch.add("part", sums.element, Spread::Full, Some(ring));
        code.map(
            sums,
            Elementwise::Fill(if sums.element.element.is_float() { 0.0.into() } else { Scalar::Integer(0) }),
        );
        code.count("index", count, |code, index| {
            code.stage(ring, |code| {
                code.copy(
                    part.cut_to(chunk.extent()),
                    chunk.within(self.first.pointer + index * size, self.first.leading),
                );
                code.map(sums, Elementwise::Binary(BinaryOp::Add, sums, part));
            });
        });
    }

    /// The up projection starts `half` columns after the gate.
    fn gated(&self, code: &mut Block, scratch: &mut Scratch<'_>, gated: &Expr, half: Index, consume: Consume<'_>) {
        let chunk = Chunk::current();
        let halves = ["gate", "up"].map(|name| (name, scratch.add(name, ElementType::F32, Spread::Full, None)));
        code.comment("First the gate, then the up projection.");
        code.count("side", 2, |code, side| {
            self.epilogue(
                code,
                scratch,
                Chunk { left: side * half + chunk.left, ..chunk },
                &mut |code, scratch, value| {
                    let [gate, up] =
                        halves.map(|(_, half)| Block::build(|code| code.map(half, Elementwise::Convert(value))));
                    code.either(side.equals(0), gate, up);
                    scratch.give_back(&value);
                },
            );
        });
        self.apply(code, scratch, gated, (halves.into(), Block::default()), chunk, consume);
    }

    /// Reads the expression's inputs beside those `given` (with the code that reads them), and evaluates it.
    fn apply(
        &self,
        code: &mut Block,
        scratch: &mut Scratch<'_>,
        expression: &Expr,
        given: (Vec<Input<'_>>, Block),
        chunk: Chunk,
        consume: Consume<'_>,
    ) {
        let (mut inputs, mut reads) = given;
        for (input, argument) in self.context.design.spec.arguments().iter().enumerate() {
            if argument.role() != ArgumentRole::Scalar && expression.reads(argument.name()) {
                inputs.push((argument.name(), self.read(&mut reads, scratch, input, chunk)));
            }
        }
        code.stage(self.inputs, |code| {
            code.append(reads);
            code.gap();
            let value = evaluate(code, scratch, &steps_of(self.context, expression), &inputs);
            consume(code, scratch, value);
        });
    }

    fn read(&self, code: &mut Block, scratch: &mut Scratch<'_>, input: usize, chunk: Chunk) -> View {
        let (design, tile) = (self.context.design, &self.tile);
        let (argument, layout) = (&design.spec.arguments()[input], design.c().layout());
        let (per_row, per_column) = layout.stored(Spread::OneColumn, Spread::OneRow);
        let spread = match argument.role() {
            ArgumentRole::PerRow => per_row,
            ArgumentRole::PerColumn => per_column,
            _ => Spread::Full,
        };
        let buffer = scratch.add(&format!("{}_ub", argument.name()), argument.element(), spread, Some(self.inputs));
        let target = match spread {
            Spread::Full => buffer.cut_to(chunk.extent()),
            Spread::OneRow => side_by_side(buffer, chunk.columns),
            Spread::OneColumn => side_by_side(buffer, chunk.rows),
        };
        let (down, across) = layout.stored(chunk.top, chunk.left);
        let (source, pitch) = self.context.input_at(input, &tile.problem, [tile.row + down, tile.column + across]);
        code.copy(target, View::global(source, Layout::Rows { pitch }, target.extent));
        buffer
    }
}
