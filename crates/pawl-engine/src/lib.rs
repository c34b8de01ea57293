//! Drives Pawl's core against a store and tools.
