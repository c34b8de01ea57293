//! Shells, and other programs that are given code.

use crate::access::Access;
use crate::judgement::Rule;
use crate::marks::{self, DOWNLOAD};
use crate::walk::{Call, Walk, file_key};

impl Walk<'_> {
    pub(super) fn shell(&mut self, call: &Call, command: &[String]) {
        let (mut name, mut arguments) = (call.name, &[][..]);
        let script = match command.split_first().filter(|(first, _)| *first != "-" && !call.arguments.has("-s")) {
            Some((script, rest)) if call.arguments.has("-c") => {
                (name, arguments) = rest.split_first().map_or((name, rest), |(name, rest)| (name.as_str(), rest));
                script.as_str().into()
            }
            Some((file, rest)) if file != "/dev/stdin" => {
                self.touch(call, Access::Read, &[file]);
                // The whole word, since Bash also takes `-noprofile`.
                if call.arguments.words.iter().any(|word| word == "-n") {
                    return;
                }
                self.raise(call, Rule::UnknownProgram, "runs a script");
                (name, arguments) = (file.as_str(), rest);
                if !matches!(call.name, "source" | ".")
                    && !rest.iter().any(|word| word == "--dry-run" || word == "--help")
                {
                    self.guess_task(call, file, &rest.iter().map(String::as_str).collect::<Vec<_>>());
                }
                // A script that the command has just written is in plain view.
                self.written.get(&file_key(&call.state.cwd, file)).cloned().unwrap_or_default()
            }
            _ => self.input.take().unwrap_or(marks::UNKNOWN.to_string().into()),
        };
        let mut state = self.new_shell(&call.state, name, arguments);
        if matches!(call.name, "source" | ".") {
            state.variables.extend(call.state.variables.clone());
        }
        self.script(&script, state);
    }

    /// Python, Node and their like. The code is unknown, but for what [`Self::code`] sees in it.
    pub(super) fn interpreter(&mut self, call: &Call, command: &[String]) {
        self.unknown(call);
        if let Some(module) = call.arguments.values("-m").first().filter(|_| call.name.starts_with("py")) {
            let words = call.arguments.words;
            let own = words.iter().position(|word| word.ends_with(module)).map_or(words.len(), |at| at + 1);
            return self.call(&[&[(*module).to_owned()], &words[own..], command].concat(), &call.state);
        }
        let inline = call.arguments.values("-c -e -E -p -r --eval --print");
        let code = match command.first().filter(|file| *file != "-") {
            _ if call.arguments.has("-c -e -E --eval --print") || !inline.is_empty() && command.is_empty() => {
                inline.join("\n")
            }
            Some(file) => {
                // Such as `manage.py`, which has an entry of its own.
                if file.contains(['.', '/']) {
                    self.call(command, &call.state);
                }
                // A script that the command has just written is in plain view.
                let written = self.written.get(&file_key(&call.state.cwd, file)).cloned();
                written.unwrap_or_else(|| self.contents(&call.state.cwd, file)).to_string()
            }
            None => self.input.as_deref().unwrap_or_default().to_owned(),
        };
        if code.trim_start().starts_with(DOWNLOAD) {
            self.raise(call, Rule::RunsDownload, "");
        }
        if matches!(call.name, "perl" | "ruby") {
            let edits = call
                .arguments
                .words
                .iter()
                .any(|w| w.starts_with('-') && w.split('.').next().is_some_and(|o| o.len() < 8 && o.contains('i')));
            let files: Vec<_> = command.iter().skip(usize::from(inline.is_empty())).map(String::as_str).collect();
            self.touch(call, if edits { Access::Write } else { Access::Read }, &files);
        }
        self.code(call, &code);
    }

    pub(super) fn sed(&mut self, call: &Call, _: &[String]) {
        let mut scripts = call.arguments.values("-e --expression");
        // BSD's `-i ''` leaves an empty operand.
        let mut files: Vec<_> = call.operands.iter().copied().filter(|operand| !operand.is_empty()).collect();
        if scripts.is_empty() && !call.arguments.has("-f --file") && !files.is_empty() {
            scripts.push(files.remove(0));
        }
        let edits = call.arguments.has("-i -I --in-place");
        self.touch(call, if edits { Access::Write } else { Access::Read }, &files);
        if edits {
            self.raise(call, Rule::Project, "");
        } else if !scripts.iter().all(|script| sed_only_prints(script).is_some()) {
            self.raise(call, Rule::UnknownProgram, "has a script that may write or run something");
        }
    }

    pub(super) fn awk(&mut self, call: &Call, _: &[String]) {
        let has_file = call.arguments.has("-f --file -e --source");
        let (program, files) = call.operands.split_at(call.operands.len().min(usize::from(!has_file)));
        let edits = call.arguments.values("-i").contains(&"inplace");
        self.touch(call, if edits { Access::Write } else { Access::Read }, files);
        let may_write = |program: &&str| {
            let redirects = program.split("print").skip(1).any(|rest| rest.contains('>'));
            redirects
                || program.replace("||", "").contains(['|', '@'])
                || program.contains("system")
                || marks::is_unknown(program)
        };
        if has_file || program.iter().any(may_write) {
            self.raise(call, Rule::UnknownProgram, "has a program that may write or run something");
        } else if let ([program], []) = (program, files) {
            self.awk_column(call, program);
        }
    }
}

/// `Some` if the script is made of addresses and of commands that neither write a file nor run anything.
fn sed_only_prints(script: &str) -> Option<()> {
    let mut characters = script.chars();
    let pass = |characters: &mut std::str::Chars, end: char| {
        // A delimiter between brackets ends nothing, so such a script is not followed.
        let mut open = 0_usize;
        loop {
            match characters.next().filter(|character| !matches!(*character, marks::UNKNOWN | DOWNLOAD))? {
                '\\' => drop(characters.next()),
                character if character == end => return (open == 0).then_some(()),
                '[' => open += 1 + usize::from(characters.as_str().trim_start_matches('^').starts_with(']')),
                ']' => open = open.saturating_sub(1),
                _ => {}
            }
        }
    };
    while let Some(character) = characters.next() {
        match character {
            '/' => pass(&mut characters, '/')?,
            's' | 'y' => {
                let end = characters.next()?;
                pass(&mut characters, end).and_then(|()| pass(&mut characters, end))?;
            }
            _ if character.is_ascii_digit() || character == marks::NAME => {}
            _ if " \t\n,;$!{}+~=pPdDqQnNgGhHxlI".contains(character) => {}
            _ => return None,
        }
    }
    Some(())
}
