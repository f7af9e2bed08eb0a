//! How a logical matrix lies in memory.

use std::fmt;

use crate::sealed::Sealed;

/// A layout, known at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LayoutKind {
    /// See [`RowMajor`].
    RowMajor,
    /// See [`ColumnMajor`].
    ColumnMajor,
    /// See [`FractalNz`].
    FractalNz,
    /// See [`FractalNzTransposed`].
    FractalNzTransposed,
}

impl LayoutKind {
    /// The name in spec files.
    pub const fn name(self) -> &'static str {
        match self {
            Self::RowMajor => "row-major",
            Self::ColumnMajor => "column-major",
            Self::FractalNz => "fractal-nz",
            Self::FractalNzTransposed => "fractal-nz-transposed",
        }
    }

    /// Whether the matrix is packed into fractals.
    pub const fn is_fractal(self) -> bool {
        matches!(self, Self::FractalNz | Self::FractalNzTransposed)
    }

    /// Whether memory holds the transpose of the logical matrix.
    pub const fn is_transposed(self) -> bool {
        matches!(self, Self::ColumnMajor | Self::FractalNzTransposed)
    }

    /// Reorders a logical (row, column) pair as (outer, inner), where neighbours in memory differ in inner.
    #[doc(hidden)]
    pub fn stored<T>(self, row: T, column: T) -> (T, T) {
        if self.is_transposed() { (column, row) } else { (row, column) }
    }
}

impl fmt::Display for LayoutKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// A layout, known at compile time.
pub trait Layout: Sealed {
    /// This layout as a value.
    const KIND: LayoutKind;
}

markers! {
    Layout::KIND: LayoutKind;
    /// Rows are contiguous, a leading dimension apart.
    RowMajor => LayoutKind::RowMajor,
    /// Columns are contiguous, a leading dimension apart. A PyTorch `[n, k]` weight is a column-major `b`.
    ColumnMajor => LayoutKind::ColumnMajor,
    /// The vendor's `FRACTAL_NZ` packing of a `[k, n]` weight. See [`pack_nz`](crate::pack_nz).
    FractalNz => LayoutKind::FractalNz,
    /// The vendor's `FRACTAL_NZ` packing of an `[n, k]` weight. See [`pack_nz`](crate::pack_nz).
    FractalNzTransposed => LayoutKind::FractalNzTransposed,
}
