//! Tensor files as people have them, damaged ones, and outputs that lose nothing.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::{A, B, C, Desk, F32_GEMM, bytes, header};

const RUN: &str = "run gemm.toml --in a=a.npy --in b=b.npy --out c=c.npy";

#[test]
fn npy_in_either_axis_order_and_byte_order() {
    let desk = Desk::new();
    desk.write("gemm.toml", format!("batched = true\n{F32_GEMM}"));
    // Two matrices, `A` and 10 times `A`, with the first axis running fastest.
    let fortran: Vec<f32> = [1.0, 4.0, 2.0, 5.0, 3.0, 6.0].into_iter().flat_map(|x| [x, 10.0 * x]).collect();
    let big_endian: Vec<u8> = fortran.iter().flat_map(|value| value.to_be_bytes()).collect();
    let doubles: Vec<u8> = fortran.iter().flat_map(|&value| f64::from(value).to_be_bytes()).collect();
    for (descriptor, data) in [("<f4", bytes(&fortran)), (">f4", big_endian), (">f8", doubles)] {
        desk.raw_npy("a.npy", &header(descriptor, true, &[2, 2, 3]), &data);
        desk.succeeds(&format!("{RUN} --cast"));
        assert_eq!(desk.read_npy::<f32>("c.npy").1, [C, C.map(|x| 10.0 * x)].concat(), "{descriptor}");
    }
}

#[test]
fn a_cast_neither_quantises_nor_overflows() {
    let desk = Desk::new();
    desk.write("gemm.toml", "[args]\na = \"i8\"\nb = \"i8\"\nc = \"i32\"");
    desk.succeeds(&format!("{RUN} --cast"));
    assert_eq!(desk.read_npy::<i32>("c.npy").1, C.map(|sum| sum as i32));
    for (element, value, cause) in
        [("i8", 0.5, "0.5, which i8 cannot"), ("i8", 128.0, "128.0"), ("f16", 7e4, "too large for f16")]
    {
        desk.write("gemm.toml", format!("epilogue = \"acc\"\n{}", F32_GEMM.replace("f32", element)));
        desk.npy("a.npy", &[2, 3], &[value; 6]);
        desk.refuses(&format!("{RUN} --cast"), cause);
    }
}

#[test]
fn damaged_npy_files_are_refused() {
    let desk = Desk::new();
    let nested = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {}}}", "(".repeat(200));
    for (header, cause) in [
        (header("<f4", false, &[3, 3]), "it is cut short: its header promises 36 bytes, and 24 follow"),
        (header("<f4", false, &[1 << 30, 1 << 30]), "it is cut short"),
        (header("<f4", true, &[1 << 40, 1 << 40]), "a shape that is too large"),
        (header("<c8", false, &[3]), "not plain integers or floats"),
        (header("<V2", false, &[2, 3]), "if they are bf16, save a .safetensors file"),
        (header("|O", false, &[2, 3]), "not plain integers or floats"),
        (header("<f4", false, &[6]), "a must be a matrix, but its shape is [6]"),
        (nested, "its header is damaged"),
    ] {
        desk.raw_npy("a.npy", &header, &bytes(&A));
        desk.refuses(RUN, cause);
    }
    desk.write("a.npy", "1,2,3\n4,5,6\n");
    desk.refuses(RUN, "it is not a .npy file");
}

#[test]
fn damaged_safetensors_files_are_refused() {
    let desk = Desk::new();
    let line = "run gemm.toml --in a=a.npy --in b=w.safetensors:layer.wieght --out c=c.npy";
    desk.safetensors("w.safetensors", &[("layer.weight", &[3, 2], &B)]);
    desk.refuses(line, "it has no tensor \"layer.wieght\"; it has [\"layer.weight\"]");
    let whole = fs::read(desk.path("w.safetensors")).unwrap();
    for (contents, cause) in [
        (&whole[..whole.len() - 1], "it is cut short"),
        (&whole[..20], "it is cut short"),
        (&[0xff; 64], "it is not a .safetensors file"),
        (b"", "it is not a .safetensors file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "it is a Git LFS pointer"),
    ] {
        desk.write("w.safetensors", contents);
        desk.refuses(&line.replace("wieght", "weight"), cause);
    }
}

#[test]
fn a_failed_run_leaves_the_old_output_and_no_litter() {
    let desk = Desk::new();
    desk.write("c.npy", "precious");
    desk.refuses(&format!("{RUN} --blocks 0"), "blocks");
    assert_eq!(fs::read(desk.path("c.npy")).unwrap(), b"precious");
    assert_eq!(fs::read_dir(desk.path("")).unwrap().count(), 4);
}

#[test]
fn an_input_is_never_overwritten() {
    let desk = Desk::new();
    symlink("b.npy", desk.path("c.npy")).unwrap();
    desk.refuses(RUN, "c.npy holds inputs, which would be lost");
    assert_eq!(desk.read_npy::<f32>("b.npy").1, B);
}

#[test]
fn an_output_keeps_its_link_and_its_permissions() {
    let desk = Desk::new();
    desk.write("real.npy", "old");
    fs::set_permissions(desk.path("real.npy"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real.npy", desk.path("c.npy")).unwrap();
    desk.succeeds(RUN);
    assert_eq!(desk.read_npy::<f32>("real.npy").1, C);
    assert_eq!(fs::metadata(desk.path("real.npy")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn npy_types_are_read_in_each_of_numpys_spellings() {
    let desk = Desk::new();
    let halves = A.map(|value| gemm_dsl::f16::from_f32(value).to_ne_bytes()).concat();
    let python_2 = header("<f2", false, &[2, 3]).replace("2,3,", "2L, 3L");
    let headers = ["=f2", "f2", "|f2", "<e", "float16"].map(|descriptor| header(descriptor, false, &[2, 3]));
    for header in headers.iter().chain([&python_2]) {
        desk.raw_npy("a.npy", header, &halves);
        desk.succeeds(&format!("{RUN} --cast"));
        assert_eq!(desk.read_npy::<f32>("c.npy").1, C, "{header}");
    }
}

#[test]
fn no_command_writes_over_a_file_that_it_reads() {
    let desk = Desk::new();
    let source = format!("#include \"outer.h\"\n{}", desk.succeeds("emit gemm.toml"));
    let inputs = [
        ("spec.npy", F32_GEMM),
        ("README.md", F32_GEMM),
        ("edited.npy", &source),
        ("outer.h", "  # include <inner.h>\n#include \"outer.h\""),
        ("inner.h", "// precious"),
        ("s.csv", "m,n,k\n8,8,8\n"),
    ];
    inputs.iter().for_each(|(name, text)| desk.write(name, text));
    for line in [
        "tune gemm.toml --shapes s.csv --out ./s.csv",
        "run spec.npy --in a=a.npy --in b=b.npy --out c=spec.npy",
        "run gemm.toml --in a=a.npy --in b=b.npy --source edited.npy --out c=edited.npy",
        "profile gemm.toml --shape 8x8x8 --source edited.npy --svg inner.h",
        "emit README.md --project . --force",
    ] {
        desk.refuses(line, "holds inputs, which would be lost");
    }
    inputs.iter().for_each(|(name, text)| assert_eq!(fs::read_to_string(desk.path(name)).unwrap(), *text));
}
