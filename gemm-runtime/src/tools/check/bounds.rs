//! Interval arithmetic for the epilogue. Whatever a right kernel can compute lies between the two ends.
//!
//! Each step rounds its ends outward to f32, which covers any order of rounding and a fused multiply-add, and leaves a
//! single value where the step is exact. The error allowed to each function is the one in `docs/numerics.md`.

use gemm_dsl::internal::{Binary, Encoding, Relation, Unary};
use gemm_dsl::{ElementType, bf16, f4e2m1, f8e4m3, f8e5m2, f16};

const fn power_of_half(exponent: u32) -> f64 {
    1.0 / (1_u128 << exponent) as f64
}

/// Relative errors.
const DIVISION: f64 = power_of_half(22);
const ROOT_OR_EXP: f64 = power_of_half(22);
const ACTIVATION: f64 = power_of_half(20);
const ERF: f64 = power_of_half(21);
const EXACT_GELU: f64 = power_of_half(19);
/// What a logarithm may lose near 1.
const LOGARITHM: f64 = power_of_half(23);
/// What an activation loses where `exp` leaves the range of f32.
const UNDERFLOW: f64 = power_of_half(119);

/// Where silu and gelu have their minimum.
const SILU_LOWEST_AT: f64 = -1.278_464_542_761_074;
const GELU_LOWEST_AT: f64 = -0.752_461_422_071_016;
const EXACT_GELU_LOWEST_AT: f64 = -0.751_791_524_693_564;

/// The f64 reference of a value, and the range that a kernel's f32 for it may be in.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounded {
    pub value: f64,
    /// Both ends are NaN if the kernel's value may be NaN; nothing is then asked of it.
    pub low: f64,
    pub high: f64,
}

impl Bounded {
    pub const fn exactly(value: f64) -> Self {
        Self { value, low: value, high: value }
    }

    /// A number that the kernel has computed to within `radius`, as an f32.
    pub fn within(value: f64, radius: f64) -> Self {
        Self { value, low: value - radius, high: value + radius }.in_f32()
    }

    const fn undefined(value: f64) -> Self {
        Self { value, low: f64::NAN, high: f64::NAN }
    }

    pub fn is_undefined(self) -> bool {
        self.low.is_nan() || self.high.is_nan()
    }

    pub fn allows(self, found: f64) -> bool {
        self.is_undefined() || (self.low <= found && found <= self.high)
    }

    pub fn unary(self, function: Unary) -> Self {
        let Self { value, low, high } = self;
        let is_activation_of_minus_infinity = matches!(function, Unary::Silu | Unary::Gelu) && low == f64::NEG_INFINITY;
        if self.is_undefined() || is_activation_of_minus_infinity {
            return Self::undefined(f64::NAN);
        }
        let largest = low.abs().max(high.abs());
        match function {
            Unary::Neg => Self { value: -value, low: -high, high: -low },
            Unary::Abs => self.valley(f64::abs, 0.0),
            Unary::Relu => self.rising(|x| x.max(0.0)),
            Unary::Sqrt => self.rising(f64::sqrt).widened(ROOT_OR_EXP, 0.0),
            Unary::Exp => self.rising(f64::exp).widened(ROOT_OR_EXP, 0.0),
            Unary::Sigmoid => self.rising(sigmoid).widened(ACTIVATION, UNDERFLOW),
            Unary::Silu => self.valley(|x| x * sigmoid(x), SILU_LOWEST_AT).widened(ACTIVATION, UNDERFLOW),
            Unary::Gelu => {
                // The rounding of the exponent counts in proportion to its size, until exp overflows.
                let growth = 1.0 + (-gelu_exponent(low)).clamp(0.0, 89.0);
                self.valley(|x| x * sigmoid(gelu_exponent(x)), GELU_LOWEST_AT).widened(ACTIVATION * growth, UNDERFLOW)
            }
            Unary::GeluErf => {
                let growth = 1.0 + low.clamp(-15.0, 0.0).powi(2) / 8.0;
                self.valley(exact_gelu, EXACT_GELU_LOWEST_AT).widened(EXACT_GELU * growth, UNDERFLOW)
            }
            Unary::Erf => self.rising(libm::erf).widened(ERF, 0.0).rising(|x| x.clamp(-1.0, 1.0)),
            Unary::Softplus => self.rising(|x| x.max(0.0) + (-x.abs()).exp().ln_1p()).widened(ACTIVATION, UNDERFLOW),
            Unary::Ln => self.rising(f64::ln).widened(ROOT_OR_EXP, LOGARITHM),
            Unary::Recip => Self::exactly(1.0).binary(Binary::Div, self),
            Unary::Rsqrt => self.unary(Unary::Sqrt).unary(Unary::Recip),
            Unary::Round => self.rising(f64::round_ties_even),
            Unary::Floor => self.rising(f64::floor),
            Unary::Ceil => self.rising(f64::ceil),
            Unary::ToF16 => self.stored_as(ElementType::F16),
            Unary::ToBf16 => self.stored_as(ElementType::Bf16),
            Unary::Tanh => self.rising(f64::tanh).widened(DIVISION, ACTIVATION.min(largest.powi(3) / 3.0)),
        }
    }

    pub fn binary(self, operation: Binary, other: Self) -> Self {
        let apply = |x: f64, y: f64| match operation {
            Binary::Add => x + y,
            Binary::Sub => x - y,
            Binary::Mul => x * y,
            Binary::Div => x / y,
            Binary::Min => x.min(y),
            Binary::Max => x.max(y),
        };
        let value = apply(self.value, other.value);
        let corners = [
            apply(self.low, other.low),
            apply(self.low, other.high),
            apply(self.high, other.low),
            apply(self.high, other.high),
        ];
        let has_pole = match operation {
            Binary::Mul => (self.allows(0.0) && other.is_unbounded()) || (other.allows(0.0) && self.is_unbounded()),
            Binary::Div => other.allows(0.0),
            _ => false,
        };
        if self.is_undefined() || other.is_undefined() || has_pole || corners.iter().any(|corner| corner.is_nan()) {
            return Self::undefined(value);
        }
        let [w, x, y, z] = corners;
        let exact = Self { value, low: w.min(x).min(y.min(z)), high: w.max(x).max(y.max(z)) };
        if operation == Binary::Div { exact.widened(DIVISION, 0.0) } else { exact.in_f32() }
    }

    /// `None` if the kernel may find either.
    pub fn compared(self, relation: Relation, other: Self) -> Option<bool> {
        let ends = [(self.low, other.high), (self.high, other.low)].map(|(x, y)| relation.holds(x, y));
        let are_single = self.low == self.high && other.low == other.high;
        let may_meet = self.low <= other.high && other.low <= self.high;
        let is_open = matches!(relation, Relation::Equal | Relation::Unequal) && may_meet && !are_single;
        (ends[0] == ends[1] && !is_open && !self.is_undefined() && !other.is_undefined()).then_some(ends[0])
    }

    /// One of the two.
    pub fn either(self, other: Self) -> Self {
        match self.is_undefined() || other.is_undefined() {
            true => Self::undefined(self.value),
            false => Self { low: self.low.min(other.low), high: self.high.max(other.high), ..self },
        }
    }

    /// Each of 64 lanes adds its columns in order, and six rounds add the lanes.
    pub fn row_sum(row: &[Self]) -> Self {
        let sum = |of: fn(&Self) -> f64| row.iter().map(of).fold(0.0, |sum, x| sum + x);
        let exact = Self { value: sum(|x| x.value), low: sum(|x| x.low), high: sum(|x| x.high) };
        let magnitude = sum(|x| x.low.abs().max(x.high.abs()));
        if row.iter().all(|x| x.low == x.high && x.low.fract() == 0.0)
            && magnitude <= f64::from(1 << f32::MANTISSA_DIGITS)
        {
            return exact;
        }
        if exact.is_undefined() || magnitude > f64::from(f32::MAX) / 2.0 {
            return Self::undefined(exact.value);
        }
        let roundings = (row.len().div_ceil(64) + 6) as f64 * f64::from(f32::EPSILON);
        exact.widened(0.0, roundings * magnitude + row.len() as f64 * f64::from(f32::MIN_POSITIVE))
    }

    pub fn row_max(row: &[Self]) -> Self {
        row.iter().fold(Self::exactly(f64::NEG_INFINITY), |largest, &x| largest.binary(Binary::Max, x))
    }

    /// The range after the one rounding to the output type. Rounding is monotonic, so the ends tell it.
    /// Narrow types saturate.
    pub fn stored_as(self, element: ElementType) -> Self {
        let round = |end: f64| match element.format().encoding {
            Encoding::F16 => f16::from_f32_const(end as f32).to_f64_const(),
            Encoding::Bf16 => bf16::from_f32(end as f32).to_f64(),
            Encoding::I8 => end.round_ties_even().clamp(-128.0, 127.0),
            Encoding::I32 => end.clamp(i32::MIN.into(), i32::MAX.into()),
            Encoding::I4 => end.round_ties_even().clamp(-8.0, 7.0),
            Encoding::F32 | Encoding::I64 | Encoding::E8M0 => end,
            _ if end.is_nan() => end,
            Encoding::F8E4M3 => f8e4m3::from_f64(end).into(),
            Encoding::F8E5M2 => f8e5m2::from_f64(end.clamp(f64::MIN, f64::MAX)).into(),
            Encoding::F4E2M1 => f4e2m1::from_f64(end).into(),
        };
        let value = if element.is_float() && !element.is_narrow_float() { self.value } else { round(self.value) };
        Self { value, low: round(self.low), high: round(self.high) }
    }

    fn is_unbounded(self) -> bool {
        self.low.is_infinite() || self.high.is_infinite()
    }

    fn rising(self, function: impl Fn(f64) -> f64) -> Self {
        Self { value: function(self.value), low: function(self.low), high: function(self.high) }
    }

    /// For a function that falls until `lowest_at` and rises after it.
    fn valley(self, function: impl Fn(f64) -> f64, lowest_at: f64) -> Self {
        let low = function(lowest_at.clamp(self.low, self.high));
        Self { value: function(self.value), low, high: function(self.low).max(function(self.high)) }
    }

    fn widened(self, relative: f64, absolute: f64) -> Self {
        let scaled = |end: f64, outward: f64| end * (1.0 + relative * outward * end.signum());
        Self { low: scaled(self.low, -1.0) - absolute, high: scaled(self.high, 1.0) + absolute, ..self }.in_f32()
    }

    fn in_f32(self) -> Self {
        Self { low: -rounded_up(-self.low), high: rounded_up(self.high), ..self }
    }
}

/// The least f32 that is not below `value`. A subnormal may be flushed to zero.
fn rounded_up(value: f64) -> f64 {
    let nearest = value as f32;
    let above = if f64::from(nearest) < value { nearest.next_up() } else { nearest };
    if above < 0.0 && above.is_subnormal() { 0.0 } else { above.into() }
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn exact_gelu(x: f64) -> f64 {
    x.max(f64::MIN) * libm::erfc(-x * std::f64::consts::FRAC_1_SQRT_2) / 2.0
}

fn gelu_exponent(x: f64) -> f64 {
    (8.0 / std::f64::consts::PI).sqrt() * (x + 0.044_715 * x * x * x)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exact_steps_allow_one_value() {
        let sum = Bounded::exactly(2047.0).binary(Binary::Add, Bounded::exactly(2.0));
        assert_eq!((sum.low, sum.high), (2049.0, 2049.0));
        let stored = sum.stored_as(ElementType::F16);
        assert_eq!((stored.low, stored.high), (2048.0, 2048.0));
        assert!(!stored.allows(2050.0) && !stored.allows(f64::NAN));
        assert_eq!(Bounded::exactly(70_000.0).stored_as(ElementType::F16).low, f64::INFINITY);
        assert_eq!(Bounded::exactly(-300.0).stored_as(ElementType::I8).high, -128.0);
    }

    #[test]
    fn a_range_holds_the_function_at_every_point_inside() {
        use Unary::{Abs, Erf, Exp, Floor, Gelu, GeluErf, Neg, Relu, Round, Sigmoid, Silu, Softplus, Tanh};
        let mut rng = fastrand::Rng::with_seed(1);
        for function in [Neg, Abs, Exp, Relu, Sigmoid, Silu, Gelu, GeluErf, Erf, Tanh, Softplus, Round, Floor] {
            for _ in 0..2000 {
                let (middle, radius) = (8.0 * rng.f64() - 4.0, rng.f64().powi(4));
                let inside = Bounded::exactly(middle + radius * (2.0 * rng.f64() - 1.0)).unary(function).value;
                let range = Bounded::within(middle, radius).unary(function);
                assert!(!range.is_undefined() && range.allows(inside), "{function:?} around {middle}: {range:?}");
            }
        }
    }

    #[test]
    fn activations_match_published_values_and_refuse_near_misses() {
        for (function, at_one) in [
            (Unary::Silu, 0.731_058_578_6),
            (Unary::Gelu, 0.841_191_990_6),
            (Unary::GeluErf, 0.841_344_746_1),
            (Unary::Erf, 0.842_700_792_9),
            (Unary::Softplus, 1.313_261_687_5),
        ] {
            let range = Bounded::exactly(1.0).unary(function);
            assert!(range.allows(at_one) && !range.allows(at_one + 2e-6), "{function:?}: {range:?}");
        }
    }

    #[test]
    fn a_comparison_is_open_only_where_ranges_meet() {
        let (one, near_one, two) = (Bounded::exactly(1.0), Bounded::within(1.0, 1e-6), Bounded::exactly(2.0));
        let verdicts =
            |x: Bounded, y| Relation::ALL.iter().map(|&relation| x.compared(relation, y)).collect::<Vec<_>>();
        assert_eq!(verdicts(one, one), [false, true, false, true, true, false].map(Some));
        assert_eq!(verdicts(near_one, two), [true, true, false, false, false, true].map(Some));
        assert_eq!(verdicts(near_one, one), [None; 6]);
    }

    #[test]
    fn poles_are_undefined() {
        let near_zero = Bounded::within(0.0, 1e-9);
        assert!(Bounded::exactly(1.0).binary(Binary::Div, near_zero).is_undefined());
        assert!(near_zero.unary(Unary::Sqrt).binary(Binary::Max, Bounded::exactly(0.0)).is_undefined());
    }
}
