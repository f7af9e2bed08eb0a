//! What the vector instructions share: operands in UB, taken one repeat at a time. A lane is dirty if any of its
//! inputs is, and dirty lanes raise nothing.

use super::Tensor;
use super::arguments::Arguments;
use crate::Region;
use crate::element::Element;
use crate::hardware::{BLOCK, Space};
use crate::report::Checked;
use crate::values::{LocalMemory, local};

/// The bytes of its widest operand that one repeat handles.
pub(super) const REPEAT: u64 = 256;

/// A vector operand in UB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lanes {
    pub element: Element,
    pub address: u32,
    pub block_stride: u32,
    pub repeat_stride: u32,
}

impl Lanes {
    pub fn block_address(&self, repeat: u64, block: u64) -> u64 {
        u64::from(self.address) + repeat * u64::from(self.repeat_stride) + block * u64::from(self.block_stride)
    }

    /// The first `lanes` lanes of `repeats` repeats, from repeat `first` on.
    pub fn regions(&self, first: u64, repeats: u64, lanes: u64, mut visit: impl FnMut(Region)) {
        let bytes = self.element.bytes_of(lanes);
        let mut rows = |block, bytes| {
            visit(Region::strided(self.block_address(first, block), bytes, repeats, self.repeat_stride.into()));
        };
        match u64::from(self.block_stride) {
            BLOCK => rows(0, bytes),
            0 => rows(0, bytes.min(BLOCK)),
            _ => (0..bytes.div_ceil(BLOCK)).for_each(|block| rows(block, BLOCK.min(bytes - block * BLOCK))),
        }
    }
}

pub(super) fn lanes(tensor: Tensor, block_stride: u64, repeat_stride: u64) -> Lanes {
    let bytes = |blocks| (blocks * BLOCK) as u32;
    let address = tensor.address as u32;
    Lanes { element: tensor.element, address, block_stride: bytes(block_stride), repeat_stride: bytes(repeat_stride) }
}

pub(super) fn check_type(element: Element, supported: &[Element], args: &Arguments<'_>) -> Checked {
    if supported.contains(&element) {
        Ok(())
    } else {
        Err(args.unsupported(&element.to_string()).help("Cast to half or float first"))
    }
}

pub(super) fn overlap(first: &[Region], second: &[Region]) -> bool {
    first.iter().any(|one| second.iter().any(|other| one.overlap(other).is_some()))
}

pub(super) fn collect(operand: &Lanes, first: u64, repeats: u64, lanes: u64) -> Vec<Region> {
    let mut regions = Vec::new();
    operand.regions(first, repeats, lanes, |region| regions.push(region));
    regions
}

/// One repeat of one operand: each lane's bits, and a bit for each lane that is dirty.
pub(super) struct Repeat {
    pub bits: [u32; 128],
    pub dirty: u128,
}

impl Repeat {
    pub fn splat(bits: u32) -> Self {
        Self { bits: [bits; 128], dirty: 0 }
    }

    pub fn load(&mut self, local: &LocalMemory, operand: &Lanes, repeat: u64, lanes: usize) {
        let (size, c0) = (operand.element.bytes() as usize, operand.element.per_block() as usize);
        self.dirty = 0;
        for (block, bits) in self.bits[..lanes.next_multiple_of(c0)].chunks_exact_mut(c0).enumerate() {
            let at = local::offset(Space::Ub, operand.block_address(repeat, block as u64));
            let bytes = &local.bytes[at..at + 32];
            match size {
                4 => bits[..8].copy_from_slice(bytemuck::cast_slice(bytes)),
                2 => bits
                    .iter_mut()
                    .zip(bytes.as_chunks().0)
                    .for_each(|(to, &from)| *to = u16::from_le_bytes(from).into()),
                1 => bits.iter_mut().zip(bytes).for_each(|(to, &from)| *to = from.into()),
                _ => unreachable!("a lane cannot hold {}", operand.element),
            }
            let dirt = !local.defined[at / 32];
            if dirt != 0 {
                let is_dirty = |lane: usize| dirt >> (lane * size) & local::low_bits(size) != 0;
                self.dirty |= (0..c0).fold(0, |set, lane| set | u128::from(is_dirty(lane)) << lane) << (block * c0);
            }
        }
    }

    #[inline]
    pub fn store(&self, local: &mut LocalMemory, operand: &Lanes, repeat: u64, lanes: usize) {
        let (size, c0) = (operand.element.bytes() as usize, operand.element.per_block() as usize);
        for (block, bits) in self.bits[..lanes].chunks(c0).enumerate() {
            let at = local::offset(Space::Ub, operand.block_address(repeat, block as u64));
            let bytes = &mut local.bytes[at..at + 32];
            match size {
                4 if bits.len() == 8 => bytes.copy_from_slice(bytemuck::cast_slice(bits)),
                4 => bytes.as_chunks_mut().0.iter_mut().zip(bits).for_each(|(to, from)| *to = from.to_le_bytes()),
                2 => bytes
                    .as_chunks_mut()
                    .0
                    .iter_mut()
                    .zip(bits)
                    .for_each(|(to, &from)| *to = (from as u16).to_le_bytes()),
                1 => bytes.iter_mut().zip(bits).for_each(|(to, &from)| *to = from as u8),
                _ => unreachable!("a lane cannot hold {}", operand.element),
            }
            local.defined[at / 32] |= local::low_bits(bits.len() * size);
            if self.dirty != 0 {
                for lane in (0..bits.len()).filter(|lane| self.dirty >> (block * c0 + lane) & 1 != 0) {
                    local.defined[at / 32] &= !(local::low_bits(size) << (lane * size));
                }
            }
        }
    }

    /// Replaces each lane, letting only clean lanes fail.
    #[inline]
    pub fn try_map(&mut self, lanes: usize, function: impl Fn(u32) -> Checked<u32>) -> Checked {
        for (lane, bits) in self.bits[..lanes].iter_mut().enumerate() {
            if self.dirty >> lane & 1 == 0 {
                *bits = function(*bits)?;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn map(&mut self, lanes: usize, function: impl Fn(u32) -> u32) {
        self.bits[..lanes].iter_mut().for_each(|bits| *bits = function(*bits));
    }
}

/// The greater or the lesser; NaN wins, and -0 is less than +0.
#[inline]
pub(super) fn extreme(a: f32, b: f32, greatest: bool) -> f32 {
    match () {
        () if a.is_nan() || b.is_nan() => f32::NAN,
        () if a.total_cmp(&b).is_gt() == greatest => a,
        () => b,
    }
}
