//! Builds projects into one program with `c/plans.cpp`, and holds what it would launch to the runtime's plans.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs::File;
use std::process::Command;

use fastrand::Rng;
use gemm_codegen::{Plan, Request, Rule, Source};
use gemm_dsl::internal::{Extent, Family, Shape, Value};
use gemm_dsl::{KernelSpec, ListKind, PolicyKind, Role, TuningTable};
use gemm_runtime::check::{Problem, with_planned_values};
use gemm_runtime::internal::default_soc;
use gemm_stand_in::Toolkit;

use crate::child::*;

const CORES: u32 = 20;
const WORKSPACE: u64 = 1 << 60;
const SYNC_ADDRESS: u64 = 7;

pub struct Comparison {
    toolkit: Toolkit,
    program: String,
    projects: String,
    /// A line for each launch, and what it must print.
    input: String,
    expected: Vec<String>,
    /// The flags for floats that a project's build gives.
    float_flags: Vec<String>,
}

impl Comparison {
    pub fn new() -> Self {
        let [program, projects, input] = ["#include \"plans.h\"\n", "", ""].map(String::from);
        Self { toolkit: install(LATEST), program, projects, input, expected: Vec::new(), float_flags: Vec::new() }
    }

    /// Some launches get a block count, and some a stream with core limits. Returns the kernels that they run.
    pub fn add(&mut self, table: &TuningTable, problems: &[Problem], rng: &mut Rng) -> BTreeSet<usize> {
        let (source, spec) = (gemm_codegen::generate_table(table).unwrap(), table.fallback());
        let shows_cycles = spec.policy() == PolicyKind::Auto && table.entries().len() == 0;
        self.add_project(&source, shows_cycles);
        let (soc, mut kernels) = (default_soc(spec.arch()), BTreeSet::new());
        for problem in problems {
            let blocks = (rng.u8(..4) == 0).then(|| rng.u32(1..=24));
            let limits =
                if rng.u8(..4) == 0 { [rng.u32(1..=CORES), rng.u32(1..=2 * CORES)] } else { [CORES, 2 * CORES] };
            let request = Request { cores: CORES, blocks, tile: None, choice: None };
            with_planned_values(spec, problem, |values| {
                let (name, [cubes, vectors], fields) = (spec.name(), limits, fields(spec, problem, values));
                writeln!(self.input, "{name}_op Ascend{soc} {} {cubes} {vectors} {fields} ;", blocks.unwrap_or(0))
                    .unwrap();
                let Ok(whole) = source.plan(values, request) else { return self.expected.push("refused".into()) };
                let mut line = whole.workspace_bytes().to_string();
                if whole.blocks() > 0 {
                    let mut plan =
                        if blocks.is_some() { whole.clone() } else { limited(&source, values, &whole, limits) };
                    let sync = if source.units()[plan.unit()].needs_sync_address() { SYNC_ADDRESS } else { 0 };
                    write!(line, " {} {}", plan.unit(), plan.blocks()).unwrap();
                    plan.bind(WORKSPACE, sync).iter().for_each(|slot| write!(line, " {slot}").unwrap());
                    kernels.insert(plan.unit());
                }
                // A wrong bit in the rule seldom changes a choice. Four places show every bit of so many cycles.
                if shows_cycles {
                    let cycles =
                        source.weighing(values, request).unwrap().cycles(&whole.choice(), &Rule::fitted(spec.arch()));
                    write!(line, " in {cycles:.4}").unwrap();
                }
                self.expected.push(line);
            })
            .unwrap();
        }
        kernels
    }

    fn add_project(&mut self, source: &Source, shows_cycles: bool) {
        let (files, name) = (gemm_codegen::project(source), source.spec().name());
        let (text, op) = (|wanted: &str| &files.iter().find(|file| file.0 == wanted).unwrap().1, format!("{name}_op"));
        self.toolkit.write_files("", &[".h", ".cpp"].map(|end| (op.clone() + end, text(&(op.clone() + end)))));
        let words = text("CMakeLists.txt").split([' ', ')']);
        self.float_flags =
            words.filter(|word| word.starts_with("-ffp-") || word.ends_with("-math")).map(String::from).collect();

        writeln!(self.program, "#include \"{op}.cpp\"").unwrap();
        for (index, unit) in source.units().iter().enumerate() {
            let number = if index == 0 { String::new() } else { format!("_{index}") };
            let slots = unit.launcher().matches("slots[").count();
            writeln!(self.program, "LAUNCHER({name}_kernel{number}, {index}, {slots})").unwrap();
        }
        let members = text(&format!("{op}.h")).split(&format!(" {op}_args")).nth(1).unwrap().lines();
        let members = members.filter_map(|line| line.split("/*").next()?.trim().strip_suffix(';')?.rsplit(' ').next());
        let fields: String = members.map(|member| format!("FIELD({op}, {member}) ")).collect();
        let cycles = if shows_cycles { format!("CYCLES({op})") } else { "nullptr".into() };
        writeln!(self.program, "const Field {op}_fields[] = {{{fields}{{nullptr, 0}}}};\nPROJECT({op}, ({cycles}))")
            .unwrap();
        write!(self.projects, "&{op}_project, ").unwrap();
    }

    /// Returns what it has printed. `flags` come first, as a user's do.
    pub fn check(self, flags: &[&str]) -> String {
        let program = format!("{}const Project* const PROJECTS[] = {{{}nullptr}};\n", self.program, self.projects);
        let (header, driver) = (include_str!("../../c/plans.h"), include_str!("../../c/plans.cpp"));
        let files = [("projects.cpp", &*program), ("input", &self.input), ("plans.h", header), ("plans.cpp", driver)];
        let (home, mut build) = (self.toolkit.write_files("", &files), Command::new("c++"));
        build.args("-std=c++17 -Wall -Wextra -Wshadow -Werror projects.cpp plans.cpp -o plans -I".split(' '));
        ends(0, build.arg(self.toolkit.root().join("include")).args(flags).args(&self.float_flags).current_dir(&home));
        let (printed, _) =
            ends(0, self.toolkit.command(home.join("plans")).stdin(File::open(home.join("input")).unwrap()));
        assert_eq!(printed.lines().count(), self.expected.len());
        for ((found, expected), launch) in printed.lines().zip(&self.expected).zip(self.input.lines()) {
            assert_eq!(found, expected, "{launch}");
        }
        printed
    }
}

/// The plan on a stream with these limits on cube and vector cores, within the workspace of the whole device's.
fn limited(source: &Source, values: &[Value], whole: &Plan, [cubes, vectors]: [u32; 2]) -> Plan {
    let fewer = |plan: &Plan| {
        let cores = if source.units()[plan.unit()].is_mixed() { cubes.min(vectors / 2).max(1) } else { cubes };
        let request = (cores < plan.blocks()).then_some(Request { cores, blocks: None, tile: None, choice: None });
        source.plan(values, request?).ok()
    };
    let last = std::iter::successors(Some(whole.clone()), fewer).last();
    last.filter(|plan| plan.workspace_bytes() <= whole.workspace_bytes()).unwrap_or(whole.clone())
}

/// What a C caller would set. Distances that leave no gaps stay 0, so that their defaults are tested.
fn fields(spec: &KernelSpec, problem: &Problem, values: &[Value]) -> String {
    let mut fields = match spec.design().unwrap().family {
        Family::Independent => vec![],
        _ => ["m", "n", "k"].iter().zip(problem.shape()).map(|(axis, size)| format!("{axis} {size}")).collect(),
    };
    if let Some(count) = problem.groups().map(<[_]>::len).or(spec.is_batched().then(|| problem.batch())) {
        fields.push(format!("count {count}"));
    }
    for (index, (argument, value)) in spec.arguments().iter().zip(values).enumerate() {
        let (name, element, layout) = (argument.name(), argument.element(), argument.layout());
        fields.push(match value.shape {
            Shape::Scalar(number) => format!("{name}_value {}", number.to_bits()),
            _ => format!("{name}_data {}", value.address),
        });
        match (value.shape, argument.role()) {
            (Shape::Matrices(extent), _) => {
                let dense = Extent::dense(element, layout, extent.count, extent.rows, extent.columns);
                if extent.leading != dense.leading {
                    fields.push(format!("{name}_ld {}", extent.leading));
                }
                if extent.count > 1 && extent.stride != dense.stride {
                    fields.push(format!("{name}_stride {}", if extent.stride == 0 { u64::MAX } else { extent.stride }));
                }
            }
            (Shape::List(extents), _) => {
                fields.push(format!("{name}_tensors {}", 4 * extents.len()));
                fields.extend(extents.iter().enumerate().map(|(member, extent)| {
                    let address = (1 << 50) + (index << 46) + (member << 40);
                    format!("{address} {} {} {}", extent.rows, extent.columns, extent.leading)
                }));
                let is_independent = spec.design().unwrap().family == Family::Independent;
                fields.extend(is_independent.then(|| format!("count {}", extents.len())));
            }
            (Shape::Groups { len, .. }, Role::Groups(_, ListKind::Sparse)) => fields.push(format!("pairs {}", len / 2)),
            _ => {}
        }
    }
    fields.join(" ")
}
