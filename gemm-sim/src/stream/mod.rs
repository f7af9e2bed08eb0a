//! Each core's decoded instructions, in program order and on demand. Values, hazards and time all consume this.
//!
//! Cores may be pulled in any interleaving. Each one that has started and not ended holds a chunk of at most 64 KiB.

mod bounds;
mod memo;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use bounds::Bounds;
use memo::Memo;

use crate::arch::Arch;
use crate::host::{Ending, Process};
use crate::instructions::{self, Arguments, CrossMode, FILE_NAME, Instruction, OPCODES, Registers};
use crate::memory::Extents;
use crate::report::{Checked, Details, Problem, Site};
use crate::{Core, CoreKind, Error, Fault, FaultKind, Launch, Program, SourceLine};

/// The block count is a 16-bit field of the launch.
const MOST_BLOCKS: u32 = 65_535;

/// The cores of a launch, numbered block by block with each block's cube core first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Topology {
    pub blocks: usize,
    /// The blocks that the chip can run at one time.
    pub resident_blocks: usize,
    /// The cores of each kind in a block.
    pub cubes: usize,
    pub vectors: usize,
}

impl Topology {
    pub fn cores_per_block(&self) -> usize {
        self.cubes + self.vectors
    }

    pub fn cores(&self) -> usize {
        self.blocks * self.cores_per_block()
    }

    pub fn core(&self, number: usize) -> Core {
        let (block, within) = (number / self.cores_per_block(), number % self.cores_per_block());
        match within.checked_sub(self.cubes) {
            None => Core { kind: CoreKind::Cube, index: block as u32 },
            Some(vector) => Core { kind: CoreKind::Vector, index: (block * self.vectors + vector) as u32 },
        }
    }

    /// The core that has this place in the block of core `number`.
    pub fn peer(&self, number: usize, place: usize) -> usize {
        number - number % self.cores_per_block() + place
    }

    fn members(&self, block: usize, kind: CoreKind) -> Range<usize> {
        let first = block * self.cores_per_block();
        match kind {
            CoreKind::Cube => first..first + self.cubes,
            CoreKind::Vector => first + self.cubes..first + self.cores_per_block(),
        }
    }

    /// For a cross-core Set by core `number`: the cores that must all set, and those whose counter then goes up.
    pub fn parties(&self, number: usize, mode: CrossMode) -> (Vec<usize>, Vec<usize>) {
        let (block, kind) = (number / self.cores_per_block(), self.core(number).kind);
        let setters: Vec<usize> = match mode {
            CrossMode::AllOfKind => (0..self.blocks).flat_map(|block| self.members(block, kind)).collect(),
            CrossMode::VectorPair | CrossMode::OtherKind => self.members(block, kind).collect(),
            CrossMode::Single(_) => vec![number],
        };
        let waiters = match (mode, kind) {
            (CrossMode::OtherKind, CoreKind::Cube) => self.members(block, CoreKind::Vector).collect(),
            (CrossMode::Single(vector), CoreKind::Cube) => vec![number + 1 + usize::from(vector)],
            (CrossMode::OtherKind | CrossMode::Single(_), CoreKind::Vector) => {
                self.members(block, CoreKind::Cube).collect()
            }
            _ => setters.clone(),
        };
        (setters, waiters)
    }
}

/// The process that runs one kind of core, and the launch's numbers for the files that it has named.
struct Child {
    process: Process,
    files: Vec<u32>,
}

struct Cursor {
    core: Core,
    words: Vec<u64>,
    position: usize,
    ending: Ending,
    /// `None` while the core waits for a value from UB.
    answer: Option<u64>,
    last_site: Option<Site>,
    registers: Registers,
}

pub(crate) struct Streams {
    program: Program,
    arch: &'static Arch,
    topology: Topology,
    bounds: Bounds,
    children: [Option<Child>; 2],
    cursors: Vec<Cursor>,
    memo: Memo,
    files: Vec<Arc<str>>,
    issued: u64,
    limit: u64,
    warned: HashSet<(FaultKind, Option<Site>)>,
    warnings: Vec<Fault>,
}

impl Streams {
    /// Checks the launch's arguments and starts its processes.
    pub fn open(launch: &Launch<'_>) -> Result<Self, Error> {
        Self::with_extents(launch, launch.memory.extents())
    }

    /// The same, with the allocations that the kernel may use.
    pub fn with_extents(launch: &Launch<'_>, extents: Extents) -> Result<Self, Error> {
        let (built_for, soc) = (launch.program.architecture(), launch.soc);
        if built_for != soc.architecture() {
            let message = format!("the kernel was compiled for {built_for}, but a {soc} is {}", soc.architecture());
            return Err(Error::InvalidArgument(message));
        }
        let (expected, given) = (launch.program.parameters().len(), launch.slots.len());
        if expected != given {
            let message = format!("the kernel's entry has {expected} parameters, but the launch passes {given}");
            return Err(Error::InvalidArgument(message));
        }
        if !(1..=MOST_BLOCKS).contains(&launch.blocks) {
            let message = format!("a launch needs 1 to {MOST_BLOCKS} blocks, not {}", launch.blocks);
            return Err(Error::InvalidArgument(message));
        }
        let count = |kind| launch.program.kernel_type().cores_per_block(kind) as usize;
        let (cubes, vectors) = (count(CoreKind::Cube), count(CoreKind::Vector));
        let resident = if cubes > 0 { launch.soc.cube_cores() } else { launch.soc.vector_cores() };
        let topology = Topology { blocks: launch.blocks as usize, resident_blocks: resident as usize, cubes, vectors };
        let child = |kind| -> Result<_, Error> {
            (count(kind) > 0)
                .then(|| Ok(Child { process: Process::spawn(launch, &extents, kind)?, files: Vec::new() }))
                .transpose()
        };
        let cursor = |number| Cursor {
            core: topology.core(number),
            words: Vec::new(),
            position: 0,
            ending: Ending::Paused,
            answer: Some(0),
            last_site: None,
            registers: Registers::new(launch.has_sync_address),
        };
        Ok(Self {
            program: launch.program.clone(),
            arch: launch.soc.arch(),
            topology,
            children: [child(CoreKind::Cube)?, child(CoreKind::Vector)?],
            bounds: Bounds::new(launch, extents),
            cursors: (0..topology.cores()).map(cursor).collect(),
            memo: Memo::new(),
            files: Vec::new(),
            issued: 0,
            limit: launch.instruction_limit,
            warned: HashSet::new(),
            warnings: Vec::new(),
        })
    }

    pub fn topology(&self) -> Topology {
        self.topology
    }

    pub fn extents(&self) -> &Extents {
        &self.bounds.extents
    }

    /// The outputs that bounds checks have looked at so far.
    pub fn compared(&self) -> u64 {
        self.bounds.compared()
    }

    /// The records of all cores so far.
    pub fn issued(&self) -> u64 {
        self.issued
    }

    /// The next instruction of a core, or `None` once it has ended.
    #[inline]
    pub fn next(&mut self, core: usize) -> Result<Option<Instruction>, Fault> {
        self.lend(core).map(Option::<&_>::copied)
    }

    /// As [`next`](Self::next), without the copy.
    #[inline]
    pub fn lend(&mut self, core: usize) -> Result<Option<&Instruction>, Fault> {
        let cursor = &mut self.cursors[core];
        if let Some(&head) = cursor.words.get(cursor.position)
            && let Some(record) = cursor.words[cursor.position..].get(..1 + usize::from((head >> 8) as u8))
            && let Some(index) = self.memo.find(record, cursor.registers.modes(cursor.core.kind))
            && self.issued < self.limit
        {
            let instruction = self.memo.get(index);
            cursor.position += record.len();
            cursor.last_site = Some(instruction.site);
            self.issued += 1;
            return Ok(Some(instruction));
        }
        let index = self.advance(core).map_err(|problem| self.fault(core, *problem))?;
        Ok(index.map(|index| self.memo.get(index)))
    }

    /// Gives a core the value that its last instruction, a scalar read of UB, found.
    pub fn answer(&mut self, core: usize, bits: u64) {
        self.cursors[core].answer = Some(bits);
    }

    /// Decodes a core's next instruction into the memo.
    #[inline(never)]
    fn advance(&mut self, core: usize) -> Checked<Option<usize>> {
        loop {
            let cursor = &mut self.cursors[core];
            let Some(&head) = cursor.words.get(cursor.position) else {
                if self.refill(core)? {
                    continue;
                }
                return Ok(None);
            };
            let arguments = cursor.position + 1..cursor.position + 1 + usize::from((head >> 8) as u8);
            let record = cursor.position..arguments.end;
            cursor.position = arguments.end;
            let child = self.children[cursor.core.kind as usize].as_ref();
            let file = child.and_then(|child| child.files.get(usize::from((head >> 16) as u16)));
            let opcode = OPCODES.get(usize::from(head as u8));
            let (Some(&(name, decode)), Some(words), Some(&file)) = (opcode, cursor.words.get(arguments), file) else {
                return Err(FaultKind::Crash.because("the kernel has overwritten the simulator's records"));
            };
            if head as u8 == FILE_NAME {
                continue;
            }
            let site = Site { file, line: (head >> 32) as u32 };
            cursor.last_site = Some(site);
            self.issued += 1;
            if self.issued > self.limit {
                let message = format!("the launch is still running after {} instructions, its limit", self.limit);
                return Err(FaultKind::Endless.because(message).at(site));
            }
            let mut args = Arguments {
                words: words.iter(),
                name,
                site,
                arch: self.arch,
                kind: cursor.core.kind,
                index: cursor.core.index,
                registers: &mut cursor.registers,
                mixed: self.program.kernel_type().is_mixed(),
                topology: &self.topology,
                warning: None,
            };
            let (decoded, warning) = (decode(&mut args).map_err(|problem| problem.at(site))?, args.warning);
            if decoded.as_ref().is_some_and(|(_, op)| op.answers()) {
                cursor.answer = None;
            }
            if let Some(warning) = warning {
                self.warn(core, *warning.at(site));
            }
            if let Some((pipe, op)) = decoded {
                self.bounds.check(&op).map_err(|problem| problem.at(site))?;
                if let Some(warning) = self.cursors[core].registers.library.overrun(&op) {
                    self.warn(core, *warning.at(site));
                }
                let cursor = &self.cursors[core];
                let modes = cursor.registers.modes(cursor.core.kind);
                return Ok(Some(self.memo.insert(&cursor.words[record], modes, Instruction { pipe, site, op })));
            }
        }
    }

    /// Fetches a core's next chunk, unless the core has ended.
    fn refill(&mut self, core: usize) -> Checked<bool> {
        let cursor = &mut self.cursors[core];
        let (Ending::Paused, Some(child)) = (&cursor.ending, &mut self.children[cursor.core.kind as usize]) else {
            cursor.words = Vec::new();
            return cursor.registers.finish().map(|()| false);
        };
        let Some(answer) = cursor.answer.or((!child.process.needs_answers()).then_some(0)) else {
            let message = "the kernel's scalar code needs a value from UB, or one that it has stored, but this run computes no values";
            return Err(cursor.last_site.into_iter().fold(FaultKind::NotModelled.because(message), Problem::at));
        };
        cursor.ending = child.process.resume(cursor.core.index, answer, &mut cursor.words);
        cursor.position = 0;
        let last = register_files(&cursor.words, child, &mut self.files).or(cursor.last_site);
        if let Ending::Failed(kind, message) = &cursor.ending {
            // The process is gone, so this is reported before any other core can ask it for more.
            let note = |problem: Box<Problem>, site| problem.noting(site, "the last instruction before that");
            return Err(last.into_iter().fold(kind.because(message), note));
        }
        Ok(true)
    }

    /// What the cores have printed so far, one after the other.
    pub fn printed(&self) -> String {
        self.cursors.iter().map(|cursor| cursor.registers.library.printed.as_str()).collect()
    }

    /// Completes a problem that stops the launch.
    pub fn fault(&self, core: usize, problem: Problem) -> Fault {
        let mut fault = self.describe(core, problem);
        fault.0.printed = self.printed();
        fault
    }

    fn describe(&self, core: usize, problem: Problem) -> Fault {
        let line = |(site, note): (Site, String)| {
            let file = self.files[site.file as usize].clone();
            SourceLine { text: self.program.source_line(&file, site.line), file, line: site.line, note }
        };
        let Problem { kind, message, sites, help, raced } = problem;
        let advice = raced.and_then(|raced| self.cursors[core].registers.library.advice(&raced));
        let help = advice.or(help);
        let lines = sites.into_iter().map(line).collect();
        Fault(Box::new(Details { kind, core: self.topology.core(core), message, lines, help, printed: String::new() }))
    }

    /// Keeps a warning, unless its line already has one of its kind.
    pub fn warn(&mut self, core: usize, problem: Problem) {
        if self.warned.insert((problem.kind, problem.sites.last().map(|&(site, _)| site))) {
            self.warnings.push(self.describe(core, problem));
        }
    }

    pub fn into_warnings(self) -> Vec<Fault> {
        self.warnings
    }
}

/// Takes note of the files that a chunk names, since another core's chunk may refer to them before this one is
/// decoded. Returns the line of the chunk's last record.
fn register_files(mut words: &[u64], child: &mut Child, files: &mut Vec<Arc<str>>) -> Option<Site> {
    let mut last = None;
    while let Some((&head, rest)) = words.split_first() {
        let (arguments, rest) = rest.split_at_checked(usize::from((head >> 8) as u8))?;
        if head as u8 == FILE_NAME {
            let name = instructions::text(arguments);
            let known = files.iter().position(|file| **file == name);
            child.files.push(known.unwrap_or(files.len()) as u32);
            files.extend(known.is_none().then(|| name.into()));
        }
        (last, words) = (Some(head), rest);
    }
    let head = last?;
    Some(Site { file: *child.files.get(usize::from((head >> 16) as u16))?, line: (head >> 32) as u32 })
}
