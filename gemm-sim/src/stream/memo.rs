//! Decoded instructions by their records. A kernel's loops repeat the same on-chip instructions, which are then
//! decoded and checked once.

use crate::hardware::Pipe;
use crate::instructions::{Instruction, Op};
use crate::report::Site;

const PLACE_BITS: u32 = 12;

#[derive(Clone)]
struct Entry {
    registers: u64,
    record: Vec<u64>,
    instruction: Instruction,
}

pub(super) struct Memo {
    /// By hash, an index into `entries`. The first entry has no record: it holds an instruction that is not kept.
    places: Vec<u16>,
    entries: Vec<Entry>,
}

impl Memo {
    pub fn new() -> Self {
        let instruction = Instruction { pipe: Pipe::S, site: Site { file: 0, line: 0 }, op: Op::Configure };
        Self {
            places: vec![0; 1 << PLACE_BITS],
            entries: vec![Entry { registers: 0, record: Vec::new(), instruction }],
        }
    }

    /// `registers` stands for everything besides the record that decoding depends on.
    #[inline]
    pub fn find(&self, record: &[u64], registers: u64) -> Option<usize> {
        let index = usize::from(self.places[place(record)]);
        let entry = &self.entries[index];
        let same = entry.record.len() == record.len()
            && entry.record.iter().zip(record).fold(entry.registers ^ registers, |all, (a, b)| all | a ^ b) == 0;
        same.then_some(index)
    }

    /// Returns the instruction's index, which is good until the next call.
    pub fn insert(&mut self, record: &[u64], registers: u64, instruction: Instruction) -> usize {
        let repeats = matches!(
            instruction.op,
            Op::SetFlag(_)
                | Op::WaitFlag(_)
                | Op::Barrier
                | Op::Load2d(_)
                | Op::LoadTile(_)
                | Op::Mmad(_)
                | Op::Vector(_)
        );
        if !repeats || instruction.op.answers() {
            self.entries[0].instruction = instruction;
            return 0;
        }
        let (entry, place) =
            (Entry { registers, record: record.to_vec(), instruction }, &mut self.places[place(record)]);
        if *place == 0 {
            *place = self.entries.len() as u16;
            self.entries.push(entry);
        } else {
            self.entries[usize::from(*place)] = entry;
        }
        usize::from(*place)
    }

    #[inline]
    pub fn get(&self, index: usize) -> &Instruction {
        &self.entries[index].instruction
    }
}

#[inline]
fn place(record: &[u64]) -> usize {
    let mixed = record.iter().fold(0u64, |hash, word| hash.rotate_left(7).wrapping_add(*word));
    ((mixed ^ mixed >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - PLACE_BITS)) as usize
}
