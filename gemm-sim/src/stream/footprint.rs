//! The bytes that each instruction reads and writes. Bounds checks, race checks and values all go by these.

use super::instruction::*;
use crate::Region;
use crate::arch::LeftLayout;
use crate::hardware::{BLOCK, FRACTAL, L0C_FRACTAL, Space};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Use {
    Read,
    Write,
    /// An atomic add, which commutes with others.
    Add,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub space: Space,
    pub region: Region,
    pub usage: Use,
}

impl Op {
    /// Visits everything that the instruction touches, reads first.
    #[inline]
    pub fn accesses(&self, mut visit: impl FnMut(Access)) {
        let mut touch = |usage, space, region| visit(Access { space, region, usage });
        let store = |atomic| if atomic { Use::Add } else { Use::Write };
        let scalar = |tensor: &Tensor| Region::contiguous(tensor.address, tensor.element.bytes());
        match self {
            Self::ScalarRead(src) => touch(Use::Read, src.space, scalar(src)),
            Self::ScalarWrite { dst, .. } => touch(Use::Write, dst.space, scalar(dst)),
            Self::Copy(copy) => {
                touch(Use::Read, copy.src.space, copy.source());
                touch(store(copy.atomic), copy.dst.space, copy.destination());
            }
            Self::Nd2Nz(copy) => {
                (0..copy.matrices).for_each(|matrix| touch(Use::Read, Space::Gm, copy.source(matrix)));
                copy.destinations(|region| touch(Use::Write, Space::L1, region));
            }
            Self::Fill(fill) => touch(Use::Write, fill.dst.space, fill.destination()),
            Self::Load2d(load) => {
                touch(Use::Read, load.src.space, load.source());
                (0..load.fractals).for_each(|half| touch(Use::Write, load.dst.space, load.destination(half)));
            }
            Self::Load3d(load) => {
                touch(Use::Read, Space::L1, load.source());
                touch(Use::Write, load.dst.space, load.destination());
            }
            Self::Mmad(mmad) => {
                touch(Use::Read, Space::L0A, mmad.left());
                touch(Use::Read, Space::L0B, mmad.right());
                if let Initial::Bias(address) = mmad.initial {
                    touch(Use::Read, Space::Bt, Region::contiguous(address, 4 * mmad.n));
                }
                touch(Use::Write, Space::L0C, mmad.destination());
            }
            Self::Fixpipe(fixpipe) => {
                touch(Use::Read, Space::L0C, fixpipe.source());
                if let Scale::PerColumn(address) = fixpipe.scale {
                    touch(Use::Read, Space::L1, Region::contiguous(address, 8 * fixpipe.n));
                }
                touch(store(fixpipe.atomic), Space::Gm, fixpipe.destination());
            }
            Self::Vector(vector) => {
                for source in &vector.sources[..vector.function.arity()] {
                    vector.regions(source, |region| touch(Use::Read, Space::Ub, region));
                }
                vector.regions(&vector.dst, |region| touch(Use::Write, Space::Ub, region));
            }
            Self::Brcb(brcb) => {
                touch(Use::Read, Space::Ub, brcb.source());
                brcb.destinations(|region| touch(Use::Write, Space::Ub, region));
            }
            Self::ReduceMax(reduce) => {
                reduce.src.regions(0, reduce.repeats, reduce.lanes, |region| touch(Use::Read, Space::Ub, region));
                touch(Use::Write, Space::Ub, reduce.destination());
            }
            Self::SetFlag(_) | Self::WaitFlag(_) | Self::Barrier | Self::BarrierAll | Self::Configure => {}
            Self::CrossSet { .. } | Self::CrossWait { .. } | Self::Invalidate(_) => {}
        }
    }
}

impl BlockCopy {
    pub fn source(&self) -> Region {
        Region::strided(self.src.address, self.bytes, self.rows, self.src_stride)
    }

    pub fn destination(&self) -> Region {
        Region::strided(self.dst.address, self.dst_bytes, self.rows, self.dst_stride)
    }
}

impl Nd2Nz {
    pub fn blocks_per_row(&self) -> u64 {
        self.row_bytes.div_ceil(BLOCK)
    }

    pub fn source(&self, matrix: u64) -> Region {
        let start = self.src.address.saturating_add(matrix * self.src_matrix_stride);
        Region::strided(start, self.row_bytes, self.rows, self.src_row_stride)
    }

    /// Each region counts its blocks once, unless the copy overwrites itself.
    pub fn destinations(&self, mut visit: impl FnMut(Region)) {
        for matrix in 0..self.matrices {
            let start = self.dst.address + matrix * self.dst_matrix_stride;
            if self.dst_row_stride == BLOCK || self.rows == 1 {
                visit(Region::strided(start, self.rows * BLOCK, self.blocks_per_row(), self.dst_block_stride));
            } else {
                for block in 0..self.blocks_per_row() {
                    visit(Region::strided(
                        start + block * self.dst_block_stride,
                        BLOCK,
                        self.rows,
                        self.dst_row_stride,
                    ));
                }
            }
        }
    }
}

impl Fill {
    pub fn destination(&self) -> Region {
        Region::strided(self.dst.address, self.bytes, self.rows, self.stride)
    }
}

impl Load2d {
    pub fn source(&self) -> Region {
        Region::strided(self.src.address, self.fractals * FRACTAL, self.repeats, self.src_stride)
    }

    /// The first or second output fractal of every repeat.
    pub fn destination(&self, half: u64) -> Region {
        Region::strided(self.dst.address + half * self.dst_fractal_stride, FRACTAL, self.repeats, self.dst_stride)
    }
}

impl Load3d {
    pub fn source(&self) -> Region {
        let blocks = self.columns.div_ceil(self.src.element.per_block());
        Region::strided(self.src.address, self.rows * BLOCK, blocks, self.src_block_stride)
    }

    pub fn destination(&self) -> Region {
        let c0 = self.src.element.per_block();
        let elements = match (self.dst.space, self.transpose) {
            (Space::L0B, _) => self.rows.next_multiple_of(c0) * self.columns.next_multiple_of(16),
            (_, true) => self.rows.next_multiple_of(16) * self.columns.next_multiple_of(16),
            (_, false) => self.rows.next_multiple_of(16) * self.columns.next_multiple_of(c0),
        };
        Region::contiguous(self.dst.address, self.src.element.bytes_of(elements))
    }
}

impl Mmad {
    /// The blocks that hold one row of A or one column of B.
    pub fn depth_blocks(&self) -> u64 {
        self.k.div_ceil(self.input.element().per_block())
    }

    pub fn left(&self) -> Region {
        match self.left_layout {
            LeftLayout::Flat => Region::contiguous(self.a, self.input.element().bytes_of(self.k)),
            LeftLayout::Fractals { m_stride, k_stride } => {
                let band = (self.depth_blocks() - 1) * u64::from(k_stride) + FRACTAL;
                Region::strided(self.a, band, self.m.div_ceil(16), m_stride.into())
            }
        }
    }

    pub fn right(&self) -> Region {
        Region::contiguous(self.b, self.depth_blocks() * self.n.div_ceil(16) * FRACTAL)
    }

    pub fn destination(&self) -> Region {
        Region::contiguous(self.c, self.m.div_ceil(16) * self.n.div_ceil(16) * L0C_FRACTAL)
    }

    /// From ten fractals up, the hardware orders Mmads that accumulate into one tile.
    pub fn orders_itself(&self) -> bool {
        (self.m / 16) * (self.n / 16) >= 10
    }
}

impl Fixpipe {
    pub fn source(&self) -> Region {
        Region::strided(self.src.address, self.m * 64, self.n.div_ceil(16), self.src_stride)
    }

    pub fn destination(&self) -> Region {
        let size = self.dst.element.bytes();
        if self.fractal {
            Region::strided(self.dst.address, self.m * 16 * size, self.n / 16, self.dst_stride)
        } else {
            Region::strided(self.dst.address, self.n * size, self.m, self.dst_stride)
        }
    }
}

impl Lanes {
    pub fn block_address(&self, repeat: u64, block: u64) -> u64 {
        u64::from(self.address) + repeat * u64::from(self.repeat_stride) + block * u64::from(self.block_stride)
    }

    /// The first `lanes` lanes of `repeats` repeats, from repeat `first` on.
    pub fn regions(&self, first: u64, repeats: u64, lanes: u64, mut visit: impl FnMut(Region)) {
        let bytes = self.element.bytes_of(lanes);
        let mut rows = |block, bytes| {
            visit(Region::strided(self.block_address(first, block), bytes, repeats, self.repeat_stride.into()));
        };
        match u64::from(self.block_stride) {
            BLOCK => rows(0, bytes),
            0 => rows(0, bytes.min(BLOCK)),
            _ => (0..bytes.div_ceil(BLOCK)).for_each(|block| rows(block, BLOCK.min(bytes - block * BLOCK))),
        }
    }
}

impl Vector {
    pub fn lanes_of(&self, repeat: u64) -> u64 {
        if repeat + 1 == self.repeats { self.last_lanes } else { self.lanes }
    }

    pub fn regions(&self, operand: &Lanes, mut visit: impl FnMut(Region)) {
        if self.last_lanes == self.lanes {
            operand.regions(0, self.repeats, self.lanes, visit);
        } else {
            // Only the count form has a short last repeat, and it is dense.
            let count = (self.repeats - 1) * self.lanes + self.last_lanes;
            visit(Region::contiguous(operand.address.into(), operand.element.bytes_of(count)));
        }
    }
}

impl Brcb {
    pub fn source(&self) -> Region {
        Region::contiguous(self.src, self.repeats * 8 * self.dst.element.bytes())
    }

    pub fn destinations(&self, visit: impl FnMut(Region)) {
        self.dst.regions(0, self.repeats, 8 * self.dst.element.per_block(), visit);
    }
}

impl ReduceMax {
    pub fn destination(&self) -> Region {
        Region::strided(self.dst, self.src.element.bytes(), self.repeats, self.dst_stride)
    }
}
