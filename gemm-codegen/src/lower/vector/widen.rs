//! The function that turns part of a narrow operand into what the cube multiplies: `(stored - zero) * scale`, rounded once.

use gemm_dsl::ElementType::{self, Bf16, E8M0, F16, F32};
use gemm_dsl::internal::Number;

use super::Rings;
use super::blocks::{Blocks, Stretch};
use super::chunks::{Chunk, Chunks, CoreGroup};
use super::repack;
use super::scratch::side_by_side;
use super::store_room::{StoreRoom, convert_once};
use crate::design::Side;
use crate::ir::{
    BinaryOp, Block, Call, Condition, Core, Elementwise, End, Function, Index, Kernel, Kind, Layout, Node, Phase,
    Pointer, RingId, Role, Type, Value, View,
};
use crate::lower::context::{Context, params, takes_params};

/// Rows of a chunk fill a line of GM once they are 16 bits wide.
const WIDTH: u64 = 256;
/// The most that fits UB is taken: each instruction has a cost of its own.
const HEIGHTS: [u64; 4] = [64, 48, 32, 16];
/// Chunks start where tiles and blocks can.
const HEIGHT_UNIT: u64 = 16;

/// Where the start of a region goes.
#[derive(Clone, Copy)]
pub(super) enum Target {
    /// In GM, with the leading dimension.
    Rows(Pointer, Index),
    /// To this stored row and column of the current stage of `b` in L1, but for its first `lead` columns. If the region
    /// `is_blank`, it is all zeros and nothing is read.
    Stage { corner: [Index; 2], lead: Index, is_blank: Condition },
}

/// Part of one stored matrix, and where it goes.
pub(super) struct Region {
    pub target: Target,
    /// The matrix, with its leading dimension.
    pub source: (Pointer, Index),
    pub origin: [Index; 2],
    pub extent: [Index; 2],
    pub group: Index,
    /// The product's column at which the matrix starts.
    pub weight_start: Index,
}

fn name(side: Side) -> &'static str {
    side.pick("WidenA", "WidenB")
}

pub(super) fn call(code: &mut Block, side: Side, cores: CoreGroup, region: Region) {
    let Region { target, source, origin, extent, group, weight_start } = region;
    let mut arguments = vec![params(), cores.0.into()];
    arguments.append(&mut match target {
        Target::Rows(first, leading) => vec![first.into(), leading.into()],
        Target::Stage { corner: [row, column], lead, is_blank } => {
            vec![row.into(), column.into(), lead.into(), is_blank.into()]
        }
    });
    arguments.extend([Value::from(source.0), source.1.into()]);
    arguments.extend(origin.into_iter().chain(extent).chain([group, weight_start]).map(Value::from));
    code.call(Call::new(name(side), arguments));
}

pub(super) fn add(context: &Context<'_>, kernel: &mut Kernel, side: Side, rings: Rings, phase: Phase) {
    let comment = "Widens this core's chunks of `outer` x `inner` stored elements, from (firstRow, firstColumn) on.";
    let mut function = Function::new(comment, name(side)).playing(Role::Part(Core::Vector));
    takes_params(&mut function);
    let cores = CoreGroup::parameter_of(&mut function);
    let stored = Type::from(context.design.operand(side).element());
    let target = match context.handovers.pushed.filter(|_| phase == Phase::Ring) {
        None => {
            Target::Rows(function.takes_pointer("target", context.element), function.takes("targetLd", Kind::Index))
        }
        Some((ring, _)) => {
            let [row, column, lead] = function.takes_indices(["targetRow", "targetColumn", "lead"]);
            function.takes("blank", Kind::Flag);
            function.body.push(Node::Select(ring, End::Consumer));
            Target::Stage { corner: [row, column], lead, is_blank: Condition::named("blank") }
        }
    };
    let source = (function.takes_pointer("source", stored), function.takes("sourceLd", Kind::Index));
    let (origin, extent) =
        (function.takes_indices(["firstRow", "firstColumn"]), function.takes_indices(["outer", "inner"]));
    let [group, weight_start] = function.takes_indices(["group", "weightStart"]);

    let height = side.pick("WIDE_ROWS_A", "WIDE_ROWS");
    let chunks = Chunks {
        cores,
        outer: extent[0],
        inner: extent[1],
        elements: Index::named(height) * WIDTH,
        max_width: WIDTH.into(),
        max_height: Index::named(height),
        width_unit: context.target.vector_unit().lanes.into(),
        height_unit: HEIGHT_UNIT,
        shared_rows: extent[0],
    };
    let room = &mut StoreRoom::new(context, kernel, phase);
    let region = Region { target, source, origin, extent, group, weight_start };
    let widener = Widener { context, side, rings, region, most: [Index::named(height), WIDTH.into()] };
    chunks.each(&mut function.body, |code| widener.chunk(code, room));
    // `a` comes first, and leaves the room to `b`.
    room.choose(height, &HEIGHTS[side.pick(HEIGHTS.len() - 1, 0)..]);
    kernel.add_function(function);
}

/// An argument's number, what is done with it, and in which type.
type Correction = (usize, BinaryOp, ElementType);

struct Widener<'a> {
    context: &'a Context<'a>,
    side: Side,
    rings: Rings,
    region: Region,
    /// The rows and columns that a chunk can have.
    most: [Index; 2],
}

impl Widener<'_> {
    fn chunk(&self, code: &mut Block, room: &mut StoreRoom<'_>) {
        let (chunk, results) = (Chunk::current(), self.rings.results);
        let given = self.buffer(room, "given", self.region.source.0.element, Some(self.rings.inputs));
        let (corner, lead, is_blank) = match self.region.target {
            Target::Stage { corner, lead, is_blank } => (corner, lead, is_blank),
            Target::Rows(first, leading) => {
                let wide = self.buffer(room, "wide", self.context.element, Some(results));
                return self.widen(code, room, [given, wide], |code| {
                    code.copy(chunk.within(first, leading), wide.cut_to(chunk.extent()))
                });
            }
        };
        // An odd pitch spreads the strips over UB's banks.
        let (elements, shape) = (
            (self.most[0] + 1) * self.most[1],
            (Layout::Fractals { pitch: chunk.rows + 1 - chunk.rows % 2 }, chunk.extent()),
        );
        let strips = room.add("strips", self.context.element, elements, Some(results), shape);
        let skipped = code.define("skipped", lead - lead.min(chunk.left));
        let (extent, (_, b)) =
            ([chunk.rows, chunk.columns - skipped], self.context.handovers.pushed.expect("it is the target"));
        let push = |code: &mut Block| {
            let place = [corner[0] + chunk.top, corner[1] + chunk.left + skipped - lead];
            code.copy(b.slab.window(place, extent), strips.window([0.into(), skipped], extent));
        };
        let clearing = Block::build(|code| {
            let words = self.context.element.bytes(chunk.width * strips.pitch()) / 4;
            code.stage(results, |code| {
                code.map(side_by_side(strips.holding(F32), words), Elementwise::Fill(0.0.into()));
                push(code);
            });
        });
        let wide = self.buffer(room, "wide", self.context.element, None);
        let widening = Block::build(|code| {
            self.widen(code, room, [given, wide], |code| {
                code.copy(strips, wide);
                push(code);
            });
        });
        code.either(is_blank, clearing, widening);
    }

    fn buffer(&self, room: &mut StoreRoom<'_>, name: &str, element: Type, ring: Option<RingId>) -> View {
        room.add(name, element, self.most[0] * self.most[1], ring, Chunk::current().padded())
    }

    /// Reads `given`, fills `wide`, and then stores it within the same stage of the results.
    fn widen(
        &self,
        code: &mut Block,
        room: &mut StoreRoom<'_>,
        [given, wide]: [View; 2],
        store: impl FnOnce(&mut Block),
    ) {
        let (chunk, Rings { inputs, results }, source) = (Chunk::current(), self.rings, self.region.source);
        let corrections = self.corrections();
        // There is a buffer for each width, and the result's own holds whichever steps are as wide as it.
        let (mut buffers, mut steps) = (vec![wide], Vec::new());
        for element in self.types(&corrections) {
            let known =
                buffers.iter().find(|buffer| buffer.element.element.format().bits == element.format().bits).copied();
            let name = if element == F32 { "floats" } else { "halves" };
            steps.push(
                known
                    .unwrap_or_else(|| *buffers.push_mut(self.buffer(room, name, element.into(), None)))
                    .holding(element),
            );
        }
        let spare = buffers.iter().skip(1).copied().find(|buffer| buffer.element.element == F32);

        let corner = Chunk {
            top: code.define("row", self.region.origin[0] + chunk.top),
            left: code.define("column", self.region.origin[1] + chunk.left),
            ..chunk
        };
        code.stage(inputs, |code| {
            repack::read(code, corner, given, source, self.context.design.operand(self.side).layout().is_fractal());
            let read = |&(index, operation, element): &Correction| {
                (self.blocks(index, corner).read(code, room, inputs), operation, element)
            };
            let loaded: Vec<_> = corrections.iter().map(read).collect();
            code.gap();
            let prepared: Vec<_> = loaded
                .iter()
                .map(|(blocks, operation, element)| (blocks.prepare(code, room, *element), *operation))
                .collect();
            code.stage(results, |code| {
                let (mut value, mut pending) = (given, prepared.iter().peekable());
                for next in steps {
                    convert_once(code, room, next, value, spare);
                    value = next;
                    if self.stores_padding() && next.element.element == Bf16 {
                        let padded = [chunk.rows, chunk.columns.round_up(self.context.target.vector_unit().lanes)];
                        code.map(value.cut_to(padded).holding(F16), Elementwise::ClearFrom(chunk.columns));
                    }
                    while let Some((blocks, operation)) =
                        pending.next_if(|(blocks, _)| blocks.element() == next.element.element)
                    {
                        blocks.apply(code, *operation, value);
                    }
                }
                store(code);
            });
        });
    }

    /// Whether the cube multiplies what follows a row's last element. Only 4-bit floats are widened for such products.
    fn stores_padding(&self) -> bool {
        match (self.region.target, self.context.handovers.pushed) {
            (Target::Stage { .. }, Some((_, b))) => self.context.design.method.is_mx && b.has_contiguous_k,
            _ => self.region.source.0.element.element == self.context.element.element,
        }
    }

    /// All that a value is converted to, in order. One that stays what it is makes a round trip.
    fn types(&self, corrections: &[Correction]) -> Vec<ElementType> {
        let (stored, wide) = (self.region.source.0.element.element, self.context.element.element);
        let goals =
            corrections.iter().map(|&(.., element)| element).chain((stored == wide).then_some(Bf16)).chain([wide]);
        let mut types = vec![stored];
        for goal in goals {
            let last = types[types.len() - 1];
            if last != goal {
                types.extend(self.context.target.conversion_path(last, goal).iter().chain([&goal]));
            }
        }
        types.split_off(1)
    }

    /// The zero points and the scales, each in a type that rounds no more than the result does.
    fn corrections(&self) -> Vec<Correction> {
        let (design, wide) = (self.context.design, self.context.element.element);
        let (zeros, scales) = self.side.pick((None, None), (design.spec.zeros(), design.weight_scales()));
        let is_whole =
            zeros.is_none_or(|zeros| !zeros.element().is_float() && !design.operand(self.side).element().is_float());
        let zeros = zeros.map(|zeros| (design.index_of(zeros), BinaryOp::Sub, if is_whole { F16 } else { F32 }));
        let scales = scales.map(|scales| {
            // bf16 has every power of two that e8m0 has.
            let holds_them = scales.element() == wide || (scales.element(), wide) == (E8M0, Bf16);
            let is_direct = is_whole && holds_them && self.context.target.computes_in(wide, BinaryOp::Mul);
            (design.index_of(scales), BinaryOp::Mul, if is_direct { wide } else { F32 })
        });
        zeros.into_iter().chain(scales).collect()
    }

    fn blocks(&self, argument: usize, corner: Chunk) -> Blocks<'_> {
        let rows = Stretch { start: corner.top, length: corner.rows, most: self.most[0] };
        let columns = Stretch { start: corner.left, length: corner.columns, most: self.most[1] };
        let (depths, lanes) = self.context.design.operand(self.side).layout().stored(rows, columns);
        let lanes = Stretch { start: self.region.weight_start + lanes.start, ..lanes };
        Blocks::new(self.context, argument, self.region.group, [depths, lanes])
    }
}

/// How many elements before `start` a region must begin, along the stored rows of `b`. Strips are read whole.
pub(in crate::lower) fn lead_in(context: &Context<'_>, start: Index) -> Index {
    match context.design.strip_of_weights() {
        0 => 0.into(),
        strip => start % strip,
    }
}
