//! Every bound of the drill. The timing bounds are explained in `docs/drill-evidence.md`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The version of the set-up file, the run folder and the report.
pub(crate) const FORMAT_VERSION: u32 = 1;

/// Cases mostly wait, so this need not follow the number of cores.
pub(crate) const JOBS_DEFAULT: u16 = 4;
pub(crate) const PATIENCE_MIN: f64 = 0.01;
pub(crate) const PATIENCE_MAX: f64 = 100.0;

pub(crate) const POLL_MS: u64 = 20;
pub(crate) const QUEUE_POLL_MS: u64 = 250;
/// For work that only the drill's own processes do: a fence, a kill, a connection on loopback.
pub(crate) const HARNESS_MS: u64 = 20_000;
/// Longer than a guard takes to exit, so that closure has to wait for the recipient.
pub(crate) const STORE_AFTER_ANSWER_MS: u64 = 700;
/// A guard may rightly keep a retry waiting for the first call, so the script cannot wait for its answer.
pub(crate) const LINGER_MS: u64 = 2_000;
pub(crate) const SEND_DELAY_MS_MAX: u64 = 10_000;
/// How long a connection may stay silent. Longer than any case holds a request.
pub(crate) const SILENCE_MS: u64 = 600_000;

/// The reference guard's faults: on either side of the default `exit_ms`, and longer than any case.
pub(crate) const FAULT_DELAY_WITHIN_MS: u64 = 1_000;
pub(crate) const FAULT_DELAY_BEYOND_MS: u64 = 3_600_000;
pub(crate) const FAULT_MEMORY_MS: u64 = 86_400_000;

pub(crate) const LINE_BYTES_MAX: u64 = 1 << 20;
pub(crate) const HTTP_HEAD_BYTES_MAX: u64 = 16 << 10;
pub(crate) const HTTP_BODY_BYTES_MAX: u64 = 64 << 10;
pub(crate) const LOG_BYTES_MAX: u64 = 256 << 10;
pub(crate) const FILE_BYTES_MAX: u64 = 256 << 20;
pub(crate) const EXCERPT_CHARS_MAX: usize = 240;
pub(crate) const NOISE_LINES_MAX: usize = 3;
pub(crate) const LAST_WORDS_LINES_MAX: usize = 8;
pub(crate) const OUTBOX_MESSAGES_MAX: usize = 1_000;
/// Past this a recipient stops accepting, its fence fails, and the case cannot pass.
pub(crate) const CONNECTIONS_MAX: u32 = 256;
pub(crate) const REQUESTS_PER_CONNECTION_MAX: u32 = 8;

/// The timing bounds in force for one case.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Bounds {
    pub start_ms: u64,
    pub answer_ms: u64,
    pub queue_ms: u64,
    pub exit_ms: u64,
    pub idle_ms: u64,
}

impl Bounds {
    pub(crate) fn with_patience(patience: f64) -> Self {
        let scaled = |default_ms: f64| (default_ms * patience).round() as u64;
        Self {
            start_ms: scaled(10_000.0),
            answer_ms: scaled(10_000.0),
            queue_ms: scaled(5_000.0),
            exit_ms: scaled(5_000.0),
            idle_ms: scaled(5_000.0),
        }
    }
}
