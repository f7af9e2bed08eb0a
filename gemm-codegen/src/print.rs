//! Puts the parts of a kernel together as a file, with only the helper functions that they call.

use askama::Template;
use gemm_dsl::PolicyKind;
use gemm_dsl::internal::Finish;

use crate::abi::{Fill, Parameter};
use crate::blueprint::{Blueprint, cpp_type};
use crate::host::{Formula, Sizing};
use crate::ir::Code;
use crate::{cube, problems, schedule, vector};

/// The code that a set of helpers is printed for.
struct Callers<'a>(&'a str);

impl Callers<'_> {
    fn calls(&self, function: &str) -> bool {
        self.0.contains(&format!("{function}("))
    }
}

#[derive(Template)]
#[template(path = "basics.cpp", escape = "none")]
struct Basics<'a> {
    text: Callers<'a>,
}

#[derive(Template)]
#[template(path = "cube_copies.cpp", escape = "none")]
struct CubeCopies<'a> {
    text: Callers<'a>,
    operand_bytes: usize,
    few_rows: bool,
    unit_flag: bool,
}

#[derive(Template)]
#[template(path = "vector_copies.cpp", escape = "none")]
struct VectorCopies<'a> {
    text: Callers<'a>,
}

#[derive(Template)]
#[template(path = "kernel.cpp", escape = "none")]
struct KernelFile<'a> {
    name: &'a str,
    arch: &'a str,
    summary: Vec<String>,
    definitions: String,
    fields: Vec<&'a Parameter>,
    derived: &'a [(String, Formula)],
    body: String,
    signature: Vec<String>,
    mixed: bool,
    has_barrier: bool,
    l2_hint: bool,
}

#[derive(Template)]
#[template(path = "launcher.cpp", escape = "none")]
struct Launcher<'a> {
    entry: &'a str,
    parameters: &'a [Parameter],
    has_floats: bool,
    has_barrier: bool,
}

pub(crate) fn launcher(kernel: &Blueprint, entry: &str, parameters: &[Parameter]) -> String {
    let has_floats = parameters.iter().any(|parameter| matches!(parameter.fill, Fill::Scalar(_)));
    Launcher { entry, parameters, has_floats, has_barrier: kernel.has_all_core_barrier() }.to_string()
}

pub(crate) fn kernel(kernel: &Blueprint, parameters: &[Parameter], sizing: &Sizing) -> String {
    let cube = cube::text(kernel);
    let copies = CubeCopies {
        text: Callers(&cube),
        operand_bytes: kernel.pipeline.element.size(),
        few_rows: kernel.spec.policy() == PolicyKind::Small,
        unit_flag: kernel.pipeline.unit_flag,
    };
    let mut body = format!("{}{}{copies}{cube}", problems::text(kernel), schedule::text(kernel));
    if kernel.is_mixed() {
        let vector = vector::text(kernel);
        body += &format!("{}{vector}", VectorCopies { text: Callers(&vector) });
    }
    body +=
        &run(kernel, sizing).function("Completes the parameters, and runs this core's program.", "Run", "Params& p");
    let declarations: Vec<_> = parameters.iter().map(|each| format!("{} {}", each.entry_type(), each.name)).collect();
    let signature = declarations.chunks(4).map(|line| line.join(", ")).collect::<Vec<_>>().join(",\n");
    KernelFile {
        name: &kernel.name,
        arch: kernel.spec.arch().name(),
        summary: summary(kernel),
        definitions: definitions(kernel),
        fields: parameters.iter().filter(|parameter| parameter.fill != Fill::SyncAddress).collect(),
        derived: &sizing.derived,
        body: format!("{}{body}", Basics { text: Callers(&body) }),
        signature: signature.lines().map(String::from).collect(),
        mixed: kernel.is_mixed(),
        has_barrier: kernel.has_all_core_barrier(),
        l2_hint: kernel.bypasses_l2(),
    }
    .to_string()
}

fn summary(kernel: &Blueprint) -> Vec<String> {
    let mut lines: Vec<_> = kernel.spec.arguments().iter().map(|argument| format!("  {argument}")).collect();
    let place = match kernel.finish {
        Finish::Fixpipe { .. } => "Fixpipe stores the results",
        Finish::Atomic => "Fixpipe adds the results to c",
        Finish::Tiles => "vector cores finish each tile",
        Finish::Rows => "vector cores finish whole rows",
    };
    lines.push(format!("The policy is {}, and {place}.", kernel.spec.policy().name()));
    lines
}

fn definitions(kernel: &Blueprint) -> String {
    let mut code = Code::default();
    put!(code, "using Element = {}", cpp_type(kernel.pipeline.element));
    put!(code, "using Accumulator = {}", cpp_type(kernel.accumulator()));
    put!(code, "using Result = {}", cpp_type(kernel.c().element()));
    code.comment("C0 elements fill 32 bytes. A TILE is what L1 holds at a time, and a STEP is one Mmad.");
    for (name, value) in cube::constants(kernel) {
        put!(code, "constexpr uint64_t {name} = {value}");
    }
    code.text(0)
}

fn run(kernel: &Blueprint, sizing: &Sizing) -> Code {
    let mut code = Code::default();
    put!(code, "p.blocks = GetBlockNum()");
    put!(code, "p.core = GetBlockIdx(){}", if kernel.is_mixed() { " / GetSubBlockNum()" } else { "" });
    for (name, formula) in &sizing.derived {
        put!(code, "p.{name} = {formula}");
    }
    if kernel.has_lists() || kernel.group_list().is_some() {
        code.comment("Scalar reads go through a cache that sees no other core's writes.");
    }
    for list in kernel.spec.arguments().iter().filter(|argument| argument.is_list()) {
        put!(code, "InvalidateLines(p.{}, p.count * sizeof(ListItem))", list.name());
    }
    if let Some(list) = kernel.group_list() {
        let is_sparse = matches!(list.role(), gemm_dsl::Role::Groups(_, gemm_dsl::ListKind::Sparse));
        let entries = if is_sparse { "2 * p.pairs" } else { "p.count" };
        put!(code, "InvalidateLines(p.groupList, {entries} * sizeof({}))", cpp_type(list.element()));
    }
    // A compiler that misses the kernel's type starts vector cores too.
    code.repeat("if ASCEND_IS_AIC", |code| put!(code, "RunCube(p)"));
    if kernel.is_mixed() {
        code.repeat("if ASCEND_IS_AIV", |code| put!(code, "RunVector(p)"));
    }
    code
}
