//! One operand's path from GM to L0, as C++ expressions.
//!
//! An operand has k along one axis and lanes (m for `a`, n for `b`) along the other. L1 keeps its stored orientation,
//! as strips of C0 contiguous elements.

use gemm_dsl::internal::Feed;

use crate::blueprint::{Blueprint, Side};

#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    kernel: &'a Blueprint,
    pub side: Side,
}

impl<'a> Operand<'a> {
    pub fn new(kernel: &'a Blueprint, side: Side) -> Self {
        Self { kernel, side }
    }

    /// The operands bound for L0A and for L0B.
    pub fn left_and_right(kernel: &'a Blueprint) -> [Self; 2] {
        let (left, right) = kernel.c().layout().stored(Side::A, Side::B);
        [Self::new(kernel, left), Self::new(kernel, right)]
    }

    pub fn goes_to_l0b(&self) -> bool {
        self.side == Self::left_and_right(self.kernel)[1].side
    }

    pub fn feed(&self) -> Feed {
        self.side.pick(self.kernel.pipeline.a, self.kernel.pipeline.b)
    }

    /// Whether one L1 stage may span several steps of the tile's k.
    pub fn is_deep(&self) -> bool {
        self.feed().depth > self.kernel.pipeline.l1.k() || self.kernel.has_run_time_depths()
    }

    pub fn is_resident(&self) -> bool {
        self.kernel.resident() == Some(self.side)
    }

    /// Whether k is the contiguous axis. If not, the load into L0 transposes.
    pub fn has_contiguous_k(&self) -> bool {
        self.kernel.cube_layout(self.side).is_transposed() == (self.side == Side::B)
    }

    /// How much of k one L1 stage holds.
    pub fn depth(&self) -> &'static str {
        match self.is_deep() {
            true if self.kernel.run_time_tiles => self.side.pick("p.depthA", "p.depthB"),
            true => self.side.pick("DEPTH_A", "DEPTH_B"),
            false => self.kernel.tile().k,
        }
    }

    /// How many lanes one L1 stage holds.
    pub fn width(&self) -> &'static str {
        self.side.pick(self.kernel.tile().m, self.kernel.tile().n)
    }

    /// The rows from one strip in L1 to the next.
    pub fn pitch(&self) -> &'static str {
        if self.has_contiguous_k() { self.width() } else { self.depth() }
    }

    /// The members of a `Tile` that hold the first lane and the number of lanes.
    pub fn tile_members(&self) -> (&'static str, &'static str) {
        self.side.pick(("row", "rows"), ("column", "columns"))
    }

    /// The variable that holds the bytes of one L1 stage.
    pub fn stage_bytes(&self) -> &'static str {
        self.side.pick("aBytes", "bBytes")
    }

    /// The element at which (`lane`, `k`) starts in an L1 stage. Both are on a fractal's edge.
    pub fn offset_in_l1(&self, lane: Option<&str>, k: &str) -> String {
        let (per_lane, per_k) = if self.has_contiguous_k() { ("C0", self.pitch()) } else { (self.pitch(), "C0") };
        lane.map_or(String::new(), |lane| format!("{lane} * {per_lane} + ")) + &format!("{k} * {per_k}")
    }
}
