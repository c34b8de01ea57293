//! `is_command`: whether a line of shell is certainly one given command, and nothing more.
//!
//! An `allow` rule rests on it, so it reads only the small part of the language that means the same in every shell.

use cel::common::types::{CelBool, CelList, CelString};
use cel::common::value::CowVal;
use cel::{ExecutionError, FunctionContext};

use super::cost::{spend, text};

pub(super) const NAME: &str = "is_command";

/// The words of one simple command, without their quotes. `None` for a line with anything else in it: an operator,
/// a substitution, a variable, a wildcard, `~`, a comment, or a redirection other than a last `2>&1`.
pub fn words(line: &str) -> Option<Vec<String>> {
    let line = line.trim_matches([' ', '\t', '\n']);
    let (mut words, mut word) = (Vec::new(), None::<String>);
    let mut letters = line.strip_suffix(" 2>&1").unwrap_or(line).chars();
    while let Some(letter) = letters.next() {
        match letter {
            ' ' | '\t' => words.extend(word.take()),
            '\'' | '"' => {
                let (quoted, rest) = letters.as_str().split_once(letter)?;
                let is_special = |inner: char| {
                    (inner.is_control() && !"\n\t".contains(inner))
                        || inner == '\\'
                        || (letter == '"' && "$`!".contains(inner))
                };
                if quoted.contains(is_special) {
                    return None;
                }
                word.get_or_insert_default().push_str(quoted);
                letters = rest.chars();
            }
            // zsh puts a program's path in place of `=name`.
            '=' if word.is_none() => return None,
            _ if letter.is_alphanumeric() || "_-+=./:@,".contains(letter) => word.get_or_insert_default().push(letter),
            _ => return None,
        }
    }
    words.extend(word);
    // `NAME=value program` sets a variable.
    words.first().is_some_and(|program| !program.contains('=')).then_some(words)
}

/// The name of the option that a word is. Git's `+branch` and `:branch` count too, since they force and delete.
pub fn option(word: &str) -> Option<&str> {
    match word.strip_prefix("--") {
        Some(_) => word.split('=').next(),
        None => word.starts_with(['-', '+', ':']).then_some(word),
    }
}

/// Whether `line` is one simple command that begins with the words of `start`, and has no option but those `allowed`.
pub fn is_command(line: &str, start: &str, allowed: &[&str]) -> bool {
    let (Some(given), Some(start)) = (words(line), words(start)) else { return false };
    let rest = given.strip_prefix(start.as_slice());
    rest.is_some_and(|rest| rest.iter().filter_map(|word| option(word)).all(|name| allowed.contains(&name)))
}

pub(super) fn function<'b, 'v>(call: &mut FunctionContext<'b, 'v>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let failed = |why: &str| ExecutionError::function_error(NAME, why);
    let unfit = || failed("it takes a command, the words that it must begin with, and perhaps a list of options");
    let (line, start, allowed) = match call.args.as_slice() {
        [line, start] => (line, start, Vec::new()),
        [line, start, allowed] => {
            let allowed = allowed.downcast_ref::<CelList>().ok_or_else(unfit)?;
            (line, start, allowed.inner().iter().map(|option| text(&**option)).collect())
        }
        _ => return Err(unfit()),
    };
    let line = line.downcast_ref::<CelString>().ok_or_else(unfit)?.inner();
    let start = start.downcast_ref::<CelString>().ok_or_else(unfit)?.inner();
    spend((line.len() + start.len()) as u64 * (1 + allowed.len() as u64) / 16).map_err(|why| failed(&why))?;
    Ok(CowVal::owned(CelBool::from(is_command(line, start, &allowed))))
}

#[cfg(test)]
mod tests {
    use super::is_command;

    #[test]
    fn only_that_command_with_those_options_is_it() {
        let is_push = |line: &&str| is_command(line, "git push", &["-u", "--repo"]);
        let same = ["git push", " git  push origin main\n", "git push -u origin 'a b' 2>&1", "'git' pu\"sh\" --repo=x"];
        assert!(same.iter().all(is_push));
        let others = [
            "git push && rm -rf ~/x",
            "git push; rm x",
            "git push\nrm x",
            "git push\rrm x",
            "git push | sh",
            "git push & rm x",
            "git push $(rm x)",
            "git push \"$(rm x)\"",
            "git push `rm x`",
            "git push \"`rm x`\"",
            "git push <(rm x)",
            "git push > ~/.bashrc",
            "git push 2>&1 2>&1",
            "git push ' 2>&1",
            "git push $REMOTE",
            "git push *",
            "git push {-f,x}",
            "git push \\-f",
            "git push '\\' ; rm x '",
            "git push '--force'",
            "git push -uf",
            "git push origin +main",
            "git push origin :main",
            "git push --receive-pack='rm x'",
            "git pushy",
            "'git push'",
            "git clean -fdx",
            "git -c core.sshCommand=x push",
            "GIT_SSH=x git push",
            "./git push",
            "git",
            "",
        ];
        assert_eq!(Vec::from_iter(others.into_iter().filter(is_push)), [""; 0]);
        assert!(!is_command("git push", "", &[]));
    }
}
