//! The C interface. It turns its caller's struct into extents, and all else is `host`'s own logic, printed.

use std::mem;

use askama::Template;
use gemm_dsl::internal::{Extent, LIST_ENTRY, Number};

use super::choice::{Choosing, cores, listed};
use super::writer::CppWriter;
use super::{Field, Project};
use crate::host::{Checked, Launch, Machine, Placement, Sizes, Tiling, rules};
use crate::ir::{Call, Index, Object, Type};
use crate::target::cpp::index;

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
    project: &'a Project<'a>,
    /// The bodies of `Measure`, which has `args`, and of `CheckCores`.
    measuring: String,
    checking_cores: String,
    choosing: Choosing<'a>,
}

impl<'a> Library<'a> {
    pub fn new(project: &'a Project<'a>) -> Self {
        let (design, absent) = (project.design, Index::from(0));
        let sizes = Sizes { m: absent, n: absent, k: absent, count: absent, pairs: absent, all_columns: absent };
        let mut launch = Launch::new(sizes, Tiling::from_array([absent; _]));
        let measuring = CppWriter::body(design, |writer| measure(writer, project, &mut launch));
        let checking_cores = CppWriter::body(design, |writer| cores().check(writer));
        Self { project, measuring, checking_cores, choosing: Choosing::new(project, &launch) }
    }

    fn most_parameters(&self) -> usize {
        self.project.kernels.iter().map(|kernel| kernel.unit.design.parameters.len()).max().unwrap_or(0)
    }
}

/// Prints the checks of the arguments, and a `Problem` of what they find. `launch` then says where in that each value is.
fn measure(writer: &mut CppWriter<'_>, project: &Project, launch: &mut Launch<Index>) -> Checked {
    launch.sizes = sizes(writer, project)?;
    rules::check_lists(writer, project.design, &launch.sizes)?;
    for (argument, field) in project.fields.iter().enumerate() {
        writer.lines.gap();
        launch.arguments[argument] = place(writer, argument, field, &launch.sizes)?;
    }
    let leading = listed(project.fields.iter().zip(launch.arguments).take(3).map(|(field, placement)| {
        let first = Index::named(format!("args.{}_tensors[0].ld", field.name));
        let is_empty = launch.sizes.listed(project.design).equals(0);
        if field.argument.is_list() { Index::select(is_empty, 0, first) } else { placement.leading }
    }));

    // What is constant stays so for the functions that read the problem.
    let store = |path: &str, members: &mut [(&str, &mut Index)]| {
        listed(members.iter_mut().map(|(name, value)| match value.as_number() {
            Some(_) => **value,
            None => mem::replace(*value, Index::named(format!("{path}.{name}"))),
        }))
    };
    let Sizes { m, n, k, count, pairs, all_columns } = &mut launch.sizes;
    let sizes = &mut [("m", m), ("n", n), ("k", k), ("count", count), ("pairs", pairs), ("allColumns", all_columns)];
    writer.lines.gap();
    writer.lines.open(format!("return {{{}, {{{leading}}},", store("problem", sizes)));
    for (position, placement) in launch.arguments.iter_mut().enumerate().take(project.fields.len()) {
        let Placement { address, leading, stride } = placement;
        let members = &mut [("address", address), ("leading", leading), ("stride", stride)];
        writer.lines.line(&format!("{{{}}},", store(&format!("problem.arguments[{position}]"), members)));
    }
    writer.lines.close_with("}};");
    Ok(())
}

fn sizes(writer: &mut CppWriter<'_>, project: &Project) -> Checked<Sizes<Index>> {
    let design = project.design;
    let [m, n, k, count, pairs] = [("m", 0), ("n", 0), ("k", 0), ("count", 1), ("pairs", 0)].map(|(name, absent)| {
        let is_given = project.sizes.iter().any(|(given, _)| *given == name);
        if is_given { writer.define(name, arguments().index(name)) } else { absent.into() }
    });
    let mut sizes = Sizes { m, n, k, count, pairs, all_columns: n };
    if design.is_independent() {
        rules::check_limit(writer, "the number of problems", count)?;
        sizes = rules::independent_sizes(writer, design, count)?;
    }
    rules::check_sizes(writer, design, &sizes).map(|()| sizes)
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
