//! Finds an installed toolkit. A variable that names one is obeyed or refused, never passed over for another.

use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use crate::{Error, Result};

const ROOT_VARIABLES: [&str; 2] = ["ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME"];

/// Below an install prefix: the root from 8.5 on, then the older one.
const DEFAULT_ROOTS: [&str; 2] = ["Ascend/cann", "Ascend/ascend-toolkit/latest"];

/// A release's major and minor number. What follows them (`RC1`, `0.alpha001`) decides nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Release(pub u32, pub u32);

impl Release {
    fn parse(version: &str) -> Option<Self> {
        let mut numbers = version.split(['.', '-']).map(|part| part.parse().ok());
        Some(Self(numbers.next()??, numbers.next()??))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Toolkit {
    pub root: PathBuf,
    pub version: String,
    pub release: Release,
}

impl Toolkit {
    pub(crate) fn find() -> Result<Self> {
        for name in ROOT_VARIABLES {
            if let Some(root) = env::var_os(name).filter(|root| !root.is_empty()) {
                return Self::at(Path::new(&root)).map_err(|error| error.context(name));
            }
        }
        let prefixes = [Some(PathBuf::from("/usr/local")), env::home_dir()];
        let roots: Vec<_> =
            prefixes.iter().flatten().flat_map(|prefix| DEFAULT_ROOTS.map(|r| prefix.join(r))).collect();
        match roots.iter().find(|root| root.is_dir()) {
            Some(root) => Self::at(root),
            None => Err(Error::environment(format!(
                "CANN was not found: ASCEND_HOME_PATH is not set, and there is nothing at {}. Install the CANN toolkit \
                 (8.2 or later) and source its set_env.sh",
                roots.iter().map(|root| root.display().to_string()).collect::<Vec<_>>().join(", ")
            ))),
        }
    }

    fn at(root: &Path) -> Result<Self> {
        let root = std::path::absolute(root).map_err(Error::environment)?;
        let files = [
            (platform_directory(&root).join("ascend_toolkit_install.info"), "version="),
            (root.join("share/info/runtime/version.info"), "Version="),
        ];
        let read = |(file, key): &(PathBuf, &str)| {
            let text = fs::read_to_string(file).ok()?;
            Some(text.lines().find_map(|line| line.trim().strip_prefix(key))?.trim().to_owned())
        };
        let version = files.iter().find_map(read).ok_or_else(|| {
            Error::environment(format!(
                "{} is not a CANN toolkit for this CPU: {} gives no version. Source the toolkit's set_env.sh",
                root.display(),
                files[0].0.display()
            ))
        })?;
        let release = Release::parse(&version).ok_or_else(|| {
            Error::environment(format!("cannot read the version {version:?} of CANN in {}", root.display()))
        })?;
        Ok(Self { root, version, release })
    }

    pub(crate) fn bisheng(&self) -> Result<PathBuf> {
        let platform = platform_directory(&self.root);
        let in_root = ["bin", "compiler/bin", "compiler/ccec_compiler/bin", "tools/bisheng_compiler/bin"];
        let path = env::var_os("PATH").unwrap_or_default();
        [platform.join("ccec_compiler/bin"), platform.join("bin")]
            .into_iter()
            .chain(in_root.map(|directory| self.root.join(directory)))
            .chain(env::split_paths(&path).filter(|directory| directory.is_absolute()))
            .map(|directory| directory.join("bisheng"))
            .find(|program| program.is_file())
            .ok_or_else(|| {
                Error::environment(format!(
                    "{self} has no bisheng compiler, and none is on PATH. Install the full toolkit, or compile kernels \
                     ahead of time on a machine that has it"
                ))
            })
    }

    /// The trees that `kernel_operator.h` draws on, in one release or another.
    pub(crate) fn header_directories(&self) -> [PathBuf; 3] {
        let platform = platform_directory(&self.root);
        [self.root.join("compiler/tikcpp"), platform.join("asc"), platform.join("ascendc/include")]
    }
}

impl fmt::Display for Toolkit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CANN {} in {}", self.version, self.root.display())
    }
}

fn platform_directory(root: &Path) -> PathBuf {
    root.join(format!("{}-linux", env::consts::ARCH))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_as_released() {
        for (version, release) in [
            ("8.2.RC1", Some(Release(8, 2))),
            ("8.3.RC1.alpha002", Some(Release(8, 3))),
            ("8.5.0.alpha001", Some(Release(8, 5))),
            ("9.0.0-beta.2", Some(Release(9, 0))),
            ("9.10.0", Some(Release(9, 10))),
            ("9", None),
            ("latest", None),
        ] {
            assert_eq!(Release::parse(version), release, "{version}");
        }
    }

    #[test]
    fn the_runtime_version_file_is_the_second_choice() {
        let root = tempfile::tempdir().unwrap();
        assert!(Toolkit::at(root.path()).unwrap_err().to_string().contains("is not a CANN toolkit"));
        fs::create_dir_all(root.path().join("share/info/runtime")).unwrap();
        fs::write(root.path().join("share/info/runtime/version.info"), "Version=9.1.0\r\n").unwrap();
        assert_eq!(Toolkit::at(root.path()).unwrap().version, "9.1.0");
    }
}
