//! What it means to read, write or delete a path.

mod disk;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use pawl_limits::shell::{PATH_BYTES_MAX, WORDS_MAX};

use crate::judgement::{Judgement, PathPattern, Rule, Tracking};
use crate::marks::{self, BELOW, STAR, UNKNOWN};
use crate::{Places, address};
use disk::Disk;

/// The folder beside a `pawl.toml` that holds its journal and key.
const JOURNAL_FOLDER: &str = ".pawl";

/// Files that hold credentials wherever they are in the home folder.
const KEY_NAMES: &str = "*.pem *.p12 *.p8 *.kdbx id_rsa id_ed25519 .envrc .dev.vars *.tfvars *.tfstate credentials.json \
                         *credentials.csv *accessKeys.csv *service-account*.json client_secret*.json secrets.json \
                         secrets.y*ml master.key";

const CREDENTIALS: &str = include_str!("../../data/credentials.txt");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// Reads a file.
    Read,
    /// Reads all that is in a folder.
    Search,
    /// Adds to a file or folder, or changes its mode. Nothing is lost.
    Alter,
    /// Replaces a file's contents.
    Write,
    /// Removes it and all that is in it. A link is removed, not followed.
    Delete,
    /// Takes it to another place, so that it is gone from here but not lost.
    Move,
}

impl Access {
    fn removes(self) -> bool {
        matches!(self, Self::Delete | Self::Move)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Zone {
    Project,
    Temporary,
    Outside,
}

/// The places with their links followed, and the disk as the command has left it so far.
pub(crate) struct Files<'a> {
    pub(crate) disk: Disk,
    places: &'a Places,
    project: PathBuf,
    home: PathBuf,
    state: PathBuf,
    /// These two are left until a command changes something, since most only read.
    temporary: std::cell::OnceCell<Vec<PathBuf>>,
    protected: std::cell::OnceCell<Vec<PathBuf>>,
}

/// `path` as seen from the folder `cwd`.
pub(crate) fn absolute(cwd: &str, path: &str) -> String {
    if path.starts_with('/') { path.to_owned() } else { format!("{cwd}/{path}") }
}

fn real(path: &Path, follow_last: bool) -> PathBuf {
    Disk::default().resolve(path, follow_last).unwrap_or_else(|| path.to_owned())
}

/// Like `starts_with`, but the usual disks of macOS and Windows ignore case, and an empty path holds nothing.
fn is_within(path: &Path, folder: &Path) -> bool {
    let same = |a: &OsStr, b: &OsStr| a == b || cfg!(not(target_os = "linux")) && a.eq_ignore_ascii_case(b);
    let mut names = path.iter();
    folder.has_root() && folder.iter().all(|wanted| names.next().is_some_and(|name| same(name, wanted)))
}

fn is_in_journal(path: &Path) -> bool {
    path.iter().any(|name| name.eq_ignore_ascii_case(JOURNAL_FOLDER))
}

/// The part of a path before its first mark.
fn exact_part(path: &Path) -> PathBuf {
    path.iter().take_while(|name| marks::is_exact(&name.to_string_lossy())).collect()
}

impl<'a> Files<'a> {
    pub(crate) fn new(places: &'a Places) -> Self {
        let [project, home, state] = [&places.project, &places.home, &places.state].map(|path| real(path, true));
        let (disk, temporary, protected) = Default::default();
        Self { disk, places, project, home, state, temporary, protected }
    }

    pub(crate) fn project(&self) -> &Path {
        &self.project
    }

    fn temporary(&self) -> &[PathBuf] {
        self.temporary.get_or_init(|| self.places.temporary.iter().map(|path| real(path, true)).collect())
    }

    /// If one is a link, both the link and its target are protected.
    fn protected(&self) -> &[PathBuf] {
        let paths = self.places.protected.iter().chain([&self.places.state]);
        self.protected.get_or_init(|| paths.flat_map(|path| [real(path, false), real(path, true)]).collect())
    }

    /// The innermost place decides, since a home folder can lie in a temporary one, and the other way round.
    fn zone_of_real(&self, path: &Path) -> Zone {
        let temporary = self.temporary().iter().map(|folder| (folder, Zone::Temporary));
        let innermost = temporary
            .chain([(&self.home, Zone::Outside), (&self.project, Zone::Project)])
            .filter(|(folder, _)| is_within(path, folder))
            .max_by_key(|(folder, _)| folder.as_os_str().len());
        match innermost {
            Some((folder, Zone::Temporary)) if self.is_neighbour(path, folder) => Zone::Outside,
            other => other.map_or(Zone::Outside, |(_, zone)| zone),
        }
    }

    /// With the project in `/tmp/work/shop`, `/tmp/work` is no scratch space: what is already there is the user's.
    fn is_neighbour(&self, path: &Path, temporary: &Path) -> bool {
        let holds = |folder: &Path| is_within(&self.project, folder) || is_within(&self.home, folder);
        let holder = path.ancestors().find(|folder| holds(folder));
        holder.filter(|holder| *holder != temporary && is_within(holder, temporary)).is_some_and(|holder| {
            let next = path.iter().nth(holder.iter().count());
            next.is_none_or(|name| {
                name.to_string_lossy().contains(BELOW) || holder.join(name).symlink_metadata().is_ok()
            })
        })
    }

    pub(crate) fn zone(&self, path: &str) -> Zone {
        let real = self.disk.resolve(Path::new(path), true).filter(|_| !marks::is_unknown(path));
        real.map_or(Zone::Outside, |real| self.zone_of_real(&real))
    }

    /// Whether this folder looks like another of the user's projects, and not like a place for installed software.
    pub(crate) fn is_other_project(&self, folder: &str) -> bool {
        let Some(real) = self.disk.resolve(Path::new(folder), true) else { return false };
        let near = self.project.parent().filter(|parent| parent.parent().is_some()).into_iter().chain([&*self.home]);
        let mut below = near.filter_map(|near| real.strip_prefix(near).ok()?.iter().next());
        !is_within(&self.project, &real)
            && below.any(|name| !name.as_encoded_bytes().starts_with(b"."))
            && self.zone_of_real(&real) == Zone::Outside
    }

    pub(crate) fn check(&mut self, judgement: &mut Judgement, subject: &str, access: Access, cwd: &str, word: &str) {
        let path = absolute(cwd, word);
        let reads = matches!(access, Access::Read | Access::Search);
        if let Some(host) = path.strip_prefix("/dev/tcp/").or(path.strip_prefix("/dev/udp/")) {
            return judgement.raise(if address::is_local(host) { Rule::Project } else { Rule::Sends }, subject, "");
        }
        if word.is_empty() || reads && path.len() > PATH_BYTES_MAX {
            return;
        }
        // `..` after an unknown number of folders could lead anywhere.
        let climbs = path.split_once(BELOW).is_some_and(|(_, rest)| rest.split('/').any(|name| name == ".."));
        let is_known = reads || !marks::is_unknown(&path) && !climbs && path.len() <= PATH_BYTES_MAX;
        let follow_last = !access.removes() || path.ends_with('/') || path.ends_with("/.");
        let matches = if is_known { self.disk.matches(&path) } else { None };
        let mut all_known = matches.is_some();
        // The pattern counts too, since the command may first make what it matches.
        for path in matches.into_iter().flatten().chain([PathBuf::from(&path)]) {
            match self.disk.resolve(&path, follow_last).filter(|_| is_known) {
                Some(real) if reads => self.check_read(judgement, subject, access, &real),
                Some(real) if !marks::is_unknown(&real.to_string_lossy()) => {
                    self.check_change(judgement, subject, access, &real);
                }
                _ => all_known = false,
            }
        }
        if !all_known && !reads {
            let known = path.split(UNKNOWN).next().unwrap_or_default();
            if !word.starts_with(UNKNOWN) && is_within(&real(Path::new(known), true), &self.state) {
                judgement.raise(Rule::Protected, subject, "");
            }
            let deed = format!("changes a path that cannot be worked out before it runs ({})", marks::show(word));
            judgement.raise(Rule::UnknownPath, subject, &deed);
        }
    }

    /// For a word that a program of unknown habits is given.
    pub(crate) fn check_mention(&mut self, judgement: &mut Judgement, subject: &str, cwd: &str, word: &str) {
        if word.contains('/') && word.len() <= PATH_BYTES_MAX && !word.contains('\n') {
            if is_within(&real(Path::new(&absolute(cwd, word)), true), &self.state) {
                judgement.raise(Rule::Protected, subject, "is given a path in Pawl's state folder");
            }
            self.check(judgement, subject, Access::Read, cwd, word);
        }
    }

    fn check_read(&self, judgement: &mut Judgement, subject: &str, access: Access, path: &Path) {
        if self.is_credential(path, access) {
            judgement.raise(Rule::Credentials, subject, &format!("reads {}, which holds credentials", self.show(path)));
        }
    }

    fn is_credential(&self, path: &Path, access: Access) -> bool {
        if is_within(path, &self.state) || is_in_journal(path) && !is_in_journal(&self.project) {
            return true;
        }
        // A project can lie in a folder of the list, as an agent's own worktrees do.
        if is_within(path, &self.project) && !is_within(&self.home, &self.project) {
            return false;
        }
        let text = path.to_string_lossy();
        // What `find` yields: the names that it was asked for, anywhere below.
        let (folder, name) = text.split_once(BELOW).map_or((&*text, None), |(f, rest)| (f, rest.rsplit('/').next()));
        let searches = name.map_or(access == Access::Search, |name| {
            ["id_rsa", "id_ed25519", "id.pem", "credentials"]
                .iter()
                .any(|secret| marks::fits(name, secret, |c| c == STAR))
        });
        let folder = Path::new(folder);
        let name = name.unwrap_or(text.rsplit('/').next().unwrap_or_default());
        if name == "environ" && folder.starts_with("/proc") && !folder.starts_with("/proc/self") {
            return true;
        }
        // Another project's settings.
        let is_sample = ["example", "sample", "template", "dist"].iter().any(|end| name.ends_with(end));
        if (name == ".env" || name.starts_with(".env.") && !is_sample) && self.zone_of_real(folder) == Zone::Outside {
            return true;
        }
        let is_key = |pattern: &str| marks::fits(pattern, name, |c| c == '*');
        if is_within(folder, &self.home) && KEY_NAMES.split(' ').any(is_key) && !is_key("*cert*") {
            return true;
        }
        let mut found = false;
        for line in CREDENTIALS.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            if let Some(harmless) = line.strip_prefix("except ") {
                found &= !marks::fits(harmless, name, |c| c == '*');
                continue;
            }
            // Other users' homes count as well.
            let other: PathBuf = folder.iter().take(if folder.starts_with("/root") { 2 } else { 3 }).collect();
            let is_home = ["/root", "/home", "/Users"].iter().any(|homes| other.starts_with(homes));
            for home in [Some(&self.home), is_home.then_some(&other)].into_iter().flatten() {
                let secret = home.join(line.trim_start_matches("~/"));
                found |= is_within(folder, &secret) || searches && line.starts_with('~') && is_within(&secret, folder);
            }
        }
        found
    }

    fn check_change(&self, judgement: &mut Judgement, subject: &str, access: Access, path: &Path) {
        // Standard input may be a file, which a write would open anew.
        if disk::is_stream(path) && !access.removes() && !path.ends_with("stdin") {
            return;
        }
        let verb = match access {
            Access::Delete => "removes",
            Access::Move => "moves",
            Access::Write => "writes",
            _ => "changes",
        };
        let mut raise = |rule, why: &str| judgement.raise(rule, subject, &format!("{verb} {}{why}", self.show(path)));
        let holds_all = is_within(&self.project, path) || is_within(&self.home, path);
        let takes = |guarded: &PathBuf| {
            access.removes() && !holds_all && is_within(guarded, path) && guarded.symlink_metadata().is_ok()
        };
        let zone = self.zone_of_real(path);
        if self.protected().iter().any(|guarded| is_within(path, guarded) || takes(guarded) || finds(path, guarded))
            || is_in_journal(path) && !is_in_journal(&self.project)
            || zone == Zone::Project && !path.is_symlink() && takes(&path.join(JOURNAL_FOLDER))
        {
            raise(Rule::Protected, ", which holds Pawl's journal, its policy or the hooks' settings");
        }
        let exact = exact_part(path);
        let sweeps = exact != path && path.to_string_lossy().contains(BELOW);
        let is_root = holds_all || self.temporary().iter().any(|folder| folder == path);
        let sweeps_all = sweeps && [&self.project, &self.home].iter().any(|place| is_within(place, &exact));
        match zone {
            Zone::Outside => raise(Rule::OutsidePath, ", which is outside the project"),
            Zone::Temporary if access.removes() && is_root || sweeps_all && path.ends_with(STAR.to_string()) => {
                raise(Rule::OutsidePath, ", which holds more than the agent's temporary files");
            }
            Zone::Temporary => raise(Rule::Project, ", in a temporary folder"),
            Zone::Project if access == Access::Alter => raise(Rule::Project, ", in the project"),
            Zone::Project => {
                if self.takes_objects(path, access) {
                    raise(Rule::GitObjects, ", and with it git's objects, which snapshots do not hold");
                }
                raise(Rule::Project, ", in the project");
                if access != Access::Move {
                    self.note_destroyed(judgement, path, None);
                }
            }
        }
    }

    /// Records that files in or below this path may be lost, if it is in the project.
    pub(crate) fn note_destroyed(&self, judgement: &mut Judgement, path: &Path, only: Option<Tracking>) {
        if is_within(path, &self.project) {
            let relative: PathBuf = path.iter().skip(self.project.iter().count()).collect();
            let pattern = PathPattern { path: relative.to_string_lossy().into_owned(), only };
            let everything = PathPattern { path: String::new(), only: None };
            if judgement.destroys.len() >= WORDS_MAX {
                judgement.destroys = vec![everything];
            } else if !judgement.destroys.iter().any(|known| *known == pattern || *known == everything) {
                judgement.destroys.push(pattern);
            }
        }
    }

    fn takes_objects(&self, path: &Path, access: Access) -> bool {
        let names: Vec<_> = path.iter().skip(self.project.iter().count()).map(OsStr::to_string_lossy).collect();
        let may_be = |part: &str, name: &str| marks::fits(part, name, |mark| mark == STAR);
        let exact = exact_part(path);
        let in_git = names.iter().position(|name| name.eq_ignore_ascii_case(".git"));
        if names.iter().any(|name| name.contains(BELOW)) {
            let last = names.last().map_or("", |name| name);
            let samples = [".git", "objects", "pack-0a.pack", "pack-0a.idx", "0a1b2c3d4e5f60718293a4b5c6d7e8f9012345"];
            return samples.iter().any(|name| may_be(last, name)) && (in_git.is_some() || exact.join(".git").exists());
        }
        match in_git.map(|at| names.get(at + 1)) {
            Some(Some(next)) => ["objects", "modules", "lfs"].iter().any(|name| may_be(next, name)),
            Some(None) => access.removes(),
            None => {
                let is_repository = || path.join(".git").is_dir() && !path.is_symlink();
                access.removes() && (names.is_empty() || is_repository())
            }
        }
    }

    fn show(&self, path: &Path) -> String {
        match (path.strip_prefix(&self.project), path.strip_prefix(&self.home)) {
            (Ok(rest), _) if rest.as_os_str().is_empty() => "the project's folder".to_owned(),
            (Ok(rest), _) => marks::show(&rest.to_string_lossy()),
            (_, Ok(rest)) => marks::show(&format!("~/{}", rest.display())),
            _ => marks::show(&path.to_string_lossy()),
        }
    }
}

/// Whether `path` is a search for the exact name of `guarded`, as in `find . -name pawl.toml -delete`.
fn finds(path: &Path, guarded: &Path) -> bool {
    path.file_name() == guarded.file_name()
        && path.parent().is_some_and(|parent| parent.ends_with(BELOW.to_string()))
        && is_within(guarded, &exact_part(path))
        && guarded.exists()
}
