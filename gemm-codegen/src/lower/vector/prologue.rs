//! The functions that prepare `a` in the workspace, a wave of rows at a time. All vector cores share each wave.

use gemm_dsl::LayoutKind;
use gemm_dsl::internal::{Number, Scope};

use super::Rings;
use super::chunks::CoreGroup;
use super::passes::Passes;
use super::site::Site;
use crate::ir::{Block, Call, Core, Function, Index, Kernel, Object, Record, RingId, Role, Step};
use crate::lower::context::{Context, params, takes_params};
use crate::lower::problems::{PROBLEM, PROBLEMS, Problem};

const PREPARE: &str = "Prepare";
const PREPARE_ROWS: &str = "PrepareRows";
const PROGRESS: &str = "Progress";

/// A variable that knows how far the prologue has come.
#[derive(Clone, Copy)]
pub(super) struct Prologue {
    progress: Object,
    cores: CoreGroup,
}

impl Prologue {
    /// `ring` hands the waves to the cube cores.
    pub fn add(
        context: &Context<'_>,
        kernel: &mut Kernel,
        code: &mut Block,
        (ring, rings): (RingId, Rings),
        cores: CoreGroup,
    ) -> Self {
        let rows = prepare_rows(context, kernel, rings);
        kernel.add_function(rows);
        let mut record = Record::constructed(
            "The problem that the prologue is in, and how many rows are done, of all and of that.",
            PROGRESS,
        );
        record.object("problems", PROBLEMS);
        record.object("problem", PROBLEM);
        record.indices(["done", "top"]);
        record.members(crate::ir::Kind::Flag, ["more"]);
        let (this, problem) = (Object::THIS, Object::named("problem"));
        record.constructor = Some(Block::build(|code| {
            code.set(this.flag("more"), this.object("problems").call("Next", [problem.into()]).condition());
        }));
        kernel.add_record(record);
        kernel.add_function(prepare(context, ring));
        Self { progress: code.object("progress", PROGRESS), cores }
    }

    /// Prepares the first `rows` of all, and two waves more: one that the cube may wait for, and one for it to find ready.
    pub fn stay_ahead_of(self, context: &Context<'_>, code: &mut Block, rows: Index) {
        self.call(code, rows + 2 * context.workspace.prepared.wave_rows);
    }

    pub fn complete(self, context: &Context<'_>, code: &mut Block) {
        self.call(code, context.workspace.all_rows);
    }

    fn call(self, code: &mut Block, rows: Index) {
        code.call(Call::new(PREPARE, [params(), self.cores.0.into(), self.progress.into(), rows.into()]));
    }
}

fn prepare(context: &Context<'_>, ring: RingId) -> Function {
    let comment = "Prepares waves until they hold the first `wanted` rows. Every vector core takes part in every wave.";
    let mut function = Function::new(comment, PREPARE).playing(Role::Part(Core::Vector));
    takes_params(&mut function);
    let (cores, progress) = (CoreGroup::parameter_of(&mut function), function.changes_object("progress", PROGRESS));
    let [wanted] = function.takes_indices(["wanted"]);
    let (problem, more) = (Problem::new(context, progress.object("problem")), progress.flag("more"));
    let (done, top, all_rows) = (progress.index("done"), progress.index("top"), context.workspace.all_rows);
    function.body.repeat_while(done.below(wanted.min(all_rows)), |code| {
        let shared = code.define("sharedRows", context.workspace.prepared.wave_rows.min(all_rows - done));
        code.increase(done, shared);
        code.repeat_while(more & (problem.prepared_row + top).below(done), |code| {
            let rows = code.define("rows", problem.m.min(done - problem.prepared_row) - top);
            let arguments = [params(), cores.0.into(), problem.object.into(), top.into(), rows.into(), shared.into()];
            code.call(Call::new(PREPARE_ROWS, arguments));
            code.increase(top, rows);
            code.when(top.equals(problem.m), |code| {
                code.set(top, 0);
                code.set(more, progress.object("problems").call("Next", [problem.object.into()]).condition());
            });
        });
        code.step(ring, Step::Commit);
    });
    function
}

fn prepare_rows(context: &Context<'_>, kernel: &mut Kernel, rings: Rings) -> Function {
    let comment = "Applies the prologue to this core's chunks of `outer` rows of a problem's a.";
    let mut function = Function::new(comment, PREPARE_ROWS).playing(Role::Part(Core::Vector));
    takes_params(&mut function);
    let cores = CoreGroup::parameter_of(&mut function);
    let problem = Problem::new(context, function.takes_object("problem", PROBLEM));
    let [first_row, outer, shared_rows] = function.takes_indices(["firstRow", "outer", "sharedRows"]);
    let (origin, layout) = ([first_row, 0.into()], LayoutKind::RowMajor);
    let site = Site { context, problem, origin, layout, length: problem.k, sums: None, inputs: rings.inputs };
    Passes::new(Scope::Prologue, site, rings.results).run(
        &mut function.body,
        kernel,
        cores,
        [outer, problem.k],
        shared_rows,
    );
    function
}
