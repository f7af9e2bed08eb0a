//! The function that turns part of a narrow operand into what the cube multiplies: `(stored - zero) * scale`, rounded once.

use gemm_dsl::ElementType::{self, F16, F32};

use super::Rings;
use super::blocks::{Blocks, Stretch};
use super::chunks::{Chunk, Chunks, CoreGroup};
use super::repack;
use super::store_room::{StoreRoom, convert};
use crate::design::Side;
use crate::ir::{
    BinaryOp, Block, Call, Core, Elementwise, Function, Index, Kernel, Kind, Phase, Pointer, Role, Type, View,
};
use crate::lower::context::{Context, params, takes_params};

/// Rows of a chunk fill a line of GM once they are 16 bits wide.
const WIDTH: u64 = 256;
/// The most that fits UB is taken: each instruction has a cost of its own.
const HEIGHTS: [u64; 4] = [64, 48, 32, 16];
/// Chunks start where tiles and blocks can.
const HEIGHT_UNIT: u64 = 16;

/// Part of one stored matrix, and where it goes.
pub(super) struct Region {
    /// Each with its leading dimension. The target starts at the region, and the source at its matrix.
    pub target: (Pointer, Index),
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
    let matrices = [params(), cores.0.into(), target.0.into(), target.1.into(), source.0.into(), source.1.into()];
    let numbers = origin.into_iter().chain(extent).chain([group, weight_start]).map(Into::into);
    code.call(Call::new(name(side), matrices.into_iter().chain(numbers).collect::<Vec<_>>()));
}

pub(super) fn add(context: &Context<'_>, kernel: &mut Kernel, side: Side, rings: Rings, phase: Phase) {
    let comment = "Widens this core's chunks of `outer` x `inner` stored elements, from (firstRow, firstColumn) on.";
    let mut function = Function::new(comment, name(side)).playing(Role::Part(Core::Vector));
    takes_params(&mut function);
    let cores = CoreGroup::parameter_of(&mut function);
    let stored = Type::from(context.design.operand(side).element());
    let target = (function.takes_pointer("target", context.element), function.takes("targetLd", Kind::Index));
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
        let (chunk, Rings { inputs, results }, Region { source, target, .. }) =
            (Chunk::current(), self.rings, &self.region);
        let mut buffer =
            |name, element: Type, ring| room.add(name, element, self.most[0] * self.most[1], ring, chunk.padded());
        let (given, wide) =
            (buffer("given", source.0.element, Some(inputs)), buffer("wide", self.context.element, Some(results)));
        let corrections = self.corrections();
        let is_in_f32 = corrections.iter().any(|&(.., element)| element == F32)
            || self.context.target.conversion_path(F16, wide.element.element).contains(&F32)
            || wide.element.element == F32;
        // The result's own buffer holds whichever step is as wide as it.
        let mut step = |name, element: ElementType| match element.size() == wide.element.element.size() {
            true => wide.holding(element),
            false => buffer(name, element.into(), None),
        };
        let (halves, floats) = (step("halves", F16), is_in_f32.then(|| step("floats", F32)));

        let corner = Chunk {
            top: code.define("row", self.region.origin[0] + chunk.top),
            left: code.define("column", self.region.origin[1] + chunk.left),
            ..chunk
        };
        code.stage(inputs, |code| {
            repack::read(code, corner, given, *source, self.context.design.operand(self.side).layout().is_fractal());
            let read = |&(index, operation, element): &(usize, BinaryOp, ElementType)| {
                (self.blocks(index, corner).read(code, room, inputs), operation, element)
            };
            let loaded: Vec<_> = corrections.iter().map(read).collect();
            code.gap();
            let prepared: Vec<_> = loaded
                .iter()
                .map(|(blocks, operation, element)| (blocks.prepare(code, room, *element), *operation))
                .collect();
            code.stage(results, |code| {
                let spare = floats.filter(|floats| floats.place != wide.place);
                convert(code, room, halves, given, spare);
                let mut value = halves;
                for next in [halves].into_iter().chain(floats) {
                    value = converted(code, value, next);
                    let applying = prepared.iter().filter(|(blocks, _)| blocks.element() == next.element.element);
                    applying.for_each(|(blocks, operation)| blocks.apply(code, *operation, value));
                }
                converted(code, value, wide);
                code.copy(chunk.within(target.0, target.1), wide.cut_to(chunk.extent()));
            });
        });
    }

    /// The zero points and the scales: each one's argument, operation, and the type that rounds no more than the result does.
    fn corrections(&self) -> Vec<(usize, BinaryOp, ElementType)> {
        let (design, spec) = (self.context.design, &self.context.design.spec);
        let (zeros, scales) = self.side.pick((None, None), (spec.zeros(), spec.inner_scales()));
        let is_whole =
            zeros.is_none_or(|zeros| !zeros.element().is_float() && !design.operand(self.side).element().is_float());
        let in_halves = |holds: bool| if holds && is_whole { F16 } else { F32 };
        let zeros = zeros.map(|zeros| (design.index_of(zeros), BinaryOp::Sub, in_halves(true)));
        let scales = scales.map(|scales| {
            (design.index_of(scales), BinaryOp::Mul, in_halves([scales.element(), design.pipeline.element] == [F16; 2]))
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

/// Does nothing if the value is there already.
fn converted(code: &mut Block, value: View, target: View) -> View {
    if value.element.element != target.element.element {
        code.map(target, Elementwise::Convert(value));
    }
    target
}

/// How many elements before `start` a region must begin, along the stored rows of `b`. Strips are read whole.
pub(in crate::lower) fn lead_in(context: &Context<'_>, start: Index) -> Index {
    match context.design.strip_of_weights() {
        0 => 0.into(),
        strip => start % strip,
    }
}
