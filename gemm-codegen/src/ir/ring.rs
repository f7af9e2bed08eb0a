//! Rings of buffers between a producer and a consumer.
//!
//! The producer acquires a stage, fills it and commits it; the consumer waits for it, uses it and releases it. Each
//! stage has its own flag in each direction, so every wait provably comes before the next set of that flag. Priming
//! releases all stages and draining takes them back, which keeps the flags balanced on a core that has no work.

use std::collections::BTreeMap;

use super::{Code, Pipe};

/// Hands out the event ids of one core. A ring uses the same ids in both directions.
pub(crate) struct EventIds {
    available: u32,
    taken: BTreeMap<(Pipe, Pipe), u32>,
}

impl EventIds {
    pub fn new(available: u32) -> Self {
        Self { available, taken: BTreeMap::new() }
    }

    fn take(&mut self, producer: Pipe, consumer: Pipe, count: u32) -> u32 {
        let taken = self.taken.entry((producer.min(consumer), producer.max(consumer))).or_default();
        *taken += count;
        assert!(*taken <= self.available, "the validator admitted more {producer}_{consumer} events than exist");
        *taken - count
    }
}

#[derive(Clone, Copy)]
enum Sync {
    Events {
        first_id: u32,
    },
    /// Mmad and Fixpipe wait for each other fractal by fractal, so the steps print nothing.
    UnitFlag,
    /// Between a cube core and its two vector cores. One id a stage keeps every counter at 1 or less.
    CrossCore {
        ready: u32,
        free: u32,
    },
}

#[derive(Clone)]
pub(crate) struct Ring {
    stages: u32,
    producer: Pipe,
    consumer: Pipe,
    sync: Sync,
    /// The variables that hold each side's stage. They are one where the two sides move in step.
    filling: String,
    using: String,
    /// What the variables are members of, such as `state.`.
    scope: &'static str,
    /// Whether a stage may be filled a second time. If not, nothing need be released.
    reused: bool,
}

impl Ring {
    pub fn new(name: &str, stages: u32, producer: Pipe, consumer: Pipe, ids: &mut EventIds) -> Self {
        let first_id = ids.take(producer, consumer, stages);
        Self::with_sync(name, stages, producer, consumer, Sync::Events { first_id })
    }

    pub fn unit_flag() -> Self {
        Self::with_sync("l0c", 1, Pipe::M, Pipe::Fix, Sync::UnitFlag)
    }

    /// Takes the cross-core ids from 0 to below twice `stages`.
    pub fn cube_to_vector(name: &str, stages: u32) -> Self {
        Self::with_sync(name, stages, Pipe::Fix, Pipe::Mte2, Sync::CrossCore { ready: 0, free: stages })
    }

    fn with_sync(name: &str, stages: u32, producer: Pipe, consumer: Pipe, sync: Sync) -> Self {
        let stage = format!("{name}Stage");
        Self { stages, producer, consumer, sync, filling: stage.clone(), using: stage, scope: "", reused: true }
    }

    /// Lets the producer run ahead in program order, with a stage of its own.
    pub fn running_ahead(self) -> Self {
        Self { filling: self.filling.replace("Stage", "Filling"), ..self }
    }

    pub fn reused(self, reused: bool) -> Self {
        Self { reused, ..self }
    }

    pub fn kept_in(self, scope: &'static str) -> Self {
        Self { scope, ..self }
    }

    /// The variables that must start at 0.
    pub fn variables(&self) -> Vec<&str> {
        match self.stages {
            1 => vec![],
            _ if self.filling == self.using => vec![&self.using],
            _ => vec![&self.filling, &self.using],
        }
    }

    pub fn declare(&self, code: &mut Code) {
        for variable in self.variables() {
            put!(code, "uint32_t {variable} = 0");
        }
    }

    /// The offset of the producer's buffer, given that of the first and their size.
    pub fn filling(&self, first: &str, size: &str) -> String {
        self.offset(&self.filling, first, size)
    }

    /// The offset of the consumer's buffer.
    pub fn using(&self, first: &str, size: &str) -> String {
        self.offset(&self.using, first, size)
    }

    pub fn prime(&self, code: &mut Code) {
        (0..self.stages).for_each(|stage| self.signal(code, Flow::Back, Stage::Fixed(stage)));
    }

    pub fn acquire(&self, code: &mut Code) {
        self.expect(code, Flow::Back, Stage::Variable(&self.filling));
    }

    pub fn commit(&self, code: &mut Code) {
        self.signal(code, Flow::Forward, Stage::Variable(&self.filling));
        if self.filling != self.using || matches!(self.sync, Sync::CrossCore { .. }) {
            self.advance(code, &self.filling);
        }
    }

    pub fn wait(&self, code: &mut Code) {
        self.expect(code, Flow::Forward, Stage::Variable(&self.using));
    }

    /// Commits and waits, where one core does both at once.
    pub fn pass(&self, code: &mut Code) {
        self.commit(code);
        self.wait(code);
    }

    pub fn release(&self, code: &mut Code) {
        self.signal(code, Flow::Back, Stage::Variable(&self.using));
        self.advance(code, &self.using);
    }

    pub fn drain(&self, code: &mut Code) {
        (0..self.stages).for_each(|stage| self.expect(code, Flow::Back, Stage::Fixed(stage)));
    }

    fn offset(&self, variable: &str, first: &str, size: &str) -> String {
        match (self.stages, first) {
            (1, _) => first.into(),
            (_, "0") => format!("{}{variable} * {size}", self.scope),
            _ => format!("{first} + {}{variable} * {size}", self.scope),
        }
    }

    fn advance(&self, code: &mut Code, variable: &str) {
        let Self { scope, stages, .. } = self;
        match stages {
            1 => {}
            2 => put!(code, "{scope}{variable} ^= 1"),
            _ => put!(code, "{scope}{variable} = ({scope}{variable} + 1) % {stages}"),
        }
    }

    fn signal(&self, code: &mut Code, flow: Flow, stage: Stage<'_>) {
        let (from, to, id) = self.flag(flow, stage);
        match self.sync {
            _ if matches!(flow, Flow::Back) && !self.reused => {}
            Sync::Events { .. } => put!(code, "SetFlag<HardEvent::{from}_{to}>({id})"),
            Sync::CrossCore { .. } => put!(code, "CrossCoreSetFlag<2, PIPE_{from}>({id})"),
            Sync::UnitFlag => {}
        }
    }

    fn expect(&self, code: &mut Code, flow: Flow, stage: Stage<'_>) {
        let (from, to, id) = self.flag(flow, stage);
        match self.sync {
            _ if matches!(flow, Flow::Back) && !self.reused => {}
            Sync::Events { .. } => put!(code, "WaitFlag<HardEvent::{from}_{to}>({id})"),
            Sync::CrossCore { .. } => put!(code, "CrossCoreWaitFlag({id})"),
            Sync::UnitFlag => {}
        }
    }

    fn flag(&self, flow: Flow, stage: Stage<'_>) -> (Pipe, Pipe, String) {
        let first = match (self.sync, flow) {
            (Sync::Events { first_id }, _) => first_id,
            (Sync::CrossCore { ready, .. }, Flow::Forward) => ready,
            (Sync::CrossCore { free, .. }, Flow::Back) => free,
            (Sync::UnitFlag, _) => 0,
        };
        let id = match stage {
            Stage::Fixed(stage) => (first + stage).to_string(),
            Stage::Variable(_) if self.stages == 1 => first.to_string(),
            Stage::Variable(variable) if first == 0 => format!("{}{variable}", self.scope),
            Stage::Variable(variable) => format!("{first} + {}{variable}", self.scope),
        };
        match flow {
            Flow::Forward => (self.producer, self.consumer, id),
            Flow::Back => (self.consumer, self.producer, id),
        }
    }
}

#[derive(Clone, Copy)]
enum Flow {
    Forward,
    Back,
}

#[derive(Clone, Copy)]
enum Stage<'a> {
    Fixed(u32),
    Variable(&'a str),
}
