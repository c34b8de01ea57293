//! `suggest`. What it prints is TOML, to be read and then added to `pawl.toml`.

use std::collections::BTreeMap;

use pawl_config::NewRule;
use pawl_core::{Action, Amount, Grantor, Json, Policy, Reason, State};
use pawl_engine::PastCall;
use pawl_limits::cli::SUGGEST_APPROVALS_MIN;
use serde::Serialize;

use super::failure::{Exit, Failure};
use super::invocation::Invocation;
use super::setup::replay;
use super::terminal::{DIM, PLAIN, block, count};
use super::time::When;

/// An argument whose name holds one of these says how much is at stake.
const SIZES: [&str; 6] = ["amount", "cents", "count", "price", "quantity", "total"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How far back to look: a length of time, or a date
    #[arg(long, value_name = "TIME", default_value = "30d")]
    since: When,
}

/// What became of the calls that one rule would cover.
#[derive(Default)]
struct Tally {
    approved: usize,
    observed: usize,
    /// For each argument that says how much, the most that passed, and how many calls had it.
    most: BTreeMap<String, (Amount, usize)>,
}

#[derive(Serialize)]
struct Suggestion {
    tool: String,
    when: Option<String>,
    approved: usize,
    observed: usize,
    toml: String,
}

/// Whether a person said no to it, changed it, or took it back.
fn was_unwanted(action: &Action) -> bool {
    let was_prompted = action.attempt.as_ref().is_some_and(|attempt| attempt.grantor == Grantor::Prompt);
    matches!(action.state, State::Denied | State::Superseded | State::Undone)
        || (was_prompted && action.state == State::Unsent)
}

/// A rule's tool, and the part of its condition that says which command. Its options vary from call to call.
fn kind_of(rule: &NewRule) -> (String, Option<String>) {
    let command = rule.when.as_deref().map(|when| match when.strip_prefix("is_command(") {
        Some(rest) => rest.split('\'').nth(1).unwrap_or(rest),
        None => when,
    });
    (rule.tool.clone(), command.map(str::to_owned))
}

pub(crate) async fn run(here: &Invocation, Args { since }: Args) -> Result<Exit, Failure> {
    let (mut tallies, mut unwanted) = (BTreeMap::<NewRule, Tally>::new(), Vec::new());
    let tally = |policy: &Policy, PastCall { action, tool, args, stop, .. }| {
        let args = args.to_json();
        let (Some(action), Ok(rule)) = (action, NewRule::for_call(policy, &tool, &args, None)) else { return };
        if was_unwanted(&action) {
            return unwanted.push(kind_of(&rule));
        }
        // An `allow` rule helps only where nothing but the tier stands in the way.
        if !stop.is_some_and(|stop| matches!(stop.reason, Reason::NeedsApproval | Reason::OutsideProject)) {
            return;
        }
        match action.attempt.as_ref().map(|attempt| attempt.grantor) {
            Some(Grantor::Person) => tallies.entry(rule).or_default().count(&args).approved += 1,
            Some(Grantor::Prompt) if action.state == State::Done => {
                tallies.entry(rule).or_default().count(&args).approved += 1
            }
            Some(Grantor::Observe) => tallies.entry(rule).or_default().count(&args).observed += 1,
            _ => {}
        }
    };
    replay(here, since, tally).await?;
    tallies.retain(|rule, tally| {
        (tally.approved >= SUGGEST_APPROVALS_MIN || tally.observed > 0) && !unwanted.contains(&kind_of(rule))
    });
    let mut rules = Vec::from_iter(tallies.into_iter().map(|(rule, tally)| tally.suggest(rule)));
    rules.sort_by_key(|rule| std::cmp::Reverse(rule.approved + rule.observed));
    here.print(&serde_json::json!({ "rules": rules }), || render(&rules)).map(|()| Exit::Done)
}

impl Tally {
    fn count(&mut self, args: &Json) -> &mut Self {
        let is_size = |name: &str| {
            name.chars().all(|letter| letter.is_ascii_alphabetic() || letter == '_')
                && name.to_lowercase().split('_').any(|word| SIZES.contains(&word))
        };
        for (name, value) in
            args.members().iter().filter(|(name, value)| is_size(name) && matches!(value, Json::Number(_)))
        {
            if let Some(amount) = Amount::from_json(value) {
                let (most, calls) = self.most.entry(name.clone()).or_default();
                (*most, *calls) = (amount.max(*most), *calls + 1);
            }
        }
        self
    }

    /// It goes no further than people have.
    fn suggest(self, mut rule: NewRule) -> Suggestion {
        let Self { approved, observed, most } = self;
        let bound = |(name, (most, calls)): (String, (Amount, usize))| match calls == approved + observed {
            true => format!("args.{name} <= {most}"),
            false => format!("(!has(args.{name}) || args.{name} <= {most})"),
        };
        let conditions = Vec::from_iter(rule.when.take().into_iter().chain(most.into_iter().map(bound)));
        rule.when = (!conditions.is_empty()).then(|| conditions.join(" && "));
        Suggestion { toml: rule.to_toml(), tool: rule.tool, when: rule.when, approved, observed }
    }
}

fn render(rules: &[Suggestion]) -> String {
    let mut text = match rules {
        [] => format!(
            "# Nothing to suggest. A rule needs {SUGGEST_APPROVALS_MIN} approvals or an observed call, and no denial, edit or undo.\n"
        ),
        _ => "# Read these, and add to pawl.toml those that you want. `pawl check --against 7d` then shows what changes.\n".to_owned(),
    };
    for Suggestion { approved, observed, toml, .. } in rules {
        let approved = (*approved > 0).then(|| format!("Approved {}, and never denied.", count(*approved, "time")));
        let observed = (*observed > 0)
            .then(|| format!("Ran {} while Pawl was observing, with nobody asked.", count(*observed, "time")));
        text += &format!("\n# {}\n{toml}", Vec::from_iter(approved.into_iter().chain(observed)).join(" "));
    }
    block(&text, 0, |line| if line.starts_with('#') { DIM } else { PLAIN })
}
