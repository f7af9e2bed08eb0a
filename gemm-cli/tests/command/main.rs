//! The `ascend-gemm` binary, as a user runs it.

mod casts;
mod check;
mod checkpoints;
mod chips;
mod emit;
mod files;
mod interrupts;
mod profile;
mod run;
mod simulate;
mod tune;

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

const F32_GEMM: &str = "[args]\na = \"f32\"\nb = \"f32\"\nc = \"f32\"\n";

const A: [f32; 6] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
const B: [f32; 6] = [1.0, 0.0, 2.0, 1.0, 0.0, -1.0];
/// `A` as 2x3 times `B` as 3x2.
const C: [f32; 4] = [5.0, -1.0, 14.0, -1.0];

/// A directory to work in, which holds `gemm.toml`, `a.npy` and `b.npy`.
struct Desk(tempfile::TempDir);

impl Desk {
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.write("gemm.toml", F32_GEMM);
        desk.npy("a.npy", &[2, 3], &A);
        desk.npy("b.npy", &[3, 2], &B);
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn raw_npy(&self, name: &str, header: &str, data: &[u8]) {
        self.write(
            name,
            [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat(),
        );
    }

    fn npy(&self, name: &str, shape: &[usize], values: &[f32]) {
        self.raw_npy(name, &header("<f4", false, shape), &bytes(values));
    }

    fn safetensors(&self, name: &str, tensors: &[(&str, &[usize], &[f32])]) {
        let data: Vec<_> = tensors.iter().map(|(.., values)| bytes(values)).collect();
        let views = tensors
            .iter()
            .zip(&data)
            .map(|((name, shape, _), data)| (*name, TensorView::new(Dtype::F32, shape.to_vec(), data).unwrap()));
        self.write(name, safetensors::serialize(views, None).unwrap());
    }

    fn read_npy<T: npyz::Deserialize>(&self, name: &str) -> (Vec<u64>, Vec<T>) {
        let file = npyz::NpyFile::new(fs::File::open(self.path(name)).unwrap()).unwrap();
        (file.shape().to_vec(), file.into_vec().unwrap())
    }

    fn read_safetensor(&self, name: &str, tensor: &str) -> (Vec<usize>, Vec<u8>) {
        let file = fs::read(self.path(name)).unwrap();
        let view = SafeTensors::deserialize(&file).unwrap().tensor(tensor).unwrap();
        (view.shape().to_vec(), view.data().to_vec())
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ascend-gemm"));
        command.args(line.split_whitespace()).current_dir(self.0.path()).env_remove("ASCEND_GEMM_DEVICE");
        command
    }

    /// Standard output and standard error of a command that ends with this status.
    #[track_caller]
    fn ends(&self, status: i32, line: &str) -> (String, String) {
        let output = self.command(line).output().unwrap();
        let [out, errors] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert_eq!(output.status.code(), Some(status), "{line}\n{out}{errors}");
        (out, errors)
    }

    #[track_caller]
    fn succeeds(&self, line: &str) -> String {
        self.ends(0, line).0
    }

    #[track_caller]
    fn refuses(&self, line: &str, cause: &str) {
        let (out, errors) = self.ends(2, line);
        assert!(out.is_empty() && errors.contains(cause), "{line}\n{out}{errors}");
    }
}

fn header(descriptor: &str, fortran_order: bool, shape: &[usize]) -> String {
    let axes: String = shape.iter().map(|axis| format!("{axis},")).collect();
    let order = if fortran_order { "True" } else { "False" };
    format!("{{'descr': '{descriptor}', 'fortran_order': {order}, 'shape': ({axes}), }}\n")
}

fn bytes(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

#[track_caller]
fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(300);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn signal(child: &Child, name: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status().unwrap().success());
}
