//! What a published kernel does that no spec can say, as edits of the generated text.

use gemm_dsl::KernelSpec;
use gemm_runtime::LoadOptions;

use crate::Result;

#[derive(Clone, Copy)]
pub struct Edits {
    /// The rows and columns of the blocks of `c` that cores own.
    pub block: Option<(u32, u32)>,
    /// How much of k one load of MX scales covers.
    pub scale_span: Option<u32>,
}

impl Edits {
    pub fn apply(self, spec: &KernelSpec) -> Result<LoadOptions> {
        Ok(self.text(spec)?.map_or(LoadOptions::new(), |text| LoadOptions::new().source("edited.cpp", text)))
    }

    /// `None` if there is nothing to edit.
    pub fn text(self, spec: &KernelSpec) -> Result<Option<String>> {
        let mut text = gemm_codegen::generate(spec)?.to_string();
        if let Some((rows, columns)) = self.block {
            let sizes = format!("constexpr uint64_t CORE_M = {rows}, CORE_N = {columns};");
            text = replaced(&text, "struct Schedule {", "\n};\n", &format!("{sizes}\n{}", include_str!("blocks.cpp")))?;
        }
        if let Some(span) = self.scale_span {
            text = replaced(&text, " scaleSpan = ", ";", &format!(" scaleSpan = {span};"))?;
        }
        Ok((self.block.is_some() || self.scale_span.is_some()).then_some(text))
    }
}

/// With `new` in place of everything from `first` to the next `last`.
fn replaced(text: &str, first: &str, last: &str, new: &str) -> Result<String> {
    let (before, rest) = text.split_once(first).ok_or_else(|| format!("the generated kernel has no {first:?}"))?;
    let (_, after) = rest.split_once(last).ok_or_else(|| format!("{first:?} has no end"))?;
    Ok(format!("{before}{new}{after}"))
}
