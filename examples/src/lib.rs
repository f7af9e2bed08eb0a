//! What the examples share: inputs, a schoolbook product, and a comparison that fails loudly.

use gemm_dsl::{Element, bf16, f8e4m3, f16, i4};

/// An element type that the examples compute with.
pub trait Number: Element {
    /// How far a stored value may be from the true one, relative to it: one unit in the last place.
    const PRECISION: f64;

    /// A random value. Floats are eighths from -1 to 1, so that sums of their products are exact in f32.
    fn random(rng: &mut fastrand::Rng) -> Self;

    /// The value, exactly.
    fn wide(self) -> f64;
}

macro_rules! numbers {
    ($($rust:ty: $precision:expr, $random:expr;)*) => {$(
        impl Number for $rust {
            const PRECISION: f64 = $precision;

            fn random(rng: &mut fastrand::Rng) -> Self {
                $random(rng)
            }

            fn wide(self) -> f64 {
                self.into()
            }
        }
    )*};
}

numbers! {
    f32: f32::EPSILON as f64, |rng: &mut fastrand::Rng| f32::from(rng.i8(-8..=8)) / 8.0;
    f16: 1.0 / 1024.0, |rng| f16::from_f32(f32::random(rng));
    bf16: 1.0 / 128.0, |rng| bf16::from_f32(f32::random(rng));
    f8e4m3: 1.0 / 8.0, |rng| f8e4m3::from_f64(f32::random(rng).into());
    i8: 0.0, |rng: &mut fastrand::Rng| rng.i8(..);
    i4: 0.0, |rng: &mut fastrand::Rng| i4::from_f64(rng.i8(-8..=7).into());
}

/// The same `len` random values for the same `seed`.
pub fn random<T: Number>(len: usize, seed: u64) -> Vec<T> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| T::random(&mut rng)).collect()
}

/// `len` random quantisation scales from `typical / 2` to `3 * typical / 2`.
pub fn scales(len: usize, typical: f32, seed: u64) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| typical * (0.5 + rng.f32())).collect()
}

/// The row-major `rows` x `columns` matrix with rows and columns swapped.
pub fn transposed<T: Copy>(matrix: &[T], rows: usize, columns: usize) -> Vec<T> {
    (0..rows * columns).map(|at| matrix[at % rows * columns + at / rows]).collect()
}

/// The f64 product of the row-major matrices at the start of `a` and `b`.
pub fn product<A: Copy + Into<f64>, B: Number>(a: &[A], b: &[B], [m, n, k]: [usize; 3]) -> Vec<f64> {
    let mut c = vec![0.0; m * n];
    for depth in 0..k {
        let b_row: Vec<f64> = b[depth * n..][..n].iter().map(|value| value.wide()).collect();
        for (row, c_row) in c.chunks_mut(n).enumerate() {
            let factor: f64 = a[row * k + depth].into();
            c_row.iter_mut().zip(&b_row).for_each(|(sum, value)| *sum += factor * value);
        }
    }
    c
}

/// Reports that `found` is `expected` to the precision of its type.
///
/// # Panics
///
/// If it is not.
#[track_caller]
pub fn verify<T: Number>(what: &str, found: &[T], expected: &[f64]) {
    /// f16's smallest step, which near zero is more than its precision.
    const FLOOR: f64 = 6e-8;
    assert_eq!(found.len(), expected.len(), "{what}: the number of elements");
    for (index, (found, expected)) in found.iter().map(|value| value.wide()).zip(expected).enumerate() {
        let is_close = (found - expected).abs() <= T::PRECISION * expected.abs() + FLOOR;
        assert!(is_close, "{what}: element {index} is {found}, but must be {expected}");
    }
    println!("{what}: all {} elements match the f64 reference", found.len());
}
