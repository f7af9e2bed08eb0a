//! Races in the on-chip memories that another core of the block can write: the cube core's L1, and each UB.
//!
//! An owner's accesses are kept here as well as in `local`, which forgets those that the owner knows to have finished.

use super::local::{Entry, History, Interlock};
use super::{Clock, Remote, Touch, race};
use crate::arch::Arch;
use crate::hardware::{Pipe, Space};
use crate::instructions::Use;
use crate::report::{Checked, Problem};
use crate::stream::Topology;

/// One memory's accesses.
#[derive(Default)]
struct Accesses {
    /// By pipe, and whether it wrote.
    own: [[History; 2]; 7],
    /// Other cores only write. Each has its number and pipe.
    foreign: Vec<(usize, Pipe, History)>,
}

pub(crate) struct PeerRaces {
    topology: Topology,
    /// By the owner's number, from `first` on.
    memories: Vec<Accesses>,
    first: usize,
}

impl PeerRaces {
    /// For the cores that run together. `None` if none of them can write another's memory.
    pub fn new(arch: &Arch, topology: Topology, cores: std::ops::Range<usize>) -> Option<Self> {
        let has_paths = arch.reaches(Space::FirstUb) || arch.reaches(Space::CubeL1);
        (has_paths && topology.cubes > 0 && topology.vectors > 0).then(|| Self {
            topology,
            first: cores.start,
            memories: cores.map(|_| Accesses::default()).collect(),
        })
    }

    /// Checks an access against those that the core's own and remote clocks do not cover, and records it.
    #[inline]
    pub(super) fn access(
        &mut self,
        core: usize,
        space: Space,
        touch: Touch,
        known: &Clock,
        remote: &Remote,
    ) -> Checked {
        let owner = match space.home() {
            Some((place, _)) => self.topology.peer(core, place),
            None if matches!(space, Space::L1 | Space::Ub) => core,
            None => return Ok(()),
        };
        let Accesses { own, foreign } = &mut self.memories[owner - self.first];
        let check = |other: usize, pipe: Pipe, history: &History| {
            let finished = if other == core { known[pipe] } else { remote.clock(other)[pipe] };
            let is_itself = |earlier: &&Touch| (other, pipe, earlier.tick) == (core, touch.pipe, touch.tick);
            match history.unfinished(finished, &touch.region).filter(|earlier| !is_itself(earlier)) {
                Some(earlier) => Err(report(&self.topology, space, owner, (other, earlier), (core, &touch))),
                None => Ok(()),
            }
        };
        foreign.iter().try_for_each(|(other, pipe, history)| check(*other, *pipe, history))?;
        let entry = Entry::new(touch, Interlock::default());
        if owner == core {
            own[touch.pipe as usize][usize::from(touch.usage != Use::Read)].push(entry, 0);
            return Ok(());
        }
        for (pipe, histories) in Pipe::ALL.into_iter().zip(&*own) {
            histories.iter().try_for_each(|history| check(owner, pipe, history))?;
        }
        let index =
            foreign.iter().position(|(other, pipe, _)| (*other, *pipe) == (core, touch.pipe)).unwrap_or_else(|| {
                foreign.push((core, touch.pipe, History::default()));
                foreign.len() - 1
            });
        foreign[index].2.push(entry, 0);
        Ok(())
    }
}

#[cold]
fn report(
    topology: &Topology,
    space: Space,
    owner: usize,
    (other, earlier): (usize, &Touch),
    (core, later): (usize, &Touch),
) -> Box<Problem> {
    let mut problem = race(space, earlier, later);
    problem.message += &format!(" of {}", topology.core(owner));
    if other == core {
        return problem;
    }
    problem.sites[0].1 += &format!(", on {}", topology.core(other));
    problem.raced = None;
    if topology.core(other).kind == topology.core(core).kind {
        return problem.help("give each vector core bytes of its own, by GetSubBlockIdx()");
    }
    problem.help(format!(
        "put CrossCoreSetFlag<4, PIPE_{}>(id) after the first, and CrossCoreWaitFlag<4, PIPE_{}>(id) before the second; \
         the cube core uses id + 16 for its second vector core",
        earlier.pipe, later.pipe
    ))
}
