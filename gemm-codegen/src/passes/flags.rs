//! Turns ring steps into flags. A ring's two pipes, and its two cores, are those that write and read its memory.
//!
//! Each stage has its own flag in each direction, so every wait provably comes before the next set of that flag. Priming
//! releases all stages and draining takes them back, which keeps the flags balanced on a core that has no work.

use std::collections::BTreeMap;

use gemm_dsl::internal::Number;

use super::effects::accesses_in;
use crate::ir::{
    Block, Core, End, Flag, Function, Index, Item, Kernel, Kind, Node, Object, Pipe, Reach, Record, Ring, RingId, Role,
    Step, Sync, Value,
};
use crate::target::Target;

/// A ring that is in use, with its flags.
struct Link {
    ring: Ring,
    producer: (Core, Pipe),
    consumer: (Core, Pipe),
    /// The first stage's id for a commit, and for a release.
    ready: u64,
    free: u64,
    /// The id of a barrier among all vector cores.
    barrier: u64,
    /// Whether the producer has a stage of its own on the consumer's core.
    runs_ahead: bool,
}

pub(super) fn place(kernel: &mut Kernel, target: &dyn Target) {
    let links = links(kernel, target);
    let stages = |core| -> Vec<String> { links.values().flat_map(|link| link.variables(core)).collect() };
    kernel.rewrite_programs(|kernel, function| {
        let Some(core) = function.core() else { return };
        let variables = stages(core);
        function.body.rewrite(&mut |node, code| match node {
            Node::Step(ring, step) => links[&ring].step(code, step),
            Node::Select(..) => {}
            Node::Call(mut call) => {
                let is_part = kernel.function(&call.function).is_some_and(|callee| callee.role == Role::Part(core));
                call.arguments
                    .extend((is_part && !variables.is_empty()).then(|| Value::from(Object::named(Ring::STAGES))));
                code.call(call);
            }
            node => code.push(node),
        });
        if function.role == Role::Main(core) {
            open_and_close(function, core, &links, &variables);
        } else if !variables.is_empty() {
            function.changes(Ring::STAGES, Kind::Record(record_name(core)));
        }
    });
    for core in [Core::Cube, Core::Vector] {
        let is_program = |item: &Item| matches!(item, Item::Function(function) if function.core() == Some(core));
        let mut record = Record::new("The stage that each ring is at.", record_name(core));
        record.members(Kind::Narrow, stages(core).iter().map(String::as_str));
        if let Some(position) = kernel.items.iter().position(is_program).filter(|_| !record.fields.is_empty()) {
            kernel.items.insert(position, Item::Record(record));
        }
    }
}

fn record_name(core: Core) -> &'static str {
    match core {
        Core::Cube => "CubeStages",
        Core::Vector => "VectorStages",
    }
}

fn open_and_close(program: &mut Function, core: Core, links: &BTreeMap<RingId, Link>, variables: &[String]) {
    let mut code = Block::default();
    if !variables.is_empty() {
        let stages = code.object(Ring::STAGES, record_name(core));
        variables.iter().for_each(|variable| code.set(stages.index(variable), 0));
    }
    let every_stage = |code: &mut Block, comment, end: fn(&Link) -> Core, sync: fn(Flag) -> Sync| {
        let flags = Block::build(|code| {
            links.values().filter(|link| end(link) == core).for_each(|link| link.for_every_stage(code, sync));
        });
        code.comment(if flags.0.is_empty() { "" } else { comment });
        code.append(flags);
    };
    every_stage(&mut code, "Every buffer starts free.", |link| link.consumer.0, Sync::Signal);
    code.append(std::mem::take(&mut program.body));
    every_stage(&mut code, "No flag may be left set for the next kernel.", |link| link.producer.0, Sync::Await);
    code.push(Node::Sync(Sync::Barrier(None)));
    program.body = code;
}

fn links(kernel: &Kernel, target: &dyn Target) -> BTreeMap<RingId, Link> {
    let (mut ends, mut running_ahead) = (BTreeMap::<_, [Option<(Core, Pipe)>; 2]>::new(), Vec::new());
    for program in kernel.functions() {
        let Role::Main(core) = program.role else { continue };
        for access in accesses_in(kernel, &program.body) {
            // Either pipe may work on a stage in place.
            if access.is_in_place(kernel) {
                continue;
            }
            let (here, ends) = ((core, target.pipe(kernel, access.operation)), ends.entry(access.ring).or_default());
            if ends[0] == Some(here) {
                continue;
            }
            let end = ends[usize::from(!access.writes)].get_or_insert(here);
            assert_eq!(*end, here, "one pipe fills the ring `{}`, and one uses it", kernel[access.ring].name);
        }
    }
    for function in kernel.functions() {
        function.body.visit(&mut |node| {
            running_ahead.extend(if let Node::Select(ring, End::Producer) = node { Some(*ring) } else { None })
        });
    }
    let mut ids = Ids { target, taken: BTreeMap::new() };
    let barrier = ids.take(None, 1);
    let links = ends.into_iter().map(|(id, ends)| {
        let ring = kernel[id];
        let [producer, consumer] = ends.map(|end| end.expect("what a ring holds is both written and read"));
        let flags = if ring.counted { 1 } else { ring.stages };
        let (ready, free) = if producer.0 == consumer.0 {
            // The two directions have ids of their own, so a ring uses the same in both.
            let pair = (producer.min(consumer), producer.max(consumer));
            let first = ids.take(Some(pair), if !ring.has_flags() || ring.among_all_blocks { 0 } else { flags });
            (first, first)
        } else {
            (ids.take(None, flags), ids.take(None, if ring.reused { flags } else { 0 }))
        };
        (id, Link { ring, producer, consumer, ready, free, barrier, runs_ahead: running_ahead.contains(&id) })
    });
    links.collect()
}

type PipePair = ((Core, Pipe), (Core, Pipe));

/// Hands out the ids between two pipes of a core, or under `None` those between cores.
struct Ids<'a> {
    target: &'a dyn Target,
    taken: BTreeMap<Option<PipePair>, u64>,
}

impl Ids<'_> {
    fn take(&mut self, pair: Option<PipePair>, count: u64) -> u64 {
        let taken = self.taken.entry(pair).or_default();
        *taken += count;
        let reach = if pair.is_some() { Reach::Core } else { Reach::Block };
        assert!(*taken <= self.target.flag_ids(reach), "the validator admitted more flags than exist for {pair:?}");
        *taken - count
    }
}

impl Link {
    fn crosses_cores(&self) -> bool {
        self.producer.0 != self.consumer.0
    }

    fn producer_end(&self) -> End {
        if self.runs_ahead { End::Producer } else { End::Consumer }
    }

    /// The members of a core's record of stages.
    fn variables(&self, core: Core) -> Vec<String> {
        let ends = [(self.producer.0, self.producer_end()), (self.consumer.0, End::Consumer)];
        let mut names: Vec<_> =
            ends.iter().filter(|end| end.0 == core).filter_map(|end| self.ring.variable(end.1)).collect();
        names.dedup();
        names
    }

    /// Signals or awaits the release of each.
    fn for_every_stage(&self, code: &mut Block, sync: fn(Flag) -> Sync) {
        let release = |code: &mut Block, stage| code.0.extend(self.back(stage).map(sync).map(Node::Sync));
        match self.ring.in_use.filter(|_| self.ring.counted) {
            Some(in_use) => code.count("stage", in_use, release),
            None => (0..self.ring.stages).for_each(|stage| release(code, stage.into())),
        }
    }

    fn step(&self, code: &mut Block, step: Step) {
        // Vector cores that hand their results to each other need only meet, which a commit does.
        if self.ring.among_all_blocks && !self.crosses_cores() {
            return self.meet(code, self.producer);
        }
        let (filling, using) = (self.ring.stage_at(self.producer_end()), self.ring.stage());
        let sync = |code: &mut Block, sync: fn(Flag) -> Sync, flag: Option<Flag>| {
            code.0.extend(flag.map(sync).map(Node::Sync))
        };
        match step {
            Step::Acquire => sync(code, Sync::Await, self.back(filling)),
            Step::Commit => {
                self.meet(code, self.producer);
                sync(code, Sync::Signal, self.forward(filling));
                if self.runs_ahead || self.crosses_cores() {
                    self.advance(code, filling);
                }
            }
            Step::Wait => {
                sync(code, Sync::Await, self.forward(using));
                self.meet(code, self.consumer);
                // No core knows when the others have finished a stage until they meet again.
                if self.ring.among_all_blocks && self.ring.reused {
                    code.comment(
                        "Past the barrier all of this stage is written, and all of the last one has been read.",
                    );
                    self.step(code, Step::Release);
                }
            }
            Step::Release => {
                sync(code, Sync::Signal, self.back(using));
                self.advance(code, using);
            }
        }
    }

    /// Flags reach across a block only, so a ring among all blocks also holds its vector cores until all have come.
    fn meet(&self, code: &mut Block, (core, pipe): (Core, Pipe)) {
        if self.ring.among_all_blocks && core == Core::Vector {
            let flag = Flag { reach: Reach::Launch, from: pipe, to: pipe, id: self.barrier.into() };
            code.0.extend([Sync::Signal(flag), Sync::Await(flag)].map(Node::Sync));
        }
    }

    fn advance(&self, code: &mut Block, stage: Index) {
        match self.ring.stages {
            1 => {}
            _ if let Some(in_use) = self.ring.in_use => {
                code.set(stage, Index::select((stage + 1).equals(in_use), 0, stage + 1))
            }
            2 => code.set(stage, 1 - stage),
            stages => code.set(stage, (stage + 1) % stages),
        }
    }

    fn forward(&self, stage: Index) -> Option<Flag> {
        self.flag(self.producer.1, self.consumer.1, self.ready + self.flag_of(stage))
    }

    fn back(&self, stage: Index) -> Option<Flag> {
        self.flag(self.consumer.1, self.producer.1, self.free + self.flag_of(stage)).filter(|_| self.ring.reused)
    }

    fn flag_of(&self, stage: Index) -> Index {
        if self.ring.counted { 0.into() } else { stage }
    }

    fn flag(&self, from: Pipe, to: Pipe, id: Index) -> Option<Flag> {
        let across = if self.ring.among_all_blocks { Reach::WholeBlock } else { Reach::Block };
        let reach = if self.crosses_cores() { across } else { Reach::Core };
        self.ring.has_flags().then_some(Flag { reach, from, to, id })
    }
}
