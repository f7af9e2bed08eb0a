//! The function that scales each group's sums as the cube core sends them to UB, and keeps their total there.

use gemm_dsl::ElementType::F32;
use gemm_dsl::Operand;
use gemm_dsl::internal::Number;

use super::Rings;
use super::blocks::{Blocks, Stretch};
use super::store_room::StoreRoom;
use crate::ir::{
    BinaryOp, Block, Call, Core, Elementwise, End, Function, Index, Kernel, Layout, Node, Phase, Pointer, Ring, RingId,
    Role, Step, View,
};
use crate::lower::context::{Context, params, takes_params};
use crate::lower::problems::Matrix;
use crate::lower::tiles::{TILE, Tile};

const SUM_GROUPS: &str = "SumGroups";
/// The scales of `a` are read for so many groups at a time, which fill one block of UB in each row.
const BATCH: u64 = 8;

pub(super) fn call(code: &mut Block, context: &Context<'_>, tile: &Tile) {
    let wave = context.wave_slice(&tile.problem);
    let target = wave.pointer + Matrix::C.offset([tile.row, tile.column], wave.leading);
    code.call(Call::new(SUM_GROUPS, [params(), tile.object.into(), target.into()]));
}

pub(super) fn add(context: &Context<'_>, kernel: &mut Kernel, rings: Rings) {
    let comment = "Scales this core's half of each group's sums, and adds the groups up in order.";
    let mut function = Function::new(comment, SUM_GROUPS).playing(Role::Part(Core::Vector));
    takes_params(&mut function);
    let tile = Tile::new(context, function.takes_object("tile", TILE));
    let target = function.takes_pointer("target", F32.into());
    let (code, ring) = (&mut function.body, kernel.add_ring(Ring::new("total", 1u64)));
    let room = &mut StoreRoom::new(context, kernel, Phase::Groups);
    let [first, rows] = context.own_half(tile.rows);
    let (first, rows) = (code.define("first", first), code.define("rows", rows));
    let (arriving, half) = context.direct_sums([tile.rows, tile.columns]).expect("the design has room for them");
    let half = half.cut_to([rows, tile.columns]);
    let elements = context.design.direct_sums.map_or(0, |bytes| bytes / 4);
    let totals = room.add("totals", F32.into(), elements.into(), Some(ring), (half.layout, half.extent));
    let groups = code.define("groups", context.design.groups_in(tile.problem.k));

    let skipping = Block::build(|code| {
        code.count("group", groups.max(1), |code, _| {
            [Step::Wait, Step::Release].into_iter().for_each(|step| code.step(arriving, step))
        });
    });
    code.comment("The cube sends sums even if k is 0, and even to a core that has no rows.");
    code.either(rows.equals(0) | groups.equals(0), skipping, Block::default());
    code.when(rows.above(0), |code| {
        code.stage(ring, |code| {
            code.map(totals, Elementwise::Fill(0.0.into()));
            let sum = Sum { context, tile, first, arriving, half, totals, inputs: rings.inputs };
            code.count_by("batch", groups, BATCH, |code, batch| sum.add_batch(code, room, batch, groups));
            let pitch = context.workspace.waves.leading;
            code.copy(View::global(target + first * pitch, Layout::Rows { pitch }, totals.extent), totals);
        });
    });
    kernel.add_function(function);
}

struct Sum<'a> {
    context: &'a Context<'a>,
    tile: Tile,
    /// This core's first row in the tile.
    first: Index,
    arriving: RingId,
    half: View,
    totals: View,
    inputs: RingId,
}

impl Sum<'_> {
    fn add_batch(&self, code: &mut Block, room: &mut StoreRoom<'_>, batch: Index, groups: Index) {
        let Self { context, tile, half, totals, .. } = *self;
        let count = code.define("count", (groups - batch).min(BATCH));
        let row_scales =
            self.scales_of_a().map(|(first, pitch)| self.read_rows(code, room, (first + batch, pitch), count));
        code.count("group", count, |code, group| {
            let add = |code: &mut Block, scale: &dyn Fn(&mut Block)| {
                code.push(Node::Select(self.arriving, End::Consumer));
                code.step(self.arriving, Step::Wait);
                scale(code);
                code.map(
                    totals,
                    match row_scales {
                        Some(blocks) => Elementwise::AddProduct(half, View { offset: BATCH * group, ..blocks }),
                        None => Elementwise::Binary(BinaryOp::Add, totals, half),
                    },
                );
                code.step(self.arriving, Step::Release);
            };
            let Some(scales) = context.design.weight_scales() else { return add(code, &|_| {}) };
            let columns = Stretch { start: tile.column, length: tile.columns, most: self.widest().into() };
            let (argument, place) = (context.design.index_of(scales), [batch + group, half.extent[0]]);
            code.stage(self.inputs, |code| {
                let given = Blocks::of_sums(context, argument, tile.problem.group, place, columns).read(
                    code,
                    room,
                    self.inputs,
                );
                let scales = given.prepare(code, room, F32);
                add(code, &|code| scales.apply(code, BinaryOp::Mul, half));
            });
        });
    }

    /// From this core's first row on, with their leading dimension.
    fn scales_of_a(&self) -> Option<(Pointer, Index)> {
        let (context, problem, row) = (self.context, &self.tile.problem, self.tile.row + self.first);
        if context.design.prepared_blocks().is_some() {
            return Some(context.prepared_blocks(problem, row));
        }
        let scales = context.design.index_of(context.design.spec.inner_scales(Operand::A)?);
        let (first, pitch) = context.blocks_of(scales, problem.group);
        Some((first + (problem.first_row + row) * pitch, pitch))
    }

    /// Gives each scale of a batch a block of its own.
    fn read_rows(
        &self,
        code: &mut Block,
        room: &mut StoreRoom<'_>,
        (first, pitch): (Pointer, Index),
        count: Index,
    ) -> View {
        let (rows, most) =
            (self.half.extent[0], Index::from(BATCH * u64::from(self.context.design.pipeline.tallest() / 2)));
        let given = room.add(
            "rowScales",
            F32.into(),
            most,
            Some(self.inputs),
            (Layout::Rows { pitch: BATCH.into() }, [rows, count]),
        );
        let blocks =
            room.add("rowBlocks", F32.into(), BATCH * most, None, (Layout::RepeatedColumn, [BATCH * rows, 1.into()]));
        code.stage(self.inputs, |code| {
            code.copy(given, View::global(first, Layout::Rows { pitch }, given.extent));
            code.map(blocks, Elementwise::Broadcast(given));
        });
        View { layout: Layout::FirstBlocks { pitch: (BATCH * BATCH).into() }, ..blocks }
    }

    fn widest(&self) -> u64 {
        self.context.design.pipeline.widest().into()
    }
}
