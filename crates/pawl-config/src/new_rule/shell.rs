//! How much of a command a rule covers.

use std::collections::BTreeSet;

use pawl_core::command::{option, words};
use pawl_core::{Json, Policy};

use super::{cel_list, cel_string};

/// Programs for which the first word after the name says what is done. For others it may be a file, a host or a command.
const ONE_WORD: &str = "apt apt-get brew bun cargo deno dotnet fly flyctl gem git go helm heroku hg kubectl netlify npm \
                        pip pip3 pnpm podman poetry pulumi svn systemctl terraform tofu twine uv vercel wrangler yarn docker";
/// Those for which the first two do.
const TWO_WORDS: &str = "aws gh glab";
/// Subcommands that only name a group of others.
const GROUPS: &str = "buildx compose config container image lfs network pip remote rollout stash state subtree system \
                      tool volume worktree workspace";
/// Subcommands that run what follows them.
const RUNNERS: &str = "api bisect debug dlx eval exec explore foreach run run-script ssh submodule task x";
/// Options that change nothing which a person would have to decide anew.
const HARMLESS: [(&str, &[&str]); 1] = [("git push", &["-u", "--set-upstream", "-q", "--quiet", "-v", "--verbose"])];

/// Arguments beside a command that have no bearing on what it does.
pub(super) const HARMLESS_ARGUMENTS: &[&str] = &["description", "timeout", "timeout_ms"];

/// The name of the argument that holds the call's command, and that command.
pub(super) fn argument<'a>(policy: &Policy, tool: &str, args: &'a Json) -> Option<(&'a str, &'a str)> {
    let shell = policy.tools.get(tool).and_then(|tool| tool.shell.as_ref());
    let named = shell.map_or(Some("command"), |shell| shell.source().strip_prefix("args."))?;
    let (name, command) = args.members().iter().find(|(name, _)| name == named)?;
    Some((name, command.as_str()?))
}

/// Its program and subcommand with the options that it has, where those can be told. Otherwise, this very command.
pub(super) fn condition(name: &str, command: &str, args: &Json) -> String {
    let words = words(command).unwrap_or_default();
    let Some(count) = subcommand_end(&words) else {
        let place = match args.get("cwd").and_then(Json::as_str) {
            Some(cwd) => format!("args.cwd == {}", cel_string(cwd)),
            None => "!has(args.cwd)".to_owned(),
        };
        return format!("args.{name} == {} && {place}", cel_string(command));
    };
    let start = words[..count].join(" ");
    let mut options = BTreeSet::from_iter(words[count..].iter().filter_map(|word| option(word)));
    options.extend(HARMLESS.iter().filter(|(known, _)| *known == start).flat_map(|(_, harmless)| *harmless));
    let options = if options.is_empty() { String::new() } else { format!(", {}", cel_list(options.iter())) };
    format!("is_command(args.{name}, {}{options})", cel_string(&start))
}

/// How many of the words name the program and its subcommand.
fn subcommand_end(words: &[String]) -> Option<usize> {
    let is_in = |list: &str, word: &String| list.split_whitespace().any(|known| known == word);
    let count = match words {
        [program, group, ..] if is_in(ONE_WORD, program) => 2 + usize::from(is_in(GROUPS, group)),
        [program, ..] if is_in(TWO_WORDS, program) => 3,
        _ => return None,
    };
    let is_subcommand = |word: &String| {
        word.starts_with(|first: char| first.is_ascii_lowercase())
            && word.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-')
            && !is_in(RUNNERS, word)
    };
    words.get(1..count)?.iter().all(is_subcommand).then_some(count)
}
