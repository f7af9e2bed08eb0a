//! Deals the chunks of a stored matrix to vector cores.

use gemm_dsl::internal::Number;

use super::scratch::Limits;
use crate::ir::{Block, Function, Index, Kind, Layout, Object, Pointer, Record, View};

const CORE_GROUP: &str = "CoreGroup";

/// A variable for vector cores that share some work.
#[derive(Clone, Copy)]
pub(super) struct CoreGroup(pub Object);

impl CoreGroup {
    pub fn record() -> Record {
        let comment = "Vector cores that share some work. `turn` is this core's next chunk, and carries over from one \
                       matrix to the next.";
        let mut record = Record::new(comment, CORE_GROUP);
        record.indices(["size", "turn"]);
        record
    }

    pub fn declare(code: &mut Block, name: &str, size: Index, place: impl Into<Index>) -> Self {
        let group = Self(code.object(name, CORE_GROUP));
        code.set(group.size(), size);
        code.set(group.turn(), place.into());
        group
    }

    /// This core by itself.
    pub fn alone(code: &mut Block) -> Self {
        Self::declare(code, "cores", 1.into(), 0)
    }

    pub fn parameter_of(function: &mut Function) -> Self {
        Self(Object { path: Some(function.changes("cores", Kind::Record(CORE_GROUP))) })
    }

    fn size(self) -> Index {
        self.0.index("size")
    }

    fn turn(self) -> Index {
        self.0.index("turn")
    }
}

/// The variables inside the loop: `rows` x `columns` elements from (`top`, `left`), with rows `width` apart in UB.
#[derive(Clone, Copy)]
pub(super) struct Chunk {
    pub top: Index,
    pub left: Index,
    pub rows: Index,
    pub columns: Index,
    pub width: Index,
}

impl Chunk {
    pub fn current() -> Self {
        let [top, left, rows, columns, width] = ["top", "left", "rows", "columns", "width"].map(Index::named);
        Self { top, left, rows, columns, width }
    }

    /// What gating makes of interleaved columns.
    pub fn halved(self) -> Self {
        Self { left: self.left / 2, columns: self.columns / 2, width: self.width / 2, ..self }
    }

    /// A chunk in UB, with the padding of its rows.
    pub fn padded(self) -> (Layout, [Index; 2]) {
        (Layout::Rows { pitch: self.width }, [self.rows, self.width])
    }

    pub fn extent(self) -> [Index; 2] {
        [self.rows, self.columns]
    }

    /// The chunk, in a matrix in GM.
    pub fn within(self, matrix: Pointer, leading: Index) -> View {
        View::global(matrix + self.top * leading + self.left, Layout::Rows { pitch: leading }, self.extent())
    }
}

/// How a matrix is cut.
pub(super) struct Chunks {
    pub cores: CoreGroup,
    /// The stored rows and columns of the matrix.
    pub outer: Index,
    pub inner: Index,
    /// The most that a chunk may have.
    pub elements: Index,
    pub max_width: Index,
    pub max_height: Index,
    /// What the width is a multiple of, so that every row starts on a block in every element type.
    pub width_unit: Index,
    /// What the height is a multiple of. So is the most that it can be.
    pub height_unit: u64,
    /// The rows that the cores work on at about this time. Chunks get lower until every core has one.
    pub shared_rows: Index,
}

impl Chunks {
    pub fn within_limits(limits: Limits, cores: CoreGroup, [outer, inner]: [Index; 2], shared_rows: Index) -> Self {
        let Limits { elements, width: max_width, height: max_height, least: width_unit, .. } = limits;
        Self { cores, outer, inner, elements, max_width, max_height, width_unit, height_unit: 1, shared_rows }
    }

    /// Covers the matrix, chunk by chunk.
    pub fn each(&self, code: &mut Block, body: impl FnOnce(&mut Block)) {
        let width = code.define("width", self.inner.round_up(self.width_unit).min(self.max_width));
        let across = code.define("across", self.inner.div_ceil(width));
        let highest = (self.elements / width).min(self.max_height);
        let share = (self.shared_rows * across).div_ceil(self.cores.size());
        let height = code.define("height", highest.min(share.div_ceil(self.height_unit) * self.height_unit));
        self.deal(code, [height, across], |code| {
            let left = code.define("left", self.cores.turn() % across * width);
            code.define("columns", width.min(self.inner - left));
            body(code);
        });
    }

    /// Covers the matrix in bands of whole rows, each of which [`across_band`] then walks. Every core gets as many
    /// rows. Chunks are wide before they are high, as an operand that repeats takes an instruction for each row.
    pub fn each_band(&self, code: &mut Block, widest: Index, body: impl FnOnce(&mut Block)) {
        let padded = code.define("padded", self.inner.max(1).round_up(self.width_unit));
        let highest = code.define("highest", (self.elements / padded.min(widest)).min(self.max_height));
        let share = code.define("share", self.shared_rows.div_ceil(self.cores.size()));
        let height = code.define("height", share.div_ceil(share.div_ceil(highest)));
        code.define("width", (self.elements / height / self.width_unit * self.width_unit).min(padded.min(widest)));
        self.deal(code, [height, 1.into()], body);
    }

    fn deal(&self, code: &mut Block, [height, across]: [Index; 2], body: impl FnOnce(&mut Block)) {
        let (turn, size) = (self.cores.turn(), self.cores.size());
        let chunks = code.define("chunks", self.outer.div_ceil(height) * across);
        code.repeat_while(turn.below(chunks), |code| {
            let top = code.define("top", turn / across * height);
            code.define("rows", height.min(self.outer - top));
            body(code);
            code.increase(turn, size);
        });
        code.decrease(turn, chunks);
    }
}

/// Walks the first `length` columns of the current band.
pub(super) fn across_band(code: &mut Block, length: Index, body: impl FnOnce(&mut Block)) {
    let width = Chunk::current().width;
    code.count_by("left", length, width, |code, left| {
        code.define("columns", width.min(length - left));
        body(code);
    });
}
