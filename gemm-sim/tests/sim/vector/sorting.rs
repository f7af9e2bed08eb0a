//! Sort32, Sort and MrgSort.

use gemm_sim::FaultKind::*;

use super::{DIRTY, Fails, RACES, check, gives};

/// Has many ties.
fn score(index: u32) -> f32 {
    (index * 7 % 23) as f32 - 9.0
}

/// Falling by score, and else in their order.
fn sorted(indices: std::ops::Range<u32>) -> Vec<u32> {
    let mut order: Vec<_> = indices.collect();
    order.sort_by(|&a, &b| score(b).total_cmp(&score(a)));
    order
}

fn entries(order: Vec<u32>) -> impl Iterator<Item = u32> {
    order.into_iter().flat_map(|index| [score(index).to_bits(), index])
}

#[test]
fn entries_fall_by_score_and_ties_keep_their_order() {
    let merge = |call: &str| {
        format!(
            "Sort32(junk, x, as<uint32_t>(y), 8); drain();
            MrgSortSrcList<T> lists(junk, junk[64], junk[128], junk[192]);
            uint16_t lengths[] = {{32, 32, 32, 32}}; {call}"
        )
    };
    let merges = [
        "MrgSort(z, lists, {lengths, false, 7, 1})",
        "MrgSort(z, lists, {lengths, false, 15, 2})",
        "uint32_t taken[4]; MrgSort<T, true>(z[8], lists, lengths, taken, 3, 1);
        for (int list = 0; list < 4; ++list) as<uint32_t>(z).SetValue(list, taken[list])",
        "MrgSort(z, lists, {lengths, false, 5, 1})",
        "MrgSort(z, lists, {lengths, false, 7, 2})",
        "MrgSort(junk, lists, {lengths, false, 3, 1})",
    ]
    .map(merge);
    // The merge stops at the last entry of the list that ends first.
    let mut partial = sorted(0..64);
    let end = |first: bool| partial.iter().rposition(|&index| (index < 32) == first).unwrap();
    partial.truncate(end(true).min(end(false)) + 1);
    let from_first = partial.iter().filter(|&&index| index < 32).count() as u32;
    let counts = [from_first, partial.len() as u32 - from_first, 0, 0, 0, 0, 0, 0];
    let cases = [
        ("Sort32(z, x, as<uint32_t>(y), 2)", gives(entries([sorted(0..32), sorted(32..64)].concat()))),
        (
            "auto work = junk[1024];
            Sort<T, true>(junk, x, as<uint32_t>(y), work, 5); Extract(z, as<uint32_t>(z)[160], junk, 5)",
            gives(sorted(0..160).into_iter().map(|index| score(index).to_bits()).chain(sorted(0..160))),
        ),
        ("Sort32(z, junk, as<uint32_t>(y), 1)", DIRTY),
        ("Sort32(z, x, as<uint32_t>(y), 1); poke(z, 63)", RACES),
        (&merges[0], gives(entries(sorted(0..96)))),
        (&merges[1], gives(entries([sorted(0..128), sorted(128..256)].concat()))),
        (&merges[2], gives(counts.into_iter().chain(entries(partial)))),
        (&merges[3], Fails(FieldRange, "validBit is 5")),
        (&merges[4], Fails(Unsupported, "four equally long lists")),
        (&merges[5], Fails(Race, "reads bytes that it also writes")),
    ];
    check("float", &(0..256).map(score).collect::<Vec<_>>(), &(0..256).collect::<Vec<u32>>(), &cases);
}
