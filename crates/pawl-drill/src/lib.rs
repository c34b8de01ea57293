//! Judges a guard by what reached the recipient.
