//! Pawl's built-in tools.
