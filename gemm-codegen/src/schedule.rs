//! The part of a kernel that cuts problems into tiles, orders them and deals them to cores.

use askama::Template;
use gemm_dsl::{Direction, TileOrder};

use crate::blueprint::{Blueprint, Dealing, TileText};

#[derive(Template)]
#[template(path = "tiles.cpp", escape = "none")]
struct Tiles {
    dealing: Dealing,
    order: TileOrder,
    tile: TileText,
    splits: &'static str,
    run_time: bool,
    has_waves: bool,
}

impl Tiles {
    fn source(&self) -> &'static str {
        if self.has_waves { "Slices" } else { "Problems" }
    }

    fn cuts_k(&self) -> bool {
        matches!(self.dealing, Dealing::Split | Dealing::Stream)
    }

    fn has_tail(&self) -> bool {
        matches!(self.dealing, Dealing::Stream | Dealing::Pieces)
    }

    fn counts_tiles(&self) -> bool {
        self.has_tail() || self.dealing == Dealing::Runs
    }
}

pub(crate) fn text(kernel: &Blueprint) -> String {
    Tiles {
        dealing: kernel.dealing(),
        order: kernel.order(),
        tile: kernel.tile(),
        splits: kernel.splits_text(),
        run_time: kernel.run_time_tiles,
        has_waves: kernel.has_waves(),
    }
    .to_string()
}
