use gemm_dsl::*;

#[derive(Kernel)]
#[kernel(epilogue = (acc + bais).relu())]
struct UnknownName<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
    bias: PerColumn<'a, f32>,
}

#[derive(Kernel)]
#[kernel(epilogue = acc.relu())]
struct UnusedField<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
    bias: PerColumn<'a, f32>,
}

#[derive(Kernel)]
#[kernel(epilogue = acc.mish())]
struct UnknownFunction<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
}

#[derive(Kernel)]
#[kernel(epilogue = acc + c)]
struct ReadsAPlainOutput<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
}

fn main() {}
