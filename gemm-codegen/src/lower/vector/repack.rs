//! Copies operands into the workspace with aligned rows, widening i8 and undoing fractals where the cube needs that.
//!
//! The padding of a row is neither written nor read, so the workspace may start dirty.

use gemm_dsl::Split;

use super::add_ring;
use super::chunks::{Chunk, Chunks, CoreGroup};
use crate::design::Side;
use crate::ir::{
    Block, Buffer, Call, Core, Elementwise, Function, Index, Kernel, Kind, Layout, Memory, Owner, Pointer, RingId,
    Role, Step, Type, View,
};
use crate::lower::context::Context;
use crate::lower::problems::{PROBLEM, PROBLEMS, Problem};

/// Elements in a chunk. Two stages of plain f32, or all the buffers of both paths for 16-bit operands, fit UB.
const CHUNK: u64 = 8192;
/// Strips are read one at a time, so a chunk of them should be tall.
const STRIPS_WIDTH: u64 = 256;

/// Adds the functions that repack, and their calls to `code`. `ring` guards the copies.
pub(super) fn add(context: &Context<'_>, kernel: &mut Kernel, code: &mut Block, ring: RingId, cores: CoreGroup) {
    let mut plain = None;
    for side in context.design.repacked_sides() {
        let name = function_name(context, side);
        if kernel.function(name).is_none() {
            let function = function(context, kernel, side, &mut plain);
            kernel.add_function(function);
        }
        code.gap();
        code.when(context.repacks(side), |code| repack_operand(context, code, side, ring, cores));
    }
    code.when(context.repacks_any(), |code| code.step(ring, Step::Commit));
}

fn is_widened(context: &Context<'_>, side: Side) -> bool {
    context.design.operand(side).element() != context.element.element
}

fn function_name(context: &Context<'_>, side: Side) -> &'static str {
    match (is_widened(context, side), context.design.operand(side).layout().is_fractal()) {
        (true, _) => "Widen",
        (false, true) => "Unpack",
        (false, false) => "Realign",
    }
}

fn repack_operand(context: &Context<'_>, code: &mut Block, side: Side, ring: RingId, cores: CoreGroup) {
    let (design, launch) = (context.design, &context.launch);
    let (given, packed) = (launch.arguments[side.index()], context.workspace.packed[side.index()]);
    let (outer, inner) = launch.stored_extent(design, side);
    let call = |code: &mut Block, index: Index| {
        let target = Pointer::at(launch.workspace + packed.place, context.element).owned_by(Owner::Ring(ring));
        let source = Pointer::at(given.address, design.operand(side).element());
        let [target, source] = [target + index * packed.stride, source + index * given.stride].map(Into::into);
        let [target_leading, source_leading, outer, inner] =
            [packed.leading, given.leading, outer, inner].map(Into::into);
        let arguments = [cores.0.into(), target, target_leading, source, source_leading, outer, inner];
        code.call(Call::new(function_name(context, side), arguments));
    };
    if !design.dimensions[side.index()].is_stacked {
        call(code, 0.into());
    } else if design.split() == Some(Split::M) {
        code.comment("The weights of empty groups are never read.");
        let (problems, problem) = (code.object("problems", PROBLEMS), code.object("problem", PROBLEM));
        code.repeat_while(problems.call("Next", [problem.into()]).condition(), |code| {
            call(code, Problem::new(context, problem).group);
        });
    } else {
        code.count("index", packed.count, call);
    }
}

/// The operands that keep their type share the ring in `plain`, and its buffer.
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
        width_unit: unit.block_bytes.into(),
        shared_rows: outer,
    };
    let read = |code: &mut Block, buffer: View| match is_fractal {
        true => read_strips(code, buffer, source),
        false => code.copy(buffer.cut_to(chunk.extent()), chunk.within(source.0, source.1)),
    };
    let write =
        |code: &mut Block, buffer: View| code.copy(chunk.within(target.0, target.1), buffer.cut_to(chunk.extent()));
    chunks.each(&mut function.body, |code| {
        if !is_widened(context, side) {
            let (ring, buffer) = *plain.get_or_insert_with(|| staged(kernel, "copy", "chunk", context.element));
            return code.stage(ring, |code| {
                read(code, buffer);
                write(code, buffer);
            });
        }
        let (narrow, given) = staged(kernel, "narrow", "chunk", operand.element().into());
        let (wide, widened) = staged(kernel, "wide", "widened", context.element);
        code.stage(narrow, |code| {
            read(code, given);
            let mut value = given;
            for &element in context.target.conversion_path(operand.element(), context.element.element) {
                let next = add_buffer(kernel, &format!("{element}Values"), element.into(), None);
                code.map(next, Elementwise::Convert(value));
                value = next;
            }
            code.stage(wide, |code| {
                code.map(widened, Elementwise::Convert(value));
                write(code, widened);
            });
        });
    });
    function
}

fn read_strips(code: &mut Block, buffer: View, (source, leading): (Pointer, Index)) {
    let (chunk, c0) = (Chunk::current(), Index::from(u64::from(source.element.element.format().c0())));
    code.count_by("strip", chunk.columns, c0, |code, strip| {
        let (start, extent) = (source + (chunk.left + strip) * leading + chunk.top * c0, [chunk.rows, c0]);
        code.copy(buffer.window([0.into(), strip], extent), View::global(start, Layout::Rows { pitch: c0 }, extent));
    });
}

fn staged(kernel: &mut Kernel, ring: &'static str, name: &str, element: Type) -> (RingId, View) {
    let ring = add_ring(kernel, ring);
    (ring, add_buffer(kernel, name, element, Some(ring)))
}

fn add_buffer(kernel: &mut Kernel, name: &str, element: Type, ring: Option<RingId>) -> View {
    let buffer = Buffer::new(name, Memory::Unified, element, Some(element.bytes(Index::from(CHUNK))));
    let (layout, extent) = Chunk::current().padded();
    kernel.add_view(Buffer { ring, ..buffer }, layout, extent)
}
