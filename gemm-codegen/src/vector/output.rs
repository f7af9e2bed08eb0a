//! Rounds finished chunks once and writes them to `c`, requantising rows on the way if the kernel asks for that.

use gemm_dsl::{Argument, ElementType};

use super::chunks::Chunks;
use super::evaluate::{Value, binary, spread_rows};
use super::finish::Consume;
use super::ring;
use super::scratch::{Scratch, Spread};
use crate::abi::input_at;
use crate::blueprint::Blueprint;
use crate::ir::{Code, EventIds, Pipe, Ring};

/// Gives a row of zeros a scale that can be divided by.
const SMALLEST_PEAK: &str = "1e-30f";

pub(super) struct Output<'a> {
    kernel: &'a Blueprint,
    results: Ring,
    scales: Option<(&'a Argument, Ring)>,
}

/// There is no plain move on the vector unit. These leave every bit as it is.
pub(super) fn copy(target: &str, value: &Value, element: ElementType) -> String {
    match element {
        ElementType::I32 => format!("Adds({target}, {}, 0, count)", value.buffer.name),
        _ => format!("Muls({target}, {}, 1.0f, count)", value.buffer.name),
    }
}

impl<'a> Output<'a> {
    pub fn new(kernel: &'a Blueprint, ids: &mut EventIds) -> Self {
        let results = ring("result", Pipe::V, Pipe::Mte3, ids);
        Self {
            kernel,
            results,
            scales: kernel.row_scales().map(|scales| (scales, ring("scale", Pipe::V, Pipe::Mte3, ids))),
        }
    }

    pub fn rings(&self) -> impl Iterator<Item = &Ring> {
        [&self.results].into_iter().chain(self.scales.as_ref().map(|(_, ring)| ring))
    }

    /// Loops over this core's chunks. `produce` prints the code that computes one, and hands its value on.
    pub fn cover(
        &self,
        code: &mut Code,
        scratch: &mut Scratch,
        chunks: &Chunks<'_>,
        produce: impl FnOnce(&mut Code, &mut Scratch, Consume<'_>),
    ) {
        let Some((scales, ring)) = &self.scales else {
            return chunks.each(code, |code| {
                produce(code, scratch, &mut |code, scratch, value| self.store(code, scratch, value))
            });
        };
        // One repeat for each row is never more than a chunk.
        scratch.dedicated("peaks", ElementType::F32, Spread::Full, 1);
        let divisors = scratch.dedicated("divisors", ElementType::F32, Spread::OneColumn, 1);
        chunks.each_band(code, |code| {
            // Barriers for other buffers always follow the last use of the peaks, and precede the next.
            code.vector("Duplicate(peaks, 0.0f, rows * LANES)", &[], None);
            code.comment(
                "A row may be longer than UB, so it is computed twice: to find its scale, and to divide by it.",
            );
            code.count("pass", "2", "1", |code| {
                Chunks::across_band(code, |code| {
                    produce(code, scratch, &mut |code, scratch, value| {
                        scratch.give_back(&value.buffer);
                        let work = scratch.take(Spread::Full);
                        let measure = Code::build(|code| raise_peaks(code, &value, &work.name));
                        let quantise = Code::build(|code| {
                            binary(code, "Div", &work, &value, &divisors.clone().into());
                            self.store(code, scratch, work.clone().into());
                        });
                        code.either("pass == 0", measure, quantise);
                    });
                });
                code.when("pass == 0", |code| {
                    let peaks = scratch.dedicated("rowPeaks", ElementType::F32, Spread::OneColumn, 1);
                    self.store_scales(code, scratch, scales, ring);
                    spread_rows(code, &divisors, &peaks.into());
                });
            });
        });
    }

    /// Leaves the scales in `rowPeaks` too.
    fn store_scales(&self, code: &mut Code, scratch: &mut Scratch, scales: &Argument, ring: &Ring) {
        let reduce = "WholeReduceMax(rowPeaks, peaks, static_cast<int32_t>(LANES), rows, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE)";
        code.vector(reduce, &["peaks"], Some("rowPeaks"));
        code.vector(format!("Maxs(rowPeaks, rowPeaks, {SMALLEST_PEAK}, rows)"), &["rowPeaks"], Some("rowPeaks"));
        code.vector("Muls(rowPeaks, rowPeaks, 1.0f / 127, rows)", &["rowPeaks"], Some("rowPeaks"));
        scratch.staged(code, ring, "scales", ElementType::F32, Spread::OneColumn);
        ring.acquire(code);
        code.vector("Muls(scales, rowPeaks, 1.0f, rows)", &["rowPeaks"], None);
        ring.pass(code);
        let (target, _) = input_at(self.kernel, scales, "tile.problem", "tile.row + top", "0");
        put!(code, "WriteRows({target}, 0, scales, 0, 1, rows)");
        ring.release(code);
    }

    fn store(&self, code: &mut Code, scratch: &mut Scratch, mut value: Value) {
        let c = self.kernel.c();
        let mut source = value.buffer.name.clone();
        if c.element() == ElementType::I8 {
            value = self.whole_halves(code, scratch, value);
            source = format!("{}.ReinterpretCast<half>()", value.buffer.name);
        }
        code.gap();
        scratch.staged(code, &self.results, "result", c.element(), Spread::Full);
        self.results.acquire(code);
        let call = match c.element() {
            ElementType::F32 | ElementType::I32 => copy("result", &value, scratch.element),
            _ => format!("Cast(result, {source}, RoundMode::CAST_RINT, count)"),
        };
        code.vector(call, &[&value.storage], None);
        self.results.pass(code);
        let (down, across) = c.layout().stored("top", "left");
        let target = format!("tile.problem.c + OffsetInC(tile.row + {down}, tile.column + {across}, tile.problem.ldc)");
        put!(code, "WriteRows({target}, tile.problem.ldc, result, width, rows, columns)");
        self.results.release(code);
    }

    /// i8 is reached only from f16. Rounding to whole numbers first keeps that step from rounding a second time.
    fn whole_halves(&self, code: &mut Code, scratch: &mut Scratch, value: Value) -> Value {
        let spare = scratch.take(Spread::Full);
        scratch.give_back(&value.buffer);
        let work = scratch.take(Spread::Full);
        let (floats, other) = (&*work.name, &*spare.name);
        let (mut source, mut storage) = (&*value.buffer.name, &*value.storage);
        if self.scales.is_none() {
            code.vector(format!("Maxs({floats}, {source}, -128.0f, count)"), &[storage], Some(floats));
            code.vector(format!("Mins({floats}, {floats}, 127.0f, count)"), &[floats], Some(floats));
            (source, storage) = (floats, floats);
        }
        let [integers, halves] = ["int32_t", "half"].map(|element| format!("{other}.ReinterpretCast<{element}>()"));
        code.vector(format!("Cast({integers}, {source}, RoundMode::CAST_RINT, count)"), &[storage], Some(other));
        code.vector(format!("Cast({floats}, {integers}, RoundMode::CAST_RINT, count)"), &[other], Some(floats));
        code.vector(format!("Cast({halves}, {floats}, RoundMode::CAST_RINT, count)"), &[floats], Some(other));
        spare.into()
    }
}

/// Keeps a running maximum for each row and lane. The mask leaves out the garbage past `columns`.
fn raise_peaks(code: &mut Code, value: &Value, work: &str) {
    code.vector(format!("Abs({work}, {}, count)", value.buffer.name), &[&value.storage], Some(work));
    code.count("lane", "columns", "LANES", |code| {
        let strides = "BinaryRepeatParams(1, 1, 1, 8, 8, width / 8)";
        let call = format!("Max(peaks, peaks, {work}[lane], MinOf(LANES, columns - lane), rows, {strides})");
        code.vector(call, &["peaks", work], Some("peaks"));
    });
}
