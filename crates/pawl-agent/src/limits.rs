//! Every bound on a run.

use std::time::Duration;

pub(crate) const ROUNDS_DEFAULT: u32 = 8;
pub(crate) const TOKENS_DEFAULT: u64 = 500_000;
pub(crate) const REPLY_TOKENS_DEFAULT: u32 = 4096;
pub(crate) const TIME_DEFAULT: Duration = Duration::from_secs(600);
pub(crate) const PROPOSALS_DEFAULT: usize = 10;

pub(crate) const TASK_BYTES_MAX: usize = 1 << 20;
pub(crate) const ID_BYTES_MAX: usize = 64;
/// Leaves room in a key for the step's name.
pub(crate) const RUN_NAME_BYTES_MAX: usize = 256;
/// 60 bits: a made name that met an old one would resume that run.
pub(crate) const RUN_NAME_RANDOM_CHARS: usize = 12;
/// How many of a run's newest actions are searched for one that it did not live to record.
pub(crate) const ORPHANS_SOUGHT_MAX: usize = 64;
/// The calls of one reply that are looked at. Later ones are refused.
pub(crate) const CALLS_PER_REPLY_MAX: usize = 32;
/// How much of one result a model is shown.
pub(crate) const RESULT_BYTES_MAX: usize = 64 << 10;
/// How much of one value a line of narration or an error quotes.
pub(crate) const QUOTE_BYTES_MAX: usize = 160;
pub(crate) const LABEL_WAIT: Duration = Duration::from_secs(10);
/// For a model that does not count its tokens.
pub(crate) const BYTES_PER_TOKEN: usize = 4;
/// Empty or cut-off replies in a row, or a judge's unreadable ones, that end a run.
pub(crate) const UNUSABLE_REPLIES_MAX: usize = 2;

/// The same round this many times in a row is degeneration. A longer cycle needs to come round twice.
pub(crate) const REPEATS_MAX: usize = 3;
pub(crate) const CYCLE_ROUNDS_MAX: usize = 4;
/// Rounds in a row that change nothing and get the same results from the same tools, whatever their arguments.
pub(crate) const FRUITLESS_ROUNDS_MAX: usize = 5;

#[cfg(feature = "models")]
pub(crate) mod provider {
    use std::time::Duration;

    pub(crate) const ATTEMPTS_MAX: u32 = 4;
    /// The first pause when the provider names none. It doubles.
    pub(crate) const BACKOFF: Duration = Duration::from_millis(500);
    /// A provider that asks for a longer pause is given up on, and the run can be resumed later.
    pub(crate) const RETRY_AFTER_MAX: Duration = Duration::from_secs(60);
    pub(crate) const CONNECT_WAIT: Duration = Duration::from_secs(10);
    pub(crate) const ERROR_BYTES_MAX: usize = 400;
}
