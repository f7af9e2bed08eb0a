//! The function that turns staged accumulators into `c`: add the parts, apply the epilogue, gate, and store.

use gemm_dsl::{Argument, ElementType, Expr, Role};

use super::chunks::Chunks;
use super::evaluate::{Input, Value, evaluate};
use super::lower::lower;
use super::output::{Output, copy};
use super::scratch::{Buffer, LANES, MAX_HEIGHT, MAX_WIDTH, Scratch, Spread};
use super::{SHARED_PARAMETERS, ring};
use crate::abi::input_at;
use crate::blueprint::{Blueprint, Dealing};
use crate::ir::{Code, EventIds, Pipe, Ring};

pub(super) fn adds_parts(kernel: &Blueprint) -> bool {
    matches!(kernel.dealing(), Dealing::Split | Dealing::Stream)
}

pub(super) struct Finisher<'a> {
    kernel: &'a Blueprint,
    /// Partial sums come one at a time, so they have a ring of their own.
    parts: Option<Ring>,
    inputs: Option<Ring>,
    output: Output<'a>,
}

impl<'a> Finisher<'a> {
    pub fn new(kernel: &'a Blueprint, ids: &mut EventIds) -> Self {
        let mut expressions = [kernel.spec.epilogue()].into_iter().chain(kernel.spec.gated());
        let has_inputs = !adds_parts(kernel) || expressions.any(|each| tensor_inputs(kernel, each).next().is_some());
        Self {
            kernel,
            parts: adds_parts(kernel).then(|| ring("part", Pipe::Mte2, Pipe::V, ids)),
            inputs: has_inputs.then(|| ring("input", Pipe::Mte2, Pipe::V, ids)),
            output: Output::new(kernel, ids),
        }
    }

    pub fn rings(&self) -> impl Iterator<Item = &Ring> {
        self.parts.iter().chain(&self.inputs).chain(self.output.rings())
    }

    pub fn function(&self) -> String {
        let kernel = self.kernel;
        let exact = kernel.c().element() == ElementType::I32;
        let mut scratch = Scratch::new(if exact { ElementType::I32 } else { ElementType::F32 });
        let chunks = Chunks {
            elements: "CHUNK",
            max_width: &MAX_WIDTH.to_string(),
            max_height: &MAX_HEIGHT.to_string(),
            width_unit: "LANES",
            shared_rows: "sharedRows",
        };
        let mut body = Code::default();
        let (outer, inner) = kernel.c().layout().stored("tile.rows", "tile.columns");
        define!(body, "outer", "{outer}");
        define!(body, "inner", "{inner}{}", if kernel.spec.gated().is_some() { " / 2" } else { "" });
        self.output.cover(&mut body, &mut scratch, &chunks, |code, scratch, consume| {
            define!(code, "count", "rows * width");
            match kernel.spec.gated() {
                Some(gated) => self.gated(code, scratch, gated, consume),
                None => self.epilogue(code, scratch, "left", consume),
            }
        });

        let mut code = Code::default();
        put!(code, "constexpr uint64_t LANES = {LANES}");
        put!(code, "constexpr uint32_t CHUNK = {}", scratch.chunk(kernel.pipeline.capacities.unified_buffer));
        code.append(scratch.declarations);
        code.gap();
        code.append(body.with_vector_barriers());
        let parts = if adds_parts(kernel) { ", uint64_t parts, uint64_t partSize" } else { "" };
        let parameters = format!(
            "const Params& p, {SHARED_PARAMETERS}, const Tile& tile, uint64_t sharedRows, __gm__ Accumulator* staged, \
             uint64_t stagedLd{parts}"
        );
        code.function("Turns this core's chunks of a staged tile into c.", "Finish", &parameters)
    }

    /// Computes the epilogue on the chunk that starts at stored column `left`.
    fn epilogue(&self, code: &mut Code, scratch: &mut Scratch, left: &str, consume: Consume<'_>) {
        let element = self.kernel.accumulator();
        let source = format!("staged + top * stagedLd + {left}");
        let mut reads = Code::default();
        let buffer = match (&self.parts, &self.inputs) {
            (Some(ring), _) => self.add_parts(code, scratch, ring, &source),
            (None, Some(ring)) => {
                put!(reads, "ReadRows(sums, width, {source}, stagedLd, rows, columns)");
                scratch.staged(code, ring, "sums", element, Spread::Full)
            }
            (None, None) => unreachable!("whole sums come with the inputs"),
        };
        let acc = Input { name: "acc".into(), buffer, element, storage: None };
        let own_reads = self.parts.is_none().then_some(reads);
        self.apply(code, scratch, self.kernel.spec.epilogue(), (vec![acc], own_reads), left, consume);
    }

    /// The parts are added in one order on every run.
    fn add_parts(&self, code: &mut Code, scratch: &mut Scratch, ring: &Ring, source: &str) -> Buffer {
        let element = self.kernel.accumulator();
        let sums = scratch.dedicated("sums", element, Spread::Full, 1);
        code.vector("Duplicate(sums, static_cast<Accumulator>(0), count)", &[], Some("sums"));
        code.count("index", "parts", "1", |code| {
            scratch.staged(code, ring, "part", element, Spread::Full);
            ring.acquire(code);
            put!(code, "ReadRows(part, width, {source} + index * partSize, stagedLd, rows, columns)");
            ring.pass(code);
            code.vector("Add(sums, sums, part, count)", &["sums"], Some("sums"));
            ring.release(code);
        });
        sums
    }

    fn gated(&self, code: &mut Code, scratch: &mut Scratch, gated: &Expr, consume: Consume<'_>) {
        scratch.dedicated("halves", ElementType::F32, Spread::Full, 2);
        code.comment("First the gate, then the up projection.");
        code.count("side", "2", "1", |code| {
            self.epilogue(code, scratch, "side * inner + left", &mut |code, scratch, value| {
                code.vector_to_part(copy("halves[side * CHUNK]", &value, scratch.element), &value.storage, "halves");
                scratch.give_back(&value.buffer);
            });
        });
        let halves = [("gate", "halves"), ("up", "halves[CHUNK]")].map(|(name, tensor)| Input {
            name: name.into(),
            buffer: Buffer { name: tensor.into(), element: ElementType::F32, spread: Spread::Full, pooled: false },
            element: ElementType::F32,
            storage: Some("halves"),
        });
        self.apply(code, scratch, gated, (halves.into(), None), "left", consume);
    }

    /// Reads the expression's inputs beside those `given` (with the code that reads them, if any), and evaluates it.
    fn apply(
        &self,
        code: &mut Code,
        scratch: &mut Scratch,
        expression: &Expr,
        given: (Vec<Input>, Option<Code>),
        left: &str,
        consume: Consume<'_>,
    ) {
        let (mut inputs, mut reads) = given;
        if let Some(ring) = &self.inputs {
            for argument in tensor_inputs(self.kernel, expression) {
                let spread = self.spread_of(argument);
                let (name, element) = (argument.name(), argument.element());
                let buffer = scratch.staged(code, ring, &format!("{name}_ub"), element, spread);
                self.read(reads.get_or_insert_default(), argument, &buffer, left);
                inputs.push(Input { name: name.into(), buffer, element, storage: None });
            }
        }
        let ring = self.inputs.as_ref().filter(|_| reads.is_some());
        if let Some((ring, reads)) = ring.zip(reads) {
            ring.acquire(code);
            code.append(reads);
            ring.pass(code);
        }
        code.gap();
        let value = evaluate(code, scratch, &lower(self.kernel, expression), &inputs);
        consume(code, scratch, value);
        ring.iter().for_each(|ring| ring.release(code));
    }

    fn spread_of(&self, input: &Argument) -> Spread {
        let (per_row, per_column) = self.kernel.c().layout().stored(Spread::OneColumn, Spread::OneRow);
        match input.role() {
            Role::PerRow => per_row,
            Role::PerColumn => per_column,
            _ => Spread::Full,
        }
    }

    fn read(&self, code: &mut Code, input: &Argument, buffer: &Buffer, left: &str) {
        let (down, across) = self.kernel.c().layout().stored("top", left);
        let (row, column) = (format!("tile.row + {down}"), format!("tile.column + {across}"));
        let (source, ld) = input_at(self.kernel, input, "tile.problem", &row, &column);
        let extent = match buffer.spread {
            Spread::Full => "rows, columns",
            Spread::OneRow => "1, columns",
            Spread::OneColumn => "1, rows",
        };
        put!(code, "ReadRows({}, width, {source}, {ld}, {extent})", buffer.name);
    }
}

/// What takes a chunk's value while the inputs that it may lie in are still held.
pub(super) type Consume<'a> = &'a mut dyn FnMut(&mut Code, &mut Scratch, Value);

fn tensor_inputs<'a>(kernel: &'a Blueprint, expression: &'a Expr) -> impl Iterator<Item = &'a Argument> {
    kernel
        .spec
        .arguments()
        .iter()
        .filter(|argument| argument.role() != Role::Scalar && expression.reads(argument.name()))
}
