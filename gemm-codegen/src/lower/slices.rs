//! For kernels whose vector cores finish whole rows: the problems as slices of rows, packed into waves.

use gemm_dsl::internal::Number;

use super::context::Context;
use super::problems::{Matrix, PROBLEM, PROBLEMS, Problem};
use crate::ir::{Function, Index, Kind, Record};

pub(super) const SLICES: &str = "Slices";

/// The member that holds the wave of the latest slice.
pub(super) const WAVE: &str = "wave";

pub(super) fn record(context: &Context<'_>) -> Record {
    let comment = "Cuts the problems into slices of whole rows, and packs those into waves of at most p.waveRows rows.";
    let mut record = Record::constructed(comment, SLICES);
    let (problems, whole) = (record.object("problems", PROBLEMS), record.object("whole", PROBLEM));
    let whole = Problem::new(context, whole);
    let [left, wave, filled] = record.indices(["left", WAVE, "filled"]);
    let (wave_rows, tile_m) = (context.workspace.waves.rows, context.launch.covered(context.design)[0]);

    let mut next = Function::new("", "Next").returning(Kind::Flag);
    let slice = Problem::new(context, next.changes_object("slice", PROBLEM));
    let code = &mut next.body;
    code.when(left.equals(0), |code| {
        code.when(!problems.call("Next", [whole.object.into()]).condition(), |code| code.give(false));
        code.set(left, whole.m);
    });
    code.when((wave_rows - filled).below(left.min(tile_m)), |code| {
        code.increase(wave, 1);
        code.set(filled, 0);
    });
    let room = code.define("room", wave_rows - filled);
    let top = code.define("top", whole.m - left);
    code.set(slice.object, whole.object);
    code.set(slice.m, Index::select(left.at_most(room), left, room / tile_m * tile_m));
    for matrix in [Matrix::A, Matrix::C] {
        code.set(slice.pointer(matrix), slice.at(matrix, [top, 0.into()]));
    }
    code.increase(slice.first_row, top);
    if context.design.has_prologue {
        code.increase(slice.prepared_row, top);
    }
    code.set(slice.wave, wave);
    code.set(slice.wave_row, filled);
    code.increase(filled, slice.m);
    code.decrease(left, slice.m);
    code.give(true);
    record.methods.push(next);
    record
}
