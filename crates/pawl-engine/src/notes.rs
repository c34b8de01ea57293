//! Notes each read in the journal by its digest, without making the read wait.

use parking_lot::Mutex;
use pawl_core::limits::READ_NOTES_QUEUED_MAX;
use pawl_core::{Digest, Reason};
use serde::Serialize;

use crate::Engine;

#[derive(Default)]
pub(crate) struct Notes(Mutex<Queued>);

#[derive(Default)]
struct Queued {
    notes: Vec<Note>,
    /// Whether a write that will take them is on its way.
    awaited: bool,
}

#[derive(Serialize)]
pub(crate) struct Note {
    pub(crate) tool: String,
    pub(crate) caller: String,
    pub(crate) run: String,
    pub(crate) args: Digest,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) observed: Option<Reason>,
}

/// Takes the notes when its write runs. If that never does, the next read asks for another.
struct Collector {
    notes: std::sync::Arc<Notes>,
    taken: Option<Vec<Note>>,
}

impl Collector {
    fn take(&mut self) -> &[Note] {
        self.taken.get_or_insert_with(|| std::mem::take(&mut *self.notes.0.lock()).notes)
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        if self.taken.is_none() {
            self.notes.0.lock().awaited = false;
        }
    }
}

impl Engine {
    pub(crate) fn note_read(&self, note: Note) {
        let mut queued = self.0.notes.0.lock();
        if queued.notes.len() < READ_NOTES_QUEUED_MAX {
            queued.notes.push(note);
        }
        if std::mem::replace(&mut queued.awaited, true) {
            return;
        }
        drop(queued);
        let (name, mut collector) = (self.new_name(), Collector { notes: self.0.notes.clone(), taken: None });
        self.journal().write_lazily(move |journal| {
            journal.append(&format!("reads/{:014x}/{name}", journal.now.0), 1, &collector.take(), None).map(drop)
        });
    }
}
