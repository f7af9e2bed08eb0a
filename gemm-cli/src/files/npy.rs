//! NumPy's `.npy`, in either axis order and either byte order.

use std::fs::File;
use std::io::{self, Read, Write};

use npyz::{DType, WriteOptions, WriterBuilder};
use py_literal::Value;

use super::array::{Array, ArrayView, Number, byte_len};
use super::read_exactly;

/// NumPy's spellings of each type, after the mark for the byte order. The first is the one that we write.
const TYPES: [(&[&str], Number); 12] = [
    (&["f2", "e", "float16", "half"], Number::Float(2)),
    (&["f4", "f", "float32", "single"], Number::Float(4)),
    (&["f8", "d", "float64", "double", "float"], Number::Float(8)),
    (&["i1", "b", "int8"], Number::Signed(1)),
    (&["i2", "h", "int16"], Number::Signed(2)),
    (&["i4", "i", "int32"], Number::Signed(4)),
    (&["i8", "q", "int64"], Number::Signed(8)),
    (&["u1", "B", "uint8"], Number::Unsigned(1)),
    (&["u2", "H", "uint16"], Number::Unsigned(2)),
    (&["u4", "I", "uint32"], Number::Unsigned(4)),
    (&["u8", "Q", "uint64"], Number::Unsigned(8)),
    (&["b1", "?", "bool"], Number::Bool),
];

struct Header {
    descriptor: Value,
    is_fortran: bool,
    shape: Vec<u64>,
}

pub(super) fn read(file: &mut File) -> io::Result<Array> {
    let Header { descriptor, is_fortran, shape } = header(file)?;
    let written = descriptor.as_string().map_or("", String::as_str);
    let name = written.strip_prefix(['<', '>', '=', '|']).unwrap_or(written);
    let Some(&(_, number)) = TYPES.iter().find(|(names, _)| names.contains(&name)) else {
        return Err(io::Error::other(match name {
            "V2" | "bfloat16" => {
                "its elements are raw pairs of bytes; if they are bf16, save a .safetensors file".into()
            }
            "" => "its elements are records, not plain integers or floats".into(),
            _ => format!("its elements are {written:?}, not plain integers or floats"),
        }));
    };
    let mut bytes = read_exactly(file, byte_len(number, &shape)?)?;
    if written.starts_with('>') {
        bytes.chunks_exact_mut(number.size()).for_each(<[u8]>::reverse);
    }
    let shape: Vec<usize> = shape.iter().map(|&axis| axis as usize).collect();
    if is_fortran {
        bytes = row_major(&bytes, &shape, number.size());
    }
    Ok(Array { number, shape, bytes })
}

/// The header is Python, whose parser takes exponential time on nested brackets, so it gets only flat and short ones.
fn header(file: &mut File) -> io::Result<Header> {
    const MAX_BYTES: u32 = 10_000;
    const MAX_BRACKETS: usize = 4;
    let damaged = || io::Error::other("its header is damaged, or describes something other than a plain array");
    let mut start = Vec::new();
    file.take(8).read_to_end(&mut start)?;
    let [0x93, b'N', b'U', b'M', b'P', b'Y', major @ 1..=3, _] = start[..] else {
        return Err(io::Error::other("it is not a .npy file"));
    };
    let field = read_exactly(file, if major == 1 { 2 } else { 4 })?;
    let len = field.iter().rfold(0, |len, &byte| len << 8 | u32::from(byte));
    let text = if len <= MAX_BYTES { read_exactly(file, len.into())? } else { return Err(damaged()) };
    if text.iter().filter(|byte| b"([{".contains(byte)).count() > MAX_BRACKETS {
        return Err(damaged());
    }
    parse_header(&String::from_utf8_lossy(&text)).ok_or_else(damaged)
}

fn parse_header(text: &str) -> Option<Header> {
    // Python 2 wrote an axis as `3L`.
    let entries: Value = text.trim().replace("L,", ",").replace("L)", ")").parse().ok()?;
    let entries = entries.as_dict()?;
    let entry = |key: &str| entries.iter().rfind(|(name, _)| name.as_string().is_some_and(|name| name == key));
    let (Value::Tuple(axes) | Value::List(axes)) = &entry("shape")?.1 else { return None };
    Some(Header {
        descriptor: entry("descr")?.1.clone(),
        is_fortran: entry("fortran_order")?.1.as_boolean()?,
        shape: axes.iter().map(|axis| axis.as_integer()?.try_into().ok()).collect::<Option<_>>()?,
    })
}

/// Reorders elements whose first axis runs fastest.
fn row_major(bytes: &[u8], shape: &[usize], size: usize) -> Vec<u8> {
    let mut ordered = vec![0; bytes.len()];
    for (mut rest, element) in bytes.chunks_exact(size).enumerate() {
        let mut place = 0;
        for axis in shape {
            (place, rest) = (place * axis + rest % axis, rest / axis);
        }
        ordered[place * size..][..size].copy_from_slice(element);
    }
    ordered
}

pub(super) fn write(out: &mut dyn Write, tensor: ArrayView<'_>) -> io::Result<()> {
    let spellings = TYPES.iter().find(|(_, number)| *number == tensor.number);
    let (names, number) = spellings.ok_or_else(|| io::Error::other(format!(".npy has no {}", tensor.number)))?;
    let descriptor = format!("{}{}", if number.size() == 1 { '|' } else { '<' }, names[0]);
    let shape: Vec<u64> = tensor.shape.iter().map(|&axis| axis as u64).collect();
    let options = WriteOptions::new_header_only().dtype(DType::Plain(descriptor.parse().map_err(io::Error::other)?));
    options.shape(&shape).writer(out).write_header_only()?.write_all(tensor.bytes)
}
