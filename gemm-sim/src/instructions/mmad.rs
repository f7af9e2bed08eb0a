//! Mmad. Its arithmetic is in `values::product`, or for int4 and a sparse B in `packed`.

use super::arguments::Arguments;
use super::packed::{self, Packing};
use super::{Cost, DataOp, Decoded, Op, Use};
use crate::arch::{LeftLayout, Timing};
use crate::element::{CubeInput, Element};
use crate::hardware::{FRACTAL, L0C_FRACTAL, Pipe, Space};
use crate::report::Checked;
use crate::values::{Data, Rounding, product};
use crate::{FaultKind, Region};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Mmad {
    pub c: u64,
    pub a: u64,
    pub b: u64,
    /// Of A and B.
    pub input: CubeInput,
    /// If this is set, `input` is `I8`.
    pub packing: Option<Packing>,
    pub m: u64,
    pub n: u64,
    pub k: u64,
    pub left_layout: LeftLayout,
    pub initial: Initial,
    pub unit_flag: UnitFlag,
    /// How inputs are rounded, if this is an f32 Mmad in HF32 mode.
    pub hf32: Option<Rounding>,
    pub macs_per_cycle: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Initial {
    Zero,
    Accumulator,
    /// At this address of BT.
    Bias(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UnitFlag {
    Off,
    /// 2: waits for the fractals' flags and leaves them.
    Keep,
    /// 3: waits for them and flips them.
    Flip,
}

impl Mmad {
    #[inline]
    fn element(&self) -> Element {
        if self.packing == Some(Packing::Int4) { Element::I4 } else { self.input.element() }
    }

    /// The blocks that hold one row of A.
    pub fn depth_blocks(&self) -> u64 {
        self.k.div_ceil(self.element().per_block())
    }

    /// The blocks that hold one column of B.
    fn column_blocks(&self) -> u64 {
        if self.packing == Some(Packing::Sparse) { self.depth_blocks().div_ceil(2) } else { self.depth_blocks() }
    }

    pub fn left(&self) -> Region {
        match self.left_layout {
            LeftLayout::Flat => Region::contiguous(self.a, self.element().bytes_of(self.k)),
            LeftLayout::Fractals { m_stride, k_stride } => {
                let band = (self.depth_blocks() - 1) * u64::from(k_stride) + FRACTAL;
                Region::strided(self.a, band, self.m.div_ceil(16), m_stride.into())
            }
        }
    }

    pub fn right(&self) -> Region {
        Region::contiguous(self.b, self.column_blocks() * self.n.div_ceil(16) * FRACTAL)
    }

    pub fn destination(&self) -> Region {
        Region::contiguous(self.c, self.m.div_ceil(16) * self.n.div_ceil(16) * L0C_FRACTAL)
    }

    /// The cycles that its arithmetic would take with no padding.
    pub fn cycles_at_peak(&self) -> f64 {
        (self.m * self.n * self.k) as f64 / self.macs_per_cycle
    }

    /// From ten fractals up, the hardware orders Mmads that accumulate into one tile.
    pub fn orders_itself(&self) -> bool {
        (self.m / 16) * (self.n / 16) >= 10
    }
}

impl DataOp for Mmad {
    fn name(&self) -> &'static str {
        "Mmad"
    }

    #[inline]
    fn accesses(&self, mut touch: impl FnMut(Use, Space, Region)) {
        touch(Use::Read, Space::L0A, self.left());
        touch(Use::Read, Space::L0B, self.right());
        if self.packing == Some(Packing::Sparse) {
            touch(Use::Read, Space::Index, Region::contiguous(self.b / 4, self.right().row_bytes / 4));
        }
        if let Initial::Bias(address) = self.initial {
            touch(Use::Read, Space::Bt, Region::contiguous(address, 4 * self.n));
        }
        touch(Use::Write, Space::L0C, self.destination());
    }

    fn execute(&self, data: &mut Data<'_>) -> Checked {
        if let Some(packing) = self.packing {
            return packed::multiply(self, packing, data.local);
        }
        product::multiply(self, data.local, data.scratch);
        Ok(())
    }

    #[inline]
    fn cost(&self, _: &Timing) -> Cost {
        let depth = self.column_blocks() * self.input.element().per_block() * Packing::density(self.packing);
        let padded = self.m.next_multiple_of(16) * self.n.next_multiple_of(16) * depth;
        Cost::Cycles(padded as f64 / self.macs_per_cycle)
    }
}

pub(super) fn decode(args: &mut Arguments<'_>) -> Decoded {
    let sparse = args.flag();
    if sparse {
        args.name = "MmadWithSparse";
    }
    let c = args.tensor_in("result", &[Space::L0C])?;
    let (a, b) = (args.tensor_in("left matrix", &[Space::L0A])?, args.tensor_in("right matrix", &[Space::L0B])?);
    args.aligned(&c, L0C_FRACTAL)?;
    let element = a.element;
    let (packing, input) = match element {
        Element::I4 => (Some(Packing::Int4), Element::I8),
        _ => (sparse.then_some(Packing::Sparse), element),
    };
    let products =
        args.arch.cube.products.iter().filter(|_| b.element == element && (!sparse || element == Element::I8));
    let product = products.into_iter().find(|it| (it.input.element(), it.sum) == (input, c.element));
    let Some(product) = product else {
        return Err(args.unsupported(&format!("{element} times {} into {}", b.element, c.element)));
    };
    let (m, n, k) = (args.field("m", 16, 4095)?, args.field("n", 16, 4095)?, args.field("k", 16, 4095)?);
    let (unit_flag, k_aligned, from_zero) = (unit_flag(args)?, args.flag(), args.flag());
    // A bias in L0C only says to accumulate.
    let bias = args.flag().then(|| args.tensor_in("bias", &[Space::Bt, Space::L0C])).transpose()?;
    if bias.is_some_and(|bias| bias.space == Space::L0C && bias.address != c.address && !from_zero) {
        return Err(args.not_modelled("a bias in L0C that is not the result"));
    }
    let bias = bias.filter(|bias| bias.space == Space::Bt);
    match packing {
        Some(Packing::Int4) if k % 2 == 1 => return Err(args.unsupported(&format!("int4b_t with an odd k of {k}"))),
        Some(Packing::Int4) if bias.is_some() && !from_zero => return Err(args.unsupported("int4b_t with a bias")),
        Some(Packing::Sparse) if m == 1 => return Err(args.unsupported("m = 1").help("pass 16, and store one row")),
        _ => {}
    }
    if let Some(bias) = bias.filter(|bias| bias.element != c.element) {
        return Err(args.unsupported(&format!("a bias of {} with a result of {}", bias.element, c.element)));
    }
    let hf32 = args.registers.hf32().filter(|_| product.hf32_macs_per_cycle.is_some());
    let mmad = Mmad {
        c: c.address,
        a: a.address,
        b: b.address,
        input: product.input,
        packing,
        m,
        n,
        k,
        left_layout: (args.arch.cube.left_layout)(element, m, k, k_aligned),
        initial: match (from_zero, bias) {
            (true, _) => Initial::Zero,
            (false, Some(bias)) => Initial::Bias(bias.address),
            (false, None) => Initial::Accumulator,
        },
        unit_flag,
        hf32,
        macs_per_cycle: product.rate(hf32.is_some()) * Packing::density(packing) as f64,
    };
    Ok((m * n * k > 0).then_some((Pipe::M, Op::Mmad(mmad))))
}

pub(super) fn unit_flag(args: &mut Arguments<'_>) -> Checked<UnitFlag> {
    match args.word() {
        0 => Ok(UnitFlag::Off),
        2 => Ok(UnitFlag::Keep),
        3 => Ok(UnitFlag::Flip),
        other => {
            Err(FaultKind::FieldRange.because(format!("{}: unitFlag is {other}; it must be 0, 2 or 3", args.name)))
        }
    }
}
