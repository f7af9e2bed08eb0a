//! The vendor's `FRACTAL_NZ` format: strips 32 bytes wide, one after another, each padded to a multiple of 16 rows.

use crate::{Element, ElementType};

/// Why a matrix could not be packed or unpacked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct PackError(String);

/// Where element (`row`, `column`) lies, given the padded row count and the elements in 32 bytes.
pub const fn nz_offset(row: usize, column: usize, padded_rows: usize, line: usize) -> usize {
    (column / line * padded_rows + row) * line + column % line
}

pub(crate) const fn is_packable(element: ElementType) -> bool {
    matches!(element.format().bits, 4 | 8 | 16)
}

/// The number of elements that one packed matrix takes, padding included.
pub fn packed_nz_len<T: Element>(rows: usize, columns: usize) -> Result<usize, PackError> {
    if !is_packable(T::TYPE) {
        return Err(PackError(format!("fractal NZ holds 4-, 8- and 16-bit elements, not {}", T::TYPE)));
    }
    let padded =
        rows.checked_next_multiple_of(16).zip(columns.checked_next_multiple_of(T::TYPE.format().c0() as usize));
    padded
        .and_then(|(rows, columns)| rows.checked_mul(columns))
        .ok_or_else(|| PackError(format!("a {rows}x{columns} matrix is too large to address")))
}

/// Packs row-major `rows` x `columns` matrices, which lie back to back in `matrices`. Padding is zero.
///
/// Pass `[k, n]` weights for [`FractalNz`](crate::FractalNz), and `[n, k]` ones for
/// [`FractalNzTransposed`](crate::FractalNzTransposed).
pub fn pack_nz<T: Element>(matrices: &[T], rows: usize, columns: usize) -> Result<Vec<T>, PackError> {
    let packed_len = packed_nz_len::<T>(rows, columns)?;
    let count = whole_matrices(matrices.len(), rows * columns, rows, columns)?;
    let mut packed = vec![T::zeroed(); count * packed_len];
    for (plain, fractal, len) in lines::<T>(count, rows, columns, packed_len) {
        packed[fractal..][..len].copy_from_slice(&matrices[plain..][..len]);
    }
    Ok(packed)
}

/// The inverse of [`pack_nz`].
pub fn unpack_nz<T: Element>(packed: &[T], rows: usize, columns: usize) -> Result<Vec<T>, PackError> {
    let packed_len = packed_nz_len::<T>(rows, columns)?;
    let count = whole_matrices(packed.len(), packed_len, rows, columns)?;
    let mut matrices = vec![T::zeroed(); count * rows * columns];
    for (plain, fractal, len) in lines::<T>(count, rows, columns, packed_len) {
        matrices[plain..][..len].copy_from_slice(&packed[fractal..][..len]);
    }
    Ok(matrices)
}

fn whole_matrices(len: usize, each: usize, rows: usize, columns: usize) -> Result<usize, PackError> {
    if len.is_multiple_of(each) {
        return Ok(len.checked_div(each).unwrap_or(0));
    }
    Err(PackError(format!("{len} elements are not a whole number of {rows}x{columns} matrices of {each} elements")))
}

/// Each 32-byte line as (row-major offset, packed offset, elements that are not padding).
fn lines<T: Element>(
    count: usize,
    rows: usize,
    columns: usize,
    packed_len: usize,
) -> impl Iterator<Item = (usize, usize, usize)> {
    let line = T::TYPE.format().c0() as usize;
    (0..count * rows).flat_map(move |stacked_row| {
        (0..columns).step_by(line).map(move |column| {
            let within = nz_offset(stacked_row % rows, column, rows.next_multiple_of(16), line);
            (stacked_row * columns + column, stacked_row / rows * packed_len + within, line.min(columns - column))
        })
    })
}
