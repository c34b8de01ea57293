//! Pages of actions and runs, and a run's evidence.

use pawl_core::limits::NAME_BYTES_MAX;
use pawl_core::{ActionId, Raw, State, Time};
use pawl_engine::audit::Extent;
use pawl_engine::query::{Search, When, Words};
use pawl_engine::{Engine, Listing, RunSummary, StoreError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::route::{Answer, Answered, Asked};
use super::shapes;
use crate::app::App;
use crate::limits::{PAGE_ITEMS_DEFAULT, PAGE_ITEMS_MAX, WORDS_BYTES_MAX};
use crate::principals::Identity;
use crate::problem::Problem;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Filter {
    #[schemars(with = "Option<shapes::State>")]
    state: Option<State>,
    run: Option<String>,
    /// A duration ago (`4h`), `today`, `yesterday`, a date, or an RFC 3339 time.
    since: Option<String>,
    /// The same forms. It is not included.
    until: Option<String>,
    tool: Option<String>,
    caller: Option<String>,
    /// Words and "quoted phrases" that must all occur in its id, question, arguments, result or names, in any case.
    q: Option<String>,
    /// The most actions on a page.
    #[schemars(range(min = 1, max = PAGE_ITEMS_MAX))]
    limit: Option<usize>,
    /// From the `Link` of the page before.
    cursor: Option<String>,
}

pub(super) async fn actions(Asked { app, who, query, labels, .. }: Asked<Filter>) -> Answered<Vec<shapes::Action>> {
    let engine = &app.engine;
    let until = parse_time(engine, "until", query.until).await?.map(|until| (until, ActionId(String::new())));
    let listing = Listing {
        state: query.state,
        run: query.run.map(run_name).transpose()?,
        since: parse_time(engine, "since", query.since).await?,
        before: place(engine, query.cursor)?.or(until),
    };
    if who.confined().zip(query.caller.as_ref()).is_some_and(|(own, wanted)| own != *wanted) {
        return Ok(Answer::like(&[(); 0]));
    }
    let search =
        Search { listing, tool: query.tool, caller: who.confined().or(query.caller), labels, words: words(query.q)? };
    let mut page = engine.query.search_actions(search, limit(query.limit)?).await?;
    page.items.iter_mut().for_each(|report| who.withhold(report));
    Ok(Answer::like(&page.items).followed_by(cursor(engine, page.next)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Paging {
    /// Words that must all occur in its name or its caller's, in any case.
    q: Option<String>,
    /// The most runs on a page.
    #[schemars(range(min = 1, max = PAGE_ITEMS_MAX))]
    limit: Option<usize>,
    /// From the `Link` of the page before.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Run {
    #[serde(flatten)]
    #[schemars(with = "shapes::RunSummary")]
    summary: RunSummary,
    /// Only its newest thousand actions were counted.
    partial: bool,
    /// All that it changed has been put back.
    undone: bool,
}

pub(super) async fn runs(Asked { app, query, .. }: Asked<Paging>) -> Answered<Vec<Run>> {
    let page =
        app.engine.query.recent_runs(words(query.q)?, place(&app.engine, query.cursor)?, limit(query.limit)?).await?;
    let runs: Vec<_> = page
        .items
        .into_iter()
        .map(|run| Run { summary: run.summary, partial: run.partial, undone: run.undone })
        .collect();
    Ok(Answer::from(runs).followed_by(cursor(&app.engine, page.next)))
}

pub(super) async fn timeline(Asked { app, id, .. }: Asked) -> Answered<Vec<shapes::Entry>> {
    Ok(Answer::like(&app.engine.query.timeline(&app.engine.journal.find(&id, None).await?).await?))
}

pub(super) async fn changes(Asked { app, id, .. }: Asked) -> Answered<shapes::Changes> {
    Ok(Answer::like(&app.engine.undoer.changes(&app.engine.journal.find(&id, None).await?).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OfRun {
    run: String,
}

pub(super) async fn evidence_by_query(
    Asked { app, who, query, labels, .. }: Asked<OfRun>,
) -> Answered<shapes::Evidence> {
    signed(&app, &who, query.run, labels).await
}

pub(super) async fn evidence(Asked { app, who, id, labels, .. }: Asked) -> Answered<shapes::Evidence> {
    signed(&app, &who, id, labels).await
}

async fn signed(
    app: &App,
    who: &Identity,
    run: String,
    labels: Option<pawl_core::Labels>,
) -> Answered<shapes::Evidence> {
    if labels.is_some() {
        return Err(Problem::invalid("A run's evidence covers all its labels, so it is not given with Pawl-Labels."));
    }
    let evidence = app.engine.audit.evidence(Extent::Run(run_name(run)?), who.confined()).await?;
    let mut text = String::new();
    let signed = crate::evidence::sign(app.engine.journal.key(), evidence, |piece| {
        text.push_str(piece);
        Ok(())
    });
    let signed = signed.and_then(|()| Ok(Raw::parse(&text)?));
    Ok(Answer::like(&signed.map_err(|error| StoreError::Unavailable(format!("the evidence was lost: {error}")))?))
}

pub(super) fn run_name(name: String) -> Result<String, Problem> {
    if name.len() > NAME_BYTES_MAX || name.contains(char::is_control) {
        return Err(Problem::invalid(format!(
            "A run's name has at most {NAME_BYTES_MAX} bytes, and no control characters."
        )));
    }
    Ok(name)
}

pub(super) fn words(typed: Option<String>) -> Result<Words, Problem> {
    match typed.unwrap_or_default() {
        typed if typed.len() > WORDS_BYTES_MAX => {
            Err(Problem::invalid(format!("`q` has at most {WORDS_BYTES_MAX} bytes.")))
        }
        typed => Ok(typed.as_str().into()),
    }
}

/// The journal's time for the parameter `name`.
pub(super) async fn parse_time(engine: &Engine, name: &str, text: Option<String>) -> Result<Option<Time>, Problem> {
    let Some(text) = text else { return Ok(None) };
    // The `+` of an offset becomes a space unless it is escaped, which few think of.
    let when = text.parse::<When>().or_else(|_| text.replace(' ', "+").parse());
    Ok(Some(when.map_err(|why| Problem::invalid(format!("For `{name}`, {why}.")))?.at(&engine.journal.clock().await?)))
}

pub(super) fn limit(given: Option<usize>) -> Result<usize, Problem> {
    let limit = Some(given.unwrap_or(PAGE_ITEMS_DEFAULT)).filter(|limit| (1..=PAGE_ITEMS_MAX).contains(limit));
    limit.ok_or_else(|| Problem::invalid(format!("`limit` is from 1 to {PAGE_ITEMS_MAX}.")))
}

/// A page may end at another agent's action, so its place is encrypted.
fn cursor(engine: &Engine, place: Option<(Time, ActionId)>) -> Option<String> {
    place.and_then(|(created, id)| engine.journal.key().seal(b"cursor", &format!("cursor {} {id}", created.0)))
}

fn place(engine: &Engine, cursor: Option<String>) -> Result<Option<(Time, ActionId)>, Problem> {
    let open = |cursor: &str| {
        let text = engine.journal.key().unseal(cursor)?;
        let (created, id) = text.strip_prefix("cursor ")?.split_once(' ')?;
        Some((Time(created.parse().ok()?), ActionId(id.to_owned())))
    };
    let unknown = || Problem::invalid("That `cursor` is not one of Pawl's. Follow the `Link` of the page before.");
    cursor.map(|cursor| open(&cursor).ok_or_else(unknown)).transpose()
}
