//! Norms and quantisation before the product. With an identity for `b`, `c` shows what the cube was given.

use gemm_dsl::{ColumnMajor, In, Kernel, Out, OutPerRow, PerDepth, PolicyKind, Tile, bf16};
use gemm_runtime::check::Problem;
use gemm_runtime::profile::{ProfileOptions, profile};
use gemm_runtime::{Device, Geometry, Result};

use crate::{Rig, numbers};

fn identity(size: usize) -> Vec<f64> {
    (0..size * size).map(|at| f64::from(at / size == at % size)).collect()
}

#[test]
fn a_norms_bias_counts_and_its_squares_do_not_overflow() {
    let rig = Rig::read(
        "prologue = '(a * weight * ((a * a).row_mean() + 1e-6).rsqrt() + bias) / scale'",
        "a = { type = 'f16', quantise = 'i8', dynamic = false }\nb = 'i8'\nc = 'i32'\nweight = { type = 'f16', per = 'depth' }\n\
         bias = { type = 'f16', per = 'depth' }\nscale = { type = 'f32', per = 'launch' }",
    );
    let b = identity(32);
    for (scale, code) in [(1.0 / 64.0, 96.0), (1.0 / 256.0, 127.0), (-1e-9, -128.0)] {
        let inputs: [(_, &[usize], &[f64]); 5] = [
            ("a", &[1, 32], &[300.0]),
            ("b", &[32, 32], &b),
            ("weight", &[32], &[1.0]),
            ("bias", &[32], &[0.5]),
            ("scale", &[], &[scale]),
        ];
        assert_eq!(numbers(&rig.run(&Problem::new(1, 32, 32), &inputs)["c"]), [code; 32]);
    }
}

#[derive(Kernel)]
#[kernel(prologue = a * gamma * ((a * a).row_mean() + eps).rsqrt(), quantise = i8, outputs(squares = (a * a).row_sum()))]
struct NormLinear<'a> {
    a: In<'a, bf16>,
    b: In<'a, i8, ColumnMajor>,
    c: Out<'a, f32>,
    gamma: PerDepth<'a, f32>,
    eps: f32,
    squares: OutPerRow<'a, f32>,
}

#[test]
fn an_f32_weight_keeps_its_bits_on_a_slice_of_a_wider_tensor() -> Result<()> {
    let Rig { stream, kernel } = Rig::new(&NormLinear::SPEC);
    let wide: Vec<_> = (0..3 * 48).map(|at| if at % 48 < 32 { bf16::ONE } else { bf16::NAN }).collect();
    let (weight, ones) = (1.0 + 1.0 / 512.0, identity(32).iter().map(|&x| x as i8).collect::<Vec<_>>());
    let (x, w, gamma) = (stream.upload(&wide)?, stream.upload(&ones)?, stream.upload(&[weight; 32])?);
    let (mut y, mut squares) = (stream.zeros(3 * 32)?, stream.zeros(3)?);
    let (a, b, c) = (x.view(Geometry::new(3, 32).leading(48))?, w.matrix(32, 32)?, y.matrix_mut(3, 32)?);
    stream
        .launch(&kernel, NormLinear { a, b, c, gamma: gamma.per_depth(), eps: 0.0, squares: squares.per_row_mut() })?;
    assert_eq!(stream.download(&y)?, [127.0 * (weight * (1.0_f32 / 127.0)); 96]);
    assert_eq!(stream.download(&squares)?, [32.0; 3]);
    Ok(())
}

#[test]
fn each_row_has_its_own_scale_and_a_row_of_zeros_stays_zero() {
    let rig = Rig::read("", "a = { type = 'f32', quantise = 'i8' }\nb = 'i8'\nc = 'f32'");
    let a = [127.0, 0.5, 1.5, -2.5, 0.0, 0.0, 0.0, 0.0, -508.0, 6.0, 1.0, 10.0];
    let outputs = rig.run(&Problem::new(3, 4, 4), &[("a", &[3, 4], &a), ("b", &[4, 4], &identity(4))]);
    assert_eq!(numbers(&outputs["c"]), [127.0, 0.0, 2.0, -2.0, 0.0, 0.0, 0.0, 0.0, -508.0, 8.0, 0.0, 8.0]);
}

#[test]
fn many_waves_meet_every_way_to_share_the_tiles() {
    let small = NormLinear::SPEC.with_l1(Tile::new(16, 32, 32)).with_policy(PolicyKind::Preload);
    let whole_rows = small.with_epilogue(gemm_dsl::Expr::ACC - gemm_dsl::Expr::ACC.row_mean());
    for spec in [small, small.with_a_stages(4), small.with_stream_k(true), small.with_split_k(2), whole_rows] {
        let rig = Rig::new(&spec);
        for (shape, blocks) in [("1500x40x33", 1), ("900x70x70", 3), ("700x8x5", 20)] {
            rig.check(&shape.parse().unwrap(), blocks);
        }
    }
}

#[test]
fn a_row_is_prepared_once_however_many_tiles_read_it() -> Result<()> {
    let device = Device::simulator()?;
    let instructions = |spec, n| -> Result<u64> {
        let options = ProfileOptions::new().blocks(Some(2));
        Ok(profile(&device.load(&spec)?, &Problem::new(128, n, 1024), options)?.estimate().instructions())
    };
    let dearer = NormLinear::SPEC.with_prologue(NormLinear::SPEC.prologue().unwrap().abs());
    let extra = |n| Ok::<_, gemm_runtime::Error>(instructions(dearer, n)? - instructions(NormLinear::SPEC, n)?);
    assert!(extra(256)? > 0 && extra(256)? == extra(4096)?);
    Ok(())
}
