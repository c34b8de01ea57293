//! Follows a script down every branch, keeping track of its folder, its variables and what flows through its pipes.

mod builtins;
mod call;
mod expand;
mod scope;
mod state;

use std::collections::{BTreeMap, BTreeSet};
use std::mem::{replace, take};
use std::rc::Rc;

use pawl_limits::shell::{DEPTH_MAX, EXPANDED_BYTES_MAX, STEPS_MAX};

pub(crate) use call::Call;
pub(crate) use state::{State, unknown_folder};

use crate::access::{Access, Files, absolute};
use crate::judgement::{Judgement, Rule};
use crate::marks::{self, DOWNLOAD, JOB, UNKNOWN};
use crate::syntax::{Assignment, Parser, Redirect, Statement, Unreadable, Word};
use crate::{Places, Programs};
use state::{Status, merge, split};

const COMMAND: &str = "The command";

pub(crate) struct Walk<'a> {
    pub(crate) places: &'a Places,
    pub(crate) programs: &'a Programs,
    /// The whole command, as it was given.
    pub(crate) command: &'a str,
    pub(crate) files: Files<'a>,
    pub(crate) judgement: Judgement,
    /// Standard input, if it is a pipe, a file or a here-document.
    pub(crate) input: Option<Rc<str>>,
    /// Standard output so far.
    output: String,
    /// What the command has put in files so far, by absolute path.
    pub(crate) written: BTreeMap<String, Rc<str>>,
    /// The command lines that it has started in the background so far.
    pub(crate) jobs: Vec<String>,
    /// The containers and terminal sessions that it has started so far.
    pub(crate) started: Vec<String>,
    in_background: bool,
    pub(crate) in_container: bool,
    parser: Parser,
    /// Every definition that was met. A state's variable `NAME()` has the number of the one that holds there.
    functions: Vec<(String, Rc<Statement>)>,
    /// The names that were declared in the functions now running, and those that were ever exported.
    locals: Vec<String>,
    exported: BTreeSet<String>,
    /// The states at each `break`, `continue` and `return`. What follows one is judged too.
    jumps: Vec<State>,
    traps: Vec<String>,
    depth: usize,
    steps: usize,
    bytes: usize,
}

pub(crate) fn judge(command: &str, places: &Places, programs: &Programs) -> Judgement {
    let mut walk = Walk {
        places,
        programs,
        command,
        files: Files::new(places),
        judgement: Judgement::new(),
        input: None,
        output: String::new(),
        written: BTreeMap::new(),
        jobs: Vec::new(),
        started: Vec::new(),
        in_background: false,
        in_container: false,
        parser: Parser::new(),
        functions: Vec::new(),
        locals: Vec::new(),
        exported: BTreeSet::new(),
        jumps: Vec::new(),
        traps: Vec::new(),
        depth: 0,
        steps: 0,
        bytes: 0,
    };
    if command.contains('\0') {
        walk.judgement.raise(Rule::Unreadable, COMMAND, "has a NUL character, so it cannot be judged");
    }
    let cwd = places.cwd.to_string_lossy().into_owned();
    let start = State { cwd, stack: Vec::new(), variables: BTreeMap::new(), arguments: None, status: Status::Either };
    let ends = walk.script(&command.replace(marks::is_reserved, &UNKNOWN.to_string()), start);
    while let Some(trap) = walk.traps.pop() {
        ends.iter().for_each(|end| drop(walk.script(&trap, end.with(Status::Either))));
    }
    walk.judgement
}

impl Walk<'_> {
    pub(crate) fn script(&mut self, script: &str, state: State) -> Vec<State> {
        if script.contains(DOWNLOAD) {
            self.judgement.raise(Rule::RunsDownload, COMMAND, "");
        } else if script.contains(UNKNOWN) {
            self.judgement.raise(Rule::UnknownProgram, COMMAND, "");
        }
        let deed = match self.parser.parse(script, self.depth) {
            Ok(statement) => return self.run(&statement, vec![state]),
            Err(Unreadable::TooLarge) => "",
            Err(Unreadable::Syntax) => "cannot be read as Bash. Check its quotes, or split it into simpler commands",
        };
        self.judgement.raise(Rule::Unreadable, COMMAND, deed);
        vec![state]
    }

    /// For text that is only probably a script.
    pub(crate) fn script_if_readable(&mut self, script: &str, state: State) {
        if let Ok(statement) = self.parser.parse(script, self.depth) {
            self.run(&statement, vec![state]);
        }
    }

    /// Takes one step deeper, unless a limit has been reached.
    pub(crate) fn nested<T: Default>(&mut self, step: impl FnOnce(&mut Self) -> T) -> T {
        self.steps += 1;
        if self.depth >= DEPTH_MAX || self.steps > STEPS_MAX || self.bytes > EXPANDED_BYTES_MAX {
            self.give_up();
            return T::default();
        }
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        result
    }

    fn give_up(&mut self) {
        self.steps = STEPS_MAX;
        self.judgement.raise(Rule::Unreadable, COMMAND, "");
    }

    /// Counts text that is about to be made, and says whether there is room for it.
    pub(crate) fn has_room(&mut self, bytes: usize) -> bool {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > EXPANDED_BYTES_MAX {
            self.give_up();
        }
        self.bytes <= EXPANDED_BYTES_MAX
    }

    pub(crate) fn print(&mut self, line: &str) {
        if self.has_room(line.len()) {
            self.output.push_str(line);
            self.output.push('\n');
        }
    }

    /// Prints something unknown, which is a download if the input was.
    pub(crate) fn print_unknown(&mut self) {
        let is_download = self.input.as_ref().is_some_and(|input| input.contains(DOWNLOAD));
        self.print(&if is_download { DOWNLOAD } else { UNKNOWN }.to_string());
    }

    fn capture<T>(&mut self, step: impl FnOnce(&mut Self) -> T) -> (String, T) {
        let outer = take(&mut self.output);
        let result = step(self);
        (replace(&mut self.output, outer), result)
    }

    fn run(&mut self, statement: &Statement, states: Vec<State>) -> Vec<State> {
        let mut ends = Vec::new();
        for state in states {
            match state.status {
                Status::Exited => ends.push(state),
                _ => ends.extend(self.nested(|walk| walk.step(statement, state))),
            }
        }
        merge(ends)
    }

    fn step(&mut self, statement: &Statement, mut state: State) -> Vec<State> {
        state.status = Status::Either;
        match statement {
            Statement::Command { assignments, words, redirects } => {
                let words: Vec<_> = words.iter().flat_map(|word| self.fields(word, &state)).collect();
                return self.redirected(redirects, state, |walk, state| walk.command(assignments, &words, state));
            }
            Statement::Redirected(body, redirects) => {
                return self.redirected(redirects, state, |walk, state| walk.run(body, vec![state]));
            }
            Statement::Sequence(all) => return all.iter().fold(vec![state], |states, next| self.run(next, states)),
            Statement::Chain(chain) => {
                return chain.iter().fold(vec![state], |states, (condition, next)| {
                    let Some(success) = *condition else { return self.run(next, states) };
                    let (taken, left) = split(states, success);
                    merge([self.run(next, taken), left].concat())
                });
            }
            Statement::Pipeline(stages) => self.pipeline(stages, &state),
            Statement::Not(inner) | Statement::Subshell(inner) => drop(self.run(inner, vec![state.clone()])),
            Statement::Background(inner) => {
                self.judgement.background = true;
                let outer = replace(&mut self.in_background, true);
                self.run(inner, vec![state.clone()]);
                self.in_background = outer;
            }
            Statement::Choice(arms) => {
                let (mut ends, mut left) = (Vec::new(), vec![state]);
                for (condition, body) in arms {
                    let is_else = matches!(condition, Statement::Sequence(tests) if tests.is_empty());
                    let taken;
                    (taken, left) = if is_else { (left, Vec::new()) } else { split(self.run(condition, left), true) };
                    ends.extend(self.run(body, taken));
                }
                let undecided = |end: State| if end.status == Status::Exited { end } else { end.with(Status::Either) };
                return ends.into_iter().chain(left).map(undecided).collect();
            }
            Statement::While(body) => {
                // A second turn sees what the first has changed.
                let once = self.turn(body, vec![state.clone()]);
                let twice = self.turn(body, once.iter().filter(|end| **end != state).cloned().collect());
                return [vec![state], once, twice].concat();
            }
            Statement::For { name, values, body } => return self.for_loop(name, values, body, state),
            Statement::Function(name, body) => {
                if self.has_room(state.variables.len()) {
                    state.set(&format!("{name}()"), &self.functions.len().to_string());
                    self.functions.push((name.clone(), Rc::clone(body)));
                }
            }
            Statement::Test(word) => drop(self.text(word, &state)),
        }
        vec![state]
    }

    fn pipeline(&mut self, stages: &[Statement], state: &State) {
        let outer = self.input.clone();
        for stage in stages {
            self.input = Some(self.capture(|walk| walk.run(stage, vec![state.clone()])).0.into());
        }
        let last = replace(&mut self.input, outer).unwrap_or_default();
        self.print(last.trim_end());
    }

    fn for_loop(&mut self, name: &str, values: &[Word], body: &Statement, state: State) -> Vec<State> {
        let values: Vec<_> = values.iter().flat_map(|word| self.fields(word, &state)).collect();
        // The body is judged even if the list seems empty.
        let values = if values.is_empty() { vec![marks::NAME.to_string()] } else { values };
        let skipped = values.iter().all(|value| !marks::is_exact(value)).then(|| state.clone());
        let mut states = vec![state];
        for value in values {
            states.iter_mut().for_each(|state| state.set(name, &value));
            states = self.turn(body, states);
        }
        states.into_iter().chain(skipped).collect()
    }

    /// One turn of a loop, which may end early.
    fn turn(&mut self, body: &Statement, states: Vec<State>) -> Vec<State> {
        let earlier = self.jumps.len();
        let ends = self.run(body, states);
        // They are kept, since they may leave an outer loop or a function as well.
        let jumps = merge(self.jumps.split_off(earlier));
        self.jumps.extend(jumps.clone());
        merge([ends, jumps].concat())
    }

    fn redirected(
        &mut self,
        redirects: &[Redirect],
        state: State,
        body: impl FnOnce(&mut Self, State) -> Vec<State>,
    ) -> Vec<State> {
        let (outer, mut file) = (self.input.clone(), None);
        for redirect in redirects {
            match redirect {
                Redirect::Text(word) => self.input = Some(self.text(word, &state).into()),
                Redirect::Read(word) => {
                    for path in self.fields(word, &state) {
                        self.files.check(&mut self.judgement, COMMAND, Access::Read, &state.cwd, &path);
                        self.input = (path != "/dev/null").then(|| self.contents(&state.cwd, &path));
                    }
                }
                Redirect::Write { target, appends, is_output } => {
                    for path in self.fields(target, &state) {
                        let access = if *appends { Access::Alter } else { Access::Write };
                        self.files.check(&mut self.judgement, COMMAND, access, &state.cwd, &path);
                        file = is_output.then(|| (file_key(&state.cwd, &path), *appends)).or(file);
                    }
                }
            }
        }
        let ends = if let Some((path, appends)) = file {
            let (output, ends) = self.capture(|walk| body(walk, state));
            let is_whole = !appends || output.contains(DOWNLOAD) || output.trim().chars().eq([JOB]);
            self.written.insert(path, if is_whole { output } else { UNKNOWN.to_string() }.into());
            ends
        } else {
            body(self, state)
        };
        self.input = outer;
        ends
    }

    /// What a file holds, as far as the command itself shows.
    pub(crate) fn contents(&self, cwd: &str, path: &str) -> Rc<str> {
        if let Some(output) = path.strip_prefix(expand::PROCESS_PATH).and_then(|_| self.written.get(path)) {
            return Rc::clone(output);
        }
        let key = file_key(cwd, path);
        // Files that the command wrote may have been edited since, so only their origin counts.
        let written = self.written.get(&key).map(|text| text.trim());
        let is_own_pid = key.ends_with("pid") && self.files.zone(&key) != crate::access::Zone::Outside;
        let mark = match written {
            Some(text) if text.contains(DOWNLOAD) => DOWNLOAD,
            Some(text) if text.chars().eq([JOB]) => JOB,
            Some(text) if text.contains(marks::BELOW) => return text.into(),
            _ if is_own_pid => JOB,
            _ => UNKNOWN,
        };
        mark.to_string().into()
    }

    fn command(&mut self, assignments: &[Assignment], words: &[String], mut state: State) -> Vec<State> {
        let before = state.variables.clone();
        for assignment in assignments {
            self.assign(assignment, &mut state);
        }
        let Some(name) = words.first() else {
            // As in `$(< file)`.
            if let Some(input) = self.input.clone().filter(|_| assignments.is_empty()) {
                self.print(&input);
            }
            return vec![state];
        };
        let declares = matches!(name.as_str(), "local" | "declare" | "typeset");
        if declares {
            self.locals.extend(assignments.iter().map(|assignment| &assignment.name).chain(&words[1..]).cloned());
        }
        let is_private = declares && !words.iter().any(|word| word.starts_with('-') && word.contains('x'));
        if !is_private && !matches!(name.as_str(), "readonly" | "read") {
            for Assignment { name, .. } in assignments {
                self.export(name, &self.variable(name, &state));
            }
        }
        let mut ends = self.function_or_builtin(name, words, state);
        if !matches!(name.as_str(), "export" | "declare" | "local" | "readonly" | "typeset") {
            for end in &mut ends {
                for Assignment { name, .. } in assignments {
                    end.variables.remove(name);
                    end.variables.extend(before.get(name).map(|value| (name.clone(), Rc::clone(value))));
                }
            }
        }
        ends
    }

    fn assign(&mut self, assignment: &Assignment, state: &mut State) {
        let Assignment { name, values, is_array, appends } = assignment;
        let mut parts: Vec<_> = appends.then(|| self.variable(name, state)).into_iter().collect();
        for word in values {
            parts.extend(if *is_array { self.fields(word, state) } else { vec![self.text(word, state)] });
        }
        self.set_variable(state, name, &parts.join(if *is_array { "\n" } else { "" }));
    }

    pub(crate) fn set_variable(&mut self, state: &mut State, name: &str, value: &str) {
        // These make a program that only reads load or start other code.
        let prefixes = ["LD_", "DYLD_", "GIT_", "BASH_", "LESS", "RIPGREP_", "TAR_"];
        let steers = matches!(name, "PATH" | "ENV" | "IFS" | "HOME" | "CDPATH" | "EDITOR") || name.ends_with("PAGER");
        if (steers || prefixes.iter().any(|prefix| name.starts_with(prefix))) && !matches!(value, "" | "cat") {
            self.judgement.raise(
                Rule::Project,
                COMMAND,
                &format!("sets {}, which can change what runs", marks::show(name)),
            );
        }
        if self.has_room(value.len() + state.variables.len()) {
            state.set(name, value);
        }
    }
}

/// The name by which [`Walk::written`] knows a file.
pub(crate) fn file_key(cwd: &str, path: &str) -> String {
    builtins::tidy(&absolute(cwd, path))
}
