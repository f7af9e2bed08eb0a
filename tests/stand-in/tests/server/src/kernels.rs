use gemm_dsl::{In, Kernel, Out, PerRow, SpecError, Tile, TuningTable};

#[derive(Kernel)]
pub struct Gemm<'a> {
    pub a: In<'a, f32>,
    pub b: In<'a, f32>,
    pub c: Out<'a, f32>,
}

#[derive(Kernel)]
#[kernel(epilogue = acc * scale)]
pub struct Scaled<'a> {
    pub a: In<'a, f32>,
    pub b: In<'a, f32>,
    pub c: Out<'a, f32>,
    pub scale: PerRow<'a, f32>,
}

pub fn table() -> Result<TuningTable, SpecError> {
    TuningTable::new(Gemm::SPEC).with_entry([8, 64, 64], Gemm::SPEC.with_l1(Tile::new(16, 16, 64)))
}
