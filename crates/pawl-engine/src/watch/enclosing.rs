//! What a whole program needs besides a call's snapshot, since none of its steps can be held back.

use pawl_core::watch::Phase;
use pawl_snapshot::Difference;

use super::{Turn, Watch};
use crate::error::Error;
use crate::snapshot::Snapshot;
use crate::store::StoreError;

impl Watch {
    /// To be called after [`Self::begin`], before the program starts. Names what an undo could not bring back.
    pub async fn save_git_objects(&self) -> Result<Vec<String>, Error> {
        let mut turn = self.take_turn().await?;
        let Some(mut seen) = turn.open.seen.take() else { return Ok(vec!["the whole project".to_owned()]) };
        let saved = self.disk.run(move |disk| disk.save_git_objects(&mut seen).map(|saved| (seen, saved))).await;
        let (seen, (_held, unsaved)) =
            saved.map_err(|why| StoreError::Unavailable(format!("Git's objects cannot be saved: {why}")))?;
        (turn.open.seen, turn.open.latest) = (Some(seen), None);
        self.commit(&mut turn).await?;
        Ok(unsaved)
    }

    /// The stores that have lost objects, as changes of a program that has just ended. Looking is too slow for each call.
    pub(super) fn lost_git_objects(&self, turn: &Turn, before: &Snapshot) -> impl Iterator<Item = Difference> + use<> {
        let has_ended = turn.open.calls.iter().any(|open| open.process.is_some() && open.phase == Phase::Reporting);
        let stores = if has_ended { self.disk.stores_that_lost_objects(before) } else { Vec::new() };
        stores.into_iter().map(|path| Difference { path, before: None, after: None })
    }
}
