//! The mode setters, and the registers that they leave for a core's later instructions.

use super::arguments::Arguments;
use super::library::Library;
use super::{Decoded, Op};
use crate::arch::VectorUnit;
use crate::element::{Element, Float};
use crate::hardware::Pipe;
use crate::report::{Checked, Site};
use crate::values::{Combine, Overflow, Rounding};
use crate::{CoreKind, FaultKind};

/// A core's registers. Those that outlive the kernel remember the line that set them.
#[derive(Debug, Default)]
pub(crate) struct Registers {
    pub(super) atomic: Option<(Element, Site)>,
    pub(super) combine: Combine,
    pub library: Library,
    hf32: Option<Site>,
    hf32_ties_away: bool,
    pub(super) overflow: Overflow,
    /// Bits 50 and 53 of CTRL.
    keeps_nan: bool,
    saturates_integers: bool,
    pub(super) has_sync_address: bool,
    pub(super) cube: super::cube_registers::CubeRegisters,
}

impl Registers {
    pub fn new(has_sync_address: bool) -> Self {
        Self { has_sync_address, ..Self::default() }
    }

    /// Everything besides its record that decides how an instruction which the memo keeps is decoded.
    #[inline]
    pub fn modes(&self, kind: CoreKind) -> u64 {
        let hf32 = u64::from(self.hf32.is_some()) | u64::from(self.hf32_ties_away) << 1;
        let control = u64::from(self.keeps_nan) | u64::from(self.saturates_integers) << 1;
        kind as u64 | hf32 << 8 | (self.overflow as u64) << 16 | control << 24
    }

    /// The mode of a conversion to this type.
    pub(super) fn conversion_overflow(&self, to: Element) -> Overflow {
        match (self.overflow, to) {
            (Overflow::Saturate, Element::E4m3 | Element::E5m2) if self.keeps_nan => Overflow::SaturateKeepingNan,
            (overflow, _) => overflow,
        }
    }

    /// The mode of vector arithmetic in this type.
    pub(super) fn arithmetic_overflow(&self, element: Element, unit: &VectorUnit) -> Overflow {
        match element.float() {
            _ if unit.has_one_overflow_mode => self.overflow,
            Some(Float::F16 | Float::F32) => self.overflow,
            None if self.saturates_integers => Overflow::Saturate,
            Some(Float::Bf16) | None => Overflow::Keep,
        }
    }

    /// Checks that the core leaves no mode behind for the next kernel.
    pub fn finish(&self) -> Checked {
        let (mode, site, reset) = match (self.atomic, self.hf32) {
            (Some((_, site)), _) => {
                (["atomic add", "atomic max", "atomic min"][self.combine as usize], site, "SetAtomicNone()")
            }
            (_, Some(site)) => ("HF32 mode", site, "SetHF32Mode(false)"),
            _ => return Ok(()),
        };
        Err(FaultKind::UncleanExit
            .because(format!("{mode} is still on when the kernel ends, and would apply to the next kernel"))
            .noting(site, "turned on here")
            .help(format!("call {reset} before the kernel returns")))
    }

    pub(super) fn hf32(&self) -> Option<Rounding> {
        self.hf32.map(|_| if self.hf32_ties_away { Rounding::NearestAway } else { Rounding::NearestEven })
    }
}

pub(super) fn decode(args: &mut Arguments<'_>) -> Decoded {
    let (register, value, site) = (args.word(), args.word(), args.site);
    let registers = &mut *args.registers;
    // By the header's `sim::Register`.
    match (register, value) {
        (0, u64::MAX) => registers.atomic = None,
        (0, value) => {
            let (element, combine) = (value as u8, [Combine::Add, Combine::Max, Combine::Min].get(value as usize >> 8));
            match Element::ALL.get(element as usize).filter(|element| args.arch.atomics.contains(element)) {
                Some(&element) => match (combine, &mut registers.atomic) {
                    (Some(&combine), atomic) => (*atomic, registers.combine) = (Some((element, site)), combine),
                    // SetAtomicType.
                    (None, Some((old, _))) => *old = element,
                    (None, None) => {}
                },
                None => {
                    return Err(
                        FaultKind::Unsupported.because("SetAtomicAdd and its kin take signed types of up to 32 bits")
                    );
                }
            }
        }
        (1, on) => registers.hf32 = (on != 0).then_some(site),
        (2, mode) => registers.hf32_ties_away = mode != 0,
        // The order in which Mmad fills its fractals changes no result.
        (3, _) => {}
        (4, 0) => registers.overflow = Overflow::Saturate,
        (4, 1) => registers.overflow = Overflow::Keep,
        (4, value) => return Err(FaultKind::FieldRange.because(format!("SetOverflow takes 0 or 1, not {value}"))),
        (6, value) => set_control_bit(registers, value >> 8, value as u8)?,
        // InitSocState, where it leaves only the overflow mode.
        (7, _) => {
            (registers.hf32, registers.hf32_ties_away) = (None, false);
            (registers.keeps_nan, registers.saturates_integers) = (false, false);
        }
        _ if !args.arch.sync.needs_address => {}
        (_, 0) => return Err(FaultKind::CrossCore.because("SetSyncBaseAddr is given a null address")),
        _ => registers.has_sync_address = true,
    }
    Ok(Some((Pipe::S, Op::Configure)))
}

/// SetCtrlSpr, but for bit 48, which is SetOverflow.
fn set_control_bit(registers: &mut Registers, bit: u64, value: u8) -> Checked {
    match (bit, value) {
        (_, 2..) => return Err(FaultKind::FieldRange.because(format!("SetCtrlSpr takes 0 or 1 for bit {bit}"))),
        (50, _) => registers.keeps_nan = value == 1,
        (53, _) => registers.saturates_integers = value == 1,
        // As they are at the start.
        (45 | 59, 0) | (60, 1) => {}
        _ => {
            let message = format!("the simulator does not model a {value} in bit {bit} of CTRL");
            return Err(FaultKind::NotModelled.because(message));
        }
    }
    Ok(())
}
