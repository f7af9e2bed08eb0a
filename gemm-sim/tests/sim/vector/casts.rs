//! The casts that generated kernels do not use.

use gemm_sim::FaultKind::*;

use super::{DIRTY, Fails, RACES, check, gives};
use crate::support::halves;

#[test]
fn from_half_and_float() {
    // 1.5 and 127.5 are the manual's examples.
    let cases = [
        ("Cast(as<int4b_t>(z), x, RoundMode::CAST_RINT, 4)", gives([0xe2u8, 0x87])),
        ("Cast(as<int4b_t>(z), x, RoundMode::CAST_FLOOR, 2)", gives([0xd1u8])),
        (
            "Cast(as<int4b_t>(junk), x, RoundMode::CAST_TRUNC, 130); drain();
            Cast(z, as<int4b_t>(junk), RoundMode::CAST_NONE, 130)",
            gives(halves([1.0, -2.0, 7.0, -8.0])),
        ),
        ("Cast(as<int4b_t>(z), x, RoundMode::CAST_RINT, 2, 2, {1, 1, 2, 0}); poke(as<uint8_t>(z), 64)", RACES),
        ("Cast(as<int4b_t>(z), x, RoundMode::CAST_RINT, 3)", Fails(Misaligned, "half of a byte")),
        ("Cast(as<int4b_t>(z), junk, RoundMode::CAST_RINT, 64)", DIRTY),
        // Widening in place works from the destination's upper half.
        (
            "Abs(z[128], x, 128); drain(); Cast(as<float>(z), z[128], RoundMode::CAST_NONE, 128)",
            gives([1.5f32, 2.5, 127.5, 300.0]),
        ),
        ("Cast(as<float>(z), z[112], RoundMode::CAST_NONE, 128)", Fails(Race, "Cast reads")),
        ("Cast(as<int16_t>(z), x, RoundMode::CAST_ROUND, 4)", gives([2i16, -3, 128, -300])),
        ("Cast(as<float>(z), as<float>(y), RoundMode::CAST_RINT, 3)", gives([2.0f32, -0.0, 1e19])),
        ("Cast(as<int16_t>(z), as<float>(y), RoundMode::CAST_CEIL, 3)", gives([3, 0, i16::MAX])),
        ("Cast(as<int64_t>(z), as<float>(y), RoundMode::CAST_FLOOR, 3)", gives([2, -1, i64::MAX])),
        ("Cast(as<float>(z), as<float>(y), RoundMode::CAST_NONE, 3)", Fails(Unsupported, "use CAST_RINT")),
        ("Cast(as<int8_t>(z), as<float>(y), RoundMode::CAST_RINT, 3)", Fails(Unsupported, "in two steps")),
    ];
    check("half", &halves([1.5, -2.5, 127.5, -300.0]), &[2.5f32, -0.25, 1e19], &cases);
}

#[test]
fn from_integers() {
    // The last bit of the second long breaks a tie, though a double has no room for it.
    let (big, step) = (2f32.powi(60), 2f32.powi(37));
    let cases = [
        ("Cast(as<half>(z), as<int16_t>(x), RoundMode::CAST_RINT, 1)", gives(halves([4096.0]))),
        ("Cast(as<half>(z), as<int16_t>(x), RoundMode::CAST_ROUND, 1)", gives(halves([4100.0]))),
        ("Cast(as<float>(z), as<int16_t>(x), RoundMode::CAST_NONE, 1)", gives([4098.0f32])),
        ("Cast(as<int16_t>(z), x, RoundMode::CAST_NONE, 2)", gives([4098, i16::MIN])),
        ("Cast(as<int64_t>(z), x, RoundMode::CAST_NONE, 40)", gives([4098i64, -100_000])),
        ("Cast(z, as<int64_t>(y), RoundMode::CAST_NONE, 3)", gives([-7, i32::MAX, i32::MIN])),
        ("Cast(as<float>(z), as<int64_t>(y), RoundMode::CAST_RINT, 3)", gives([-7.0, big + step, -big])),
        ("Cast(as<float>(z), as<int64_t>(y), RoundMode::CAST_FLOOR, 3)", gives([-7.0, big, -big - step])),
        ("SetDeqScale(half(0.125f)); Cast(as<half>(z), x, RoundMode::CAST_NONE, 2)", gives(halves([512.0, -12496.0]))),
        ("SetDeqScale(half(0.25f)); AddDeqRelu(as<half>(z), x, x, 2)", gives(halves([2048.0, 0.0]))),
        ("Cast(as<half>(z), x, RoundMode::CAST_NONE, 2)", Fails(Uninitialized, "call SetDeqScale")),
    ];
    check("int32_t", &[4098, -100_000], &[-7i64, (1 << 60) + (1 << 36) + 1, -(1 << 60) - 1], &cases);
}

#[test]
fn cast_deq_fills_half_of_each_block() {
    let spread = |upper: bool, value: fn(i8) -> i8| {
        gives((0..64).map(move |at| if (at % 32 >= 16) == upper { value(at / 32 * 16 + at % 16) } else { 0 }))
    };
    let cases = [
        (
            "SetDeqScale(2.0f, -3, true); CastDeq<int8_t, T, false, false>(as<int8_t>(z), x, 32)",
            spread(false, |x| 2 * x - 3),
        ),
        (
            "SetDeqScale(9.0f, 0, true); CastDeq<int8_t, T, false, true>(as<int8_t>(z), x, 32)",
            spread(true, |x| x.saturating_mul(9)),
        ),
        (
            "VdeqInfo info;
            for (int lane = 0; lane < 16; ++lane) info.vdeqScale[lane] = 1, info.vdeqOffset[lane] = lane;
            SetDeqScale(as<uint64_t>(junk), info);
            drain();
            CastDeq<uint8_t, T>(as<uint8_t>(z), x, 32)",
            spread(true, |x| x + x % 16),
        ),
        ("SetDeqScale(1.0f, 0, true); CastDeq<int8_t, T>(as<int8_t>(z), x, 32)", Fails(Uninitialized, "a VdeqInfo")),
    ];
    check("int16_t", &(0..32).collect::<Vec<i16>>(), &[0u8], &cases);
}
