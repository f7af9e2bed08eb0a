//! The compiler flags of each CANN release. Every route is one that a published project uses on that release.
//!
//! The runtime and a project's CMakeLists.txt both take them from here.

use std::ffi::OsString;
use std::fmt;
use std::path::Path;

use gemm_dsl::ArchKind;

/// How bisheng is told to build a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// 8.2: the architecture flag decides the kernel's type, and the host must pass the sync address.
    Cce,
    /// 8.3 and 8.5: a macro in the kernel's body gives its type, and every library is named.
    AscWithMacro,
    /// 9.0 on: an attribute gives the type, and the compiler finds its own headers and libraries.
    AscWithAttribute,
    /// 9.1 on: as 9.0, and a kernel can ask to start only once all its cores are free.
    AscWithBatchMode,
}

/// Starts a line of bisheng's output that tells of a wrong build, although bisheng then succeeds.
pub const PLUGIN_ERROR: &str = "[ERROR] ASCPLUGIN";

const CCE_BACKEND_OPTIONS: [&str; 5] = [
    "-cce-aicore-stack-size=0x8000",
    "-cce-aicore-function-stack-size=0x8000",
    "-cce-aicore-record-overflow=true",
    "-cce-aicore-addr-transform",
    "-cce-aicore-dcci-insert-for-scalar=false",
];

impl Route {
    /// Each route with the major and minor number of its first release, the newest first.
    pub const ALL: [((u32, u32), Self); 4] = [
        ((9, 1), Self::AscWithBatchMode),
        ((9, 0), Self::AscWithAttribute),
        ((8, 3), Self::AscWithMacro),
        ((8, 2), Self::Cce),
    ];

    /// `None` if the release is too old.
    pub fn of(release: (u32, u32)) -> Option<Self> {
        Self::ALL.into_iter().find(|(first, _)| release >= *first).map(|(_, route)| route)
    }

    /// The first release that builds for the architecture.
    pub fn first_release(arch: ArchKind) -> (u32, u32) {
        super::of(arch).architecture_flags().first_release
    }

    /// What comes before the source file, for the toolkit in `root`.
    pub fn compile_flags(self, root: &Path, arch: ArchKind, mixed: bool) -> Vec<OsString> {
        let chip = super::of(arch).architecture_flags();
        let mut flags = match self {
            Self::Cce => vec!["-xcce", if mixed { chip.cce_mixed } else { chip.cce_cube }],
            Self::AscWithMacro | Self::AscWithAttribute | Self::AscWithBatchMode => vec!["-xasc", chip.asc],
        };
        flags.extend(["-std=c++17", "-O2", "-fPIC", "-shared"]);
        flags.extend(chip.mixed.iter().filter(|_| mixed));
        let mut includes = vec!["include"];
        match self {
            Self::Cce => {
                flags.extend(["-DASCEND_GEMM_TYPE_BY_FLAG", "-Wno-macro-redefined", "-Wno-ignored-attributes"]);
                flags.extend(CCE_BACKEND_OPTIONS.iter().flat_map(|option| ["-mllvm", option]));
                includes.extend(["include/experiment/runtime", "include/experiment/msprof", "compiler/tikcpp"]);
                includes.extend(["compiler/tikcpp/tikcfw", "compiler/tikcpp/tikcfw/impl"]);
                includes.push("compiler/tikcpp/tikcfw/interface");
            }
            Self::AscWithMacro => {
                includes.extend(["include/experiment/runtime", "include/experiment/msprof"]);
                includes.extend(["pkg_inc", "pkg_inc/runtime", "pkg_inc/profiling"]);
            }
            Self::AscWithAttribute => flags.push("-DASCEND_GEMM_TYPE_BY_ATTRIBUTE"),
            Self::AscWithBatchMode => flags.extend(["-DASCEND_GEMM_TYPE_BY_ATTRIBUTE", "-DASCEND_GEMM_HAS_SCHEDMODE"]),
        }
        let includes = includes.iter().map(|directory| path_flag("-I", &root.join(directory)));
        flags.iter().map(OsString::from).chain(includes).collect()
    }

    /// What comes after the source file.
    pub fn link_flags(self, root: &Path) -> Vec<OsString> {
        let mut libraries = vec!["-lruntime", "-lascendcl"];
        if matches!(self, Self::Cce | Self::AscWithMacro) {
            libraries.extend(["-lstdc++", "-lm", "-ltiling_api", "-lplatform", "-lc_sec", "-ldl"]);
        }
        [path_flag("-L", &root.join("lib64"))].into_iter().chain(libraries.iter().map(OsString::from)).collect()
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cce => "-xcce with the kernel type in the architecture flag",
            Self::AscWithMacro => "-xasc with KERNEL_TASK_TYPE_DEFAULT",
            Self::AscWithAttribute => "-xasc with __cube__ and __mix__",
            Self::AscWithBatchMode => "-xasc with __cube__, __mix__ and __schedmode__",
        })
    }
}

fn path_flag(flag: &str, path: &Path) -> OsString {
    [flag.as_ref(), path.as_os_str()].into_iter().collect()
}
