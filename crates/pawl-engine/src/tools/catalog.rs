//! Finds the tool behind a name, among sources that may be slow, down or changing.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use parking_lot::RwLock;
use pawl_core::limits::STRAGGLER_WAIT;
use pawl_core::{Action, Definition, Digest, Mode, Reason, Refusal, cut, did_you_mean};

use super::own_files::OwnFiles;
use super::source::Source;
use super::tool::Tool;
use crate::caller::Caller;
use crate::settings::Settings;

/// The tools that Pawl itself offers or records.
pub const OWN_TOOLS: [&str; 5] = ["pawl_status", "pawl_repeat", "pawl_withdraw", RESTORE, NOTICED];

/// The tool under whose name the restoring of a snapshot is recorded.
pub const RESTORE: &str = "pawl_restore";

/// The tool under whose name changes are recorded that an agent's command made outside its own action.
pub const NOTICED: &str = "pawl_noticed";

/// Its error names the setting at fault.
/// It is given the names of the tools that programs have declared.
pub type Confirm =
    Arc<dyn Fn(Vec<String>) -> futures_util::future::BoxFuture<'static, Result<(), String>> + Send + Sync>;

/// The tools of all sources.
pub struct Catalog {
    pub(super) settings: Arc<Settings>,
    /// The project's folder.
    folder: PathBuf,
    pub(crate) own_files: OwnFiles,
    pub(crate) sources: Vec<ListedSource>,
    pins: Option<BTreeMap<String, Digest>>,
    confirm: Option<Confirm>,
}

/// One source, and its tools as they were last listed.
pub(crate) struct ListedSource {
    pub(crate) source: Arc<dyn Source>,
    listed: RwLock<Option<Arc<Listed>>>,
    confirmed: tokio::sync::OnceCell<()>,
}

struct Listed {
    definitions: Arc<[Definition]>,
    account: Option<Arc<str>>,
    tools: Vec<Arc<Tool>>,
    by_name: HashMap<String, usize>,
}

/// The tools on offer, and what keeps others from it.
#[derive(Default)]
pub struct Offer {
    pub tools: Vec<Arc<Tool>>,
    /// For each source that could not list its tools, its label and why.
    pub down: Vec<(String, String)>,
    /// One sentence for each name that is offered twice, or is Pawl's own. No such tool is in `tools`.
    pub collisions: Vec<String>,
}

impl Catalog {
    pub(crate) fn new(
        settings: Arc<Settings>,
        folder: PathBuf,
        own_files: OwnFiles,
        sources: Vec<Arc<dyn Source>>,
        pins: Option<BTreeMap<String, Digest>>,
        confirm: Option<Confirm>,
    ) -> Self {
        Self {
            settings,
            folder,
            own_files,
            sources: sources
                .into_iter()
                .map(|source| ListedSource { source, listed: RwLock::default(), confirmed: Default::default() })
                .collect(),
            pins,
            confirm,
        }
    }

    /// The same with this program's tools in place of any other program's. It shares no lists, since a tool in one
    /// carries the policy that it was listed under.
    pub(crate) async fn with_program(&self, settings: Arc<Settings>, program: Arc<dyn Source>) -> Self {
        let others = self.sources().into_iter().filter(|source| !source.settings().in_program);
        let sources = [program].into_iter().chain(others).collect();
        let (folder, own_files) = (self.folder.clone(), self.own_files.clone());
        let catalog = Self::new(settings, folder, own_files, sources, self.pins.clone(), self.confirm.clone());
        // A call to one of its tools then waits for no server.
        _ = catalog.list_tools(&catalog.sources[0]).await;
        catalog
    }

    pub fn pins(&self) -> Option<BTreeMap<String, Digest>> {
        self.pins.clone()
    }

    pub fn confirmation(&self) -> Option<Confirm> {
        self.confirm.clone()
    }

    pub fn sources(&self) -> Vec<Arc<dyn Source>> {
        self.sources.iter().map(|entry| entry.source.clone()).collect()
    }

    async fn program(&self) -> Option<Arc<Listed>> {
        self.list_tools(self.sources.iter().find(|entry| entry.source.settings().in_program)?).await.ok()
    }

    /// The tools that are functions of this program.
    pub(crate) async fn program_tools(&self) -> Vec<Arc<Tool>> {
        self.program().await.map(|listed| listed.tools.clone()).unwrap_or_default()
    }

    /// Whether this is a program of `principal`'s that has a function of this name.
    pub(crate) async fn program_has(&self, principal: Option<&str>, name: &str) -> bool {
        let Some(listed) = self.program().await else { return false };
        listed.by_name.get(name).is_some_and(|at| listed.tools[*at].source.settings().principal.as_deref() == principal)
    }

    /// Whether the action's tool is a function of another program than this.
    pub(crate) async fn lacks_program_of(&self, action: &Action) -> bool {
        let (tool, binding) = (&action.opened.tool, &action.opened.binding);
        binding.in_program && !self.program_has(binding.principal.as_deref(), tool).await
    }

    /// A rule or budget that misspells its tool would silently guard nothing. A source that is down excuses its names,
    /// so this is done again for each source, once it has offered a tool.
    /// A program may declare more tools later, so whoever serves it checks the names of its tools.
    pub(crate) async fn confirm(
        &self,
        tool: &Tool,
        declared: impl Future<Output = Vec<String>>,
    ) -> Result<(), Refusal> {
        let entry = self.sources.iter().find(|entry| Arc::ptr_eq(&entry.source, &tool.source));
        let entry = entry.filter(|entry| !entry.source.settings().in_program);
        let Some((confirm, entry)) = self.confirm.as_ref().zip(entry) else { return Ok(()) };
        let confirm =
            || async { confirm(declared.await).await.map_err(|why| Refusal::new(Reason::Misconfigured, why)) };
        entry.confirmed.get_or_try_init(confirm).await.copied()
    }

    /// Whether callers execute some of its tools themselves.
    pub(crate) fn has_callers_tools(&self) -> bool {
        self.sources.iter().any(|entry| entry.source.settings().by_caller)
    }

    /// Those with this name, as last listed.
    fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (&'a ListedSource, Arc<Tool>)> {
        self.sources.iter().filter_map(move |entry| {
            let listed = entry.listed.read();
            let listed = listed.as_ref()?;
            Some((entry, listed.tools[*listed.by_name.get(name)?].clone()))
        })
    }

    fn collision(&self, name: &str) -> Option<String> {
        let own = OWN_TOOLS.contains(&name).then_some("Pawl");
        let mut labels =
            own.into_iter().chain(self.named(name).map(|(entry, _)| entry.source.settings().label.as_str()));
        let (first, second) = (labels.next()?, labels.next()?);
        let prefix = second.split('"').nth(1).unwrap_or("my");
        Some(format!("Both {first} and {second} offer `{name}`. Give one a prefix, such as `prefix = \"{prefix}_\"`."))
    }

    /// Every tool, hidden and held ones too. It starts every source.
    pub async fn offer(&self) -> Offer {
        let mut offer = Offer::default();
        let lists = self.sources.iter().map(async |entry| match entry.source.stand_ins().await {
            Some(definitions) => Ok(Arc::new(self.tools_of(entry, definitions, entry.source.account()))),
            None => self.list_tools(entry).await,
        });
        let lists = join_all(lists).await;
        let mut named = HashSet::new();
        for (entry, list) in self.sources.iter().zip(lists) {
            let tools = list.map_err(|why| offer.down.push((entry.source.settings().label.clone(), why)));
            for tool in tools.iter().flat_map(|listed| &listed.tools) {
                match self.collision(&tool.name) {
                    _ if !named.insert(tool.name.clone()) => {}
                    Some(why) => offer.collisions.push(why),
                    None => offer.tools.push(tool.clone()),
                }
            }
        }
        offer
    }

    /// The tools that `caller` may see and call.
    pub async fn tools(&self, caller: &Caller) -> Offer {
        let (mut offer, policy) = (self.offer().await, &self.settings.policy);
        let barred = |tool: &Tool| policy.mode != Mode::Observe && (tool.held || tool.is_always_denied(policy));
        offer.tools.retain(|tool| may_use(caller, tool) && !barred(tool));
        offer
    }

    async fn list_tools(&self, entry: &ListedSource) -> Result<Arc<Listed>, String> {
        let definitions = entry.source.definitions().await.map_err(|why| self.settings.masker.text(&why))?;
        let account = entry.source.account();
        let is_same =
            |listed: &&Arc<Listed>| Arc::ptr_eq(&listed.definitions, &definitions) && listed.account == account;
        if let Some(listed) = entry.listed.read().as_ref().filter(is_same) {
            return Ok(listed.clone());
        }
        let listed = Arc::new(self.tools_of(entry, definitions, account));
        Ok(entry.listed.write().insert(listed).clone())
    }

    fn tools_of(&self, entry: &ListedSource, definitions: Arc<[Definition]>, account: Option<Arc<str>>) -> Listed {
        let pins = self.pins.as_ref().filter(|_| entry.source.is_pinned());
        let (mut tools, mut by_name) = (Vec::new(), HashMap::new());
        let address = self.address_of(entry, account.as_deref());
        for definition in definitions.iter().filter(|it| entry.source.settings().filter.allows(&it.name)) {
            let mut tool = Tool::new(&entry.source, address, definition, &self.settings.policy);
            tool.account.clone_from(&account);
            tool.held = pins.is_some_and(|pins| pins.get(&tool.name) != Some(&definition.digest()));
            by_name.entry(tool.name.clone()).or_insert_with(|| {
                tools.push(Arc::new(tool));
                tools.len() - 1
            });
        }
        Listed { definitions, account, tools, by_name }
    }

    /// A root counts from the project's folder, so a project that is moved keeps its addresses.
    fn address_of(&self, entry: &ListedSource, account: Option<&str>) -> Digest {
        let settings = entry.source.settings();
        let root = settings.root.as_deref().map(|root| root.strip_prefix(&self.folder).unwrap_or(root));
        let root = root.map_or(&[][..], |root| root.as_os_str().as_encoded_bytes());
        let address = format!("{}{}", settings.address.as_str(), account.unwrap_or_default());
        self.settings.key.digest("address", &[address.as_bytes(), root])
    }

    /// The addresses of the sources that could offer `name`, whether they are up or not.
    pub(crate) fn addresses_for(&self, name: &str) -> Vec<Digest> {
        let listed = self.named(name).next().map(|(_, tool)| vec![tool.address]);
        let sources = self.sources.iter().filter(|entry| name.starts_with(&entry.source.settings().prefix));
        listed
            .unwrap_or_else(|| sources.map(|entry| self.address_of(entry, entry.source.account().as_deref())).collect())
    }

    /// The tool of this name as its source defines it now. With a caller, one that it may not use does not exist.
    pub(crate) async fn find_tool(&self, name: &str, caller: Option<&Caller>) -> Result<Arc<Tool>, Refusal> {
        let unavailable = |why| Refusal::new(Reason::ToolUnavailable, why);
        let allowed = |tool: &Tool| caller.is_none_or(|caller| may_use(caller, tool));
        let known = self.named(name).next();
        if let Some((entry, _)) = known.filter(|(_, tool)| allowed(tool)) {
            self.list_tools(entry).await.map_err(unavailable)?;
        }
        let down = if self.named(name).next().is_none() { self.list_for(name).await } else { Vec::new() };
        match self.named(name).next() {
            Some((_, tool)) if allowed(&tool) => self.collision(name).map_or(Ok(tool), |why| Err(unavailable(why))),
            None if !down.is_empty() && (caller.is_none() || self.settings.policy.tools.contains_key(name)) => {
                Err(unavailable(down.join(" ")))
            }
            _ => {
                let lists: Vec<_> = self.sources.iter().filter_map(|entry| entry.listed.read().clone()).collect();
                let others = lists.iter().flat_map(|listed| &listed.tools).filter(|tool| allowed(tool));
                let hint = did_you_mean(name, others.map(|tool| tool.name.as_str()));
                let down: String = down.iter().map(|why| format!(" It may be missing because {why}")).collect();
                Err(Refusal::new(Reason::UnknownTool, format!("No tool named `{}` is offered.{hint}{down}", cut(name))))
            }
        }
    }

    /// Lists every source that could offer `name`, and says why some could not.
    async fn list_for(&self, name: &str) -> Vec<String> {
        let sources = self.sources.iter().filter(|entry| name.starts_with(&entry.source.settings().prefix));
        let mut lists: FuturesUnordered<_> = sources.map(|entry| self.list_tools(entry)).collect();
        let mut down = Vec::new();
        while self.named(name).next().is_none() {
            let Some(list) = lists.next().await else { return down };
            down.extend(list.err());
        }
        // Another source may have the same name, but one that hangs must not hold up the rest.
        _ = tokio::time::timeout(STRAGGLER_WAIT, lists.count()).await;
        down
    }

    /// A tool that Pawl calls on its own account, for `before`, a probe or an undo.
    pub(crate) async fn own_tool(&self, name: &str) -> Result<Arc<Tool>, Refusal> {
        let tool = self.find_tool(name, None).await?;
        if self.settings.policy.mode == Mode::Observe { Ok(tool) } else { check_pin(&tool).map(|()| tool) }
    }
}

fn may_use(caller: &Caller, tool: &Tool) -> bool {
    !tool.policy.hidden && caller.tools.as_ref().is_none_or(|tools| tools.matches(&tool.name))
}

pub(crate) fn check_pin(tool: &Tool) -> Result<(), Refusal> {
    if !tool.held {
        return Ok(());
    }
    let why = format!("The definition of `{}` is new or changed. A person can accept it with `pawl pin`.", tool.name);
    Err(Refusal::new(Reason::DefinitionDrift, why))
}
