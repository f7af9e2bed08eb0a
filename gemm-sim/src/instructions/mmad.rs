//! Mmad and MmadMx. Their arithmetic is in `values::product`, or for int4 and a sparse B in `packed`.

use super::arguments::Arguments;
use super::packed::{self, Packing};
use super::{Cost, DataOp, Decoded, Op, Tensor, Use};
use crate::arch::{LeftLayout, Timing};
use crate::element::{CubeInput, Element};
use crate::hardware::{BLOCK, FRACTAL, L0_PER_SCALE, L0C_FRACTAL, Pipe, SCALED_DEPTH, Space};
use crate::report::Checked;
use crate::values::{Data, Rounding, product};
use crate::{FaultKind, Region};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Mmad {
    pub c: u64,
    pub a: u64,
    pub b: u64,
    /// Of A and of B, which have one width.
    pub elements: [Element; 2],
    /// What the inner loops take them as.
    pub input: CubeInput,
    /// Whether the MX buffers hold a scale for each 32 steps of k.
    pub is_scaled: bool,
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
        self.elements[0]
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
        if self.is_scaled {
            for (space, address, lines) in [(Space::ScalesA, self.a, self.m), (Space::ScalesB, self.b, self.n)] {
                let bytes = lines.div_ceil(16) * (self.k / SCALED_DEPTH) * BLOCK;
                touch(Use::Read, space, Region::contiguous(address / L0_PER_SCALE, bytes));
            }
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
        let depth = self.column_blocks() * self.element().per_block() * Packing::gain(self.packing);
        let padded = self.m.next_multiple_of(16) * self.n.next_multiple_of(16) * depth;
        Cost::Cycles(padded as f64 / self.macs_per_cycle)
    }
}

pub(super) fn decode(args: &mut Arguments<'_>) -> Decoded {
    // By the header's `sim::Product`.
    let (name, sparse, is_scaled) = *args.choice(
        "the product",
        &[("Mmad", false, false), ("MmadWithSparse", true, false), ("Mmad", false, true), ("MmadMx", false, true)],
    )?;
    args.name = name;
    if sparse {
        args.has_sparse()?;
    }
    let c = args.tensor_in("result", &[Space::L0C])?;
    let (a, b) = (args.tensor_in("left matrix", &[Space::L0A])?, args.tensor_in("right matrix", &[Space::L0B])?);
    args.aligned(&c, L0C_FRACTAL)?;
    let element = a.element;
    let packing = if element == Element::I4 { Some(Packing::Int4) } else { sparse.then_some(Packing::Sparse) };
    let mut products = args.arch.cube.products.iter().filter(|_| !sparse || element == Element::I8);
    let product =
        products.find(|it| it.inputs.contains(&element) && it.inputs.contains(&b.element) && it.sum == c.element);
    let Some(product) = product else {
        return Err(args.unsupported(&format!("{element} times {} into {}", b.element, c.element)));
    };
    let (m, n, k) = (args.field("m", 16, 4095)?, args.field("n", 16, 4095)?, args.field("k", 16, 4095)?);
    let (unit_flag, k_aligned, from_zero) = (unit_flag(args)?, args.flag(), args.flag());
    let is_gemv = !args.flag() && m == 1;
    let fractals = (args.arch.cube.left_layout)(element, m, k, k_aligned);
    if k_aligned && !args.arch.cube.aligns_depth {
        // CANN drops it, and Huawei's sample sets it.
        let message = format!("{name}: kDirectionAlign has no effect on this architecture, and must be false");
        args.warning = Some(FaultKind::Unsupported.because(message));
    }
    if is_scaled {
        check_scaled(&a, &b, k, is_gemv, args)?;
    }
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
        elements: [element, b.element],
        input: product.input,
        is_scaled,
        packing,
        m,
        n,
        k,
        left_layout: if is_gemv { LeftLayout::Flat } else { fractals },
        initial: match (from_zero, bias) {
            (true, _) => Initial::Zero,
            (false, Some(bias)) => Initial::Bias(bias.address),
            (false, None) => Initial::Accumulator,
        },
        unit_flag,
        hf32,
        macs_per_cycle: product.rate(hf32.is_some()) * Packing::gain(packing) as f64,
    };
    Ok((m * n * k > 0).then_some((Pipe::M, Op::Mmad(mmad))))
}

fn check_scaled(a: &Tensor, b: &Tensor, k: u64, is_gemv: bool, args: &Arguments<'_>) -> Checked {
    if !k.is_multiple_of(SCALED_DEPTH) {
        return Err(FaultKind::FieldRange
            .because(format!("{}: k is {k}; with MX scales it must be a multiple of {SCALED_DEPTH}", args.name))
            .help("round it up, and clear the rest of both operands in L1"));
    }
    if is_gemv {
        return Err(args.not_modelled("MX scales as a GEMV").help("set disableGemv"));
    }
    // A tile starts on 16 lines of the steps that a fractal of scales covers.
    [a, b].into_iter().try_for_each(|tensor| args.aligned(tensor, tensor.element.bytes_of(16 * SCALED_DEPTH)))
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
