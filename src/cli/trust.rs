//! `trust`.

use pawl_coding::Rules;
use pawl_config::FILE_NAME;

use super::failure::{Exit, Failure};
use super::invocation::Invocation;
use super::terminal::{self, DIM, GOOD, block, paint};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Take the acceptance back
    #[arg(long)]
    revoke: bool,
}

pub(crate) fn run(here: &Invocation, Args { revoke }: Args) -> Result<Exit, Failure> {
    let project = here.project()?;
    let path = project.folder().join(FILE_NAME);
    let accepted = if revoke { Rules::revoke(&project).map(|()| None) } else { Rules::accept(&project) }?;
    let file = terminal::escape(&path.to_string_lossy());
    let text = match &accepted {
        Some(text) => format!(
            "{}\n{} All of {file} now counts for coding agents, for as long as it reads as above.\n",
            block(text, 2, |_| DIM),
            paint(GOOD, "ok")
        ),
        None if revoke => format!("Of {file}, only what is stricter than the defaults now counts for coding agents.\n"),
        None => format!("There is no {file}, so coding agents get the defaults.\n"),
    };
    here.print(&serde_json::json!({ "config": path.to_string_lossy(), "accepted": accepted.is_some() }), || text)?;
    Ok(Exit::Done)
}
