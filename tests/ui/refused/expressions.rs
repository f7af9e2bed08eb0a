use gemm_dsl::*;

#[derive(Kernel)]
#[kernel(epilogue = if acc > 0.0 { acc })]
struct NoElse<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
}

#[derive(Kernel)]
#[kernel(epilogue = acc * (acc > 0.0))]
struct ConditionAsNumber<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
}

#[derive(Kernel)]
#[kernel(epilogue = if acc - 1.0 { acc } else { 0.0 })]
struct NumberAsCondition<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
}

#[derive(Kernel)]
#[kernel(epilogue = (acc * gamma).relu())]
struct DepthAfterTheProduct<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
    gamma: PerDepth<'a, f32>,
}

#[derive(Kernel)]
#[kernel(epilogue = acc / acc.row_sum())]
struct RowsOfAColumnMajorResult<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16, ColumnMajor>,
}

#[derive(Kernel)]
#[kernel(outputs(norm = 2.0 * acc.abs()))]
struct NotReduced<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
    norm: OutPerRow<'a, f32>,
}

#[derive(Kernel)]
#[kernel(epilogue = acc.relu())]
struct NoExpression<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
    pre: Out<'a, f32>,
}

#[derive(Kernel)]
#[kernel(swizzle = |tile, rows, columns| (tile.sqrt(), tile % columns))]
struct FloatInASwizzle<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
}

fn main() {}
