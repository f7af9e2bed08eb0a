//! Deals the chunks of a stored matrix to vector cores.

use gemm_dsl::internal::Number;

use crate::ir::{Block, CoreQuery, Function, Index, Kind, Layout, Object, Pointer, Record, View};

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

    pub fn declare(code: &mut Block, name: &str, size: Index, place: CoreQuery) -> Self {
        let group = Self(code.object(name, CORE_GROUP));
        code.set(group.size(), size);
        code.set(group.turn(), Index::from(place));
        group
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
    /// The rows that the cores work on at about this time. Chunks get lower until every core has one.
    pub shared_rows: Index,
}

impl Chunks {
    /// Covers the matrix, chunk by chunk.
    pub fn each(&self, code: &mut Block, body: impl FnOnce(&mut Block)) {
        let (width, turn) = (self.define_width(code), self.cores.turn());
        let across = code.define("across", self.inner.div_ceil(width));
        self.deal(code, across, |code| {
            let left = code.define("left", turn % across * width);
            self.define_columns(code, left);
            body(code);
        });
    }

    /// Covers the matrix in bands of whole rows. [`Chunks::across_band`] then walks one band.
    pub fn each_band(&self, code: &mut Block, body: impl FnOnce(&mut Block)) {
        self.define_width(code);
        self.deal(code, 1.into(), body);
    }

    pub fn across_band(&self, code: &mut Block, body: impl FnOnce(&mut Block)) {
        code.count_by("left", self.inner, Chunk::current().width, |code, left| {
            self.define_columns(code, left);
            body(code);
        });
    }

    fn define_width(&self, code: &mut Block) -> Index {
        code.define("width", self.inner.round_up(self.width_unit).min(self.max_width))
    }

    fn define_columns(&self, code: &mut Block, left: Index) {
        code.define("columns", Chunk::current().width.min(self.inner - left));
    }

    fn deal(&self, code: &mut Block, across: Index, body: impl FnOnce(&mut Block)) {
        let (turn, size) = (self.cores.turn(), self.cores.size());
        let highest = (self.elements / Chunk::current().width).min(self.max_height);
        let height = code.define("height", highest.min((self.shared_rows * across).div_ceil(size)));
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
