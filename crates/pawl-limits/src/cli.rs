//! What the commands read and show.

/// Enough to find that a message is too long, without holding all of it.
pub const STDIN_BYTES_MAX: u64 = 2 << 20;
/// How many lines a person is shown unless they ask for more.
pub const LINES_DEFAULT: usize = 50;
/// How often people must have approved such a call before a rule is suggested for it.
pub const SUGGEST_APPROVALS_MIN: usize = 3;
