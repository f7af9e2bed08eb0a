use gemm_dsl::*;

#[derive(Kernel)]
#[kernel(unit_flag)]
struct UnitFlagOnBytes<'a> {
    a: In<'a, i8>,
    b: In<'a, i8>,
    c: Out<'a, i32>,
}

#[derive(Kernel)]
#[kernel(split_k = 4, stream_k)]
struct TwoWaysToCutK<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
}

#[derive(Kernel)]
#[kernel(stages = 2)]
struct MixedOperands<'a> {
    a: In<'a, f16>,
    b: In<'a, bf16>,
    c: Out<'a, f16>,
}

#[derive(Kernel)]
struct NoResult<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
}

fn main() {}
