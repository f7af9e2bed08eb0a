//! Reductions of pairs, blocks, repeats and whole tensors.

use gemm_sim::FaultKind::*;
use half::f16;

use super::{DIRTY, Fails, RACES, check, floats, gives};
use crate::support::{halves, ramp};

#[test]
fn pairs_blocks_and_repeats() {
    let cases = [
        ("PairReduceSum(z, x, 2, 64, 1, 1, 8)", floats(64, |at| 4 * at + 1)),
        (
            "uint64_t bits[] = {0b110010, 0}; PairReduceSum(z, x, 1, bits, 1, 1, 8); poke(z, 1)",
            gives([1.0f32, 0.0, 9.0]),
        ),
        ("BlockReduceSum(z, x, 2, 64, 1, 1, 8)", floats(16, |at| 64 * at + 28)),
        ("BlockReduceMax(z, x, 1, 11, 1, 2, 8); poke(z, 2)", gives([7.0f32, 18.0])),
        ("BlockReduceMax(z, x, 1, 11, 1, 2, 8); poke(z, 1)", RACES),
        ("BlockReduceMin(z, x, 2, 8, 2, 1, 1)", floats(17, |at| at / 16 * 8)),
        ("WholeReduceSum(z, x, 3, 2, 2, 1, 1)", gives([3.0f32, 0.0, 27.0])),
        ("RepeatReduceSum(z, x, 2, 3, 0, 1, 1, 1)", gives([3.0f32, 27.0])),
        (
            "SetMaskCount(); SetVectorMask<T, MaskMode::COUNTER>(66); WholeReduceSum<T, false>(z, x, 0, 1, 1, 1, 8)",
            gives([2016.0f32, 129.0]),
        ),
        (
            "WholeReduceMax(junk, x, 64, 3, 1, 1, 8); drain(); T value, index; GetReduceMaxMinCount(value, index);
            z.SetValue(0, value); z.SetValue(1, index)",
            gives([191f32.to_bits(), 191]),
        ),
        ("WholeReduceSum(x[64], x, 64, 2, 1, 1, 8)", Fails(Race, "an earlier repeat")),
        ("WholeReduceMax(z[1], x, 64, 1, 1, 1, 8)", Fails(Misaligned, "multiple of 8 bytes")),
        ("BlockReduceSum(z, junk, 1, 64, 1, 1, 8)", DIRTY),
    ];
    check("float", &ramp(256), &[0u8], &cases);
}

#[test]
fn the_manuals_examples_in_half() {
    let mut peaks: Vec<f32> = (0..384u16).map(|at| f32::from(at / 128 + 1)).collect();
    (peaks[52], peaks[228], peaks[275]) = (11.0, 12.0, 13.0);
    let mut sums = vec![1.0; 256];
    sums[127] = f32::NEG_INFINITY;
    sums.extend([60000.0, 60000.0, -30000.0, 100.0]);
    let [a, b, c] = [11.0, 12.0, 13.0].map(|value| f16::from_f32(value).to_bits());
    let cases = [
        ("WholeReduceMax(z, x, 128, 3, 1, 1, 8)", gives([a, 52, b, 100, c, 19])),
        ("WholeReduceMax(z, x, 128, 3, 1, 1, 8, ReduceOrder::ORDER_INDEX_VALUE)", gives([52, a, 100, b, 19, c])),
        ("WholeReduceMax(z, x, 128, 3, 1, 1, 8, ReduceOrder::ORDER_ONLY_INDEX)", gives([52u32, 100, 19])),
        ("WholeReduceMin(z, x[128], 128, 1, 1, 1, 8)", gives(halves([2.0, 0.0]))),
        // Each step of the tree is clamped and rounded. The manual gives the first sum unrounded, as 35604.
        ("AscendCUtils::SetOverflow(0); BlockReduceSum(z, y[256], 1, 4, 1, 1, 8)", gives(halves([35584.0]))),
        ("AscendCUtils::SetOverflow(0); WholeReduceSum(z, y, 128, 1, 1, 1, 8)", gives(halves([-65376.0]))),
        ("AscendCUtils::SetOverflow(0); ReduceSum(z, y, junk, 256)", gives(halves([-65248.0]))),
        ("ReduceSum(z, y, junk, 256)", gives(halves([f32::NEG_INFINITY]))),
    ];
    check("half", &halves(peaks), &halves(sums), &cases);
}

#[test]
fn whole_tensors() {
    // After 2^24, a float sum in order drops each 1, and a tree keeps those that it has paired.
    let mut uneven = vec![0.0f32; 256];
    (uneven[0], uneven[64], uneven[128], uneven[192]) = (16_777_216.0, 1.0, 1.0, 1.0);
    let cases = [
        ("ReduceSum(z, x, junk, 200)", gives([19900.0f32])),
        ("ReduceSum(z, y, junk, 256)", gives([16_777_216.0f32])),
        ("ReduceSum(z, y, junk, 64, 4, 8)", gives([16_777_218.0f32])),
        ("ReduceSum(z, x, junk, 2, 300, 0)", gives([300.0f32])),
        ("ReduceSum(junk, x, junk, 5); z.SetValue(0, GetAccVal<T>())", gives([10.0f32])),
        ("ReduceMax(z, x, junk, 200)", gives([199.0f32])),
        ("ReduceMax(z, x, junk, 200, true)", gives([199f32.to_bits(), 199])),
        ("ReduceMax(z, x, junk, 5, true)", gives([4f32.to_bits(), 4])),
        ("ReduceMax(z, x, junk, 3, 2, 16, true)", gives([130f32.to_bits(), 130])),
        ("ReduceMin(z, y, junk, 256, true)", gives([0u32, 1])),
        // The scalar unit stores the result, so no event is needed to read it, and the work tensor is spoilt.
        (
            "ReduceMax(y, x, junk, 200); z.SetValue(0, y.GetValue(0)); ReduceMax(y, x, junk, 9); Abs(z[8], y, 1)",
            floats(9, |at| [199, 0, 8][usize::from(at).div_ceil(7)]),
        ),
        ("ReduceMax(y, x, x, 256); Abs(z, x, 8)", DIRTY),
        ("ReduceMax(y, x, x, 256); Abs(z, x[8], 8)", floats(8, |at| at + 8)),
        ("Abs(x, x, 8); ReduceSum(z, x, junk, 200)", RACES),
        ("ReduceSum(y, junk, y, 9); y.GetValue(0)", Fails(Uninitialized, "GetValue")),
        ("GetAccVal<T>()", Fails(Uninitialized, "the last ReduceSum")),
        ("ReduceSum(z, x, junk, -1)", Fails(FieldRange, "the count is -1")),
    ];
    check("float", &ramp(256), &uneven, &cases);
}
