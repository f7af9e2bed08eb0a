//! Lists the headers for the crate to embed, and tells it whether it is being optimised, which no `cfg` does.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed=include");
    println!("cargo::rustc-env=GEMM_SIM_OPT_LEVEL={}", env::var("OPT_LEVEL").unwrap_or_default());
    let mut names = Vec::new();
    list(Path::new(""), &mut names)?;
    names.sort();
    let entry =
        |name| format!("({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/include/\", {name:?}))),");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out.join("headers.rs"), format!("&[{}]", names.iter().map(entry).collect::<String>()))
}

fn list(folder: &Path, names: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(Path::new("include").join(folder))? {
        let name = folder.join(entry?.file_name());
        match name.extension() {
            None => list(&name, names)?,
            Some(extension) if extension == "h" || extension == "hpp" || extension == "cpp" => names.push(name),
            Some(_) => {}
        }
    }
    Ok(())
}
