//! Tiles against the on-chip memories.

use fastrand::Rng;
use gemm_dsl::ElementType::{Bf16, F16, F32, I8, I32};
use gemm_dsl::{Direction, KernelSpec, LayoutKind, PolicyKind, Tile, TileOrder};

use crate::gemm;

#[test]
fn the_defaults_scale_k_with_the_element() {
    for (operands, result, l1_k, l0_k, unit_flag) in
        [(F16, F16, 256, 64, true), (Bf16, F32, 256, 64, true), (F32, F32, 128, 32, true), (I8, I32, 512, 128, false)]
    {
        let spec = gemm(operands, result);
        assert_eq!((spec.l1(), spec.l0()), (Tile::new(128, 256, l1_k), Tile::new(128, 256, l0_k)));
        assert_eq!((spec.policy(), spec.swizzle()), (PolicyKind::Pingpong, TileOrder::identity(3, Direction::Auto)));
        let pipeline = spec.design().unwrap().pipeline;
        assert_eq!(
            (pipeline.a.stages, pipeline.b.stages, pipeline.l0_stages, pipeline.unit_flag),
            (2, 2, 2, unit_flag)
        );
    }
}

#[test]
fn an_overflow_names_the_buffer_both_sizes_and_a_tile() {
    let spec = gemm(F16, F16);
    let transposed = spec.with_argument(spec.argument("c").unwrap().with_layout(LayoutKind::ColumnMajor));
    for (spec, subject, message) in [
        (
            spec.with_l1(Tile::new(128, 256, 512)),
            "l1",
            "2 stages of the L1 tile need 786432 bytes; AtlasA2 has 524288. A tile of 128x256x256 fits",
        ),
        (
            spec.with_l0(Tile::new(64, 512, 64)),
            "l0",
            "2 stages of the L0 tile in L0B need 131072 bytes; AtlasA2 has 65536. A tile of 64x512x32 fits",
        ),
        (
            transposed.with_l0(Tile::new(64, 512, 64)),
            "l0",
            "2 stages of the L0 tile in L0A need 131072 bytes; AtlasA2 has 65536. A tile of 64x512x32 fits",
        ),
        (
            spec.with_l0(Tile::new(256, 256, 32)),
            "l0",
            "1 stage of the accumulator in L0C needs 262144 bytes; AtlasA2 has 131072. A tile of 128x256x32 fits",
        ),
        (
            spec.with_l1(Tile::new(128, 256, 256)).with_l0c_stages(2),
            "l1",
            "2 stages of the accumulator in L0C need 262144 bytes; AtlasA2 has 131072. A tile of 128x128x256 fits",
        ),
    ] {
        let error = spec.validate().unwrap_err();
        assert_eq!((error.subject(), error.message()), (subject, message));
        assert_eq!(KernelSpec::from_toml(&spec.to_toml()).unwrap_err().message(), message);
    }
}

/// The spec with the tile that its error suggests, if it suggests one.
fn advised(spec: &KernelSpec) -> Option<KernelSpec> {
    let error = spec.validate().err()?;
    let (_, tile) = error.message().strip_suffix(" fits")?.split_once("A tile of ")?;
    let sides: Vec<u32> = tile.split('x').map(|side| side.parse().unwrap()).collect();
    let tile = Tile::new(sides[0], sides[1], sides[2]);
    Some(if error.subject() == "l1" { spec.with_l1(tile) } else { spec.with_l0(tile) })
}

#[test]
fn a_suggested_tile_really_fits() {
    let (mut rng, mut followed) = (Rng::with_seed(1), 0);
    for _ in 0..4000 {
        let (operands, result) = rng.choice([(F16, F16), (F32, F32), (I8, I32)]).unwrap();
        let mut spec = gemm(operands, result).with_stages(rng.u32(1..=6));
        spec = spec.with_l0_stages(rng.u32(1..=4)).with_l0c_stages(rng.u32(1..=2));
        for name in ["a", "b", "c"] {
            let layout = if rng.bool() { LayoutKind::RowMajor } else { LayoutKind::ColumnMajor };
            spec = spec.with_argument(spec.argument(name).unwrap().with_layout(layout));
        }
        let [m, n, k] = [(); 3].map(|()| {
            let most = rng.choice([4, 16, 200, 1 << 26]).unwrap();
            32 * rng.u32(1..=most)
        });
        let spec = if rng.bool() { spec.with_l1(Tile::new(m, n, k)) } else { spec.with_l0(Tile::new(m, n, k)) };
        if let Some(mended) = advised(&spec) {
            assert_eq!(mended.validate(), Ok(()), "{:?}\n{}", spec.validate(), spec.to_toml());
            followed += 1;
        }
    }
    assert!(followed > 2000, "{followed}");
}
