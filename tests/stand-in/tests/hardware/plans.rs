//! A project's C interface must launch exactly what the runtime would: the same slots, blocks and workspace.

use std::fmt::Write;
use std::process::Command;

use fastrand::Rng;
use gemm_codegen::{Request, Source};
use gemm_dsl::internal::{Family, Shape, Value};
use gemm_dsl::{KernelSpec, PolicyKind, Role, Split};
use gemm_runtime::check::{Problem, with_planned_values};
use gemm_runtime::internal::{catalogue, default_soc};

use crate::child::*;

const WORKSPACE: u64 = 1 << 60;
const SYNC_ADDRESS: u64 = 7;

/// Each limit of the small policy's tile chooser binds in one of these.
const SMALL: [&str; 6] = [
    "name = 'small_given'\nl1 = [64, 128, 512]\nargs = { a = 'f16', b = 'f16', c = 'f16' }",
    "name = 'small_f32'\nbatched = true\nargs = { a = 'f32', b = 'f32', c = 'f32' }",
    "name = 'small_i8'\nargs = { a = { type = 'i8', layout = 'column-major' }, b = 'i8', c = 'i32' }",
    "name = 'small_bias'\nepilogue = 'acc + bias'\n[args]\na = 'f16'\nb = 'f16'\nc = 'f16'\nbias = { type = 'f32', per = 'column' }",
    "name = 'small_widened'\nbatched = true\nargs = { a = 'f16', b = 'i8', c = 'f16' }",
    "name = 'small_mixed'\nepilogue = 'acc.gelu()'\nargs = { a = 'f16', b = 'f16', c = 'f16' }",
];

#[test]
fn the_c_interface_plans_as_the_runtime_does() {
    let toolkit = install(LATEST);
    let small =
        SMALL.map(|text| (KernelSpec::from_toml(&format!("policy = 'small'\n{text}")).unwrap(), Problem::new(1, 1, 1)));
    let samples = catalogue().into_iter().map(|sample| (sample.spec, sample.problem)).chain(small);
    let (mut program, mut calls, mut expected) = (include_str!("../c/plans.h").to_owned(), String::new(), Vec::new());
    let mut rng = Rng::with_seed(4);
    for (spec, first) in samples.filter(|(spec, _)| spec.policy() != PolicyKind::Auto) {
        let (source, name) = (gemm_codegen::generate(&spec).unwrap(), spec.name());
        toolkit.write_files("", &gemm_codegen::project(&source).unwrap());
        let slots = source.units()[0].launcher().matches("slots[").count();
        writeln!(program, "#include \"{name}_op.cpp\"\nLAUNCHER({name}, {slots})").unwrap();

        let soc = default_soc(spec.arch());
        let draws = if spec.policy() == PolicyKind::Small { 60 } else { 5 };
        for problem in [first].into_iter().chain((0..draws).map(|_| draw(&spec, &mut rng)).collect::<Vec<_>>()) {
            let blocks = (rng.u8(..4) == 0).then(|| rng.u32(1..=24));
            with_planned_values(&spec, &problem, |values| {
                let args = assignments(&spec, &problem, values);
                writeln!(
                    calls,
                    "{{ {name}_op_args args = {{}}; socName = \"Ascend{soc}\"; {args} PLAN({name}, {}, {WORKSPACE}) }}",
                    blocks.unwrap_or(0)
                )
                .unwrap();
                expected.push((plan(&source, values, blocks), format!("{name} on {problem} with {blocks:?} blocks")));
            })
            .unwrap();
        }
    }
    let home = toolkit.write_files("", &[("plans.cpp", format!("{program}int main()\n{{\n{calls}}}\n"))]);
    let flags = ["-std=c++17", "-Wall", "-Wextra", "-Wshadow", "-Werror", "plans.cpp", "-o", "plans", "-I"];
    ends(0, Command::new("c++").args(flags).arg(toolkit.root().join("include")).current_dir(&home));
    let (printed, _) = ends(0, &mut toolkit.command(home.join("plans")));
    assert_eq!(printed.lines().count(), expected.len());
    printed.lines().zip(&expected).for_each(|(found, (expected, what))| assert_eq!(found, expected, "{what}"));
    let count = |outcome| printed.lines().filter(|line| *line == outcome).count();
    assert!(count("refused") > 0 && count("0") > 0 && count("refused") + count("0") < expected.len() / 2);
}

/// Sizes from 0 to several thousand, spread evenly over their orders of magnitude.
fn draw(spec: &KernelSpec, rng: &mut Rng) -> Problem {
    let mut size = || rng.usize(..8192) >> rng.u32(..10);
    let sizes = [size(), 2 * size(), size()];
    let ([m, n, k], other) = (sizes, [size(), 2 * size(), size()]);
    let problem = match spec.design().unwrap().family {
        Family::Dense => Problem::new(m, n, k),
        Family::Batched => Problem::new(m, n, k).with_batch(rng.usize(..6)),
        Family::Independent => Problem::independent(&[sizes, other]),
        Family::Grouped(split, _) => {
            let whole = if split == Split::M { m } else { k } as u64;
            Problem::new(m, n, k).with_groups(&[whole / 3, 0, whole - whole / 3])
        }
    };
    problem.with_gap(rng.usize(..3))
}

fn plan(source: &Source, values: &[Value], blocks: Option<u32>) -> String {
    let Ok(mut plan) = source.plan(values, Request { cores: 20, blocks, tile: None, choice: None }) else {
        return "refused".into();
    };
    if plan.blocks() == 0 {
        return "0".into();
    }
    let head = [plan.workspace_bytes(), plan.blocks().into()];
    let slots = plan.bind(WORKSPACE, if source.units()[0].needs_sync_address() { SYNC_ADDRESS } else { 0 });
    head.iter().chain(slots).map(u64::to_string).collect::<Vec<_>>().join(" ")
}

/// What a C caller would write. Distances that leave no gaps stay 0, so that their defaults are tested.
fn assignments(spec: &KernelSpec, problem: &Problem, values: &[Value]) -> String {
    let (family, op) = (spec.design().unwrap().family, format!("{}_op", spec.name()));
    let mut lines = match family {
        Family::Independent => vec![],
        _ => ["m", "n", "k"].iter().zip(problem.shape()).map(|(axis, size)| format!("args.{axis} = {size};")).collect(),
    };
    if let Some(count) = problem.groups().map(<[_]>::len).or(spec.is_batched().then(|| problem.batch())) {
        lines.push(format!("args.count = {count};"));
    }
    for (index, (argument, value)) in spec.arguments().iter().zip(values).enumerate() {
        let (name, element, layout) = (argument.name(), argument.element(), argument.layout());
        lines.push(match value.shape {
            Shape::Scalar(number) => format!("args.{name}_value = {number};"),
            _ => format!("args.{name}_data = (void*){};", value.address),
        });
        match (value.shape, argument.role()) {
            (Shape::Matrices(extent), _) => {
                let dense =
                    gemm_dsl::internal::Extent::dense(element, layout, extent.count, extent.rows, extent.columns);
                if extent.leading != dense.leading {
                    lines.push(format!("args.{name}_ld = {};", extent.leading));
                }
                if extent.count > 1 && extent.stride != dense.stride {
                    let stride = if extent.stride == 0 { u64::MAX } else { extent.stride };
                    lines.push(format!("args.{name}_stride = {stride}u;"));
                }
            }
            (Shape::List(extents), _) => {
                let members = extents.iter().enumerate().map(|(member, extent)| {
                    let address = (1 << 50) + (index << 46) + (member << 40);
                    format!("{{(void*){address}, {}, {}, {}}},", extent.rows, extent.columns, extent.leading)
                });
                lines.push(format!("const {op}_tensor {name}[] = {{{}}};", members.collect::<String>()));
                lines.push(format!("args.{name}_tensors = {name}; args.count = {};", extents.len()));
            }
            (Shape::Groups { len, .. }, Role::Groups(_, gemm_dsl::ListKind::Sparse)) => {
                lines.push(format!("args.pairs = {};", len / 2))
            }
            _ => {}
        }
    }
    lines.join(" ")
}
