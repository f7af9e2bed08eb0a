use gemm_dsl::*;

#[derive(Kernel)]
#[kernel(epilogue = acc + bias)]
struct HostSlice<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
    bias: &'a [f32],
}

fn main() {}
