//! Copies operands into the workspace with aligned rows, widening i8 and undoing fractals where the cube needs that.
//!
//! The padding of a row is neither written nor read, so the workspace may start dirty.

use gemm_dsl::{ElementType, Split};

use super::chunks::Chunks;
use super::{SHARED_PARAMETERS, ring};
use crate::blueprint::{Blueprint, Side, cpp_type};
use crate::handoff;
use crate::ir::{Code, EventIds, Pipe, Ring};

/// Elements in a chunk. Two stages of plain f32, or all the buffers of both paths for 16-bit operands, fit UB.
const CHUNK: u32 = 8192;
/// The most rows that one copy instruction takes.
const MAX_ROWS: &str = "4095";

pub(super) struct Repacker<'a> {
    kernel: &'a Blueprint,
    plain: Option<Ring>,
    /// Into and out of the conversion.
    widening: Option<[Ring; 2]>,
}

impl<'a> Repacker<'a> {
    pub fn new(kernel: &'a Blueprint, ids: &mut EventIds) -> Self {
        let any = |widened| kernel.repacked_sides().any(|side| is_widened(kernel, side) == widened);
        Self {
            kernel,
            plain: any(false).then(|| ring("copy", Pipe::Mte2, Pipe::Mte3, ids)),
            widening: any(true)
                .then(|| [ring("narrow", Pipe::Mte2, Pipe::V, ids), ring("wide", Pipe::V, Pipe::Mte3, ids)]),
        }
    }

    pub fn rings(&self) -> impl Iterator<Item = &Ring> {
        self.plain.iter().chain(self.widening.iter().flatten())
    }

    pub fn functions(&self) -> String {
        let mut sides: Vec<_> = self.kernel.repacked_sides().collect();
        sides.dedup_by_key(|side| self.function_name(*side));
        sides.into_iter().map(|side| self.function(side)).collect()
    }

    pub fn run(&self, code: &mut Code) {
        for side in self.kernel.repacked_sides() {
            code.gap();
            code.when(format!("p.repack{}", side.upper()), |code| self.repack_operand(code, side));
        }
        if self.rings().next().is_some() {
            code.when(handoff::repacks(self.kernel), handoff::announce_repacked);
        }
    }

    fn function_name(&self, side: Side) -> &'static str {
        match (is_widened(self.kernel, side), self.kernel.operand(side).layout().is_fractal()) {
            (true, _) => "Widen",
            (false, true) => "Unpack",
            (false, false) => "Realign",
        }
    }

    fn repack_operand(&self, code: &mut Code, side: Side) {
        let (operand, name, upper) = (self.kernel.operand(side), side.lower(), side.upper());
        let (outer, inner) = operand.layout().stored(side.pick("p.m", "p.k"), side.pick("p.k", "p.n"));
        let call = |code: &mut Code, index: Option<&str>| {
            let step = |stride: String| index.map_or(String::new(), |index| format!(" + {index} * {stride}"));
            let target =
                format!("Typed<Element>(p.workspace + p.packed{upper}){}", step(format!("p.packedStride{upper}")));
            let source = format!("Typed<{}>(p.{name}){}", cpp_type(operand.element()), step(format!("p.{name}Stride")));
            let function = self.function_name(side);
            put!(
                code,
                "{function}(ub, stages, everyone, {target}, p.packedLd{upper}, {source}, p.ld{name}, {outer}, {inner})"
            );
        };
        if !self.kernel.is_strided(operand) {
            call(code, None);
        } else if self.kernel.split() == Some(Split::M) {
            code.comment("The weights of empty groups are never read.");
            put!(code, "Problem problem");
            code.repeat("for (Problems problems(p); problems.Next(problem);)", |code| {
                call(code, Some("problem.group"))
            });
        } else {
            code.count("index", &format!("p.packedCount{upper}"), "1", |code| call(code, Some("index")));
        }
    }

    fn function(&self, side: Side) -> String {
        let operand = self.kernel.operand(side);
        let (source, fractal) = (cpp_type(operand.element()), operand.layout().is_fractal());
        let read = |code: &mut Code| {
            if !fractal {
                return put!(code, "ReadRows(chunk, width, source + top * sourceLd + left, sourceLd, rows, columns)");
            }
            let line = operand.element().line();
            code.count("strip", "columns", &line.to_string(), |code| {
                let from = format!("source + (left + strip) * sourceLd + top * {line}");
                put!(code, "ReadRows(chunk[strip], width, {from}, {line}, rows, {line})");
            });
        };
        let elements = CHUNK.to_string();
        // Strips are read one at a time, so they should be long.
        let max_width = if fractal { "256" } else { &elements };
        let chunks =
            Chunks { elements: &elements, max_width, max_height: MAX_ROWS, width_unit: "32", shared_rows: "outer" };
        let code = Code::build(|code| {
            chunks.each(code, |code| match (&self.widening, &self.plain) {
                (Some(rings), _) if is_widened(self.kernel, side) => self.widen(code, rings, read),
                (_, Some(ring)) => {
                    let offset = ring.using("0", &self.stage_bytes().to_string());
                    put!(code, "const LocalTensor<Element> chunk = At<Element>(ub, {offset})");
                    ring.acquire(code);
                    read(code);
                    write(code, ring, "chunk");
                }
                _ => unreachable!("each repacked operand has its rings"),
            });
        });
        let parameters = format!(
            "{SHARED_PARAMETERS}, __gm__ Element* target, uint64_t targetLd, __gm__ {source}* source, uint64_t sourceLd, \
             uint64_t outer, uint64_t inner"
        );
        let comment = "Copies this core's chunks of one stored matrix into the workspace.";
        code.with_vector_barriers().function(comment, self.function_name(side), &parameters)
    }

    /// Every i8 value is exact in f16 and in bf16. There is no direct conversion to bf16.
    fn widen(&self, code: &mut Code, [narrow, wide]: &[Ring; 2], read: impl FnOnce(&mut Code)) {
        // The plain path's two stages come first.
        let stage = self.stage_bytes();
        let (first_wide, first_narrow, halves) = (2 * stage, 4 * stage, 4 * stage + 2 * CHUNK);
        let narrow_offset = narrow.using(&first_narrow.to_string(), &CHUNK.to_string());
        let wide_offset = wide.using(&first_wide.to_string(), &stage.to_string());
        put!(code, "const LocalTensor<int8_t> chunk = At<int8_t>(ub, {narrow_offset})");
        put!(code, "const LocalTensor<Element> widened = At<Element>(ub, {wide_offset})");
        define!(code, "count", "rows * width");
        narrow.acquire(code);
        read(code);
        narrow.pass(code);
        wide.acquire(code);
        if self.kernel.pipeline.element == ElementType::F16 {
            put!(code, "Cast(widened, chunk, RoundMode::CAST_NONE, count)");
        } else {
            put!(code, "const LocalTensor<half> halves = At<half>(ub, {halves})");
            put!(code, "const LocalTensor<float> floats = At<float>(ub, {})", halves + 2 * CHUNK);
            code.vector("Cast(halves, chunk, RoundMode::CAST_NONE, count)", &[], Some("halves"));
            code.vector("Cast(floats, halves, RoundMode::CAST_NONE, count)", &["halves"], Some("floats"));
            code.vector("Cast(widened, floats, RoundMode::CAST_RINT, count)", &["floats"], None);
        }
        narrow.release(code);
        write(code, wide, "widened");
    }

    fn stage_bytes(&self) -> u32 {
        CHUNK * self.kernel.pipeline.element.size() as u32
    }
}

fn write(code: &mut Code, ring: &Ring, chunk: &str) {
    ring.pass(code);
    put!(code, "WriteRows(target + top * targetLd + left, targetLd, {chunk}, width, rows, columns)");
    ring.release(code);
}

fn is_widened(kernel: &Blueprint, side: Side) -> bool {
    kernel.operand(side).element() != kernel.pipeline.element
}
