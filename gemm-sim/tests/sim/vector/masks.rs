//! Masks in each form, and what each call leaves in the mask register.

use gemm_sim::FaultKind::*;

use super::{Fails, RACES, check, floats};
use crate::support::{Kernel, VECTOR, halves, ramp};

#[test]
fn a_mask_picks_lanes_or_counts_elements() {
    let only = |count, lanes: fn(u16) -> bool| floats(count, move |at| if lanes(at) { at } else { 0 });
    let cases = [
        (
            "uint64_t bits[] = {0x8000000000000306, 0}; Abs(z, x, bits, 2, {})",
            only(128, |at| [1, 2, 8, 9, 63].contains(&(at % 64))),
        ),
        ("SetVectorMask<T>(5); Abs<T, false>(z, x, MASK_PLACEHOLDER, 2, {})", only(128, |at| at % 64 < 5)),
        ("SetVectorMask<T>(0, 6); Abs<T, false>(z, x, MASK_PLACEHOLDER, 1, {})", only(3, |_| true)),
        ("SetVectorMask<T>(0); Abs<T, false>(z, x, MASK_PLACEHOLDER, 1, {})", floats(0, |_| 0)),
        ("SetVectorMask<T>(5); ResetMask(); Abs<T, false>(z, x, MASK_PLACEHOLDER, 1, {})", only(64, |_| true)),
        ("SetVectorMask<T>(5); InitSocState(); Abs<T, false>(z, x, MASK_PLACEHOLDER, 1, {})", only(64, |_| true)),
        // A call with a mask leaves it behind, and one with a count leaves every lane on.
        ("Abs(junk, x, 3, 1, {}); Abs<T, false>(z, x, MASK_PLACEHOLDER, 1, {})", only(3, |_| true)),
        ("SetMaskCount(); Abs(junk, x, 3); Abs<T, false>(z, x, MASK_PLACEHOLDER, 2, {})", only(128, |_| true)),
        // A counter ignores the repeats, but not the strides.
        (
            "SetMaskCount(); SetVectorMask<T, MaskMode::COUNTER>(70);
            Abs<T, false>(z, x, MASK_PLACEHOLDER, 9, {1, 1, 8, 16})",
            floats(70, |at| at + at / 64 * 64),
        ),
        (
            "SetMaskCount(); SetVectorMask<T, MaskMode::COUNTER>(130); Adds<T, false>(z, x, 1.0f, 1)",
            floats(130, |at| at + 1),
        ),
        ("SetMaskCount(); uint64_t count[] = {130, 0}; Abs(z, x, count, 1, {})", only(130, |_| true)),
        ("SetMaskCount(); Abs(z, x, 64, 1, {})", Fails(FieldRange, "call SetMaskNorm() first")),
        ("SetMaskCount(); Abs<T, false>(z, x, MASK_PLACEHOLDER, 1, {})", Fails(FieldRange, "in counter mode, is -1")),
        ("SetVectorMask<T>(-3)", Fails(FieldRange, "len is -3")),
        ("Abs(z, x, 64, 256, {})", Fails(FieldRange, "wraps to 0 in 8 bits")),
        ("Abs(z, x, 9, 1, {0, 1, 8, 8})", Fails(FieldRange, "dstBlkStride is 0")),
        // Lanes that are masked out are neither read nor written.
        (
            "uint64_t bits[] = {0x105, 0}; Abs(z, x, bits, 1, {}); poke(z, 1); poke(x, 7)",
            only(9, |at| at == 2 || at == 8),
        ),
        ("uint64_t bits[] = {0x105, 0}; Abs(z, x, bits, 2, {2, 1, 16, 8}); poke(z, 144)", RACES),
        ("uint64_t bits[] = {0x105, 0}; Abs(z, x, bits, 2, {}); poke(x, 66)", RACES),
        ("Abs(junk, x, 3); drain(); uint64_t bits[] = {6, 0}; Abs(z, junk, bits, 1, {})", only(3, |_| true)),
    ];
    check("float", &ramp(256), &[0u8], &cases);
}

#[test]
fn each_core_has_its_own_mask() {
    // Reading UB lets the other cores run between the setter and its use.
    let kernel = Kernel::new(
        VECTOR,
        "Duplicate(ub<half>(), half(0.0f), 128);
        SetVectorMask<half>(1ull << GetBlockIdx(), 0);
        drain();
        const half one = 1.0f + ub<half>().GetValue(0);
        drain();
        Duplicate<half, false>(ub<half>(), one, MASK_PLACEHOLDER, 1, 1, 8);
        drain();
        DataCopy(gm<half>(out)[128 * GetBlockIdx()], ub<half>(), 128);",
    );
    let expected = halves((0..384).map(|at| f32::from(u8::from(at % 128 == 64 + at / 128))));
    assert_eq!(kernel.blocks(3).passes(0).output::<half::f16>(384), expected);
}
