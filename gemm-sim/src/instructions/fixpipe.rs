//! Fixpipe, and DataCopy from L0C: 16-column strips to GM, L1 or UB. `fixpipe_rules` decodes it, and what happens to the
//! values on the way is in `quantise`.

use super::cube_registers::Matrices;
use super::mmad::UnitFlag;
use super::quantise::{Converter, Scale};
use super::{Cost, DataOp, Tensor, Use};
use crate::Region;
use crate::arch::Timing;
use crate::hardware::Space;
use crate::report::Checked;
use crate::timing::Transfer;
use crate::values::{Data, Overflow, local};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Fixpipe {
    pub dst: Tensor,
    pub src: Tensor,
    pub m: u64,
    pub n: u64,
    /// From one 16-column strip to the next.
    pub(super) src_stride: u64,
    /// From one of the layout's rows, columns or strips to the next.
    pub(super) dst_stride: u64,
    pub(super) layout: Layout,
    pub(super) split: Option<Split>,
    pub(super) matrices: Matrices,
    pub(super) scale: Scale,
    /// Whether a scale's word may ask for a shift.
    pub(super) may_shift: bool,
    pub relu: bool,
    pub unit_flag: UnitFlag,
    pub(super) atomic: bool,
    pub overflow: Overflow,
    /// It was called as Fixpipe, not as DataCopy.
    pub(super) wrapped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    Rows,
    Columns,
    /// NZ, with so many columns in a strip.
    Strips(u8),
}

/// How the result is halved between two UBs. Each half starts at the same address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Split {
    Rows,
    Columns,
}

/// Some of one matrix, whose output is one region.
#[derive(Clone, Copy)]
struct Part {
    src: u64,
    space: Space,
    dst: u64,
    first_column: u64,
    m: u64,
    n: u64,
    /// The columns that lie side by side in the output.
    width: u64,
}

impl Fixpipe {
    /// All that it reads, unless there are several matrices that do not lie [`in_line`](Self::in_line).
    pub fn source(&self) -> Region {
        let (strips, matrices) = (self.n.div_ceil(16), u64::from(self.matrices.count));
        let stride = if strips == 1 { self.matrices.src_stride.into() } else { self.src_stride };
        Region::strided(self.src.address, self.m * 64, strips * matrices, stride)
    }

    pub(super) fn in_line(&self) -> bool {
        let strips = self.n.div_ceil(16);
        self.matrices.count == 1 || strips == 1 || u64::from(self.matrices.src_stride) == strips * self.src_stride
    }

    /// The first matrix, or the half of it that goes to the first UB.
    fn first_part(&self) -> Part {
        let (m, n) = match self.split {
            None => (self.m, self.n),
            Some(Split::Rows) => (self.m / 2, self.n),
            Some(Split::Columns) => (self.m, self.n / 2),
        };
        let width = match self.layout {
            Layout::Rows => n,
            Layout::Columns => 1,
            Layout::Strips(width) => width.into(),
        };
        Part { src: self.src.address, space: self.dst.space, dst: self.dst.address, first_column: 0, m, n, width }
    }

    #[inline]
    fn parts(&self) -> impl Iterator<Item = Part> {
        let first = self.first_part();
        // 8-bit strips are 32 wide, but for an odd 16 columns at the end.
        let (whole, odd) = (first.n - first.n % first.width, first.n % first.width);
        let Matrices { count, src_stride, dst_stride } = self.matrices;
        let matrices = (0..u64::from(count)).map(move |matrix| Part {
            src: first.src + matrix * u64::from(src_stride),
            dst: first.dst.saturating_add(matrix * self.dst.element.bytes_of(dst_stride.into())),
            n: whole,
            ..first
        });
        let last = Part {
            src: first.src + whole / 16 * self.src_stride,
            dst: first.dst.saturating_add(whole / first.width * self.dst_stride),
            first_column: whole,
            n: odd,
            width: odd,
            ..first
        };
        let second_half = move |part: Part| {
            let skipped = if self.split? == Split::Rows { first.m * 64 } else { first.n / 16 * self.src_stride };
            Some(Part { src: part.src + skipped, space: Space::SecondUb, ..part })
        };
        let parts = matrices.chain([last]).filter(|part| part.n > 0);
        parts.flat_map(move |part| [Some(part), second_half(part)]).flatten()
    }

    /// The runs of a part's output, and the bytes of each.
    fn runs(&self, part: &Part) -> (u64, u64) {
        let line = self.dst.element.bytes_of(part.width);
        if self.layout == Layout::Rows { (part.m, line) } else { (part.n.div_ceil(part.width), part.m * line) }
    }

    /// The bytes of a row or column of the output, if it is not NZ.
    pub(super) fn line_bytes(&self) -> u64 {
        self.runs(&self.first_part()).1
    }

    fn destination(&self, part: &Part) -> Region {
        let (runs, bytes) = self.runs(part);
        Region::strided(part.dst, bytes, runs, self.dst_stride)
    }

    pub(super) fn overwrites_itself(&self) -> bool {
        let (runs, bytes) = self.runs(&self.first_part());
        if runs > 1 && self.dst_stride < bytes {
            return true;
        }
        // The parts are evenly spaced, so if any two meet then the first meets one.
        let mut regions = self.parts().filter(|part| part.space == self.dst.space).map(|part| self.destination(&part));
        regions.next().is_some_and(|first| regions.any(|other| first.overlap(&other).is_some()))
    }

    fn store(&self, part: &Part, converter: &mut Converter, data: &mut Data<'_>) -> Checked {
        let (size, region, to_gm) = (self.dst.element.bytes(), self.destination(part), part.space == Space::Gm);
        let address = |row: u64, column: u64| match self.layout {
            Layout::Rows => part.dst + row * self.dst_stride + column * size,
            Layout::Columns | Layout::Strips(_) => {
                part.dst + column / part.width * self.dst_stride + (row * part.width + column % part.width) * size
            }
        };
        let (mut values, mut dirt) = (vec![0u32; part.n as usize], Vec::new());
        // Converted first, so that other cores are not locked out of the allocation meanwhile.
        let mut tile = Vec::with_capacity((part.m * part.n * size) as usize);
        for row in 0..part.m {
            for (strip, values) in (0..).zip(values.chunks_mut(16)) {
                let from = local::offset(Space::L0C, part.src + strip * self.src_stride + row * 64);
                values.copy_from_slice(bytemuck::cast_slice(&data.local.bytes[from..from + 4 * values.len()]));
                if data.local.first_dirty(from, 4 * values.len()).is_none() {
                    continue;
                }
                for lane in (0..values.len()).filter(|lane| data.local.element(from + 4 * lane, 4).is_none()) {
                    let column = 16 * strip + lane as u64;
                    let at = address(row, column);
                    if to_gm && !data.gm.takes_dirt(region, self.atomic) {
                        return Err(data.gm.dirty_store(self.name(), row, part.first_column + column, at));
                    }
                    dirt.push(at..at + size);
                    // Whatever it holds must not count as an overflow.
                    values[lane] = 0;
                }
            }
            converter.append(&mut values, part.first_column as usize, &mut tile)?;
        }
        let pieces = (0..).zip(tile.chunks((part.n * size) as usize)).flat_map(|(row, bytes)| {
            let strips = (0..).zip(bytes.chunks((part.width * size) as usize));
            strips.map(move |(strip, piece)| (address(row, part.width * strip), piece))
        });
        if to_gm {
            return data.gm.store(region, pieces, self.atomic.then_some((self.dst.element, self.overflow)), dirt);
        }
        let on_chip = |address| local::offset(part.space, address);
        for (address, bytes) in pieces {
            let range = on_chip(address)..on_chip(address) + bytes.len();
            data.local.bytes[range.clone()].copy_from_slice(bytes);
            data.local.mark(range, true);
        }
        dirt.into_iter().for_each(|run| data.local.mark(on_chip(run.start)..on_chip(run.end), false));
        Ok(())
    }
}

impl DataOp for Fixpipe {
    fn name(&self) -> &'static str {
        if self.wrapped { "Fixpipe" } else { "DataCopy" }
    }

    #[inline]
    fn accesses(&self, mut touch: impl FnMut(Use, Space, Region)) {
        for Part { src, m, n, .. } in self.parts() {
            touch(Use::Read, Space::L0C, Region::strided(src, m * 64, n.div_ceil(16), self.src_stride));
        }
        if let Scale::PerColumn(space, address) = self.scale {
            touch(Use::Read, space, Region::contiguous(address, 8 * self.n));
        }
        self.parts().for_each(|part| touch(Use::store(self.atomic), part.space, self.destination(&part)));
    }

    fn execute(&self, data: &mut Data<'_>) -> Checked {
        let mut converter = Converter::new(self, data.local)?;
        self.parts().try_for_each(|part| self.store(&part, &mut converter, data))?;
        data.local.warning = converter.warning();
        Ok(())
    }

    #[inline]
    fn cost(&self, timing: &Timing) -> Cost {
        let first = self.first_part();
        if first.space != Space::Gm {
            // The halves of a split go side by side.
            let bytes = self.dst.element.bytes_of(first.m * first.n) * u64::from(self.matrices.count);
            return Cost::Cycles(timing.cycles_into(first.space, bytes));
        }
        let whole = Part { n: self.n.next_multiple_of(first.width), ..first };
        Cost::Write(Transfer {
            matrices: self.matrices.count.into(),
            matrix_stride: self.dst.element.bytes_of(self.matrices.dst_stride.into()),
            ..Transfer::new(self.destination(&whole), &self.dst, self.atomic)
        })
    }
}
