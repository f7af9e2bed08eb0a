//! Sends a finished accumulator to `c`, or to the workspace for the vector cores.

use gemm_dsl::internal::{Finish, Number};

use super::multiply::Product;
use crate::ir::{Block, Index, Kind, Layout, Operation, Owner, RingId, Step, Transfer, View};
use crate::lower::context::Context;
use crate::lower::handover::Staged;
use crate::lower::problems::Matrix;
use crate::lower::schedule::Schedule;
use crate::lower::tiles::Tile;

pub(super) struct Store<'a> {
    context: &'a Context<'a>,
    /// The ring of waves, and the variable that holds the wave whose stage this core has acquired.
    waves: Option<(RingId, Index)>,
}

impl<'a> Store<'a> {
    pub fn open(context: &'a Context<'a>, code: &mut Block) -> Self {
        let waves =
            context.design.has_waves().then(|| (context.staging().0, code.variable(Kind::Index, "openWave", 0)));
        waves.into_iter().for_each(|(ring, _)| code.step(ring, Step::Acquire));
        Self { context, waves }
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
            Finish::Tiles => code.stage(context.staging().0, |code| self.write(code, product, context.tile_slot())),
            Finish::Rows => {
                let Staged { pointer, leading } = context.wave_slice(&tile.problem);
                let pointer =
                    pointer + tile.part * context.workspace.waves.part_size + Matrix::C.offset(corner, leading);
                self.write(code, product, Staged { pointer, leading });
            }
            Finish::Fixpipe { .. } | Finish::Atomic => {
                let c =
                    Staged { pointer: tile.problem.at(Matrix::C, corner), leading: tile.problem.leading(Matrix::C) };
                self.write(code, product, c);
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
            let corner = if start == [0.into(); 2] { target } else { target + Matrix::C.offset(start, leading) };
            code.operate(Operation::Copy(Transfer {
                relu: is_final && matches!(finish, Finish::Fixpipe { relu: true, .. }),
                adds: finish == Finish::Atomic,
                ..Transfer::new(View::global(corner, Layout::Rows { pitch: leading }, sums.extent), sums)
            }));
        });
    }
}
