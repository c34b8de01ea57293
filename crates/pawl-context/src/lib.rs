//! Packs the code that matters to a question into a budget.
