//! The one true spelling of a relative path.
