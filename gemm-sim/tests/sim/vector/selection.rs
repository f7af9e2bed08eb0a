//! Compare and Select.

use gemm_sim::FaultKind::*;

use super::{DIRTY, Fails, RACES, check, floats, gives};
use crate::support::ramp;

#[test]
fn comparisons_give_a_bit_for_each_lane() {
    // The lanes are less, equal, greater and unordered; all the rest are equal.
    let bits = |low: u8, equal: bool| gives((0..8).map(move |at| if at == 0 { low } else { 0xff * u8::from(equal) }));
    let cases = [
        ("Compare(as<uint8_t>(z), x, y, CMPMODE::LT, 64)", bits(0x01, false)),
        ("Compare(as<uint8_t>(z), x, y, CMPMODE::GT, 64)", bits(0x04, false)),
        ("Compare(as<uint8_t>(z), x, y, CMPMODE::EQ, 64)", bits(0xf2, true)),
        ("Compare(as<uint8_t>(z), x, y, CMPMODE::LE, 64)", bits(0xf3, true)),
        ("Compare(as<uint8_t>(z), x, y, CMPMODE::GE, 64)", bits(0xf6, true)),
        ("Compare(as<uint8_t>(z), x, y, CMPMODE::NE, 64)", bits(0x0d, false)),
        // The mask is ignored, and the bits of the repeats follow each other.
        ("CompareScalar(as<uint8_t>(z), x, 1.5f, CMPMODE::GT, 1, 2, {1, 1, 8, 0})", gives([6u64, 6])),
        ("CompareScalar(as<uint8_t>(z), as<int32_t>(x), 0x40000000, CMPMODE::EQ, 64)", gives([2u8])),
        ("Compare(as<half>(x), as<half>(y), CMPMODE::LT, 128, {}); drain(); GetCmpMask(as<uint8_t>(z))", gives([2u8])),
        ("Compare(as<uint8_t>(z), x, y, CMPMODE::LT, 100)", Fails(Misaligned, "skip the last 36")),
        ("CompareScalar(as<uint8_t>(z), as<int32_t>(x), 0, CMPMODE::LT, 64)", Fails(Unsupported, "CMPMODE::EQ")),
        ("Compare(as<uint8_t>(z), x, junk, CMPMODE::LT, 256)", DIRTY),
        ("Compare(as<uint8_t>(z), x, y, CMPMODE::LT, 128); poke(as<uint8_t>(z), 15)", RACES),
        ("Compare(as<uint8_t>(z), x, y, CMPMODE::LT, 128); poke(as<uint8_t>(z), 16)", gives([1u8])),
    ];
    check("float", &[1.0, 2.0, 3.0, f32::NAN], &[2.0f32; 4], &cases);
}

#[test]
fn select_takes_its_bits_from_a_tensor_or_the_register() {
    // The first repeat's bits pick lanes 1 and 2, and the second's lane 0.
    let picked = |lanes: &'static [u16], other: fn(u16) -> u16| {
        floats(70, move |at| if lanes.contains(&at) { at } else { other(at) })
    };
    let cases = [
        (
            "Select(z, as<uint8_t>(y), x, x[128], SELMODE::VSEL_TENSOR_TENSOR_MODE, 70)",
            picked(&[1, 2, 64], |at| at + 128),
        ),
        ("Select(z, as<uint8_t>(y), x, x[128], SELMODE::VSEL_CMPMASK_SPR, 70)", picked(&[1, 2, 65, 66], |at| at + 128)),
        ("Select(z, as<uint8_t>(y), x, 9.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 70)", picked(&[1, 2, 64], |_| 9)),
        (
            "Select(z, as<uint8_t>(y), x, 9.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 2, 2, {1, 1, 1, 1, 8, 8})",
            gives([9.0f32, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 64.0, 9.0]),
        ),
        (
            "SetCmpMask(x[8]); drain(); SetVectorMask<T>(3); Select(z, as<uint8_t>(y), x, 1, {})",
            gives([8.0f32, 1.0, 2.0]),
        ),
        (
            "SetCmpMask(y); drain(); SetVectorMask<T>(3); Select<T, SELMODE::VSEL_CMPMASK_SPR>(z, x, x[8], 1, {})",
            gives([8.0f32, 1.0, 2.0]),
        ),
        (
            "Duplicate(as<uint32_t>(junk), uint32_t(y.GetPhyAddr()), 8); drain(); SetCmpMask(junk); drain();
            SetVectorMask<T>(3); Select<T, SELMODE::VSEL_TENSOR_TENSOR_MODE>(z, x, x[8], 1, {})",
            gives([8.0f32, 1.0, 2.0]),
        ),
        // A ragged length: the comparison runs on into dirt, and Select has its own barrier.
        (
            "Abs(junk, x, 11); drain(); CompareScalar(as<uint8_t>(y), junk, 9.0f, CMPMODE::LT, 64); drain();
            And(as<uint16_t>(y), as<uint16_t>(y), as<uint16_t>(y), 4);
            Select(z, as<uint8_t>(y), junk, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 11)",
            floats(9, |at| at),
        ),
        ("Select(z, as<uint8_t>(y[8]), junk, x, SELMODE::VSEL_TENSOR_TENSOR_MODE, 8)", floats(8, |at| at)),
        ("Select(z, as<uint8_t>(y[8]), x, junk, SELMODE::VSEL_TENSOR_TENSOR_MODE, 8)", DIRTY),
        ("Select(z, as<uint8_t>(junk), x, x, SELMODE::VSEL_TENSOR_TENSOR_MODE, 8)", DIRTY),
        // It uses the start of UB's last 8 KiB.
        (
            "Abs(ub(184 << 10), x, 8); drain();
            Select(junk, as<uint8_t>(y), x, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 8); Abs(z, ub(184 << 10), 8)",
            DIRTY,
        ),
        ("Select(z, as<uint8_t>(y), x, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 70); poke(as<uint8_t>(y), 8)", RACES),
        ("Select(z, as<uint8_t>(y), x, x, SELMODE::VSEL_TENSOR_SCALAR_MODE, 8)", Fails(Unsupported, "a second tensor")),
    ];
    check("float", &ramp(256), &[6u64, 1], &cases);
}
