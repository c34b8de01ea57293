//! A whole program under `pawl guard`, as one action.

use pawl_core::{Json, Raw, State};
use pawl_engine::{Call, CallName, Caller, Engine, Executor, Lasting, Permit, Report};
use pawl_hooks::Outcome;

use crate::hook::outcome_of;
use crate::project::Project;
use crate::rules::Rules;
use crate::tools::GUARD;

const CALLER: &str = "guard";

/// While this lives, every change to the project that is no hooked call's is the program's.
pub struct Guarded {
    engine: Engine,
    name: CallName,
}

impl Guarded {
    /// Saves the project, and records the start. The error says why the program may not run.
    pub async fn begin(project: &Project, command: &str) -> Result<Self, String> {
        project.check_size()?;
        let config = Rules::read(project, project.folder()).and_then(|rules| rules.config(project)?.setup());
        let engine = Engine::open(config.map_err(|error| error.to_string())?.setup).await;
        let engine = engine.map_err(|error| error.to_string())?;
        let run = format!("guard-{:.8}", engine.journal.new_name());
        let args = Raw::from(&Json::object([("command", crate::calls::masked(command).into())]));
        let call = Call {
            executor: Some(Executor { lasting: Lasting::WithThisProcess, ..Executor::default() }),
            ..Call::new(GUARD, args, Caller::new(CALLER, &run))
        };
        let name = CallName { run, call: String::new(), via: CALLER.to_owned() };
        let why = match engine.watch.begin(&call, name.clone()).await {
            Ok(Permit::Withheld(report)) => withheld(&report),
            Ok(_) => return Ok(Self { engine, name }),
            Err(error) => error.to_string(),
        };
        engine.close().await;
        Err(why)
    }

    /// Saves Git's objects too. Names what an undo could still not bring back.
    pub async fn save_git_objects(&self) -> Result<Vec<String>, String> {
        self.engine.watch.save_git_objects().await.map_err(|error| error.to_string())
    }

    pub fn run(&self) -> &str {
        &self.name.run
    }

    /// Saves the project again, and records the end. A program that a signal ended has no exit code.
    pub async fn end(self, exit_code: Option<i32>) -> Result<(), String> {
        let outcome = if exit_code == Some(0) { Outcome::Done } else { Outcome::Failed { exit_code } };
        let ended = self.engine.watch.end(&self.name, outcome_of(outcome), None).await;
        self.engine.close().await;
        ended.map_err(|error| error.to_string())
    }
}

fn withheld(report: &Report) -> String {
    let (id, state, why) = (report.action.id(), report.action.state, report.why().unwrap_or_default());
    match state {
        State::Proposed => format!("The command was not run. {why} Run `pawl approve {id}`, and then start it again."),
        _ => format!("The command was not run, since action {id} is {state}. {why}"),
    }
}
