//! Element-wise arithmetic and logic.

use gemm_sim::FaultKind::*;

use super::{DIRTY, Fails, RACES, check, gives};
use crate::support::halves;

#[test]
fn float_functions() {
    let (inf, nan) = (f32::INFINITY, f32::NAN);
    let cases = [
        ("Ln(z, x, 4)", gives([4f32.ln(), 0.0, nan, -inf])),
        ("Rsqrt(z, x, 4)", gives([0.5, 1.0, nan, inf])),
        ("Reciprocal(z, x, 4)", gives([0.25, 1.0, -0.5, inf])),
        ("LeakyRelu(z, x, 0.25f, 4)", gives([4.0f32, 1.0, -0.5, 0.0])),
        ("AddRelu(z, x, y, 4)", gives([7.0f32, 0.0, 3.0, 7.0])),
        ("SubRelu(z, x, y, 4)", gives([1.0f32, 3.0, 0.0, 0.0])),
        ("Duplicate(z, 2.0f, 4); drain(); Axpy(z, x, 3.0f, 4)", gives([14.0f32, 5.0, -4.0, 2.0])),
        ("Duplicate(z, 2.0f, 4); drain(); MulAddDst(z, x, y, 4)", gives([14.0f32, 0.0, -8.0, 2.0])),
        ("Duplicate(z, 2.0f, 4); drain(); FusedMulAdd(z, x, y, 4)", gives([11.0f32, 0.0, 1.0, 7.0])),
        ("Duplicate(z, 4.0f, 4); drain(); FusedMulAddRelu(z, x, y, 4)", gives([19.0f32, 2.0, 0.0, 7.0])),
        ("MulAddDst(z, x, y, 2, 3, {1, 1, 1, 0, 0, 0})", gives([36.0f32, -6.0])),
        ("AddReluCast(as<half>(z), x, y, 4)", gives(halves([7.0, 0.0, 3.0, 7.0]))),
        ("CreateVecIndex(z, -1.5f, 70)", gives((0..70u8).map(|at| f32::from(at) - 1.5))),
        ("auto ints = as<int32_t>(z); CreateVecIndex(ints, 5, 2, 2, 1, 1)", gives([5, 6, 0, 0, 0, 0, 0, 0, 69, 70])),
        ("Axpy(junk, x, 1.0f, 8); drain(); Abs(z, junk, 8)", DIRTY),
        ("Duplicate(z, 2.0f, 4); Axpy(z, x, 3.0f, 4)", RACES),
        ("Ln(as<int32_t>(z), as<int32_t>(x), 4)", Fails(Unsupported, "it takes half, float")),
        ("Axpy(as<half>(z), x, 1.0f, 4)", Fails(Unsupported, "Axpy cannot take float to half")),
    ];
    check("float", &[4.0f32, 1.0, -2.0, 0.0], &[3.0f32, -2.0, 5.0, 7.0], &cases);
}

#[test]
fn half_products_are_rounded_before_they_are_added() {
    // The first lane is from the manual's table of boundary values: MAX * MAX + -inf is NaN.
    let cases = [
        (
            "z.SetValue(0, half(-1e9f)); drain(); MulAddDst(z, x, x, 1); drain();
            Compare(as<uint8_t>(z), z, z, CMPMODE::NE, 128)",
            gives([1u8]),
        ),
        ("MulAddDst(as<float>(z), x, x, 2)", gives([65504.0f32 * 65504.0, 6.25])),
        ("Axpy(as<float>(z), x, half(2.0f), 2)", gives([131008.0f32, 5.0])),
        ("Add(z, x, x, 2)", gives(halves([f32::INFINITY, 5.0]))),
        ("AscendCUtils::SetOverflow(0); Add(z, x, x, 2)", gives(halves([65504.0, 5.0]))),
        ("MulCast(as<int8_t>(z), x, y, 3)", gives([127i8, 2, -3])),
        ("MulCast(as<uint8_t>(z), x, y, 3)", gives([255u8, 2, 0])),
        ("SubReluCast(as<int8_t>(z), x, y, 3)", gives([127i8, 2, 0])),
    ];
    check("half", &halves([65504.0, 2.5, -3.0]), &halves([1.0; 3]), &cases);
}

#[test]
fn integers_wrap_until_the_core_saturates() {
    // From the manual's tables of boundary values.
    let (min, max) = (i16::MIN, i16::MAX);
    let cases = [
        ("Add(z, x, y, 3)", gives([0i16, -1, -2])),
        ("AscendCUtils::SetOverflow(0); Add(z, x, y, 3)", gives([min, -1, max])),
        ("Sub(z, x, y, 3)", gives([0i16, 1, 0])),
        ("AscendCUtils::SetOverflow(0); Sub(z, x, y, 3)", gives([0, min, 0])),
        ("Mul(z, x, y, 3)", gives([0, min, 1])),
        ("AscendCUtils::SetOverflow(0); Mul(z, x, y, 3)", gives([max, min, max])),
        ("AscendCUtils::SetOverflow(0); Muls(as<int32_t>(z), as<int32_t>(y), 2, 1)", gives([i32::MAX])),
        ("AddReluCast(as<int8_t>(z), x, y, 3)", gives([0i8, 0, 127])),
    ];
    check("int16_t", &[min, min, max], &[min, max, max], &cases);
}

#[test]
fn logic_and_shifts() {
    // The shifts of 0xaaaa, and the rounding of 17, are the manual's examples.
    let cases = [
        ("And(z, x, y, 2)", gives([0x0aa0u16, 1])),
        ("Or(z, x, y, 2)", gives([0xaffau16, 19])),
        ("Not(z, x, 2)", gives([0x5555u16, !17])),
        ("And(as<int32_t>(z), as<int32_t>(x), as<int32_t>(y), 1)", gives([0x0aa0u16])),
        ("ShiftLeft(z, x, T(1), 1)", gives([0b0101010101010100u16])),
        ("ShiftLeft(as<int16_t>(z), as<int16_t>(x), int16_t(3), 1)", gives([0b1101010101010000u16])),
        ("ShiftRight(z, x, T(1), 1)", gives([0b0101010101010101u16])),
        ("ShiftRight(as<int16_t>(z), as<int16_t>(x), int16_t(3), 1)", gives([0b1111010101010101u16])),
        ("ShiftRight(as<int16_t>(z), as<int16_t>(x), int16_t(5), 2, 1, {}, true)", gives([-683i16, 1])),
        ("ShiftLeft(as<uint32_t>(z), as<uint32_t>(x), 32u, 1)", gives([0u32])),
        ("ShiftLeft(z, x, T(17), 1)", Fails(FieldRange, "the shift is 17")),
        ("Or(z, x, junk, 16)", DIRTY),
    ];
    check("uint16_t", &[0xaaaau16, 17], &[0x0ff0u16, 3], &cases);
}
