//! Where matrices lie in a buffer, whatever their layout.

use gemm_dsl::internal::{Extent, Shape, Value};
use gemm_dsl::{ElementType, LayoutKind};

use crate::{Error, Result};

/// The place of one matrix in a buffer, or of several evenly spaced ones. All lengths are in elements.
///
/// Rows and columns are the logical matrix's, whatever the layout. A `(rows, columns)` or `(count, rows, columns)`
/// tuple converts to a geometry with no gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Geometry {
    count: usize,
    rows: usize,
    columns: usize,
    offset: usize,
    leading: Option<usize>,
    stride: Option<usize>,
    packed: bool,
}

impl Geometry {
    /// One matrix with no gaps, at the start of the buffer.
    pub fn new(rows: usize, columns: usize) -> Self {
        Self { count: 1, rows, columns, offset: 0, leading: None, stride: None, packed: false }
    }

    /// Skips the buffer's first `offset` elements.
    pub fn offset(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    /// The distance between rows, or between the columns of a column-major matrix.
    pub fn leading(self, leading: usize) -> Self {
        Self { leading: Some(leading), ..self }
    }

    /// The number of matrices, for batches and groups.
    pub fn count(self, count: usize) -> Self {
        Self { count, ..self }
    }

    /// The distance between matrices, which otherwise lie back to back. With 0, every batch reads the first.
    pub fn stride(self, stride: usize) -> Self {
        Self { stride: Some(stride), ..self }
    }

    /// Says that the buffer holds what [`pack_nz`](gemm_dsl::pack_nz) gives. Fractal layouts need this, and others
    /// refuse it.
    pub fn packed(self) -> Self {
        Self { packed: true, ..self }
    }

    pub(crate) fn extent(&self, element: ElementType, layout: LayoutKind) -> Result<Extent> {
        // Packed and plain weights can have the same length, so nothing else would tell them apart.
        if self.packed != layout.is_fractal() {
            let fix = "pack it with pack_nz, and view it with Buffer::packed or Geometry::packed";
            return Err(Error::input(match self.packed {
                true => format!("a {layout} matrix is needed, but this one is packed"),
                false => format!("a {layout} matrix is needed, but this one is plain; {fix}"),
            }));
        }
        let mut extent = Extent::dense(element, layout, self.count as u64, self.rows as u64, self.columns as u64);
        if let Some(leading) = self.leading.map(|leading| leading as u64).filter(|&given| given != extent.leading) {
            if layout.is_fractal() {
                return Err(Error::input(format!("a {layout} matrix is packed, and takes no leading dimension")));
            }
            if leading < extent.leading {
                return Err(Error::input(format!(
                    "a {layout} {}x{} matrix needs a leading dimension of at least {}, not {leading}",
                    self.rows, self.columns, extent.leading
                )));
            }
            extent.leading = leading;
            extent.stride = layout.stored(extent.rows, extent.columns).0.saturating_mul(leading);
        }
        Ok(Extent { stride: self.stride.map_or(extent.stride, |stride| stride as u64), ..extent })
    }

    /// This part of a buffer, which is given whole as a vector.
    pub(crate) fn select<'a>(&self, whole: Value<'a>, element: ElementType, layout: LayoutKind) -> Result<Value<'a>> {
        let Shape::Vector(len) = whole.shape else { unreachable!("a whole buffer is a vector") };
        let extent = self.extent(element, layout)?;
        let needed = extent.span(element, layout).saturating_add(self.offset as u64);
        if needed <= len {
            let address = whole.address + super::byte_address(element, self.offset)?;
            return Ok(Value { address, shape: Shape::Matrices(extent), ..whole });
        }
        let Self { count, rows, columns, .. } = self;
        let what = match count {
            1 => format!("a {layout} {rows}x{columns} matrix needs"),
            _ => format!("{count} {layout} {rows}x{columns} matrices need"),
        };
        let hint = if layout.is_fractal() { "; pack it with pack_nz" } else { "" };
        Err(Error::input(format!("{what} a buffer of {needed} elements, but this one has {len}{hint}")))
    }
}

impl From<(usize, usize)> for Geometry {
    fn from((rows, columns): (usize, usize)) -> Self {
        Self::new(rows, columns)
    }
}

impl From<(usize, usize, usize)> for Geometry {
    fn from((count, rows, columns): (usize, usize, usize)) -> Self {
        Self::new(rows, columns).count(count)
    }
}
