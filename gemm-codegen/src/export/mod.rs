//! A kernel or a table as a project that needs no Rust: a checked C interface, its CMake build, and a PyTorch op.
//!
//! A user's names reach these files only as validated identifiers, with a suffix wherever they could meet ours.

mod auto;
mod c;
mod choice;
mod field;
mod python;
mod table;
mod writer;

use std::ffi::OsString;
use std::path::Path;

use askama::Template;
use gemm_dsl::ArchKind;

use self::field::Field;
use crate::design::KernelDesign;
use crate::target::{self, Target};
use crate::{Route, Source, Unit};

/// The name and text of each file.
pub fn project(source: &Source) -> Vec<(String, String)> {
    let project = &Project::new(source);
    let op = &project.op;
    let mut files = vec![
        ("README.md".into(), Readme { project }.to_string()),
        ("CMakeLists.txt".into(), CMake { project }.to_string()),
    ];
    for Kernel { unit, entry } in &project.kernels {
        let texts = [(format!("{entry}.cpp"), unit.text()), (format!("{entry}_launch.cpp"), unit.launcher())];
        files.extend(texts.map(|(name, text)| (name, text.replace(unit.entry(), entry))));
    }
    files.push((format!("{op}.h"), c::Header { project }.to_string()));
    files.push((format!("{op}.cpp"), c::Library::new(project).to_string()));
    files.extend(project.has_python().then(|| (format!("{op}.py"), python::Module { project }.to_string())));
    files
}

struct Kernel<'a> {
    unit: &'a Unit,
    /// The first is `<name>_kernel`, and the others have their number after that. Libraries are loaded by name, so
    /// `<name>_1_kernel` could be mistaken for the kernel of a project called `<name>_1`.
    entry: String,
}

/// What every template is given.
struct Project<'a> {
    source: &'a Source,
    kernels: Vec<Kernel<'a>>,
    /// Of the first kernel. All have the same arguments, and the same rules for them.
    design: &'a KernelDesign,
    /// The stem of the C names, and the name of the library, the module and the PyTorch op.
    op: String,
    /// The stem of the C constants.
    upper: String,
    /// The sizes that a C caller gives, with what each means.
    sizes: Vec<(&'static str, &'static str)>,
    fields: Vec<Field<'a>>,
}

impl<'a> Project<'a> {
    fn new(source: &'a Source) -> Self {
        let first = &source.units()[0];
        let entry = |index| if index == 0 { first.entry().into() } else { format!("{}_{index}", first.entry()) };
        let kernels =
            source.units().iter().enumerate().map(|(index, unit)| Kernel { unit, entry: entry(index) }).collect();
        let (design, op) = (&first.design, format!("{}_op", source.spec().name()));
        let arguments = design.spec.arguments().iter().zip(&design.dimensions);
        let fields =
            arguments.map(|(argument, dimensions)| Field::new(argument, *dimensions, design.weights)).collect();
        Self { source, kernels, design, upper: op.to_uppercase(), op, sizes: field::sizes(design), fields }
    }

    fn arch(&self) -> ArchKind {
        self.design.spec.arch()
    }

    fn target(&self) -> &'static dyn Target {
        target::of(self.arch())
    }

    fn needs_sync_address(&self) -> bool {
        self.kernels.iter().any(|kernel| kernel.unit.needs_sync_address())
    }

    fn has_all_core_barrier(&self) -> bool {
        self.kernels.iter().any(|kernel| kernel.unit.design.has_all_core_barrier())
    }

    /// The first release of CANN that builds it.
    fn first_release(&self) -> String {
        let (major, minor) = Route::first_release(self.arch());
        format!("{major}.{minor}")
    }

    /// PyTorch has no way to say the shapes of other lists from the inputs alone.
    fn has_python(&self) -> bool {
        let is_expert_weights =
            |field: &Field| field.argument.is_weight() && self.design.split() == Some(gemm_dsl::Split::M);
        self.fields.iter().all(|field| !field.argument.is_list() || is_expert_weights(field))
    }

    fn can_share(&self) -> bool {
        self.fields.iter().any(|field| field.dimensions.is_stacked && !field.argument.is_written())
    }
}

#[derive(Template)]
#[template(path = "export/README.md", escape = "none")]
struct Readme<'a> {
    project: &'a Project<'a>,
}

#[derive(Template)]
#[template(path = "export/CMakeLists.txt", escape = "none")]
struct CMake<'a> {
    project: &'a Project<'a>,
}

impl CMake<'_> {
    /// The first release of each route that builds the kernels, with the flags before the source file of a cube-only
    /// kernel and of a mixed one, and the flags after it.
    fn routes(&self) -> Vec<(String, [String; 3])> {
        let (root, arch) = (Path::new("${CANN_ROOT}"), self.project.arch());
        let words = |flags: Vec<OsString>| {
            let quoted: Vec<_> = flags.iter().map(|flag| format!("\"{}\"", flag.display())).collect();
            quoted.chunks(3).map(|line| format!("\n      {}", line.join(" "))).collect()
        };
        let known = Route::ALL.into_iter().filter(|&(release, _)| release >= Route::first_release(arch));
        known
            .map(|((major, minor), route)| {
                let [cube, mixed] = [false, true].map(|is_mixed| route.compile_flags(root, arch, is_mixed));
                (format!("{major}.{minor}"), [cube, mixed, route.link_flags(root)].map(words))
            })
            .collect()
    }
}
