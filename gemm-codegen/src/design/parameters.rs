//! The kernel's parameters. The entry point, the launcher and the host's slots all follow this list.
//!
//! Names that come from the user get a suffix after an underscore. Ours have no underscore, so the two never meet.

use gemm_dsl::{ListKind, Role};

use super::{KernelDesign, Scheduler, Side};

/// What a parameter holds. Indices are into the spec's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slot {
    Address(usize),
    Leading(usize),
    Stride(usize),
    Scalar(usize),
    M,
    N,
    K,
    Count,
    Pairs,
    TileM,
    TileN,
    TileK,
    StepK,
    Depth(Side),
    Stages(Side),
    Splits,
    Workspace,
}

#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub name: String,
    pub slot: Slot,
}

pub(super) fn list(design: &KernelDesign) -> Vec<Parameter> {
    let mut list = Vec::new();
    let mut add =
        |name: &str, slot, is_needed: bool| list.extend(is_needed.then(|| Parameter { name: name.into(), slot }));
    for (index, argument) in design.spec.arguments().iter().enumerate() {
        let name = argument.name();
        let [address, leading, stride] = match index {
            0..3 => [name.into(), format!("ld{name}"), format!("{name}Stride")],
            _ => ["gm", "ld", "stride"].map(|suffix| format!("{name}_{suffix}")),
        };
        match argument.role() {
            Role::Scalar => add(&format!("{name}_value"), Slot::Scalar(index), true),
            Role::Groups(..) => add("groupList", Slot::Address(index), true),
            _ => add(&address, Slot::Address(index), true),
        }
        add(&leading, Slot::Leading(index), argument.is_matrix() && !argument.is_list());
        add(&stride, Slot::Stride(index), design.dimensions[index].is_stacked);
    }
    for (name, slot) in [("m", Slot::M), ("n", Slot::N), ("k", Slot::K)] {
        add(name, slot, true);
    }
    add("count", Slot::Count, design.has_groups());
    add("pairs", Slot::Pairs, design.position(|role| matches!(role, Role::Groups(_, ListKind::Sparse))).is_some());
    for (name, slot) in [("tileM", Slot::TileM), ("tileN", Slot::TileN), ("tileK", Slot::TileK), ("stepK", Slot::StepK)]
    {
        add(name, slot, design.run_time_tiles);
    }
    add("depthA", Slot::Depth(Side::A), design.has_run_time_depths());
    add("depthB", Slot::Depth(Side::B), design.has_run_time_depths());
    add("stagesA", Slot::Stages(Side::A), design.has_run_time_stages(Side::A));
    add("stagesB", Slot::Stages(Side::B), design.has_run_time_stages(Side::B));
    add("splits", Slot::Splits, design.run_time_tiles && design.scheduler == Scheduler::SplitK);
    add("workspace", Slot::Workspace, design.has_workspace());
    list
}
