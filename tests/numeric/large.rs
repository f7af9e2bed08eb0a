//! Sizes that overflow the hardware's 16-bit fields, and offsets that overflow 32 bits. The huge buffers are mostly
//! never touched, so the simulator does not map them.

use gemm_dsl::ElementType::{F16, F32, I8, I32};
use gemm_dsl::LayoutKind::{ColumnMajor, FractalNz, FractalNzTransposed};
use gemm_dsl::{Expr, KernelSpec, ListKind, Role, Split, Tile, f16};
use gemm_runtime::check::{Case, Fill, Problem};
use gemm_runtime::{Arguments, Geometry, LaunchOptions};

use crate::{Rig, Signature, gemm, naive, whole_numbers};

const PAST_16_BITS: usize = 65_536 + 37;

#[track_caller]
fn exact(spec: &KernelSpec, problems: &[Problem]) {
    let rig = Rig::new(spec);
    for problem in problems {
        let case = Case::new(spec, problem, Fill::WholeNumbers, 0).unwrap();
        let accuracy = case.check(&rig.stream, &rig.kernel, LaunchOptions::new());
        let accuracy = accuracy.unwrap_or_else(|error| panic!("{problem}: {error}\n{}", spec.to_toml()));
        assert!(accuracy.exact() > 0 && accuracy.exact() == accuracy.compared());
    }
}

fn each_side_long() -> [Problem; 3] {
    [Problem::new(3, 2, PAST_16_BITS), Problem::new(2, PAST_16_BITS, 3), Problem::new(PAST_16_BITS, 2, 3)]
}

fn bytes(values: &[f64]) -> Vec<i8> {
    values.iter().map(|&value| value as i8).collect()
}

#[test]
fn plain_layouts_with_sides_past_16_bits() {
    exact(&gemm(F16, F32), &each_side_long());
    exact(
        &gemm(F32, F32).layout("a", ColumnMajor).layout("b", ColumnMajor).layout("c", ColumnMajor),
        &each_side_long(),
    );
}

#[test]
fn packed_weights_with_sides_past_16_bits() {
    exact(&gemm(I8, I32).layout("b", FractalNz), &[Problem::new(2, 33, PAST_16_BITS)]);
    exact(&gemm(F16, F32).layout("b", FractalNzTransposed), &[Problem::new(2, PAST_16_BITS, 17)]);
}

#[test]
fn vector_cores_with_sides_past_16_bits() {
    let residual = gemm(F16, F32).input("x", Role::PerElement, F32).with_epilogue(Expr::ACC - Expr::input("x"));
    exact(&residual.with_padding(256), &each_side_long());
}

#[test]
fn groups_along_a_k_past_16_bits() {
    let problem = Problem::new(3, 2, 2 * PAST_16_BITS).with_groups(&[PAST_16_BITS as u64 + 1, 0, 65_536]);
    exact(&gemm(F16, F32).grouped(Split::K, ListKind::Cumulative), &[problem]);
}

#[test]
fn four_thousand_groups() {
    let sizes: Vec<u64> = (0..4096).map(|group| [1, 0, 2, 0, 0][group % 5]).collect();
    let total = sizes.iter().sum::<u64>() as usize;
    exact(&gemm(F16, F32).grouped(Split::M, ListKind::Counts), &[Problem::new(total, 5, 7).with_groups(&sizes)]);
    exact(&gemm(F16, F32).grouped(Split::K, ListKind::Cumulative), &[Problem::new(3, 5, total).with_groups(&sizes)]);
}

#[test]
fn experts_at_offsets_of_2_to_the_31_and_32() {
    const SIDE: usize = 4096;
    let Rig { stream, kernel } = Rig::new(&gemm(I8, I32).grouped(Split::M, ListKind::Counts));
    let mut b = stream.uninitialized::<i8>(257 * SIDE * SIDE).unwrap();
    let rows = [bytes(&whole_numbers(SIDE, 1)), bytes(&whole_numbers(SIDE, 2))];
    let mut counts = [0_i64; 257];
    for (expert, row) in [128, 256].into_iter().zip(&rows) {
        stream.write(&mut b, expert * SIDE * SIDE, &row.repeat(SIDE)).unwrap();
        counts[expert] = 1;
    }
    let (a, counts) = (stream.upload(&[1_i8; 2 * SIDE]).unwrap(), stream.upload(&counts).unwrap());
    let mut c = stream.uninitialized::<i32>(2 * SIDE).unwrap();
    let arguments = Arguments::new().matrix("a", &a, (2, SIDE)).matrix("b", &b, (257, SIDE, SIDE));
    stream.launch(&kernel, arguments.matrix_mut("c", &mut c, (2, SIDE)).vector("groups", &counts)).unwrap();
    let right: Vec<i32> = rows.concat().into_iter().map(|weight| i32::from(weight) * SIDE as i32).collect();
    assert_eq!(stream.download(&c).unwrap(), right);
}

#[test]
fn rows_2_to_the_30_elements_apart() {
    const STRIDE: usize = 1 << 30;
    const M: usize = 5;
    let Rig { stream, kernel } = Rig::new(&gemm(I8, I32));
    let (a_values, b_values) = (whole_numbers(M * 32, 1), whole_numbers(32 * 32, 2));
    let (mut a, b) = (stream.uninitialized::<i8>(M * STRIDE).unwrap(), stream.upload(&bytes(&b_values)).unwrap());
    for (index, row) in a_values.chunks(32).enumerate() {
        stream.write(&mut a, index * STRIDE, &bytes(row)).unwrap();
    }
    // As many bytes apart as the rows of `a`.
    let mut c = stream.uninitialized::<i32>(M * STRIDE / 4).unwrap();
    let rows = Geometry::new(M, 32);
    let arguments = Arguments::new().matrix("a", &a, rows.leading(STRIDE)).matrix("b", &b, (32, 32));
    stream.launch(&kernel, arguments.matrix_mut("c", &mut c, rows.leading(STRIDE / 4))).unwrap();
    let row = |index| stream.download_range(&c, index * STRIDE / 4..index * STRIDE / 4 + 32).unwrap();
    assert_eq!((0..M).flat_map(row).map(f64::from).collect::<Vec<_>>(), naive(&a_values, &b_values, [M, 32, 32]));
}

#[test]
#[ignore = "takes minutes, and 9 GB of memory"]
fn each_side_at_its_limit() {
    const LONGEST: usize = i32::MAX as usize;
    let transposed =
        |spec: KernelSpec, names: &[&str]| names.iter().fold(spec, |spec, name| spec.layout(name, ColumnMajor));
    let single = gemm(F16, F16).with_stages(1);
    for (spec, [m, n, k]) in [
        (transposed(single, &["a", "c"]).with_l1(Tile::new(2048, 16, 16)), [LONGEST, 1, 1]),
        (single.with_l1(Tile::new(16, 2048, 16)), [1, LONGEST, 1]),
        (transposed(single, &["b"]).with_l1(Tile::new(16, 16, 8192)), [1, 1, LONGEST]),
    ] {
        let Rig { stream, kernel } = Rig::new(&spec);
        // Zeros, but for the last element.
        let [a, b] = [(m * k, 3.0), (k * n, 5.0)].map(|(len, last)| {
            let mut buffer = stream.zeros::<f16>(len).unwrap();
            stream.write(&mut buffer, len - 1, &[f16::from_f32(last)]).unwrap();
            buffer
        });
        let mut c = stream.uninitialized::<f16>(m * n).unwrap();
        let arguments = Arguments::new().matrix("a", &a, (m, k)).matrix("b", &b, (k, n));
        stream.launch(&kernel, arguments.matrix_mut("c", &mut c, (m, n))).unwrap();
        let tail = stream.download_range(&c, (m * n).saturating_sub(5000)..m * n).unwrap();
        let (last, rest) = tail.split_last().unwrap();
        assert!(last.to_f32() == 15.0 && rest.iter().all(|&value| value == f16::ZERO), "{m}x{n}x{k}");
    }
}
