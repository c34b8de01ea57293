//! What is known of programs: the files in `data/programs`, and a user's additions.

mod arguments;
mod line;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use arguments::Arguments;
pub(crate) use line::{Effect, Line, Operands, Prints};

use crate::marks;

/// Kept as text and searched, since each hook is a new process that needs only a few entries. Commonest first.
const BUILT_IN: &[&str] = &[
    include_str!("../../data/programs/files.txt"),
    include_str!("../../data/programs/shell.txt"),
    include_str!("../../data/programs/git.txt"),
    include_str!("../../data/programs/languages.txt"),
    include_str!("../../data/programs/system.txt"),
    SERVICES,
    NAMES,
    include_str!("../../data/programs/agents.txt"),
    include_str!("../../data/programs/pawl.txt"),
];

const NAMES: &str = include_str!("../../data/programs/names.txt");
const SERVICES: &str = include_str!("../../data/programs/services.txt");

/// Programs whose names may end in a version.
const VERSIONED: &str = "python pypy ipython pip node php ruby perl lua gcc g++ clang clang++ clang-format mkfs.ext";

/// Rules for programs, by name. They are tried before the built-in ones.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct ProgramRules(pub BTreeMap<String, Vec<String>>);

/// A rule of [`ProgramRules`] that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the rule \"{}\" of the program \"{}\" {problem}", marks::show(rule), marks::show(program))]
pub struct RuleError {
    pub program: String,
    pub rule: String,
    pub problem: String,
}

/// What is known of programs. The default is the built-in data alone, and costs nothing to make.
#[derive(Clone, Debug, Default)]
pub struct Programs {
    added: ProgramRules,
}

impl Programs {
    /// Adds a user's rules. They can loosen the defaults, so pass only those that the user has accepted.
    pub fn with(added: ProgramRules) -> Result<Self, RuleError> {
        for (program, rules) in &added.0 {
            for rule in rules {
                let problem = match program.as_str() {
                    "pawl" => Some("cannot be used, since the rules for Pawl itself are fixed".to_owned()),
                    name if name.contains(['/', ' ']) => Some("needs a bare name, with no folder or space".to_owned()),
                    _ => Line::read(rule).err(),
                };
                if let Some(problem) = problem {
                    return Err(RuleError { program: program.clone(), rule: rule.clone(), problem });
                }
            }
        }
        Ok(Self { added })
    }

    /// A program's lines, in the order in which they are tried. Empty if it is unknown.
    pub(crate) fn lines(&self, program: &str) -> Vec<Line<'_>> {
        let added = self.added.0.get(program).into_iter().flatten().map(String::as_str);
        // `python3.12` and `gcc-14` are `python` and `gcc`.
        let plain = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').trim_end_matches('-');
        // `netlify-cli` and `firebase-tools` are the packages of `netlify` and `firebase`.
        let packaged = || program.strip_suffix("-cli").or(program.strip_suffix("-tools"));
        let built_in = entry(program, BUILT_IN)
            .or_else(|| entry(VERSIONED.split(' ').find(|name| *name == plain).or_else(packaged)?, BUILT_IN));
        added.chain(built_in.into_iter().flatten()).filter_map(|line| Line::read(line).ok()).collect()
    }

    /// Whether `yarn NAME` is more likely this program than a script of the same name.
    pub(crate) fn is_service(&self, program: &str) -> bool {
        self.added.0.contains_key(program)
            || entry(program, &[SERVICES, NAMES]).is_some()
            || matches!(program, "pawl" | "rimraf" | "changeset" | "lerna" | "vsce" | "semantic-release" | "gh-pages")
    }
}

/// An entry is one or more lines of names, and then indented lines.
fn entry<'a>(program: &str, files: &[&'a str]) -> Option<impl Iterator<Item = &'a str> + use<'a>> {
    let is_names = |line: &str| !line.starts_with([' ', '#']);
    let after = files.iter().filter(|file| !program.is_empty() && file.contains(program)).find_map(|file| {
        let mut lines = file.lines();
        let names = |line: &str| is_names(line) && line.split(' ').any(|name| name == program);
        lines.any(names).then_some(lines)
    })?;
    let lines = after.skip_while(move |line| is_names(line)).take_while(|line| line.starts_with(' '));
    Some(lines.map(str::trim).filter(|line| !line.starts_with('#')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_line_is_understood_and_no_program_has_two_entries() {
        let (mut seen, mut faults) = (std::collections::BTreeSet::new(), Vec::new());
        for line in BUILT_IN.iter().flat_map(|file| file.lines()).filter(|line| !line.trim().starts_with('#')) {
            if line.starts_with(' ') {
                faults.extend(Line::read(line.trim()).err().map(|problem| format!("{line}: {problem}")));
            } else {
                let names = line.split_whitespace().map(str::to_owned);
                faults.extend(names.filter(|name| !seen.insert(name.clone()) || entry(name, BUILT_IN).is_none()));
            }
        }
        assert!(faults.is_empty(), "{faults:#?}");
    }
}
