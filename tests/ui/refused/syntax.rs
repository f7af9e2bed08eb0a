use gemm_dsl::*;

#[derive(Kernel)]
#[kernel(swizle = AswtSwizzle)]
struct Misspelt<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
}

#[derive(Kernel)]
#[kernel(stages = 2, stages = 3)]
struct Twice<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
}

#[derive(Kernel)]
#[kernel(l1)]
struct NoValue<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
}

#[derive(Kernel)]
struct Generic<'a, T: Element> {
    a: In<'a, T>,
    b: In<'a, T>,
    c: Out<'a, T>,
}

#[derive(Kernel)]
#[kernel(l1 = GemmShape<M, 256, 256>)]
struct ConstGeneric<'a, const M: u32> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
}

#[derive(Kernel)]
struct Unnamed<'a>(In<'a, f16>, In<'a, f16>, Out<'a, f16>);

#[derive(Kernel)]
#[kernel(epilogue = acc % 2)]
struct UnknownOperator<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
}

#[derive(Kernel)]
#[kernel(epilogue = acc + 2acc)]
struct MissingOperator<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
}

fn main() {}
