//! Every rule but those of capacity, each broken alone.

use gemm_dsl::ElementType::{Bf16, F16, F32, I8, I32, I64};
use gemm_dsl::LayoutKind::{ColumnMajor, FractalNz};
use gemm_dsl::ListKind::{Counts, Sparse};
use gemm_dsl::PolicyKind::{Auto, Small};
use gemm_dsl::Role::{Groups, In, InList, InOut, Out, PerColumn, PerElement, PerRow, RowScales, Scalar};
use gemm_dsl::{Argument, Direction, Expr, KernelSpec, Operand, Split, Tile, TileOrder};

use crate::gemm;

const HALVES: fn() -> KernelSpec = || gemm(F16, F16);

fn with(spec: KernelSpec, name: &str, role: gemm_dsl::Role, element: gemm_dsl::ElementType) -> KernelSpec {
    spec.with_argument(Argument::new(name, role, element))
}

fn laid_out(spec: KernelSpec, name: &str, layout: gemm_dsl::LayoutKind) -> KernelSpec {
    spec.with_argument(spec.argument(name).unwrap().with_layout(layout))
}

#[track_caller]
fn refused(spec: KernelSpec, subject: &str, words: &str) {
    let error = spec.validate().expect_err(words);
    assert!(error.subject() == subject && error.message().contains(words), "{error:?}");
}

#[test]
fn signatures() {
    let (spec, by_rows) = (HALVES(), Groups(Split::M, Counts));
    refused(KernelSpec::new("empty"), "a", "`a` is missing");
    refused(with(spec, "a", Out, F16), "a", "must be an input matrix");
    refused(with(spec, "c", In, F16), "c", "must be an output matrix");
    refused(with(spec, "d", In, F16), "d", "only `a`, `b` and `c` are plain matrices");
    refused(with(spec, "b", In, Bf16), "b", "`a` is f16 and `b` is bf16");
    refused(gemm(I32, I32), "a", "not i32");
    refused(gemm(F16, I32), "c", "cannot be stored as i32");
    refused(gemm(I8, F16), "c", "takes an epilogue");
    refused(gemm(F32, F16), "c", "takes an epilogue");
    refused(spec.with_hf32(true), "hf32", "`a` is f16");
    refused(laid_out(spec, "a", FractalNz), "a", "only `b` can be fractal-nz");
    refused(laid_out(gemm(F32, F32), "b", FractalNz), "b", "8- and 16-bit");
    refused(with(spec, "b", InList, F16), "b", "add a group list");
    refused(with(spec, "g", by_rows, F32), "g", "i32 or i64");
    refused(with(spec, "g", Groups(Split::K, Sparse), I64), "g", "splits m only");
    refused(with(with(spec, "g", by_rows, I64), "h", by_rows, I64), "h", "not two");
    refused(with(spec, "g", by_rows, I64).with_batched(true), "batched", "not both");
    refused(with(spec, "scales", RowScales, F32), "scales", "row-major i8 `c`");
    refused((0..14).fold(spec, |spec, at| with(spec, &format!("x{at}"), Scalar, F32)), "arguments", "at most 16");
}

#[test]
fn names_are_plain_identifiers() {
    for name in ["", "1st", "_x", "x_", "x__y", "x y", "x*/y", "x\ny", "x\"", "größe", &"x".repeat(65)] {
        refused(HALVES().with_name(name), "name", "not a valid name");
        let error = with(HALVES(), name, Scalar, F32).validate().unwrap_err();
        assert!(error.message().contains("not a valid name"), "{error}");
    }
    refused(with(HALVES(), "acc", Scalar, F32), "acc", "already has a meaning");
}

#[test]
fn epilogues() {
    let (spec, acc, x, gated) = (HALVES(), Expr::ACC, Expr::input("x"), Expr::GATE * Expr::UP);
    refused(spec.with_epilogue(acc + x), "epilogue", "reads `x`, but the kernel has no such argument");
    refused(with(spec, "x", PerRow, F32), "x", "never reads `x`");
    refused(with(spec, "c", InOut, F16), "c", "make it a plain output");
    refused(spec.with_epilogue(acc + Expr::input("c")), "epilogue", "must be an InOut");
    refused(with(spec, "c", InOut, I8).with_epilogue(acc + Expr::input("c")), "c", "an i8 `c` cannot be an InOut");
    refused(spec.with_epilogue(acc + Expr::input("b")), "epilogue", "not an epilogue input");
    refused(spec.with_epilogue(1.0.into()), "epilogue", "never reads `acc`");
    refused(spec.with_epilogue(acc * f32::NAN), "epilogue", "not a finite f32");
    refused(spec.with_epilogue((0..64).fold(acc, |x, _| x.abs())), "epilogue", "more than 64 distinct terms");
    refused(gemm(I8, I32).with_epilogue(acc * 2.0), "epilogue", "an i32 `c` is exact");
    refused(with(spec, "x", Scalar, I32).with_epilogue(acc + x), "x", "must be f16, bf16 or f32");
    refused(with(spec, "x", PerRow, I8).with_epilogue(acc + x), "x", "not i8");
    refused(laid_out(with(spec, "x", PerElement, F16), "x", ColumnMajor).with_epilogue(acc + x), "x", "as `c` is");
    refused(spec.with_gated(Expr::GATE), "gated", "never reads `up`");
    refused(laid_out(spec, "c", ColumnMajor).with_gated(gated), "gated", "row-major `c`");
    let twice = with(spec, "x", PerColumn, F32).with_epilogue(acc + x).with_gated(gated * x);
    refused(twice, "gated", "has the columns of `epilogue` already");
    refused(gemm(F16, F32).with_atomic(true), "atomic", "`acc + c`");
    let atomic = |spec, c| with(spec, "c", InOut, c).with_epilogue(acc + Expr::input("c")).with_atomic(true);
    refused(atomic(spec, F16), "atomic", "an f32 InOut");
    refused(atomic(gemm(I8, I32), F32), "atomic", "an i32 InOut");
}

#[test]
fn schedules() {
    let (spec, by_rows) = (HALVES(), with(HALVES(), "g", Groups(Split::M, Counts), I64));
    refused(spec.with_policy(Small).with_split_k(2), "split_k", "the small policy settles `split_k`");
    refused(spec.with_policy(Small).with_stages(2), "stages", "one stage");
    refused(by_rows.with_policy(Small), "policy", "use auto");
    refused(spec.with_policy(Auto).with_l1(Tile::new(64, 64, 64)), "l1", "the auto policy settles `l1`");
    refused(spec.with_swizzle(TileOrder::identity(0, Direction::Rows)), "swizzle", "from 1 to");
    refused(spec.with_split_k(65), "split_k", "from 1 to 64");
    refused(spec.with_split_k(2).with_stream_k(true), "stream_k", "choose one");
    refused(spec.with_gated(Expr::GATE * Expr::UP).with_stream_k(true), "stream_k", "use split_k");
    refused(spec.with_resident(Operand::A).with_split_k(2), "resident", "holds all of k");
    refused(spec.with_padding(0), "padding", "from 1 to");
    refused(with(by_rows, "b", InList, F16).with_padding(256), "padding", "not lists");
    refused(with(by_rows, "b", InList, I8).with_widen(gemm_dsl::Widening::Once), "widen", "through the ring alone");
}

#[test]
fn pipelines() {
    let (spec, tile) = (HALVES(), Tile::new(64, 64, 64));
    refused(spec.with_stages(0), "stages", "from 1 to 6");
    refused(spec.with_l1(tile).with_a_stages(3).with_b_stages(4), "a_stages", "need 7 event ids");
    refused(spec.with_l1(Tile::new(100, 64, 64)), "l1", "try 96x64x64");
    refused(gemm(I8, I32).with_l1(Tile::new(16, 16, 32)), "l1", "multiples of 16, 32 and 32");
    refused(spec.with_l1(tile).with_l0(Tile::new(64, 128, 64)), "l0", "larger than the L1 tile");
    refused(spec.with_l1(tile).with_a_depth(96), "a_depth", "multiple of the L1 tile's k");
    refused(gemm(I8, I32).with_unit_flag(true), "unit_flag", "i8 kernels");
    refused(spec.with_l1(tile).with_l0c_stages(2).with_unit_flag(true), "unit_flag", "second accumulator");
}

#[test]
fn fixpipe_scales() {
    let scaled = |spec, role| with(spec, "s", role, I64).with_epilogue(Expr::ACC * Expr::input("s"));
    let spec = scaled(gemm(I8, F16), PerColumn);
    assert!(spec.validate().is_ok() && laid_out(scaled(gemm(I8, F16), PerRow), "c", ColumnMajor).validate().is_ok());
    for near_miss in [
        scaled(gemm(I8, Bf16), PerColumn),
        scaled(HALVES(), PerColumn),
        scaled(gemm(I8, F16), PerRow),
        spec.with_epilogue(spec.epilogue().relu()),
        spec.with_epilogue(Expr::ACC + Expr::input("s")),
        with(spec, "x", PerColumn, F32).with_epilogue((Expr::ACC + Expr::input("x")) * Expr::input("s")),
        spec.with_split_k(2),
        spec.with_stream_k(true),
    ] {
        refused(near_miss, "s", "holds Fixpipe's scales");
    }
    refused(scaled(gemm(I8, F16), PerElement), "s", "not i64");
}

#[test]
fn batch_invariance() {
    let spec = HALVES().with_batch_invariant(true);
    refused(spec.with_shuffle_k(true), "shuffle_k", "adds along k in order");
    refused(spec.with_split_k(2), "split_k", "adds along k in order");
    refused(spec.with_stream_k(true), "stream_k", "adds along k in order");
    let biased = with(spec, "bias", PerColumn, F32).with_epilogue(Expr::ACC + Expr::input("bias"));
    refused(biased.with_l1(Tile::new(16, 512, 64)), "l1", "too wide");
    assert!(biased.with_policy(Auto).validate().is_ok());
    assert!(gemm(I8, I32).with_batch_invariant(true).with_split_k(2).validate().is_ok());
}
