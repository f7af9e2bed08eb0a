//! Which cores a kernel runs on.

use std::fmt;

use crate::CoreKind;

/// The cores that each block of a launch starts: `KERNEL_TASK_TYPE_DEFAULT`'s argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KernelType {
    /// One cube core; no cross-core flags.
    CubeOnly,
    /// One vector core; no cross-core flags.
    VectorOnly,
    /// One cube core.
    Mix1To0,
    /// One vector core.
    Mix0To1,
    /// A cube core and a vector core.
    Mix1To1,
    /// A cube core and two vector cores. A kernel that names no type has this one, unless its type is
    /// [inferred](crate::Source::infer_kernel_type).
    Mix1To2,
}

impl KernelType {
    /// In the order of `KernelMetaType` in the header.
    pub(super) const ALL: [Self; 6] =
        [Self::CubeOnly, Self::VectorOnly, Self::Mix1To0, Self::Mix0To1, Self::Mix1To1, Self::Mix1To2];

    pub(crate) fn cores_per_block(self, kind: CoreKind) -> u32 {
        match (self, kind) {
            (Self::VectorOnly | Self::Mix0To1, CoreKind::Cube) | (Self::CubeOnly | Self::Mix1To0, CoreKind::Vector) => {
                0
            }
            (Self::Mix1To2, CoreKind::Vector) => 2,
            _ => 1,
        }
    }

    pub(crate) fn is_mixed(self) -> bool {
        !matches!(self, Self::CubeOnly | Self::VectorOnly)
    }

    /// What an entry's qualifiers say. g++ does not pass that on for a template.
    pub(super) fn in_qualifiers(qualifiers: &str) -> Option<Self> {
        let spellings = ["__cube__", "__vector__", "__mix__(1,0)", "__mix__(0,1)", "__mix__(1,1)", "__mix__(1,2)"];
        spellings.iter().position(|spelling| qualifiers.contains(spelling)).map(|position| Self::ALL[position])
    }

    /// Goes by the calls that the entry reaches in each build, which are those whose names the linker kept.
    pub(super) fn infer(cube_build: &[u8], vector_build: &[u8]) -> Self {
        let reaches = |build: &[u8], names: &[&str]| {
            let mangled = names.iter().map(|name| format!("7AscendC{}{name}", name.len()));
            mangled.into_iter().any(|name| build.windows(name.len()).any(|window| window == name.as_bytes()))
        };
        let cube_calls =
            ["Mmad", "MmadMx", "MmadWithSparse", "LoadData", "LoadDataWithTranspose", "Fixpipe", "InitConstValue"];
        let meets = |build| reaches(build, &["SyncAll", "CrossCoreSetFlag", "CrossCoreWaitFlag"]);
        match (reaches(cube_build, &cube_calls), reaches(vector_build, &cube_calls)) {
            (false, _) if meets(vector_build) => Self::Mix0To1,
            (false, _) => Self::VectorOnly,
            // Code that keeps the cube's calls from the vector cores expects to run on both.
            (true, false) => Self::Mix1To2,
            (true, true) if meets(cube_build) => Self::Mix1To0,
            (true, true) => Self::CubeOnly,
        }
    }
}

/// As `KERNEL_TASK_TYPE_DEFAULT` takes it, without `KERNEL_TYPE_`.
impl fmt::Display for KernelType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            ["AIC_ONLY", "AIV_ONLY", "MIX_AIC_1_0", "MIX_AIV_1_0", "MIX_AIC_1_1", "MIX_AIC_1_2"][*self as usize],
        )
    }
}
