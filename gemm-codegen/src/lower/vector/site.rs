//! Where one scope's inputs and outputs lie in GM, and the copies that bring a chunk of the inputs into UB.

use gemm_dsl::{ElementType, LayoutKind, Role};

use super::chunks::Chunk;
use super::graph::{Sink, Source, extent_of};
use super::scratch::{Scratch, Spread, side_by_side};
use crate::ir::{BinaryOp, Block, Elementwise, Index, Layout, Pointer, RingId, Scalar, View};
use crate::lower::context::Context;
use crate::lower::handover::Staged;
use crate::lower::problems::{Matrix, Problem};

/// The accumulators of a tile.
#[derive(Clone, Copy)]
pub(super) enum Sums {
    Staged {
        first: Staged,
        /// Partial sums come one at a time, so they have a ring of their own. With their number and their distance.
        parts: Option<(RingId, [Index; 2])>,
    },
    /// In this core's UB.
    Direct(View),
}

#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub context: &'a Context<'a>,
    pub problem: Problem,
    /// The problem's row and column at which the chunks start.
    pub origin: [Index; 2],
    /// Which way chunks lie.
    pub layout: LayoutKind,
    /// Of a whole row.
    pub length: Index,
    pub sums: Option<Sums>,
    pub inputs: RingId,
}

impl Site<'_> {
    /// How a chunk's input varies, once it is in the type that it is computed in.
    pub fn spread(&self, source: Source) -> Spread {
        let (per_row, per_column) = self.layout.stored(Spread::OneColumn, Spread::OneRow);
        match (source, self.role(source)) {
            (Source::PreparedScale | Source::Kept(_), _) | (_, Some(Role::PerRow)) => per_row,
            (_, Some(Role::PerColumn | Role::PerDepth)) => per_column,
            (_, Some(Role::PerGroup)) => Spread::OneRow,
            _ => Spread::Full,
        }
    }

    /// Adds to `reads`, which fill a stage of the inputs' ring, or else to the `code` before them.
    pub fn read(
        &self,
        [code, reads]: [&mut Block; 2],
        scratch: &mut Scratch<'_>,
        source: Source,
        chunk: Chunk,
    ) -> View {
        let (context, spread, [row, column]) = (self.context, self.spread(source), self.corner(chunk));
        let (name, (pointer, pitch)) = match source {
            Source::Gate | Source::Up => return half(scratch, source),
            Source::Sums => return self.read_sums([code, reads], scratch, chunk),
            Source::Kept(_) => unreachable!("it never leaves UB"),
            Source::PreparedScale => ("rowScales".into(), (context.prepared_scale(&self.problem, row), 0.into())),
            Source::Operand => {
                let (given, leading) = self.problem.given_a(context);
                ("operand".into(), (given + row * leading + column, leading))
            }
            Source::Argument(index) => {
                let name = format!("{}_ub", context.design.spec.arguments()[index].name());
                (name, context.input_at(index, &self.problem, [row, column]))
            }
        };
        let is_single = self.role(source) == Some(Role::PerGroup);
        let buffer = scratch.named(
            &name,
            pointer.element,
            if is_single { Spread::OneColumn } else { spread },
            Some(self.inputs),
        );
        let target = match spread {
            _ if is_single => side_by_side(buffer, 1.into()),
            Spread::Full => buffer.cut_to(chunk.extent()),
            Spread::OneRow => side_by_side(buffer, chunk.columns),
            Spread::OneColumn => side_by_side(buffer, chunk.rows),
        };
        reads.copy(target, View::global(pointer, Layout::Rows { pitch }, target.extent));
        if is_single { View { layout: Layout::RepeatedValue, ..buffer } } else { buffer }
    }

    /// The first element of a chunk in an output, and the distance between its stored rows.
    pub fn target(&self, sink: Sink, chunk: Chunk) -> (Pointer, Index) {
        let (problem, corner) = (&self.problem, self.corner(chunk));
        match sink {
            Sink::Argument(index) => self.context.input_at(index, problem, corner),
            Sink::Prepared { plane } => {
                let leading = problem.leading(Matrix::A);
                (problem.at(Matrix::A, corner) + plane * leading, self.context.design.planes() * leading)
            }
            Sink::PreparedScale => (self.context.prepared_scale(problem, corner[0]), 0.into()),
            Sink::PreparedBlocks { size } => {
                let (first, leading) = self.context.prepared_blocks(problem, corner[0]);
                (first + corner[1] / size, leading)
            }
        }
    }

    fn role(&self, source: Source) -> Option<Role> {
        let Source::Argument(index) = source else { return None };
        Some(extent_of(&self.context.design.spec.arguments()[index]))
    }

    fn corner(&self, chunk: Chunk) -> [Index; 2] {
        let (down, across) = self.layout.stored(chunk.top, chunk.left);
        [self.origin[0] + down, self.origin[1] + across]
    }

    /// Parts are added in one order on every run, and planes by Horner's rule.
    fn read_sums(&self, [code, reads]: [&mut Block; 2], scratch: &mut Scratch<'_>, chunk: Chunk) -> View {
        let context = self.context;
        let (first, parts) = match self.sums.expect("only an epilogue reads them") {
            Sums::Staged { first, parts } => (first, parts),
            Sums::Direct(half) => {
                let sums = scratch.named("sums", context.sums(), Spread::Full, None);
                code.copy(sums.cut_to(chunk.extent()), half.window([chunk.top, chunk.left], chunk.extent()));
                return sums;
            }
        };
        let sums = scratch.named("sums", context.sums(), Spread::Full, parts.is_none().then_some(self.inputs));
        let Some((ring, [count, size])) = parts else {
            reads.copy(sums.cut_to(chunk.extent()), chunk.within(first.pointer, first.leading));
            return sums;
        };
        let (part, planes) =
            (scratch.named("part", context.staged, Spread::Full, Some(ring)), context.design.staged().1);
        let number = |value: u32| {
            if sums.element.element.is_float() { (value as f32).into() } else { Scalar::Integer(value as i32) }
        };
        let mut add = |code: &mut Block, start: Pointer| {
            code.stage(ring, |code| {
                code.copy(part.cut_to(chunk.extent()), chunk.within(start, planes * first.leading));
                let mut term = part;
                if sums.element != part.element {
                    term = scratch.named("term", sums.element, Spread::Full, None);
                    code.map(term, Elementwise::Convert(part));
                }
                code.map(sums, Elementwise::Binary(BinaryOp::Add, sums, term));
            });
        };
        code.map(sums, Elementwise::Fill(number(0)));
        for plane in (0..planes).rev() {
            let start = first.pointer + plane * first.leading;
            match count.as_number() {
                Some(1) => add(code, start),
                _ => code.count("index", count, |code, index| add(code, start + index * size)),
            }
            if plane > 0 {
                code.map(sums, Elementwise::WithScalar(BinaryOp::Mul, sums, number(context.design.method.base())));
            }
        }
        sums
    }
}

/// The buffer in which the epilogue leaves the gate, or the up projection.
pub(super) fn half(scratch: &mut Scratch<'_>, which: Source) -> View {
    scratch.named(if which == Source::Gate { "gate" } else { "up" }, ElementType::F32, Spread::Full, None)
}
