//! `pawl context`: its input, work and output.

/// The budget when a request names none.
pub const PACK_BYTES_DEFAULT: usize = 32_000;
pub const DEPTH_DEFAULT: usize = 1;
pub const DEPTH_MAX: usize = 16;
pub const NODES_DEFAULT: usize = 40;

/// Larger files are data or generated, and are skipped.
pub const FILE_BYTES_MAX: usize = 1 << 20;
pub const QUESTION_BYTES_MAX: usize = 1 << 20;
pub const MANIFEST_BYTES_MAX: usize = 4 << 20;
pub const MANIFEST_INTEGER_MAX: usize = 1_000_000_000;
/// A file whose lines average more than this is minified.
pub const MEAN_LINE_BYTES_MAX: usize = 400;
/// A longer run of letters and digits is a digest or an encoding, not a word.
pub const WORD_BYTES_MAX: usize = 80;

/// A question is looked up in every file, but only this much of the best matches is parsed and ranked closely.
pub const SHORTLIST_BYTES_MAX: usize = 4 << 20;
/// How much is parsed at each depth from a symbol, with the default node limit. It grows with that limit.
pub const SYMBOL_PARSE_BYTES: usize = 4 << 20;
/// The parser reports every hundred steps. Counting those, not time, gives up on the same files in every run.
pub const PARSER_REPORTS_PER_KIBIBYTE_MAX: usize = 200;
/// How many times over the parser may read a file, counted in chunks. A smaller file has the allowance of a small one.
pub const PARSER_READINGS_MAX: usize = 64;
pub const PARSER_CHUNK_BYTES: usize = 256;
pub const PARSER_SMALL_FILE_BYTES: usize = 16 << 10;
/// A longer run of Python comments is parsed as one comment.
pub const COMMENT_RUN_BYTES_MAX: usize = 2_000;
pub const NESTED_DEFINITIONS_MAX: usize = 32;
/// A reference that could mean more definitions than this is taken to mean none.
pub const REFERENCE_TARGETS_MAX: usize = 4;
/// The most namesakes that are compared to find those few.
pub const NAMESAKES_MAX: usize = 64;
/// A path in a question that could mean more files than this is taken to mean none.
pub const PATH_TARGETS_MAX: usize = 8;
pub const QUESTION_PATHS_MAX: usize = 500;
pub const SUGGESTIONS_MAX: usize = 3;
/// How many words like an unknown symbol are looked up to find those.
pub const NEAR_NAMES_MAX: usize = 32;
/// How many of a type's ancestors are searched for an inherited member.
pub const ANCESTORS_MAX: usize = 16;
pub const THREADS_MAX: usize = 8;

/// A longer definition is ranked in parts, so that one of them can be shown where the whole does not fit.
pub const WHOLE_LINES_MAX: usize = 60;
pub const PART_LINES_MAX: usize = 36;
pub const PART_BYTES_MAX: usize = 4_000;
/// A longer comment or docstring is ranked apart from its code.
pub const PROSE_LINES_MAX: usize = 12;
/// The blank lines that are shown after a span, where what follows a definition would be inserted.
pub const MARGIN_LINES_MAX: usize = 2;
/// How many parts of a long function a call to it speaks for.
pub const LINKED_PARTS_MAX: usize = 8;
/// How many calls in a row pass a chance on.
pub const FOLLOWED_CALLS_MAX: usize = 4;
/// How many of the best pieces are compared to find near-duplicates.
pub const COMPARED_PIECES_MAX: usize = 1_000;
pub const SIGNATURE_CHARS_MAX: usize = 100;
/// About what the line that gives a span's place costs.
pub const HEADING_BYTES: usize = 70;
/// Filling stops after this many pieces in a row did not fit.
pub const MISFITS_MAX: usize = 100;
/// How many places a pack names of those it left out.
pub const LEFT_OUT_PLACES_MAX: usize = 20;

/// How long one git command of a diff may take.
pub const GIT_WAIT_S: u64 = 120;
/// The lines shown on each side of an edit whose definition is not shown whole.
pub const EDIT_CONTEXT_LINES: usize = 3;
/// How many edited ranges a heading lists.
pub const EDIT_LABEL_PLACES_MAX: usize = 8;

pub const PROGRESS_DELAY_MS: u64 = 1_500;
pub const PROGRESS_TERMINAL_INTERVAL_MS: u64 = 100;
pub const PROGRESS_LOG_INTERVAL_MS: u64 = 3_000;
