//! What Fixpipe does to values: ReLU, scaling and rounding.

use super::fixpipe::Fixpipe;
use crate::FaultKind;
use crate::element::{Element, Float, Kind};
use crate::hardware::Space;
use crate::report::{Checked, Problem};
use crate::values::{LocalMemory, Overflow, Rounding, local, number, small};

#[derive(Clone, Copy, Debug)]
pub(super) enum Scale {
    None,
    Uniform(ScaleWord),
    /// One word a column, at this address.
    PerColumn(Space, u64),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct ScaleWord {
    /// Has 10 bits of an f32's mantissa.
    factor: f32,
    /// These two are for 8-bit results, whose range goes by the word and not by their type.
    offset: i16,
    signed: bool,
}

impl ScaleWord {
    pub fn new(word: u64, may_shift: bool) -> Checked<Self> {
        let factor = f32::from_bits(word as u32 & !0x1fff);
        if !factor.is_normal() && factor != 0.0 {
            let message = format!("Fixpipe: scale {word:#x} is infinite, NaN or subnormal");
            return Err(FaultKind::FieldRange
                .because(message)
                .help("deqScalar has no default; set it to the bits of a float"));
        }
        // The manual and Huawei's sample disagree on how far it shifts.
        if word >> 36 & 1 != 0 && may_shift {
            return Err(FaultKind::NotModelled.because("the simulator does not model Fixpipe's shift before scaling"));
        }
        Ok(Self { factor, offset: ((word >> 37) as i16) << 7 >> 7, signed: word >> 46 & 1 != 0 })
    }

    fn to_byte(self, sum: f32) -> u8 {
        let value = ((sum * self.factor).round_ties_even() as i16).clamp(-256, 255) + self.offset;
        if self.signed { value.clamp(-128, 127) as u8 } else { value.clamp(0, 255) as u8 }
    }
}

/// Converts one Fixpipe's rows.
pub(super) struct Converter {
    fixpipe: Fixpipe,
    /// One for each column, or none at all.
    scales: Vec<ScaleWord>,
    halves: Vec<u16>,
    /// A finite sum has become infinite, and the kernel has not said that it may.
    overflowed: bool,
}

impl Converter {
    pub fn new(fixpipe: &Fixpipe, local: &LocalMemory) -> Checked<Self> {
        let scales =
            match fixpipe.scale {
                Scale::None => Vec::new(),
                Scale::Uniform(scale) => vec![scale; fixpipe.n as usize],
                Scale::PerColumn(space, address) => (0..fixpipe.n)
                    .map(|column| match local.element(local::offset(space, address + 8 * column), 8) {
                        Some(word) => ScaleWord::new(word, fixpipe.may_shift),
                        None => Err(FaultKind::Uninitialized
                            .because(format!("Fixpipe: column {column}'s scale was never written"))),
                    })
                    .collect::<Checked<_>>()?,
            };
        Ok(Self { fixpipe: *fixpipe, scales, halves: vec![0; fixpipe.n as usize], overflowed: false })
    }

    pub fn warning(&self) -> Option<Box<Problem>> {
        self.overflowed.then(|| overflow_warning("sum", self.fixpipe.dst.element))
    }

    /// Appends the results for `sums`, which are part of a row.
    pub fn append(&mut self, sums: &mut [u32], first_column: usize, into: &mut Vec<u8>) -> Checked {
        let Fixpipe { src, dst, relu, overflow, .. } = self.fixpipe;
        let (scales, integers) = (self.scales.get(first_column..).unwrap_or_default(), src.element.float().is_none());
        if !integers {
            for sum in sums.iter_mut() {
                let float = f32::from_bits(*sum);
                *sum = if relu && float <= 0.0 { 0 } else { number::canonical(float).to_bits() };
            }
        } else if relu {
            sums.iter_mut().for_each(|sum| *sum = (*sum as i32).max(0) as u32);
        }
        match dst.element.kind() {
            Kind::Signed | Kind::Unsigned if dst.element.bits() == 8 => {
                let float = |sum: u32| if integers { sum as i32 as f32 } else { f32::from_bits(sum) };
                into.extend(sums.iter().zip(scales).map(|(&sum, scale)| scale.to_byte(float(sum))));
            }
            Kind::Signed | Kind::Unsigned => into.extend_from_slice(bytemuck::cast_slice(sums)),
            Kind::Small(to) => {
                for (&sum, scale) in sums.iter().zip(scales) {
                    let sum = f32::from_bits(sum);
                    let code =
                        small::encode(f64::from(sum) * f64::from(scale.factor), to, Rounding::NearestEven, overflow);
                    self.overflowed |= overflow == Overflow::Unset && small::overflowed(sum, code, to);
                    into.push(code as u8);
                }
            }
            Kind::Float(Float::F32) => {
                for (sum, scale) in sums.iter_mut().zip(scales) {
                    *sum = number::canonical(f32::from_bits(*sum) * scale.factor).to_bits();
                }
                if overflow == Overflow::Saturate {
                    require_finite(bytemuck::cast_slice(sums))?;
                }
                into.extend_from_slice(bytemuck::cast_slice(sums));
            }
            Kind::Float(float @ (Float::F16 | Float::Bf16)) => {
                let (halves, unset) = (&mut self.halves[..sums.len()], overflow == Overflow::Unset);
                let overflow = if unset { Overflow::Keep } else { overflow };
                if scales.is_empty() {
                    number::narrow_all(bytemuck::cast_slice(sums), halves, float, overflow);
                }
                for ((half, &sum), scale) in halves.iter_mut().zip(&*sums).zip(scales) {
                    let sum = if integers { f64::from(sum as i32) } else { f32::from_bits(sum).into() };
                    *half = number::dequantize(sum, scale.factor, float, overflow) as u16;
                }
                if unset {
                    let infinity = number::narrow(f32::INFINITY, float, overflow) as u16;
                    let is_new = |(half, &sum): (&u16, &u32)| {
                        half & 0x7fff == infinity && (integers || f32::from_bits(sum).is_finite())
                    };
                    self.overflowed |= halves.iter().zip(&*sums).fold(false, |any, pair| any | is_new(pair));
                }
                into.extend_from_slice(bytemuck::cast_slice(halves));
            }
        }
        Ok(())
    }
}

/// For a kernel that has not chosen what becomes of such a value.
pub(super) fn overflow_warning(what: &str, to: Element) -> Box<Problem> {
    let result = if to == Element::E4m3 { "NaN" } else { "infinity" };
    FaultKind::Overflow
        .because(format!("a finite {what} is too large for {to}, and is stored as {result}"))
        .help("AscendCUtils::SetOverflow(0) clamps it, and SetOverflow(1) accepts it")
}

/// The overflow mode governs Mmad too, but the manual does not say at which of its steps a sum is clamped.
fn require_finite(sums: &[f32]) -> Checked {
    let Some(sum) = sums.iter().find(|sum| !sum.is_finite()) else { return Ok(()) };
    Err(FaultKind::NotModelled
        .because(format!("the simulator does not model how Mmad clamps a result of {sum}"))
        .help("AscendCUtils::SetOverflow(1) keeps infinity and NaN"))
}
