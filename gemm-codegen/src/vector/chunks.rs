//! Deals the chunks of a stored matrix to vector cores.
//!
//! Inside the loop a chunk has `rows` x `columns` elements from (`top`, `left`), and its rows lie `width` apart in UB.

use crate::ir::Code;

pub(super) const CREW: &str = "
// Vector cores that share some work. `turn` is this core's next chunk, and carries over from one matrix to the next.
struct Crew {
    uint64_t size;
    uint64_t turn;
};
";

/// The C++ for the limits on a chunk.
pub(super) struct Chunks<'a> {
    pub elements: &'a str,
    pub max_width: &'a str,
    pub max_height: &'a str,
    /// What the width is a multiple of, so that every row starts on a block in every element type.
    pub width_unit: &'a str,
    /// The rows that the crew works on at about this time. Chunks get lower until every core has one.
    pub shared_rows: &'a str,
}

impl Chunks<'_> {
    /// Covers `outer` x `inner` elements, chunk by chunk.
    pub fn each(&self, code: &mut Code, body: impl FnOnce(&mut Code)) {
        self.define_width(code);
        define!(code, "across", "DivideUp(inner, width)");
        self.deal(code, &format!("{} * across", self.shared_rows), " * across", |code| {
            define!(code, "top", "crew.turn / across * height");
            define!(code, "left", "crew.turn % across * width");
            define!(code, "rows", "MinOf(height, outer - top)");
            define!(code, "columns", "MinOf(width, inner - left)");
            body(code);
        });
    }

    /// Covers the matrix in bands of whole rows. [`Chunks::across_band`] then walks one band.
    pub fn each_band(&self, code: &mut Code, body: impl FnOnce(&mut Code)) {
        self.define_width(code);
        self.deal(code, self.shared_rows, "", |code| {
            define!(code, "top", "crew.turn * height");
            define!(code, "rows", "MinOf(height, outer - top)");
            body(code);
        });
    }

    pub fn across_band(code: &mut Code, body: impl FnOnce(&mut Code)) {
        code.count("left", "inner", "width", |code| {
            define!(code, "columns", "MinOf(width, inner - left)");
            body(code);
        });
    }

    fn define_width(&self, code: &mut Code) {
        define!(code, "width", "MinOf(RoundUpTo(inner, {}), {})", self.width_unit, self.max_width);
    }

    fn deal(&self, code: &mut Code, shared: &str, per_band: &str, body: impl FnOnce(&mut Code)) {
        let Self { elements, max_height, .. } = self;
        define!(code, "height", "MinOf(MinOf({elements} / width, {max_height}), DivideUp({shared}, crew.size))");
        define!(code, "chunks", "DivideUp(outer, height){per_band}");
        code.repeat("for (; crew.turn < chunks; crew.turn += crew.size)", body);
        put!(code, "crew.turn -= chunks");
    }
}
