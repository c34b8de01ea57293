//! `list --state refused`.

use std::num::NonZeroUsize;

use pawl_engine::{Engine, RefusalSearch, Refused};
use pawl_limits::cli::LINES_DEFAULT;

use super::failure::{Exit, Failure};
use super::invocation::Invocation;
use super::terminal::{self, BAD, DIM, PLAIN, Table, clip};
use super::{list, time};

pub(super) async fn list(
    here: &Invocation,
    engines: &[Engine],
    search: RefusalSearch,
    limit: Option<NonZeroUsize>,
) -> Result<Exit, Failure> {
    let limit = limit.map_or(if here.json { usize::MAX } else { LINES_DEFAULT }, usize::from);
    let found = find(engines, search, limit.saturating_add(1)).await?;
    let shown = &found[..found.len().min(limit)];
    let text = match shown {
        _ if here.json => terminal::json(&Vec::from_iter(shown.iter().map(Refused::to_json))) + "\n",
        [] => "No such call was refused.\n".to_owned(),
        _ => table(shown) + &list::more(found.len(), limit),
    };
    terminal::print(&text).map(|()| Exit::Done)
}

/// At most `limit` of each journal's.
pub(super) async fn find(engines: &[Engine], search: RefusalSearch, limit: usize) -> Result<Vec<Refused>, Failure> {
    let mut found = Vec::new();
    for engine in engines {
        found.extend(engine.query.refusals(search.clone(), limit).await?);
    }
    Ok(found)
}

fn table(refusals: &[Refused]) -> String {
    let mut table = Table::with_headings(&["LAST", "TIMES", "CALLER", "REASON", "CALL", "WHY"]);
    for refused in refusals {
        table.row([
            (DIM, time::local(refused.last)),
            (PLAIN, refused.count.to_string()),
            (PLAIN, clip(&refused.caller, 24)),
            (BAD, refused.reason.to_string()),
            (PLAIN, clip(&format!("{} {}", refused.tool, refused.args), 60)),
            (DIM, clip(&refused.why, 100)),
        ]);
    }
    table.render(0)
}
