//! Writes each server's part of a draft: its table, and the tools that no preset knows.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use pawl_core::{Definition, Json};

use super::client::{Launch, Server};
use super::placeholders::Text;
use super::tool_rules::Verdict;
use super::{DraftedServer, write};
use crate::document::Document;
use crate::error::Result;
use crate::offer::SourceOffer;
use crate::presets::{self, Preset};

pub(super) struct Writer<'a> {
    pub(super) folder: &'a Path,
    pub(super) observe: bool,
    /// Whether the client starts its servers in whichever project it is working on.
    pub(super) is_for_any_project: bool,
    /// Whether the user believes the tools that say that they only read.
    pub(super) accepts_reads: bool,
    pub(super) text: String,
    /// The names of the tools so far.
    pub(super) names: HashSet<String>,
    pub(super) notes: Vec<String>,
}

impl Writer<'_> {
    pub(super) fn server(&mut self, entry: &Server, offer: &SourceOffer) -> Result<DraftedServer> {
        let listed = offer.tools.as_deref().unwrap_or(&[]);
        let (off, tools): (Vec<_>, Vec<_>) =
            listed.iter().partition(|tool| entry.tools.verdict(&tool.name) == Verdict::Off);
        let (preset, prefix) = (Preset::among(listed), self.prefix(&entry.name, &tools));
        let error = offer.tools.as_ref().err().cloned();

        self.text += "\n\n";
        if let Some(error) = &error {
            self.text += &write::comment(&format!("Its tools could not be listed, so they have no tier yet: {error}"));
        }
        let mut table = write::server(entry, self.folder);
        let (include, exclude) = entry.tools.lists(&listed.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>());
        table += &write::tool_lists(include.as_deref(), &exclude);
        if !prefix.is_empty() {
            table += &format!("prefix = \"{prefix}\"   # another server has tools of the same names\n");
        }
        table
            .extend(preset.map(|preset| format!("preset = \"{}\"   # `pawl tools` shows what it sets\n", preset.name)));
        table += &self.places(entry, preset);
        self.text += &table;

        let known = reads_of_answers(table)?;
        let is_memory = preset.is_some_and(|preset| preset.name == "memory");
        let (mut known_tools, mut accepted_reads) = (0, 0);
        for tool in &tools {
            let name = format!("{prefix}{}", tool.name);
            if !self.names.insert(name.clone()) {
                continue;
            }
            let settings = match known.get(&name) {
                // Older memory servers answer in another shape, and declare none.
                Some(true) if is_memory && tool.raw.to_json().get("outputSchema").is_none() => {
                    write::OTHER_ANSWERS.to_owned()
                }
                Some(_) => {
                    known_tools += 1;
                    continue;
                }
                None if self.accepts_reads && preset.is_none() && tool.read_only_hint() => {
                    accepted_reads += 1;
                    write::ACCEPTED_READ.to_owned()
                }
                None => write::unknown(tool),
            };
            self.text += &write::tool(&name, &settings);
        }
        let asked = tools.iter().filter(|tool| entry.tools.verdict(&tool.name) == Verdict::Ask);
        self.ask_first(&entry.name, &asked.map(|tool| format!("{prefix}{}", tool.name)).collect::<Vec<_>>());
        Ok(DraftedServer {
            name: entry.name.clone(),
            known_as: preset.map(|preset| preset.name),
            prefix,
            tools: tools.len(),
            switched_off: off.len(),
            known_tools,
            accepted_reads,
            error,
        })
    }

    fn prefix(&self, server: &str, tools: &[&Definition]) -> String {
        let stem = crate::offer::prefix_for(server);
        let mut prefixes = [String::new(), stem.clone()].into_iter().chain((2..).map(|n| format!("{stem}{n}_")));
        let free = |prefix: &String| {
            let mut names = tools.iter().map(|tool| format!("{prefix}{}", tool.name));
            names.all(|name| !self.names.contains(&name) && !pawl_engine::OWN_TOOLS.contains(&name.as_str()))
        };
        prefixes.find(free).unwrap_or_default()
    }

    /// The lines that say where a server works.
    fn places(&mut self, entry: &Server, preset: Option<Preset>) -> String {
        let Launch::Command { words, cwd, has_own_cwd, .. } = &entry.launch else { return String::new() };
        let (words, start): (Vec<_>, _) =
            (words.iter().filter_map(Text::plain).collect(), cwd.as_deref().unwrap_or(self.folder));
        if presets::runs_elsewhere(words.iter().copied()) {
            return String::new();
        }
        let resolve = |word: &&str| crate::path::resolve(start, word);
        let mut text = String::new();
        // A script that is named from here would not be found from elsewhere.
        let is_file_here =
            |word: &&str| Path::new(word).is_relative() && !word.starts_with('~') && resolve(word).is_file();
        let needs_folder = preset.is_none_or(Preset::works_in_folder);
        if self.is_for_any_project && !has_own_cwd && needs_folder && !words.iter().any(is_file_here) {
            text += "follow_client = true   # it starts in the project that the client is working on\n";
        }
        let repository = words.iter().skip_while(|word| !matches!(**word, "--repository" | "-r")).nth(1);
        match preset.map(|preset| preset.name) {
            Some("git") if repository.map(resolve).is_some_and(|repository| repository.join(".git").is_file()) => {
                text += "snapshots = false   # its repository is a worktree or submodule, whose index lies elsewhere\n";
            }
            Some("filesystem") => {
                let program = words.iter().position(|word| word.contains("server-filesystem") || word.ends_with(".js"));
                let given = words.iter().skip(program.unwrap_or(0) + 1).filter(|word| !word.is_empty());
                text += &self.root(&entry.name, &given.map(resolve).filter(|path| path.is_dir()).collect::<Vec<_>>());
            }
            _ => {}
        }
        text
    }

    /// `folders` are those that a filesystem server is given.
    fn root(&mut self, server: &str, folders: &[PathBuf]) -> String {
        if folders.is_empty() {
            self.notes.push(format!(
                "`{server}` names no folder in its command, so its changes need absolute paths until you give it a `root`."
            ));
        }
        if folders.iter().any(|reached| self.folder.starts_with(reached.canonicalize().as_ref().unwrap_or(reached))) {
            self.notes.push(format!(
                "`{server}` can read this folder, where Pawl keeps its key and your secrets. Keep the set-up outside \
                 its reach, with `pawl init --config FOLDER`."
            ));
        }
        let line = |root: &PathBuf| {
            format!("root = {}   # where it resolves relative paths\n", write::path(root, self.folder))
        };
        folders.first().map(line).unwrap_or_default()
    }

    /// The client no longer knows these tools as this server's, so Pawl asks in its place.
    fn ask_first(&mut self, server: &str, tools: &[String]) {
        if tools.is_empty() {
            return;
        }
        self.text += &write::propose_rule(tools);
        if self.observe {
            self.notes.push(format!(
                "The client was set to ask before some tools of `{server}`. Pawl asks nobody while it observes, so have \
                 the client ask before the tools of `pawl`."
            ));
        }
    }
}

/// For each tool that the preset in a server's `table` knows, whether its undo reads the tool's answer.
fn reads_of_answers(table: String) -> Result<BTreeMap<String, bool>> {
    let (document, vars) = (Document::parse(Path::new(crate::FILE_NAME), table)?, Json::object([]));
    let applied = presets::of_servers(document.root())?;
    let each = presets::tools(&applied, &vars)?.into_iter().map(|(name, known)| {
        let undo = known.overridden(None, &vars)?.undo;
        Ok((name, undo.iter().flat_map(|plan| &plan.args).any(|args| args.names("result"))))
    });
    each.collect()
}
