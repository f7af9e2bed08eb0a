//! Work for all of the host's cores. A host that refuses a thread, as under a `ulimit`, only makes it slower.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{iter, panic, thread};

use gemm_sim::Watch;

use crate::{Error, Result};

/// Fails if whoever waits for this thread's work has given up.
pub(crate) fn check_wanted() -> Result<()> {
    if Watch::is_stopped() { Err(Error::environment("the work was stopped")) } else { Ok(()) }
}

/// The results are in the order of the items. The calling thread takes its share.
pub(crate) fn map_on_all_cores<'a, T: Sync, R: Send>(items: &'a [T], one: impl Fn(&'a T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let watch = Watch::current();
    let work = || -> Vec<_> {
        let taken = iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        Watch::under(watch.clone(), || taken.map_while(|index| Some((index, one(items.get(index)?)))).collect())
    };
    let threads = thread::available_parallelism().map_or(1, usize::from).min(items.len());
    let mut results = thread::scope(|scope| {
        let others: Vec<_> =
            (1..threads).map_while(|_| thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
        let mut results = work();
        for other in others {
            results.extend(other.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
