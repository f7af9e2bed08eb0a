//! Each mistake fails `cargo check` at its own tokens. `TRYBUILD=overwrite` rewrites the expected text for review.

use gemm_dsl::{In, Kernel, KernelSpec, Out, Tile, f16};

#[rustversion::attr(not(stable(1.95)), ignore = "rustc's own words differ between its versions")]
#[test]
fn mistakes_are_reported_where_they_stand() {
    trybuild::TestCases::new().compile_fail("refused/*.rs");
}

#[test]
fn the_derive_the_builder_and_the_file_use_the_same_words() {
    #[derive(Kernel)]
    struct Gemm<'a> {
        a: In<'a, f16>,
        b: In<'a, f16>,
        c: Out<'a, f16>,
    }
    let tiled = |m, n, k| Gemm::SPEC.with_l0(Tile::new(m, n, k));
    for spec in [Gemm::SPEC.with_l1(Tile::new(128, 256, 512)), tiled(64, 512, 64), tiled(256, 256, 32)] {
        let built = spec.validate().unwrap_err();
        assert!(include_str!("refused/tiles.stderr").contains(built.message()), "{built}");
        assert_eq!(KernelSpec::from_toml(&spec.to_toml()).unwrap_err().message(), built.message());
    }
}
