//! Saves files and trees, compares them, and puts them back. Everything here blocks.
//!
//! `scan` turns what is on disk into a Merkle tree of [`Entry`]s. `codec` cuts contents into chunks, and names,
//! compresses and encrypts them. `store` keeps those in packs. `snapshot` and `differences` read a tree, and `restore`
//! writes it back. `docs/internals/snapshots.md` describes the format, and why it is safe.
//!
//! A path that comes out is relative to the store's base folder if it lies beneath that, and absolute otherwise. A
//! path that goes in may be either. No link beneath the base folder is ever followed.

mod codec;
mod content;
mod differences;
mod entry;
mod error;
mod place;
mod restore;
mod scan;
mod snapshot;
mod store;
mod sys;

pub use codec::{Codec, Id, chunks};
pub use differences::Difference;
pub use entry::{Entry, Kind};
pub use error::Error;
pub use restore::{Failure, RestoreOptions, Restored};
pub use scan::{Gap, GapKind, Options};
pub use snapshot::{Reference, Snapshot};
pub use store::{Collection, Effort, Freed, Store, Window};
