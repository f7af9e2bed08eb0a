//! Fixpipe: L0C's 16-column strips to GM, with ReLU, scaling and rounding on the way.

use super::chip::{self, Chip};
use super::{Global, number};
use crate::FaultKind;
use crate::element::{Float, Kind};
use crate::hardware::Space;
use crate::report::Checked;
use crate::stream::{Fixpipe, Overflow, Scale, scale_of};

pub(super) fn store(fixpipe: &Fixpipe, chip: &Chip, gm: &Global<'_>) -> Checked {
    let (n, size, element) = (fixpipe.n as usize, fixpipe.dst.element.bytes() as usize, fixpipe.dst.element);
    let scales = scales(fixpipe, chip)?;
    let address = |row: u64, column: u64| match fixpipe.fractal {
        true => fixpipe.dst.address + column / 16 * fixpipe.dst_stride + (row * 16 + column % 16) * size as u64,
        false => fixpipe.dst.address + row * fixpipe.dst_stride + column * size as u64,
    };
    let (mut values, mut halves, mut dirt) = (vec![0u32; n], vec![0u16; n], Vec::new());
    // Converted first, so that other cores are not locked out of the allocation meanwhile.
    let mut tile = Vec::with_capacity(fixpipe.m as usize * n * size);
    for row in 0..fixpipe.m {
        for (strip, values) in (0..).zip(values.chunks_mut(16)) {
            let from = chip::at(&fixpipe.src) + (strip * fixpipe.src_stride + row * 64) as usize;
            values.copy_from_slice(bytemuck::cast_slice(&chip.bytes[from..from + 4 * values.len()]));
            if chip.first_dirty(from, 4 * values.len()).is_none() {
                continue;
            }
            for lane in (0..values.len()).filter(|lane| chip.element(from + 4 * lane, 4).is_none()) {
                let column = 16 * strip + lane as u64;
                if !gm.takes_dirt(fixpipe.destination(), fixpipe.atomic) {
                    return Err(gm.dirty_store("Fixpipe", row, column, address(row, column)));
                }
                dirt.push(address(row, column)..address(row, column) + size as u64);
                // Whatever it holds must not count as an overflow.
                values[lane] = 0;
            }
        }
        match fixpipe.src.element.kind() {
            Kind::Signed if fixpipe.relu => values.iter_mut().for_each(|value| *value = (*value as i32).max(0) as u32),
            Kind::Signed | Kind::Unsigned => {}
            Kind::Float(_) => {
                for value in &mut values {
                    let float = f32::from_bits(*value);
                    *value = if fixpipe.relu && float <= 0.0 { 0 } else { number::canonical(float).to_bits() };
                }
            }
        }
        let bytes: &[u8] = match element.kind() {
            Kind::Signed | Kind::Unsigned => bytemuck::cast_slice(&values),
            Kind::Float(Float::F32) => {
                if fixpipe.overflow != Overflow::Keep {
                    require_finite(bytemuck::cast_slice(&values), fixpipe.overflow)?;
                }
                bytemuck::cast_slice(&values)
            }
            Kind::Float(float @ (Float::F16 | Float::Bf16)) => {
                if scales.is_empty() {
                    number::narrow_all(bytemuck::cast_slice(&values), &mut halves, float, fixpipe.overflow)?;
                }
                for ((half, &value), &scale) in halves.iter_mut().zip(&values).zip(&scales) {
                    *half = number::dequantize(value as i32, scale, float, fixpipe.overflow)? as u16;
                }
                bytemuck::cast_slice(&halves)
            }
        };
        tile.extend_from_slice(bytes);
    }
    let pieces = (0..).zip(tile.chunks(n * size)).flat_map(|(row, bytes)| {
        let strips = (0..).zip(bytes.chunks(if fixpipe.fractal { 16 * size } else { bytes.len() }));
        strips.map(move |(strip, piece)| (address(row, 16 * strip), piece))
    });
    gm.store(fixpipe.destination(), pieces, fixpipe.atomic.then_some((element, fixpipe.overflow)), dirt)
}

/// The overflow mode governs Mmad too, but the manual does not say at which of its steps a sum is clamped.
fn require_finite(sums: &[f32], overflow: Overflow) -> Checked {
    let Some(sum) = sums.iter().find(|sum| !sum.is_finite()) else { return Ok(()) };
    let problem = match overflow {
        Overflow::Unset => {
            FaultKind::Overflow.because(format!("an Mmad result is {sum}, which the device may or may not clamp"))
        }
        _ => FaultKind::NotModelled.because(format!("the simulator does not model how Mmad clamps a result of {sum}")),
    };
    Err(problem.help("AscendCUtils::SetOverflow(1) keeps infinity and NaN"))
}

/// Each column's factor, or none at all.
fn scales(fixpipe: &Fixpipe, chip: &Chip) -> Checked<Vec<f32>> {
    match fixpipe.scale {
        Scale::None => Ok(Vec::new()),
        Scale::Uniform(scale) => Ok(vec![scale; fixpipe.n as usize]),
        Scale::PerColumn(address) => (0..fixpipe.n)
            .map(|column| match chip.element(chip::offset(Space::L1, address + 8 * column), 8) {
                Some(word) => scale_of(word),
                None => {
                    Err(FaultKind::Uninitialized.because(format!("Fixpipe: column {column}'s scale was never written")))
                }
            })
            .collect(),
    }
}
