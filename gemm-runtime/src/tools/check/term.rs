//! One row of one term of an expression, with the two rules of `docs/numerics.md` that span several operations: a sum of
//! integers is rounded once, and a product with a scalar factor of 0 is 0.

use std::borrow::Cow;

use gemm_dsl::internal::{Binary, Logic, Reduction, Relation, Unary};

use super::bounds::Bounded;

const TWO_TO_THE_30: f64 = (1 << 30) as f64;

#[derive(Clone, Default)]
pub(super) struct Term {
    /// As if each operation on integers were rounded too.
    stepwise: Vec<Bounded>,
    /// The true values, if only integers and `+`, `-` and `*` lead to them.
    integers: Option<Vec<i128>>,
    varies: bool,
    has_sum: bool,
    /// The value of a launch scalar or a constant, and whether it is the former.
    scalar: Option<(f64, bool)>,
    has_factor_of_zero: bool,
    /// Of a condition: whether it holds, where only one answer is right.
    truths: Vec<Option<bool>>,
}

impl Term {
    pub fn floats(stepwise: Vec<Bounded>) -> Self {
        Self { stepwise, varies: true, ..Self::default() }
    }

    pub fn integers(values: &[f64]) -> Self {
        let integers = Some(values.iter().map(|&value| value as i128).collect());
        Self { integers, ..Self::floats(values.iter().map(|&value| Bounded::within(value, 0.0)).collect()) }
    }

    pub fn launch_scalar(value: f64, width: usize) -> Self {
        let stepwise = vec![Bounded::within(value, 0.0); width];
        Self { stepwise, scalar: Some((value, true)), has_factor_of_zero: value == 0.0, ..Self::default() }
    }

    pub fn constant(value: f64, width: usize) -> Self {
        let integers = (value.fract() == 0.0 && value.abs() < 2.0 * TWO_TO_THE_30).then(|| vec![value as i128; width]);
        let stepwise = vec![Bounded::exactly(value); width];
        Self { stepwise, integers, scalar: Some((value, false)), has_factor_of_zero: value == 0.0, ..Self::default() }
    }

    pub fn width(&self) -> usize {
        self.stepwise.len()
    }

    /// What the kernel's f32 for this term may be.
    pub fn bounds(&self) -> Cow<'_, [Bounded]> {
        let Some(integers) = self.integers.as_ref().filter(|_| self.has_sum) else { return Cow::from(&self.stepwise) };
        let rounded_once = |(&exact, stepwise): (&i128, &Bounded)| match stepwise.high - stepwise.low {
            spread if spread < TWO_TO_THE_30 && exact.unsigned_abs() < 1 << 53 => Bounded::within(exact as f64, 0.0),
            spread => {
                Bounded::within(stepwise.value, spread + 4.0 * TWO_TO_THE_30 + stepwise.value.abs() / 2f64.powi(21))
            }
        };
        integers.iter().zip(&self.stepwise).map(rounded_once).collect()
    }

    /// For an i32 result.
    pub fn unrounded(&self) -> Vec<Bounded> {
        self.integers.iter().flatten().map(|&value| Bounded::exactly(value as f64)).collect()
    }

    pub fn integer_relu(&self) -> Self {
        Self::integers(&self.unrounded().iter().map(|x| x.value.max(0.0)).collect::<Vec<_>>())
    }

    pub fn unary(&self, function: Unary) -> Self {
        if function != Unary::Neg {
            return Self::floats(self.bounds().iter().map(|x| x.unary(function)).collect());
        }
        Self {
            stepwise: self.stepwise.iter().map(|x| x.unary(function)).collect(),
            integers: self.integers.as_ref().map(|values| values.iter().map(|x| x.saturating_neg()).collect()),
            scalar: self.scalar.map(|(value, is_launch)| (-value, is_launch)),
            truths: Vec::new(),
            ..*self
        }
    }

    /// Over its first `length` columns.
    pub fn reduced(&self, reduction: Reduction, length: usize) -> Self {
        let row = &self.bounds()[..length];
        let value = match reduction {
            Reduction::Max => Bounded::row_max(row),
            Reduction::Sum => Bounded::row_sum(row),
            Reduction::Mean => Bounded::row_sum(row).binary(Binary::Div, Bounded::within(length as f64, 0.0)),
        };
        Self::floats(vec![value; self.width()])
    }

    fn condition(truths: impl Iterator<Item = Option<bool>>) -> Self {
        Self { truths: truths.collect(), ..Self::default() }
    }

    pub fn compared(&self, relation: Relation, other: &Self) -> Self {
        Self::condition(self.bounds().iter().zip(other.bounds().iter()).map(|(x, y)| x.compared(relation, *y)))
    }

    pub fn negated_condition(&self) -> Self {
        Self::condition(self.truths.iter().map(|truth| truth.map(|holds| !holds)))
    }

    pub fn combined(&self, logic: Logic, other: &Self) -> Self {
        let decisive = Some(logic == Logic::Or);
        let combine =
            |(&x, &y): (&Option<bool>, &Option<bool>)| if x == decisive || y == decisive { decisive } else { x.and(y) };
        Self::condition(self.truths.iter().zip(&other.truths).map(combine))
    }

    pub fn select(&self, then: &Self, otherwise: &Self) -> Self {
        let (then, otherwise) = (then.bounds(), otherwise.bounds());
        let pick = |(column, truth): (usize, &Option<bool>)| match truth {
            Some(true) => then[column],
            Some(false) => otherwise[column],
            None => then[column].either(otherwise[column]),
        };
        Self::floats(self.truths.iter().enumerate().map(pick).collect())
    }

    pub fn binary(&self, operation: Binary, other: &Self) -> Self {
        let on_integers: Option<fn(i128, i128) -> i128> = match operation {
            Binary::Add => Some(i128::saturating_add),
            Binary::Sub => Some(i128::saturating_sub),
            Binary::Mul => Some(i128::saturating_mul),
            Binary::Div | Binary::Min | Binary::Max => None,
        };
        let pairs = self.integers.as_ref().zip(other.integers.as_ref()).zip(on_integers);
        let integers: Option<Vec<_>> =
            pairs.map(|((x, y), apply)| x.iter().zip(y).map(|(&x, &y)| apply(x, y)).collect());
        let has_factor_of_zero = match (operation, self.scalar, other.scalar) {
            (Binary::Mul, ..) => self.has_factor_of_zero || other.has_factor_of_zero,
            (Binary::Div, ..) => self.has_factor_of_zero,
            (_, Some((_, false)), Some((_, false))) => false,
            (Binary::Add, Some((x, _)), Some((y, _))) => x == -y,
            (Binary::Sub, Some((x, _)), Some((y, _))) => x == y,
            _ => false,
        };
        let [x, y] =
            [self, other].map(|term| if integers.is_some() { Cow::from(&term.stepwise) } else { term.bounds() });
        let stepwise = match operation == Binary::Mul && has_factor_of_zero {
            true => vec![Bounded::exactly(0.0); x.len()],
            false => x.iter().zip(y.iter()).map(|(x, y)| x.binary(operation, *y)).collect(),
        };
        let varies = self.varies || other.varies;
        let has_sum = integers.is_some() && (self.has_sum || other.has_sum || (varies && operation != Binary::Mul));
        Self { stepwise, integers, varies, has_sum, has_factor_of_zero, ..Self::default() }
    }
}
