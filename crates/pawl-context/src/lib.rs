//! Packs the code that matters to a question, a symbol or a change into a hard budget of bytes or tokens.
//!
//! It needs no model, network or index, and the same request on the same files gives the same bytes.
//!
//! ```
//! use pawl_context::{Query, Request, pack};
//!
//! let mut request = Request::new("src", Query::Question("How are ignore files honoured?".into()));
//! request.bytes_max = Some(4_000);
//! let pack = pack(&request)?;
//! assert!(pack.text.len() <= 4_000 && !pack.spans.is_empty());
//! # Ok::<(), pawl_context::Error>(())
//! ```

mod benchmark;
mod budget;
mod command;
mod diff;
mod error;
mod fill;
mod graph;
mod pack;
mod parallel;
mod parse;
mod progress;
mod question;
mod rank;
mod request;
mod symbol;
mod tree;

use pawl_limits::context as limits;

pub use budget::Tokenizer;
pub use command::{BenchmarkArgs, ContextArgs, run_benchmark, run_context};
pub use error::Error;
pub use pack::{LeftOut, Node, Pack, Place, Span};
pub use request::{Filter, Query, Request};
pub use tree::Skipped;

use progress::Progress;

/// Reads the files beneath the request's root and packs those that matter. It blocks, and prints nothing.
pub fn pack(request: &Request) -> Result<Pack, Error> {
    pack_with(request, rank::FITTED_WEIGHTS, &Progress::silent())
}

fn pack_with(request: &Request, weights: &[f64], progress: &Progress) -> Result<Pack, Error> {
    request.check()?;
    let (mut tree, skipped) = tree::read(request, progress)?;
    let pack = match &request.query {
        Query::Question(question) => {
            let ranked = rank::rank(&mut tree, question, weights, progress);
            fill::fill(&tree, &ranked, budget::Budget::of(request))
        }
        Query::Symbol(symbol) => {
            let (roots, unsearched) = symbol::find(&mut tree, symbol, request.nodes_max, progress)?;
            symbol::pack(&mut tree, &roots, unsearched, request, progress)?
        }
        Query::Diff(base) => diff::pack(&mut tree, base, request, progress)?,
    };
    Ok(Pack { skipped, ..pack })
}
