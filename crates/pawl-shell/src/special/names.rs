//! What the words of a call give away, when nothing is known of the code behind them: `make deploy`, `./db.sh reset`,
//! `shopctl orders delete`. The words are in `data/programs/names.txt`.

use std::fs;
use std::path::Path;

use pawl_limits::shell::COMMAND_BYTES_MAX;

use crate::access::{Access, absolute};
use crate::address;
use crate::judgement::Rule;
use crate::marks::{self, UNKNOWN};
use crate::programs::{Arguments, Effect, Line};
use crate::walk::{Call, Walk};

const OUTPUT_OPTIONS: &[&str] =
    &["-o", "--output", "--out", "--outfile", "--out-dir", "--outdir", "--outDir", "--output-dir", "--dest"];

fn parts(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()).map(str::to_ascii_lowercase)
}

/// The host of a database's URL, if that is another machine. A name with no dot is more likely a container's.
pub(super) fn database_host(url: &str) -> Option<&str> {
    let schemes = ["postgres", "mysql", "mariadb", "mongodb", "redis", "mssql", "sqlserver", "libsql", "cockroach"];
    let url = url.trim_start_matches("jdbc:");
    let is_database = schemes.iter().any(|scheme| url.starts_with(scheme)) && url.contains("://");
    let is_elsewhere = is_database && !url.contains(char::is_whitespace) && !address::is_local(url);
    is_elsewhere.then(|| address::host(url)).filter(|host| host.contains(['.', UNKNOWN]))
}

impl Walk<'_> {
    /// Applies the first line of the entry that fits these words.
    fn guess(&mut self, call: &Call, entry: &str, words: &[String]) {
        if call.arguments.has("--dry-run --dryrun --help -h --check --local") {
            return;
        }
        let lines = self.programs.lines(entry);
        let arguments = Arguments::sort(words, &lines);
        let chosen = lines.iter().find_map(|line| match line {
            Line::Case(pattern, effects) => arguments.fit(pattern).map(|_| *effects),
            _ => None,
        });
        for (effect, deed) in chosen.into_iter().flat_map(|effects| effects.iter().map(move |it| (it, effects.deed))) {
            match effect {
                Effect::Rule(rule) => self.raise(call, rule, deed),
                Effect::Special(special) => self.special(special, call, &[]),
                _ => {}
            }
        }
    }

    /// Judges a script by the words of its name, and by up to two plain words after it.
    pub(crate) fn guess_task(&mut self, call: &Call, name: &str, operands: &[&str]) {
        let stem = name.rsplit('/').next().map(|name| name.rsplit_once('.').map_or(name, |(stem, _)| stem));
        let plain = operands.iter().copied().take_while(|word| !word.contains(['.', '/', ' ', '=', '\n'])).take(2);
        let words: Vec<_> = stem.into_iter().chain(plain).flat_map(parts).collect();
        self.guess(call, "ANY-SCRIPT", &words);
    }

    /// For an installed program that has no entry.
    pub(crate) fn guess_program(&mut self, call: &Call) {
        let names_file = |word: &&str| Path::new(&absolute(&call.state.cwd, word)).is_file();
        if !call.operands.iter().take(4).any(names_file) {
            self.guess(call, "ANY-PROGRAM", call.arguments.words);
        }
    }

    /// `npm run NAME`. Yarn, pnpm and Bun also run an installed program or a file this way.
    pub(super) fn task(&mut self, call: &Call, _: &[String]) {
        let Some((name, rest)) = call.operands.split_first() else { return };
        let words = call.arguments.words;
        if self.programs.is_service(name) {
            self.call(&words[words.iter().position(|word| word == name).unwrap_or(0)..], &call.state);
        } else {
            self.guess_task(call, name, rest);
        }
    }

    /// `make NAME…`
    pub(super) fn targets(&mut self, call: &Call, _: &[String]) {
        // `make release` more often builds with optimisation.
        let builds = |target: &str| target == "release" && call.name.ends_with("make");
        for target in call.operands.iter().filter(|target| !target.contains(['=', '.', '/']) && !builds(target)) {
            if self.has_room(pawl_limits::shell::ENTRY_COST_BYTES) {
                self.guess_task(call, target, &[]);
            }
        }
    }

    /// A script that fills or alters a database runs, unless that database is visibly a deployed one.
    pub(super) fn migration(&mut self, call: &Call, _: &[String]) {
        if !self.has_room(self.command.len() + COMMAND_BYTES_MAX) {
            return;
        }
        if parts(self.command).any(|word| matches!(word.as_str(), "prod" | "production" | "staging")) {
            return self.raise(call, Rule::Database, "changes a deployed database");
        }
        // Most such tools take their database from this variable, and look for it in this order.
        let is_small = |file: &String| fs::metadata(file).is_ok_and(|it| it.is_file() && it.len() < 1 << 16);
        let in_file = |name: &&str| {
            let text = fs::read_to_string(Some(absolute(&call.state.cwd, name)).filter(is_small)?).ok()?;
            let url =
                text.lines().rev().find_map(|line| line.trim_start_matches("export ").strip_prefix("DATABASE_URL="));
            Some(url?.trim().trim_matches(['"', '\'']).to_owned())
        };
        let url = call.state.variables.get("DATABASE_URL").map(|url| url.to_string());
        let url = url.or_else(|| self.places.environment.get("DATABASE_URL").cloned());
        if let Some(host) =
            url.or_else(|| [".env.local", ".env"].iter().find_map(in_file)).as_deref().and_then(database_host)
        {
            self.raise(
                call,
                Rule::Database,
                &format!("changes the database in DATABASE_URL, at {}", marks::show(host)),
            );
        }
    }

    /// What any program's arguments show, whatever it does with them.
    pub(crate) fn plain_signs(&mut self, call: &Call) {
        let words = call.arguments.words;
        let values = words
            .iter()
            .map(|word| word.split_once('=').filter(|(name, _)| !name.contains("://")).map_or(&**word, |it| it.1));
        if let Some(host) = values.chain(call.state.variables.values().map(|value| &**value)).find_map(database_host) {
            self.raise(call, Rule::Database, &format!("is pointed at the database server {}", marks::show(host)));
        }
        // A program can only be meant to make what is not there, as in `npm create vite ../site`.
        let home = self.places.home.to_string_lossy();
        for word in call.operands.iter().filter(|word| word.starts_with("../") || word.starts_with(&*home)) {
            let path = absolute(&call.state.cwd, word);
            if marks::is_exact(word) && !Path::new(&path).exists() && self.files.is_other_project(&path) {
                self.touch(call, Access::Alter, &[word]);
            }
        }
        let spaced = words.windows(2).map(|pair| (&*pair[0], &*pair[1]));
        for (option, place) in spaced.chain(words.iter().filter_map(|word| word.split_once('='))) {
            if !OUTPUT_OPTIONS.contains(&option) || marks::is_unknown(place) {
                continue;
            }
            if ["s3://", "gs://"].iter().any(|scheme| place.starts_with(scheme)) {
                self.raise(call, Rule::Cloud, "writes to a bucket");
            } else if place.starts_with('/') || place.starts_with("../") {
                self.touch(call, Access::Alter, &[place]);
            }
        }
    }

    /// A coding agent, which must not be started without its hooks.
    pub(super) fn agent(&mut self, call: &Call, _: &[String]) {
        let switches = "CLAUDE_CODE_SIMPLE CLAUDE_CODE_SAFE_MODE CLAUDE_CONFIG_DIR CODEX_HOME GEMINI_CLI_HOME COPILOT_HOME \
                        OPENCODE_PURE OPENCODE_DISABLE_PROJECT_CONFIG";
        if let Some(name) = switches.split(' ').find(|name| call.state.variables.contains_key(*name)) {
            self.raise(call, Rule::Protected, &format!("is started with {name}, which can switch Pawl's hooks off"));
        }
    }
}
