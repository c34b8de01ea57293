//! `accept-journal`.

use pawl_engine::{Listing, OnLoss};

use super::failure::{Exit, Failure};
use super::invocation::Invocation;
use super::terminal::{GOOD, paint};
use super::time;

pub(crate) async fn run(here: &Invocation) -> Result<Exit, Failure> {
    let [here] = &here.journals()[..] else {
        return Err(Failure::usage(
            "This project has two journals. Say which to accept: --journal hooks or --journal tools.",
        ));
    };
    let newest =
        here.with_journal(OnLoss::Accept, async |engine| Ok(engine.query.list(Listing::default(), 1).await?.pop()));
    let newest = newest.await?.map(|report| report.action.periods.wall(report.action.created));
    let shown = serde_json::json!({ "ok": true, "newest_action": newest.map(pawl_engine::format_time) });
    let (journal, forgotten) = match newest {
        Some(time) => (format!("this journal, whose newest action is from {}", time::local(time)), "after that"),
        None => ("an empty journal".to_owned(), "before"),
    };
    let text = format!(
        "{} Pawl goes on with {journal}.\nA call that ran {forgotten} runs again if it is sent again. Restart any Pawl \
         process that is still running.\n",
        paint(GOOD, "ok")
    );
    here.print(&shown, || text)?;
    Ok(Exit::Done)
}
