//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::plan::Profile;

/// Plans, or runs, the checks in checks.toml that a change needs
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Which checks to plan [default: full, or the profile of --plan]
    #[arg(value_enum)]
    pub(crate) profile: Option<Profile>,

    /// With `changed`: every changed path, from the top of the repository. They must equal what git reports
    #[arg(value_name = "PATH")]
    pub(crate) paths: Vec<OsString>,

    // Text that is not UTF-8 is taken here so that its refusal can say what to pass.
    /// The full id of the commit that the change starts from, an ancestor of HEAD [env: PAWL_BASE]
    #[arg(long, value_name = "COMMIT")]
    pub(crate) base: Option<OsString>,

    /// With no base: start from the merge base with this branch or tag [env: PAWL_TARGET] [default: origin/HEAD]
    #[arg(long, value_name = "REF", conflicts_with = "base")]
    pub(crate) target: Option<OsString>,

    /// The checks.toml to use, or its folder [default: the nearest one in this repository]
    #[arg(long, value_name = "FILE")]
    pub(crate) checks: Option<PathBuf>,

    /// Save the plan to this file
    #[arg(long, value_name = "FILE", conflicts_with = "plan")]
    pub(crate) save: Option<PathBuf>,

    /// Use a saved plan, after checking that it still holds
    #[arg(long, value_name = "FILE")]
    pub(crate) plan: Option<PathBuf>,

    /// Run the checks, and show each one's result and time
    #[arg(long)]
    pub(crate) execute: bool,

    /// Skip the checks that follow a failure
    #[arg(long, requires = "execute")]
    pub(crate) fail_fast: bool,
}
