//! The part of a kernel that turns its parameters into problems: one, a batch, or a problem for each group.
//!
//! Whatever a group list holds, the problems stay inside the tensors that the host checked.

use gemm_dsl::internal::{Extent, Family, Number, Weights};
use gemm_dsl::{ListKind, Split};

use super::context::Context;
use super::lists::{self, clamped_entry};
use crate::design::{Repack, Side};
use crate::host::{Placement, Sizes};
use crate::ir::{Block, Call, Function, Index, Kernel, Kind, Object, Owner, Pointer, Record};

pub(super) const PROBLEM: &str = "Problem";
pub(super) const PROBLEMS: &str = "Problems";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Matrix {
    Operand(Side),
    C,
}

impl Matrix {
    pub const A: Self = Self::Operand(Side::A);
    const ALL: [Self; 3] = [Self::A, Self::Operand(Side::B), Self::C];

    /// Of a row and column, in the layout in which the cube finds or leaves this matrix.
    pub fn offset(self, [row, column]: [Index; 2], leading: Index) -> Index {
        Call::new(self.offset_function(), [row.into(), column.into(), leading.into()]).index()
    }

    fn offset_function(self) -> String {
        format!("OffsetIn{}", self.name().to_uppercase())
    }

    fn name(self) -> &'static str {
        ["a", "b", "c"][self.index()]
    }

    fn index(self) -> usize {
        if let Self::Operand(side) = self { side.index() } else { 2 }
    }
}

/// A variable that holds one product. What this kernel's problems do not have is 0.
#[derive(Clone, Copy)]
pub(super) struct Problem {
    pub object: Object,
    pointers: [Pointer; 3],
    pub m: Index,
    pub n: Index,
    pub k: Index,
    pub group: Index,
    /// In the inputs that span the rows, or the columns, of all problems.
    pub first_row: Index,
    pub first_column: Index,
    pub wave: Index,
    pub wave_row: Index,
    /// Among the rows that the prologue prepares.
    pub prepared_row: Index,
}

impl Problem {
    pub fn new(context: &Context<'_>, object: Object) -> Self {
        let pointers = Matrix::ALL.map(|matrix| {
            let (element, owner) = match matrix {
                Matrix::Operand(side) => (context.pointee(side), context.owner_of(side)),
                Matrix::C => (context.result, Owner::Launch),
            };
            Pointer::named(object.index(matrix.name()), element).owned_by(owner)
        });
        let [m, n, k] = ["m", "n", "k"].map(|member| object.index(member));
        let [group, first_row, first_column, wave, wave_row, prepared_row] =
            optional_members(context).map(|(member, is_there)| if is_there { object.index(member) } else { 0.into() });
        Self { object, pointers, m, n, k, group, first_row, first_column, wave, wave_row, prepared_row }
    }

    /// The `a` that a prologue reads, and its leading dimension. The cube reads the prepared one.
    pub fn given_a(&self, context: &Context<'_>) -> (Pointer, Index) {
        (
            Pointer::named(self.object.index("given"), context.design.operand(Side::A).element()),
            self.object.index("ldGiven"),
        )
    }

    /// The second of two weights, and its leading dimension.
    pub fn up(&self, context: &Context<'_>) -> (Pointer, Index) {
        (Pointer::named(self.object.index("up"), context.pointee(Side::B)), self.object.index("ldUp"))
    }

    pub fn pointer(&self, matrix: Matrix) -> Pointer {
        self.pointers[matrix.index()]
    }

    pub fn leading(&self, matrix: Matrix) -> Index {
        self.object.index(&format!("ld{}", matrix.name()))
    }

    pub fn at(&self, matrix: Matrix, place: [Index; 2]) -> Pointer {
        self.pointer(matrix) + matrix.offset(place, self.leading(matrix))
    }
}

fn optional_members(context: &Context<'_>) -> [(&'static str, bool); 6] {
    let design = context.design;
    [
        ("group", design.has_groups()),
        ("firstRow", design.has_first_row()),
        ("firstColumn", design.is_independent()),
        ("wave", design.has_waves()),
        ("waveRow", design.has_waves()),
        ("preparedRow", design.has_prologue),
    ]
}

pub(super) fn add(context: &Context<'_>, kernel: &mut Kernel) {
    let mut problem = Record::new("One product of the launch.", PROBLEM);
    for sides in Side::BOTH.chunk_by(|&a, &b| context.pointee(a) == context.pointee(b)) {
        problem.members(Kind::Pointer(context.pointee(sides[0])), sides.iter().map(|side| side.lower()));
    }
    problem.members(Kind::Pointer(context.result), ["c"]);
    problem.members(Kind::Index, ["lda", "ldb", "ldc"]);
    if context.design.has_prologue {
        problem.members(Kind::Pointer(context.design.operand(Side::A).element().into()), ["given"]);
        problem.indices(["ldGiven"]);
    }
    if context.design.has_two_weights() {
        problem.members(Kind::Pointer(context.pointee(Side::B)), ["up"]);
        problem.indices(["ldUp"]);
    }
    problem.members(Kind::Index, ["m", "n", "k"]);
    problem.members(Kind::Index, optional_members(context).iter().filter(|member| member.1).map(|member| member.0));
    kernel.add_record(problem);
    let is_read_in_place = |matrix: &Matrix| *matrix != Matrix::Operand(Side::B) || !context.design.has_ring();
    Matrix::ALL
        .into_iter()
        .filter(is_read_in_place)
        .for_each(|matrix| kernel.add_function(offset_function(context, matrix)));
    lists::add(context, kernel);

    let mut problems = Record::constructed("Yields the problems that have a result to write, in order.", PROBLEMS);
    let counters = match context.design.family {
        Family::Dense | Family::Batched => 1,
        Family::Grouped(..) => 2,
        Family::Independent => 3,
    };
    problems.members(Kind::Index, COUNTERS.into_iter().take(counters));
    problems.members(Kind::Index, context.design.has_prologue.then_some(PREPARED));
    let mut next = Function::new("", "Next").returning(Kind::Flag);
    let problem = Problem::new(context, next.changes_object("problem", PROBLEM));
    let [entry, start, start_column] = COUNTERS.map(Index::named);
    Next { context, problem, entry, start, start_column }.build(&mut next.body);
    problems.methods.push(next);
    kernel.add_record(problems);
}

/// In the fractal layouts, the inner coordinate is always the start of a strip.
fn offset_function(context: &Context<'_>, matrix: Matrix) -> Function {
    let layout = match matrix {
        Matrix::Operand(side) => context.design.cube_layout(side),
        Matrix::C => context.design.c().layout(),
    };
    let mut function = Function::new("", matrix.offset_function()).returning(Kind::Index);
    let [row, column, leading] = function.takes_indices(["row", "column", "ld"]);
    let (outer, inner) = layout.stored(row * if matrix == Matrix::A { context.design.planes() } else { 1 }, column);
    function.body.give(if layout.is_fractal() {
        inner * leading + outer * context.c0
    } else {
        outer * leading + inner
    });
    function
}

const COUNTERS: [&str; 3] = ["entry", "start", "startColumn"];
/// The member that counts the rows of the problems so far, as the prologue lays them end to end.
const PREPARED: &str = "prepared";

/// Builds the method that fills in the next problem.
struct Next<'a> {
    context: &'a Context<'a>,
    problem: Problem,
    entry: Index,
    /// How much of the shared axis the problems before this one take.
    start: Index,
    start_column: Index,
}

impl Next<'_> {
    fn build(&self, code: &mut Block) {
        let Self { context, problem, entry, start, start_column } = *self;
        let sizes = context.launch.sizes;
        let has_result = problem.m.above(0) & problem.n.above(0);
        let entries = match context.design.family {
            Family::Dense => {
                self.describe(code, 0.into());
                code.increase(entry, 1);
                return code.give(entry.equals(1) & has_result);
            }
            Family::Grouped(_, ListKind::Sparse) => sizes.pairs,
            _ => sizes.count,
        };
        code.repeat_while(entry.below(entries), |code| {
            let size = self.read_entry(code);
            self.describe(code, size);
            match context.design.family {
                Family::Grouped(..) => code.increase(start, size),
                Family::Independent => {
                    code.increase(start, problem.m);
                    code.increase(start_column, problem.n);
                }
                Family::Dense | Family::Batched => {}
            }
            code.increase(entry, 1);
            code.when(has_result, |code| {
                if context.design.has_prologue {
                    code.increase(Index::named(PREPARED), problem.m);
                }
                code.give(true);
            });
        });
        code.give(false);
    }

    /// Sets the problem's group, and returns the size that the group list gives it.
    fn read_entry(&self, code: &mut Block) -> Index {
        let Self { context, problem, entry, start, .. } = *self;
        let Sizes { m, k, count, .. } = context.launch.sizes;
        let Family::Grouped(split, kind) = context.design.family else {
            code.set(problem.group, entry);
            return 0.into();
        };
        let total = if split == Split::M { m } else { k };
        let (group, size) = match kind {
            ListKind::Sparse => (clamped_entry(2 * entry, 0, count), clamped_entry(2 * entry + 1, 0, total - start)),
            ListKind::Cumulative => (entry, clamped_entry(entry, start, total) - start),
            _ => (entry, clamped_entry(entry, 0, total - start)),
        };
        code.set(problem.group, group);
        let size = code.define("size", size);
        if kind == ListKind::Sparse {
            code.when(size.equals(0) | problem.group.equals(count), |code| code.give(false));
        }
        size
    }

    fn describe(&self, code: &mut Block, size: Index) {
        let Self { context, problem, start, start_column, .. } = *self;
        let (design, Sizes { m, n, k, .. }) = (context.design, context.launch.sizes);
        let [a, b, c] = Matrix::ALL.map(|matrix| {
            let is_prepared = matrix == Matrix::A && design.has_prologue;
            let members =
                if is_prepared { problem.given_a(context) } else { (problem.pointer(matrix), problem.leading(matrix)) };
            self.locate(code, matrix, (matrix.index(), problem.group), members)
        });
        let second = match design.weights {
            Weights::Joined => None,
            Weights::Second(argument) => Some((argument, problem.group)),
            Weights::Listed => Some((Side::B.index(), 1.into())),
        };
        if let Some(second) = second {
            self.locate(code, Matrix::Operand(Side::B), second, problem.up(context));
        }
        if design.has_prologue {
            let prepared = context.workspace.prepared;
            let first = Pointer::at(context.launch.workspace + prepared.place, context.element);
            code.set(problem.prepared_row, Index::named(PREPARED));
            code.set(problem.leading(Matrix::A), prepared.leading);
            code.set(problem.pointer(Matrix::A), first + problem.prepared_row * design.planes() * prepared.leading);
        }
        // A group cannot be longer than its own tensors.
        let clamped = |limits: [Option<Index>; 2]| limits.into_iter().flatten().fold(size, Index::min);
        let (rows, columns) = (|item: Extent<Index>| item.rows, |item: Extent<Index>| item.columns);
        let [m, n, k] = match (design.family, a.zip(b)) {
            (Family::Independent, Some((a, b))) => [a.rows, b.columns, a.columns],
            (Family::Grouped(Split::M, _), _) => [clamped([a.map(rows), c.map(rows)]), n, k],
            (Family::Grouped(..), _) => [m, n, clamped([a.map(columns), b.map(rows)])],
            _ => [m, n, k],
        };
        code.set(problem.m, m);
        code.set(problem.n, n);
        code.set(problem.k, k);
        if design.has_first_row() {
            code.set(problem.first_row, if design.stacks_rows() { start } else { 0.into() });
        }
        if design.is_independent() {
            code.set(problem.first_column, start_column);
        }
    }

    /// Sets a pointer and a leading dimension for one tensor of an argument. Returns its extent if it is from a list.
    fn locate(
        &self,
        code: &mut Block,
        matrix: Matrix,
        (argument, tensor): (usize, Index),
        (pointer, leading): (Pointer, Index),
    ) -> Option<Extent<Index>> {
        let Self { context, problem, start, .. } = *self;
        let (design, placement) = (context.design, self.placement(matrix, argument));
        if design.spec.arguments()[argument].is_list() {
            let name = if pointer == problem.up(context).0 { "up" } else { matrix.name() };
            let (address, extent) = lists::item(code, name, placement.address, tensor);
            code.set(leading, extent.leading);
            code.set(pointer, Pointer::at(address, pointer.element));
            return Some(extent);
        }
        let offset = match design.split() {
            _ if design.dimensions[argument].is_stacked => problem.group * placement.stride,
            None => 0.into(),
            Some(Split::K) if matrix == Matrix::A => matrix.offset([0.into(), start], leading),
            Some(_) if matrix == Matrix::A && design.has_prologue => start * leading,
            Some(_) => matrix.offset([start, 0.into()], leading),
        };
        code.set(leading, placement.leading);
        code.set(pointer, Pointer::at(placement.address, pointer.element) + offset);
        None
    }

    /// Where the cube finds a matrix: as it was given, or repacked.
    fn placement(&self, matrix: Matrix, argument: usize) -> Placement<Index> {
        let context = self.context;
        let given = context.launch.arguments[argument];
        let Matrix::Operand(side) = matrix else { return given };
        let is_repacked = match context.design.repack(side) {
            None => return given,
            Some(Repack::Always) => true.into(),
            Some(Repack::IfUnaligned | Repack::IfOdd) => context.repacks(side),
        };
        context.placement(is_repacked, context.workspace.packed[side.index()], given)
    }
}
