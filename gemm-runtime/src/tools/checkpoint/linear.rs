//! One product in terms that no longer depend on the format. Every matrix here is logical: k runs down, and n across.

use gemm_dsl::ElementType::{self, Bf16, F16, F32, I64};
use gemm_dsl::{ArchKind, Argument, Expr, KernelSpec, LayoutKind, ListKind, Operand, PolicyKind, Role, Split};

use super::formats::MX_BLOCK;
use super::stored::{Lazy, Stored};
use crate::check::HostTensor;
use crate::{Error, Result};

pub(super) struct Linear<'a> {
    pub n: usize,
    pub k: usize,
    /// `[k, n]`, in the file's order along k.
    pub weights: Lazy<'a>,
    pub scales: Option<Blocks<'a>>,
    pub zeros: Option<Blocks<'a>>,
    /// f32 `[n]`.
    pub bias: Option<Lazy<'a>>,
    pub input: Input<'a>,
    /// What the scheme does to the activation if the cube has floats of this type, or why no kernel does that.
    pub narrow: Option<(ElementType, Result<Input<'a>>)>,
    /// For each k of the kernel, the file's, if groups are scattered.
    pub order: Option<Vec<usize>>,
    pub warning: Option<String>,
}

#[derive(Clone)]
pub(super) struct Blocks<'a> {
    pub grid: Grid,
    pub values: Lazy<'a>,
}

/// How `[k, n]` divides into blocks.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    /// Along k and n, where 0 is the whole axis.
    pub block: [usize; 2],
    pub shape: [usize; 2],
}

/// What happens to the activation.
pub(super) enum Input<'a> {
    Float,
    /// Each row is quantised by a scale of its own.
    Dynamic(ElementType),
    /// So is each block of this many along a row. Blocks of 32 are MX.
    Blocks(ElementType, usize),
    /// `a / scale + offset` is rounded, and the layer gives `(acc + quant_bias) * deq_scale`.
    Static {
        element: ElementType,
        scale: Lazy<'a>,
        offset: Lazy<'a>,
        quant_bias: Lazy<'a>,
        deq_scale: Lazy<'a>,
    },
}

impl<'a> Input<'a> {
    /// By one scale, with no offset.
    pub fn symmetric(element: ElementType, scale: f64, [k, n]: [usize; 2]) -> Self {
        Self::Static {
            element,
            scale: Lazy::repeated(scale, k),
            offset: Lazy::repeated(0.0, k),
            quant_bias: Lazy::repeated(0.0, n),
            deq_scale: Lazy::repeated(scale, n),
        }
    }
}

impl Grid {
    pub fn new([k, n]: [usize; 2], [depth, width]: [usize; 2]) -> Self {
        // One block along k lets its scales wait until the sum is complete.
        let block = [if depth >= k { 0 } else { depth }, width];
        let count = |len: usize, side: usize| if side == 0 { 1 } else { len.div_ceil(side) };
        Self { block, shape: [count(k, block[0]), count(n, width)] }
    }

    pub fn of(self, values: Lazy<'_>) -> Blocks<'_> {
        Blocks { grid: self, values }
    }

    /// From a tensor that has n first, as PyTorch's weights do.
    pub fn by_output<'a>(
        self,
        tensor: Stored<'a>,
        read: impl FnOnce(Stored<'a>) -> Result<Lazy<'a>>,
    ) -> Result<Blocks<'a>> {
        Ok(self.of(read(tensor.shaped(&[self.shape[1], self.shape[0]])?)?.transposed()))
    }

    /// The index of the block that holds a weight.
    pub fn index(self, row: usize, column: usize) -> usize {
        row.checked_div(self.block[0]).unwrap_or(0) * self.shape[1] + column.checked_div(self.block[1]).unwrap_or(0)
    }

    /// The order of k that brings each group together, unless they are together already.
    pub fn order(self, group_index: Stored<'_>, k: usize) -> Result<Option<Vec<usize>>> {
        let (name, groups) = (group_index.name, group_index.shaped(&[k])?.values()?);
        let mut order: Vec<_> = (0..k).collect();
        order.sort_by(|&left, &right| groups[left].total_cmp(&groups[right]));
        let expected = |place: usize| place.checked_div(self.block[0]).unwrap_or(0) as f64;
        if order.iter().enumerate().any(|(place, &source)| groups[source] != expected(place)) {
            let size = if self.block[0] == 0 { k } else { self.block[0] };
            refuse!(
                "{name} does not divide the {k} inputs into groups of {size}; is this a shard of an act-order layer?"
            );
        }
        Ok((!order.is_sorted()).then_some(order))
    }
}

impl<'a> Linear<'a> {
    pub fn new([k, n]: [usize; 2], weights: Lazy<'a>, bias: Option<Lazy<'a>>) -> Self {
        Self {
            n,
            k,
            weights,
            scales: None,
            zeros: None,
            bias,
            input: Input::Float,
            narrow: None,
            order: None,
            warning: None,
        }
    }

    /// Takes up the scheme's narrow float activation where the chip has such floats. Leaving `a` as it is is always more
    /// exact, so that is what a scheme with no kernel gets.
    pub fn settle_input(&mut self, arch: ArchKind) {
        let Some((element, input)) = self.narrow.take().filter(|(element, _)| arch.multiplies(*element)) else {
            return;
        };
        let outcome = input.and_then(|input| {
            self.input = match input {
                // The weights' one block along k has been dropped in the same way.
                Input::Blocks(element, size) if size >= self.k && size != MX_BLOCK => Input::Dynamic(element),
                input => input,
            };
            Ok(self.spec(F32).with_arch(arch).validate()?)
        });
        if let Err(why) = outcome {
            self.input = Input::Float;
            self.warning = Some(format!("the activation is left as it is, and not quantised to {element}: {why}"));
        }
    }

    /// The type of `a`. The cube takes floats of one type, and only f32 holds two different ones.
    pub fn operand(&self, activation: ElementType) -> ElementType {
        if self.weights.element.size() > 1 && self.weights.element != activation { F32 } else { activation }
    }

    /// Every input but `a`.
    pub fn inputs(&self, activation: ElementType) -> Vec<(Argument, Lazy<'a>)> {
        let input = |name, role, values: &Lazy<'a>| (Argument::new(name, role, values.element), values.clone());
        let blocks = |name, role, Blocks { grid, values }: &Blocks<'a>| {
            let [rows, columns] = grid.block.map(|side| u32::try_from(side).unwrap_or(u32::MAX));
            (Argument::new(name, role, values.element).with_block(rows, columns), values.clone())
        };
        let weights = self.ordered_weights();
        let weights = if weights.element.size() > 1 { weights.converted(self.operand(activation)) } else { weights };
        let layout = if weights.element == F32 { LayoutKind::ColumnMajor } else { LayoutKind::FractalNzTransposed };

        let mut inputs = vec![(Argument::new("b", Role::In, weights.element).with_layout(layout), weights)];
        if let Some((argument, scales)) = self.scales.as_ref().map(|it| blocks("scales", Role::Scales(Operand::B), it))
        {
            // The cube reads MX scales in place if they run along k, as the files have them.
            let is_mx = matches!(self.input, Input::Blocks(_, MX_BLOCK)) && argument.block() == [MX_BLOCK as u32, 1];
            inputs.push((if is_mx { argument.with_layout(LayoutKind::ColumnMajor) } else { argument }, scales));
        }
        inputs.extend(self.zeros.iter().map(|zeros| blocks("zeros", Role::Zeros(Operand::B), zeros)));
        inputs.extend(self.bias.iter().map(|bias| input("bias", Role::PerColumn, bias)));
        if let Input::Static { scale, offset, quant_bias, deq_scale, .. } = &self.input {
            inputs.extend([
                input("input_scale", Role::PerDepth, scale),
                input("input_offset", Role::PerDepth, offset),
                input("quant_bias", Role::PerColumn, quant_bias),
                input("deq_scale", Role::PerColumn, deq_scale),
            ]);
        }
        inputs
    }

    /// Not yet validated.
    pub fn spec(&self, activation: ElementType) -> KernelSpec {
        let spec = KernelSpec::new("linear")
            .with_policy(PolicyKind::Auto)
            .with_argument(Argument::new("a", Role::In, self.operand(activation)))
            .with_argument(Argument::new("c", Role::Out, activation));
        let spec = self.inputs(activation).into_iter().fold(spec, |spec, (argument, _)| spec.with_argument(argument));
        let (spec, product) = match self.input {
            Input::Float => (spec, Expr::ACC),
            Input::Dynamic(element) => (spec.with_quantise(element), Expr::ACC),
            Input::Blocks(element, size) => {
                (spec.with_quantise(element).with_quantise_block(u32::try_from(size).unwrap_or(u32::MAX)), Expr::ACC)
            }
            Input::Static { element, .. } => {
                let prologue = Expr::A / Expr::input("input_scale") + Expr::input("input_offset");
                let product = (Expr::ACC + Expr::input("quant_bias")) * Expr::input("deq_scale");
                (spec.with_quantise(element).with_dynamic(false).with_prologue(prologue), product)
            }
        };
        match self.bias {
            Some(_) => spec.with_epilogue(product + Expr::input("bias")),
            // Narrowing an f32 product has to be asked for.
            None if product != Expr::ACC || self.operand(activation) != activation => spec.with_epilogue(product),
            None => spec,
        }
    }

    pub fn valid_spec(&self, arch: ArchKind, activation: ElementType, is_grouped: bool) -> Result<KernelSpec> {
        if !matches!(activation, F16 | Bf16 | F32) {
            refuse!("the activation must be f16, bf16 or f32, not {activation}");
        }
        let mut spec = self.spec(activation).with_arch(arch);
        if is_grouped {
            let groups = Argument::new("groups", Role::Groups(Split::M, ListKind::Counts), I64);
            spec = spec.with_name("experts").with_argument(groups);
        }
        spec.validate().map_err(|error| Error::from(error).context("no kernel serves it"))?;
        Ok(spec)
    }

    pub fn ordered_weights(&self) -> Lazy<'a> {
        let Some(order) = self.order.clone() else { return self.weights.clone() };
        self.weights.clone().map(self.weights.element, move |weights| {
            let rows: Vec<_> = weights.bytes().chunks(weights.bytes().len() / order.len()).collect();
            let ordered: Vec<_> = order.iter().map(|&source| rows[source]).collect();
            HostTensor::from_bytes(weights.element(), weights.shape(), ordered.concat())
        })
    }
}
