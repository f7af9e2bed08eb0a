//! Views as callers cut them from larger tensors: each argument with an offset, a leading dimension and a stride of its
//! own. The sweeps give all arguments one gap, which would hide a kernel that takes one's stride for another's.

use fastrand::Rng;
use gemm_dsl::ElementType::{F16, F32, I8};
use gemm_dsl::LayoutKind::ColumnMajor;
use gemm_dsl::{Argument, Expr, KernelSpec, PolicyKind, Role, Tile};
use gemm_runtime::{Arguments, Geometry};

use crate::draw::pick;
use crate::{Rig, Signature, gemm, naive, tensor, whole_numbers};

/// Some matrices, and the whole buffer that they lie in.
struct Window {
    geometry: Geometry,
    /// Of each logical element, matrix after matrix.
    places: Vec<usize>,
    buffer: Vec<f64>,
}

impl Window {
    fn draw(argument: &Argument, [count, rows, columns]: [usize; 3], rng: &mut Rng) -> Self {
        let is_transposed = argument.layout().is_transposed();
        let (outer, inner) = if is_transposed { (columns, rows) } else { (rows, columns) };
        let (offset, row) = (rng.usize(..9), pick(rng, &[inner, inner + 1, inner + 7, inner.next_multiple_of(32)]));
        // One after another; interleaved, as attention heads are; overlapping; shared.
        let choices = [(row, outer * row + rng.usize(..9)), (count * row, row), (row, 3), (row, 0)];
        let (leading, stride) = pick(rng, &choices[..if argument.is_written() { 2 } else { 4 }]);
        let place = |at: usize| {
            let (matrix, row, column) = (at / (rows * columns), at / columns % rows, at % columns);
            offset + matrix * stride + if is_transposed { column * leading + row } else { row * leading + column }
        };
        let places: Vec<_> = (0..count * rows * columns).map(place).collect();
        let geometry = Geometry::new(rows, columns).count(count).offset(offset).leading(leading).stride(stride);
        Self { geometry, buffer: whole_numbers(places.iter().max().unwrap() + rng.usize(1..3), rng.u64(..)), places }
    }

    fn values(&self) -> Vec<f64> {
        self.places.iter().map(|&place| self.buffer[place]).collect()
    }
}

/// `spec` computes `acc - x` for a batch.
fn exercise(spec: &KernelSpec, rng: &mut Rng) {
    let Rig { stream, kernel } = Rig::new(spec);
    for _ in 0..12 {
        let [count, m, n, k] = [3, 40, 50, 80].map(|most| rng.usize(1..=most));
        let shapes = [("a", [count, m, k]), ("b", [count, k, n]), ("x", [count, m, n]), ("c", [count, m, n])];
        let [(a, on_a), (b, on_b), (x, on_x), (mut c, mut on_c)] = shapes.map(|(name, shape)| {
            let argument = spec.argument(name).unwrap();
            let window = Window::draw(argument, shape, rng);
            let whole = tensor(argument.element(), &[window.buffer.len()], &window.buffer);
            (window, stream.upload_bytes(argument.element(), whole.bytes()).unwrap())
        });
        let geometries = [&a, &b, &x, &c].map(|window| window.geometry);
        let inputs = Arguments::new().matrix("a", &on_a, a.geometry).matrix("b", &on_b, b.geometry);
        stream.launch(&kernel, inputs.matrix("x", &on_x, x.geometry).matrix_mut("c", &mut on_c, c.geometry)).unwrap();
        let found = stream.download_bytes(&on_c).unwrap_or_else(|error| panic!("{geometries:?}: {error}"));

        let (a, b) = (a.values(), b.values());
        let sums = a.chunks(m * k).zip(b.chunks(k * n)).flat_map(|(a, b)| naive(a, b, [m, n, k]));
        for ((sum, x), &place) in sums.zip(x.values()).zip(&c.places) {
            c.buffer[place] = sum - x;
        }
        let found = found.as_chunks().0.iter().map(|&bytes| f64::from(f32::from_le_bytes(bytes)));
        assert!(found.eq(c.buffer), "{geometries:?}\n{}", spec.to_toml());
    }
}

#[test]
fn each_argument_keeps_its_own_offset_leading_dimension_and_stride() {
    let subtracting = |operands| {
        let spec = gemm(operands, F32).with_batched(true).input("x", Role::PerElement, F16);
        spec.with_epilogue(Expr::ACC - Expr::input("x"))
    };
    let transposed = ["a", "c", "x"].into_iter().fold(subtracting(I8), |spec, name| spec.layout(name, ColumnMajor));
    let (tile, mut rng) = (Tile::new(32, 32, 32), Rng::with_seed(1));
    for spec in [
        subtracting(F16).with_l1(tile).with_padding(32),
        subtracting(F16).input("b", Role::In, I8).with_l1(tile).with_stream_k(true),
        subtracting(F32).layout("b", ColumnMajor).with_policy(PolicyKind::Small),
        transposed.with_l1(tile).with_split_k(2).with_padding(32),
    ] {
        exercise(&spec, &mut rng);
    }
}
