//! Sort32, Sort and MrgSort. An entry is 8 bytes: a score, and an index in the upper half. Entries fall by score, and
//! equal ones keep their order. One dirty score makes the whole order, and so the whole result, dirty.

use super::lanes::{check_types, operand, overlap, ub, unaligned_operand};
use super::{Function, VectorOp};
use crate::arch::Timing;
use crate::element::{Element, Float};
use crate::instructions::{Arguments, Decoded, Use};
use crate::report::Checked;
use crate::values::{LocalMemory, number};
use crate::{FaultKind, Region};

const ENTRY: u64 = 8;

#[derive(Clone, Copy)]
struct Entry {
    score: Option<u64>,
    index: Option<u64>,
}

impl Entry {
    fn read(local: &LocalMemory, element: Element, score: u64, index: u64) -> Self {
        Self { score: local.element(ub(score), element.bytes()), index: local.element(ub(index), 4) }
    }

    /// NaN is above everything, and the two zeros are equal.
    fn rank(&self, float: Float) -> Option<f32> {
        self.score.map(|bits| number::canonical(number::widen(bits as u32, float) + 0.0))
    }
}

fn write_sorted(local: &mut LocalMemory, dst: u64, float: Float, mut entries: Vec<Entry>) {
    let known = entries.iter().all(|entry| entry.score.is_some());
    let rank = |entry: &Entry| entry.rank(float).unwrap_or(0.0);
    entries.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
    for (at, entry) in (ub(dst)..).step_by(ENTRY as usize).zip(entries) {
        local.set_element(at, 4, entry.score.filter(|_| known));
        local.set_element(at + 4, 4, entry.index.filter(|_| known));
    }
}

fn scores(function: Function, element: Element, args: &Arguments<'_>) -> Checked<Float> {
    check_types(function, element, element, args)?;
    element.float().ok_or_else(|| args.not_modelled("integers"))
}

/// Sort32 sorts each 32 scores by themselves, and Sort all of them together.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sort {
    function: Function,
    element: Element,
    float: Float,
    dst: u64,
    scores: u64,
    indices: u64,
    count: u64,
}

impl VectorOp for Sort {
    fn function(&self) -> Function {
        self.function
    }

    fn accesses(&self, touch: &mut impl FnMut(Use, Region)) {
        touch(Use::Read, Region::contiguous(self.scores, self.element.bytes_of(self.count)));
        touch(Use::Read, Region::contiguous(self.indices, 4 * self.count));
        touch(Use::Write, Region::contiguous(self.dst, ENTRY * self.count));
    }

    fn execute(&self, local: &mut LocalMemory) -> Checked {
        let group = if self.function == Function::Sort32 { 32 } else { self.count };
        for start in (0..self.count).step_by(group as usize) {
            let entry =
                |at| Entry::read(local, self.element, self.scores + self.element.bytes_of(at), self.indices + 4 * at);
            let entries = (start..start + group).map(entry).collect();
            write_sorted(local, self.dst + ENTRY * start, self.float, entries);
        }
        Ok(())
    }

    fn cycles(&self, timing: &Timing) -> f64 {
        // Each merge joins four lists.
        let merges =
            if self.function == Function::Sort { (self.count / 32).next_power_of_two().ilog2().div_ceil(2) } else { 0 };
        self.count as f64 * f64::from(1 + merges) / timing.sort_rate
    }
}

pub(super) fn decode(function: Function, args: &mut Arguments<'_>) -> Decoded {
    let (dst, src, indices) = (operand(args)?.address, operand(args)?, operand(args)?.address);
    let (element, count) = (src.element, 32 * args.u8("repeatTimes")?);
    let sort =
        Sort { function, element, float: scores(function, element, args)?, dst, scores: src.address, indices, count };
    for repeat in 1..count / 32 {
        let read = [(sort.scores, element.bytes()), (indices, 4)]
            .map(|(start, size)| Region::contiguous(start + 32 * repeat * size, 32 * size));
        if overlap(&read, &[Region::contiguous(dst, 32 * repeat * ENTRY)]) {
            return Err(args.overlapping(&format!("reads in repeat {repeat} what an earlier repeat writes")));
        }
    }
    if count > 0 { sort.issue() } else { Ok(None) }
}

/// Merges up to four sorted lists.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Merge {
    element: Element,
    float: Float,
    dst: u64,
    lists: [u32; 4],
    lengths: [u16; 4],
    repeats: u64,
    /// Only finds how much of each list is taken before one runs out.
    surveys: bool,
}

impl Merge {
    fn bytes(&self) -> u64 {
        self.lengths.iter().map(|&length| ENTRY * u64::from(length)).sum()
    }

    fn sources(&self) -> [Region; 4] {
        let region = |list: usize| {
            Region::strided(self.lists[list].into(), ENTRY * u64::from(self.lengths[list]), self.repeats, self.bytes())
        };
        std::array::from_fn(region)
    }

    fn destination(&self) -> Region {
        Region::contiguous(self.dst, if self.surveys { 0 } else { self.repeats * self.bytes() })
    }

    fn head(&self, local: &LocalMemory, repeat: u64, list: usize, taken: u16) -> Entry {
        let at = u64::from(self.lists[list]) + repeat * self.bytes() + ENTRY * u64::from(taken);
        Entry::read(local, self.element, at, at + 4)
    }

    /// The list whose next entry is the greatest, if any has one left; and whether a dirty score had a say.
    fn next(&self, local: &LocalMemory, repeat: u64, taken: &[u16; 4]) -> Option<(usize, bool)> {
        let (mut best, mut dirty) = (None::<(usize, f32)>, false);
        for list in (0..4).filter(|&list| taken[list] < self.lengths[list]) {
            let rank = self.head(local, repeat, list, taken[list]).rank(self.float);
            dirty |= rank.is_none();
            let rank = rank.unwrap_or(0.0);
            best = best.filter(|(_, greatest)| greatest.total_cmp(&rank).is_ge()).or(Some((list, rank)));
        }
        best.map(|(list, _)| (list, dirty))
    }
}

impl VectorOp for Merge {
    fn function(&self) -> Function {
        Function::MrgSort
    }

    fn accesses(&self, touch: &mut impl FnMut(Use, Region)) {
        self.sources().into_iter().for_each(|region| touch(Use::Read, region));
        touch(Use::Write, self.destination());
    }

    fn execute(&self, local: &mut LocalMemory) -> Checked {
        let mut at = ub(self.dst);
        for repeat in 0..self.repeats {
            let (mut taken, mut known) = ([0; 4], true);
            while let Some((list, dirty)) = self.next(local, repeat, &taken) {
                let entry = self.head(local, repeat, list, taken[list]);
                taken[list] += 1;
                known &= !dirty;
                if !self.surveys {
                    local.set_element(at, 4, entry.score.filter(|_| known));
                    local.set_element(at + 4, 4, entry.index.filter(|_| known));
                    at += ENTRY as usize;
                } else if dirty {
                    return Err(
                        FaultKind::Uninitialized.because("where MrgSort stops depends on a score that is not defined")
                    );
                } else if taken[list] == self.lengths[list] {
                    break;
                }
            }
            if self.surveys {
                local.scalar = taken.iter().rev().fold(0, |word, &count| word << 16 | u64::from(count));
            }
        }
        Ok(())
    }

    fn cycles(&self, timing: &Timing) -> f64 {
        (self.destination().row_bytes / ENTRY) as f64 / timing.sort_rate
    }

    fn answers(&self) -> bool {
        self.surveys
    }
}

pub(super) fn decode_merge(function: Function, args: &mut Arguments<'_>) -> Decoded {
    let (surveys, packed_lengths, valid, repeats) = (args.flag(), args.word(), args.word(), args.u8("repeatTimes")?);
    if ![3, 7, 15].contains(&valid) {
        return Err(FaultKind::FieldRange.because(format!("MrgSort: validBit is {valid}; it must be 3, 7 or 15")));
    }
    let (dst, mut lists, mut lengths) = (operand(args)?, [0; 4], [0; 4]);
    for list in 0..valid.count_ones() as usize {
        let (src, length) = (unaligned_operand(args)?, packed_lengths >> (16 * list) & 0xffff);
        args.aligned(&src, ENTRY)?;
        args.within("a list's length", length, 0..=4095)?;
        (lists[list], lengths[list]) = (src.address as u32, length as u16);
    }
    let follows = |list: usize| {
        lengths[list] == lengths[0] && lists[list] == lists[list - 1].wrapping_add(8 * u32::from(lengths[0]))
    };
    if repeats > 1 && (surveys || !(1..4).all(follows)) {
        return Err(
            args.unsupported("repeats, unless four equally long lists follow each other and it does not suspend")
        );
    }
    let float = scores(function, dst.element, args)?;
    let merge = Merge { element: dst.element, float, dst: dst.address, lists, lengths, repeats, surveys };
    if overlap(&merge.sources(), &[merge.destination()]) {
        return Err(args.overlapping("reads bytes that it also writes"));
    }
    if surveys || merge.bytes() * repeats > 0 { merge.issue() } else { Ok(None) }
}
