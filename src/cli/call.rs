//! `call` and `apply`.

use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use pawl_core::{Digest, Json, Raw, Reason, Refusal, result};
use pawl_engine::{Call, Engine, PlannedCall, Reply};

use super::failure::{Exit, Failure};
use super::invocation::{Invocation, user};
use super::labels::LabelArgs;
use super::render;
use super::terminal::{self, BAD, GOOD, PLAIN, block, escape, paint, shell_word};

#[derive(clap::Args)]
pub(crate) struct CallArgs {
    tool: String,
    /// A JSON object, or - to read one from standard input
    #[arg(default_value = "{}")]
    args: String,
    /// An idempotency key: a call with the same key always gets the recorded outcome, and one with a new key runs again
    #[arg(long)]
    key: Option<String>,
    /// The run that it belongs to [default: a new one]
    #[arg(long)]
    run: Option<String>,
    #[command(flatten)]
    labels: LabelArgs,
}

#[derive(clap::Args)]
pub(crate) struct ApplyArgs {
    /// A JSON list of {"call", "args"}, or - for standard input
    file: PathBuf,
    /// The run to start or resume [default: one named after the plan, so the same plan resumes]
    #[arg(long)]
    run: Option<String>,
    #[command(flatten)]
    labels: LabelArgs,
}

pub(crate) async fn call(
    here: &Invocation,
    CallArgs { tool, args, key, run, labels }: CallArgs,
) -> Result<Exit, Failure> {
    here.with_notices(async |engine| {
        let call = Call { key, run, ..Call::new(tool, parse_arguments(engine, &args)?, labels.caller(engine)?) };
        let reply = engine.actions.call(call.clone()).await;
        let text = match &reply {
            Reply::Action(report) => render::outcome(here, report),
            _ if here.json => terminal::json(&engine.actions.show_reply(&call, &reply)) + "\n",
            Reply::Refused(refusal) => return Err(refusal.clone().into()),
            Reply::Read(_) => block(&masked_text(engine, &call, &reply), 0, |_| PLAIN),
        };
        hand_over(engine, [&reply], &text);
        Ok((&reply).into())
    })
    .await
}

/// Names a plan's run after its text, under the key that the journal had when the plan was first applied.
async fn run_of(engine: &Engine, plan: &str) -> Result<String, Failure> {
    let mut run = String::new();
    for key in engine.journal.keys() {
        run = format!("plan-{}", &Digest::to_name(key.digest("plan", &[plan.as_bytes()]))[..12]);
        let listing = pawl_engine::Listing { run: Some(run.clone()), ..Default::default() };
        if !engine.query.list(listing, 1).await?.is_empty() {
            break;
        }
    }
    Ok(run)
}

pub(crate) async fn apply(here: &Invocation, ApplyArgs { file, run, labels }: ApplyArgs) -> Result<Exit, Failure> {
    here.with_notices(async |engine| {
        let plan = read_plan(engine, &file)?;
        let run = match run {
            Some(run) => run,
            None => run_of(engine, &Raw::of(&plan).to_json().canonical()).await?,
        };
        let calls = pawl_engine::steps(&plan, &labels.caller(engine)?, &run);
        let (first, replies) = match engine.actions.apply(&calls).await {
            Ok(replies) => (0, replies),
            Err(refused) => {
                let why = format!("Step {} was refused, so none was run: {}", refused.step + 1, refused.refusal);
                let refusal = Refusal::new(refused.refusal.reason, why);
                if !here.json || refused.step >= calls.len() {
                    return Err(refusal.into());
                }
                (refused.step, vec![Reply::Refused(refusal)])
            }
        };
        let steps = || calls[first..].iter().zip(&replies);
        let text = if here.json {
            terminal::json(&steps().map(|(call, reply)| engine.actions.show_reply(call, reply)).collect::<Vec<_>>())
                + "\n"
        } else {
            let lines: String = steps().map(|(call, reply)| step(engine, call, reply)).collect();
            lines + &summary(here, &file, (&run, &labels), &replies, calls.len())
        };
        hand_over(engine, &replies, &text);
        Ok(replies.last().map_or(Exit::Done, Exit::from))
    })
    .await
}

/// Prints `text`, and records that the outcomes in it were told, if it arrived.
pub(crate) fn hand_over<'a>(engine: &Engine, replies: impl IntoIterator<Item = &'a Reply>, text: &str) {
    let reports =
        replies.into_iter().filter_map(|reply| if let Reply::Action(report) = reply { Some(report) } else { None });
    // Showing a person another caller's action does not tell that caller.
    let reports = reports.filter(|report| report.action.is_callers(&user()));
    let handing: Vec<_> = reports.map(|report| engine.actions.hand_over(report)).collect();
    if terminal::deliver(text) {
        handing.into_iter().for_each(pawl_engine::HandOver::written);
    }
}

/// A read's text or a refusal's words, with secrets masked.
fn masked_text(engine: &Engine, call: &Call, reply: &Reply) -> String {
    let shown = engine.actions.show_reply(call, reply).to_json();
    match (shown.get("why").and_then(Json::as_str), shown.get("result")) {
        (None, Some(answer)) => result::text(&Raw::from(answer)),
        (why, _) => why.unwrap_or_default().to_owned(),
    }
}

fn step(engine: &Engine, call: &Call, reply: &Reply) -> String {
    let state = match reply {
        Reply::Action(report) if reply.is_done() => return render::headline(report),
        Reply::Action(report) => return render::action(report, false),
        Reply::Refused(_) => paint(BAD, "refused"),
        Reply::Read(_) if reply.is_done() => paint(GOOD, "read"),
        Reply::Read(_) => paint(BAD, "failed"),
    };
    format!("{state} {}\n{}", escape(&call.tool), block(&masked_text(engine, call, reply), 2, |_| PLAIN))
}

fn summary(
    here: &Invocation,
    file: &Path,
    (run, labels): (&str, &LabelArgs),
    replies: &[Reply],
    steps: usize,
) -> String {
    let done = replies.iter().filter(|reply| reply.is_done()).count();
    let run_option = format!("--run={}", shell_word(run));
    let mut next = match replies.last() {
        Some(Reply::Action(report)) if done < steps => render::next(here, report),
        _ => Vec::new(),
    };
    if done < steps {
        next.push((
            here.command(&format!("apply {} {run_option}{}", shell_word(&file.to_string_lossy()), labels.words())),
            "go on with the plan",
        ));
    }
    if replies.iter().any(|reply| matches!(reply, Reply::Action(report) if report.has_undo())) {
        next.push((here.command(&format!("undo {run_option}")), "undo the run"));
    }
    format!("{done} of {} done, in run {}.\n{}", terminal::count(steps, "step"), escape(run), terminal::next(&next))
}

/// JSON from the command line, or from standard input for `-`.
pub(crate) fn parse_arguments(engine: &Engine, text: &str) -> Result<Raw, Failure> {
    let text = if text == "-" { &read_text(engine, Path::new("-"))? } else { text };
    let invalid =
        |error: String| Refusal::new(Reason::InvalidArguments, format!("The arguments are not JSON: {error}."));
    Ok(Raw::parse(text).map_err(|error| invalid(error.to_string()))?)
}

fn read_plan(engine: &Engine, file: &Path) -> Result<Vec<PlannedCall>, Failure> {
    serde_json::from_str(&read_text(engine, file)?).map_err(|error| {
        Failure::usage(format!(
            "{}: {error}. A plan is a JSON list of {{\"call\": …, \"args\": {{…}}}}.",
            file.display()
        ))
    })
}

/// Reads no more than one message's worth.
fn read_text(engine: &Engine, file: &Path) -> Result<String, Failure> {
    let max = engine.policy().limits.message_bytes_max;
    let wrong = |why: &dyn std::fmt::Display| Failure::usage(format!("{} cannot be read: {why}.", file.display()));
    let source: Box<dyn Read> = if file == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(file).map_err(|error| wrong(&error))?)
    };
    pawl_text::read_text(source, max as u64).map_err(|error| match error.kind() {
        ErrorKind::FileTooLarge => {
            wrong(&format!("it is longer than {max} bytes. Split it, or raise `message_bytes_max`"))
        }
        ErrorKind::InvalidData => wrong(&format!("{error}. Save it as UTF-8")),
        _ => wrong(&error),
    })
}
