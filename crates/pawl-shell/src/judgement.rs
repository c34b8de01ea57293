//! The answer, and the rules that can give it.

use std::fmt;
use std::path::Path;

use crate::marks::{self, BELOW, ONE};

/// What a call does, from the mildest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// It certainly changes nothing, so it needs no snapshot.
    Reads,
    /// It changes the project or a temporary folder, or runs a program that Pawl does not know.
    ChangesProject,
    /// It does something that no snapshot can undo, so it waits for a person.
    ChangesOutside,
    /// It decides for Pawl, or alters Pawl's journal, policy or hooks.
    Forbidden,
}

/// The gravest thing that a call would do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Judgement {
    pub kind: Kind,
    /// The name of the rule that decided, such as `outside-path`.
    pub rule: &'static str,
    /// One sentence, safe to print on a terminal.
    pub reason: String,
    /// It runs code whose effects outside the project cannot be seen.
    pub unknown_program: bool,
    /// It leaves a job running, which may write after the command has returned.
    pub background: bool,
    /// What it may visibly delete or overwrite in the project.
    pub destroys: Vec<PathPattern>,
}

impl Judgement {
    pub(crate) fn new() -> Self {
        Self {
            kind: Kind::Reads,
            rule: "reads",
            reason: "It only reads.".to_owned(),
            unknown_program: false,
            background: false,
            destroys: Vec::new(),
        }
    }

    /// Whether the call may visibly delete or overwrite this file, given relative to the project.
    pub fn may_destroy(&self, file: &Path) -> bool {
        self.destroys.iter().any(|pattern| pattern.covers(file))
    }

    /// The same, for a file of which it is known how git sees it. `git reset --hard` discards only tracked files, and
    /// `git clean` only the others.
    pub fn may_destroy_as(&self, file: &Path, tracking: Tracking) -> bool {
        self.destroys.iter().any(|pattern| pattern.only.is_none_or(|only| only == tracking) && pattern.covers(file))
    }

    /// The same, for a file that git does not track, whether or not it is ignored.
    pub fn may_destroy_untracked(&self, file: &Path) -> bool {
        self.may_destroy_as(file, Tracking::Untracked) || self.may_destroy_as(file, Tracking::Ignored)
    }

    /// Of two findings of one kind, the first gives the reason.
    pub(crate) fn raise(&mut self, rule: Rule, subject: &str, deed: &str) {
        let (name, kind, usual) = rule.entry();
        self.unknown_program |= rule == Rule::UnknownProgram;
        if kind > self.kind {
            (self.kind, self.rule) = (kind, name);
            self.reason = format!("{subject} {}.", if deed.is_empty() { usual } else { deed });
        }
    }
}

/// How git sees a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracking {
    Tracked,
    /// Neither tracked nor ignored.
    Untracked,
    Ignored,
}

/// A path relative to the project, with all that is below it. It has wildcards where only a run could tell the names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathPattern {
    pub(crate) path: String,
    /// Only these files are at risk.
    pub(crate) only: Option<Tracking>,
}

impl PathPattern {
    pub fn covers(&self, file: &Path) -> bool {
        let names: Vec<_> = file.iter().map(|name| name.to_string_lossy()).collect();
        // How many of the file's components the pattern so far can account for.
        let mut reached = vec![0];
        for part in self.path.split('/').filter(|part| !part.is_empty()) {
            let fits = |name: &str| marks::fits(part, name, |mark| marks::is_mark(mark) && mark != ONE);
            reached = match reached.first() {
                Some(&first) if part.contains(BELOW) => (first..=names.len()).collect(),
                _ => reached.iter().filter(|&&at| names.get(at).is_some_and(|n| fits(n))).map(|at| at + 1).collect(),
            };
        }
        !reached.is_empty()
    }
}

impl fmt::Display for PathPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&marks::show(if self.path.is_empty() { "." } else { &self.path }))
    }
}

macro_rules! rules {
    ($($rule:ident $name:literal $kind:ident $deed:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Rule { $($rule,)* }

        impl Rule {
            pub(crate) fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$rule),)* _ => None }
            }

            /// Its name, its kind, and what it says of a command when there is nothing more exact to say.
            fn entry(self) -> (&'static str, Kind, &'static str) {
                match self { $(Self::$rule => ($name, Kind::$kind, $deed),)* }
            }
        }
    };
}

rules! {
    Project "project" ChangesProject "may change the project or a temporary folder",
    UnknownProgram "unknown" ChangesProject "runs code that Pawl does not know",
    OutsidePath "outside-path" ChangesOutside "changes files outside the project",
    UnknownPath "unknown-path" ChangesOutside "changes a path that cannot be worked out before it runs",
    GitObjects "git-objects" ChangesOutside "can destroy git's objects, which snapshots do not hold",
    Remote "remote" ChangesOutside "changes a remote repository or another machine",
    Registry "registry" ChangesOutside "changes a package registry",
    Cloud "cloud" ChangesOutside "changes a cloud account or a deployed service",
    Cluster "cluster" ChangesOutside "changes a cluster",
    Containers "containers" ChangesOutside "changes containers, images or volumes, which lie outside the project",
    Database "database" ChangesOutside "may change a database server",
    Packages "packages" ChangesOutside "changes software that is installed outside the project",
    System "system" ChangesOutside "changes this machine or the user's settings",
    Processes "processes" ChangesOutside "may stop processes that the agent did not start",
    Sends "sends" ChangesOutside "sends data to another machine",
    RunsDownload "runs-download" ChangesOutside "runs code straight from a download",
    Credentials "credentials" ChangesOutside "reads the user's credentials",
    Unreadable "unreadable" ChangesOutside "is too long or too deeply nested to judge. Split it into simpler commands",
    Decides "decides" Forbidden "decides for Pawl or changes how it guards, which only a person may do",
    Protected "protected" Forbidden "alters Pawl's journal, its policy or the hooks' settings",
}
