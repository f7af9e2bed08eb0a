//! Converts a file's tensor to the type that a kernel takes.
//!
//! A cast rounds floats to nearest even. It does not quantise, overflow or take bits for numbers: those would be silent
//! wrong answers. Only floats of 8 bits and fewer saturate, as quantisers expect of them.

use std::ops::Range;

use gemm_dsl::{Argument, ElementType, bf16};
use gemm_runtime::check::HostTensor;

use super::array::{Array, Number};

/// A way in which checkpoints keep floats in an integer tensor.
struct Disguise {
    element: ElementType,
    decode: fn(u64) -> f32,
    /// The powers of two that such floats lie between. Real integers seldom have the bits of these.
    exponents: Range<f32>,
    custom: &'static str,
}

const DEQ_SCALE: Disguise = Disguise {
    element: ElementType::F32,
    decode: |bits| f32::from_bits(bits as u32),
    exponents: -64.0..32.0,
    custom: "as Ascend stacks store a deq_scale. Save them as f32: in NumPy, x.astype('u4').view('f4')",
};

const NUMPY_BF16: Disguise = Disguise {
    element: ElementType::Bf16,
    decode: |bits| bf16::from_bits(bits as u16).to_f32(),
    exponents: -32.0..16.0,
    custom: "as is usual where NumPy lacks the type. Save them as bf16 in a .safetensors file",
};

impl Array {
    /// An error completes a sentence that starts with the file's name.
    pub fn into_tensor(self, argument: &Argument, cast: bool) -> Result<HostTensor, String> {
        let (number, element) = (self.number, argument.element());
        if number == Number::of(element) {
            let tensor = HostTensor::from_bytes(element, &self.shape, self.bytes);
            return tensor.map_err(|error| format!("is damaged: {error}"));
        }
        let mismatch = format!("holds {number}, but the kernel takes {element}");
        let tensor = self.converted(argument).map_err(|why| format!("{mismatch}, and {why}"))?;
        if !cast {
            return Err(format!("{mismatch}; --cast converts it"));
        }
        warn_of_underflow(argument, self.values(), &tensor);
        Ok(tensor)
    }

    fn converted(&self, argument: &Argument) -> Result<HostTensor, String> {
        let element = argument.element();
        if argument.holds_fixpipe_scales() && !matches!(self.number, Number::Signed(4 | 8) | Number::Unsigned(4 | 8)) {
            return Err("Fixpipe's scales are the bits of f32; save `x.astype('f4').view('u4')`".into());
        }
        let is_narrow_float = element.is_float() && element.size() == 1;
        if is_narrow_float && matches!(self.number, Number::Signed(1) | Number::Unsigned(1)) {
            return Err(format!(
                "bytes could be its values or its codes. Save values as floats, or codes as {element} in a .safetensors file"
            ));
        }
        self.refuse_bits(argument)?;
        let mut source = self.values();
        let tensor = HostTensor::from_fn(element, &self.shape, || source.next().unwrap_or_default());
        let tensor = tensor.map_err(|error| error.to_string())?;
        let is_rounded = element.is_float() && element != ElementType::E8M0;
        let is_lost = |(before, after): &(f64, f64)| match is_rounded {
            true => before.is_finite() != after.is_finite(),
            false => before != after,
        };
        let lost = self.values().zip(tensor.values()).find(is_lost);
        match lost {
            Some((value, _)) if is_rounded && value.is_finite() => Err(format!("{value:?} is too large for {element}")),
            Some((value, _)) => Err(format!("it has {value:?}, which {element} cannot hold; a cast does not quantise")),
            None => Ok(tensor),
        }
    }

    fn refuse_bits(&self, argument: &Argument) -> Result<(), String> {
        let Disguise { element, decode, exponents, custom } = match self.number {
            _ if !argument.element().is_float() => return Ok(()),
            Number::Signed(4 | 8) | Number::Unsigned(4 | 8) if !is_operand(argument) => DEQ_SCALE,
            Number::Signed(2) | Number::Unsigned(2) => NUMPY_BF16,
            _ => return Ok(()),
        };
        let nonzero = || self.words().filter(|&bits| bits != 0);
        let floats = || nonzero().filter(|&bits| exponents.contains(&decode(bits).abs().log2()));
        match floats().next() {
            Some(bits) if 2 * floats().count() > nonzero().count() => Err(format!(
                "its values look like the bits of {element} numbers ({bits:#x} is {:?}), {custom}. If they are \
                 integers, save them as floats",
                decode(bits)
            )),
            _ => Ok(()),
        }
    }
}

fn is_operand(argument: &Argument) -> bool {
    matches!(argument.name(), "a" | "b" | "c")
}

/// A few tiny elements of a matrix are ordinary, but one scale that vanishes takes a row or a column with it.
pub(crate) fn warn_of_underflow(argument: &Argument, before: impl Iterator<Item = f64>, after: &HostTensor) {
    let nonzero = before.zip(after.values()).filter(|&(before, _)| before != 0.0);
    let (count, lost) = nonzero.fold((0, 0), |(count, lost), (_, after)| (count + 1, lost + u64::from(after == 0.0)));
    if lost > if argument.is_matrix() { count / 2 } else { 0 } {
        let (name, element, all) = (argument.name(), argument.element(), after.values().len());
        note!("warning: {name}: {lost} of {all} values are too small for {element}, and become 0");
    }
}
