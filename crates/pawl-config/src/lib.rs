//! Reads `pawl.toml`, its env file and `pawl.lock`, and drafts them from a client's list of servers.
//!
//! [`Config::find`] reads the file, and [`Config::setup`] gives what an engine is made from. Neither starts anything.
//! What only the servers can tell is checked apart, by [`Config::check_against`].

mod coding;
mod config;
mod desktop;
mod document;
mod draft;
mod env_file;
mod error;
mod keys;
mod lock;
pub mod machine;
mod names;
mod new_rule;
mod notify;
mod offer;
mod oidc;
mod path;
mod people;
mod policy;
mod presets;
mod programs;
mod reach;
mod reload;
mod secrecy;
mod servers;
mod slack;
mod sources;
mod start_folder;
#[cfg(feature = "terminal")]
pub mod terminal;
mod text;
mod tool;
mod variables;
mod warnings;

use pawl_limits::config as limits;

pub use coding::{CODING_TOOLS, CodingSettings, HookJournal};
pub use config::{Assembled, Config, FILE_NAME};
pub use document::{Document, Node};
#[cfg(feature = "rewrite")]
pub use draft::rewrite::{Restored, Rewrite, restore_client};
pub use draft::{ClaimedReads, ClientEntry, Draft, DraftOptions, DraftedServer, NewFile, save_new};
pub use error::ConfigError;
pub use lock::{Drift, Lock};
pub use machine::Machine;
pub use new_rule::{AddedRule, NewRule};
pub use notify::{Channel, Notification};
pub use offer::{Offered, SourceOffer};
pub use oidc::Oidc;
pub use people::{Access, Principal, Role};
pub use programs::Declaration;
pub use secrecy::secrets_inside;
pub use slack::{SlackApi, SlackApp};
