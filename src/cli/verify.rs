//! `verify`.

use std::path::PathBuf;
use std::sync::Arc;

use pawl_engine::{Engine, OnLoss, Verdict};

use super::evidence;
use super::failure::{Exit, Failure};
use super::invocation::Invocation;
use super::terminal::{self, BAD, GOOD, PLAIN, Progress, block, count, paint};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Exported evidence [default: the journal itself]
    file: Option<PathBuf>,
    /// The key that `pawl public-key` printed
    #[arg(long, value_name = "KEY", requires = "file")]
    public_key: Option<String>,
}

/// Checks the journal, and shows how far it has come.
pub(super) async fn journal(engine: &Engine) -> Result<Verdict, Failure> {
    let progress = Arc::new(Progress::new());
    let shown = progress.clone();
    let verdict = engine.audit.verify(Arc::new(move |read| shown.show(format_args!("Events read: {read}")))).await;
    progress.clear();
    Ok(verdict?)
}

pub(crate) async fn run(here: &Invocation, Args { file, public_key }: Args) -> Result<Exit, Failure> {
    if let Some(file) = file {
        return evidence::verify_file(here, &file, public_key.as_deref()).await;
    }
    let mut verdict = Verdict { ok: true, events: 0, actions: 0, problems: Vec::new() };
    for here in here.journals() {
        let Verdict { ok, events, actions, problems } = here.with_journal(OnLoss::Inspect, journal).await?;
        (verdict.ok, verdict.events, verdict.actions) =
            (verdict.ok && ok, verdict.events + events, verdict.actions + actions);
        verdict.problems.extend(problems);
    }
    let size = format!("{} and {}", count(verdict.events as usize, "event"), count(verdict.actions as usize, "action"));
    here.print(&verdict, || match verdict.ok {
        true => format!("{} The journal is as Pawl wrote it: {size}.\n", paint(GOOD, "ok")),
        false => format!(
            "{} The journal or its snapshots are not as Pawl wrote them:\n{}Keep a copy to investigate, and restore a backup.\n",
            paint(BAD, "failed"),
            verdict.problems.iter().map(|problem| block(&terminal::escape(problem), 2, |_| PLAIN)).collect::<String>()
        ),
    })?;
    Ok(if verdict.ok { Exit::Done } else { Exit::NotDone })
}
