//! Sends a finished accumulator to `c`, or to the vector cores.

use gemm_dsl::internal::{Finish, Number};

use super::multiply::Product;
use super::operand::{copy_along_right, left_and_right};
use crate::ir::{
    Block, Buffer, Index, Kernel, Kind, Layout, Memory, Operation, Owner, Ring, RingId, Step, Transfer, Type, View,
};
use crate::lower::context::Context;
use crate::lower::handover::Staged;
use crate::lower::problems::Matrix;
use crate::lower::schedule::Schedule;
use crate::lower::tiles::Tile;

pub(super) struct Store<'a> {
    context: &'a Context<'a>,
    /// The ring of waves, and the variable that holds the wave whose stage this core has acquired.
    waves: Option<(RingId, Index)>,
    /// Fixpipe's scales: the argument's number, and their ring and stage in L1.
    scales: Option<(usize, RingId, View)>,
}

impl<'a> Store<'a> {
    pub fn open(context: &'a Context<'a>, kernel: &mut Kernel, code: &mut Block) -> Self {
        let waves = (context.design.has_waves() && !context.design.scales_groups())
            .then(|| (context.staging().0, code.variable(Kind::Index, "openWave", 0)));
        waves.into_iter().for_each(|(ring, _)| code.step(ring, Step::Acquire));
        let scales = context.design.finish.on_cube().scales.map(|input| {
            let (ring, tiling) = (kernel.add_ring(Ring::new("scale", 1u64)), context.launch.tiling);
            let element = Type::from(context.design.spec.arguments()[input].element());
            let bytes = element.bytes(left_and_right(context)[1].pick(tiling.m, tiling.n));
            let buffer = Buffer::new("scaleSlab", Memory::L1, element, Some(bytes)).in_ring(ring);
            (input, ring, kernel.add_view(buffer, Layout::Fractals { pitch: 1.into() }, [0.into(); 2]))
        });
        Self { context, waves, scales }
    }

    pub fn begin_tile(&self, code: &mut Block, tile: &Tile) {
        self.advance_to_wave(code, tile.problem.wave);
    }

    pub fn close(&self, code: &mut Block, schedule: Schedule) {
        let Some((ring, _)) = self.waves else { return };
        code.comment("Every core signs off every wave, also those in which it has no tile.");
        code.call(schedule.tiles().count_all());
        self.advance_to_wave(code, schedule.tiles().wave());
        code.step(ring, Step::Commit);
    }

    pub fn tile(&self, code: &mut Block, product: &Product<'_>, schedule: Schedule) {
        let whole = Block::build(|code| self.whole_tile(code, product));
        let Some(tail) = self.context.handovers.tail else { return code.append(whole) };
        let part = Block::build(|code| {
            self.write(code, product, self.context.tail_slot(tail, product.tile.part));
            code.when(schedule.shares_left().equals(0), |code| code.step(tail, Step::Commit));
        });
        code.either(product.tile.is_whole, whole, part);
    }

    /// `body` stores each of a tile's groups.
    pub fn all_groups(&self, code: &mut Block, body: impl FnOnce(&mut Block)) {
        match self.context.design.stages_groups() {
            true => code.stage(self.context.group_sums(0.into()).0, body),
            false => body(code),
        }
    }

    /// The sums of one group along k.
    pub fn group(&self, code: &mut Block, product: &Product<'_>, group: Index) {
        match self.context.design.stages_groups() {
            true => self.write(code, product, self.context.group_sums(group).1),
            false => self.share(code, product),
        }
    }

    /// Straight into the UB of the two vector cores.
    fn share(&self, code: &mut Block, product: &Product<'_>) {
        product.each_l0_tile(code, |code, _, sums| {
            let (ring, halves) = self.context.direct_sums(sums.extent).expect("the design has room for them");
            code.stage(ring, |code| code.copy(halves, sums));
        });
    }

    fn advance_to_wave(&self, code: &mut Block, wave: Index) {
        let Some((ring, open)) = self.waves else { return };
        code.repeat_while(open.below(wave), |code| {
            code.step(ring, Step::Commit);
            code.step(ring, Step::Acquire);
            code.increase(open, 1);
        });
    }

    fn whole_tile(&self, code: &mut Block, product: &Product<'_>) {
        let (context, tile) = (self.context, product.tile);
        let corner = [tile.row, tile.column];
        match context.design.finish {
            Finish::Tiles if context.design.direct_sums.is_some() => self.share(code, product),
            Finish::Tiles => code.stage(context.staging().0, |code| self.write(code, product, context.tile_slot())),
            Finish::Rows if context.design.scales_groups() => {
                self.all_groups(code, |code| self.group(code, product, 0.into()));
            }
            Finish::Rows => {
                let corner = [tile.row * context.design.planes(), tile.column];
                let Staged { pointer, leading } = context.wave_slice(&tile.problem);
                let pointer =
                    pointer + tile.part * context.workspace.waves.part_size + Matrix::C.offset(corner, leading);
                self.write(code, product, Staged { pointer, leading });
            }
            Finish::Fixpipe(_) | Finish::Atomic => {
                let c =
                    Staged { pointer: tile.problem.at(Matrix::C, corner), leading: tile.problem.leading(Matrix::C) };
                let Some((input, ring, stage)) = self.scales else { return self.write(code, product, c) };
                code.stage(ring, |code| {
                    copy_along_right(context, code, tile, input, stage);
                    self.write(code, product, c);
                });
            }
        }
    }

    fn write(&self, code: &mut Block, product: &Product<'_>, Staged { pointer, leading }: Staged) {
        let finish = self.context.design.finish;
        // Whatever is staged is finished by the vector cores.
        let is_final = pointer.owner == Owner::Launch;
        let target = code.define_pointer("target", pointer);
        product.each_l0_tile(code, |code, spans, sums| {
            let start = spans.map(|span| span.start);
            let first_scale = start[left_and_right(self.context)[1].index()];
            let corner = if start == [0.into(); 2] { target } else { target + Matrix::C.offset(start, leading) };
            code.operate(Operation::Copy(Transfer {
                relu: is_final && finish.on_cube().relu,
                scales: self.scales.map(|(.., stage)| stage.window([0.into(), first_scale], sums.extent)),
                adds: finish == Finish::Atomic,
                ..Transfer::new(View::global(corner, Layout::Rows { pitch: leading }, sums.extent), sums)
            }));
        });
    }
}
