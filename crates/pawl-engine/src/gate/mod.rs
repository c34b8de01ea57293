//! Finds out all that is needed to decide on a call, and writes nothing: `check` finds its tool and checks its arguments,
//! `before` reads its target, `examine` applies the rules, and `earlier` finds the actions that it may be the same as.

mod before;
mod check;
mod conversation;
mod earlier;
mod examine;
mod files;
mod hand_overs;
mod locks;
mod view;

use std::sync::Arc;

use pawl_core::{Action, Raw, Time};

pub(crate) use self::check::Checked;
pub use self::conversation::Conversation;
pub(crate) use self::earlier::{Earlier, Identity, earlier_actions, match_earlier};
pub(crate) use self::examine::{Examined, Purpose};
pub(crate) use self::hand_overs::{PendingHandOver, PendingHandOvers};
pub(crate) use self::locks::{LockSet, Locks};
use crate::caller::Caller;
use crate::journal::Journal;
use crate::report::Details;
use crate::snapshot::Disk;
use crate::tools::{Catalog, CodeFiles, Context};

#[derive(Clone)]
pub(crate) struct Gate {
    pub(crate) journal: Arc<Journal>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) disk: Arc<Disk>,
    pub(crate) code_files: CodeFiles,
    pub(crate) hand_overs: Arc<PendingHandOvers>,
}

/// A tool's name and arguments, as an agent sent them.
#[derive(Clone)]
pub struct Call {
    pub tool: String,
    pub args: Raw,
    pub caller: Caller,
    /// Without one, the caller's connection is the run.
    pub run: Option<String>,
    /// Counts if the tool's own `key` gives none.
    pub key: Option<String>,
    pub context: Context,
    /// Its key only numbers a step of its run. So it joins a waiting action of the same content, and needs a person
    /// to do again what the run has done and cannot undo.
    pub step: bool,
    /// Arguments' names, each with the name of what its id stands for. They are added to the question.
    pub labels: Vec<(String, String)>,
    /// Set by a caller that is about to execute the call itself.
    pub executor: Option<Executor>,
    /// If it would run now, nothing is recorded, and it is refused with `would_run`.
    pub only_propose: bool,
    /// When its caller made it, if that was before it came to be judged, as for an approval or an edit.
    pub called_at: Option<Time>,
    /// The time that its rules see in place of the clock's, for a call that is only explained.
    pub at: Option<Time>,
}

/// What a caller that executes its own calls adds to one.
#[derive(Clone, Debug, Default)]
pub struct Executor {
    /// It can ask the person who sits at it, in place of a proposal.
    pub can_ask: bool,
    pub lasting: Lasting,
    /// It may ask about one call twice before it runs it.
    pub may_ask_twice: bool,
    /// What the call does that its arguments leave out, such as the text that it writes. An approval is bound to it.
    pub content: Option<Arc<str>>,
    /// A person who has to decide is shown the content. It is not stored otherwise.
    pub shows_content: bool,
}

/// How long a call goes on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lasting {
    #[default]
    UntilReported,
    /// Its caller reports it as soon as it has begun.
    InBackground,
    /// It is a whole program, which this process runs. Other calls may be made within it.
    WithThisProcess,
}

impl Call {
    pub fn new(tool: impl Into<String>, args: Raw, caller: Caller) -> Self {
        let (context, labels) = (Context::default(), Vec::new());
        Self {
            tool: tool.into(),
            args,
            caller,
            run: None,
            key: None,
            context,
            step: false,
            labels,
            executor: None,
            only_propose: false,
            called_at: None,
            at: None,
        }
    }

    /// The call that made `action`, with these arguments. `details` are its own, with their secrets.
    pub(crate) fn of(action: &Action, details: &Details, args: Raw) -> Self {
        let opened = &action.opened;
        let caller = Caller { labels: details.labels(), ..Caller::new(&opened.caller, &opened.connection) };
        Self {
            run: Some(opened.run.clone()),
            called_at: Some(details.called_at(action)),
            ..Self::new(&opened.tool, args, caller)
        }
    }

    /// The same, made anew.
    pub(crate) fn again(action: &Action, details: &Details, args: Raw) -> Self {
        Self { called_at: None, ..Self::of(action, details, args) }
    }
}
