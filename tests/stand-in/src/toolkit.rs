//! Lays out a stand-in toolkit in a temporary directory, as a release of CANN is laid out.

use std::env::consts::ARCH;
use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

const LIBRARIES: [&str; 5] = ["runtime", "nnopbase", "tiling_api", "platform", "c_sec"];

/// The functions that later releases add.
const LATER_ACL: &str = r#"
extern "C" int rtGetC2cCtrlAddr(void**, unsigned*);
extern "C" int aclrtGetHardwareSyncAddr(void** address) { unsigned len; return rtGetC2cCtrlAddr(address, &len); }
extern "C" int standInGetStreamResLimit(void*, int, unsigned*);
extern "C" int aclrtGetStreamResLimit(void* stream, int of, unsigned* limit) { return standInGetStreamResLimit(stream, of, limit); }
"#;

/// Like the real one, the operators' library names a function of a package that is not installed.
const OPERATORS: &str = r#"
extern "C" int aclnnMatmul(), OfAnotherPackage();
extern "C" int aclnnSomethingElse() { return aclnnMatmul() + OfAnotherPackage(); }
"#;

/// A stand-in toolkit, with a home directory and a kernel cache of its own.
pub struct Toolkit {
    home: TempDir,
    root: PathBuf,
    scratch: PathBuf,
}

impl Toolkit {
    /// Installs `version` at that release's default place in a new home directory. `bisheng` is this package's binary,
    /// and `scratch` a directory in which toolkits share their builds for the simulator.
    pub fn install(version: &str, bisheng: &str, scratch: &str) -> Self {
        let home = TempDir::with_prefix("stand-in-cann-").unwrap();
        let later = version >= "8.5";
        let root = home.path().join(if later { "Ascend/cann" } else { "Ascend/ascend-toolkit/latest" });
        let toolkit = Self { home, root, scratch: Path::new(scratch).join("stand-in-programs") };
        toolkit
            .write(&format!("{ARCH}-linux/ascend_toolkit_install.info"), &format!("arch={ARCH}\nversion={version}\n"));
        toolkit.write("include/acl/acl.h", include_str!("../include/acl/acl.h"));
        toolkit.write("compiler/tikcpp/tikcfw/kernel_operator.h", "");
        let bin = if later { format!("{ARCH}-linux/bin") } else { "compiler/ccec_compiler/bin".into() };
        toolkit.link(&format!("{bin}/bisheng"), Path::new(bisheng));

        let library = env::current_exe().unwrap().with_file_name("libgemm_stand_in.so");
        assert!(library.exists(), "{} has not been built", library.display());
        LIBRARIES.iter().for_each(|name| toolkit.link(&format!("lib64/lib{name}.so"), &library));
        toolkit.build("libopapi.so", OPERATORS);
        if later {
            toolkit.build("libascendcl.so", LATER_ACL);
        } else {
            toolkit.link("lib64/libascendcl.so", &library);
        }
        toolkit
    }

    /// The directory that `ASCEND_HOME_PATH` names.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The home directory, for a test's own files.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// The kernel cache.
    pub fn cache(&self) -> PathBuf {
        self.home().join("cache")
    }

    /// Writes a file below the root.
    pub fn write(&self, path: &str, text: &str) {
        fs::write(self.prepare(path), text).unwrap();
    }

    /// Writes named texts into a directory below the home directory, and returns that.
    pub fn write_files(&self, directory: &str, files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) -> PathBuf {
        let directory = self.home().join(directory);
        fs::create_dir_all(&directory).unwrap();
        files.iter().for_each(|(name, text)| fs::write(directory.join(name), text).unwrap());
        directory
    }

    /// The arguments of each compile so far, one line each.
    pub fn compiles(&self) -> Vec<String> {
        fs::read_to_string(self.root.join("bisheng.log")).unwrap_or_default().lines().map(String::from).collect()
    }

    /// A command with the environment that this toolkit's `set_env.sh` would give.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env("ASCEND_HOME_PATH", &self.root)
            .env("LD_LIBRARY_PATH", self.root.join("lib64"))
            .env("ASCEND_GEMM_CACHE", self.cache())
            .env("TMPDIR", self.home())
            .env("STAND_IN_PROGRAMS", &self.scratch);
        for variable in ["ASCEND_TOOLKIT_HOME", "ASCEND_GEMM_DEVICE", "ASCEND_GEMM_TIMEOUT", "ASCEND_GEMM_CUBE_CORES"] {
            command.env_remove(variable);
        }
        command
    }

    /// A library that adds to the stand-in's functions.
    fn build(&self, name: &str, source: &str) {
        self.write("lib64/source.cpp", source);
        let arguments = ["-shared", "-fPIC", "-Wl,-z,lazy", "source.cpp", "-L.", "-lruntime", "-o", name];
        assert!(Command::new("c++").args(arguments).current_dir(self.root.join("lib64")).status().unwrap().success());
    }

    fn link(&self, path: &str, target: &Path) {
        symlink(target, self.prepare(path)).unwrap();
    }

    fn prepare(&self, path: &str) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }
}
