//! `pawl route`.

/// The size of `checks.toml` or a saved plan. A plan of a few hundred thousand paths fits.
pub const FILE_BYTES_MAX: u64 = 64 * 1024 * 1024;

/// A longer line of a check's output is shown in pieces, so that memory stays bounded.
pub const OUTPUT_LINE_BYTES_MAX: u64 = 64 * 1024;

/// How many names a sentence lists before it counts the rest. JSON lists are never cut short.
pub const SENTENCE_NAMES_MAX: usize = 5;

/// How many paths one git command is given, which keeps it within the system's limit on arguments.
pub const GIT_ARGUMENT_PATHS_MAX: usize = 64;

/// How alike, from 0 to 1, a known name must be to be suggested for an unknown one.
pub const SUGGESTION_SIMILARITY_MIN: f64 = 0.5;
