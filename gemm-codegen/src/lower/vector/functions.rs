//! Each method of an expression, in the vector unit's instructions. `docs/numerics.md` has their bounds.
//!
//! Polynomials list their lowest power first. They are minimax fits of the relative error, on the range that is named.

use std::f32::consts::FRAC_2_SQRT_PI;

use gemm_dsl::ElementType::{self, Bf16, F16, F32};
use gemm_dsl::internal::Binary::{Add, Div, Max, Min, Mul, Sub};
use gemm_dsl::internal::Unary;

use super::steps::{Steps, Value};
use crate::ir::{Relation, UnaryOp};

/// `erf(x) / x` in `x^2`, up to 1.
const ERF_NEAR_ZERO: [f32; 6] =
    [FRAC_2_SQRT_PI.next_down(), -0.376_123_25, 0.112_801_8, -0.026_711_304, 0.004_917_540_6, -5.631_374_7e-4];
/// `ln(1 - erf(x))`, from 1 to where erf rounds to 1.
const ERF_TAIL: [f32; 6] =
    [-0.003_331_141_8, -1.115_047_5, -0.657_895_2, -0.086_253_98, 0.013_963_231, -0.001_041_187_2];
const ERF_END: f32 = 4.25;
/// The normal distribution's tail past `t`, over `w * exp(-t^2 / 2)`, in `w = 3 / (t + 3)`, up to where it underflows.
const NORMAL_TAIL: [f32; 8] =
    [0.133_110_9, 0.130_821_36, 0.132_463_96, 0.040_839_702, 0.132_571_15, -0.049_308_8, -0.038_322_035, 0.017_823_88];
const NORMAL_TAIL_END: f32 = 14.5;
/// `2 * atanh(s) / s` in `s^2`, up to an `s` of a third.
const ATANH: [f32; 5] = [2.0, 0.666_663_17, 0.400_249_12, 0.279_605_63, 0.281_785_5];

impl Steps {
    pub fn unary(&mut self, function: Unary, x: Value) -> Value {
        match function {
            Unary::Abs => self.instruction(UnaryOp::Abs, x),
            Unary::Exp => self.instruction(UnaryOp::Exp, x),
            Unary::Ln => self.instruction(UnaryOp::Ln, x),
            Unary::Sqrt => self.instruction(UnaryOp::Sqrt, x),
            Unary::Relu => self.instruction(UnaryOp::Relu, x),
            Unary::Round => self.instruction(UnaryOp::Round, x),
            Unary::Floor => self.instruction(UnaryOp::Floor, x),
            Unary::Ceil => self.instruction(UnaryOp::Ceil, x),
            Unary::Neg => self.negated(x),
            // The chip's own reciprocals are far coarser than its division.
            Unary::Recip => self.binary(Div, 1.0, x),
            Unary::Rsqrt => {
                let root = self.unary(Unary::Sqrt, x);
                self.unary(Unary::Recip, root)
            }
            Unary::Sigmoid | Unary::Silu => {
                let exponent = self.negated(x);
                self.logistic(if function == Unary::Silu { x } else { 1.0.into() }, exponent)
            }
            Unary::Gelu => self.gelu(x),
            Unary::GeluErf => self.exact_gelu(x),
            Unary::Erf => self.erf(x),
            Unary::Tanh => self.tanh(x),
            Unary::Softplus => self.softplus(x),
            Unary::ToF16 => self.rounded_to(F16, x),
            Unary::ToBf16 => self.rounded_to(Bf16, x),
        }
    }

    fn rounded_to(&mut self, element: ElementType, x: Value) -> Value {
        // A repeated column has its block for each row in 32-bit types only.
        let full = Value::Step(self.full(x));
        let narrow = self.converted(full, element);
        self.converted(narrow, F32)
    }

    fn polynomial(&mut self, x: Value, coefficients: &[f32]) -> Value {
        let (&highest, rest) = coefficients.split_last().expect("a polynomial has a term");
        rest.iter().rev().fold(highest.into(), |sum: Value, &coefficient| {
            let product = self.binary(Mul, sum, x);
            self.binary(Add, product, coefficient)
        })
    }

    /// `x` times a polynomial in `x^2`.
    fn odd_polynomial(&mut self, x: Value, coefficients: &[f32]) -> Value {
        let square = self.binary(Mul, x, x);
        let factor = self.polynomial(square, coefficients);
        self.binary(Mul, factor, x)
    }

    /// `numerator / (1 + exp(exponent))`. An exponential that overflows gives 0, never a NaN.
    fn logistic(&mut self, numerator: Value, exponent: Value) -> Value {
        let power = self.unary(Unary::Exp, exponent);
        let denominator = self.binary(Add, power, 1.0);
        self.binary(Div, numerator, denominator)
    }

    /// `(1 + tanh(u)) / 2` is `sigmoid(2u)`, with `u = sqrt(2 / pi) * (x + 0.044715 x^3)`.
    fn gelu(&mut self, x: Value) -> Value {
        let linear = -2.0 * std::f64::consts::FRAC_2_PI.sqrt();
        let exponent = self.odd_polynomial(x, &[linear as f32, (linear * 0.044715) as f32]);
        self.logistic(x, exponent)
    }

    /// `relu(x)` less `|x|` times the tail past `|x|`, which unlike `1 + erf` does not cancel below 0.
    fn exact_gelu(&mut self, x: Value) -> Value {
        let magnitude = self.unary(Unary::Abs, x);
        let t = self.binary(Min, magnitude, NORMAL_TAIL_END);
        let shifted = self.binary(Add, t, 3.0);
        let w = self.binary(Div, 3.0, shifted);
        let ratio = self.polynomial(w, &NORMAL_TAIL);
        let ratio = self.binary(Mul, ratio, w);
        let scaled = self.binary(Mul, ratio, t);
        let square = self.binary(Mul, t, t);
        let exponent = self.binary(Mul, square, -0.5);
        let density = self.unary(Unary::Exp, exponent);
        let lost = self.binary(Mul, scaled, density);
        let positive = self.unary(Unary::Relu, x);
        self.binary(Sub, positive, lost)
    }

    fn erf(&mut self, x: Value) -> Value {
        let raised = self.binary(Max, x, -1.0);
        // Past 1 this is the sign.
        let inner = self.binary(Min, raised, 1.0);
        let magnitude = self.unary(Unary::Abs, x);
        let t = self.binary(Min, magnitude, ERF_END);
        let is_small = self.compare(Relation::Less, t, 1.0);
        let exponent = self.polynomial(t, &ERF_TAIL);
        let tail = self.unary(Unary::Exp, exponent);
        let size = self.binary(Sub, 1.0, tail);
        let large = self.binary(Mul, size, inner);
        let small = self.odd_polynomial(inner, &ERF_NEAR_ZERO);
        self.select(is_small, small, large)
    }

    /// `2 * sigmoid(2x) - 1` cancels near 0. There `x` and `x - x^3 / 3`, which always enclose tanh, pin it down.
    fn tanh(&mut self, x: Value) -> Value {
        let exponent = self.binary(Mul, x, -2.0);
        let shifted = self.logistic(2.0.into(), exponent);
        let rough = self.binary(Add, shifted, -1.0);
        let series = self.odd_polynomial(x, &[1.0, -1.0 / 3.0]);
        let low = self.binary(Min, x, series);
        let raised = self.binary(Max, rough, low);
        let high = self.binary(Max, x, series);
        self.binary(Min, raised, high)
    }

    /// `relu(x) + ln(1 + t)` with `t = exp(-|x|)`. The logarithm is `2 * atanh(t / (2 + t))`, which keeps a tiny `t`.
    fn softplus(&mut self, x: Value) -> Value {
        let magnitude = self.unary(Unary::Abs, x);
        let exponent = self.negated(magnitude);
        let t = self.unary(Unary::Exp, exponent);
        let shifted = self.binary(Add, t, 2.0);
        let s = self.binary(Div, t, shifted);
        let logarithm = self.odd_polynomial(s, &ATANH);
        let positive = self.unary(Unary::Relu, x);
        self.binary(Add, positive, logarithm)
    }
}
