//! Tile shapes.

use std::fmt;

use crate::sealed::Sealed;

/// The m, n and k of a tile, known at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    pub(crate) m: u32,
    pub(crate) n: u32,
    pub(crate) k: u32,
}

impl Tile {
    /// A tile of `m` rows and `n` columns of the result, `k` deep.
    pub const fn new(m: u32, n: u32, k: u32) -> Self {
        Self { m, n, k }
    }

    /// Rows of `a` and `c`.
    pub const fn m(self) -> u32 {
        self.m
    }

    /// Columns of `b` and `c`.
    pub const fn n(self) -> u32 {
        self.n
    }

    /// Columns of `a` and rows of `b`.
    pub const fn k(self) -> u32 {
        self.k
    }
}

impl fmt::Display for Tile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}x{}x{}", self.m, self.n, self.k)
    }
}

/// A tile shape, known at compile time.
pub trait TileShape: Sealed {
    /// This shape as a value.
    const TILE: Tile;
}

/// A tile of `M` rows and `N` columns of the result, `K` deep.
#[derive(Clone, Copy, Debug)]
pub struct GemmShape<const M: u32, const N: u32, const K: u32>;

impl<const M: u32, const N: u32, const K: u32> Sealed for GemmShape<M, N, K> {}

impl<const M: u32, const N: u32, const K: u32> TileShape for GemmShape<M, N, K> {
    const TILE: Tile = Tile::new(M, N, K);
}
