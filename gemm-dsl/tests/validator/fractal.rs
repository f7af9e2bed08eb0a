//! The packer against the vendor's definition of `FRACTAL_NZ`: pad `[rows, columns]` to whole fractals, reshape it to
//! `[rows / 16, 16, columns / width, width]`, and move the third axis to the front. `width` is 32 bytes.

use gemm_dsl::{Element, f16, pack_nz, packed_nz_len, unpack_nz};

fn by_definition<T: Element>(matrix: &[T], rows: usize, columns: usize, width: usize) -> Vec<T> {
    let mut packed = Vec::new();
    for strip in 0..columns.div_ceil(width) {
        for fractal in 0..rows.div_ceil(16) {
            for row in 16 * fractal..16 * (fractal + 1) {
                for column in width * strip..width * (strip + 1) {
                    packed.push(if row < rows && column < columns {
                        matrix[row * columns + column]
                    } else {
                        T::zeroed()
                    });
                }
            }
        }
    }
    packed
}

fn agrees<T: Element>(width: usize, mut draw: impl FnMut() -> T) {
    for (rows, columns) in [(1, 1), (16, 16), (16, 32), (24, 40), (40, 24), (33, 97), (64, 64)] {
        let experts: Vec<T> = (0..3 * rows * columns).map(|_| draw()).collect();
        let packed = pack_nz(&experts, rows, columns).unwrap();
        let each = experts.chunks(rows * columns).map(|expert| by_definition(expert, rows, columns, width));
        assert_eq!(packed, each.collect::<Vec<_>>().concat(), "{rows}x{columns}");
        assert_eq!(packed.len(), 3 * packed_nz_len::<T>(rows, columns).unwrap());
        assert_eq!(unpack_nz(&packed, rows, columns).unwrap(), experts);
    }
}

#[test]
fn both_widths_pack_as_the_vendor_defines() {
    let mut rng = fastrand::Rng::with_seed(1);
    agrees(32, || rng.i8(1..));
    agrees(16, || f16::from_bits(rng.u16(1..0x7c00)));
}

#[test]
fn what_cannot_be_packed_is_refused() {
    assert!(pack_nz(&[0_f32; 256], 16, 16).unwrap_err().to_string().contains("not f32"));
    assert!(pack_nz(&[0_i8; 255], 16, 16).unwrap_err().to_string().contains("255 elements"));
    assert!(unpack_nz(&[0_i8; 256], 16, 16).unwrap_err().to_string().contains("of 512 elements"));
    assert!(pack_nz(&[0_i8], usize::MAX, 2).unwrap_err().to_string().contains("too large"));
    assert!(pack_nz(&[0_i8], 0, 16).is_err());
    assert_eq!(pack_nz::<i8>(&[], 0, 16).unwrap(), []);
}
