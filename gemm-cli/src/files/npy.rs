//! NumPy's `.npy`, in either axis order and either byte order.

use std::fs::File;
use std::io::{self, Read, Write};

use gemm_runtime::check::HostTensor;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

use super::array::{Array, Number, byte_len};
use super::read_exactly;

pub(super) fn read(file: &mut File) -> io::Result<Array> {
    let header = header(file)?;
    let unsupported =
        || io::Error::other(format!("its elements are {}, not plain integers or floats", header.dtype().descr()));
    let DType::Plain(plain) = header.dtype() else { return Err(unsupported()) };
    let number = match (plain.type_char(), plain.size_field() as usize) {
        (TypeChar::Float, size @ (2 | 4 | 8)) => Number::Float(size),
        (TypeChar::Int, size @ (1 | 2 | 4 | 8)) => Number::Signed(size),
        (TypeChar::Uint, size @ (1 | 2 | 4 | 8)) => Number::Unsigned(size),
        (TypeChar::RawData, 2) => {
            return Err(io::Error::other(
                "its elements are raw pairs of bytes; if they are bf16, save a .safetensors file",
            ));
        }
        _ => return Err(unsupported()),
    };
    let mut bytes = read_exactly(file, byte_len(number, header.shape())?)?;
    if plain.endianness() == Endianness::Big {
        bytes.chunks_exact_mut(number.size()).for_each(<[u8]>::reverse);
    }
    let shape: Vec<usize> = header.shape().iter().map(|&axis| axis as usize).collect();
    if header.order() == Order::Fortran {
        bytes = row_major(&bytes, &shape, number.size());
    }
    Ok(Array { number, shape, bytes })
}

/// The header is Python, whose parser takes exponential time on nested brackets, so it gets only flat and short ones.
fn header(file: &mut File) -> io::Result<NpyHeader> {
    const MAX_BYTES: u32 = 10_000;
    const MAX_BRACKETS: usize = 4;
    let damaged = || io::Error::other("its header is damaged, or describes something other than a plain array");
    let mut start = Vec::new();
    file.take(8).read_to_end(&mut start)?;
    let [0x93, b'N', b'U', b'M', b'P', b'Y', major, _] = start[..] else {
        return Err(io::Error::other("it is not a .npy file"));
    };
    let field = read_exactly(file, if major == 1 { 2 } else { 4 })?;
    let len = field.iter().rfold(0, |len, &byte| len << 8 | u32::from(byte));
    let text = if len <= MAX_BYTES { read_exactly(file, len.into())? } else { return Err(damaged()) };
    if text.iter().filter(|byte| b"([{".contains(byte)).count() > MAX_BRACKETS {
        return Err(damaged());
    }
    NpyHeader::from_reader(&[start, field, text].concat()[..]).map_err(|_| damaged())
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

pub(super) fn write(out: &mut dyn Write, tensor: &HostTensor) -> io::Result<()> {
    let element = tensor.element();
    let order = if element.size() == 1 { '|' } else { '<' };
    let descriptor = format!("{order}{}{}", if element.is_float() { 'f' } else { 'i' }, element.size());
    let shape: Vec<u64> = tensor.shape().iter().map(|&axis| axis as u64).collect();
    let options = WriteOptions::new_header_only().dtype(DType::Plain(descriptor.parse().map_err(io::Error::other)?));
    options.shape(&shape).writer(out).write_header_only()?.write_all(tensor.bytes())
}
