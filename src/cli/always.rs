//! `approve --always`: adds the rule that lets such calls run unasked.

use pawl_coding::{Acceptance, Rules};
use pawl_config::{AddedRule, Config, ConfigError, FILE_NAME, NewRule};
use pawl_core::{ActionId, Json, Raw, Reason, Refusal, State};
use pawl_engine::{Engine, Report};
use serde::Serialize;

use super::failure::Failure;
use super::invocation::Invocation;
use super::reload::{project_of, read_again};
use super::render;
use super::terminal::{self, GOOD, WAITS, block, escape, paint};

/// What was done about the rule.
#[derive(Serialize)]
pub(super) struct Allowed {
    file: String,
    /// `None` if the file had the rule already.
    written: Option<String>,
    /// Why a call like this one would still not run unasked.
    warning: Option<String>,
}

/// See [`pawl_web::AddRule`].
pub(super) fn add_rule(config: &Config, rule: &NewRule) -> Result<(AddedRule, Config, Option<String>), ConfigError> {
    let (added, project) = (rule.add_to(config.path())?, project_of(config));
    project.iter().try_for_each(|project| Rules::accept_addition(project, &added))?;
    let is_ignored =
        config.is_for_hooks() && project.is_none_or(|project| project.acceptance() != Acceptance::Accepted);
    let why =
        "the rest of the file is not accepted, so no `allow` rule in it counts. Read it, and then run `pawl trust`.";
    Ok((added, read_again(config)?, is_ignored.then(|| why.to_owned())))
}

/// Comes before the approval, so that a rule which cannot be added leaves the proposal waiting.
pub(super) async fn allow(
    here: &Invocation,
    engine: &Engine,
    id: &ActionId,
    when: Option<&str>,
) -> Result<Allowed, Failure> {
    let Report { action, details, .. } = engine.journal.report(id).await?;
    if !action.state.is_waiting() && action.state != State::Done {
        let why = format!("Action {id} is {}, so no rule was added.", action.state);
        return Err(Refusal::new(Reason::WrongState, why).into());
    } else if details.slots.is_some() {
        let why = "A person has to fill in a part of such a call, so no rule can let it run unasked.";
        return Err(Refusal::new(Reason::OpenSlots, why).into());
    }
    engine.actions.check_approver(id, &super::invocation::user()).await?;
    let args = details.args.ok_or(Refusal::from(Reason::Pruned))?.to_json();
    let rule = NewRule::for_call(engine.policy(), &action.opened.tool, &args, when).map_err(Failure::Usage)?;
    let (added, now, ignored) = add_rule(&here.config()?, &rule).map_err(|error| {
        if !here.json {
            _ = terminal::print(&block(&rule.to_toml(), 2, |_| terminal::PLAIN));
        }
        Failure::usage(format!("{error} Nothing was approved."))
    })?;
    let above = now.folder().ancestors().skip(1).map(|folder| folder.join(FILE_NAME)).find(|file| file.exists());
    if let Some(above) = above.filter(|_| added.before.is_none()) {
        terminal::note(&format!("Commands in this project now need --config to find {}.", above.display()));
    }
    let warning = match ignored {
        None => engine.actions.still_stopped(id, now.policy()).await?,
        ignored => ignored,
    };
    Ok(Allowed { file: added.file.display().to_string(), written: added.written, warning })
}

impl Allowed {
    pub(super) fn render(&self) -> String {
        let file = escape(&self.file);
        let done = match &self.written {
            Some(written) => format!("Added to {file}:\n{}", block(written, 2, |_| GOOD)),
            None => format!("{file} has that rule already.\n"),
        };
        let warning = self.warning.iter().map(|why| {
            format!("{} Such a call will still not run unasked: {}\n", paint(WAITS.bold(), "warning:"), escape(why))
        });
        format!("{done}{}\n", String::from_iter(warning))
    }
}

/// The whole output of an approval. With `--json`, the action has the member `rule`.
pub(super) fn outcome(here: &Invocation, report: &Report, allowed: Option<Allowed>) -> String {
    match allowed {
        Some(allowed) if here.json => {
            let (action, rule) = (Raw::of(report).to_json(), ("rule".to_owned(), Raw::of(&allowed).to_json()));
            terminal::json(&Raw::from(&Json::Object([action.members(), &[rule]].concat()))) + "\n"
        }
        allowed => allowed.map(|allowed| allowed.render()).unwrap_or_default() + &render::outcome(here, report),
    }
}
