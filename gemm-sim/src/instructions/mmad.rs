//! Mmad. Its arithmetic is in `values::product`.

use super::arguments::Arguments;
use super::{Cost, DataOp, Decoded, Op, Use};
use crate::arch::{LeftLayout, Timing};
use crate::element::CubeInput;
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
        if let Initial::Bias(address) = self.initial {
            touch(Use::Read, Space::Bt, Region::contiguous(address, 4 * self.n));
        }
        touch(Use::Write, Space::L0C, self.destination());
    }

    fn execute(&self, data: &mut Data<'_>) -> Checked {
        product::multiply(self, data.local, data.scratch);
        Ok(())
    }

    #[inline]
    fn cost(&self, _: &Timing) -> Cost {
        let depth = self.depth_blocks() * self.input.element().per_block();
        let padded = self.m.next_multiple_of(16) * self.n.next_multiple_of(16) * depth;
        Cost::Cycles(padded as f64 / self.macs_per_cycle)
    }
}

pub(super) fn decode(args: &mut Arguments<'_>) -> Decoded {
    let c = args.tensor_in("result", &[Space::L0C])?;
    let (a, b) = (args.tensor_in("left matrix", &[Space::L0A])?, args.tensor_in("right matrix", &[Space::L0B])?);
    args.aligned(&c, L0C_FRACTAL)?;
    let element = a.element;
    let products = args.arch.cube.products.iter();
    let product =
        products.filter(|_| b.element == element).find(|it| (it.input.element(), it.sum) == (element, c.element));
    let Some(product) = product else {
        return Err(args.unsupported(&format!("{element} times {} into {}", b.element, c.element)));
    };
    let (m, n, k) = (args.field("m", 16, 4095)?, args.field("n", 16, 4095)?, args.field("k", 16, 4095)?);
    let (unit_flag, k_aligned, from_zero) = (unit_flag(args)?, args.flag(), args.flag());
    let bias = args.flag().then(|| args.tensor_in("bias", &[Space::Bt])).transpose()?;
    if let Some(bias) = bias.filter(|bias| bias.element != c.element) {
        return Err(args.unsupported(&format!("a bias of {} with a result of {}", bias.element, c.element)));
    }
    let hf32 = args.registers.hf32().filter(|_| product.hf32_macs_per_cycle.is_some());
    let mmad = Mmad {
        c: c.address,
        a: a.address,
        b: b.address,
        input: product.input,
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
        macs_per_cycle: product.rate(hf32.is_some()),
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
