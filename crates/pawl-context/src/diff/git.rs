//! Asks git which files have changed, and what they held. It only reads, and never uses the network.
//!
//! An agent may have written the folder, so git must start no program that a repository's settings name.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use rustc_hash::FxHashSet;

use crate::Error;
use crate::limits::{FILE_BYTES_MAX, GIT_WAIT_S};

/// A file that may differ from the base.
pub(super) struct Change {
    /// Relative to the root. The file may be gone.
    pub(super) path: String,
    /// The id of what it held, under whichever name. `None` if it is new.
    pub(super) blob: Option<String>,
}

pub(super) struct Git<'a> {
    root: &'a Path,
    /// The settings that name a program to pass files through.
    filter_keys: Vec<String>,
    /// How long one command may take.
    wait: Duration,
}

impl<'a> Git<'a> {
    pub(super) fn new(root: &'a Path) -> Result<Self, Error> {
        let git = Self { root, filter_keys: Vec::new(), wait: Duration::from_secs(GIT_WAIT_S) };
        let keys = git.answer(&["config", "-z", "--name-only", "--get-regexp", r"^filter\."])?.unwrap_or_default();
        if keys.contains(char::REPLACEMENT_CHARACTER) {
            return Err(Error::Git("a filter in git's settings has a name that is not UTF-8; rename it".into()));
        }
        Ok(Self { filter_keys: keys.split_terminator('\0').map(str::to_owned).collect(), ..git })
    }

    /// What is committed, staged, edited or untracked beneath the root, since `HEAD` parted from `base`.
    pub(super) fn changes(&self, base: &str) -> Result<Vec<Change>, Error> {
        let start = self.start(base)?;
        let compare = |options: &[&str]| {
            self.text(&[&["diff-index", "-z", "--relative", "--ignore-submodules"], options, &[&start, "--"]].concat())
        };
        let listed = compare(&["-M"])?;
        let (mut changes, mut fields) = (Vec::new(), listed.split('\0'));
        // `:MODE MODE ID ID STATUS`, the path, and for a rename the new path.
        while let Some([mode, _, blob, _, status]) =
            fields.next().and_then(|head| <[_; 5]>::try_from(head.split(' ').collect::<Vec<_>>()).ok())
        {
            let path = fields.nth(usize::from(status.starts_with(['R', 'C']))).unwrap_or_default().to_owned();
            changes.push(Change { path, blob: mode.starts_with(":100").then(|| blob.to_owned()) });
        }
        // That list also has the files that were only touched, as all are in a copied folder. This one has
        // only the binary ones among those.
        let counted = compare(&["--numstat", "--no-renames"])?;
        let differing: FxHashSet<_> = counted.split('\0').filter_map(|line| line.splitn(3, '\t').nth(2)).collect();
        changes.retain(|change| differing.contains(change.path.as_str()));
        let untracked = self.text(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        changes.extend(untracked.split_terminator('\0').map(|path| Change { path: path.to_owned(), blob: None }));
        // A file that was only taken out of the index is listed twice, first with what it held.
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes.dedup_by(|next, change| next.path == change.path);
        Ok(changes)
    }

    /// The id of the commit or tree to compare with.
    fn start(&self, base: &str) -> Result<String, Error> {
        let commit = |name| {
            self.answer(&["rev-parse", "--quiet", "--verify", "--end-of-options", &format!("{name}^{{commit}}")])
        };
        match commit(base)? {
            Some(id) => self.answer(&["merge-base", &id, "HEAD"])?.ok_or_else(|| {
                Error::Git(format!(
                    "`{base}` and HEAD share no history; in a shallow clone, run `git fetch --unshallow`"
                ))
            }),
            // Before the first commit, every file is new.
            None if base == "HEAD" => Ok(self.text(&["hash-object", "-t", "tree", "--stdin"])?.trim().to_owned()),
            None => {
                Err(Error::Git(format!("git knows no commit `{base}`; name one branch, tag or commit, such as `main`")))
            }
        }
    }

    /// Hands over what each change's file held: nothing if it is new or was too large to pack.
    pub(super) fn read_old(&self, changes: &[Change], mut visit: impl FnMut(&Change, &[u8])) -> Result<(), Error> {
        let (_, read) = self.run(&["cat-file", "--batch"], |mut requests, replies| {
            let mut replies = BufReader::new(replies);
            changes.iter().try_for_each(|change| {
                let old = change.blob.as_ref().map_or(Ok(Vec::new()), |id| blob(id, &mut requests, &mut replies));
                old.map(|old| visit(change, &old))
            })
        })?;
        read.map_err(|cause| {
            Error::Git(format!(
                "git cannot give a file as it was: {cause}; in a partial clone, run `git diff` on the base first"
            ))
        })
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        // A git hook exports these, and the repository that counts is the one around the root.
        command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
        // Only `git config` obeys this, and would then list none of the repository's filters.
        command.env_remove("GIT_CONFIG");
        command.current_dir(self.root).env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "");
        command.args(["-c", "core.fsmonitor=", "-c", "safe.bareRepository=explicit"]);
        // Unlike `-c`, this takes a key with `=` in it.
        command.args(self.filter_keys.iter().map(|key| format!("--config-env={key}=PAWL_EMPTY"))).env("PAWL_EMPTY", "");
        command.args(arguments);
        command
    }

    fn text(&self, arguments: &[&str]) -> Result<String, Error> {
        self.answer(arguments)?
            .ok_or_else(|| Error::Git(format!("`git {}` failed; run it to see why", arguments.join(" "))))
    }

    /// `None` if git says no, by exiting with 1.
    fn answer(&self, arguments: &[&str]) -> Result<Option<String>, Error> {
        let mut said = Vec::new();
        let ran = self.run(arguments, |input, mut output| {
            drop(input);
            output.read_to_end(&mut said)
        });
        match ran? {
            (Some(0), Ok(_)) => Ok(Some(String::from_utf8_lossy(&said).trim_end_matches(['\r', '\n']).to_owned())),
            (Some(1), _) => Ok(None),
            _ => Err(Error::Git(format!(
                "a diff needs a git repository, and git fails in `{}`; run `git diff` there to see why",
                self.root.display()
            ))),
        }
    }

    /// Gives git's exit code, and what `talk` gave. Its errors are not read, since they can quote any file.
    fn run<T>(
        &self,
        arguments: &[&str],
        talk: impl FnOnce(ChildStdin, ChildStdout) -> io::Result<T>,
    ) -> Result<(Option<i32>, io::Result<T>), Error> {
        let mut command = self.command(arguments);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map_err(not_started)?;
        let (pipes, (talking, ended), wait) =
            (child.stdin.take().zip(child.stdout.take()), mpsc::channel::<()>(), self.wait);
        // Git waits for ever if one of its files is a pipe.
        let watch = thread::Builder::new().spawn(move || {
            let is_late = ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) && child.kill().is_ok();
            (is_late, child.wait().ok().and_then(|status| status.code()))
        });
        let said = pipes.map_or(Err(io::ErrorKind::BrokenPipe.into()), |(input, output)| talk(input, output));
        drop(talking);
        match watch.map_err(not_started)?.join() {
            Ok((false, code)) => Ok((code, said)),
            _ => Err(Error::Git(format!(
                "git has not finished in {} s; run `git diff` to see why, or choose a nearer base",
                wait.as_secs()
            ))),
        }
    }
}

fn blob(id: &str, requests: &mut impl Write, replies: &mut impl BufRead) -> io::Result<Vec<u8>> {
    requests.write_all(format!("{id}\n").as_bytes())?;
    // `ID blob SIZE`, the bytes, and a line end.
    let (mut head, mut bytes) = (String::new(), Vec::new());
    replies.read_line(&mut head)?;
    let size = head.split_whitespace().nth(2).and_then(|size| size.parse::<u64>().ok());
    let size = size.ok_or_else(|| io::Error::other(format!("{id} is missing")))?;
    let mut reply = replies.take(size + 1);
    if size <= FILE_BYTES_MAX as u64 {
        reply.by_ref().take(size).read_to_end(&mut bytes)?;
    }
    io::copy(&mut reply, &mut io::sink())?;
    Ok(bytes)
}

fn not_started(cause: io::Error) -> Error {
    Error::Git(format!("cannot start git: {cause}; install it, or ask a question instead"))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn git_is_ended_if_it_waits_for_ever() {
        let folder = tempfile::tempdir().unwrap();
        let script = "git init -q && rm .git/config && mkfifo .git/config";
        assert!(Command::new("sh").args(["-c", script]).current_dir(folder.path()).status().unwrap().success());
        let git = Git { root: folder.path(), filter_keys: Vec::new(), wait: Duration::from_secs(1) };
        assert!(git.changes("HEAD").err().unwrap().to_string().starts_with("git has not finished in 1 s"));
    }
}
