//! Makes something slow and fallible once for everybody who needs it, without letting it hold them up for long.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::limits::{RESTART_PAUSE, RESTART_PAUSE_MAX, RESTARTS_AT_ONCE, START_WAIT_MIN};

pub(super) struct Attempts<T>(Arc<Mutex<State<T>>>);

struct State<T> {
    /// The last thing made, which may have gone out of date.
    made: Option<T>,
    made_at: Option<Instant>,
    running: Option<Running<T>>,
    failure: Option<Failure>,
}

#[derive(Clone)]
struct Running<T> {
    since: Instant,
    result: watch::Receiver<Option<Result<T, String>>>,
}

struct Failure {
    why: String,
    in_a_row: u32,
    pause_until: Instant,
    was_slow: bool,
}

/// Why there is nothing to be had now.
pub(super) enum Missing {
    Failed(String),
    StillRunning,
}

impl<T: Clone + Send + Sync + 'static> Attempts<T> {
    pub(super) fn new() -> Self {
        Self(Arc::new(Mutex::new(State { made: None, made_at: None, running: None, failure: None })))
    }

    pub(super) fn last(&self) -> Option<T> {
        self.0.lock().made.clone()
    }

    pub(super) fn has_made_since(&self, since: Instant) -> bool {
        self.0.lock().made_at > Some(since)
    }

    /// Puts `made` in the place of the last thing made, if `may` allows.
    pub(super) fn replace(&self, may: impl FnOnce(&T) -> bool, made: T) {
        if let Some(last) = self.0.lock().made.as_mut().filter(|last| may(last)) {
            *last = made;
        }
    }

    /// The cause of its failures has been dealt with, so the next attempt need not wait.
    #[cfg(feature = "http")]
    pub(super) fn forgive(&self) {
        self.0.lock().failure = None;
    }

    /// Whether an attempt is under way, and the last one did not fail slowly.
    pub(super) fn is_worth_waiting_for(&self) -> bool {
        let state = self.0.lock();
        state.running.is_some() && !state.failure.as_ref().is_some_and(|failure| failure.was_slow)
    }

    /// Ends when the attempt that is under way has, if there is one.
    pub(super) fn settled(&self) -> impl Future<Output = ()> + use<T> {
        let running = self.0.lock().running.clone();
        async move {
            if let Some(mut running) = running {
                let _ = running.result.wait_for(Option::is_some).await;
            }
        }
    }

    /// The last thing made if it `holds`, else the result of a new attempt, which goes on if this future is dropped.
    /// `patience` counts from the start of the attempt, so one that hangs delays its callers once, not once each.
    pub(super) async fn get<F: Future<Output = Result<T, String>> + Send + 'static>(
        &self,
        holds: impl FnOnce(&T) -> bool,
        patience: Option<Duration>,
        attempt: impl FnOnce() -> F,
    ) -> Result<T, Missing> {
        let Running { since, mut result } = {
            let mut state = self.0.lock();
            if let Some(made) = state.made.as_ref().filter(|made| holds(made)) {
                return Ok(made.clone());
            }
            let running = match (&state.running, &state.failure) {
                (Some(running), _) => running.clone(),
                (None, Some(failure)) if Instant::now() < failure.pause_until => {
                    return Err(Missing::Failed(failure.why.clone()));
                }
                (None, _) => state.running.insert(self.start(attempt())).clone(),
            };
            if let Some(failure) = state.failure.as_ref().filter(|failure| failure.was_slow && patience.is_some()) {
                return Err(Missing::Failed(failure.why.clone()));
            }
            running
        };
        let result = async { result.wait_for(Option::is_some).await.ok()?.clone() };
        let result = match patience {
            Some(patience) => timeout_at(since + patience, result).await.ok().flatten(),
            None => result.await,
        };
        result.ok_or(Missing::StillRunning)?.map_err(Missing::Failed)
    }

    fn start(&self, attempt: impl Future<Output = Result<T, String>> + Send + 'static) -> Running<T> {
        let (state, since, (sender, result)) = (self.0.clone(), Instant::now(), watch::channel(None));
        tokio::spawn(async move {
            let result = attempt.await;
            let mut state = state.lock();
            state.running = None;
            let in_a_row = state.failure.take().map_or(1, |failure| failure.in_a_row.saturating_add(1));
            match &result {
                Ok(made) => (state.made, state.made_at) = (Some(made.clone()), Some(Instant::now())),
                Err(why) => {
                    let (pause_until, was_slow) = (Instant::now() + pause(in_a_row), since.elapsed() >= START_WAIT_MIN);
                    state.failure = Some(Failure { why: why.clone(), in_a_row, pause_until, was_slow });
                }
            }
            sender.send_replace(Some(result));
        });
        Running { since, result }
    }
}

fn pause(failures: u32) -> Duration {
    let doubled = |times| RESTART_PAUSE.saturating_mul(2_u32.saturating_pow(times)).min(RESTART_PAUSE_MAX);
    failures.checked_sub(RESTARTS_AT_ONCE + 1).map_or(Duration::ZERO, doubled)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_slow_attempt_is_made_once_and_delays_its_callers_once() {
        let (attempts, made, began) = (Attempts::new(), AtomicU32::new(0), Instant::now());
        let get = |patience| {
            attempts.get(
                |_| true,
                patience,
                || {
                    let number = made.fetch_add(1, Relaxed);
                    async move {
                        sleep(Duration::from_secs(30)).await;
                        Ok(number)
                    }
                },
            )
        };
        for _ in 0..3 {
            assert!(matches!(get(Some(Duration::from_secs(8))).await, Err(Missing::StillRunning)));
        }
        assert_eq!(began.elapsed().as_secs(), 8);
        assert!(matches!(get(None).await, Ok(0)));
    }

    #[tokio::test(start_paused = true)]
    async fn failures_in_a_row_are_spaced_out() {
        let (attempts, made) = (Attempts::<()>::new(), AtomicU32::new(0));
        let get = || {
            attempts.get(
                |_| true,
                None,
                || {
                    made.fetch_add(1, Relaxed);
                    async { Err("no".into()) }
                },
            )
        };
        for _ in 0..50 {
            assert!(matches!(get().await, Err(Missing::Failed(why)) if why == "no"));
        }
        assert_eq!(made.load(Relaxed), RESTARTS_AT_ONCE + 1);
        sleep(RESTART_PAUSE).await;
        let _ = get().await;
        assert_eq!(made.load(Relaxed), RESTARTS_AT_ONCE + 2);
    }
}
