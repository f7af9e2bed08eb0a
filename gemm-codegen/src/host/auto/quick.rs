//! Arithmetic that is quicker than the standard library's, for numbers that are never NaN.

/// `f32::ceil` is a library call on x86-64's baseline. Adding 2^23 rounds to a whole number.
#[inline]
pub(super) fn round_up(value: f32) -> f32 {
    const WHOLE: f32 = (1 << 23) as f32;
    let nearest = value + WHOLE - WHOLE;
    nearest + f32::from(nearest < value)
}

/// `f32::max` and `f32::min` take four instructions to mind NaN.
pub(super) trait Limited: PartialOrd + Sized {
    fn at_least(self, least: Self) -> Self {
        if self > least { self } else { least }
    }

    fn at_most(self, most: Self) -> Self {
        if self < most { self } else { most }
    }
}

impl<T: PartialOrd> Limited for T {}
