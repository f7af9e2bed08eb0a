//! The function that turns a tile's integer sums, one for each group along k, into f32 sums in its wave.
//!
//! For one row of `c` at a time, it works on a matrix with a row for each group, which is how scales are stored.

use gemm_dsl::Argument;
use gemm_dsl::ElementType::{F32, I32};
use gemm_dsl::internal::Number;

use super::chunks::{Chunk, Chunks, CoreGroup};
use super::store_room::{StoreRoom, convert};
use super::{Rings, add_ring};
use crate::ir::{
    BinaryOp, Block, Call, Core, Elementwise, Function, Index, Kernel, Layout, Operation, Phase, Pointer, Reduce,
    Reduction, RingId, Role, Scalar, Type, View,
};
use crate::lower::context::{Context, params, takes_params};
use crate::lower::problems::Matrix;
use crate::lower::tiles::{TILE, Tile};

const SCALE_GROUPS: &str = "ScaleGroups";
/// The elements of each buffer.
const SHEET: &str = "SHEET";
const SHEETS: [u64; 3] = [4096, 3072, 2048];

pub(super) fn call(context: &Context<'_>, code: &mut Block, cores: CoreGroup, tile: &Tile) {
    let ((ring, sums), wave) = (context.group_sums(0.into()), context.wave_slice(&tile.problem));
    let target = wave.pointer + Matrix::C.offset([tile.row, tile.column], wave.leading);
    let arguments = [params(), cores.0.into(), tile.object.into(), sums.pointer.into(), target.into()];
    code.stage(ring, |code| code.call(Call::new(SCALE_GROUPS, arguments)));
}

pub(super) fn add(context: &Context<'_>, kernel: &mut Kernel, rings: Rings) {
    let comment = "Applies each group's zero points and scales to its sums, and adds the groups up in order.";
    let mut function = Function::new(comment, SCALE_GROUPS).playing(Role::Part(Core::Vector));
    takes_params(&mut function);
    let (cores, tile) = (CoreGroup::parameter_of(&mut function), function.takes_object("tile", TILE));
    let (sums, target) =
        (function.takes_pointer("sums", context.accumulator), function.takes_pointer("target", F32.into()));
    let (tile, planes, sheet) = (Tile::new(context, tile), add_ring(kernel, "plane"), Index::named(SHEET));
    let (lanes, ones) = (kernel.constant(Kernel::LANES, context.target.vector_unit().lanes), context.design.ones());
    let (code, room) = (&mut function.body, &mut StoreRoom::new(context, kernel, Phase::Groups));
    let (inner, groups) =
        (code.define("inner", tile.columns + ones), code.define("groups", context.design.groups_in(tile.problem.k)));
    let chunks = Chunks {
        cores,
        outer: tile.rows,
        inner,
        elements: sheet,
        max_width: sheet,
        max_height: sheet,
        width_unit: lanes,
        height_unit: 1,
        shared_rows: tile.rows,
    };
    chunks.each(code, |code| {
        let chunk = Chunk::current();
        let totals = room.add("totals", F32.into(), sheet, None, chunk.padded());
        code.map(totals, Elementwise::Fill(0.0.into()));
        let most = code.define("most", sheet / chunk.width);
        code.count_by("first", groups, most, |code, first| {
            let count = code.define("count", most.min(groups - first));
            Sheet { context, tile, sums, planes, first, count }.add_to(code, room, rings.inputs, totals);
        });
        let result = room.add("result", F32.into(), sheet, Some(rings.results), chunk.padded());
        code.stage(rings.results, |code| {
            let (pitch, extent) = (context.workspace.waves.leading, [chunk.rows, tile.columns]);
            code.map(result, Elementwise::Convert(totals));
            code.copy(
                View::global(target + chunk.top * pitch, Layout::Rows { pitch }, extent),
                result.window([0.into(), ones.into()], extent),
            );
        });
    });
    room.choose(SHEET, &SHEETS);
    kernel.add_function(function);
}

/// `count` groups from `first` on. Each row starts with the products of the ones, if there are any.
struct Sheet<'a> {
    context: &'a Context<'a>,
    tile: Tile,
    sums: Pointer,
    planes: RingId,
    first: Index,
    count: Index,
}

impl Sheet<'_> {
    fn buffer(&self, room: &mut StoreRoom<'_>, name: &str, element: Type, ring: Option<RingId>) -> View {
        let (chunk, past_the_end) =
            (Chunk { rows: self.count, ..Chunk::current() }, self.context.target.vector_unit().lanes);
        room.add(name, element, Index::named(SHEET) + past_the_end, ring, chunk.padded())
    }

    fn add_to(&self, code: &mut Block, room: &mut StoreRoom<'_>, inputs: RingId, totals: View) {
        let (spec, chunk) = (&self.context.design.spec, Chunk::current());
        let [zeros, scales] = [spec.zeros(), self.context.design.weight_scales()]
            .map(|blocks| blocks.map(|blocks| self.read(code, room, inputs, blocks)));
        let (values, spare) =
            (self.buffer(room, "values", F32.into(), None), self.buffer(room, "spare", F32.into(), None));
        code.count("row", chunk.rows, |code, row| {
            self.join_planes(code, room, chunk.top + row, values, spare);
            if let Some(zeros) = zeros {
                let row_sums = View { layout: Layout::FirstBlocks { pitch: chunk.width }, ..values };
                code.map(spare, Elementwise::Part(BinaryOp::Mul, zeros, row_sums));
                code.map(values, Elementwise::Binary(BinaryOp::Sub, values, spare));
            }
            if let Some(scales) = scales {
                code.map(values, Elementwise::Binary(BinaryOp::Mul, values, scales));
            }
            let target = totals.window([row, 0.into()], [1.into(), chunk.width]);
            code.operate(Operation::Reduce(Reduce {
                step: Reduction::DownRows,
                operation: BinaryOp::Add,
                target,
                source: values,
            }));
        });
        code.assume_a_pass();
    }

    /// As f32, each above its own column of the sums.
    fn read(&self, code: &mut Block, room: &mut StoreRoom<'_>, inputs: RingId, blocks: &Argument) -> View {
        let (context, name, extent) = (self.context, blocks.name(), [self.count, self.tile.columns]);
        let (start, pitch) = context.blocks_of(context.design.index_of(blocks), self.tile.problem.group);
        let given = self.buffer(room, &format!("{name}_ub"), blocks.element().into(), Some(inputs));
        let values = self.buffer(room, &format!("{name}_values"), F32.into(), None);
        code.stage(inputs, |code| {
            code.copy(
                given.cut_to(extent),
                View::global(start + self.first * pitch + self.tile.column, Layout::Rows { pitch }, extent),
            );
            convert(code, room, View { offset: context.design.ones().into(), ..values }, given);
        });
        values
    }

    /// Horner's rule, from the highest digit down: in i32 if no group's sum can leave it.
    fn join_planes(&self, code: &mut Block, room: &mut StoreRoom<'_>, row: Index, values: View, spare: View) {
        let (method, tiling, chunk) = (self.context.design.method, self.context.launch.tiling, Chunk::current());
        let largest_sum =
            u64::from(method.largest() + 1) * u64::from(method.base() / 2) * u64::from(method.group.unwrap_or(0));
        let is_exact = !method.has_digits || (1..=i32::MAX as u64).contains(&largest_sum);
        let (total, base) = match is_exact {
            true => (spare.holding(I32), Scalar::Integer(method.base() as i32)),
            false => (values, (method.base() as f32).into()),
        };
        let (plane, pitch, planes) =
            (self.buffer(room, "plane", I32.into(), Some(self.planes)), tiling.m * tiling.n, u64::from(method.planes));
        let extent = [self.count, chunk.columns];
        for digit in (0..planes).rev() {
            let start = self.sums + self.first * pitch + (row * planes + digit) * tiling.n;
            code.stage(self.planes, |code| {
                code.copy(plane.cut_to(extent), View::global(start, Layout::Rows { pitch }, extent));
                let mut term = plane;
                if !is_exact || planes == 1 {
                    term = if planes == 1 { values } else { spare };
                    code.map(term, Elementwise::Convert(plane));
                }
                if digit + 1 < planes {
                    code.map(total, Elementwise::Binary(BinaryOp::Add, total, term));
                    term = total;
                }
                if digit > 0 {
                    code.map(total, Elementwise::WithScalar(BinaryOp::Mul, term, base));
                }
            });
        }
        if is_exact && planes > 1 {
            code.map(values, Elementwise::Convert(total));
        }
    }
}
