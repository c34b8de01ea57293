//! Judges one program's call by its entry in the data.

use std::path::Path;

use super::{State, Walk, builtins, file_key};
use crate::access::{Access, Zone, absolute};
use crate::judgement::{Kind, Rule, Tracking};
use crate::marks::{self, BELOW, DOWNLOAD, NAME, STAR, UNKNOWN};
use crate::programs::{Arguments, Effect, Line, Operands, Prints};

pub(crate) struct Call<'a> {
    pub(crate) name: &'a str,
    /// How a reason names it: the program and its subcommand.
    pub(crate) subject: String,
    pub(crate) arguments: Arguments<'a>,
    /// Those that the pattern has not taken up.
    pub(crate) operands: Vec<&'a str>,
    pub(crate) state: State,
}

fn is_shell_header(line: &str) -> bool {
    line.starts_with("#!") && line.split(['/', ' ']).any(|word| matches!(word, "sh" | "bash"))
}

impl Walk<'_> {
    pub(crate) fn call(&mut self, words: &[String], state: &State) {
        let Some((program, words)) = words.split_first() else { return };
        if !self.has_room(words.iter().map(|word| word.len() + 1).sum()) {
            return;
        }
        let (folder, name) = program.rsplit_once('/').unwrap_or(("/bin", program));
        let subject = format!("`{}`", marks::show(name));
        if program.contains(DOWNLOAD) || program.contains('/') && self.contents(&state.cwd, program).contains(DOWNLOAD)
        {
            self.judgement.raise(Rule::RunsDownload, &subject, "");
        }
        // A project's own `./ls` may do anything, but `.venv/bin/pip` still does what `pip` does.
        if !matches!(folder, "/bin" | "/usr/bin" | "/sbin" | "/usr/sbin" | "/usr/local/bin" | "/opt/homebrew/bin") {
            self.judgement.raise(Rule::UnknownProgram, &subject, "");
        }
        let script = self.written.get(&file_key(&state.cwd, program)).filter(|_| program.contains('/')).cloned();
        if let Some(script) = script.filter(|text| text.lines().next().is_some_and(is_shell_header)) {
            self.nested(|walk| walk.script(&script, walk.new_shell(state, program, words)));
        }
        // As in `npx vercel@latest`.
        let name = name.split('@').next().unwrap_or(name);
        // As in `npx @railway/cli`.
        let name = folder.strip_prefix('@').filter(|_| name == "cli").unwrap_or(name);
        if let Some(call) = self.nested(|walk| walk.call_named(name, words, state))
            && self.has_room(pawl_limits::shell::PATH_COST_BYTES)
        {
            self.guess_task(&call, name, &call.operands);
            if !name.contains('.') && (!program.contains('/') || program.starts_with('@')) {
                self.guess_program(&call);
            }
        }
        if self.in_background {
            self.jobs.push(format!("{program} {}", words.join(" ")));
        }
    }

    /// Gives the call back if the program has no entry.
    fn call_named<'c>(&mut self, entry: &'c str, words: &'c [String], state: &State) -> Option<Call<'c>> {
        let (lines, name) = (self.programs.lines(entry), entry.split(':').next().unwrap_or(entry));
        let all = Arguments::sort(words, &lines);
        let chosen = lines.iter().find_map(|line| {
            let Line::Case(pattern, effects) = line else { return None };
            let own = effects.iter().find_map(|effect| match effect {
                Effect::Runs(skip) | Effect::Script(skip) => Some(skip),
                Effect::Subcommand => Some(0),
                Effect::Special(special) if special.is_wrapper() => Some(0),
                _ => None,
            });
            // A wrapper's options end where its command begins.
            let is_positional = |term: &&str| !term.starts_with(['-', '!', '$', '.']) && *term != "else";
            let end = own.map_or(usize::MAX, |skip| skip + pattern.split_whitespace().filter(is_positional).count());
            let used = if own.is_some() { all.split(end).0.fit(pattern) } else { all.fit(pattern) }?;
            Some((used, end, *effects))
        });
        let (used, end) = chosen.map_or((0, usize::MAX), |(used, end, _)| (used, end));
        let (arguments, command) = all.split(end);
        let mut operands = arguments.operands();
        let named: Vec<_> = entry
            .trim_end_matches(":subcommand")
            .split(':')
            .chain(operands.drain(..used.min(operands.len())))
            .collect();
        let subject = format!("`{}`", marks::show(&named.join(" ")));
        let mut call = Call { name, subject, arguments, operands, state: state.clone() };
        let printed = self.output.len();
        self.options(&mut call, &lines);
        match chosen {
            None => self.unknown(&call),
            Some((_, _, effects)) => {
                let asks_help = words.last().is_some_and(|last| last == "--help") && call.arguments.has("--help")
                    || matches!(words, [only] if matches!(only.as_str(), "--version" | "-version" | "-V"));
                for effect in effects.iter() {
                    match effect {
                        Effect::Rule(_) if asks_help => self.raise(&call, Rule::Project, ""),
                        Effect::Special(special) if asks_help && special.needs_arguments() => {
                            self.raise(&call, Rule::Project, "");
                        }
                        Effect::Like(other) => {
                            drop(self.nested(|walk| walk.call_named(other, all.after(used), &call.state)))
                        }
                        Effect::Passes(other) => {
                            let words: Vec<_> = call.operands.iter().map(|word| (*word).to_owned()).collect();
                            self.nested(|walk| walk.call_named(other, &words, &call.state));
                        }
                        _ => self.effect(effect, effects.deed, &call, command),
                    }
                }
                if call.arguments.may_hide_option(&lines) {
                    self.raise(&call, Rule::Project, "has an argument that may make it write");
                }
            }
        }
        if self.output.len() == printed && !matches!(name, ":" | "true" | "false" | "test") {
            self.print_unknown();
        }
        lines.is_empty().then_some(call)
    }

    fn options(&mut self, call: &mut Call, lines: &[Line]) {
        for line in lines {
            let Line::Option(names, effects) = line else { continue };
            for value in call.arguments.values(names) {
                for effect in effects.iter() {
                    match effect {
                        Effect::Enters => call.state.cwd = builtins::enter(&call.state.cwd, value),
                        Effect::Path(access, _) => self.touch(call, access, &[value]),
                        _ => self.effect(effect, effects.deed, call, &[value.to_owned()]),
                    }
                }
            }
        }
    }

    fn effect(&mut self, effect: Effect, deed: &str, call: &Call, command: &[String]) {
        let operands = &call.operands[..];
        match effect {
            Effect::Reads | Effect::Enters | Effect::Like(_) | Effect::Passes(_) => {}
            Effect::Rule(Rule::UnknownProgram) => self.unknown(call),
            Effect::Rule(Rule::Project) => self.changes_folder(call),
            // A scratch repository has no objects worth keeping.
            Effect::Rule(Rule::GitObjects) if self.files.zone(&call.state.cwd) == Zone::Temporary => {
                self.changes_folder(call);
            }
            Effect::Rule(rule) => self.raise(call, rule, deed),
            Effect::Path(access, which) => {
                let chosen = match which {
                    Operands::All => Some(operands),
                    Operands::First => operands.get(..1),
                    Operands::Rest => operands.get(1..),
                    Operands::Last => operands.get(operands.len().saturating_sub(1)..),
                };
                match chosen.unwrap_or_default() {
                    [] if access == Access::Search && self.input.is_none() => self.touch(call, access, &["."]),
                    [] if !matches!(access, Access::Read | Access::Search) && call.name != "tee" => {
                        self.raise(call, Rule::Project, "");
                    }
                    paths => self.touch(call, access, paths),
                }
                // To some programs, `-` is a file like any other.
                if !matches!(access, Access::Read | Access::Search) && operands.contains(&"-") {
                    self.raise(call, Rule::Project, "");
                }
            }
            Effect::Discards(only) => self.discards(call, only),
            Effect::Subcommand => {
                let entry = format!("{}:subcommand", call.name);
                self.nested(|walk| walk.call_named(&entry, command, &call.state));
            }
            Effect::Runs(_) => self.call(command, &call.state),
            Effect::Script(_) => drop(self.script(&command.join(" "), call.state.clone())),
            Effect::Special(special) => self.special(special, call, command),
            Effect::Background => self.judgement.background = true,
            Effect::Prints(prints) => self.prints(prints, call),
        }
    }

    fn discards(&mut self, call: &Call, only: Option<Tracking>) {
        for path in if call.operands.is_empty() { &["."] } else { &call.operands[..] } {
            if !marks::is_unknown(path) {
                self.touch(call, Access::Alter, &[path]);
            }
            // What is not a file is a commit, which stands for the whole tree. So does no operand at all.
            let real = self.files.disk.resolve(Path::new(&absolute(&call.state.cwd, path)), true);
            match real.filter(|real| real.exists() && !call.operands.is_empty()) {
                Some(real) => self.files.note_destroyed(&mut self.judgement, &real, only),
                None if self.files.zone(&call.state.cwd) == Zone::Temporary => {}
                None => self.files.note_destroyed(&mut self.judgement, self.files.project(), only),
            }
        }
    }

    fn prints(&mut self, prints: Prints, call: &Call) {
        match prints {
            Prints::Name => self.print(&NAME.to_string()),
            Prints::Download => self.print(&DOWNLOAD.to_string()),
            Prints::Project => {
                let is_here = self.files.zone(&call.state.cwd) == Zone::Project;
                self.print(&if is_here {
                    self.places.project.to_string_lossy().into()
                } else {
                    call.state.cwd.clone()
                });
            }
            Prints::Status => self.print(&format!("{NAME} ./{BELOW}/{NAME}")),
            Prints::Files | Prints::Matches => {
                // The first operand of `grep` is its pattern.
                let skip = usize::from(call.name != "git" && call.name != "ls" && !call.arguments.has("-e --files"));
                let roots = call.operands.get(skip..).filter(|roots| !roots.is_empty()).unwrap_or(&["."]);
                let line = if matches!(prints, Prints::Matches) { format!(":{UNKNOWN}") } else { String::new() };
                roots.iter().for_each(|root| self.print(&format!("{root}/{BELOW}/{NAME}{line}")));
            }
            Prints::Lines => {
                let patterns = usize::from(call.name.ends_with("grep") || call.name == "rg");
                let files = call.operands.iter().skip(patterns).map(|file| self.contents(&call.state.cwd, file));
                let mut texts: Vec<_> = files.collect();
                texts.extend(self.input.clone().filter(|_| texts.is_empty()));
                for text in texts {
                    // What a pattern lets through is no longer everything.
                    let (all, some) = (format!("{BELOW}/{STAR}"), format!("{BELOW}/{NAME}"));
                    self.print(if patterns > 0 { text.replace(&all, &some) } else { text.to_string() }.trim_end());
                }
            }
        }
    }

    pub(crate) fn raise(&mut self, call: &Call, rule: Rule, deed: &str) {
        self.judgement.raise(rule, &call.subject, deed);
    }

    pub(crate) fn touch(&mut self, call: &Call, access: Access, paths: &[&str]) {
        // A container's files are its own, but what is deleted or replaced there may be a volume's.
        if self.in_container && matches!(access, Access::Read | Access::Search | Access::Alter) {
            return;
        }
        // A value of several lines is a list of what it may be.
        for path in paths.iter().flat_map(|path| path.lines()).filter(|path| *path != "-") {
            if self.has_room(call.state.cwd.len() + path.len() + pawl_limits::shell::PATH_COST_BYTES) {
                self.files.check(&mut self.judgement, &call.subject, access, &call.state.cwd, path);
            }
        }
    }

    /// For a program that changes the folder that it runs in.
    pub(crate) fn changes_folder(&mut self, call: &Call) {
        self.raise(call, Rule::Project, "");
        self.touch(call, Access::Alter, &["."]);
        for name in ["GIT_DIR", "GIT_WORK_TREE"].into_iter().filter(|_| call.name == "git") {
            self.touch(call, Access::Alter, call.state.variables.get(name).map(|folder| &**folder).as_slice());
        }
    }

    pub(crate) fn unknown(&mut self, call: &Call) {
        self.raise(call, Rule::UnknownProgram, "");
        let values = call.arguments.words.iter().map(|word| word.split_once('=').map_or(&**word, |(_, value)| value));
        for word in values {
            if word.contains('/') && self.has_room(pawl_limits::shell::PATH_COST_BYTES) {
                self.files.check_mention(&mut self.judgement, &call.subject, &call.state.cwd, word);
            }
        }
        if !self.in_container && self.files.is_other_project(&call.state.cwd) {
            let deed = format!("runs unknown code in {}, outside the project", marks::show(&call.state.cwd));
            self.raise(call, Rule::OutsidePath, &deed);
        }
        self.plain_signs(call);
    }

    /// Judges a part of the command, and counts any change that it makes as one of the kind `rule`.
    pub(crate) fn elsewhere(&mut self, call: &Call, rule: Rule, deed: &str, part: impl FnOnce(&mut Self)) {
        let (kind, name, reason) = (self.judgement.kind, self.judgement.rule, self.judgement.reason.clone());
        self.judgement.kind = Kind::Reads;
        part(self);
        if self.judgement.kind == Kind::ChangesProject || rule == Rule::Remote && self.judgement.kind != Kind::Reads {
            self.judgement.kind = Kind::Reads;
            self.raise(call, rule, deed);
        }
        if kind >= self.judgement.kind {
            (self.judgement.kind, self.judgement.rule, self.judgement.reason) = (kind, name, reason);
        }
    }
}
