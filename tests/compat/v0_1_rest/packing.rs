//! The bytes of packed weights.

use gemm_dsl::{PackError, f16, pack_nz, packed_nz_len, unpack_nz};

#[test]
fn bytes_go_in_strips_of_32_columns_and_16_rows() -> Result<(), PackError> {
    let matrices: Vec<i8> = (1..=66).chain((-66..=-1).rev()).collect();
    let mut one = [0; 1024];
    one[..32].copy_from_slice(&matrices[..32]);
    one[32..64].copy_from_slice(&matrices[33..65]);
    (one[512], one[544]) = (33, 66);

    let packed = pack_nz(&matrices, 2, 33)?;
    assert_eq!(packed, [one, one.map(|byte| -byte)].concat());
    assert_eq!((packed_nz_len::<i8>(2, 33)?, unpack_nz(&packed, 2, 33)?), (1024, matrices));
    Ok(())
}

#[test]
fn halves_go_in_strips_of_16_columns() -> Result<(), PackError> {
    let matrix: Vec<_> = (1..=17 * 17).map(f16::from_bits).collect();
    let packed: Vec<_> = pack_nz(&matrix, 17, 17)?.iter().map(|half| half.to_bits()).collect();
    assert_eq!((packed.len(), packed.iter().filter(|&&bits| bits != 0).count()), (1024, 289));
    let places = [0, 15, 16, 255, 256, 271, 272, 512, 513, 528, 768];
    assert_eq!(places.map(|place| packed[place]), [1, 16, 18, 271, 273, 288, 0, 17, 0, 34, 289]);
    assert!(pack_nz(&matrix, 2, 2).is_err());
    Ok(())
}
