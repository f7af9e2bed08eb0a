//! The kernel's parameters. The entry point, the launcher and the host's slots are all printed or filled from this list.
//!
//! Names that come from the user get a suffix after an underscore. Ours have no underscore, so the two never meet.

use gemm_dsl::{Argument, Role};

use crate::blueprint::{Blueprint, Dealing, Side, cpp_type};

/// Where the host finds a parameter's value. Indices are into the spec's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fill {
    Address(usize),
    Leading(usize),
    Stride(usize),
    Scalar(usize),
    M,
    N,
    K,
    /// The number of problems, or of weights under a sparse list.
    Count,
    /// The number of pairs in a sparse list.
    Pairs,
    TileM,
    TileN,
    TileK,
    StepK,
    Depth(Side),
    Splits,
    Workspace,
    SyncAddress,
}

#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub name: String,
    pub fill: Fill,
}

impl Parameter {
    pub fn entry_type(&self) -> &'static str {
        match self.fill {
            Fill::Address(_) | Fill::Workspace => "GM_ADDR",
            Fill::Scalar(_) => "float",
            Fill::Stride(_) | Fill::SyncAddress => "uint64_t",
            _ => "uint32_t",
        }
    }

    /// Sizes are widened once, so that no offset is ever computed in 32 bits.
    pub fn field_type(&self) -> &'static str {
        if self.entry_type() == "uint32_t" { "uint64_t" } else { self.entry_type() }
    }

    /// The launcher's expression for this parameter.
    pub fn read_slot(&self, index: &usize) -> String {
        match self.entry_type() {
            "GM_ADDR" => format!("reinterpret_cast<uint8_t*>(slots[{index}])"),
            "float" => format!("FloatFromSlot(slots[{index}])"),
            "uint32_t" => format!("static_cast<uint32_t>(slots[{index}])"),
            _ => format!("slots[{index}]"),
        }
    }
}

pub(crate) fn parameters(kernel: &Blueprint) -> Vec<Parameter> {
    let mut list = Vec::new();
    let mut add = |name: &str, fill| list.push(Parameter { name: name.into(), fill });
    for (index, argument) in kernel.spec.arguments().iter().enumerate() {
        let name = argument.name();
        let [address, leading, stride] = match index {
            0..3 => [name.into(), format!("ld{name}"), format!("{name}Stride")],
            _ => ["gm", "ld", "stride"].map(|suffix| format!("{name}_{suffix}")),
        };
        match argument.role() {
            Role::Scalar => add(&format!("{name}_value"), Fill::Scalar(index)),
            Role::Groups(..) => add("groupList", Fill::Address(index)),
            _ => add(&address, Fill::Address(index)),
        }
        if argument.is_matrix() && !argument.is_list() {
            add(&leading, Fill::Leading(index));
        }
        if kernel.is_strided(argument) {
            add(&stride, Fill::Stride(index));
        }
    }
    add("m", Fill::M);
    add("n", Fill::N);
    add("k", Fill::K);
    if kernel.has_groups() {
        add("count", Fill::Count);
    }
    if kernel.group_list().is_some_and(|list| matches!(list.role(), Role::Groups(_, gemm_dsl::ListKind::Sparse))) {
        add("pairs", Fill::Pairs);
    }
    if kernel.run_time_tiles {
        add("tileM", Fill::TileM);
        add("tileN", Fill::TileN);
        add("tileK", Fill::TileK);
        add("stepK", Fill::StepK);
        if kernel.has_run_time_depths() {
            add("depthA", Fill::Depth(Side::A));
            add("depthB", Fill::Depth(Side::B));
        }
        if kernel.dealing() == Dealing::Split {
            add("splits", Fill::Splits);
        }
    }
    if kernel.is_mixed() {
        add("workspace", Fill::Workspace);
    }
    add("syncAddress", Fill::SyncAddress);
    list
}

/// The C++ for a pointer to an epilogue input's value at (`row`, `column`) of `problem`, and its leading dimension.
pub(crate) fn input_at(
    kernel: &Blueprint,
    input: &Argument,
    problem: &str,
    row: &str,
    column: &str,
) -> (String, String) {
    if input.role() == Role::InOut {
        return (format!("{problem}.c + OffsetInC({row}, {column}, {problem}.ldc)"), format!("{problem}.ldc"));
    }
    let name = input.name();
    let mut pointer = format!("Typed<{}>(p.{name}_gm)", cpp_type(input.element()));
    if kernel.is_strided(input) {
        pointer += &format!(" + {problem}.group * p.{name}_stride");
    }
    let row = if kernel.has_first_row() { format!("{problem}.firstRow + {row}") } else { row.into() };
    match input.role() {
        Role::PerElement => (format!("{pointer} + OffsetInC({row}, {column}, p.{name}_ld)"), format!("p.{name}_ld")),
        Role::PerColumn if kernel.is_unrelated() => {
            (format!("{pointer} + {problem}.firstColumn + {column}"), "0".into())
        }
        Role::PerColumn => (format!("{pointer} + {column}"), "0".into()),
        _ => (format!("{pointer} + {row}"), "0".into()),
    }
}
