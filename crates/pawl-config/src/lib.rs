//! Reads `pawl.toml`, its env file and `pawl.lock`, and drafts them from a client's list of servers.
//!
//! [`Config::find`] reads the file, and [`Config::setup`] gives what an engine is made from. Neither starts anything.
//! What only the servers can tell is checked apart, by [`Config::check_against`].

mod coding;
mod config;
mod document;
mod draft;
mod env_file;
mod error;
mod keys;
mod lock;
mod names;
mod offer;
mod path;
mod people;
mod policy;
mod programs;
mod reach;
mod secrecy;
mod servers;
mod sources;
mod text;
mod variables;
mod warnings;

use pawl_limits::config as limits;

pub use coding::{CODING_TOOLS, CodingSettings, HookJournal};
pub use config::{Assembled, Config, FILE_NAME};
pub use document::{Document, Node};
pub use draft::{ClientEntry, Draft, DraftedServer, NewFile, save_new};
pub use error::ConfigError;
pub use lock::{Drift, Lock};
pub use offer::{Offered, SourceOffer};
pub use people::{Channel, Notification, Principal, Role};
pub use programs::Declaration;
pub use secrecy::secrets_inside;
