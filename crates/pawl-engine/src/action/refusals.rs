//! Records a refused call, with its secrets masked.

use pawl_core::{Json, MASK, Raw, Reason, Refusal, Time, cut};
use pawl_limits::audit::{REFUSAL_BYTES_MAX, REFUSED_ARGUMENTS_READ_MAX};

use super::Actions;
use crate::gate::Call;
use crate::journal::Refused;

impl Actions {
    /// Records a refusal soon, without making its caller wait.
    pub fn note_refusal(&self, call: &Call, refusal: &Refusal) {
        let budgets = self.journal.policy().budgets.iter().filter(|_| refusal.reason == Reason::OverBudget);
        let refused = Refused {
            tool: cut(&call.tool),
            args: self.refused_arguments(call, refusal.reason),
            labels: self.refused_labels(call),
            caller: call.caller.name.clone(),
            run: cut(call.run.as_ref().unwrap_or(&call.caller.connection)),
            reason: refusal.reason,
            why: start_of(&refusal.why),
            budget: budgets.into_iter().find(|budget| budget.is_named_in(&refusal.why)).map(pawl_core::Budget::id),
            first: Time(0),
            last: Time(0),
            count: 1,
        };
        let Some(mut batch) = self.local.refusals.add(refused) else { return };
        self.journal.write_lazily(move |journal| journal.record_refusals(batch.take()));
    }

    fn refused_labels(&self, call: &Call) -> Option<Raw> {
        let labels = call.caller.labels.to_raw()?;
        Some(self.journal.masker_for(&call.tool, &labels.to_json()).for_deciding().raw(&labels))
    }

    fn refused_arguments(&self, call: &Call, reason: Reason) -> Raw {
        let text = call.args.get();
        let Some(args) = (text.len() <= REFUSED_ARGUMENTS_READ_MAX).then(|| Json::parse_lenient(text).ok()).flatten()
        else {
            return Raw::of(&format!("[{} bytes that were not kept]", text.len()));
        };
        // Under a misspelt tool or argument, a secret would not be known for one.
        let tools = &self.journal.policy().tools;
        let may_be_misspelt = match reason {
            Reason::UnknownTool => tools.values().any(|tool| !tool.secret.is_empty()),
            Reason::InvalidArguments | Reason::ToolUnavailable | Reason::DefinitionDrift | Reason::Misconfigured => {
                tools.get(&call.tool).is_some_and(|tool| !tool.secret.is_empty())
            }
            _ => false,
        };
        let shown = match may_be_misspelt {
            true => Json::Object(args.members().iter().map(|(name, _)| (name.clone(), MASK.into())).collect()),
            false => self.journal.masker_for(&call.tool, &args).for_deciding().json(&args),
        };
        let shown = Raw::from(&shown);
        if shown.get().len() <= REFUSAL_BYTES_MAX { shown } else { Raw::of(&start_of(shown.get())) }
    }
}

fn start_of(text: &str) -> String {
    let end = text.floor_char_boundary(REFUSAL_BYTES_MAX);
    if end == text.len() { text.to_owned() } else { format!("{}…", &text[..end]) }
}
