//! Ready-made settings for well-known servers. Each is a file beside this one, whose format
//! `docs/reference/presets.md` describes.

use std::collections::BTreeMap;
use std::path::Path;

use pawl_core::{Definition, FromPreset, Json, Repeat, Tier, ToolFilter, ToolPolicy, did_you_mean};

use crate::document::{Document, Node};
use crate::error::Result;
use crate::names::children;
use crate::{keys, servers, tool};

macro_rules! presets {
    ($($name:literal)*) => { [$(Preset { name: $name, text: include_str!(concat!($name, ".toml")) }),*] };
}

const ALL: [Preset; 15] = presets! {
    "chrome-devtools" "desktop-commander" "fetch" "filesystem" "git" "github" "kubernetes" "memory" "notion"
    "playwright" "postgres" "postgres-pro" "slack" "sqlite" "stripe"
};

/// Programs that run a server where its paths are not this machine's.
const ELSEWHERE: [&str; 9] =
    ["docker", "podman", "nerdctl", "container", "kubectl", "ssh", "wsl", "mcp-remote", "mcp-proxy"];

#[derive(Clone, Copy)]
pub(crate) struct Preset {
    pub(crate) name: &'static str,
    text: &'static str,
}

impl Preset {
    /// The one for a server with these tools, however it is started.
    pub(crate) fn among(tools: &[Definition]) -> Option<Self> {
        let offers = |wanted: Node<'_>| {
            let tool = tools.iter().find(|tool| tool.name == wanted.key()).map(|tool| tool.raw.to_json());
            let Some(schema) = tool.as_ref().and_then(|tool| tool.get("inputSchema")) else { return false };
            let has = |name: &str| schema.get("properties").is_some_and(|listed| listed.get(name).is_some());
            wanted.children().into_iter().filter_map(Node::as_str).all(has)
        };
        let is_it = |root: Node<'_>| {
            let fits = |signature: Node<'_>| signature.children().into_iter().all(offers);
            let says = |text: &str| tools.iter().any(|tool| tool.description().contains(text));
            children(root, "signatures").into_iter().any(fits)
                && root.get("says").and_then(Node::as_str).is_none_or(says)
        };
        ALL.into_iter().find(|preset| preset.parse("").is_ok_and(|document| is_it(document.root())))
    }

    /// Whether its server resolves relative paths against the folder that it starts in.
    pub(crate) fn works_in_folder(self) -> bool {
        self.parse("").is_ok_and(|document| document.root().optional("works_in_folder") == Ok(Some(true)))
    }

    fn parse(self, prefix: &str) -> Result<Document> {
        let text = self.text.replace("call = \"", &format!("call = \"{prefix}"));
        Document::parse(Path::new(&format!("the preset {}", self.name)), text)
    }
}

/// The preset that a server's table names.
pub(crate) fn named(server: Node<'_>) -> Result<Option<Preset>> {
    let Some(node) = server.get("preset") else { return Ok(None) };
    let (name, names) = (node.parse::<String>()?, ALL.map(|preset| preset.name));
    let unknown = || {
        let hint = did_you_mean(&name, names);
        node.error(format!("There is no preset `{name}`, only {}.{hint}", names.join(", ")))
    };
    ALL.into_iter().find(|preset| preset.name == name).map(Some).ok_or_else(unknown)
}

/// Whether a command starts its server in a container or on another machine.
pub(crate) fn runs_elsewhere<'a>(words: impl IntoIterator<Item = &'a str>) -> bool {
    let is_such_a_program = |word: &str| {
        let program = word.rsplit(['/', '\\']).next().unwrap_or(word).split(['@', '.']).next();
        program.is_some_and(|program| ELSEWHERE.contains(&program))
            && !(Path::new(word).is_absolute() && Path::new(word).is_dir())
    };
    words.into_iter().flat_map(str::split_whitespace).any(is_such_a_program)
}

fn is_here(server: Node<'_>) -> bool {
    server.get("command").is_some_and(|words| !runs_elsewhere(words.children().into_iter().filter_map(Node::as_str)))
}

/// Whether the files that a server changes are the ones that Pawl sees at the same paths.
pub(crate) fn takes_snapshots(server: Node<'_>) -> Result<bool> {
    Ok(server.optional("snapshots")?.unwrap_or_else(|| is_here(server)))
}

/// A preset, and the server that it is for.
pub(crate) struct Applied {
    document: Document,
    label: String,
    prefix: String,
    filter: ToolFilter,
    is_here: bool,
    takes_snapshots: bool,
}

pub(crate) fn of_servers(root: Node<'_>) -> Result<Vec<Applied>> {
    let mut all = Vec::new();
    for server in children(root, "servers") {
        let Some(preset) = named(server)? else { continue };
        let prefix = servers::prefix(server)?;
        all.push(Applied {
            document: preset.parse(&prefix)?,
            label: servers::label(server.key()),
            prefix,
            filter: servers::filter(server)?,
            is_here: is_here(server),
            takes_snapshots: takes_snapshots(server)?,
        });
    }
    Ok(all)
}

impl Applied {
    /// Leaves out what cannot work for this server. A tool that loses its way back, or its sight, waits for a person.
    fn fitted(&self, mut tool: ToolPolicy) -> ToolPolicy {
        let is_off = |call: &str| !self.filter.allows(call.strip_prefix(&self.prefix).unwrap_or(call));
        let is_blind = tool.before_plans().chain(&tool.undo).any(|plan| is_off(&plan.call));
        if is_blind || (!self.takes_snapshots && (tool.snapshot.is_some() || tool.shell.is_some())) {
            let ToolPolicy { hidden, ask, ignore, secret, slots, timeout, lock, repeat, .. } = tool;
            let (tier, repeat) = (Some(Tier::Irreversible), repeat.or(Some(Repeat::AfterChange)));
            tool =
                ToolPolicy { tier, repeat, hidden, ask, ignore, secret, slots, timeout, lock, ..ToolPolicy::default() };
        }
        // Its `localhost` is not this machine.
        tool.allow_when.take_if(|when| !self.is_here && when.source().contains("url_is_local"));
        tool
    }
}

/// One tool, as its preset has it.
pub(crate) struct Known<'a> {
    preset: &'a Applied,
    settings: ToolPolicy,
    cases: Vec<Node<'a>>,
}

/// By their prefixed names. Of two servers whose presets know one name, the first gets it.
pub(crate) fn tools<'a>(presets: &'a [Applied], vars: &Json) -> Result<BTreeMap<String, Known<'a>>> {
    let mut all = BTreeMap::new();
    for preset in presets.iter().rev() {
        let (root, mut own) = (preset.document.root(), BTreeMap::new());
        root.only(&["signatures", "says", "works_in_folder", "groups", "tools"])?;
        for group in root.items_of("groups")? {
            group.only(&[keys::TOOL, &["tools"]].concat())?;
            let settings = tool::overlay(group, ToolPolicy::default(), vars)?;
            for name in group.required::<Vec<String>>("tools")? {
                own.insert(name, Known { preset, settings: settings.clone(), cases: children(group, "cases") });
            }
        }
        for node in root.entries_of("tools")? {
            let (base, cases) = own.remove(node.key()).map(|known| (known.settings, known.cases)).unwrap_or_default();
            let settings = tool::overlay(node.only(keys::TOOL)?, base, vars)?;
            own.insert(
                node.key().to_owned(),
                Known { preset, settings, cases: [children(node, "cases"), cases].concat() },
            );
        }
        let on = own.into_iter().filter(|(name, _)| preset.filter.allows(name));
        all.extend(on.map(|(name, known)| (format!("{}{name}", preset.prefix), known)));
    }
    Ok(all)
}

impl Known<'_> {
    /// With the user's table laid over it. The user's cases come first, and the user's `tier` replaces the preset's cases.
    pub(crate) fn overridden(self, table: Option<Node<'_>>, vars: &Json) -> Result<ToolPolicy> {
        let (mut tool, mut without) = (self.preset.fitted(self.settings), ToolPolicy::default());
        if let Some(table) = table {
            tool::check_keys(table)?;
            tool = tool::overlay(table, tool, vars)?;
            tool::check_consistent(table, table.key(), &tool, None)?;
            tool::add_cases(table, &mut tool, None, vars)?;
            let guarded = || ToolPolicy { hidden: tool.hidden, secret: tool.secret.clone(), ..ToolPolicy::default() };
            without = tool::read(table, ToolPolicy::default(), vars, false).unwrap_or_else(|_| guarded());
        }
        for node in self.cases.into_iter().filter(|_| table.is_none_or(|table| table.get("tier").is_none())) {
            let mut case = tool::case(node, &tool, vars)?;
            let mut settings = ToolPolicy::clone(&case.settings);
            // The preset's `before` is for the tool's changes. It would make a recorded action of a read.
            if settings.tier == Some(Tier::Read) && table.is_none_or(|table| table.get("before").is_none()) {
                (settings.before, settings.keep) = (None, None);
            }
            case.settings = self.preset.fitted(settings).into();
            tool.cases.push(case);
        }
        tool.preset = Some(FromPreset { source: self.preset.label.clone(), without: without.into() });
        Ok(tool::sharing_secrets(tool))
    }
}
