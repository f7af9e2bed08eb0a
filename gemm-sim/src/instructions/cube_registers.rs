//! The registers that only the cube's instructions read, and their setters.

use super::arguments::Arguments;
use super::{Decoded, Op};
use crate::hardware::{Pipe, Space};
use crate::report::Checked;

/// `None` is what an earlier kernel left. The others start as `TPipe` and `InitSocState` leave them.
#[derive(Debug, Default)]
pub(super) struct CubeRegisters {
    /// The 3D load's feature map, in its left and its right register.
    pub maps: [Option<FeatureMap>; 2],
    pub pad_value: u32,
    /// The address at which the 3D load wraps to the start of L1, or 0.
    pub boundary: u32,
    pub repeat: Repeat,
    /// Fixpipe's one scale word.
    pub scale: Option<u64>,
    /// Where in FB each column's scale word is.
    pub scale_table: Option<u64>,
    pub matrices: Option<Matrices>,
}

/// By width, then height.
#[derive(Clone, Copy, Debug)]
pub(super) struct FeatureMap {
    pub size: [u16; 2],
    /// Before and after.
    pub padding: [[u8; 2]; 2],
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Repeat {
    pub times: u8,
    /// In fractals.
    pub stride: u16,
    pub along_k: bool,
}

impl Default for Repeat {
    fn default() -> Self {
        Self { times: 1, stride: 0, along_k: false }
    }
}

/// The matrices that one Fixpipe moves.
#[derive(Clone, Copy, Debug)]
pub(super) struct Matrices {
    pub count: u32,
    /// In bytes.
    pub src_stride: u32,
    /// In elements.
    pub dst_stride: u32,
}

impl Matrices {
    pub const ONE: Self = Self { count: 1, src_stride: 0, dst_stride: 0 };

    pub fn decode(args: &mut Arguments<'_>) -> Checked<Self> {
        let count = args.u16("ndNum")? as u32;
        if count <= 1 {
            // The strides are unused, and may be anything.
            args.words.nth(1);
            return Ok(Self { count, ..Self::ONE });
        }
        let ((unit, most), bits) = (args.arch.fixpipe.matrix_stride, args.arch.fixpipe.dst_matrix_stride_bits);
        let src_stride = (args.field("srcNdStride", 16, most)? * unit) as u32;
        Ok(Self { count, src_stride, dst_stride: args.field("dstNdStride", bits, (1 << bits) - 1)? as u32 })
    }
}

pub(super) fn decode(args: &mut Arguments<'_>) -> Decoded {
    // By the header's `sim::CubeRegister`.
    match args.word() {
        0 => {
            args.name = "LoadData";
            let side = *args.choice("the FmatrixMode", &[0, 1])?;
            let (height, width) = (args.field("l1H", 16, 32767)?, args.field("l1W", 16, 32767)?);
            let padding = [(); 2].map(|()| [args.word() as u8, args.word() as u8]);
            args.registers.cube.maps[side] = Some(FeatureMap { size: [width as u16, height as u16], padding });
        }
        1 => args.registers.cube.pad_value = args.word() as u32,
        2 => {
            args.name = "SetLoadDataBoundary";
            if args.arch.paths.load_3d.is_none() {
                return Err(args.unsupported("any boundary on this architecture"));
            }
            let end = args.arch.memory(Space::L1).bytes;
            let boundary = args.field("boundaryValue", 32, end)?;
            if boundary != 0 {
                args.within("a boundaryValue other than 0", boundary, 1024..=end)?;
            }
            if !boundary.is_multiple_of(32) {
                return Err(args.not_modelled("a boundary inside a block"));
            }
            args.registers.cube.boundary = boundary as u32;
        }
        3 => {
            args.name = "SetLoadDataRepeat";
            let (stride, times) = (args.u16("repeatStride")? as u16, args.u8("repeatTime")? as u8);
            args.registers.cube.repeat = Repeat { times, stride, along_k: args.field("repeatMode", 8, 1)? == 1 };
        }
        4 => args.registers.cube.scale = Some(args.word()),
        5 => {
            args.name = "SetFixpipeNz2ndFlag";
            args.registers.cube.matrices = Some(Matrices::decode(args)?);
        }
        _ => {
            args.name = "SetFixPipeConfig";
            if args.flag() {
                return Err(args.unsupported("setRelu"));
            }
            // A tensor in L0C stands in when the call is only for the flags.
            let (lowers_flags, table) = (args.flag(), args.tensor_in("scales", &[Space::Fb, Space::L0C])?);
            args.registers.cube.scale_table = (table.space == Space::Fb).then_some(table.address);
            if lowers_flags {
                return Ok(Some((Pipe::Fix, Op::LowerUnitFlags)));
            }
        }
    }
    Ok(Some((Pipe::S, Op::Configure)))
}
