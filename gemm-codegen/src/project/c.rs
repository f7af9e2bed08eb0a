//! The C interface. It checks and plans a launch as `host` does, and prints the workspace's layout from the very same
//! formulas.

use askama::Template;
use gemm_dsl::{PolicyKind, Split, Tile};

use super::{Field, Project};
use crate::abi::{Fill, Parameter};
use crate::host::LEAST_SIDE;

#[derive(Template)]
#[template(path = "project/op.h", escape = "none")]
pub(super) struct Header<'a> {
    pub project: &'a Project<'a>,
}

#[derive(Template)]
#[template(path = "project/op.cpp", escape = "none")]
pub(super) struct Library<'a> {
    pub project: &'a Project<'a>,
}

impl Library<'_> {
    /// The call that checks an argument, and gives its leading dimension and stride.
    fn placement(&self, field: &Field) -> String {
        let (name, argument, kernel) = (field.name, field.argument, self.project.kernel);
        let access = if argument.is_written() { "WRITTEN" } else { "READ" };
        let kind = format!("{{\"{name}\", {}, Layout::{:?}, {access}}}", argument.element().size(), argument.layout());
        let [rows, columns] = match field.axes[..] {
            [rows, columns] => [rows, columns],
            _ => ["1", field.axes[0]],
        };
        if argument.is_list() {
            let shared_out = if kernel.split() == Some(Split::K) { "k" } else { "m" };
            let side = |axis: &str| match axis {
                _ if kernel.is_unrelated() => "Any()".into(),
                _ if axis == shared_out => format!("Together({axis})"),
                _ => format!("Each({axis})"),
            };
            let (rows, columns) = (side(rows), side(columns));
            return format!("PlaceList({kind}, args.{name}_data, args.{name}_tensors, count, {rows}, {columns})");
        }
        let ld = if field.has_ld { format!("args.{name}_ld") } else { "0".into() };
        let stack = if field.is_strided { format!(", count, args.{name}_stride") } else { String::new() };
        format!("Place({kind}, args.{name}_data, {rows}, {columns}, {ld}{stack})")
    }

    /// Whether the kernel takes what [`placement`](Self::placement) gives.
    fn uses_placement(&self, field: &Field) -> bool {
        field.is_strided || (field.argument.is_matrix() && !field.argument.is_list())
    }

    /// `None` for what is known only at the launch.
    fn value(&self, parameter: &Parameter) -> Option<String> {
        let name = |index: usize| self.project.fields[index].name;
        Some(match parameter.fill {
            Fill::Address(index) => format!("Address(args.{}_data)", name(index)),
            Fill::Leading(index) => format!("{}_at.ld", name(index)),
            Fill::Stride(index) => format!("{}_at.stride", name(index)),
            Fill::Scalar(index) => format!("Bits(args.{}_value)", name(index)),
            Fill::M | Fill::N | Fill::K | Fill::Count | Fill::Pairs => parameter.name.clone(),
            Fill::TileM => "tile.m".into(),
            Fill::TileN => "tile.n".into(),
            Fill::TileK | Fill::Depth(_) => "tile.k".into(),
            Fill::StepK => "tile.stepK".into(),
            Fill::Splits => self.project.kernel.splits().to_string(),
            Fill::Workspace | Fill::SyncAddress => return None,
        })
    }

    /// The two lists that the groups cut in the same places, each with that axis.
    fn matching_lists(&self) -> Option<[(&'static str, &'static str); 2]> {
        let (pair, second) = match self.project.kernel.split()? {
            Split::K => ([("a", "columns"), ("b", "rows")], 1),
            _ => ([("a", "rows"), ("c", "rows")], 2),
        };
        [0, second].iter().all(|&index| self.project.fields[index].argument.is_list()).then_some(pair)
    }

    fn is_small(&self) -> bool {
        self.project.kernel.spec.policy() == PolicyKind::Small
    }

    /// The small policy's tile and its step along k, if the spec fixes them.
    fn given_tile(&self) -> Option<(Tile, u32)> {
        let kernel = self.project.kernel;
        kernel.spec.settings().l1.map(|tile| (tile, kernel.pipeline.retiled(tile).l0.k()))
    }

    fn tile_limits(&self) -> [(&'static str, u64); 9] {
        let pipeline = &self.project.kernel.pipeline;
        let (sizes, unit, bytes) = (pipeline.capacities, pipeline.unit, pipeline.element.size() as u64);
        let l0_elements = sizes.l0 / u64::from(pipeline.l0_stages) / bytes;
        let widest = |unit_side: u32, has_bias: bool| {
            let in_l0 = (l0_elements / u64::from(unit.k())).max(unit_side.into());
            if has_bias { in_l0.min(sizes.bias_table / 4) } else { in_l0 }
        };
        [
            ("UNIT_M", unit.m().into()),
            ("UNIT_N", unit.n().into()),
            ("UNIT_K", unit.k().into()),
            ("LEAST_SIDE", LEAST_SIDE),
            ("MAX_M", widest(unit.m(), pipeline.bias && pipeline.swapped)),
            ("MAX_N", widest(unit.n(), pipeline.bias && !pipeline.swapped)),
            ("L1_ELEMENTS", (sizes.l1 - pipeline.footprint().l1_bias) / bytes),
            ("L0_ELEMENTS", l0_elements),
            ("L0C_ELEMENTS", sizes.l0c / u64::from(pipeline.l0c_stages) / 4),
        ]
    }
}
