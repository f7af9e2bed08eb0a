//! A kernel as a project that needs no Rust: a checked C interface, its CMake build, and a PyTorch op.
//!
//! A user's names reach these files only as validated identifiers, with a suffix wherever they could meet ours.

mod c;
mod field;
mod python;
mod writer;

use std::ffi::OsString;
use std::path::Path;

use askama::Template;
use gemm_dsl::PolicyKind;

use self::field::Field;
use crate::design::KernelDesign;
use crate::target::{self, Target};
use crate::{Route, Source, Unit};

/// The name and text of each file, or why this kernel cannot be a project.
pub fn project(source: &Source) -> Result<Vec<(String, String)>, &'static str> {
    let unit = match source.units() {
        [unit] if source.spec().policy() != PolicyKind::Auto => unit,
        _ => {
            return Err("a project holds one kernel, but the auto policy chooses among several at each launch; \
                        use pingpong, preload or small, or a spec from `ascend-gemm tune`");
        }
    };
    let project = &Project::new(unit);
    let (op, entry) = (&project.op, unit.entry());
    let mut files = vec![
        ("README.md".into(), Readme { project }.to_string()),
        ("CMakeLists.txt".into(), CMake { project }.to_string()),
        (format!("{entry}.cpp"), unit.text().into()),
        (format!("{entry}_launch.cpp"), unit.launcher().into()),
        (format!("{op}.h"), c::Header { project }.to_string()),
        (format!("{op}.cpp"), c::Library { project }.to_string()),
    ];
    files.extend(project.has_python().then(|| (format!("{op}.py"), python::Module { project }.to_string())));
    Ok(files)
}

/// What every template is given.
struct Project<'a> {
    unit: &'a Unit,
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
    fn new(unit: &'a Unit) -> Self {
        let design = &unit.design;
        let op = format!("{}_op", design.name);
        let arguments = design.spec.arguments().iter().zip(&design.dimensions);
        let fields =
            arguments.map(|(argument, dimensions)| Field::new(argument, *dimensions, design.weights)).collect();
        Self { unit, design, upper: op.to_uppercase(), op, sizes: field::sizes(design), fields }
    }

    fn target(&self) -> &'static dyn Target {
        target::of(self.design.spec.arch())
    }

    /// The first release of CANN that builds it.
    fn first_release(&self) -> String {
        let (major, minor) = Route::first_release(self.unit.arch());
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
    /// The first release of each route that builds the kernel, with the flags before and after the source file.
    fn routes(&self) -> Vec<(String, String, String)> {
        let (root, unit) = (Path::new("${CANN_ROOT}"), self.project.unit);
        let words = |flags: Vec<OsString>| {
            let quoted: Vec<_> = flags.iter().map(|flag| format!("\"{}\"", flag.display())).collect();
            quoted.chunks(3).map(|line| format!("\n      {}", line.join(" "))).collect()
        };
        let known = Route::ALL.into_iter().filter(|&(release, _)| release >= Route::first_release(unit.arch()));
        known
            .map(|((major, minor), route)| {
                let mut compile = route.compile_flags(root, unit.arch(), unit.is_mixed());
                compile.extend(unit.uses_l2_hint().then(|| "-DL2_CACHE_HINT".into()));
                (format!("{major}.{minor}"), words(compile), words(route.link_flags(root)))
            })
            .collect()
    }
}
