//! `.safetensors`. One tensor is read without the rest, since a checkpoint can be larger than memory.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

use gemm_dsl::ElementType;
use gemm_dsl::internal::{pack_nibbles, unpack_nibbles};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorView};

use super::array::{Array, ArrayView, Number, byte_len};
use super::read_exactly;

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

const TYPES: [(Dtype, Number); 17] = [
    (Dtype::F8_E4M3, Number::Narrow(ElementType::F8E4M3)),
    (Dtype::F8_E5M2, Number::Narrow(ElementType::F8E5M2)),
    (Dtype::F8_E8M0, Number::Narrow(ElementType::E8M0)),
    (Dtype::F4, Number::Narrow(ElementType::F4E2M1)),
    (Dtype::BOOL, Number::Bool),
    (Dtype::F16, Number::Float(2)),
    (Dtype::BF16, Number::Bfloat),
    (Dtype::F32, Number::Float(4)),
    (Dtype::F64, Number::Float(8)),
    (Dtype::I8, Number::Signed(1)),
    (Dtype::I16, Number::Signed(2)),
    (Dtype::I32, Number::Signed(4)),
    (Dtype::I64, Number::Signed(8)),
    (Dtype::U8, Number::Unsigned(1)),
    (Dtype::U16, Number::Unsigned(2)),
    (Dtype::U32, Number::Unsigned(4)),
    (Dtype::U64, Number::Unsigned(8)),
];

/// What a file of one tensor holds besides its values.
pub(crate) struct Labels {
    pub name: String,
    metadata: Option<HashMap<String, String>>,
}

pub(super) struct Archive {
    file: File,
    header: Metadata,
    data_start: u64,
}

impl Archive {
    pub fn open(mut file: File) -> io::Result<Self> {
        let foreign = |why: &dyn std::fmt::Display| io::Error::other(format!("it is not a .safetensors file: {why}"));
        let mut length = [0; 8];
        io::Read::read_exact(&mut file, &mut length).map_err(|error| foreign(&error))?;
        if length == *b"version " {
            return Err(foreign(&"it is a Git LFS pointer; run `git lfs pull`"));
        }
        let length = u64::from_le_bytes(length);
        if length > MAX_HEADER_BYTES {
            return Err(foreign(&"it does not start with the length of a header"));
        }
        let header = serde_json::from_slice(&read_exactly(&mut file, length)?).map_err(|error| foreign(&error))?;
        Ok(Self { file, header, data_start: 8 + length })
    }

    pub fn names(&self) -> Vec<String> {
        self.header.offset_keys()
    }

    /// `None` unless it has just one tensor.
    pub fn labels(&self) -> Option<Labels> {
        let [name] = self.names().try_into().ok()?;
        Some(Labels { name, metadata: self.header.metadata().clone() })
    }

    pub fn read(&mut self, name: &str) -> io::Result<Array> {
        let info = self.header.info(name).ok_or_else(|| io::Error::other(self.unknown(name)))?;
        let Some(&(_, number)) = TYPES.iter().find(|(dtype, _)| *dtype == info.dtype) else {
            return Err(io::Error::other(format!("{name} holds {}, which no kernel takes", info.dtype)));
        };
        let len = byte_len(number, &info.shape.iter().map(|&axis| axis as u64).collect::<Vec<_>>())?;
        self.file.seek(SeekFrom::Start(self.data_start.saturating_add(info.data_offsets.0 as u64)))?;
        let bytes = match info.dtype {
            Dtype::F4 => unpack_nibbles(&read_exactly(&mut self.file, len / 2)?),
            _ => read_exactly(&mut self.file, len)?,
        };
        Ok(Array { number, shape: info.shape.clone(), bytes })
    }

    fn unknown(&self, name: &str) -> String {
        const MOST_LISTED: usize = 3;
        let mut names = self.names();
        let count = names.len();
        names.sort_by_cached_key(|known| (!known.ends_with(name), strsim::osa_distance(known, name), known.clone()));
        names.truncate(MOST_LISTED);
        let which = if count > MOST_LISTED { format!("the nearest of its {count} are") } else { "it has".into() };
        format!("it has no tensor {name:?}; {which} {names:?}. Name one as FILE:TENSOR")
    }
}

pub(super) fn write(out: &mut dyn Write, tensors: &[(&str, ArrayView<'_>)], labels: Option<&Labels>) -> io::Result<()> {
    let is_packed = |tensor: &ArrayView<'_>| tensor.number == Number::Narrow(ElementType::F4E2M1);
    let packed: Vec<_> =
        tensors.iter().map(|(_, tensor)| is_packed(tensor).then(|| pack_nibbles(tensor.bytes))).collect();
    let views = tensors.iter().zip(&packed).map(|(&(name, tensor), packed)| {
        let (dtype, _) = TYPES.iter().find(|(_, number)| *number == tensor.number).expect("the format has every type");
        let name = labels.map_or(name, |labels| &labels.name);
        Ok((name, TensorView::new(*dtype, tensor.shape.to_vec(), packed.as_deref().unwrap_or(tensor.bytes))?))
    });
    let metadata = labels.and_then(|labels| labels.metadata.clone());
    let bytes = views.collect::<Result<Vec<_>, _>>().and_then(|views| safetensors::serialize(views, metadata));
    out.write_all(&bytes.map_err(io::Error::other)?)
}
