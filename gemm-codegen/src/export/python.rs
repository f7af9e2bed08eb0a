//! The PyTorch op: a typed signature and a table of arguments, over code that is the same for every kernel.

use askama::Template;
use gemm_dsl::internal::FRACTAL_ROWS;
use gemm_dsl::{ElementType, Role};

use super::{Field, Project};
use crate::design::Axis;

/// Reserved by Python, or by the parser of PyTorch's schemas.
const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else except \
    finally for from global if import in is lambda nonlocal not or pass raise return try while with yield \
    Ellipsis NoneType self";

#[derive(Template)]
#[template(path = "export/op.py", escape = "none")]
pub(super) struct Module<'a> {
    pub project: &'a Project<'a>,
}

impl Module<'_> {
    fn inputs(&self) -> Vec<&Field<'_>> {
        self.project.fields.iter().filter(|field| !is_returned(field)).collect()
    }

    fn outputs(&self) -> Vec<&Field<'_>> {
        self.project.fields.iter().filter(|field| is_returned(field)).collect()
    }

    /// The rest are passed by name: two scales in the wrong order could pass every check.
    fn positional(&self) -> usize {
        if self.project.design.c().role() == Role::InOut { 3 } else { 2 }
    }

    /// No valid name ends in an underscore, so the escaped one is free.
    fn parameter(&self, field: &Field) -> String {
        if KEYWORDS.split(' ').any(|word| word == field.name) { format!("{}_", field.name) } else { field.name.into() }
    }

    fn annotation(&self, field: &Field) -> &'static str {
        match field.argument.role() {
            Role::Scalar => "float",
            Role::InList => "list[torch.Tensor]",
            _ => "torch.Tensor",
        }
    }

    fn result(&self) -> String {
        match self.outputs().len() {
            0 => "None".into(),
            1 => "torch.Tensor".into(),
            count => format!("tuple[{}]", vec!["torch.Tensor"; count].join(", ")),
        }
    }

    fn takes_leading_axes(&self) -> bool {
        let mut fields = self.project.fields.iter().filter(|field| field.name == "a" || field.argument.is_written());
        fields.all(|field| field.all_axes()[0] == Axis::M.name())
    }

    fn mutated(&self) -> &'static str {
        if self.project.design.c().role() == Role::InOut { "[\"c\"]" } else { "[]" }
    }

    /// The argument's entry in the module's table.
    fn entry(&self, field: &Field) -> String {
        let (argument, layout) = (field.argument, field.argument.layout());
        // PyTorch holds two nibbles in an int8, or in a uint8.
        let (is_nibble, format) = (argument.element().is_nibble(), argument.element().format());
        let format = if is_nibble { ElementType::I8.format() } else { format };
        let kind = match (field.has_ld, layout.is_fractal(), argument.is_list()) {
            (_, true, _) => "fractal",
            (true, ..) | (.., true) => "matrix",
            _ => "vector",
        };
        let flags = [
            ("transposed", layout.is_transposed()),
            ("shareable", field.dimensions.may_share),
            ("returned", is_returned(field)),
            ("nibbles", is_nibble),
        ];
        let flags: String = flags.iter().filter(|(_, set)| *set).map(|(flag, _)| format!(", {flag}=True")).collect();
        let fractal =
            if layout.is_fractal() { format!(", fractal=({FRACTAL_ROWS}, {})", format.c0()) } else { "".into() };
        format!("_Argument({:?}, torch.{}, {kind:?}, {:?}{flags}{fractal})", field.name, format.torch, field.all_axes())
    }
}

fn is_returned(field: &Field) -> bool {
    field.argument.is_written() && field.argument.role() != Role::InOut
}
