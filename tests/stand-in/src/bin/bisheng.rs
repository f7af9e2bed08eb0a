//! Plays bisheng. It refuses a command line or a kernel-type spelling that its release would not take, builds the
//! kernel for the simulator, and builds the launcher with the host compiler.
//!
//! `STAND_IN_GATE` names a file without which no compile goes on. `STAND_IN_FULL` names a directory that is full.
//! With `STAND_IN_PLUGIN_ERROR`, the compiler's plug-in logs an error, and the compile goes on.

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Duration;
use std::{env, fs, thread};

use gemm_sim::{Compiler, KernelType, Program, Soc, Source};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    // What the simulator's compiler keeps is no business of the cache under test.
    if let Some(programs) = env::var_os("STAND_IN_PROGRAMS") {
        // SAFETY: there is no other thread yet.
        #[allow(unsafe_code)]
        unsafe {
            env::set_var("ASCEND_GEMM_CACHE", programs);
        }
    }
    if arguments == ["--version"] {
        println!("stand-in bisheng {}", env::var("STAND_IN_BISHENG_VERSION").unwrap_or("1".into()));
        return ExitCode::SUCCESS;
    }
    match compile(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("stand-in bisheng: error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn require(holds: bool, why: impl Into<String>) -> Result {
    if holds { Ok(()) } else { Err(why.into().into()) }
}

fn compile(arguments: &[String]) -> Result {
    let root = PathBuf::from(env::var("ASCEND_HOME_PATH")?);
    let info = fs::read_to_string(root.join(format!("{}-linux/ascend_toolkit_install.info", env::consts::ARCH)))?;
    let version = info.lines().find_map(|line| line.strip_prefix("version=")).ok_or("no version")?;
    let mut log = fs::OpenOptions::new().create(true).append(true).open(root.join("bisheng.log"))?;
    log.write_all(format!("{}\n", arguments.join(" ")).as_bytes())?;
    while env::var_os("STAND_IN_GATE").is_some_and(|gate| !Path::new(&gate).exists() && root.exists()) {
        thread::sleep(Duration::from_millis(10));
    }

    let line = CommandLine::parse(arguments, version, &root)?;
    if env::var_os("STAND_IN_FULL").is_some_and(|full| env::current_dir().unwrap().starts_with(full)) {
        fs::write(line.output, b"\x7fELF")?;
        return Err("No space left on device".into());
    }
    let launcher = fs::read_to_string(line.input)?;
    let include = launcher.lines().find(|line| line.starts_with("#include \"") && line.ends_with(".cpp\""));
    let include = include.ok_or("the launcher includes no kernel")?;
    let file_name = include.split('"').nth(1).ok_or("bad #include")?;
    let kernel_path = Path::new(line.input).with_file_name(file_name);
    let (before, rest) = launcher.split_once("<<<").ok_or("no <<<>>> launch")?;
    let (before, entry) = before.rsplit_once(' ').ok_or("no kernel's name")?;
    // The plug-in files a kernel's type under the place where its name is spelt, and misses a name from a macro.
    let is_renamed = line.defines.iter().any(|define| define.starts_with(&format!("-D{entry}=")));
    if (is_renamed && version.starts_with("8.5")) || env::var_os("STAND_IN_PLUGIN_ERROR").is_some() {
        eprintln!("[ERROR] ASCPLUGIN [pid:1, tid:1] no kernel type is known for {entry}");
    }
    let (directory, program) = build_for_simulator(&fs::read_to_string(&kernel_path)?, file_name, entry, line.soc()?)?;

    let header = root.join("compiler/tikcpp/tikcfw");
    let expanded = host(Command::new("c++").args(["-E", "-P", "-I"]).arg(header).args(&line.defines).arg(kernel_path))?;
    check_spelling(&line, &expanded, version, program.kernel_type() != KernelType::CubeOnly)?;

    let signature = &expanded[expanded.find("extern \"C\"").ok_or("no entry point")?..];
    let signature = &signature[..signature.find('{').ok_or("no body")?];
    let in_batch_mode = signature.contains("__schedmode__(1)");
    require(!in_batch_mode || version >= "9.1", format!("CANN {version} does not know __schedmode__"))?;
    let may_deadlock = expanded.contains("CrossCoreSetFlag<0,") && !in_batch_mode;
    let launcher = format!("{before}STAND_IN_LAUNCH({entry}, {}", rest.replacen(">>>", ")", 1));
    let text = format!(
        "#define STAND_IN_PROGRAM {directory:?}\n#define STAND_IN_MAY_DEADLOCK {may_deadlock}\n\
         #define STAND_IN_ARCHITECTURE {:?}\n#define STAND_IN_SECOND {}\n{}\n{}",
        line.soc()?.architecture(),
        if version < "9" { "void*" } else { "size_t" },
        include_str!("../../include/launch.h"),
        launcher.replace(include, &format!("{signature} {{}}"))
    );
    let scratch = tempfile::tempdir()?;
    let source = scratch.path().join("launcher.cpp");
    fs::write(&source, text)?;
    let flags = ["-std=c++17", "-O1", "-fPIC", "-shared", "-Wl,--no-undefined", "-o", line.output];
    host(Command::new("c++").args(flags).args(&line.defines).arg(source).args(&line.linking)).map(drop)
}

struct CommandLine<'a> {
    input: &'a str,
    output: &'a str,
    architecture: &'a str,
    defines: Vec<&'a str>,
    linking: Vec<&'a str>,
}

impl<'a> CommandLine<'a> {
    fn parse(arguments: &'a [String], version: &str, root: &Path) -> Result<Self> {
        let cce = version < "8.3";
        let mut required = vec!["-std=c++17".to_owned(), "-fPIC".into(), "-shared".into()];
        required.push(if cce { "-xcce" } else { "-xasc" }.into());
        if version < "8.5" {
            required.extend(["-lruntime", "-lascendcl", "-ltiling_api", "-lplatform", "-lc_sec"].map(String::from));
        }
        if cce {
            required.push(format!("-I{}/compiler/tikcpp/tikcfw", root.display()));
        }
        if let Some(missing) = required.iter().find(|flag| !arguments.contains(flag)) {
            return Err(format!("CANN {version} needs {missing}").into());
        }

        let mut line = Self { input: "", output: "", architecture: "", defines: Vec::new(), linking: Vec::new() };
        let mut words = arguments.iter().map(String::as_str);
        while let Some(word) = words.next() {
            match word {
                "-o" => line.output = words.next().ok_or("-o needs a file")?,
                "-mllvm" => require(words.next().is_some_and(|option| option.starts_with("-cce-")), "bad -mllvm")?,
                "--cce-aicore-arch=dav-c220" | "--cce-aicore-arch=dav-c220-cube" if cce => line.architecture = word,
                "--npu-arch=dav-2201" if !cce => line.architecture = word,
                "--npu-arch=dav-3510" if version >= "9" => line.architecture = word,
                "-O0" | "-O2" | "-O3" | "-g" => {}
                _ if word.starts_with("-D") || word.starts_with("-I") => line.defines.push(word),
                _ if word.starts_with("-l") || word.starts_with("-L") => line.linking.push(word),
                _ if word.starts_with("-W") || required.iter().any(|flag| flag == word) => {}
                _ if word.ends_with(".cpp") && line.input.is_empty() => line.input = word,
                _ => return Err(format!("CANN {version} does not know {word}").into()),
            }
        }
        require(![line.input, line.output, line.architecture].contains(&""), "no input, output or architecture")?;
        Ok(line)
    }

    /// A chip of the architecture that the flags name, whatever the source was written for.
    fn soc(&self) -> Result<Soc> {
        Ok(if self.architecture.ends_with("dav-3510") { "950PR_9589" } else { "910B3" }.parse()?)
    }
}

/// After preprocessing, the kernel's type must be given once, rightly, and in a way that the release knows.
fn check_spelling(line: &CommandLine, expanded: &str, version: &str, mixed: bool) -> Result {
    let spellings = [
        (expanded.contains("KERNEL_TYPE_AIC_ONLY"), false, "8.3"),
        (expanded.contains("KERNEL_TYPE_MIX_AIC_1_2"), true, "8.3"),
        (expanded.contains("__cube__"), false, "8.5"),
        (expanded.contains("__mix__"), true, "8.5"),
        (line.architecture.ends_with("dav-c220-cube"), false, "8.2"),
        (line.architecture.ends_with("dav-c220"), true, "8.2"),
    ];
    match spellings.iter().filter(|(used, ..)| *used).collect::<Vec<_>>()[..] {
        [&(_, says_mixed, since)] => require(says_mixed == mixed && version >= since, "the kernel type is wrong"),
        _ => Err("the kernel type must be given exactly once".into()),
    }
}

fn build_for_simulator(text: &str, file_name: &str, entry: &str, soc: Soc) -> Result<(PathBuf, Program)> {
    let compiler = Compiler::find()?;
    let mut hasher = DefaultHasher::new();
    compiler.fingerprint().chain([soc.architecture(), text]).for_each(|part| part.hash(&mut hasher));
    let programs = PathBuf::from(env::var("STAND_IN_PROGRAMS")?);
    let directory = programs.join(format!("{:x}", hasher.finish()));
    fs::create_dir_all(&programs)?;
    let lock = fs::File::create(directory.with_extension("lock"))?;
    lock.lock()?;
    let program = Program::open(&directory)
        .or_else(|_| compiler.compile(&Source::new(text, file_name, entry).soc(soc), &directory))?;
    Ok((directory, program))
}

fn host(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    require(output.status.success(), String::from_utf8_lossy(&output.stderr))?;
    Ok(String::from_utf8(output.stdout)?)
}
