//! CATLASS's tile layer for Ascend 950: its tile and MX loads, its bias, and Fixpipe to GM and to UB.

use std::sync::LazyLock;

use gemm_dsl::internal::pack_nibbles;
use gemm_sim::{Launch, Memory, Program, Report, Soc};

use crate::{SHAPES, Tile, catlass, compare_l0};

fn soc() -> Soc {
    Soc::default_for("ascend-950").unwrap()
}

static CATLASS: LazyLock<Program> =
    LazyLock::new(|| catlass::compile_for(soc(), include_str!("tile_950.cpp"), "tile_950"));

/// In `LAYOUTS`: both operands are transposed on their way into L0, or neither is.
const TRANSPOSED: usize = 1;
const PLAIN: usize = 2;

fn run_catlass(tile: &Tile) -> Report {
    let [m, n, k] = tile.shape;
    let scalars = [m, n, k, tile.types, tile.layouts, 0, 0, 0, 0].map(|scalar| scalar as u64);
    tile.run(&CATLASS, |addresses| [&addresses[..], &scalars].concat())
}

#[test]
fn catlass_computes_right_results_and_generated_copies_leave_its_bytes_in_l0() {
    // f16, f32 and i8.
    for (types, layouts) in [0, 2, 3].into_iter().flat_map(|types| [(types, TRANSPOSED), (types, PLAIN)]) {
        compare_l0(soc(), types, layouts, run_catlass);
    }
}

/// Some codes of a format, with their values.
type Codes = [(u8, f32); 4];

const E4M3: Codes = [(0x38, 1.0), (0xbc, -1.5), (0x41, 2.25), (0xb0, -0.5)];
const E5M2: Codes = [(0x3c, 1.0), (0xbe, -1.5), (0x41, 2.5), (0xb8, -0.5)];
const E2M1: Codes = [(1, 0.5), (11, -1.5), (5, 3.0), (15, -6.0)];

/// One MX operand, whose lines are A's rows or B's columns.
struct Operand {
    bytes: Vec<u8>,
    scales: Vec<u8>,
    /// Line by line, with the scales applied.
    values: Vec<f32>,
}

impl Operand {
    fn new(codes: Codes, lines: usize, k: usize, is_transposed: bool, rng: &mut fastrand::Rng) -> Self {
        let pairs = k.div_ceil(64);
        let drawn: Vec<_> = (0..lines * k).map(|_| codes[rng.usize(..4)]).collect();
        let scales: Vec<_> = (0..lines * 2 * pairs).map(|_| rng.u8(126..=128)).collect();
        let value = |at: usize| {
            let (line, step) = (at / k, at % k);
            let pair = if is_transposed { step / 64 * lines + line } else { line * pairs + step / 64 };
            let stored = if is_transposed { step * lines + line } else { at };
            drawn[stored].1 * 2f32.powi(i32::from(scales[2 * pair + step / 32 % 2]) - 127)
        };
        let (values, bytes) =
            ((0..lines * k).map(value).collect(), drawn.iter().map(|&(code, _)| code).collect::<Vec<_>>());
        let rows = bytes.chunks(if is_transposed { lines } else { k });
        Self { bytes: if codes == E2M1 { rows.flat_map(pack_nibbles).collect() } else { bytes }, scales, values }
    }
}

#[test]
fn catlass_computes_right_mx_products_with_a_bias_and_through_ub() {
    let mut rng = fastrand::Rng::with_seed(1);
    let shapes = SHAPES.into_iter().chain([[128; 3], [40, 50, 70], [97, 112, 96]]);
    for (shape @ [m, n, k], variant) in shapes.flat_map(|shape| (0..16).map(move |variant| (shape, variant))) {
        let [is_fp4, is_transposed, has_bias, to_ub] = [0, 1, 2, 3].map(|bit| variant >> bit & 1 == 1);
        let formats = if is_fp4 { [E2M1; 2] } else { [E4M3, E5M2] };
        let [a, b] = [0, 1].map(|side| Operand::new(formats[side], shape[side], k, is_transposed, &mut rng));
        let bias: Vec<_> = (0..n).map(|_| if has_bias { f32::from(rng.i8(..)) } else { 0.0 }).collect();
        let sum =
            |at: usize| (0..k).fold(bias[at % n], |sum, p| sum + a.values[at / n * k + p] * b.values[at % n * k + p]);
        let expected: Vec<_> = (0..m * n).flat_map(|at| sum(at).to_le_bytes()).collect();

        let memory = Memory::new().unwrap();
        let bias: Vec<_> = bias.iter().flat_map(|value| value.to_le_bytes()).collect();
        let [a, b, a_scales, b_scales, bias] = [a.bytes, b.bytes, a.scales, b.scales, bias].map(|bytes| {
            let allocation = memory.allocate(bytes.len().next_multiple_of(32) as u64).unwrap();
            allocation.write(0, &bytes).unwrap();
            allocation
        });
        let c = memory.allocate(expected.len() as u64).unwrap();
        let scalars = [m, n, k, 4 + usize::from(is_fp4), if is_transposed { TRANSPOSED } else { PLAIN }];
        let rest = [a_scales.address(), b_scales.address(), if has_bias { bias.address() } else { 0 }, to_ub.into()];
        let slots =
            [&[a.address(), b.address(), c.address()][..], &scalars.map(|scalar| scalar as u64), &rest].concat();
        let report = Launch::new(&CATLASS, &memory, soc(), 1, &slots).run();
        let report = report.unwrap_or_else(|error| panic!("{shape:?}, variant {variant}: {error}"));
        assert_eq!(report.warnings(), [], "{shape:?}, variant {variant}");
        let mut found = vec![0; expected.len()];
        c.read(0, &mut found).unwrap();
        assert!(found == expected, "{shape:?}, variant {variant}: wrong result");
    }
}
