//! The kernels of a project, and the tables and functions with which its C interface picks one and sizes its launch.

use askama::Template;
use gemm_dsl::{PolicyKind, Split};

use super::table::{self, Served};
use super::writer::CppWriter;
use super::{Project, auto};
use crate::host::{Checked, Cores, Launch, Tiling, small};
use crate::ir::{Condition, Index, Object};
use crate::target::cpp::index;

#[derive(Template)]
#[template(path = "export/choice.cpp", escape = "none")]
pub(super) struct Choosing<'a> {
    project: &'a Project<'a>,
    /// Bodies of functions. Kernels that would have the same one share it.
    sizings: Vec<String>,
    smalls: Vec<String>,
    searches: Vec<String>,
    /// For each kernel, an index into `sizings`.
    sized_by: Vec<usize>,
    /// For each spec of the table, its first kernel, what chooses its tiling, and the tiling if nothing does.
    specs: Vec<(usize, String, String)>,
    ranges: Vec<Served>,
    /// The sizes that `ranges` go by.
    axes: [&'static str; 3],
}

impl<'a> Choosing<'a> {
    /// `measured` has what `Measure` finds: numbers where those are constant, and else members of `problem`.
    pub fn new(project: &'a Project<'a>, measured: &Launch<Index>) -> Self {
        let (source, axes) =
            (project.source, if project.design.split() == Some(Split::K) { [0, 1, 2] } else { [1, 2, 0] });
        let (mut sizings, mut smalls, mut searches) = (Vec::new(), Vec::new(), Vec::new());
        let sized_by = (source.units().iter())
            .map(|unit| shared(&mut sizings, CppWriter::body(&unit.design, |writer| write_sizing(writer, *measured))))
            .collect();
        let specs = source.specs().map(|(spec, span)| {
            let (first, design) = (span.start, &source.units()[span.start].design);
            match spec.policy() {
                PolicyKind::Auto => {
                    let search = shared(&mut searches, auto::search(&source.units()[span]));
                    (first, format!("Remembered<Search{search}>"), String::new())
                }
                PolicyKind::Small => {
                    let body = CppWriter::body(design, |writer| write_small(writer, measured));
                    (first, format!("Small{}", shared(&mut smalls, body)), String::new())
                }
                _ => (
                    first,
                    "nullptr".into(),
                    listed(Tiling::of(&design.pipeline, design.splits()).numbers().into_array()),
                ),
            }
        });
        let (specs, ranges) = (specs.collect(), table::ranges(source.table(), axes));
        Self {
            project,
            sizings,
            smalls,
            searches,
            sized_by,
            specs,
            ranges,
            axes: axes.map(|axis| ["m", "n", "k"][axis]),
        }
    }
}

fn shared(bodies: &mut Vec<String>, body: String) -> usize {
    bodies.iter().position(|known| *known == body).unwrap_or_else(|| {
        bodies.push(body);
        bodies.len() - 1
    })
}

pub(super) fn listed(values: impl IntoIterator<Item = Index>) -> String {
    values.into_iter().map(index).collect::<Vec<_>>().join(", ")
}

/// The parameter of that name.
pub(super) fn cores() -> Cores<Index> {
    let [physical, wanted] = ["physical", "wanted"].map(|member| Object::named("cores").index(member));
    Cores { physical, wanted, is_given: Condition::named("cores.isGiven") }
}

fn write_sizing(writer: &mut CppWriter<'_>, mut launch: Launch<Index>) -> Checked {
    let design = writer.design;
    launch.tiling = Tiling::from_array(Tiling::<Index>::FIELDS.map(|member| Object::named("tiling").index(member)));
    let bytes = launch.size(writer, design, cores())?;
    let slots = listed(design.parameters.iter().map(|parameter| *launch.slot(parameter.slot)));
    writer.lines.statement(format!("return {{{}, {{{slots}}}}}", listed([launch.blocks, bytes])));
    Ok(())
}

fn write_small(writer: &mut CppWriter<'_>, measured: &Launch<Index>) -> Checked {
    let design = writer.design;
    let tiling = small::tiling(writer, &design.pipeline, &measured.sizes, cores().wanted, design.spec.settings().l1)?;
    writer.lines.statement(format!("return {{0, {{{}}}}}", listed(tiling.into_array())));
    Ok(())
}
