//! Running the command on Linux, where it can be confined, and on macOS.

mod channel;
mod family;
mod git_folders;
mod keeper;
mod known;
mod places;
mod process;
mod relay;
mod signals;

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

use pawl_tools::{ModeWatch, Sandbox, resolve_links};
use signal_hook::consts::SIGKILL;

use self::channel::Report;
pub use self::keeper::keep;
use self::places::Places;
use self::process::Keeper;
pub use self::relay::Outside;
use self::relay::{Relay, SOCKET_VARIABLE};
pub use self::signals::end_like;
use super::{Error, Request};
use crate::Project;

/// All that can fail before the command is recorded has been done.
pub(super) struct Prepared {
    command: Vec<OsString>,
    keeper: Keeper,
    confined: Option<Confined>,
}

struct Confined {
    sandbox: Sandbox,
    relay: Relay,
    temporary: Option<OwnTemporary>,
    own_folders: Vec<PathBuf>,
}

/// The command's `TMPDIR`, when the usual one takes no new files. What the command leaves there stays.
struct OwnTemporary(PathBuf);

impl Drop for OwnTemporary {
    fn drop(&mut self) {
        _ = fs::remove_dir(&self.0);
    }
}

impl Prepared {
    pub(super) fn new(project: &Project, request: Request, tell: &dyn Fn(&str)) -> io::Result<Self> {
        if request.unconfined {
            return Ok(Self { command: request.command, keeper: Keeper::spawn(None, &[])?, confined: None });
        }
        let mut confined = Confined::new(project, &request, tell)?;
        let mut variables = vec![(SOCKET_VARIABLE, confined.relay.socket())];
        variables.extend(confined.temporary.as_ref().map(|own| ("TMPDIR", own.0.as_path())));
        let keeper = Keeper::spawn(Some(confined.relay.socket()), &variables)?;
        confined.relay.serve(project, request.answer_hook, keeper.id())?;
        Ok(Self { command: request.command, keeper, confined: Some(confined) })
    }

    /// When this returns, no process of the command's is left, and no hook is being answered.
    pub(super) async fn run(self, tell: &dyn Fn(&str)) -> Result<ExitStatus, Error> {
        let Self { command, keeper, confined } = self;
        let name = command.first().cloned().unwrap_or_default();
        let (sandbox, mut kept) = confined
            .map(|given| (given.sandbox, (ModeWatch::start(given.own_folders), given.relay, given.temporary)))
            .unzip();
        let report = tokio::task::spawn_blocking(|| keeper.run(command, sandbox)).await.map_err(io::Error::other);
        if let Some(restored) = kept.as_mut().and_then(|(modes, ..)| modes.finish()) {
            tell(&restored.replacen("pawl: the", "The", 1));
        }
        match report.flatten().map_err(Error::cannot_start)? {
            Some(Report::Ended { wait_status, leftovers }) => {
                if leftovers > 0 {
                    let processes = if leftovers == 1 { "process" } else { "processes" };
                    tell(&format!("The guard ended {leftovers} {processes} that the command left running."));
                }
                Ok(ExitStatus::from_raw(wait_status))
            }
            Some(Report::NotStarted { is_missing: true, .. }) => Err(Error::missing(&name)),
            Some(Report::NotStarted { why, .. }) => Err(Error::not_executable(&name, &why)),
            Some(Report::NotConfined(why)) => Err(Error::not_confined(&why)),
            None => {
                tell("The guard's keeper was killed. What the command started may still be running.");
                Ok(ExitStatus::from_raw(SIGKILL))
            }
        }
    }
}

impl Confined {
    fn new(project: &Project, request: &Request, tell: &dyn Fn(&str)) -> io::Result<Self> {
        let machine = &project.machine;
        // This makes the state folder, if it is new.
        let relay = Relay::listen(&machine.state)?;
        let mut places = Places::find(project, request);
        for named in request.allow_write.iter().map(PathBuf::as_path).chain([project.folder()]) {
            if !places.covers(&resolve_links(named)) {
                tell(&format!(
                    "{} holds Pawl's state folder, which stays closed. The rest of it can be changed, but no file can \
                     be made or removed directly in it.",
                    named.display()
                ));
            }
        }
        known::advice(&request.command).into_iter().for_each(tell);
        let (usual, mut temporary) = (resolve_links(&std::env::temp_dir()), None);
        if !places.covers(&usual) {
            let mut builder = tempfile::Builder::new();
            let own = builder.prefix("pawl-").permissions(Permissions::from_mode(0o700)).tempdir_in(usual)?.keep();
            places.add(own.clone());
            temporary = Some(OwnTemporary(own));
        }
        let own_folders = vec![machine.state.clone(), project.state_folder().to_owned()];
        Ok(Self { sandbox: places.into_sandbox(), relay, temporary, own_folders })
    }
}
