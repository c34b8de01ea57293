//! `kill` and `pkill`, which may stop the agent's own processes.

use std::fs::{self, DirEntry};
use std::iter::successors;

use crate::access::Zone;
use crate::judgement::Rule;
use crate::marks::{self, JOB, ONE, STAR};
use crate::walk::{Call, Walk};

fn parent(id: &u32) -> Option<u32> {
    let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
}

impl Walk<'_> {
    pub(super) fn kill(&mut self, call: &Call, _: &[String]) {
        let words: Vec<_> = call.arguments.words.iter().map(String::as_str).collect();
        let targets = match &words[..] {
            ["-0" | "-l" | "-L", ..] => return,
            ["-s" | "-n", _, targets @ ..] => targets,
            [signal, targets @ ..] if signal.starts_with('-') => targets,
            targets => targets,
        };
        let is_own = |id: &str| {
            id == "--" || id.starts_with('%') || id.trim_start_matches('-').chars().eq([JOB]) || self.works_here(id)
        };
        if targets.iter().flat_map(|target| target.split_whitespace()).all(is_own) {
            self.raise(call, Rule::Project, "stops a process of the project");
        } else {
            self.raise(call, Rule::Processes, "");
        }
    }

    /// `pkill -f` passes if it names a job of this command or a process of the project, and nothing else.
    pub(super) fn pkill(&mut self, call: &Call, _: &[String]) {
        let is_signal =
            |word: &String| word.strip_prefix('-').is_some_and(|s| matches!(s, "9" | "15" | "TERM" | "KILL"));
        let words: Vec<_> = call.arguments.words.iter().filter(|word| !is_signal(word)).collect();
        // Looking through the processes counts as a large piece of work.
        let is_own = self.has_room(pawl_limits::shell::COMMAND_BYTES_MAX)
            && matches!(words[..], [option, pattern] if option == "-f" && self.names_only_own(pattern));
        self.raise(call, if is_own { Rule::Project } else { Rule::Processes }, "");
    }

    fn names_only_own(&self, pattern: &str) -> bool {
        // A bare `node` would name the agent too. Of a regular expression's signs, only the dot is understood.
        let is_exact = pattern.contains([' ', '.', '/', ':', '-', '_'])
            && pattern.contains(char::is_alphabetic)
            && pattern.chars().all(|c| c.is_alphanumeric() || " ./:-_=".contains(c));
        let anywhere = format!("{STAR}{}{STAR}", pattern.replace('.', &ONE.to_string()));
        let is_named = |process: &DirEntry| {
            let line = fs::read(process.path().join("cmdline")).unwrap_or_default();
            marks::fits(&anywhere, &String::from_utf8_lossy(&line).replace('\0', " "), |c| c == STAR)
        };
        let Some(processes) = fs::read_dir("/proc").ok().filter(|_| is_exact) else { return false };
        let named: Vec<_> = processes.flatten().filter(is_named).map(|process| process.file_name()).collect();
        (!named.is_empty() || self.jobs.iter().any(|job| job.contains(pattern)))
            && named.iter().all(|id| self.works_here(&id.to_string_lossy()))
    }

    /// Linux shows where a process works. One in the project is taken to be the agent's, unless it is the agent
    /// itself or its terminal, from which this process descends.
    fn works_here(&self, id: &str) -> bool {
        let folder = id.parse::<u32>().ok().and_then(|id| fs::read_link(format!("/proc/{id}/cwd")).ok());
        folder.is_some_and(|folder| self.files.zone(&folder.to_string_lossy()) == Zone::Project)
            && !successors(Some(std::process::id()), parent).chain([1]).any(|above| id.parse() == Ok(above))
    }

    /// `docker run --name NAME` and `tmux new -s NAME`.
    pub(super) fn starts(&mut self, call: &Call, _: &[String]) {
        let names = call.arguments.values("--name -s");
        if self.has_room(self.started.len() * names.len()) {
            self.started.extend(names.into_iter().map(str::to_owned));
        }
    }

    /// What the same command has started may be stopped.
    pub(super) fn stops(&mut self, call: &Call, _: &[String]) {
        let names = [&call.operands[..], &call.arguments.values("-t")].concat();
        let is_own = self.has_room(self.started.len() * names.len())
            && !names.is_empty()
            && names.iter().all(|name| marks::is_exact(name) && self.started.iter().any(|own| own == name));
        let rule = if matches!(call.name, "tmux" | "pm2") { Rule::Processes } else { Rule::Containers };
        self.raise(call, if is_own { Rule::UnknownProgram } else { rule }, "");
    }

    /// `jobs -p`.
    pub(super) fn jobs(&mut self, _: &Call, _: &[String]) {
        self.print(&JOB.to_string());
    }
}
