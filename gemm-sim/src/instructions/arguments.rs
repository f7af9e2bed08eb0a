//! Reads a record's words in order, checking each against its field's width and legal range.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use super::Tensor;
use super::registers::Registers;
use crate::arch::{Arch, Path};
use crate::element::Element;
use crate::hardware::{Pipe, Space};
use crate::report::{Checked, Problem, Site};
use crate::stream::Topology;
use crate::values::Combine;
use crate::{CoreKind, FaultKind};

/// The string that the driver packed into these words.
pub(crate) fn text(words: &[u64]) -> String {
    String::from_utf8_lossy(bytemuck::cast_slice(words)).trim_end_matches('\0').into()
}

/// One record, and the core that it is decoded for.
pub(crate) struct Arguments<'a> {
    pub words: std::slice::Iter<'a, u64>,
    /// The Ascend C function.
    pub name: &'static str,
    pub site: Site,
    pub arch: &'static Arch,
    pub kind: CoreKind,
    /// What `GetBlockIdx` gives.
    pub index: u32,
    pub registers: &'a mut Registers,
    /// Whether the kernel has a MIX type.
    pub mixed: bool,
    pub topology: &'a Topology,
    pub warning: Option<Box<Problem>>,
}

impl Arguments<'_> {
    #[inline]
    pub fn word(&mut self) -> u64 {
        self.words.next().copied().unwrap_or_default()
    }

    #[inline]
    pub fn flag(&mut self) -> bool {
        self.word() != 0
    }

    /// One of a header enumeration's values, listed in its order.
    #[inline]
    pub fn choice<'v, T>(&mut self, field: &str, values: &'v [T]) -> Checked<&'v T> {
        let index = self.field(field, 32, values.len() as u64 - 1)?;
        Ok(&values[index as usize])
    }

    /// An unsigned field of `bits` bits, which the hardware takes up to `most`.
    #[inline]
    pub fn field(&mut self, field: &str, bits: u32, most: u64) -> Checked<u64> {
        let value = self.word();
        if value <= most { Ok(value) } else { Err(self.out_of_range(field, bits, value, 0..=most)) }
    }

    #[inline]
    pub fn u8(&mut self, field: &str) -> Checked<u64> {
        self.field(field, 8, u8::MAX.into())
    }

    #[inline]
    pub fn u16(&mut self, field: &str) -> Checked<u64> {
        self.field(field, 16, u16::MAX.into())
    }

    /// For a field whose range depends on later ones.
    pub fn within(&self, field: &str, value: u64, range: RangeInclusive<u64>) -> Checked {
        if range.contains(&value) { Ok(()) } else { Err(self.out_of_range(field, 64, value, range)) }
    }

    #[cold]
    pub fn out_of_range(&self, field: &str, bits: u32, value: u64, range: RangeInclusive<u64>) -> Box<Problem> {
        let kept = value & (u64::MAX >> (64 - bits));
        let wraps = if kept == value { String::new() } else { format!(", which wraps to {kept} in {bits} bits") };
        let (name, value, least, most) = (self.name, value as i64, range.start(), range.end());
        FaultKind::FieldRange.because(format!("{name}: {field} is {value}{wraps}; it must be {least} to {most}"))
    }

    /// A tensor at any address.
    #[inline]
    pub fn unaligned_tensor(&mut self) -> Checked<Tensor> {
        self.tensor_through(&[])
    }

    /// A destination, which may be in another core's memory if one of `paths` leads there.
    #[inline]
    pub fn destination(&mut self, paths: &[Path]) -> Checked<Tensor> {
        let tensor = self.tensor_through(paths)?;
        self.aligned(&tensor, self.arch.memory(tensor.space).alignment).map(|()| tensor)
    }

    #[inline]
    fn tensor_through(&mut self, paths: &[Path]) -> Checked<Tensor> {
        let (tag, address) = (self.word(), self.word());
        // By the header's `TPosition`.
        let space = match tag as u8 {
            0 => Space::Gm,
            1 | 3 | 5 | 13 => Space::L1,
            2 => Space::L0A,
            4 => Space::L0B,
            6 => Space::Bt,
            7 => Space::L0C,
            9..=11 => Space::Ub,
            12 => Space::Fb,
            255 => return Err(self.unsupported("a LocalTensor that was never given memory")),
            _ => return Err(self.not_modelled("a tensor at position CO2")),
        };
        let Some(&element) = Element::ALL.get(usize::from((tag >> 8) as u8)) else {
            return Err(self.not_modelled("this element type"));
        };
        let space = if self.arch.core(self.kind).memories.contains(&space) { space } else { self.peer(space, paths)? };
        if space != Space::Gm && address > u32::MAX.into() {
            let message = format!("{}: address {address:#x} is far outside {space}", self.name);
            return Err(FaultKind::OutOfBounds.because(message));
        }
        Ok(Tensor { space, element, bypasses_l2: tag >> 16 != 0, address })
    }

    /// How `paths` name a memory that this core lacks.
    #[cold]
    fn peer(&self, space: Space, paths: &[Path]) -> Checked<Space> {
        let mut peers =
            paths.iter().filter_map(|&(_, to, _)| to.home().filter(|&(_, home)| home == space).and(Some(to)));
        let peer = peers.next().ok_or_else(|| self.wrong_core(&space.to_string()))?;
        self.has_owner(peer).map(|()| peer)
    }

    /// Checks that the block has the core whose memory this is.
    pub fn has_owner(&self, peer: Space) -> Checked {
        let Topology { cubes, vectors, .. } = *self.topology;
        if cubes == 0 || peer.home().is_some_and(|(place, _)| place > vectors) {
            let message = format!("{} writes the {peer} of a core that this kernel's type does not start", self.name);
            return Err(FaultKind::WrongCore.because(message).help("use KERNEL_TYPE_MIX_AIC_1_2"));
        }
        Ok(())
    }

    /// A tensor whose address suits its memory.
    #[inline]
    pub fn tensor(&mut self) -> Checked<Tensor> {
        let tensor = self.unaligned_tensor()?;
        self.aligned(&tensor, self.arch.memory(tensor.space).alignment).map(|()| tensor)
    }

    #[inline]
    pub fn tensor_in(&mut self, role: &str, spaces: &[Space]) -> Checked<Tensor> {
        let tensor = self.tensor()?;
        if spaces.contains(&tensor.space) { Ok(tensor) } else { Err(self.misplaced(role, &tensor, spaces.iter())) }
    }

    /// A destination and a source that one of `paths` joins, and that path's pipe.
    #[inline]
    pub fn path(&mut self, paths: &[Path]) -> Checked<(Tensor, Tensor, Pipe)> {
        let dst = self.destination(paths)?;
        let mut ways_in = paths.iter().filter(|(_, to, _)| *to == dst.space).peekable();
        if ways_in.peek().is_none() {
            return Err(self.misplaced("destination", &dst, paths.iter().map(|(_, to, _)| to)));
        }
        let src = self.tensor()?;
        match ways_in.clone().find(|(from, ..)| *from == src.space) {
            Some(&(.., pipe)) => Ok((dst, src, pipe)),
            None => Err(self.misplaced("source", &src, ways_in.map(|(from, ..)| from))),
        }
    }

    /// `spaces`, which may repeat, are where the tensor could have been.
    #[cold]
    pub fn misplaced<'s>(&self, role: &str, tensor: &Tensor, spaces: impl Iterator<Item = &'s Space>) -> Box<Problem> {
        let mut seen = HashSet::new();
        let names: Vec<_> = spaces.filter(|&space| seen.insert(space)).map(Space::to_string).collect();
        self.unsupported(&format!("its {role} in {}; it must be in {}", tensor.space, names.join(" or ")))
    }

    /// `alignment` is a power of two.
    #[inline]
    pub fn aligned(&self, tensor: &Tensor, alignment: u64) -> Checked {
        if tensor.address & (alignment - 1) == 0 {
            return Ok(());
        }
        let Tensor { space, address, .. } = tensor;
        let message = format!("{}: {space} address {address:#x} is not a multiple of {alignment} bytes", self.name);
        Err(FaultKind::Misaligned.because(message))
    }

    /// Whether a write to `dst` adds to what is there.
    pub fn is_atomic(&self, dst: &Tensor) -> Checked<bool> {
        match self.combines(dst)? {
            true if self.registers.combine != Combine::Add => Err(self.not_modelled("SetAtomicMax or SetAtomicMin")),
            atomic => Ok(atomic),
        }
    }

    /// Whether a write to `dst` is atomic in any way.
    pub fn combines(&self, dst: &Tensor) -> Checked<bool> {
        match self.registers.atomic {
            Some((element, _)) if dst.space == Space::Gm && element != dst.element => {
                Err(self.unsupported(&format!("{} data while SetAtomicAdd<{element}> is on", dst.element)))
            }
            atomic => Ok(atomic.is_some() && dst.space == Space::Gm),
        }
    }

    pub fn has_sparse(&self) -> Checked {
        if self.arch.memory(Space::Index).bytes > 0 {
            Ok(())
        } else {
            Err(self.unsupported("a sparse B on this architecture"))
        }
    }

    pub fn unsupported(&self, what: &str) -> Box<Problem> {
        FaultKind::Unsupported.because(format!("{} cannot take {what}", self.name))
    }

    pub fn not_modelled(&self, what: &str) -> Box<Problem> {
        FaultKind::NotModelled.because(format!("the simulator does not model {} with {what}", self.name))
    }

    pub fn wrong_core(&self, part: &str) -> Box<Problem> {
        let other = if self.kind == CoreKind::Cube { "AIV" } else { "AIC" };
        FaultKind::WrongCore
            .because(format!("{} needs {part}, which a {} lacks, so the device would drop it", self.name, self.kind))
            .help(format!("put it under `if ASCEND_IS_{other}`, or change the kernel's KERNEL_TASK_TYPE_DEFAULT"))
    }

    pub fn overlapping(&self, what: &str) -> Box<Problem> {
        FaultKind::Race.because(format!("{} {what}, in no defined order", self.name))
    }
}
