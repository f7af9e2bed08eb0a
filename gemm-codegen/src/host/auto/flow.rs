//! The statements of the auto policy's search, which are run now or printed for later, as its arithmetic is.

use super::arithmetic::{Arithmetic, Count, Numbers, Quantity, Scalar, Truth};

/// Hands one item to [`Flow::each_offered`]'s consumer.
pub(crate) type Offer<'a, F, A, const N: usize> = &'a mut dyn FnMut(&mut F, [Count<A>; N]);

pub(crate) trait Flow<A: Arithmetic>: Sized {
    fn when(&mut self, condition: Truth<A>, body: impl FnOnce(&mut Self));

    /// Names a quantity that [`assign`](Self::assign) may change.
    fn variable<T: Scalar>(&mut self, name: &str, value: T) -> Quantity<A, T>;

    fn assign<T: Scalar>(&mut self, variable: &mut Quantity<A, T>, value: Quantity<A, T>);

    /// Runs `consume` on each item that `produce` offers. Printed code has it once, as a function of this name.
    fn each_offered<const N: usize>(
        &mut self,
        signature: (&'static str, [&str; N]),
        produce: impl FnOnce(&mut Self, Offer<'_, Self, A, N>),
        consume: impl FnMut(&mut Self, [Count<A>; N]),
    );
}

/// Runs them now.
pub(super) struct Now;

impl Flow<Numbers> for Now {
    #[inline(always)]
    fn when(&mut self, condition: Truth<Numbers>, body: impl FnOnce(&mut Self)) {
        if condition.0 {
            body(self);
        }
    }

    #[inline(always)]
    fn variable<T: Scalar>(&mut self, _: &str, value: T) -> Quantity<Numbers, T> {
        value.into()
    }

    #[inline(always)]
    fn assign<T: Scalar>(&mut self, variable: &mut Quantity<Numbers, T>, value: Quantity<Numbers, T>) {
        *variable = value;
    }

    #[inline(always)]
    fn each_offered<const N: usize>(
        &mut self,
        _: (&'static str, [&str; N]),
        produce: impl FnOnce(&mut Self, Offer<'_, Self, Numbers, N>),
        mut consume: impl FnMut(&mut Self, [Count<Numbers>; N]),
    ) {
        produce(self, &mut consume);
    }
}
