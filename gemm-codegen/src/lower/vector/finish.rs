//! The function that turns staged accumulators into `c`: add the parts, apply the epilogue, gate, and store.

use gemm_dsl::internal::Scope;

use super::chunks::CoreGroup;
use super::passes::Passes;
use super::site::{Site, Sums};
use super::{Rings, add_ring};
use crate::ir::{Block, Call, Core, Function, Index, Kernel, Kind, Role, Value};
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

pub(super) fn stored_extent(context: &Context<'_>, tile: &Tile) -> (Index, Index) {
    context.design.c().layout().stored(tile.rows, tile.columns)
}

/// See [`Chunks::shared_rows`](super::chunks::Chunks::shared_rows).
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

pub(super) fn add(context: &Context<'_>, kernel: &mut Kernel, rings: Rings) {
    let (design, adds_parts) = (context.design, context.design.scheduler.cuts_k());
    let comment = "Turns this core's chunks of a staged tile into c.";
    let mut function = Function::new(comment, FINISH).playing(Role::Part(Core::Vector));
    takes_params(&mut function);
    let cores = CoreGroup::parameter_of(&mut function);
    let tile = Tile::new(context, function.takes_object("tile", TILE));
    let shared_rows = function.takes("sharedRows", Kind::Index);
    let pointer = function.takes_pointer("staged", context.staged);
    let first = Staged { pointer, leading: function.takes("stagedLd", Kind::Index) };
    let parts = if adds_parts { function.takes_indices(["parts", "partSize"]) } else { [1.into(), 0.into()] };
    let parts = (adds_parts || design.staged().1 > 1).then(|| (add_ring(kernel, "part"), parts));
    let site = Site {
        context,
        problem: tile.problem,
        origin: [tile.row, tile.column],
        layout: design.c().layout(),
        length: tile.columns,
        sums: Some(Sums { first, parts }),
        inputs: rings.inputs,
    };
    let (code, (outer, inner)) = (&mut function.body, stored_extent(context, &tile));
    let extent = [code.define("outer", outer), code.define("inner", inner)];
    Passes::new(Scope::Epilogue, site, rings.results).run(code, kernel, cores, extent, shared_rows);
    kernel.add_function(function);
}
