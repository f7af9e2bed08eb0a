//! Lays out UB for the epilogue. Offsets are linear in the chunk size, which is settled last, as large as fits.

use gemm_dsl::ElementType;

use crate::blueprint::cpp_type;
use crate::ir::{Code, Ring};

/// The f32 elements of one vector repeat.
pub(super) const LANES: u64 = 64;
pub(super) const MAX_WIDTH: u64 = 256;
pub(super) const MAX_HEIGHT: u64 = 64;
/// Larger chunks gain nothing, and leave less to overlap.
const MAX_CHUNK: u64 = 8192;

/// How much of a chunk a value varies over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spread {
    Full,
    OneRow,
    /// One 32-byte block of equal values for each row.
    OneColumn,
}

impl Spread {
    pub fn join(self, other: Self) -> Self {
        if self == other { self } else { Self::Full }
    }

    /// The C++ for the number of elements in use.
    pub fn count(self) -> &'static str {
        match self {
            Self::Full => "count",
            Self::OneRow => "width",
            Self::OneColumn => "8 * rows",
        }
    }

    pub fn enumerator(self) -> &'static str {
        match self {
            Self::Full => "Spread::FULL",
            Self::OneRow => "Spread::ONE_ROW",
            Self::OneColumn => "Spread::ONE_COLUMN",
        }
    }

    fn size(self, element: ElementType) -> Size {
        let bytes = element.size() as u64;
        match self {
            Self::Full => Size { per_element: bytes, fixed: 0 },
            Self::OneRow => Size { per_element: 0, fixed: MAX_WIDTH * bytes },
            Self::OneColumn => Size { per_element: 0, fixed: MAX_HEIGHT * 32 },
        }
    }
}

/// A tensor in UB.
#[derive(Clone, Debug)]
pub(super) struct Buffer {
    pub name: String,
    pub element: ElementType,
    pub spread: Spread,
    /// Whether it returns to the pool after its last use.
    pub pooled: bool,
}

#[derive(Clone, Copy, Default)]
struct Size {
    per_element: u64,
    fixed: u64,
}

impl Size {
    fn text(self) -> String {
        match (self.per_element, self.fixed) {
            (0, fixed) => fixed.to_string(),
            (per_element, 0) => format!("{per_element} * CHUNK"),
            (per_element, fixed) => format!("{per_element} * CHUNK + {fixed}"),
        }
    }
}

pub(super) struct Scratch {
    /// What the epilogue computes in.
    pub element: ElementType,
    used: Size,
    free: Vec<Buffer>,
    pooled: usize,
    /// Of the buffers that belong to no ring.
    pub declarations: Code,
}

impl Scratch {
    pub fn new(element: ElementType) -> Self {
        Self { element, used: Size::default(), free: Vec::new(), pooled: 0, declarations: Code::default() }
    }

    /// The elements in a chunk, once all buffers are known.
    pub fn chunk(&self, capacity: u64) -> u64 {
        let chunk = (capacity.saturating_sub(self.used.fixed) / self.used.per_element).min(MAX_CHUNK);
        assert!(chunk >= MAX_WIDTH, "the limits on terms and arguments leave room for one row");
        chunk / MAX_WIDTH * MAX_WIDTH
    }

    /// Declares the current stage of a buffer that `ring` guards.
    pub fn staged(&mut self, code: &mut Code, ring: &Ring, name: &str, element: ElementType, spread: Spread) -> Buffer {
        let size = spread.size(element);
        let offset = ring.using(&self.reserve(size, 2), &size.text());
        declare(code, name, element, &offset);
        Buffer { name: name.into(), element, spread, pooled: false }
    }

    /// `count` buffers in a row, for one purpose only.
    pub fn dedicated(&mut self, name: &str, element: ElementType, spread: Spread, count: u64) -> Buffer {
        let offset = self.reserve(spread.size(element), count);
        declare(&mut self.declarations, name, element, &offset);
        Buffer { name: name.into(), element, spread, pooled: false }
    }

    pub fn take(&mut self, spread: Spread) -> Buffer {
        self.take_as(self.element, spread)
    }

    pub fn take_as(&mut self, element: ElementType, spread: Spread) -> Buffer {
        if let Some(index) = self.free.iter().rposition(|buffer| (buffer.element, buffer.spread) == (element, spread)) {
            return self.free.remove(index);
        }
        let kind = match spread {
            Spread::Full => "work",
            Spread::OneRow => "rowWork",
            Spread::OneColumn => "columnWork",
        };
        self.pooled += 1;
        Buffer { pooled: true, ..self.dedicated(&format!("{kind}{}", self.pooled), element, spread, 1) }
    }

    pub fn give_back(&mut self, buffer: &Buffer) {
        if buffer.pooled {
            self.free.push(buffer.clone());
        }
    }

    fn reserve(&mut self, size: Size, count: u64) -> String {
        let offset = self.used.text();
        self.used.per_element += count * size.per_element;
        self.used.fixed += count * size.fixed;
        offset
    }
}

fn declare(code: &mut Code, name: &str, element: ElementType, offset: &str) {
    let element = cpp_type(element);
    put!(code, "const LocalTensor<{element}> {name} = At<{element}>(ub, {offset})");
}
