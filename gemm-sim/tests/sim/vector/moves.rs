//! Copy, the gathers and the transposes.

use gemm_sim::FaultKind::*;

use super::{DIRTY, Fails, RACES, check, floats, gives};
use crate::support::ramp;

#[test]
fn copy_and_gather() {
    let mut offsets: Vec<u32> = (0..72).map(|at| 4 * (100 - at)).collect();
    offsets.extend([224, 192, 160, 128, 96, 64, 32, 0, 2, 0, 0, 0, 0, 0, 0, 0, 1 << 20]);
    let cases = [
        ("Copy(z, x, 8, 3, {1, 1, 1, 8})", floats(24, |at| at / 8 * 64 + at % 8)),
        ("Copy(z, x, 24, 1, {1, 0, 8, 8})", floats(24, |at| at % 8)),
        // In counter mode, Copy's mask counts the elements of each repeat.
        (
            "SetMaskCount(); SetVectorMask<T, MaskMode::COUNTER>(80);
            Copy<T, false>(z, x, MASK_PLACEHOLDER, 2, {1, 2, 10, 1})",
            floats(160, |at| at % 80 / 8 * 16 + at % 8 + at / 80 * 8),
        ),
        (
            "SetMaskCount(); SetVectorMask<T, MaskMode::COUNTER>(80);
            Copy<T, false>(x, x, MASK_PLACEHOLDER, 2, {1, 1, 10, 20}); drain(); Abs(z, x, 160)",
            floats(160, |at| at + at / 80 * 80),
        ),
        (
            "SetMaskCount(); SetVectorMask<T, MaskMode::COUNTER>(80);
            Copy<T, false>(x, x, MASK_PLACEHOLDER, 2, {1, 1, 20, 5})",
            Fails(Race, "reads in repeat 1"),
        ),
        ("Copy(z, x, 8, 2, {1, 1, 4096, 8})", Fails(FieldRange, "a repeat stride is 4096")),
        ("Gather(z, x, as<uint32_t>(y), 8, 70)", floats(70, |at| 102 - at)),
        (
            "Gather(z, x, as<uint32_t>(y), 0, 2, 2, 1)",
            gives([100.0f32, 99.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 36.0, 35.0]),
        ),
        ("Gather(z, x, as<uint32_t>(y), 0, 4); poke(x, 96); poke(x, 101)", floats(4, |at| 100 - at)),
        ("Gather(z, x, as<uint32_t>(y), 0, 4); poke(x, 97)", RACES),
        ("Gather(z, x, as<uint32_t>(junk), 0, 8)", DIRTY),
        ("Gather(z, x, as<uint32_t>(y)[80], 0, 1)", Fails(Misaligned, "offset 0 is 2")),
        ("Gather(z, x, as<uint32_t>(y)[88], 0, 1)", Fails(OutOfBounds, "UB ends at 0x30000")),
        ("Gather(x, x, as<uint32_t>(y), 0, 70)", Fails(Race, "an earlier repeat")),
        // The manual's example: the blocks in reverse.
        (
            "Gatherb(as<uint32_t>(z), as<uint32_t>(x), as<uint32_t>(y)[72], 1, {1, 8})",
            floats(64, |at| 56 - at / 8 * 8 + at % 8),
        ),
    ];
    check("float", &ramp(256), &offsets, &cases);
}

#[test]
fn gather_mask_packs_and_counts() {
    // `z` gets the count, and from its second block on the elements.
    let kept = |lanes: Vec<u16>| {
        let head = [lanes.len() as u16, 0, 0, 0, 0, 0, 0, 0];
        gives(head.into_iter().chain(lanes).map(f32::from))
    };
    let cases = [
        (
            "uint64_t n; GatherMask(z[8], x, 2, false, 0, {1, 2, 8, 0}, n); z.SetValue(0, T(n))",
            kept((1..128).step_by(2).collect()),
        ),
        ("uint64_t n; GatherMask(z[8], x, 5, true, 7, {1, 2, 1, 0}, n); z.SetValue(0, T(n))", kept(vec![2, 6, 10, 14])),
        ("uint64_t n; GatherMask(z[8], x, 7, true, 70, {1, 1, 0, 0}, n); z.SetValue(0, T(n))", kept((0..70).collect())),
        // The parameters of the manual's example.
        (
            "uint64_t n; GatherMask(z[8], x, as<uint32_t>(y), true, 70, {1, 2, 4, 0}, n); z.SetValue(0, T(n));
            poke(z, 78)",
            kept(
                [0, 32]
                    .into_iter()
                    .flat_map(|start| (0..70).filter(|at| at % 4 % 3 == 0).map(move |at| start + at))
                    .collect(),
            ),
        ),
        ("uint64_t n; GatherMask(z, x, as<uint32_t>(y), false, 0, {1, 1, 8, 0}, n); poke(z, 31)", RACES),
        (
            "uint64_t n; GatherMask(x, x, 1, false, 0, {1, 4, 8, 0}, n); drain(); Abs(z, x, 128)",
            floats(128, |at| 2 * at),
        ),
        ("uint64_t n; GatherMask(x[64], x, 1, false, 0, {1, 2, 8, 0}, n)", Fails(Race, "already overwritten")),
        (
            "uint64_t n; GatherMask(z, x, as<uint32_t>(junk), false, 0, {1, 1, 8, 0}, n)",
            Fails(Uninitialized, "pattern"),
        ),
        ("uint64_t n; GatherMask(z, x, 0, false, 0, {1, 1, 8, 0}, n)", Fails(FieldRange, "src1Pattern is 0")),
    ];
    check("float", &ramp(256), &[0x9999_9999u32; 3], &cases);
}

#[test]
fn transposes() {
    let lists = "uint64_t to[16], from[16];
        for (int row = 0; row < 16; ++row) to[row] = z[16 * row].GetPhyAddr(), from[row] = x[16 * row].GetPhyAddr();";
    let with_lists = [
        "<T>(to, from, {false, false, 2, 16, 16})",
        "<T>(to, from, {false, false, 1, 0, 16})",
        "<int32_t>(to, from, {})",
        "<int8_t>(to, from, {true, false, 1, 0, 0})",
    ]
    .map(|call| format!("{lists} TransDataTo5HD{call}"));
    let square = |at: u16| at / 256 * 256 + at % 16 * 16 + at / 16 % 16;
    // Word w of the ramp holds 2w and 2w + 1, and byte b the low or high half of b / 2.
    let word = |at: u16| 2 * (at % 16 * 8 + at / 16);
    let byte = |at: u16| (at % 16 * 16 + at / 64).to_le_bytes()[usize::from(at / 32 % 2)];
    let cases = [
        ("Transpose(z, x)", gives((0..256).map(square))),
        ("Transpose(x, x); drain(); Or(z, x, x, 256)", gives((0..256).map(square))),
        ("Transpose(x[16], x)", Fails(Race, "reads bytes that it also writes")),
        ("Transpose(as<float>(z), as<float>(x))", Fails(Unsupported, "use TransDataTo5HD")),
        (
            "Transpose(z, x, as<uint8_t>(junk), {2, 3, 2, 8, TransposeType::TRANSPOSE_NCHW2NHWC})",
            gives((0..96u16).map(|at| at / 48 * 48 + at % 3 * 16 + at % 48 / 3)),
        ),
        (
            "Transpose(z, x, as<uint8_t>(junk), {1, 3, 2, 8, TransposeType::TRANSPOSE_NHWC2NCHW})",
            gives((0..48u16).map(|at| at % 16 * 3 + at / 16)),
        ),
        ("Transpose(z, x, as<uint8_t>(junk), {1, 3, 2, 8, TransposeType::TRANSPOSE_NHWC2NCHW}); poke(junk, 0)", RACES),
        (&with_lists[0], gives((0..512).map(square))),
        // A lone repeat starts one stride in.
        (&with_lists[1], gives((256..512).map(square))),
        (&with_lists[2], gives((0..128).flat_map(|at| [word(at), word(at) + 1]))),
        (&with_lists[3], gives((0..512).map(|at| if at % 32 < 16 { 0 } else { byte(at) }))),
    ];
    check("uint16_t", &(0..512).collect::<Vec<u16>>(), &[0u8], &cases);
}
