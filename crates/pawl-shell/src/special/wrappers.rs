//! Programs that run another, in a changed setting.

use crate::access::Access;
use crate::judgement::Rule;
use crate::marks::UNKNOWN;
use crate::walk::{Call, Walk, unknown_folder};

impl Walk<'_> {
    pub(super) fn env(&mut self, call: &Call, command: &[String]) {
        let mut state = call.state.clone();
        let settings: Vec<_> = command.iter().map_while(|word| word.split_once('=')).collect();
        for (name, value) in &settings {
            self.export(name, value);
            self.set_variable(&mut state, name, value);
        }
        self.call(&command[settings.len()..], &state);
    }

    pub(super) fn sudo(&mut self, call: &Call, command: &[String]) {
        self.elsewhere(call, Rule::System, "makes changes with another user's rights", |walk| {
            if call.arguments.has("-e --edit") {
                walk.touch(call, Access::Write, &command.iter().map(String::as_str).collect::<Vec<_>>());
            } else if command.is_empty() && call.arguments.has("-i -s") {
                walk.shell(call, command);
            } else {
                walk.env(call, command);
            }
        });
    }

    pub(super) fn ssh(&mut self, call: &Call, command: &[String]) {
        let script = command.get(1..).unwrap_or_default();
        if self.input.is_some() {
            self.raise(call, Rule::Sends, "");
        } else if script.is_empty() && !call.arguments.has("-T -G") || call.arguments.has("-R -L -D") {
            self.raise(call, Rule::Remote, "opens a session on another machine");
        }
        self.raise(call, Rule::Project, "");
        let mut state = call.state.clone();
        state.cwd = unknown_folder();
        self.elsewhere(call, Rule::Remote, "runs a command that may change another machine", |walk| {
            walk.script(&script.join(" "), state);
        });
    }

    pub(super) fn xargs(&mut self, call: &Call, command: &[String]) {
        let outer = self.input.take();
        // A builtin may have printed something that was not followed.
        let input = outer.clone().filter(|input| !input.is_empty() && !call.arguments.has("-a --arg-file"));
        let input = input.unwrap_or(UNKNOWN.to_string().into());
        let implied =
            (call.arguments.has("-i --replace") || command.iter().any(|word| word.contains("{}"))).then_some("{}");
        let echo = ["echo".to_owned()];
        let command = if command.is_empty() { &echo } else { command };
        match call.arguments.values("-I -J --replace").pop().or(implied).filter(|place| !place.is_empty()) {
            Some(place) => input.lines().for_each(|line| self.call_with(command, place, line, &call.state)),
            None => {
                let words: Vec<_> = command.iter().cloned().chain(input.split_whitespace().map(String::from)).collect();
                self.call(&words, &call.state);
            }
        }
        self.input = outer;
    }

    /// Calls `command` with `value` wherever it has `place`.
    pub(super) fn call_with(&mut self, command: &[String], place: &str, value: &str, state: &crate::walk::State) {
        let growth = |word: &String| word.len() + word.matches(place).count() * value.len();
        if self.has_room(command.iter().map(growth).sum()) {
            self.call(&command.iter().map(|word| word.replace(place, value)).collect::<Vec<_>>(), state);
        }
    }

    /// `docker exec CONTAINER COMMAND…`
    pub(super) fn contained(&mut self, call: &Call, command: &[String]) {
        let outer = std::mem::replace(&mut self.in_container, true);
        self.env(call, command.get(1..).unwrap_or_default());
        self.in_container = outer;
    }

    /// A container can change whatever is mounted in it.
    pub(super) fn mounts(&mut self, call: &Call, _: &[String]) {
        let volumes = call
            .arguments
            .values("-v --volume")
            .into_iter()
            .filter_map(|volume| volume.split_once(':').map(|(source, rest)| (source, rest.ends_with(":ro"))));
        let binds = call.arguments.values("--mount").into_iter().filter_map(|mount| {
            let source = mount.split(',').find_map(|part| part.strip_prefix("source=").or(part.strip_prefix("src=")));
            Some((source?, mount.contains("readonly")))
        });
        for (source, is_read_only) in volumes.chain(binds) {
            self.touch(call, if is_read_only { Access::Search } else { Access::Alter }, &[source]);
        }
    }
}
