//! Unsigned codes in 32-bit words, the first in the lowest bits. GPTQ, AWQ and compressed-tensors all pack this way.

use gemm_dsl::ElementType::{I4, I8, I32};
use safetensors::Dtype;

use super::stored::{Lazy, Stored};
use crate::Result;
use crate::check::HostTensor;

#[derive(Clone, Copy)]
pub(super) struct Packing {
    /// 2, 4 or 8.
    pub bits: u32,
    /// The field that holds each of a word's values, if they are not in order.
    pub fields: Option<[u32; 8]>,
    /// What the writer took from each word.
    pub deficit: u32,
}

impl Packing {
    pub fn new(bits: u32) -> Result<Self> {
        if !matches!(bits, 2 | 4 | 8) {
            refuse!("packed weights of {bits} bits are not supported, only those of 2, 4 and 8");
        }
        Ok(Self { bits, fields: None, deficit: 0 })
    }

    pub fn per_word(self) -> usize {
        (u32::BITS / self.bits) as usize
    }

    pub fn largest(self) -> u32 {
        (1 << self.bits) - 1
    }

    /// The code that stands for 0.
    pub fn middle(self) -> u32 {
        1 << (self.bits - 1)
    }

    /// The codes of each word in `bytes`.
    pub fn codes(self, bytes: &[u8]) -> impl Iterator<Item = u32> {
        bytes.as_chunks().0.iter().flat_map(move |word| {
            let word = u32::from_le_bytes(*word).wrapping_add(self.deficit);
            let field = move |place: usize| self.fields.map_or(place as u32, |fields| fields[place]);
            (0..self.per_word()).map(move |place| (word >> (field(place) * self.bits)) & self.largest())
        })
    }

    /// The signed `[rows, columns]` matrix, whose words each hold a piece of a row.
    pub fn along_rows<'a>(self, words: Stored<'a>, [rows, columns]: [usize; 2]) -> Result<Lazy<'a>> {
        let words = words.typed(Dtype::I32)?.shaped(&[rows, columns.div_ceil(self.per_word())])?;
        Ok(self.unpacked(words.bits(I32), rows, columns))
    }

    /// The signed `[rows, columns]` matrix, whose words each hold a piece of a column.
    pub fn along_columns<'a>(self, words: Stored<'a>, [rows, columns]: [usize; 2]) -> Result<Lazy<'a>> {
        let words = words.typed(Dtype::I32)?.shaped(&[rows.div_ceil(self.per_word()), columns])?;
        Ok(self.unpacked(words.bits(I32).transposed(), columns, rows).transposed())
    }

    /// The cube multiplies two's complement, so the middle is taken from weights and zero points alike.
    fn unpacked(self, words: Lazy<'_>, lines: usize, len: usize) -> Lazy<'_> {
        let element = if self.bits == 8 { I8 } else { I4 };
        words.map(element, move |words| {
            let mut signed = Vec::with_capacity(lines * len);
            for line in words.bytes().chunks(words.bytes().len() / lines) {
                signed.extend(self.codes(line).take(len).map(|code| code.wrapping_sub(self.middle()) as u8));
            }
            HostTensor::from_bytes(element, &[lines, len], signed)
        })
    }
}
