//! Sends a finished accumulator to `c`, or to the workspace for the vector cores.

use gemm_dsl::ElementType;
use gemm_dsl::internal::Finish;

use super::multiply::Multiply;
use crate::blueprint::{Blueprint, Dealing, Side};
use crate::handoff::{self, Staged};
use crate::ir::{Code, Ring};

pub(super) struct Store<'a> {
    kernel: &'a Blueprint,
    /// To the vector cores, in tiles or in waves.
    ring: Option<Ring>,
}

impl<'a> Store<'a> {
    pub fn new(kernel: &'a Blueprint) -> Self {
        let ring = match kernel.finish {
            Finish::Tiles => Some(handoff::tile_ring()),
            Finish::Rows => Some(handoff::wave_ring()),
            Finish::Fixpipe { .. } | Finish::Atomic => None,
        };
        Self { kernel, ring }
    }

    pub fn open(&self, code: &mut Code) {
        self.ring.iter().for_each(|ring| ring.declare(code));
        if let Some(waves) = self.waves() {
            put!(code, "uint64_t openWave = 0");
            waves.acquire(code);
        }
    }

    pub fn begin_tile(&self, code: &mut Code) {
        self.advance_to_wave(code, "tile.problem.wave");
    }

    pub fn close(&self, code: &mut Code) {
        if let Some(waves) = self.waves() {
            define!(code, "lastWave", "schedule.LastWave()");
            self.advance_to_wave(code, "lastWave");
            waves.commit(code);
        }
        self.ring.iter().for_each(|ring| ring.drain(code));
    }

    pub fn tile(&self, code: &mut Code, multiply: &Multiply<'_>) {
        let whole = Code::build(|code| self.whole_tile(code, multiply));
        if !self.kernel.has_streamed_tail() {
            return code.append(whole);
        }
        let part = Code::build(|code| {
            self.stage(code, multiply, handoff::tail_slot(self.kernel, "tile.part"));
            code.when("schedule.SharesLeft() == 0", handoff::announce_tail);
        });
        code.either("tile.whole", whole, part);
    }

    fn waves(&self) -> Option<&Ring> {
        self.ring.as_ref().filter(|_| self.kernel.has_waves())
    }

    /// Every core signs off every wave, also those in which it has no tile.
    fn advance_to_wave(&self, code: &mut Code, wave: &str) {
        if let Some(waves) = self.waves() {
            code.repeat(format!("for (; openWave < {wave}; ++openWave)"), |code| {
                waves.commit(code);
                waves.acquire(code);
            });
        }
    }

    fn whole_tile(&self, code: &mut Code, multiply: &Multiply<'_>) {
        match (self.kernel.finish, &self.ring) {
            (Finish::Tiles, Some(ring)) => {
                ring.acquire(code);
                self.stage(code, multiply, handoff::ring_slot(self.kernel));
                ring.commit(code);
            }
            (Finish::Rows, _) => {
                let Staged { mut pointer, ld } = handoff::wave_slice("tile.problem");
                if self.kernel.dealing() == Dealing::Split {
                    pointer += " + tile.part * p.partSize";
                }
                pointer += &format!(" + OffsetInC(tile.row, tile.column, {ld})");
                self.stage(code, multiply, Staged { pointer, ld });
            }
            (finish, _) => {
                let conversion = match self.kernel.c().element() {
                    ElementType::F16 => "F322F16",
                    ElementType::Bf16 => "F322BF16",
                    _ => "NoQuant",
                };
                let relu = matches!(finish, Finish::Fixpipe { relu: true, .. });
                put!(
                    code,
                    "__gm__ Result* target = tile.problem.c + OffsetInC(tile.row, tile.column, tile.problem.ldc)"
                );
                self.write(code, multiply, "tile.problem.ldc", conversion, relu);
            }
        }
    }

    fn stage(&self, code: &mut Code, multiply: &Multiply<'_>, Staged { pointer, ld }: Staged) {
        put!(code, "__gm__ Accumulator* target = {pointer}");
        self.write(code, multiply, &ld, "NoQuant", false);
    }

    fn write(&self, code: &mut Code, multiply: &Multiply<'_>, ld: &str, conversion: &str, relu: bool) {
        let [rows, columns] = Side::BOTH.map(|side| multiply.span(side));
        let target = match (rows.start, columns.start) {
            (None, None) => "target".into(),
            (top, left) => format!("target + OffsetInC({}, {}, {ld})", top.unwrap_or("0"), left.unwrap_or("0")),
        };
        let (outer, inner) = self.kernel.c().layout().stored(rows, columns);
        multiply.each_l0_tile(code, |code, sums| {
            let extent = format!("{}, {}, {}", outer.padded, outer.exact, inner.exact);
            put!(code, "StoreAccumulator<QuantMode_t::{conversion}, {relu}>({target}, {ld}, {sums}, {extent})");
        });
    }
}
