use gemm_dsl::*;

#[derive(Kernel)]
#[kernel(policy = Preload, l1 = GemmShape<128, 256, 512>, stages = 2)]
struct OverflowsL1<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
}

#[derive(Kernel)]
#[kernel(l0 = GemmShape<64, 512, 64>)]
struct OverflowsL0b<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
}

const SIDE: u32 = 256;
type Square = GemmShape<SIDE, SIDE, 32>;

#[derive(Kernel)]
#[kernel(l0 = Square)]
struct OverflowsL0cThroughAnAlias<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
}

#[derive(Kernel)]
#[kernel(l1 = GemmShape<100, 256, 256>)]
struct Unaligned<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
}

fn main() {}
