//! The records of a launch, kept so that it can be estimated without being run again. A second run would lack the
//! values that the kernel branches on, and find its outputs changed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Ending;
use crate::CoreKind;
use crate::instructions::FILE_NAME;

/// Some millions of instructions.
const MOST_WORDS: usize = (512 << 20) / 8;

#[derive(Default)]
struct Track {
    /// The records that name files, which come first when played: cores then take their turns in another order.
    files: Vec<u64>,
    chunks: HashMap<u32, Vec<(Vec<u64>, Ending)>>,
}

#[derive(Default)]
struct Tracks {
    by_kind: [Track; 2],
    words: usize,
}

#[derive(Clone, Default)]
pub(crate) struct Tape(Arc<Mutex<Tracks>>);

#[derive(Clone)]
pub(crate) enum TapeUse {
    Record(Tape),
    Play(Tape),
}

impl Tape {
    /// False if the launch was too long to keep.
    pub fn is_whole(&self) -> bool {
        self.tracks().words <= MOST_WORDS
    }

    pub(super) fn record(&self, kind: CoreKind, core: u32, mut words: &[u64], ending: &Ending) {
        let tracks = &mut *self.tracks();
        tracks.words += words.len();
        if tracks.words > MOST_WORDS {
            return tracks.by_kind = Default::default();
        }
        let (track, mut kept) = (&mut tracks.by_kind[kind as usize], Vec::with_capacity(words.len()));
        while let Some((record, rest)) =
            words.first().and_then(|head| words.split_at_checked(1 + usize::from((head >> 8) as u8)))
        {
            if record[0] as u8 == FILE_NAME { &mut track.files } else { &mut kept }.extend(record);
            words = rest;
        }
        track.chunks.entry(core).or_default().push((kept, ending.clone()));
    }

    fn tracks(&self) -> MutexGuard<'_, Tracks> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Stands in for the process of one kind of core.
pub(crate) struct Player {
    tape: Tape,
    kind: CoreKind,
    /// The chunks that each core has had.
    played: HashMap<u32, usize>,
}

impl Player {
    pub fn new(tape: Tape, kind: CoreKind) -> Self {
        Self { tape, kind, played: HashMap::new() }
    }

    pub fn next(&mut self, core: u32, words: &mut Vec<u64>) -> Ending {
        let track = &self.tape.tracks().by_kind[self.kind as usize];
        words.clear();
        if self.played.is_empty() {
            words.extend(&track.files);
        }
        let position = self.played.entry(core).or_default();
        let Some((chunk, ending)) = track.chunks.get(&core).and_then(|chunks| chunks.get(*position)) else {
            return Ending::Finished;
        };
        *position += 1;
        words.extend(chunk);
        ending.clone()
    }
}
