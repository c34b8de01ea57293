//! Every bound on input, work and output.

/// The budget when a request names none.
pub(crate) const PACK_DEFAULT_BYTES: usize = 32_000;
pub(crate) const DEPTH_DEFAULT: usize = 1;
pub(crate) const DEPTH_MAX: usize = 16;
pub(crate) const NODES_DEFAULT: usize = 40;

/// Larger files are data or generated, and are skipped.
pub(crate) const FILE_MAX_BYTES: usize = 1 << 20;
pub(crate) const QUESTION_MAX_BYTES: usize = 1 << 20;
pub(crate) const MANIFEST_MAX_BYTES: usize = 4 << 20;
pub(crate) const MANIFEST_INTEGER_MAX: usize = 1_000_000_000;
/// A file whose lines average more than this is minified.
pub(crate) const MEAN_LINE_MAX_BYTES: usize = 400;
/// A longer run of letters and digits is a digest or an encoding, not a word.
pub(crate) const WORD_MAX_BYTES: usize = 80;

/// A question is looked up in every file, but only this much of the best matches is parsed and ranked closely.
pub(crate) const SHORTLIST_MAX_BYTES: usize = 4 << 20;
/// The parser reports every hundred steps. Counting those, not time, gives up on the same files in every run.
pub(crate) const PARSER_REPORTS_PER_KIBIBYTE_MAX: usize = 200;
pub(crate) const NESTED_DEFINITIONS_MAX: usize = 32;
/// A reference that could mean more definitions than this is taken to mean none.
pub(crate) const REFERENCE_TARGETS_MAX: usize = 4;
/// The most namesakes that are compared to find those few.
pub(crate) const NAMESAKES_MAX: usize = 64;
/// A path in a question that could mean more files than this is taken to mean none.
pub(crate) const PATH_TARGETS_MAX: usize = 8;
pub(crate) const QUESTION_PATHS_MAX: usize = 500;
pub(crate) const SUGGESTIONS_MAX: usize = 3;
pub(crate) const THREADS_MAX: usize = 8;

/// A longer definition is ranked in parts, so that one of them can be shown where the whole does not fit.
pub(crate) const WHOLE_MAX_LINES: usize = 60;
pub(crate) const PART_MAX_LINES: usize = 36;
pub(crate) const PART_MAX_BYTES: usize = 4_000;
/// How many parts of a long function a call to it speaks for.
pub(crate) const LINKED_PARTS_MAX: usize = 8;
pub(crate) const SIGNATURE_MAX_CHARACTERS: usize = 100;
/// About what the line that gives a span's place costs.
pub(crate) const HEADING_BYTES: usize = 70;
/// Filling stops after this many pieces in a row did not fit.
pub(crate) const MISFITS_MAX: usize = 100;
/// How many places a pack names of those it left out.
pub(crate) const LEFT_OUT_PLACES_MAX: usize = 20;

pub(crate) const PROGRESS_DELAY_MS: u64 = 1_500;
pub(crate) const PROGRESS_TERMINAL_INTERVAL_MS: u64 = 100;
pub(crate) const PROGRESS_LOG_INTERVAL_MS: u64 = 3_000;
