//! One line of a program's entry.

use crate::access::Access;
use crate::judgement::{Rule, Tracking};
use crate::special::Special;

pub(crate) enum Line<'a> {
    /// `takes -C --color`: these options have a value.
    Takes(&'a str),
    /// `flags -s -v`: with any option that the entry does not name, the program may write.
    Flags(&'a str),
    /// `option -o --output -> writes`: what happens to these options' values.
    Option(&'a str, Effects<'a>),
    /// `push --force -> remote`
    Case(&'a str, Effects<'a>),
}

#[derive(Clone, Copy)]
pub(crate) struct Effects<'a> {
    list: &'a str,
    /// What follows a colon: the reason, with the command as its subject.
    pub(crate) deed: &'a str,
}

#[derive(Clone, Copy)]
pub(crate) enum Effect<'a> {
    Reads,
    Rule(Rule),
    Path(Access, Operands),
    /// May throw away files in the operands, or in the folder if there are none.
    Discards(Option<Tracking>),
    /// The value is the folder that the program works in.
    Enters,
    /// After this many operands comes a command.
    Runs(usize),
    /// After this many operands comes a script.
    Script(usize),
    /// The rest is judged as the arguments of another program.
    Like(&'a str),
    /// The same, without this program's own options.
    Passes(&'a str),
    /// From the first operand on, the words are judged by the entry `NAME:subcommand`.
    Subcommand,
    Special(Special),
    Background,
    Prints(Prints),
}

#[derive(Clone, Copy)]
pub(crate) enum Operands {
    All,
    First,
    Rest,
    Last,
}

/// What is known of a program's output, for when it is used as words.
#[derive(Clone, Copy)]
pub(crate) enum Prints {
    Files,
    /// As `grep -r` does: a file, a colon and a line.
    Matches,
    /// As `git status -s` does: a code and a file.
    Status,
    Name,
    Lines,
    Project,
    Download,
}

impl<'a> Line<'a> {
    pub(crate) fn read(line: &'a str) -> Result<Self, String> {
        if let Some(options) = line.strip_prefix("takes ") {
            return Ok(Self::Takes(options));
        }
        if let Some(options) = line.strip_prefix("flags ") {
            return Ok(Self::Flags(options));
        }
        let (pattern, effects) = line.split_once(" -> ").ok_or("needs an arrow, as in \"status -> reads\"")?;
        let (list, deed) = effects.split_once(": ").unwrap_or((effects, ""));
        if let Some(bad) = list.split(',').find(|effect| Effect::read(effect).is_none()) {
            return Err(format!("has the unknown effect \"{}\". Try reads, project or cloud", crate::marks::show(bad)));
        }
        if deed.contains(pawl_text::is_control) {
            return Err("has a control character in its reason".to_owned());
        }
        let effects = Effects { list, deed };
        Ok(pattern.strip_prefix("option ").map_or(Self::Case(pattern, effects), |names| Self::Option(names, effects)))
    }
}

impl<'a> Effects<'a> {
    pub(crate) fn iter(self) -> impl Iterator<Item = Effect<'a>> {
        self.list.split(',').filter_map(Effect::read)
    }
}

impl<'a> Effect<'a> {
    fn read(text: &'a str) -> Option<Self> {
        let (verb, object) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
        let path = |access| {
            let operands = match object {
                "" => Operands::All,
                "first" => Operands::First,
                "rest" => Operands::Rest,
                "last" => Operands::Last,
                _ => return None,
            };
            Some(Self::Path(access, operands))
        };
        let count = || if object.is_empty() { Some(0) } else { object.parse::<u8>().ok().map(usize::from) };
        match (verb, object) {
            ("reads", "") => Some(Self::Reads),
            ("opens", _) => path(Access::Read),
            ("searches", _) => path(Access::Search),
            ("alters", _) => path(Access::Alter),
            ("writes", _) => path(Access::Write),
            ("deletes", _) => path(Access::Delete),
            ("discards", "") => Some(Self::Discards(None)),
            ("discards", "tracked") => Some(Self::Discards(Some(Tracking::Tracked))),
            ("discards", "untracked") => Some(Self::Discards(Some(Tracking::Untracked))),
            ("discards", "ignored") => Some(Self::Discards(Some(Tracking::Ignored))),
            ("subcommand", "") => Some(Self::Subcommand),
            ("enters", "") => Some(Self::Enters),
            ("runs", _) => count().map(Self::Runs),
            ("script", _) => count().map(Self::Script),
            ("like", program) if !program.is_empty() => Some(Self::Like(program)),
            ("passes", program) if !program.is_empty() => Some(Self::Passes(program)),
            ("special", name) => Special::named(name).map(Self::Special),
            ("background", "") => Some(Self::Background),
            ("prints", "files") => Some(Self::Prints(Prints::Files)),
            ("prints", "matches") => Some(Self::Prints(Prints::Matches)),
            ("prints", "status") => Some(Self::Prints(Prints::Status)),
            ("prints", "name") => Some(Self::Prints(Prints::Name)),
            ("prints", "lines") => Some(Self::Prints(Prints::Lines)),
            ("prints", "project") => Some(Self::Prints(Prints::Project)),
            ("prints", "download") => Some(Self::Prints(Prints::Download)),
            (name, "") => Rule::named(name).map(Self::Rule),
            _ => None,
        }
    }
}
