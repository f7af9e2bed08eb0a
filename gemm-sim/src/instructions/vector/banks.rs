//! The cycles that an element-wise instruction loses when its operands meet in UB's banks.

use super::lanes::Lanes;
use super::mask::{Mask, reach};
use crate::arch::Banks;
use crate::hardware::BLOCK;

const GROUPS: u64 = 16;

/// The blocks of one operand in one repeat.
#[derive(Clone, Copy)]
struct Footprint {
    address: u64,
    /// A bit for each group of banks.
    groups: u16,
    /// The most blocks that it has in one group.
    turns: u32,
}

fn footprint(operand: &Lanes, lanes: u64, repeat: u64) -> Footprint {
    let blocks = if operand.block_stride == 0 { 1 } else { lanes.div_ceil(operand.element.per_block()) };
    let group = |block| operand.block_address(repeat, block) / BLOCK % GROUPS;
    let groups = (0..blocks).fold(0u16, |groups, block| groups | 1 << group(block));
    let turns = (blocks as u32).div_ceil(groups.count_ones().max(1));
    Footprint { address: operand.block_address(repeat, 0), groups, turns }
}

/// The mean cycles of a repeat.
pub(super) fn cycles_per_repeat(banks: &Banks, mask: &Mask, dst: &Lanes, sources: &[Lanes]) -> f64 {
    let lanes = reach(mask.of(0));
    // The pattern repeats once every operand has gone round the groups.
    let strides = sources.iter().fold(dst.repeat_stride, |strides, source| strides | source.repeat_stride);
    let period = (GROUPS * BLOCK) >> (u64::from(strides) | (GROUPS * BLOCK)).trailing_zeros();
    let repeats = period.min(mask.repeats()).max(1);
    let cycles = (0..repeats).map(|repeat| {
        let written = footprint(dst, lanes, repeat);
        let read = |repeat| sources.iter().map(move |source| footprint(source, lanes, repeat));
        let meets_in_bank = |read: Footprint| {
            read.groups & written.groups != 0 && read.address / banks.span == written.address / banks.span
        };
        let mut both = read(repeat);
        let sources_meet = both
            .next()
            .zip(both.next())
            .is_some_and(|(one, other)| one.groups & other.groups != 0 && one.address != other.address);
        let conflict = match () {
            _ if sources_meet => banks.read_conflict,
            // The hardware can hold a result back for one repeat.
            _ if read(repeat).any(meets_in_bank) && read(repeat + 1).any(meets_in_bank) && mask.repeats() > 1 => {
                banks.write_conflict
            }
            _ => 0.0,
        };
        f64::from(read(repeat).fold(written.turns, |turns, read| turns.max(read.turns))) + conflict
    });
    cycles.sum::<f64>() / repeats as f64
}
