//! The part of `check` that tells whether coding agents' hooks fire.

use std::time::{SystemTime, UNIX_EPOCH};

use pawl_coding::Project;
use pawl_core::Time;
use pawl_hooks::{Agent, Installation, Scope};
use serde::Serialize;

use super::install::Site;
use crate::cli::invocation::Invocation;
use crate::cli::terminal::{BAD, BOLD, GOOD, WAITS, escape, paint};
use crate::cli::time;

/// Each agent that has hooks here, or whose hooks have fired here.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub(crate) struct Hooks(Vec<AgentHooks>);

#[derive(Serialize)]
struct AgentHooks {
    agent: Agent,
    /// Whether they have fired in this project since they were installed, and nothing is known to stop them.
    firing: bool,
    last_fired: Option<Time>,
    installed: Vec<Installation>,
    /// They have fired although the settings show no trust, so a flag may have overruled those.
    #[serde(skip)]
    fire_untrusted: bool,
}

impl Hooks {
    /// With them comes their project, if it has hooks of any kind or has had.
    pub(crate) fn find(here: &Invocation) -> (Self, Option<Project>) {
        // With no home folder there are none.
        let Ok(site) = Site::find(here) else { return (Self::default(), None) };
        let installed = site.with_places(|places| places.installations(&site.program));
        let of = |agent| {
            let installed = installed.iter().filter(|hooks| hooks.agent == agent).cloned().collect();
            AgentHooks::new(agent, installed, site.project.last_hook(agent))
        };
        let all = Self(Agent::ALL.into_iter().filter_map(of).collect());
        let has_hooks = !all.0.is_empty() || site.project.has_hooks();
        (all, has_hooks.then_some(site.project))
    }

    /// The project, if hooks are installed for it. The user's own count only in a repository: any folder would do else.
    pub(crate) fn awaited_in(here: &Invocation) -> Option<Project> {
        let (hooks, project) = Self::find(here);
        project.filter(|project| hooks.are_used_here() || project.folder().join(".git").exists())
    }

    pub(crate) fn are_blocked(&self) -> bool {
        self.0.iter().any(|agent| agent.installed.iter().any(|hooks| is_blocked(hooks, agent.fire_untrusted)))
    }

    /// Whether an agent has worked in this project, or it has hooks of its own.
    pub(crate) fn are_used_here(&self) -> bool {
        self.0.iter().any(|it| it.last_fired.is_some() || it.installed.iter().any(|it| it.scope == Scope::Project))
    }

    pub(crate) fn show(&self) -> String {
        self.0.iter().map(AgentHooks::show).collect()
    }
}

fn is_blocked(hooks: &Installation, fire_untrusted: bool) -> bool {
    !hooks.problems.is_empty() || (!hooks.untrusted.is_empty() && !fire_untrusted)
}

impl AgentHooks {
    fn new(agent: Agent, installed: Vec<Installation>, fired: Option<SystemTime>) -> Option<Self> {
        if installed.is_empty() && fired.is_none() {
            return None;
        }
        let has_fired = |hooks: &Installation| {
            let written = hooks.file.metadata().and_then(|file| file.modified());
            fired.zip(written.ok()).is_some_and(|(fired, written)| fired >= written)
        };
        // With two installations, there is no telling which of them fired.
        let fire_untrusted = matches!(&installed[..], [only] if has_fired(only));
        let firing = installed.iter().any(|hooks| has_fired(hooks) && !is_blocked(hooks, fire_untrusted));
        let micros = fired.and_then(|fired| fired.duration_since(UNIX_EPOCH).ok()?.as_micros().try_into().ok());
        Some(Self { agent, firing, last_fired: micros.map(Time), installed, fire_untrusted })
    }

    fn show(&self) -> String {
        let is_blocked = self.installed.iter().all(|hooks| is_blocked(hooks, self.fire_untrusted));
        let (style, state) = match self.last_fired {
            _ if self.firing => (GOOD, "The hooks are firing."),
            _ if is_blocked && !self.installed.is_empty() => (BAD, "The hooks are not working."),
            _ if self.installed.is_empty() => {
                (WAITS, "The hooks are not in the files that `pawl hook install` writes.")
            }
            Some(_) => (WAITS, "The hooks have not fired since their settings changed."),
            None => (WAITS, "The hooks have not fired in this project yet. Start a new session here."),
        };
        let last = self.last_fired.map(|at| format!(" They last fired here at {}.", time::local(at)));
        let title = paint(BOLD, format_args!("{}:", self.agent.title()));
        let mut text = format!("{title} {}{}\n", paint(style, state), last.unwrap_or_default());
        for hooks in &self.installed {
            let scope = if hooks.scope == Scope::User { "every project" } else { "this project" };
            let program = hooks.program.as_ref().map(|program| format!(", runs {}", program.display()));
            let line = format!("{}, for {scope}{}", hooks.file.display(), program.unwrap_or_default());
            text += &format!("  {}\n", escape(&line));
            let problem = paint(BAD.bold(), "problem:");
            let untrusted = if self.fire_untrusted { paint(WAITS.bold(), "warning:") } else { problem.clone() };
            for (label, reasons) in [(problem, &hooks.problems), (untrusted, &hooks.untrusted)] {
                text.extend(reasons.iter().map(|why| format!("    {label} {}\n", escape(why))));
            }
        }
        text
    }
}
