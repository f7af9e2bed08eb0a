//! Block swizzles: the order in which the tiles of `c` are assigned to cores.

use std::marker::PhantomData;

use crate::Expr;
use crate::expr::{MAX_NODES, Node, Run};
use crate::sealed::Sealed;

/// Which way the bands of an identity swizzle run, known at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Direction {
    /// Bands of rows if m > n, and of columns otherwise.
    Auto,
    /// Bands of tile rows.
    Rows,
    /// Bands of tile columns.
    Columns,
}

/// A swizzle, known at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileOrder {
    offset: u32,
    direction: Direction,
    panel: u32,
    aswt: bool,
    pub(crate) map: Option<TileMap>,
}

/// The expression of a user's swizzle. It has no room for names, since a [`TileOrder`] is passed by value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct TileMap {
    nodes: Run<Node, MAX_NODES>,
    too_large: bool,
}

impl TileMap {
    /// The inputs. The last stands for any name that a swizzle does not have.
    pub(crate) const NAMES: &[&str] = &["tile", "rows", "columns", "unknown"];

    const fn new(expression: &Expr) -> Self {
        let mut map = Self { nodes: Run::empty(Node::FILLER), too_large: expression.terms().too_large };
        for_each!(node in expression.nodes() => {
            let node = match *node {
                Node::Input(name) => Node::Input(match expression.input_name(name).as_bytes() {
                    b"tile" => 0,
                    b"rows" => 1,
                    b"columns" => 2,
                    _ => 3,
                }),
                node => node,
            };
            map.nodes.extend(&[node]);
        });
        map
    }

    const fn expression(&self) -> Expr {
        Expr::from_nodes(self.nodes.as_slice(), Self::NAMES, self.too_large)
    }
}

impl std::fmt::Debug for TileMap {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}", self.expression())
    }
}

impl TileOrder {
    /// See [`AswtSwizzle`].
    pub const ASWT: Self = Self { aswt: true, ..Self::identity(4, Direction::Rows) };

    /// See [`IdentitySwizzle`].
    pub const fn identity(offset: u32, direction: Direction) -> Self {
        Self { offset, direction, panel: 0, aswt: false, map: None }
    }

    /// Your own order: the row and the column of each tile, from [`Expr::TILE`], [`Expr::ROWS`] and [`Expr::COLUMNS`].
    ///
    /// It must reach every tile once, which the simulator checks for each launch.
    ///
    /// ```
    /// use gemm_dsl::{Expr, TileOrder};
    ///
    /// let down_each_column = TileOrder::custom(Expr::TILE % Expr::ROWS, Expr::TILE / Expr::ROWS);
    /// assert!(down_each_column.is_custom());
    /// ```
    pub const fn custom(row: Expr, column: Expr) -> Self {
        Self::from_pair(row.pair(column))
    }

    #[doc(hidden)]
    pub const fn from_pair(pair: Expr) -> Self {
        Self { map: Some(TileMap::new(&pair)), ..Self::identity(1, Direction::Rows) }
    }

    /// Of a custom order. Its inputs 0, 1 and 2 are the tile's number, the rows and the columns.
    #[doc(hidden)]
    pub const fn pair(&self) -> Option<Expr> {
        if let Some(map) = &self.map { Some(map.expression()) } else { None }
    }

    /// Whether this is a [`custom`](Self::custom) order.
    pub const fn is_custom(self) -> bool {
        self.map.is_some()
    }

    /// Cuts the bands after `tiles` tiles and finishes that panel first, so that its operand stays in L2. 0 is no cut.
    pub const fn with_panel(self, tiles: u32) -> Self {
        Self { panel: tiles, ..self }
    }

    /// The width of a band, in tiles.
    pub const fn offset(self) -> u32 {
        self.offset
    }

    /// Which way the bands run.
    pub const fn direction(self) -> Direction {
        self.direction
    }

    /// The length of a band, in tiles; 0 if bands span the matrix.
    pub const fn panel(self) -> u32 {
        self.panel
    }

    /// Whether this is [`AswtSwizzle`].
    pub const fn is_aswt(self) -> bool {
        self.aswt
    }
}

/// Which way the bands of an identity swizzle run, known at compile time.
pub trait BandDirection: Sealed {
    /// This direction as a value.
    const DIRECTION: Direction;
}

markers! {
    BandDirection::DIRECTION: Direction;
    /// Bands of rows if m > n, and of columns otherwise.
    AutoBands => Direction::Auto,
    /// Bands of tile rows.
    RowBands => Direction::Rows,
    /// Bands of tile columns.
    ColumnBands => Direction::Columns,
}

/// A swizzle, known at compile time.
pub trait Swizzle: Sealed {
    /// This swizzle as a value.
    const ORDER: TileOrder;
}

/// Walks bands `OFFSET` tiles wide, back and forth, so that cores at work together share operands.
///
/// For `PANEL`, see [`TileOrder::with_panel`].
#[derive(Clone, Copy, Debug)]
pub struct IdentitySwizzle<const OFFSET: u32 = 3, D = AutoBands, const PANEL: u32 = 0>(PhantomData<D>);

impl<const OFFSET: u32, D: BandDirection, const PANEL: u32> Sealed for IdentitySwizzle<OFFSET, D, PANEL> {}

impl<const OFFSET: u32, D: BandDirection, const PANEL: u32> Swizzle for IdentitySwizzle<OFFSET, D, PANEL> {
    const ORDER: TileOrder = TileOrder::identity(OFFSET, D::DIRECTION).with_panel(PANEL);
}

markers! {
    Swizzle::ORDER: TileOrder;
    /// Walks windows of four tile rows back and forth, and cuts the last round's tiles up among the idle cores.
    AswtSwizzle => TileOrder::ASWT,
}
