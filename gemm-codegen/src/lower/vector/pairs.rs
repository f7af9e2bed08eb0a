//! Copies MX scales into the workspace in whole pairs along k, which is how the cube reads them.
//!
//! The scale that completes the last pair meets only zeros, and need only be a number.

use gemm_dsl::ElementType::E8M0;
use gemm_dsl::internal::Number;

use super::chunks::{Chunk, Chunks, CoreGroup};
use super::repack::each_matrix;
use super::store_room::StoreRoom;
use super::{Rings, add_ring};
use crate::design::{Repack, Side};
use crate::ir::{
    Block, Call, Core, Elementwise, Function, Index, Kernel, Kind, Layout, Operation, Owner, Phase, Pointer, RingId,
    Role, Transfer, View,
};
use crate::lower::context::Context;

/// The scales of a chunk, or its pairs.
const CHUNK: u64 = 4096;

/// A matrix in GM, and its leading dimension.
type Rows = (Pointer, Index);

fn lie_along_k(context: &Context<'_>, side: Side) -> bool {
    context.design.scales_repack(side) != Some(Repack::Always)
}

fn name(context: &Context<'_>, side: Side) -> &'static str {
    if lie_along_k(context, side) { "CompletePairs" } else { "PairRows" }
}

/// `ring` guards the copies.
pub(super) fn call(context: &Context<'_>, code: &mut Block, side: Side, ring: RingId, cores: CoreGroup) {
    let (design, launch, packed) = (context.design, &context.launch, context.workspace.packed_scales[side.index()]);
    let (given, [lanes, blocks]) = (launch.given_scales(design, side), launch.mx_extent(side));
    each_matrix(context, code, design.mx_scales(side).expect("it has them"), packed.count, |code, index| {
        let target =
            Pointer::at(launch.workspace + packed.place, E8M0).owned_by(Owner::Ring(ring)) + index * packed.stride;
        let source = Pointer::at(given.address, E8M0) + index * given.stride;
        let [target_leading, source_leading, lanes, blocks] =
            [packed.leading, given.leading, lanes, blocks].map(Into::into);
        let arguments = [cores.0.into(), target.into(), target_leading, source.into(), source_leading, lanes, blocks];
        code.call(Call::new(name(context, side), arguments));
    });
}

pub(super) fn add(context: &Context<'_>, kernel: &mut Kernel, side: Side, rings: Rings) {
    if kernel.function(name(context, side)).is_some() {
        return;
    }
    let comment = match lie_along_k(context, side) {
        true => "Copies this core's chunks of a row of scales for each lane, and makes the length of the rows even.",
        false => "Interleaves this core's chunks of every two rows of scales.",
    };
    let mut function = Function::new(comment, name(context, side)).playing(Role::Part(Core::Vector));
    let cores = CoreGroup::parameter_of(&mut function);
    let [target, source] = [("target", "targetLd"), ("source", "sourceLd")]
        .map(|(pointer, leading)| (function.takes_pointer(pointer, E8M0.into()), function.takes(leading, Kind::Index)));
    let ([lanes, blocks], unit) = (function.takes_indices(["lanes", "blocks"]), context.target.vector_unit());
    let (outer, inner) = if lie_along_k(context, side) { (lanes, blocks) } else { (blocks.div_ceil(2), lanes) };
    let chunks = Chunks {
        cores,
        outer,
        inner,
        elements: CHUNK.into(),
        max_width: CHUNK.into(),
        max_height: unit.max_copied_rows.into(),
        width_unit: unit.block_bytes.into(),
        height_unit: 1,
        shared_rows: outer,
    };
    let ring = lie_along_k(context, side).then(|| add_ring(kernel, "scaleCopy"));
    let room = &mut StoreRoom::new(context, kernel, Phase::Repack);
    chunks.each(&mut function.body, |code| match ring {
        Some(ring) => complete(code, room, ring, target, source),
        None => interleave(code, room, rings, [target, source], blocks),
    });
    kernel.add_function(function);
}

fn complete(code: &mut Block, room: &mut StoreRoom<'_>, ring: RingId, target: Rows, source: Rows) {
    let chunk = Chunk::current();
    let (buffer, even) = (
        room.add("scales", E8M0.into(), CHUNK.into(), Some(ring), chunk.padded()),
        Chunk { columns: chunk.columns.round_up(2), ..chunk },
    );
    code.stage(ring, |code| {
        let read = Transfer::new(buffer.cut_to(chunk.extent()), chunk.within(source.0, source.1));
        code.operate(Operation::Copy(Transfer { makes_pairs: true, ..read }));
        code.copy(even.within(target.0, target.1), buffer.cut_to(even.extent()));
    });
}

fn interleave(
    code: &mut Block,
    room: &mut StoreRoom<'_>,
    rings: Rings,
    [target, (source, leading)]: [Rows; 2],
    blocks: Index,
) {
    let chunk = Chunk::current();
    let doubled = Chunk { left: 2 * chunk.left, columns: 2 * chunk.columns, width: 2 * chunk.width, ..chunk };
    let [first, second] = ["evenRows", "oddRows"]
        .map(|name| room.add(name, E8M0.into(), CHUNK.into(), Some(rings.inputs), chunk.padded()));
    let [pairs, spare] = [("pairs", Some(rings.results)), ("spare", None)]
        .map(|(name, ring)| room.add(name, E8M0.into(), (2 * CHUNK).into(), ring, doubled.padded()));
    let whole = Chunk { rows: code.define("wholePairs", chunk.rows.min(blocks / 2 - chunk.top)), ..chunk };
    code.stage(rings.inputs, |code| {
        code.copy(first.cut_to(chunk.extent()), chunk.within(source, 2 * leading));
        code.copy(second.cut_to(whole.extent()), whole.within(source + leading, 2 * leading));
        code.when(whole.rows.below(chunk.rows), |code| {
            let (last, extent) = (source + (blocks - 1) * leading + chunk.left, [1.into(), chunk.columns]);
            code.copy(
                second.window([whole.rows, 0.into()], extent),
                View::global(last, Layout::Rows { pitch: leading }, extent),
            );
        });
        code.stage(rings.results, |code| {
            code.map(pairs, Elementwise::Pair { first, second, spare });
            code.copy(doubled.within(target.0, target.1), pairs.cut_to(doubled.extent()));
        });
    });
}
