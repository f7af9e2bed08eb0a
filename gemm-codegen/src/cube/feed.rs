//! Keeps L1 full. Before each step of k is multiplied, loads are issued for every stage that is free in program order.

use gemm_dsl::PolicyKind;
use gemm_dsl::internal::Finish;

use super::operand::Operand;
use crate::abi::input_at;
use crate::blueprint::{Blueprint, Side, cpp_type};
use crate::ir::{Code, EventIds, Pipe, Ring};

/// One ring in L1. Operands of equal depth and stage count share one, and so one set of flags.
struct Feed<'a> {
    name: &'static str,
    ring: Ring,
    operands: Vec<Operand<'a>>,
}

pub(super) struct Feeds<'a> {
    kernel: &'a Blueprint,
    feeds: Vec<Feed<'a>>,
}

/// With shuffled k, a starting point must begin a stage of both operands.
pub(super) fn rotation(kernel: &Blueprint) -> Option<String> {
    let (a, b) = (u64::from(kernel.pipeline.a.depth), u64::from(kernel.pipeline.b.depth));
    let common = (1..=b).map(|times| times * a).find(|multiple| multiple.is_multiple_of(b))?;
    let text = match common == kernel.pipeline.l1.k().into() {
        _ if kernel.has_run_time_depths() => "MaxOf(p.depthA, p.depthB)".into(),
        true => kernel.tile().k.into(),
        false => common.to_string(),
    };
    (kernel.spec.settings().shuffle_k == Some(true)).then_some(text)
}

impl<'a> Feeds<'a> {
    pub fn new(kernel: &'a Blueprint, ids: &mut EventIds) -> Self {
        let [a, b] = Side::BOTH.map(|side| Operand::new(kernel, side));
        let in_step = a.feed() == b.feed() && !kernel.has_run_time_depths();
        let groups = if in_step { vec![("l1", vec![a, b])] } else { vec![("a", vec![a]), ("b", vec![b])] };
        let feeds = groups.into_iter().map(|(name, operands)| {
            let ring = Ring::new(name, operands[0].feed().stages, Pipe::Mte2, Pipe::Mte1, ids).running_ahead();
            Feed { name, ring, operands }
        });
        Self { kernel, feeds: feeds.collect() }
    }

    pub fn rings(&self) -> impl Iterator<Item = &Ring> {
        self.feeds.iter().map(|feed| &feed.ring)
    }

    pub fn declare(&self, code: &mut Code) {
        let footprint = self.kernel.pipeline.footprint();
        for operand in self.operands() {
            let bytes = match self.kernel.run_time_tiles {
                true => format!("{} * {} * sizeof(Element)", operand.width(), operand.depth()),
                false => operand.side.pick(footprint.l1_a, footprint.l1_b).to_string(),
            };
            define!(code, operand.stage_bytes(), "{bytes}");
            if operand.is_resident() {
                let groups = if self.kernel.has_groups() { "heldGroup = 0, " } else { "" };
                put!(code, "uint64_t {groups}heldLane = ~0ull, heldK = 0");
            }
        }
        for Feed { name, operands, .. } in &self.feeds {
            put!(code, "uint32_t {name}Loaded = 0");
            if operands[0].is_deep() {
                put!(code, "uint64_t {name}Used = 0");
            }
            if self.preloads() {
                put!(code, "Lookahead {name}Next(p)");
            }
        }
    }

    /// Walks the current tile's k. Inside `multiply`, `walk` is the step, and its operands are in L1.
    pub fn walk(&self, code: &mut Code, multiply: impl FnOnce(&mut Code)) {
        let own_walks = self.feeds.iter().filter(|_| !self.preloads()).map(|feed| format!("{}Next", feed.name));
        for walk in ["walk".to_string()].into_iter().chain(own_walks) {
            put!(code, "Walk {walk}");
            put!(code, "{walk}.Start({}tile)", if rotation(self.kernel).is_some() { "p, " } else { "" });
        }
        code.repeat(format!("while (walk.Next({}))", self.kernel.tile().k), |code| {
            self.top_up(code);
            code.gap();
            for Feed { name, ring, operands } in &self.feeds {
                let begins = operands[0].is_deep().then(|| format!("{name}Used == 0"));
                code.when_some(begins, |code| ring.wait(code));
            }
            for (operand, ring) in self.operands_with_rings() {
                let offset = ring.using(&self.first_stage(&operand), operand.stage_bytes());
                put!(code, "const LocalTensor<Element> {}Slab = At<Element>(l1, {offset})", operand.side.lower());
            }
            multiply(code);
            for Feed { name, ring, operands } in &self.feeds {
                let is_deep = operands[0].is_deep();
                if is_deep {
                    put!(code, "{name}Used += walk.depth");
                }
                let ends = format!("{name}Used == {} || walk.offset + walk.depth == walk.total", operands[0].depth());
                code.when_some(is_deep.then_some(ends), |code| {
                    ring.release(code);
                    put!(code, "--{name}Loaded");
                    if is_deep {
                        put!(code, "{name}Used = 0");
                    }
                });
            }
        });
    }

    /// The variable that holds how much k of a deep operand's stage has been multiplied.
    pub fn used(&self, side: Side) -> String {
        format!("{}Used", self.feeds[side.pick(0, self.feeds.len() - 1)].name)
    }

    /// The bias that came with the stage now in use.
    pub fn bias_in_use(&self) -> Option<String> {
        let (_, ring) = self.operands_with_rings().find(|(operand, _)| operand.goes_to_l0b())?;
        self.bias_stage(|first, size| ring.using(first, size))
    }

    fn top_up(&self, code: &mut Code) {
        let may_load = |Feed { name, operands, .. }: &Feed<'_>| {
            format!("{name}Loaded < {} && {name}Next.Next({})", operands[0].feed().stages, operands[0].depth())
        };
        let [a, b] = &self.feeds[..] else {
            return code
                .repeat(format!("while ({})", may_load(&self.feeds[0])), |code| self.load(code, &self.feeds[0]));
        };
        let reach = |feed: &Feed<'_>| format!("{}Loaded * {}", feed.name, feed.operands[0].depth());
        let [load_a, load_b] = [a, b].map(|feed| Code::build(|code| self.load(code, feed)));
        let stop = Code::build(|code| put!(code, "break"));
        code.comment("Loads finish in order, so the operand that would run out sooner goes first.");
        code.repeat("for (;;)", |code| {
            put!(
                code,
                "const bool aFirst = bLoaded == {} || {} <= {}",
                b.operands[0].feed().stages,
                reach(a),
                reach(b)
            );
            let otherwise = Code::build(|code| code.either(may_load(b), load_b, stop));
            code.either(format!("aFirst && {}", may_load(a)), load_a, otherwise);
        });
    }

    fn load(&self, code: &mut Code, Feed { name, ring, operands }: &Feed<'_>) {
        let (tile, walk) = if self.preloads() {
            put!(code, "const Tile& next = {name}Next.tile");
            ("next", format!("{name}Next.walk"))
        } else {
            ("tile", format!("{name}Next"))
        };
        define!(code, "k", "{tile}.firstK + {walk}.offset");
        ring.acquire(code);
        for operand in operands {
            let offset = ring.filling(&self.first_stage(operand), operand.stage_bytes());
            put!(code, "const LocalTensor<Element> {}Slab = At<Element>(l1, {offset})", operand.side.lower());
        }
        let [mut clear, mut copy] = [Code::default(), Code::default()];
        for operand in operands {
            put!(clear, "ClearL1({}Slab, {})", operand.side.lower(), operand.stage_bytes());
            self.copy_unless_held(&mut copy, operand, tile, &format!("{walk}.depth"));
            if operand.is_resident() {
                put!(clear, "heldLane = ~0ull");
            }
        }
        code.either(format!("{tile}.depth == 0"), clear, copy);
        if operands.iter().any(Operand::goes_to_l0b) {
            self.copy_bias(code, ring, tile, &walk);
        }
        ring.commit(code);
        put!(code, "++{name}Loaded");
    }

    fn copy_unless_held(&self, code: &mut Code, operand: &Operand<'_>, tile: &str, depth: &str) {
        if !operand.is_resident() {
            return self.copy(code, operand, tile, depth);
        }
        let mut lane = format!("{tile}.{}", operand.tile_members().0);
        if operand.side == Side::A && self.kernel.has_first_row() {
            lane += &format!(" + {tile}.problem.firstRow");
        }
        let mut held = vec![("heldLane", lane), ("heldK", "k".into())];
        held.extend(self.kernel.has_groups().then(|| ("heldGroup", format!("{tile}.problem.group"))));
        let differs: Vec<_> = held.iter().map(|(variable, value)| format!("{variable} != {value}")).collect();
        code.when(differs.join(" || "), |code| {
            self.copy(code, operand, tile, depth);
            held.iter().for_each(|(variable, value)| put!(code, "{variable} = {value}"));
        });
    }

    fn copy(&self, code: &mut Code, operand: &Operand<'_>, tile: &str, depth: &str) {
        let (side, (first, count)) = (operand.side, operand.tile_members());
        let (name, upper, lanes) = (side.lower(), side.upper(), format!("{tile}.{count}"));
        let corner = side.pick(format!("{tile}.{first}, k"), format!("k, {tile}.{first}"));
        let ld = format!("{tile}.problem.ld{name}");
        put!(code, "GlobalTensor<Element> {name} = Global({tile}.problem.{name} + OffsetIn{upper}({corner}, {ld}))");
        if side == Side::B && self.kernel.bypasses_l2() {
            code.when(format!("{tile}.problem.m <= {}", self.kernel.tile().m), |code| {
                put!(code, "b.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE)");
            });
        }
        let function = if self.kernel.cube_layout(side).is_fractal() { "CopyStripsToL1" } else { "CopyRowsToL1" };
        let (rows, columns) = if operand.has_contiguous_k() { (&*lanes, depth) } else { (depth, &*lanes) };
        put!(code, "{function}({name}Slab, {}, {name}, {ld}, {rows}, {columns})", operand.pitch());
    }

    /// The converting copy reads no element past the end, which a plain one would.
    fn copy_bias(&self, code: &mut Code, ring: &Ring, tile: &str, walk: &str) {
        let Finish::Fixpipe { bias: Some(index), .. } = self.kernel.finish else { return };
        let Some(stage) = self.bias_stage(|first, size| ring.filling(first, size)) else { return };
        let [problem, row, column] = ["problem", "row", "column"].map(|member| format!("{tile}.{member}"));
        let (source, _) = input_at(self.kernel, &self.kernel.spec.arguments()[index], &problem, &row, &column);
        let count = format!("{tile}.{}", Operand::left_and_right(self.kernel)[1].tile_members().1);
        code.when(format!("{walk}.first"), |code| {
            put!(code, "CopyRowsToL1({stage}, 1, Global({source}), {count}, 1, {count})");
        });
    }

    fn bias_stage(&self, offset: impl Fn(&str, &str) -> String) -> Option<String> {
        let Finish::Fixpipe { bias: Some(index), .. } = self.kernel.finish else { return None };
        let pipeline = &self.kernel.pipeline;
        let first = format!("{} * aBytes + {} * bBytes", pipeline.a.stages, pipeline.b.stages);
        let element = cpp_type(self.kernel.spec.arguments()[index].element());
        Some(format!("At<{element}>(l1, {})", offset(&first, &pipeline.footprint().l1_bias.to_string())))
    }

    fn first_stage(&self, operand: &Operand<'_>) -> String {
        operand.side.pick("0".into(), format!("{} * aBytes", self.kernel.pipeline.a.stages))
    }

    fn operands(&self) -> impl Iterator<Item = Operand<'a>> {
        self.operands_with_rings().map(|(operand, _)| operand)
    }

    fn operands_with_rings(&self) -> impl Iterator<Item = (Operand<'a>, &Ring)> {
        self.feeds.iter().flat_map(|feed| feed.operands.iter().map(|operand| (*operand, &feed.ring)))
    }

    fn preloads(&self) -> bool {
        self.kernel.spec.policy() == PolicyKind::Preload
    }
}
