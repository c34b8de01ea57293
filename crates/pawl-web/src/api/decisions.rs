//! What an approver does. A request with a field that Pawl does not know is refused: a misspelt `args` must not
//! approve the call as it stands.

use axum::http::StatusCode;
use pawl_core::{ActionId, Raw, Reason, Refusal};
use pawl_engine::{Error, Resolution, Selection, UndoOptions, UndoOutcome, Undos};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::route::{Answer, Answered, Asked, Nothing};
use super::shapes;
use crate::limits::WORDS_BYTES_MAX;
use crate::problem::Problem;

/// Carries a decision through even if its sender leaves, as one who closes the tab does.
pub(super) async fn decide<T, R>(work: impl Future<Output = Result<R, Error>> + Send + 'static) -> Answered<T>
where
    R: Serialize + Send + 'static,
{
    let lost = |_| {
        Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "interrupted",
            "Pawl stopped before it finished. Check the action's state.",
        )
    };
    Ok(Answer::like(&tokio::spawn(Box::pin(work)).await.map_err(lost)??))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Approval {
    /// Runs these arguments in place of the proposal's, or fills its slots.
    #[serde(default, deserialize_with = "present")]
    #[schemars(with = "Map<String, Value>", skip_serializing_if = "Option::is_none")]
    args: Option<Raw>,
    /// The approver's reason, for the action's timeline.
    why: Option<String>,
}

/// `"args": null` is an edit that went wrong, and not an approval.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Raw>, D::Error> {
    Raw::deserialize(deserializer).map(Some)
}

pub(super) async fn approve(Asked { app, who, id, body, .. }: Asked<Nothing, Approval>) -> Answered<shapes::Action> {
    check_length(body.why.as_deref())?;
    decide(async move {
        let id = app.engine.journal.find(&id, None).await?;
        app.engine.actions.approve_saying(&id, who.approver(), body.args, body.why).await
    })
    .await
}

fn check_length(why: Option<&str>) -> Result<(), Problem> {
    match why.map_or(0, str::len) {
        ..=WORDS_BYTES_MAX => Ok(()),
        _ => Err(Problem::invalid(format!("`why` has at most {WORDS_BYTES_MAX} bytes."))),
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Denial {
    /// The agent is told this.
    why: Option<String>,
}

pub(super) async fn deny(Asked { app, who, id, body, .. }: Asked<Nothing, Denial>) -> Answered<shapes::Action> {
    check_length(body.why.as_deref())?;
    decide(
        async move { app.engine.actions.deny(&app.engine.journal.find(&id, None).await?, &who.name, body.why).await },
    )
    .await
}

pub(super) async fn probe(Asked { app, who, id, .. }: Asked) -> Answered<shapes::Action> {
    decide(async move { app.engine.actions.inquire(&app.engine.journal.find(&id, None).await?, &who.name).await }).await
}

/// Exactly one of these is true.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settlement {
    /// It took effect.
    done: bool,
    /// It did not, and may be sent again.
    unsent: bool,
    /// It cannot be found out.
    abandon: bool,
}

pub(super) async fn resolve(Asked { app, who, id, body, .. }: Asked<Nothing, Settlement>) -> Answered<shapes::Action> {
    let resolution = match (body.done, body.unsent, body.abandon) {
        (true, false, false) => Resolution::Done,
        (false, true, false) => Resolution::Unsent,
        (false, false, true) => Resolution::Abandon,
        _ => return Err(Problem::invalid("Set exactly one of `done`, `unsent` and `abandon` to true.")),
    };
    decide(async move {
        app.engine.actions.resolve(&app.engine.journal.find(&id, None).await?, who.approver(), resolution).await
    })
    .await
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct UndoRequest {
    /// Says what would be put back, and changes nothing.
    dry_run: bool,
    /// Goes ahead despite the conflicts that you were last shown, or despite any if you were shown none.
    force: bool,
    /// Goes ahead despite the conflicts with these ids.
    accept: Vec<String>,
}

impl UndoRequest {
    fn options(self, by: String) -> UndoOptions {
        UndoOptions { by, dry_run: self.dry_run, force: self.force, accept: self.accept, ..UndoOptions::default() }
    }
}

pub(super) async fn undo(Asked { app, who, id, body, .. }: Asked<Nothing, UndoRequest>) -> Answered<shapes::Undo> {
    let options = body.options(who.name);
    decide(async move { app.engine.undoer.undo(Selection::One(app.engine.journal.find(&id, None).await?), &options).await }).await
}

pub(super) async fn redo(Asked { app, who, id, body, .. }: Asked<Nothing, UndoRequest>) -> Answered<shapes::Undo> {
    let options = body.options(who.name);
    decide(async move { app.engine.undoer.redo(Undos::Of(app.engine.journal.find(&id, None).await?), &options).await })
        .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RedoRunRequest {
    run: String,
    /// Says what would be redone, and changes nothing.
    #[serde(default)]
    dry_run: bool,
    /// Goes ahead despite the conflicts that you were last shown, or despite any if you were shown none.
    #[serde(default)]
    force: bool,
    /// Goes ahead despite the conflicts with these ids.
    #[serde(default)]
    accept: Vec<String>,
}

pub(super) async fn redo_run(Asked { app, who, body, .. }: Asked<Nothing, RedoRunRequest>) -> Answered<shapes::Undo> {
    let RedoRunRequest { run, dry_run, force, accept } = body;
    let run = super::history::run_name(run)?;
    let options = UndoRequest { dry_run, force, accept }.options(who.name);
    decide(async move { app.engine.undoer.redo(Undos::OfRun(run), &options).await }).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct UndoRunRequest {
    run: String,
    /// Says what would be put back, and changes nothing.
    #[serde(default)]
    dry_run: bool,
    /// Goes ahead despite the conflicts that you were last shown, or despite any if you were shown none.
    #[serde(default)]
    force: bool,
    /// Goes ahead despite the conflicts with these ids.
    #[serde(default)]
    accept: Vec<String>,
    /// The ids that a dry run showed. If the undo would now put back any other action, it is refused.
    previewed: Option<Vec<String>>,
    /// Of the run's actions, takes only those with these whole ids.
    only: Option<Vec<String>>,
}

pub(super) async fn undo_run(Asked { app, who, body, .. }: Asked<Nothing, UndoRunRequest>) -> Answered<shapes::Undo> {
    let UndoRunRequest { run, dry_run, force, accept, previewed, only } = body;
    let only = only.map(|ids| ids.into_iter().map(ActionId).collect());
    let selection = Selection::Run(super::history::run_name(run)?);
    let options = UndoOptions { by: who.name, dry_run, force, accept, only, ..UndoOptions::default() };
    decide(async move {
        if let Some(previewed) = previewed {
            let preview = UndoOptions { dry_run: true, unseen: true, ..options.clone() };
            let now = app.engine.undoer.undo(selection.clone(), &preview).await?;
            let mut due = now.actions.iter().filter(|action| action.undo.outcome == UndoOutcome::WouldUndo);
            if due.any(|action| !previewed.contains(&action.report.action.id().0)) {
                let why = "The run has changed since the preview, so nothing was touched. Preview it again.";
                return Err(Refusal::new(Reason::TargetChanged, why).into());
            }
        }
        app.engine.undoer.undo(selection, &options).await
    })
    .await
}
