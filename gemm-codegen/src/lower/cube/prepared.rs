//! Waits for the rows that the prologue prepares.
//!
//! A core stays one wave ahead of its tile, so that it can load on into its next one. Vector cores stay two ahead.

use gemm_dsl::internal::Number;

use crate::ir::{Block, Index, Kind, Step};
use crate::lower::context::Context;
use crate::lower::tiles::Tile;

/// The variable that counts the rows that this core may read.
pub(super) fn ready() -> Index {
    Index::named("readyRows")
}

pub(super) fn open(context: &Context<'_>, code: &mut Block) {
    if context.design.has_prologue {
        code.variable(Kind::Index, "readyRows", 0);
    }
}

pub(super) fn begin_tile(context: &Context<'_>, code: &mut Block, tile: &Tile) {
    if context.design.has_prologue {
        let ahead = ready().min(context.workspace.prepared.wave_rows);
        let wanted = code.define("wantedRows", (tile.prepared_end() + ahead).min(context.workspace.all_rows));
        wait_for(context, code, wanted);
    }
}

/// Takes the waves that this core had no use for.
pub(super) fn close(context: &Context<'_>, code: &mut Block) {
    wait_for(context, code, context.workspace.all_rows);
}

fn wait_for(context: &Context<'_>, code: &mut Block, rows: Index) {
    let Some(ring) = context.handovers.prepared else { return };
    code.repeat_while(ready().below(rows), |code| {
        code.step(ring, Step::Wait);
        code.increase(ready(), context.workspace.prepared.wave_rows);
    });
}
