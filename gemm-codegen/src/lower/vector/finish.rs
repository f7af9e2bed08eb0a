//! The function that turns staged accumulators into `c`: add the parts, apply the epilogue, gate, and store.

use gemm_dsl::internal::{Finish, Scope};

use super::chunks::CoreGroup;
use super::passes::Passes;
use super::site::{Site, Sums};
use super::{Rings, add_ring};
use crate::ir::{Block, Call, Core, End, Function, Index, Kernel, Kind, Node, Role, Value};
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

/// A block's vector cores each finish the half of a tile that the cube core gave them.
pub(super) fn call_on_half(context: &Context<'_>, code: &mut Block, tile: &Tile) {
    let (ring, _) = context.direct_sums([0.into(); 2]).expect("the design has room for them");
    code.stage(ring, |code| code.call(Call::new(FINISH, [params(), tile.object.into()])));
}

pub(super) fn add(context: &Context<'_>, kernel: &mut Kernel, rings: Rings) {
    let is_direct = context.design.finish == Finish::Tiles && context.design.direct_sums.is_some();
    let function = if is_direct { from_ub(context, kernel, rings) } else { from_workspace(context, kernel, rings) };
    kernel.add_function(function);
}

fn from_workspace(context: &Context<'_>, kernel: &mut Kernel, rings: Rings) -> Function {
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
    let site = site(context, &tile, 0.into(), Sums::Staged { first, parts }, rings);
    let (code, (outer, inner)) = (&mut function.body, stored_extent(context, &tile));
    let extent = [code.define("outer", outer), code.define("inner", inner)];
    Passes::new(Scope::Epilogue, site, rings.results).run(code, kernel, cores, extent, shared_rows);
    function
}

fn from_ub(context: &Context<'_>, kernel: &mut Kernel, rings: Rings) -> Function {
    let mut function =
        Function::new("Turns this core's half of a tile into c.", FINISH).playing(Role::Part(Core::Vector));
    takes_params(&mut function);
    let tile = Tile::new(context, function.takes_object("tile", TILE));
    let (code, (rows, inner)) = (&mut function.body, stored_extent(context, &tile));
    let ([first, outer], inner) = (context.own_half(rows), code.define("inner", inner));
    let (first, outer) = (code.define("first", first), code.define("outer", outer));
    let (ring, half) = context.direct_sums([rows, inner]).expect("the design has room for them");
    code.push(Node::Select(ring, End::Consumer));
    let (site, cores) = (site(context, &tile, first, Sums::Direct(half), rings), CoreGroup::alone(code));
    Passes::new(Scope::Epilogue, site, rings.results).run(code, kernel, cores, [outer, inner], half.extent[0]);
    function
}

/// From a tile's stored row `first` on.
fn site<'a>(context: &'a Context<'a>, tile: &Tile, first: Index, sums: Sums, rings: Rings) -> Site<'a> {
    let layout = context.design.c().layout();
    let (down, across) = layout.stored(first, 0.into());
    let origin = [tile.row + down, tile.column + across];
    Site {
        context,
        problem: tile.problem,
        origin,
        layout,
        length: tile.columns,
        sums: Some(sums),
        inputs: rings.inputs,
    }
}
