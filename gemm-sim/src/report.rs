//! What a launch tells its caller. Faults and warnings have one form; a warning does not stop the kernel.

use std::fmt;
use std::sync::Arc;

use crate::hardware::{Pipe, Space};

/// The two kinds of core in a chip.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum CoreKind {
    /// An AIC, which multiplies matrices.
    Cube,
    /// An AIV, which works element by element.
    Vector,
}

/// One core of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Core {
    pub(crate) kind: CoreKind,
    pub(crate) index: u32,
}

impl Core {
    /// Cube or vector.
    pub fn kind(&self) -> CoreKind {
        self.kind
    }

    /// What `GetBlockIdx()` returns on this core.
    pub fn index(&self) -> u32 {
        self.index
    }
}

impl fmt::Display for CoreKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cube => "cube core",
            Self::Vector => "vector core",
        })
    }
}

impl fmt::Display for Core {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.index)
    }
}

/// The rule that a kernel broke.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// Two accesses to the same bytes, at least one a write, that nothing orders.
    Race,
    /// A wait that nothing will ever end.
    Deadlock,
    /// An event set twice, or an id that is reserved.
    Event,
    /// A unit flag that Mmad and Fixpipe do not hand to each other.
    UnitFlag,
    /// A cross-core flag that overflows, or that this kernel may not use.
    CrossCore,
    /// A flag, a mode or unfinished work left behind for the next kernel.
    UncleanExit,
    /// An instruction or event that this kind of core silently drops.
    WrongCore,
    /// Data that was never written reaches GM or the scalar unit.
    Uninitialized,
    /// An access outside a memory or an allocation, or a write outside the outputs.
    OutOfBounds,
    /// An address or a length that breaks an alignment rule.
    Misaligned,
    /// A parameter outside its legal range, or too wide for its field.
    FieldRange,
    /// An element type, tensor position or mode that the instruction does not have.
    Unsupported,
    /// A 16-bit result overflows, and the kernel has not chosen between clamping and infinity.
    Overflow,
    /// A scalar read of GM that may come from a stale cache line.
    StaleRead,
    /// Something that the hardware may well have, but the simulator does not model.
    NotModelled,
    /// The kernel's scalar code crashed.
    Crash,
    /// The kernel passed its limit of instructions or of time between them.
    Endless,
    /// A queue, a `TBuf` or a `TPipe` that is used against its rules.
    Queue,
    /// One of the kernel's own assertions failed, or it called `Trap`.
    Assertion,
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Race => "race",
            Self::Deadlock => "deadlock",
            Self::Event => "misused event",
            Self::UnitFlag => "misused unit flag",
            Self::CrossCore => "misused cross-core flag",
            Self::UncleanExit => "unclean exit",
            Self::WrongCore => "wrong kind of core",
            Self::Uninitialized => "uninitialised data",
            Self::OutOfBounds => "access out of bounds",
            Self::Misaligned => "misaligned access",
            Self::FieldRange => "parameter out of range",
            Self::Unsupported => "unsupported operation",
            Self::Overflow => "undefined overflow",
            Self::StaleRead => "stale scalar read",
            Self::NotModelled => "operation not modelled",
            Self::Crash => "crash",
            Self::Endless => "endless kernel",
            Self::Queue => "misused queue",
            Self::Assertion => "failed assertion",
        })
    }
}

/// A line of a kernel's source that takes part in a fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    pub(crate) file: Arc<str>,
    pub(crate) line: u32,
    pub(crate) text: Option<String>,
    pub(crate) note: String,
}

impl SourceLine {
    /// The file, as the compiler named it.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line number, from 1.
    pub fn line(&self) -> u32 {
        self.line
    }
}

/// A broken rule: what happened, on which core, at which lines, and what would mend it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault(pub(crate) Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Details {
    pub kind: FaultKind,
    pub core: Core,
    pub message: String,
    pub lines: Vec<SourceLine>,
    pub help: Option<String>,
    pub printed: String,
}

impl Fault {
    /// The rule that was broken.
    pub fn kind(&self) -> FaultKind {
        self.0.kind
    }

    /// The core on which it was found.
    pub fn core(&self) -> Core {
        self.0.core
    }

    /// What happened, in one sentence.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The lines that take part, earlier instruction first.
    pub fn lines(&self) -> &[SourceLine] {
        &self.0.lines
    }

    /// A change that would mend it, if one is known.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// What the kernel had [printed](Report::printed) when this fault stopped it. A warning has none.
    pub fn printed(&self) -> &str {
        &self.0.printed
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}: {}", self.kind(), self.core(), self.message())?;
        for line in self.lines() {
            write!(f, "\n  {}:{}", line.file, line.line)?;
            if !line.note.is_empty() {
                write!(f, ": {}", line.note)?;
            }
            if let Some(text) = &line.text {
                write!(f, "\n      {text}")?;
            }
        }
        self.help().map_or(Ok(()), |help| write!(f, "\n  help: {help}"))
    }
}

impl std::error::Error for Fault {}

/// The outcome of a launch that ran to its end.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(crate) warnings: Vec<Fault>,
    pub(crate) printed: String,
    pub(crate) instructions: u64,
    pub(crate) multiply_adds: u64,
    pub(crate) comparisons: u64,
    pub(crate) l0: [Vec<Option<u8>>; 2],
}

impl Report {
    /// Rules that the kernel bends in ways that are known to run on silicon, once for each source line.
    pub fn warnings(&self) -> &[Fault] {
        &self.warnings
    }

    /// The text of the kernel's `printf` and `DumpTensor` calls, core by core. A core keeps its first MiB.
    pub fn printed(&self) -> &str {
        &self.printed
    }

    /// The instructions issued by all cores, flags included.
    pub fn instructions(&self) -> u64 {
        self.instructions
    }

    /// The sum of m * n * k over every Mmad.
    pub fn multiply_adds(&self) -> u64 {
        self.multiply_adds
    }

    /// How many regions of GM the checks compared: their cost, for tests that must not time it.
    #[doc(hidden)]
    pub fn comparisons(&self) -> u64 {
        self.comparisons
    }

    /// L0A and L0B as the kernel left them, with `None` for a dirty byte, if the launch asked for them.
    #[doc(hidden)]
    pub fn l0(&self) -> &[Vec<Option<u8>>; 2] {
        &self.l0
    }
}

/// A source line, by its file's number in the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub file: u32,
    pub line: u32,
}

/// A fault before its core and its file names are filled in.
#[derive(Debug)]
pub(crate) struct Problem {
    pub kind: FaultKind,
    pub message: String,
    pub sites: Vec<(Site, String)>,
    pub help: Option<String>,
    pub raced: Option<Raced>,
}

/// Where two pipes of one core race.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Raced {
    pub space: Space,
    /// Where the earlier and the later access start.
    pub starts: [u64; 2],
    pub earlier: Pipe,
    pub later: Pipe,
}

pub(crate) type Checked<T = ()> = Result<T, Box<Problem>>;

impl FaultKind {
    #[cold]
    pub(crate) fn because(self, message: impl Into<String>) -> Box<Problem> {
        Box::new(Problem { kind: self, message: message.into(), sites: Vec::new(), help: None, raced: None })
    }
}

impl Problem {
    pub fn at(self: Box<Self>, site: Site) -> Box<Self> {
        self.noting(site, "")
    }

    pub fn noting(mut self: Box<Self>, site: Site, note: impl Into<String>) -> Box<Self> {
        self.sites.push((site, note.into()));
        self
    }

    pub fn help(mut self: Box<Self>, help: impl Into<String>) -> Box<Self> {
        self.help = Some(help.into());
        self
    }
}
