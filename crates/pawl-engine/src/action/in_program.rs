//! Actions whose tool is a function of a program, in a process that may not be that program.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use pawl_core::limits::PROPOSER_WAIT;
use pawl_core::{Action, Definition, Reason, Refusal, State, ToolPolicy};

use super::Actions;
use crate::error::Error;
use crate::gate::Gate;
use crate::journal::Journal;
use crate::report::Report;
use crate::settings::Settings;
use crate::tools::{Grant, Outcome, Read, Source, SourceSettings};

pub(super) fn absent(tool: &str) -> Refusal {
    Refusal::new(Reason::ToolUnavailable, format!("`{tool}` is a function of a program, and only that can run it."))
}

impl Actions {
    /// The same journal and sources, with this program's tools and their policies in place of any other program's.
    pub(crate) async fn with_program(
        &self,
        source: Arc<dyn Source>,
        policies: BTreeMap<String, Arc<ToolPolicy>>,
    ) -> Self {
        let mut settings = Settings::clone(&self.journal.settings);
        settings.policy.tools.extend(policies);
        let journal = Arc::new(Journal { settings: Arc::new(settings), ..Journal::clone(&self.journal) });
        let catalog = Arc::new(self.catalog.with_program(journal.settings.clone(), source).await);
        let gate = Arc::new(Gate { journal: journal.clone(), catalog: catalog.clone(), ..Gate::clone(&self.gate) });
        Self { journal, catalog, gate, ..self.clone() }
    }

    /// The same with the action's tool as the journal remembers it, which is enough to check an edit.
    pub(super) async fn with_stand_in(&self, action: &Action) -> Result<Self, Error> {
        let tool = self.journal.remembered_tool(action).await?.ok_or_else(|| absent(&action.opened.tool))?;
        let settings = SourceSettings::of_program(tool.principal.clone());
        let source = Arc::new(StandIn { settings, definitions: Arc::new([tool.definition()]) });
        let policy = ToolPolicy { defaults: tool.defaults.map(|it| Arc::new(it.to_json())), ..tool.policy };
        Ok(self.with_program(source, BTreeMap::from([(tool.name, Arc::new(policy))])).await)
    }

    /// Whether its tool is a function that cannot be run from here just now.
    pub(super) async fn waits_for_program(&self, action: &Action) -> bool {
        action.opened.binding.in_program && self.tool_of(action).await.and_then(|tool| tool.ready()).is_err()
    }

    /// Waits for a connected program to run an approved action. If none does, the action says what it waits for.
    pub(super) async fn leave_to_program(&self, action: &Action) -> Result<Report, Error> {
        let (id, tool) = (action.id(), &action.opened.tool);
        if self.journal.programs_with(action).await?.iter().any(|program| !program.on_call.contains(tool)) {
            self.journal.wait_while(id, |state| state == State::Approved, PROPOSER_WAIT).await?;
        }
        let report = self.journal.outcome(id).await?;
        if report.action.state != State::Approved || report.details.delay.is_some() {
            return Ok(report);
        }
        let delay = format!(
            "`{tool}` is a function of a program. It runs once, when that program next makes the call or serves the \
             tool, unless it expires or is denied first."
        );
        _ = self.note_delay_in(id, delay, None).await;
        Ok(self.journal.outcome(id).await?)
    }
}

/// A program's tool without the program.
struct StandIn {
    settings: SourceSettings,
    definitions: Arc<[Definition]>,
}

#[async_trait]
impl Source for StandIn {
    fn settings(&self) -> &SourceSettings {
        &self.settings
    }

    async fn definitions(&self) -> Result<Arc<[Definition]>, String> {
        Ok(self.definitions.clone())
    }

    fn ready(&self, tool: &str) -> Result<(), Refusal> {
        Err(absent(tool))
    }

    async fn read(&self, read: Read) -> Outcome {
        Outcome::Unsent(absent(read.tool()).why)
    }

    async fn change(&self, grant: Grant) -> Outcome {
        Outcome::Unsent(absent(grant.tool()).why)
    }

    fn is_pinned(&self) -> bool {
        false
    }
}
