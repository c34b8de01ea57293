//! Judging a coding agent's shell command. A command that passes one of these waits for a person.

/// The length of a command. Agents write whole files with here-documents.
pub const COMMAND_BYTES_MAX: usize = 512 * 1024;

/// How deeply groups, substitutions, functions and wrappers may nest. It bounds the stack.
pub const DEPTH_MAX: usize = 48;

/// The parser's work on all the scripts of one command, in its own steps of a hundred operations.
pub const PARSER_STEPS_MAX: usize = 5_000;

/// How many statements are followed, counting each turn of a loop and each call of a function.
pub const STEPS_MAX: usize = 20_000;

/// All the text that variables and braces may expand to.
pub const EXPANDED_BYTES_MAX: usize = 16 * 1024 * 1024;

/// How many words one word may expand to.
pub const WORDS_MAX: usize = 1024;

/// How many outcomes of earlier conditions are kept apart. Past it, what differs between them counts as unknown.
pub const STATES_MAX: usize = 8;

/// How many folder entries are looked at to expand a command's globs.
pub const GLOB_ENTRIES_MAX: usize = 200_000;

/// The length of a path, as on Linux.
pub const PATH_BYTES_MAX: usize = 4096;

/// How many symbolic links one path may pass through, as on Linux.
pub const LINKS_MAX: usize = 40;

/// How many characters of a path or command a reason quotes.
pub const QUOTED_CHARACTERS_MAX: usize = 120;

/// What looking up one path counts as, towards [`EXPANDED_BYTES_MAX`].
pub const PATH_COST_BYTES: usize = 256;

/// What looking up one entry counts as, towards [`EXPANDED_BYTES_MAX`].
pub const ENTRY_COST_BYTES: usize = 16 * 1024;

/// How many names, strings and signs of one expression in Python or JavaScript are looked at.
pub const CODE_TOKENS_MAX: usize = 96;
