//! The life of an action.
//!
//! `call` leads a call through the gate, and `admit` records it. A proposal goes on through `decide`, `approve` and
//! `claim`, and an unknown action through `recover` and `resend`. However an action comes to run, `start` records that,
//! `execute` sends it, and `finish` records what came of it. `by_caller` stands in for `execute` where the caller
//! runs the action itself.

mod admit;
mod approve;
mod background;
mod by_caller;
mod call;
mod claim;
mod decide;
mod execute;
mod explain;
mod finish;
mod hand_over;
mod in_program;
mod input;
mod live_policies;
mod plan;
mod read_log;
mod recover;
mod refusals;
mod replay;
mod resend;
mod restarts;
mod show;
mod start;
mod trace;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

pub(crate) use self::admit::Origin;
pub use self::by_caller::Permit;
pub use self::call::Forecast;
pub use self::decide::Resolution;
pub(crate) use self::execute::{Outgoing, Target};
pub use self::explain::Explanation;
pub(crate) use self::finish::Ending;
pub use self::hand_over::HandOver;
pub use self::plan::{PlanRefusal, steps};
use self::read_log::ReadNote;
pub use self::recover::Inquiry;
pub use self::replay::{PastCall, Replayed};
pub(crate) use self::start::{Decide, Entry, Next, StartOptions};
use self::trace::Tracer;
pub use self::trace::{Stage, StageRecord};
use crate::gate::Gate;
use crate::journal::{Journal, Queue, Refused};
use crate::retention::Retention;
use crate::tasks::Tasks;
use crate::tools::{Catalog, Deadline};

/// Takes calls and people's decisions. Clones share everything.
#[derive(Clone)]
pub struct Actions {
    pub(crate) journal: Arc<Journal>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) gate: Arc<Gate>,
    pub(crate) retention: Arc<Retention>,
    pub(crate) tasks: Arc<Tasks>,
    pub(crate) local: Arc<Local>,
    /// Time comes from a simulation, and not from this machine.
    pub(crate) is_simulated: bool,
}

/// What only this process knows.
#[derive(Default)]
pub(crate) struct Local {
    reads: Queue<ReadNote>,
    refusals: Queue<Refused>,
    tracer: Tracer,
    /// Raised when it proposes an action, which it should then be the one to claim.
    proposed: Notify,
    servers: restarts::Servers,
    /// Those of the last reload, until the engine is closed.
    pub(crate) newest: RwLock<Option<Actions>>,
    /// Why its settings are not as their files have them.
    settings_fault: Mutex<Option<String>>,
}

impl Actions {
    /// What a reload has put in the place of these. Long work, such as an agent's round, then makes its next call
    /// under the new policy. Those that have a program's tools are replaced by whoever serves the program.
    fn newer(&self) -> Option<Self> {
        let has_program = || self.catalog.sources.iter().any(|entry| entry.source.settings().in_program);
        let newest = self.local.newest.read();
        newest.as_ref().filter(|newest| !Arc::ptr_eq(&newest.journal, &self.journal) && !has_program()).cloned()
    }

    pub(crate) fn deadline(&self, timeout: Duration) -> Deadline {
        if self.is_simulated { Deadline::simulated(timeout) } else { Deadline::after(timeout) }
    }
}
