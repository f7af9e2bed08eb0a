//! The C interface. It turns its caller's struct into extents, and all else is `host`'s own logic, printed.

use askama::Template;
use gemm_dsl::PolicyKind;
use gemm_dsl::internal::{Extent, LIST_ENTRY, Number};

use super::writer::CppWriter;
use super::{Field, Project};
use crate::host::{Checked, Cores, Launch, Machine, Placement, Sizes, Tiling, rules, small};
use crate::ir::{Call, Index, Object, Type};
use crate::target::cpp::{Lines, index};

/// As a stride, it gives every product the same part.
const SHARED: u64 = u64::MAX;

#[derive(Template)]
#[template(path = "export/op.h", escape = "none")]
pub(super) struct Header<'a> {
    pub project: &'a Project<'a>,
}

#[derive(Template)]
#[template(path = "export/op.cpp", escape = "none")]
pub(super) struct Library<'a> {
    pub project: &'a Project<'a>,
}

impl Library<'_> {
    /// The body of `MakePlan`, which has `args`, `blocks`, `cores` and `physicalCores`.
    fn plan(&self) -> String {
        let mut writer = CppWriter { design: self.project.design, lines: Lines::at_depth(1) };
        self.write_plan(&mut writer).expect("a printer refuses nothing");
        writer.lines.into_text()
    }

    fn write_plan(&self, writer: &mut CppWriter<'_>) -> Checked {
        let design = self.project.design;
        let sizes = self.sizes(writer)?;
        rules::check_lists(writer, design, &sizes)?;
        let mut placements = Vec::new();
        for (argument, field) in self.project.fields.iter().enumerate() {
            writer.lines.gap();
            placements.push(place(writer, argument, field, &sizes)?);
        }

        writer.lines.gap();
        let [blocks, most, physical] = ["blocks", "cores", "physicalCores"].map(Index::named);
        let is_given = !blocks.equals(0);
        let cores =
            Cores { physical, wanted: writer.define("wanted", Index::select(is_given, blocks, most)), is_given };
        cores.check(writer)?;
        let tiling = match design.spec.policy() {
            PolicyKind::Small => {
                small::tiling(writer, &design.pipeline, &sizes, cores.wanted, design.spec.settings().l1)?
            }
            _ => Tiling::of(&design.pipeline, design.splits()),
        };
        let mut launch = Launch::new(sizes, tiling);
        launch.arguments[..placements.len()].copy_from_slice(&placements);
        let bytes = launch.size(writer, design, cores)?;
        let slots: Vec<_> = design.parameters.iter().map(|parameter| index(*launch.slot(parameter.slot))).collect();
        writer.lines.statement(format!(
            "return {{{}, {}, {{{}}}}}",
            index(launch.blocks),
            index(bytes),
            slots.join(", ")
        ));
        Ok(())
    }

    fn sizes(&self, writer: &mut CppWriter<'_>) -> Checked<Sizes<Index>> {
        let design = self.project.design;
        let [m, n, k, count, pairs] =
            [("m", 0), ("n", 0), ("k", 0), ("count", 1), ("pairs", 0)].map(|(name, absent)| {
                let is_given = self.project.sizes.iter().any(|(given, _)| *given == name);
                if is_given { writer.define(name, arguments().index(name)) } else { absent.into() }
            });
        let mut sizes = Sizes { m, n, k, count, pairs, all_columns: n };
        if design.is_independent() {
            rules::check_limit(writer, "the number of problems", count)?;
            sizes = rules::independent_sizes(writer, design, count)?;
        }
        rules::check_sizes(writer, design, &sizes).map(|()| sizes)
    }
}

fn arguments() -> Object {
    Object::named("args")
}

/// Fills in the distances that are given as 0, checks them, and notes the bytes that the argument reaches.
fn place(
    writer: &mut CppWriter<'_>,
    argument: usize,
    field: &Field,
    sizes: &Sizes<Index>,
) -> Checked<Placement<Index>> {
    let (name, element, layout) = (field.name, field.argument.element(), field.argument.layout());
    let (given, zero) = (|suffix| arguments().index(&format!("{name}_{suffix}")), Index::from(0));
    if field.is_scalar() {
        return Ok(Placement {
            address: Call::new("Bits", [given("value").into()]).index(),
            leading: zero,
            stride: zero,
        });
    }
    let address = Call::new("Address", [given("data").into()]).index();
    let access = if field.argument.is_written() { "WRITTEN" } else { "READ" };
    let note = |writer: &mut CppWriter<'_>, address: Index, extent: &Extent<Index>| {
        let (reach, alignment) = (extent.reach(element, layout), element.format().bytes(1));
        let bytes = if element.is_nibble() { reach.div_ceil(2) } else { Type::from(element).bytes(reach) };
        writer.lines.statement(format!(
            "Note(\"{name}\", {}, {}, {alignment}, {access})",
            index(address),
            index(bytes)
        ));
    };
    if field.argument.is_list() {
        let table = index(sizes.listed(writer.design) * size_of_val(&LIST_ENTRY.map(|_| 0u64)) as u64);
        writer.lines.statement(format!("Note(\"{name}\", {}, {table}, 8, READ)", index(address)));
        writer.each("index", sizes.listed(writer.design), |writer, position| {
            let (address, extent) = writer.list_entry(argument, position);
            note(writer, address, &extent);
            Ok(())
        })?;
        return Ok(Placement { address, leading: zero, stride: zero });
    }

    let [rows, columns] = match field.dimensions.axes {
        [_, _] => [0, 1].map(|side| field.dimensions.entries(side, sizes.of(field.dimensions.axes[side]))),
        axes => [1.into(), sizes.of(axes[0])],
    };
    let mut extent = Extent { count: 1.into(), rows, columns, leading: zero, stride: zero };
    extent.leading = extent.least_leading(layout);
    if field.has_ld {
        let leading = Index::select(given("ld").equals(0), extent.leading, given("ld"));
        extent.leading = writer.define(format_args!("{name}_ld"), leading);
        rules::check_extent(writer, field.argument, &extent)?;
    }
    if field.dimensions.is_stacked {
        let apart = Index::select(given("stride").equals(0), extent.least_stride(element, layout), given("stride"));
        let stride = Index::select(sizes.count.at_most(1) | given("stride").equals(SHARED), 0, apart);
        (extent.count, extent.stride) = (sizes.count, writer.define(format_args!("{name}_stride"), stride));
        if field.argument.is_written() {
            rules::check_apart(writer, field.argument, &extent)?;
        }
        if element.is_nibble() {
            rules::check_stride(writer, field.argument, &extent)?;
        }
    }
    note(writer, address, &extent);
    Ok(Placement { address, leading: extent.leading, stride: extent.stride })
}
