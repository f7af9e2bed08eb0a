//! What differs between generations of core. A [`Soc`](crate::Soc) selects one [`Arch`], and no other module knows
//! which. What every generation shares is in `hardware`, or with its instruction.

mod a2;
mod a2_timing;
mod a2_vector;
mod a950;
mod a950_timing;
mod a950_vector;
mod quant_modes;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;

pub(crate) use a2::A2;
pub(crate) use a950::A950;
use quant_modes::QUANT_MODES;

use crate::CoreKind;
use crate::element::{CubeInput, Element};
use crate::hardware::{Pipe, Space};
use crate::instructions::Function;
use crate::timing::{Calibration, Requests};

const ALL: &[&Arch] = &[&A2, &A950];

pub(crate) struct Arch {
    /// As a spec file spells it.
    pub name: &'static str,
    pub cube_core: CoreDesign,
    pub vector_core: CoreDesign,
    memories: Memories,
    pub paths: Paths,
    pub sync: Synchronisation,
    pub copies: Copies,
    /// The types that `SetAtomicAdd` takes.
    pub atomics: &'static [Element],
    pub cube: CubeUnit,
    pub fixpipe: FixpipeUnit,
    pub vector: VectorUnit,
    pub timing: Timing,
}

/// One kind of core.
pub(crate) struct CoreDesign {
    /// What the compiler defines when it builds for this core.
    pub predefined_macro: &'static str,
    pub pipes: &'static [Pipe],
    pub memories: &'static [Space],
}

struct Memories {
    l1: MemoryDesign,
    l0a: MemoryDesign,
    l0b: MemoryDesign,
    l0c: MemoryDesign,
    bt: MemoryDesign,
    fb: MemoryDesign,
    index: MemoryDesign,
    scales: MemoryDesign,
    ub: MemoryDesign,
}

pub(crate) struct MemoryDesign {
    pub bytes: u64,
    /// What an instruction's start address must be a multiple of.
    pub alignment: u64,
    /// The pipes that reach it. Races are looked for only among these.
    pub pipes: &'static [Pipe],
}

/// A memory that an architecture lacks.
const ABSENT: MemoryDesign = MemoryDesign { bytes: 0, alignment: 1, pipes: &[] };

pub(crate) struct Synchronisation {
    /// Whether mode 4 exists, which joins a cube core with one of its vector cores.
    pub has_single_mode: bool,
    /// Whether `CrossCoreWaitFlag` stalls only the pipe that it names, and not the scalar unit.
    pub waits_on_pipes: bool,
    /// Whether cross-core flags go through memory, whose address `SetSyncBaseAddr` gives.
    pub needs_address: bool,
    /// Whether each vector instruction sees the results of those before it. The pipe then has no barrier.
    pub orders_vectors: bool,
}

pub(crate) struct Copies {
    /// Whether strides in GM have 40 bits, and not 16 in Nd2Nz or 32 in DataCopyPad.
    pub has_long_strides: bool,
    /// Whether CANN makes the load with `LoadData2DParams` out of the one with `LoadData2DParamsV2`.
    pub emulates_load_2d: bool,
}

/// A source, a destination, and the pipe that moves data between them.
pub(crate) type Path = (Space, Space, Pipe);

/// Where each instruction can move data.
pub(crate) struct Paths {
    pub copy: &'static [Path],
    pub load_2d: &'static [Path],
    pub load_transposed: &'static [Path],
    /// `None` if it is not modelled.
    pub load_3d: Option<&'static [Path]>,
    /// LoadData with `LoadData2DParamsV2`.
    pub load_tile: &'static [Path],
    pub fixpipe: &'static [Path],
    /// InitConstValue has no source.
    pub fill: &'static [(Space, Pipe)],
}

pub(crate) struct CubeUnit {
    pub products: &'static [Product],
    /// Where Mmad finds an A of `m` x `k`, given whether `kDirectionAlign` is set.
    pub left_layout: fn(element: Element, m: u64, k: u64, k_aligned: bool) -> LeftLayout,
    /// Whether `kDirectionAlign` has any effect.
    pub aligns_depth: bool,
    /// A bias's type in L1, and in the bias table.
    pub biases: &'static [(Element, Element)],
    /// The bytes that `blockLen` counts towards the bias table.
    pub bias_block: u64,
}

pub(crate) struct FixpipeUnit {
    /// In the order of the header's `QuantMode_t`.
    pub quant_modes: &'static [QuantMode],
    /// Whether it writes every layout and type to every memory. If not, nothing is column-major, and L1 takes only
    /// NZ of 8- and 16-bit types.
    pub has_all_layouts: bool,
    /// The most rows of a row-major result.
    pub most_rows: u64,
    /// The bytes that `srcNdStride` counts, and its greatest value.
    pub matrix_stride: (u64, u64),
    /// The width of `dstNdStride`.
    pub dst_matrix_stride_bits: u32,
    /// Whether Fixpipe's `dstStride` counts elements for an NZ result too. DataCopy's always counts blocks.
    pub strips_by_element: bool,
    /// Whether bits 32 to 36 of a scale shift integer sums first.
    pub has_shift: bool,
}

/// One combination of types that Mmad takes.
pub(crate) struct Product {
    /// A and B are each any of these.
    pub inputs: &'static [Element],
    /// What the inner loops take them as.
    pub input: CubeInput,
    pub sum: Element,
    pub macs_per_cycle: f64,
    /// The same in HF32 mode, if that mode applies.
    pub hf32_macs_per_cycle: Option<f64>,
}

/// How A lies in L0A.
#[derive(Clone, Copy, Debug)]
pub(crate) enum LeftLayout {
    /// One row, as a flat vector: GEMV.
    Flat,
    /// The bytes from one fractal to the next, along m and along k.
    Fractals { m_stride: u32, k_stride: u32 },
}

/// One value of Fixpipe's `quantPre`.
pub(crate) struct QuantMode {
    pub name: &'static str,
    /// The types in L0C and at the destination.
    pub conversions: &'static [(Element, Element)],
    pub scaling: Scaling,
}

#[derive(Clone, Copy)]
pub(crate) enum Scaling {
    None,
    Uniform,
    PerColumn,
}

pub(crate) struct VectorUnit {
    /// The types that each function takes, where its sources and its destination have the same.
    pub elements: fn(Function) -> &'static [Element],
    /// The pairs of a source's type and another for the destination. Cast goes by `casts` instead.
    pub conversions: fn(Function) -> &'static [(Element, Element)],
    pub casts: &'static [Casts],
    /// Whether functions take integer types besides those that `elements` lists, which are not modelled.
    pub has_more_integers: bool,
    /// Whether Exp, Ln, Div, Sqrt, Rsqrt and Reciprocal take and give subnormal values as 0.
    pub flushes_subnormals: bool,
    /// Whether `SetOverflow` governs arithmetic on integers and bfloat16 too, besides half and conversions.
    pub has_one_overflow_mode: bool,
}

/// Cast from any of some types to any of some others.
pub(crate) struct Casts {
    pub from: &'static [Element],
    pub to: &'static [Element],
    /// The legal values of `RoundMode`.
    pub modes: RangeInclusive<u64>,
}

/// The timing model's figures for a core. `docs/time-estimates.md` gives the source of each.
pub(crate) struct Timing {
    /// Cycles that a pipelined Mmad adds to its arithmetic.
    pub mmad_gap: f64,
    /// Cycles from an Mmad's last step to its result.
    pub mmad_latency: f64,
    /// Bytes per cycle into L0A.
    pub l0a_rate: f64,
    /// Bytes per cycle into L0B.
    pub l0b_rate: f64,
    /// Bytes per cycle of MX scales, which follow their data.
    pub scale_rate: f64,
    /// Bytes per cycle into the cube core's other memories, and into another core's.
    pub other_rate: f64,
    /// Cycles that an MTE1 instruction adds to its work.
    pub on_chip_gap: f64,
    /// Cycles from an MTE1 instruction's last step to its result.
    pub on_chip_latency: f64,
    /// The same two for a vector instruction.
    pub vector_gap: f64,
    pub vector_latency: f64,
    pub ub_banks: Banks,
    /// Bytes per cycle that the vector unit produces.
    pub vector_rate: f64,
    /// Elements per cycle of Exp, Ln, Div and Sqrt.
    pub slow_function_rate: f64,
    /// Whether Reciprocal is a division, and Rsqrt a root and a division.
    pub has_slow_reciprocals: bool,
    /// Cycles for each repeat of a reduction.
    pub reduction_cycles: f64,
    /// Elements per cycle of Gather, and blocks of Gatherb.
    pub gather_rate: f64,
    pub block_gather_rate: f64,
    /// Entries per cycle of Sort32 and MrgSort.
    pub sort_rate: f64,
    /// Bytes per cycle from L2 to a cube core.
    pub cube_read_rate: f64,
    /// Bytes per cycle between L2 and a vector core.
    pub vector_port_rate: f64,
    /// For all cores together.
    pub l2_bytes_per_second: f64,
    pub requests: Requests,
    /// What HBM loses each time that a burst enters a line, as the bytes that it could have moved.
    pub line_visit_bytes: f64,
    /// Cycles that a flag of mode 4 takes. The others go by way of L2.
    pub single_flag_cycles: f64,
    pub calibration: Calibration,
}

/// UB's blocks go round 16 groups of banks.
#[derive(Debug)]
pub(crate) struct Banks {
    /// Addresses in one aligned span of this size use the same bank of each group.
    pub span: u64,
    /// Cycles that a repeat loses if its sources meet in a group, and if its result meets a source in a bank.
    pub read_conflict: f64,
    pub write_conflict: f64,
}

impl Arch {
    pub fn core(&self, kind: CoreKind) -> &CoreDesign {
        match kind {
            CoreKind::Cube => &self.cube_core,
            CoreKind::Vector => &self.vector_core,
        }
    }

    #[inline]
    pub const fn memory(&self, space: Space) -> &MemoryDesign {
        match space {
            Space::L1 | Space::CubeL1 => &self.memories.l1,
            Space::L0A => &self.memories.l0a,
            Space::L0B => &self.memories.l0b,
            Space::L0C => &self.memories.l0c,
            Space::Bt => &self.memories.bt,
            Space::Fb => &self.memories.fb,
            Space::Index => &self.memories.index,
            Space::ScalesA | Space::ScalesB => &self.memories.scales,
            Space::Ub | Space::FirstUb | Space::SecondUb => &self.memories.ub,
            Space::Gm => &MemoryDesign { bytes: u64::MAX, alignment: 1, pipes: &Pipe::ALL },
        }
    }

    /// Whether any instruction writes this memory of another core.
    pub fn reaches(&self, peer: Space) -> bool {
        self.paths.copy.iter().chain(self.paths.fixpipe).any(|&(_, to, _)| to == peer)
    }

    /// The most bytes that any architecture gives a memory, for arrays whose size must be a constant.
    pub const fn largest(space: Space) -> u64 {
        let (mut index, mut most) = (0, 0);
        while index < ALL.len() {
            if ALL[index].memory(space).bytes > most {
                most = ALL[index].memory(space).bytes;
            }
            index += 1;
        }
        most
    }
}

impl Product {
    const fn new(inputs: &'static [Element], input: CubeInput, sum: Element, macs_per_cycle: f64) -> Self {
        Self { inputs, input, sum, macs_per_cycle, hf32_macs_per_cycle: None }
    }

    pub fn rate(&self, hf32: bool) -> f64 {
        self.hf32_macs_per_cycle.filter(|_| hf32).unwrap_or(self.macs_per_cycle)
    }
}

impl Timing {
    /// The cycles to move or fill this many bytes of an on-chip memory.
    #[inline]
    pub fn cycles_into(&self, space: Space, bytes: u64) -> f64 {
        let rate = match space {
            Space::L0A => self.l0a_rate,
            Space::Ub => self.vector_rate,
            Space::L0B => self.l0b_rate,
            Space::ScalesA | Space::ScalesB => self.scale_rate,
            _ => self.other_rate,
        };
        bytes as f64 / rate
    }
}

impl PartialEq for Arch {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Arch {}

impl Hash for Arch {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_escapes_the_race_check() {
        for arch in ALL {
            let Paths { copy, load_2d, load_transposed, load_3d, load_tile, fixpipe, fill } = arch.paths;
            let moves = [copy, load_2d, load_transposed, load_3d.unwrap_or_default(), load_tile, fixpipe].concat();
            let ends = moves.iter().flat_map(|&(from, to, pipe)| [(from, pipe), (to, pipe)]);
            for (space, pipe) in ends.chain(fill.iter().copied()).filter(|(space, _)| space.home().is_none()) {
                assert!(arch.memory(space).pipes.contains(&pipe), "{arch:?}: {space} does not list PIPE_{pipe}");
            }
        }
    }
}
