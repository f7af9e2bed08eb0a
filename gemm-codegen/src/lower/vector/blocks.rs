//! The scales or the zero points of one chunk of `b`, which may start and end inside a block.

use gemm_dsl::internal::Number;
use gemm_dsl::{Argument, ElementType};

use super::store_room::{StoreRoom, convert};
use crate::design::Side;
use crate::ir::{BinaryOp, Block, Elementwise, Index, Layout, RingId, View};
use crate::lower::context::Context;

/// A chunk along one axis of the logical `b`.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub start: Index,
    pub length: Index,
    /// What the length can be.
    pub most: Index,
}

/// The blocks along one axis that a chunk meets. A side of 0 is the whole axis.
#[derive(Clone, Copy)]
struct Axis {
    chunk: Stretch,
    side: u64,
    /// Which it is, where the whole chunk lies in one.
    first_block: Index,
}

impl Axis {
    fn blocks(self) -> Stretch {
        let Stretch { start, length, most } = self.chunk;
        match self.side {
            0 => Stretch { start: self.first_block, length: 1.into(), most: 1.into() },
            1 => self.chunk,
            side => Stretch {
                start: start / side,
                length: (start % side + length).div_ceil(side),
                most: most.div_ceil(side) + 1,
            },
        }
    }

    /// Runs `body` with each block's number among these, and the start and length of its part of the chunk.
    fn each(self, code: &mut Block, names: [&str; 3], body: impl FnOnce(&mut Block, Index, [Index; 2])) {
        let Stretch { start, length, .. } = self.chunk;
        if self.side <= 1 {
            return body(code, 0.into(), [0.into(), length]);
        }
        code.count(names[0], self.blocks().length, |code, block| {
            let skipped = start % self.side;
            let from = code.define(names[1], (block * self.side).max(skipped) - skipped);
            let size = code.define(names[2], ((block + 1) * self.side - skipped).min(length) - from);
            body(code, block, [from, size]);
        });
        code.assume_a_pass();
    }
}

#[derive(Clone, Copy)]
pub(super) struct Blocks<'a> {
    context: &'a Context<'a>,
    argument: usize,
    group: Index,
    /// Along k and along n.
    axes: [Axis; 2],
    /// Whether they are applied to rows that run along k.
    has_contiguous_k: bool,
}

/// The same in UB, a row for each block along k.
pub(super) struct Loaded<'a> {
    blocks: Blocks<'a>,
    values: View,
}

impl<'a> Blocks<'a> {
    pub fn new(context: &'a Context<'a>, argument: usize, group: Index, chunk: [Stretch; 2]) -> Self {
        let sides = context.design.spec.arguments()[argument].block();
        Self {
            context,
            argument,
            group,
            axes: [0, 1].map(|axis| Axis { chunk: chunk[axis], side: sides[axis].into(), first_block: 0.into() }),
            has_contiguous_k: context.design.operand(Side::B).layout().is_transposed(),
        }
    }

    /// The scales of one `block` along k, for so many `rows` of its sums.
    pub fn of_sums(
        context: &'a Context<'a>,
        argument: usize,
        group: Index,
        [block, rows]: [Index; 2],
        columns: Stretch,
    ) -> Self {
        let blocks =
            Self::new(context, argument, group, [Stretch { start: block, length: rows, most: 1.into() }, columns]);
        let down = Axis { side: 0, first_block: block, ..blocks.axes[0] };
        Self { axes: [down, blocks.axes[1]], has_contiguous_k: false, ..blocks }
    }

    pub fn read(self, code: &mut Block, room: &mut StoreRoom<'_>, ring: RingId) -> Loaded<'a> {
        let ([down, across], argument) = (self.axes.map(Axis::blocks), self.argument());
        let shape = (Layout::Rows { pitch: self.pitch() }, [down.length, self.pitch()]);
        let values =
            room.add(&format!("{}_ub", argument.name()), argument.element().into(), self.elements(), Some(ring), shape);
        let (first, pitch) = self.context.blocks_of(self.argument, self.group);
        let extent = [down.length, across.length];
        code.copy(
            values.cut_to(extent),
            View::global(first + down.start * pitch + across.start, Layout::Rows { pitch }, extent),
        );
        Loaded { blocks: self, values }
    }

    fn argument(&self) -> &'a Argument {
        &self.context.design.spec.arguments()[self.argument]
    }

    fn pitch(&self) -> Index {
        self.axes[1].blocks().most.round_up(u64::from(self.argument().element().format().c0().max(16)))
    }

    fn elements(&self) -> Index {
        self.axes[0].blocks().most * self.pitch()
    }

    /// Whether a stored row of a block has one value, and not a row of them.
    fn repeats_along_rows(&self) -> bool {
        self.has_contiguous_k || self.axes[1].side != 1
    }
}

impl Loaded<'_> {
    pub fn element(&self) -> ElementType {
        self.values.element.element
    }

    /// Converts the values, and repeats each over a block of UB if it stands for a run of elements.
    pub fn prepare(&self, code: &mut Block, room: &mut StoreRoom<'_>, element: ElementType) -> Self {
        let (blocks, given, name) = (self.blocks, self.values, self.blocks.argument().name());
        let (mut values, shape) = (given, (given.layout, given.extent));
        if given.element.element != element {
            values = room.add(&format!("{name}_values"), element.into(), blocks.elements(), None, shape);
            convert(code, room, values, given);
        }
        if blocks.repeats_along_rows() {
            let shape = (Layout::RepeatedColumn, [given.extent[0] * given.extent[1], 1.into()]);
            let repeated =
                room.add(&format!("{name}_blocks"), element.into(), blocks.elements() * run_of(element), None, shape);
            code.map(repeated, Elementwise::Broadcast(values));
            values = repeated;
        }
        Self { blocks, values }
    }

    /// In place, block by block.
    pub fn apply(&self, code: &mut Block, operation: BinaryOp, chunk: View) {
        let (blocks, [along_k, along_n], run) = (self.blocks, self.blocks.axes, run_of(self.element()));
        along_k.each(code, ["kBlock", "kFrom", "kSize"], |code, down, depths| {
            along_n.each(code, ["nBlock", "nFrom", "nSize"], |code, across, lanes| {
                let [rows, columns] = if blocks.has_contiguous_k { [lanes, depths] } else { [depths, lanes] };
                let part = chunk.window([rows[0], columns[0]], [rows[1], columns[1]]);
                let first = down * blocks.pitch() + across;
                let (layout, offset) = match (blocks.repeats_along_rows(), along_n.side) {
                    (false, _) => (Layout::RepeatedRow, first),
                    (true, 1) => (Layout::RepeatedColumn, first * run),
                    (true, _) => (Layout::RepeatedValue, first * run),
                };
                code.map(part, Elementwise::Part(operation, part, View { layout, offset, ..self.values }));
            });
        });
    }
}

/// The elements in one block of UB.
fn run_of(element: ElementType) -> u64 {
    element.format().c0().into()
}
