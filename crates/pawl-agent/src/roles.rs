//! Where an agent's prompts and models come from, when not from the agent itself.

use std::sync::Arc;

use crate::{Model, Role};

/// Gives prompts and models by agent and role, in place of the agents' own. Where it gives none, the agent's own is
/// used, and then Pawl's: the task is the drafter's prompt, and the judge has a general brief and the drafter's model.
pub trait Roles: Send + Sync {
    /// The prompt, in which `{{…}}` holds an expression. A run is bound to it, as to the agent's source.
    fn prompt(&self, _agent: &str, _role: Role) -> Option<String> {
        None
    }

    /// The model. A run may be resumed with another.
    fn model(&self, _agent: &str, _role: Role) -> Option<Arc<dyn Model>> {
        None
    }
}
