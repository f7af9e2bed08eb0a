//! The matrix that the 3D load makes of a feature map, which is C1 planes of H x W blocks.
//!
//! It has a row for each place of the filter. Along a row come the planes, in each the filter's taps, and in each tap a
//! pixel's channels. Channels that do not fill a block make a last plane of narrower pixels.

use super::arguments::Arguments;
use super::cube_registers::{FeatureMap, Repeat};
use super::load3d::Load3d;
use crate::hardware::{BLOCK, Space};
use crate::report::Checked;
use crate::values::{LocalMemory, local};
use crate::{FaultKind, Region};

/// The filter's way along the width or the height.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub taps: u32,
    size: u16,
    padding: [u8; 2],
    step: u8,
    dilation: u8,
}

impl Axis {
    pub fn decode(args: &mut Arguments<'_>, map: &FeatureMap, index: usize) -> Checked<Self> {
        let [stride, filter, dilation] =
            [["strideW", "filterW", "dilationFilterW"], ["strideH", "filterH", "dilationFilterH"]][index];
        Ok(Self {
            step: args.field(stride, 8, 63)? as u8,
            taps: (args.u8(filter)? + 256 * u64::from(args.flag())) as u32,
            dilation: args.u8(dilation)? as u8,
            size: map.size[index],
            padding: map.padding[index],
        })
    }

    pub fn is_empty(&self) -> bool {
        self.size == 0 || self.taps == 0
    }

    /// Whether each pixel is taken once, in order.
    pub fn is_plain(&self) -> bool {
        self.taps == 1 && self.step == 1 && self.padding == [0, 0]
    }

    fn count(&self) -> Option<u64> {
        let padded = u64::from(self.size) + u64::from(self.padding[0]) + u64::from(self.padding[1]);
        let room = padded.checked_sub(u64::from(self.taps - 1) * u64::from(self.dilation) + 1)?;
        Some(room.checked_div(self.step.into())? + 1)
    }

    /// How many places the filter takes.
    pub fn places(&self, args: &Arguments<'_>) -> Checked<u64> {
        if self.step == 0 {
            return Err(args.not_modelled("a stride of 0"));
        }
        self.count()
            .ok_or_else(|| FaultKind::FieldRange.because("LoadData (3D): the filter is larger than the padded map"))
    }

    /// The pixel under a tap, unless that is padding.
    fn pixel(&self, place: u64, tap: u64) -> Option<u64> {
        let padded = place * u64::from(self.step) + tap * u64::from(self.dilation);
        padded.checked_sub(self.padding[0].into()).filter(|&pixel| pixel < self.size.into())
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Patches {
    /// The width, then the height.
    pub axes: [Axis; 2],
    pub channel_bytes: u32,
    /// The window's corner.
    pub first_row: u16,
    pub first_block: u16,
    pub repeat: Repeat,
    pub pad_value: u32,
    pub boundary: u32,
}

impl Patches {
    /// Visits each pixel in the window: its row, its bytes' offset in that row, their number, and their address in L1
    /// unless it is padding. What the window has beyond the matrix is left out.
    fn pixels(&self, load: &Load3d, mut visit: impl FnMut(u64, u64, u64, Option<u64>)) {
        let [across, down] = self.axes;
        let [width, height] = self.axes.map(|axis| axis.count().unwrap_or(0));
        let (taps, row_bytes) = (u64::from(across.taps * down.taps), load.src.element.bytes_of(load.columns));
        let (planes, spare) = (u64::from(self.channel_bytes) / BLOCK, u64::from(self.channel_bytes) % BLOCK);
        // Repeats make one larger window, whose parts come from `stride` fractals apart.
        let origin = |along_k: bool, at: u64, extent: u64, unit: u64| {
            let part = if along_k == self.repeat.along_k { extent / u64::from(self.repeat.times) } else { extent };
            at / part * u64::from(self.repeat.stride) * unit + at % part
        };
        let mut offset = 0;
        while offset < row_bytes {
            let byte = u64::from(self.first_block) * BLOCK + origin(true, offset, row_bytes, BLOCK);
            let plane = (byte / BLOCK / taps).min(planes);
            let pixel_bytes = if plane < planes { BLOCK } else { spare };
            let Some(tap) = (byte - plane * taps * BLOCK).checked_div(pixel_bytes).filter(|&tap| tap < taps) else {
                offset = (offset + 1).next_multiple_of(BLOCK);
                continue;
            };
            for row in 0..load.rows {
                let place = u64::from(self.first_row) + origin(false, row, load.rows, 16);
                if place >= width * height {
                    continue;
                }
                let x = across.pixel(place % width, tap % u64::from(across.taps));
                let y = down.pixel(place / width, tap / u64::from(across.taps));
                let address = x.zip(y).map(|(x, y)| {
                    let pixel = y * u64::from(across.size) + x;
                    let address = load.src.address + plane * load.src_block_stride + pixel * pixel_bytes;
                    address.checked_rem(self.boundary.into()).unwrap_or(address)
                });
                visit(row, offset, pixel_bytes.min(row_bytes - offset), address);
            }
            offset += pixel_bytes;
        }
    }

    /// The runs of L1 that are read.
    pub fn sources(&self, load: &Load3d) -> Vec<Region> {
        let mut reads = Vec::new();
        self.pixels(load, |_, _, bytes, address| reads.extend(address.map(|start| (start, start + bytes))));
        reads.sort_unstable();
        reads.dedup_by(|next, run| {
            let joins = next.0 <= run.1;
            if joins {
                run.1 = run.1.max(next.1);
            }
            joins
        });
        reads.into_iter().map(|(start, end)| Region::contiguous(start, end - start)).collect()
    }

    pub fn load(&self, load: &Load3d, local: &mut LocalMemory) {
        let (size, to) = (load.src.element.bytes(), local::at(&load.dst));
        let filler = if load.src.element.bits() == 4 { (self.pad_value & 15) * 0x11 } else { self.pad_value };
        self.pixels(load, |row, offset, bytes, address| {
            for at in (0..bytes).step_by(size as usize) {
                let bits = match address {
                    Some(address) => local.element(local::offset(Space::L1, address + at), size),
                    None => Some(filler.into()),
                };
                local.set_element(to + load.place(row, offset + at), size, bits);
            }
        });
    }
}
