//! Copies operands into the workspace with aligned rows, widening them and undoing fractals where the cube needs that.
//!
//! The padding of a row is neither written nor read, so the workspace may start dirty.

use gemm_dsl::Split;

use super::chunks::{Chunk, Chunks, CoreGroup};
use super::widen::{self, Region, Target};
use super::{Rings, add_ring, pairs};
use crate::design::{Repack, Side};
use crate::ir::{
    Block, Buffer, Call, Core, Function, Index, Kernel, Kind, Layout, Memory, Owner, Phase, Pointer, RingId, Role,
    Step, View,
};
use crate::lower::context::Context;
use crate::lower::problems::{PROBLEM, PROBLEMS, Problem};

/// Elements in a chunk. Two stages of it leave room to widen the other operand.
const CHUNK: u64 = 8192;
/// Strips are read one at a time, so a chunk of them should be tall.
const STRIPS_WIDTH: u64 = 256;

/// Adds the functions that repack, and their calls to `code`. `ring` guards the copies.
pub(super) fn add(
    context: &Context<'_>,
    kernel: &mut Kernel,
    code: &mut Block,
    (ring, rings): (RingId, Rings),
    cores: CoreGroup,
) {
    let mut plain = None;
    for side in context.design.repacked_sides() {
        if is_widened(context, side) {
            widen::add(context, kernel, side, rings, Phase::Repack);
        } else if kernel.function(function_name(context, side)).is_none() {
            let function = function(context, kernel, side, &mut plain);
            kernel.add_function(function);
        }
        code.gap();
        code.when(context.repacks(side), |code| repack_operand(context, code, side, ring, cores));
    }
    for side in context.design.sides_with_mx_scales() {
        pairs::add(context, kernel, side, rings);
        code.gap();
        code.when(context.repacks_scales(side), |code| pairs::call(context, code, side, ring, cores));
    }
    code.when(context.repacks_any(), |code| code.step(ring, Step::Commit));
}

/// Clearing a half byte takes a round trip through a wider type.
fn is_widened(context: &Context<'_>, side: Side) -> bool {
    let design = context.design;
    design.operand(side).element() != design.cube_element(side) || design.repack(side) == Some(Repack::IfOdd)
}

fn function_name(context: &Context<'_>, side: Side) -> &'static str {
    if context.design.operand(side).layout().is_fractal() { "Unpack" } else { "Realign" }
}

fn repack_operand(context: &Context<'_>, code: &mut Block, side: Side, ring: RingId, cores: CoreGroup) {
    let (design, launch) = (context.design, &context.launch);
    let (given, packed) = (launch.arguments[side.index()], context.workspace.packed[side.index()]);
    let (outer, inner) = launch.stored_extent(design, side);
    let call = |code: &mut Block, index: Index| {
        let target = Pointer::at(launch.workspace + packed.place, context.element).owned_by(Owner::Ring(ring));
        let source = Pointer::at(given.address, design.operand(side).element());
        let [target, source] = [target + index * packed.stride, source + index * given.stride];
        if is_widened(context, side) {
            let (target, source, zero) = (Target::Rows(target, packed.leading), (source, given.leading), 0.into());
            let region =
                Region { target, source, origin: [zero; 2], extent: [outer, inner], group: index, weight_start: zero };
            return widen::call(code, side, cores, region);
        }
        let [target_leading, source_leading, outer, inner] =
            [packed.leading, given.leading, outer, inner].map(Into::into);
        let arguments = [cores.0.into(), target.into(), target_leading, source.into(), source_leading, outer, inner];
        code.call(Call::new(function_name(context, side), arguments));
    };
    each_matrix(context, code, side.index(), packed.count, call);
}

/// Calls for each of the `count` matrices of the argument of this number that a problem reads.
pub(super) fn each_matrix(
    context: &Context<'_>,
    code: &mut Block,
    argument: usize,
    count: Index,
    call: impl FnOnce(&mut Block, Index),
) {
    if !context.design.dimensions[argument].is_stacked {
        call(code, 0.into());
    } else if context.design.split() == Some(Split::M) {
        code.comment("The weights of empty groups are never read.");
        let (problems, problem) = (code.object("problems", PROBLEMS), code.object("problem", PROBLEM));
        code.repeat_while(problems.call("Next", [problem.into()]).condition(), |code| {
            call(code, Problem::new(context, problem).group);
        });
    } else {
        code.count("index", count, call);
    }
}

/// Both operands share the ring in `plain`, and its buffer.
fn function(context: &Context<'_>, kernel: &mut Kernel, side: Side, plain: &mut Option<(RingId, View)>) -> Function {
    let operand = context.design.operand(side);
    let comment = "Copies this core's chunks of one stored matrix into the workspace.";
    let mut function = Function::new(comment, function_name(context, side)).playing(Role::Part(Core::Vector));
    let cores = CoreGroup::parameter_of(&mut function);
    let target = (function.takes_pointer("target", context.element), function.takes("targetLd", Kind::Index));
    let source = (function.takes_pointer("source", operand.element().into()), function.takes("sourceLd", Kind::Index));
    let [outer, inner] = function.takes_indices(["outer", "inner"]);

    let (unit, is_fractal, chunk) = (context.target.vector_unit(), operand.layout().is_fractal(), Chunk::current());
    let chunks = Chunks {
        cores,
        outer,
        inner,
        elements: CHUNK.into(),
        max_width: if is_fractal { STRIPS_WIDTH } else { CHUNK }.into(),
        max_height: unit.max_copied_rows.into(),
        width_unit: unit.block_bytes.max(operand.element().format().c0().into()).into(),
        height_unit: 1,
        shared_rows: outer,
    };
    let (ring, buffer) = *plain.get_or_insert_with(|| {
        let (ring, (layout, extent)) = (add_ring(kernel, "copy"), chunk.padded());
        let buffer =
            Buffer::new("chunk", Memory::Unified, context.element, Some(context.element.bytes(Index::from(CHUNK))));
        (ring, kernel.add_view(buffer.in_ring(ring), layout, extent))
    });
    chunks.each(&mut function.body, |code| {
        code.stage(ring, |code| {
            read(code, chunk, buffer, source, is_fractal);
            code.copy(chunk.within(target.0, target.1), buffer.cut_to(chunk.extent()));
        });
    });
    function
}

/// Brings a chunk of a stored matrix into UB as rows. In a fractal one, it starts on a strip.
pub(super) fn read(
    code: &mut Block,
    chunk: Chunk,
    buffer: View,
    (source, leading): (Pointer, Index),
    is_fractal: bool,
) {
    if !is_fractal {
        return code.copy(buffer.cut_to(chunk.extent()), chunk.within(source, leading));
    }
    let c0 = Index::from(u64::from(source.element.element.format().c0()));
    code.count_by("strip", chunk.columns, c0, |code, strip| {
        let (start, extent) = (source + (chunk.left + strip) * leading + chunk.top * c0, [chunk.rows, c0]);
        code.copy(buffer.window([0.into(), strip], extent), View::global(start, Layout::Rows { pitch: c0 }, extent));
    });
}
