//! An agent's run, and its model.

use std::time::Duration;

pub const ROUNDS_DEFAULT: u32 = 8;
pub const TOKENS_DEFAULT: u64 = 500_000;
pub const REPLY_TOKENS_DEFAULT: u32 = 4096;
/// Takes the default's place once a reply has been cut off, since some models think at length.
pub const REPLY_TOKENS_RAISED: u32 = 32_768;
pub const TIME_DEFAULT: Duration = Duration::from_secs(600);
pub const PROPOSALS_DEFAULT: usize = 10;

pub const TASK_BYTES_MAX: usize = 1 << 20;
pub const ID_BYTES_MAX: usize = 64;
/// Leaves room in a key for the step's name.
pub const RUN_NAME_BYTES_MAX: usize = 256;
/// 60 bits: a made name that met an old one would resume that run.
pub const RUN_NAME_RANDOM_CHARS: usize = 12;
/// How many of a run's newest actions are searched for one that it did not live to record.
pub const ORPHANS_SOUGHT_MAX: usize = 64;
/// The calls of one reply that are looked at. Later ones are refused.
pub const CALLS_PER_REPLY_MAX: usize = 32;
/// How much of one result a model is shown.
pub const RESULT_BYTES_MAX: usize = 64 << 10;
/// How much of one value a line of narration or an error quotes.
pub const QUOTE_BYTES_MAX: usize = 160;
pub const LABEL_WAIT: Duration = Duration::from_secs(10);
/// For a model that does not count its tokens.
pub const BYTES_PER_TOKEN: usize = 4;
/// Empty or cut-off replies in a row, or a judge's unreadable ones, that end a run.
pub const UNUSABLE_REPLIES_MAX: usize = 2;

/// The same round this many times in a row is degeneration. A longer cycle needs to come round twice.
pub const REPEATS_MAX: usize = 3;
pub const CYCLE_ROUNDS_MAX: usize = 4;
/// Rounds in a row that change nothing and get the same results from the same tools, whatever their arguments.
pub const FRUITLESS_ROUNDS_MAX: usize = 5;

pub mod provider {
    use std::time::Duration;

    pub const ATTEMPTS_MAX: u32 = 4;
    /// The first pause when the provider names none. It doubles.
    pub const BACKOFF: Duration = Duration::from_millis(500);
    /// A provider that asks for a longer pause is given up on, and the run can be resumed later.
    pub const RETRY_AFTER_MAX: Duration = Duration::from_secs(60);
    pub const CONNECT_WAIT: Duration = Duration::from_secs(10);
    pub const ERROR_BYTES_MAX: usize = 400;
    /// The body of one answer, once it is decompressed.
    pub const REPLY_BYTES_MAX: usize = 8 << 20;
    /// The longest id of a call that all providers take.
    pub const CALL_ID_BYTES_MAX: usize = 40;

    /// Past either of these, a `$ref` that a provider cannot follow is replaced by its type alone.
    pub const SCHEMA_DEPTH_MAX: usize = 32;
    pub const SCHEMA_PARTS_MAX: usize = 2000;
    /// How much a description quotes of the keywords that a provider does not take.
    pub const SCHEMA_NOTE_BYTES_MAX: usize = 4096;

    /// The contexts that Ollama is asked for, unless the model's own maximum is known.
    pub const CONTEXT_TOKENS_MIN: u64 = 8192;
    pub const CONTEXT_TOKENS_MAX: u64 = 1 << 20;
    /// The shortest context that a model is taken to have, when Ollama does not say.
    pub const MODEL_CONTEXT_TOKENS_MIN: u64 = 2048;
    /// A prompt that fits any model, so that its maximum need not be looked up.
    pub const SHORT_PROMPT_TOKENS: u64 = 1024;
}

/// The longest name that all providers take.
pub const TOOL_NAME_BYTES_MAX: usize = 64;
