//! CEL recurses, with frames so large in a debug build that a dozen brackets would overflow a worker's stack.

use cel::IdedExpr;

use super::ExprError;
use super::check::children;
use crate::limits::EXPRESSION_DEPTH_MAX;

/// A little over what a debug build was measured to take for each level.
const PARSING_BYTES: usize = 256 << 10;
const EVALUATING_BYTES: usize = 64 << 10;
/// What the caller's own thread is trusted to have free.
const FREE_BYTES: usize = 1 << 20;

pub(super) fn bytes_to_parse(source: &str) -> usize {
    let levels = source.bytes().filter(|byte| b"([{?".contains(byte)).count();
    (1 + levels.min(EXPRESSION_DEPTH_MAX.into())) * PARSING_BYTES
}

pub(super) fn bytes_to_evaluate(expr: &IdedExpr) -> usize {
    EVALUATING_BYTES + children(expr).into_iter().map(bytes_to_evaluate).max().unwrap_or(0)
}

/// Does `work` where there is that much stack: here, or on a thread of its own.
pub(super) fn with<T: Send>(bytes: usize, work: impl FnOnce() -> Result<T, ExprError> + Send) -> Result<T, ExprError> {
    if bytes <= FREE_BYTES {
        return work();
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(bytes + FREE_BYTES).spawn_scoped(scope, work);
        let thread =
            thread.map_err(|error| ExprError(format!("no thread can be started for the expression: {error}")))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
