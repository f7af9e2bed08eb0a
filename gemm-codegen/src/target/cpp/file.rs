//! Puts a kernel together as a file, with only the helper functions that it calls, and prints its launcher.

use askama::Template;
use gemm_dsl::ArchKind;

use super::statement::type_name;
use super::{Lines, Printer, index};
use crate::ir::{Core, Field, Item, Kernel, Kind, Node, Operation};
use crate::target::Target;

/// The code that a set of helpers is printed for.
#[derive(Clone, Copy)]
pub(crate) struct Callers<'a>(&'a str);

impl Callers<'_> {
    pub fn calls(&self, function: &str) -> bool {
        ["(", "<"].iter().any(|next| self.0.contains(&format!("{function}{next}")))
    }
}

#[derive(Template)]
#[template(path = "basics.cpp", escape = "none")]
struct Basics<'a> {
    text: Callers<'a>,
}

#[derive(Template)]
#[template(path = "kernel.cpp", escape = "none")]
struct KernelFile<'a> {
    kernel: &'a Kernel,
    definitions: String,
    body: String,
    signature: Vec<String>,
    l2_hint: bool,
    /// The condition under which it is being compiled for another chip.
    other_chips: String,
    /// Of a mixed kernel, for each cube core.
    vector_cores: u64,
}

#[derive(Template)]
#[template(path = "launcher.cpp", escape = "none")]
struct Launcher<'a> {
    kernel: &'a Kernel,
    entry: String,
    /// Each parameter's name, and the expression that reads it from its slot.
    arguments: Vec<(String, String)>,
    has_floats: bool,
}

pub(crate) fn entry_name(kernel: &Kernel) -> String {
    format!("{}_kernel", kernel.name)
}

/// The last is where the cores' flags live, for the CANN releases that do not pass that themselves.
fn entry_parameters(kernel: &Kernel) -> Vec<Field> {
    kernel.parameters.iter().cloned().chain([Field::new("syncAddress", Kind::Index)]).collect()
}

pub(crate) fn launcher_file(kernel: &Kernel) -> String {
    let read = |(slot, Field { name, kind })| match kind {
        Kind::Address => (name, format!("reinterpret_cast<uint8_t*>(slots[{slot}])")),
        Kind::Float => (name, format!("FloatFromSlot(slots[{slot}])")),
        Kind::Index => (name, format!("slots[{slot}]")),
        _ => (name, format!("static_cast<{}>(slots[{slot}])", type_name(kind))),
    };
    let arguments = entry_parameters(kernel).into_iter().enumerate().map(read).collect();
    let has_floats = kernel.parameters.iter().any(|parameter| parameter.kind == Kind::Float);
    Launcher { kernel, entry: entry_name(kernel), arguments, has_floats }.to_string()
}

pub(crate) fn kernel_file(kernel: &Kernel, target: &dyn Target) -> String {
    let core_of = |item: &Item| if let Item::Function(function) = item { function.core() } else { None };
    let mut texts: Vec<_> = (kernel.items.iter())
        .map(|item| {
            let mut lines = Lines::default();
            Printer { kernel, target, core: core_of(item) }.item(item, &mut lines);
            format!("\n{}", lines.into_text())
        })
        .collect();
    for core in [Core::Cube, Core::Vector] {
        let positions: Vec<_> =
            (0..texts.len()).filter(|&position| core_of(&kernel.items[position]) == Some(core)).collect();
        let callers: String = positions.iter().map(|&position| &*texts[position]).collect();
        if let Some(&first) = positions.first() {
            let helpers = target.helpers(kernel, core, Callers(&callers)).replace("\n\n\n", "\n\n");
            texts[first].insert_str(0, &format!("{}\n", helpers.trim_end()));
        }
    }
    let body = texts.concat();
    let declarations: Vec<_> =
        entry_parameters(kernel).iter().map(|field| format!("{} {}", type_name(field.kind), field.name)).collect();
    let signature = declarations.chunks(4).map(|line| line.join(", ")).collect::<Vec<_>>().join(",\n");
    let mut operations = kernel.functions().flat_map(|function| &function.body.0).flat_map(Node::operations);
    KernelFile {
        kernel,
        definitions: definitions(kernel),
        body: format!("{}{body}", Basics { text: Callers(&body) }),
        signature: signature.lines().map(String::from).collect(),
        other_chips: other_chips(target),
        vector_cores: target.vector_unit().cores_per_block,
        l2_hint: operations.any(|each| matches!(each, Operation::Copy(copy) if copy.read_once != false.into())),
    }
    .to_string()
}

/// A compiler that names no chip, or an unknown one, is let through.
fn other_chips(target: &dyn Target) -> String {
    let numbers = ArchKind::ALL.iter().map(|&arch| crate::target::of(arch).architecture_flags().number);
    let others = numbers.filter(|&number| number != target.architecture_flags().number);
    others.map(|number| format!("(defined(__NPU_ARCH__) && __NPU_ARCH__ == {number})")).collect::<Vec<_>>().join(" || ")
}

fn definitions(kernel: &Kernel) -> String {
    let mut lines = Lines::default();
    for (name, element) in &kernel.aliases {
        lines.statement(format!("using {name} = {}", element.format().cpp));
    }
    lines.comment("C0 elements fill 32 bytes. A TILE is what L1 holds at a time, and a STEP is one Mmad.");
    if !kernel.choices.is_empty() {
        lines.line("// Vector cores finish a CHUNK of elements at a time, and a vector has LANES of them.");
    }
    for constant in &kernel.constants {
        lines.statement(format!("constexpr uint64_t {} = {}", index(constant.name), constant.value));
    }
    lines.gap();
    lines.open(format!("struct {}", Kernel::PARAMS));
    for Field { name, kind } in kernel.parameters.iter().chain(&kernel.derived) {
        // Sizes are widened once, so that no offset is ever computed in 32 bits.
        lines.statement(format!("{} {name}", type_name(if *kind == Kind::Narrow { Kind::Index } else { *kind })));
    }
    lines.close_with("};");
    lines.into_text().trim_end().into()
}
