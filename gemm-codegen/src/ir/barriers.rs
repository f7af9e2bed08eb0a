//! Puts a barrier before each vector instruction that touches what an unfinished one wrote, or writes what it read.

use std::collections::BTreeSet;

use super::{Code, Pipe, Stmt};

/// The buffers of the instructions issued since the last barrier, on any path.
#[derive(Clone, Default, PartialEq)]
struct InFlight {
    reads: BTreeSet<String>,
    writes: BTreeSet<String>,
}

impl InFlight {
    fn merge(&mut self, other: Self) {
        self.reads.extend(other.reads);
        self.writes.extend(other.writes);
    }
}

impl Code {
    pub fn with_vector_barriers(&self) -> Code {
        self.guarded(&mut InFlight::default())
    }

    fn guarded(&self, in_flight: &mut InFlight) -> Code {
        let mut code = Code::default();
        for statement in &self.0 {
            match statement {
                Stmt::Vector { reads, writes, may_overwrite, .. } => {
                    let overwritten = writes.iter().filter(|_| *may_overwrite);
                    let after_write = reads.iter().chain(overwritten).any(|buffer| in_flight.writes.contains(buffer));
                    if after_write || writes.iter().any(|buffer| in_flight.reads.contains(buffer)) {
                        code.barrier(Pipe::V);
                        *in_flight = InFlight::default();
                    }
                    in_flight.reads.extend(reads.iter().cloned());
                    in_flight.writes.extend(writes.clone());
                    code.push(statement.clone());
                }
                Stmt::If { condition, then, otherwise } => {
                    let mut other_path = in_flight.clone();
                    code.either(condition, then.guarded(in_flight), otherwise.guarded(&mut other_path));
                    in_flight.merge(other_path);
                }
                Stmt::Loop { head, body } => code.push(Stmt::Loop { head: head.clone(), body: body.looped(in_flight) }),
                _ => code.push(statement.clone()),
            }
        }
        code
    }

    /// What one pass leaves in flight meets the next, so the set at the loop's head grows until it is stable.
    fn looped(&self, in_flight: &mut InFlight) -> Code {
        loop {
            let mut at_end = in_flight.clone();
            let body = self.guarded(&mut at_end);
            at_end.merge(in_flight.clone());
            if at_end == *in_flight {
                return body;
            }
            *in_flight = at_end;
        }
    }
}
