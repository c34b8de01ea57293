//! Pawl's agents.
