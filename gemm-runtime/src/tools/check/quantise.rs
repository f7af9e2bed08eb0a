//! What quantising a row, or a block of one, may give.

use gemm_dsl::ElementType;
use gemm_dsl::internal::{Binary, Unary};

use super::bounds::Bounded;

const SMALLEST_PEAK: f32 = 1e-30;
/// The exponent of the least e8m0.
const LEAST_EXPONENT: i32 = -127;

/// How some values get one scale.
#[derive(Clone, Copy)]
pub(super) struct Quantising {
    pub codes: ElementType,
    /// Whether the scale is the power of two of the OCP's MX formats.
    pub is_power: bool,
}

/// The largest magnitude, or a little more than 0.
pub(super) fn peak(values: &[Bounded]) -> Bounded {
    largest(values, SMALLEST_PEAK.into())
}

fn largest(values: &[Bounded], floor: f64) -> Bounded {
    values.iter().fold(Bounded::exactly(floor), |largest, x| largest.binary(Binary::Max, x.unary(Unary::Abs)))
}

impl Quantising {
    pub fn scale(self, values: &[Bounded]) -> Bounded {
        let largest_code = f64::from(self.codes.largest_code().expect("only narrow types are quantised"));
        if !self.is_power {
            return peak(values).binary(Binary::Div, Bounded::exactly(largest_code));
        }
        let Bounded { value, low, high } = largest(values, 0.0);
        let power = |peak: f64| match high.is_finite() {
            true => libm::scalbn(1.0, libm::ilogb(peak).saturating_sub(libm::ilogb(largest_code)).max(LEAST_EXPONENT)),
            false => f64::NAN,
        };
        Bounded { value: power(value), low: power(low), high: power(high) }
    }

    /// A value in units of a scale, before it is rounded to a code.
    pub fn divided(self, value: Bounded, scale: Bounded) -> Bounded {
        let inverse = Bounded { value: scale.value.recip(), low: scale.high.recip(), high: scale.low.recip() };
        if self.is_power { value.binary(Binary::Mul, inverse) } else { value.binary(Binary::Div, scale) }
    }

    /// Replaces each value by what its code and the block's scale stand for together.
    pub fn round_trip(self, block: &mut [Bounded]) {
        let scale = self.scale(block);
        // A peak close to a power of two leaves a choice of scales, and each has its own codes.
        let powers =
            std::iter::successors(Some(scale.low), |power| Some(2.0 * power).filter(|next| *next <= scale.high));
        let scales: Vec<_> = if self.is_power { powers.map(Bounded::exactly).collect() } else { vec![scale] };
        for value in block {
            let each = scales
                .iter()
                .map(|&scale| self.divided(*value, scale).stored_as(self.codes).binary(Binary::Mul, scale));
            *value = each.reduce(Bounded::either).expect("there is a scale");
        }
    }
}
