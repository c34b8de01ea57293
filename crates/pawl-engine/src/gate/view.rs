//! A call's own view of its tool: the case that it matches, and what its source or its shell command makes of it.

use std::sync::Arc;

use pawl_core::{Expr, Json, Reason, Refusal, Scope, Tier};

use crate::settings::Settings;
use crate::tools::{Judged, Tool};

pub(super) struct View {
    pub(super) tool: Arc<Tool>,
    pub(super) judged: Option<Arc<Judged>>,
    /// Why it could not be told what kind of call it is. It then counts as irreversible.
    pub(super) doubt: Option<Refusal>,
}

impl View {
    pub(super) fn of(tool: &Arc<Tool>, args: &Json, caller: &str, settings: &Settings) -> Result<Self, Refusal> {
        let scope = Scope::of_call(args, caller, &settings.policy.vars);
        let (tool, error) = tool.for_call(&scope, settings);
        let judged = match (tool.source.judge(&tool.definition.name, args), &tool.policy.shell) {
            (Some(judged), _) if judged.is_forbidden => return Err(Refusal::new(Reason::OwnFiles, judged.why)),
            (None, Some(command)) => judge_shell(&tool, command, &scope)?.map(Some),
            (judged, _) => Ok(judged),
        };
        let doubt = |why: &str| Refusal::new(Reason::NeedsApproval, format!("It waits for a person, because {why}."));
        Ok(match judged {
            Ok(None) => Self { tool, judged: None, doubt: error.map(|error| doubt(&error.0)) },
            Ok(Some(judged)) => {
                let tool = tool.with_settings(judged.tier, tool.policy.clone(), settings);
                Self { tool, judged: Some(judged.into()), doubt: error.map(|error| doubt(&error.0)) }
            }
            Err(why) => {
                let tool = tool.with_settings(Tier::Irreversible, tool.policy.clone(), settings);
                Self { tool, judged: None, doubt: Some(doubt(&why)) }
            }
        })
    }
}

/// The inner error says why the command cannot be judged.
fn judge_shell(tool: &Tool, command: &Expr, scope: &Scope<'_>) -> Result<Result<Judged, String>, Refusal> {
    let source = tool.source.settings();
    Ok(match (&source.shell, command.evaluate(scope)) {
        (None, _) => Err(format!("Pawl cannot judge the commands that {} runs", source.label)),
        (Some(judge), Ok(Json::String(command))) => Ok(judge(&command)?),
        (_, Ok(other)) => Err(format!("`shell` gives {}, not a command", other.kind())),
        (_, Err(error)) => Err(error.0),
    })
}
