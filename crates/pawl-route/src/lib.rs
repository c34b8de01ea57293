//! Picks the checks that a change needs.
