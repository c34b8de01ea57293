//! Spreads work on files over the cores, with results in the order of the input.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

use crate::limits::THREADS_MAX;
use crate::progress::Progress;

/// Applies `work` to each item. Each thread has its own scratch `S`, which must not affect results.
pub(crate) fn map<T: Sync, S: Default, R: Send>(
    stage: &str,
    progress: &Progress,
    items: &[T],
    work: impl Fn(&mut S, &T) -> R + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let drain = || {
        let (mut scratch, mut results) = (S::default(), Vec::new());
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return results };
            progress.report(stage, index, Some(items.len()));
            results.push((index, work(&mut scratch, item)));
        }
    };
    let threads = thread::available_parallelism().map_or(1, usize::from).min(THREADS_MAX).min(items.len());
    let mut results = thread::scope(|scope| {
        // A thread that the system refuses leaves its share to the others.
        let others: Vec<_> =
            (1..threads).filter_map(|_| thread::Builder::new().spawn_scoped(scope, drain).ok()).collect();
        let mut results = drain();
        for other in others {
            results.extend(other.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
        results
    });
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
