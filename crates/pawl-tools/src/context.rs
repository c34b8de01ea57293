//! `context_pack`: the code that matters to a question, a symbol or a change, as a read.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use pawl_context::{Filter, Pack, Query, Request};
use pawl_core::{Definition, Json, Number, Reason, Refusal, Tier, ToolPolicy, result};
use pawl_engine::{Grant, Outcome, Read, Source, SourceSettings};
use tokio::sync::Semaphore;

use crate::definition::annotated;
use crate::limits::{PACK_BYTES_MAX, PACK_DEPTH_MAX, PACK_NODES_MAX, PACKS_AT_ONCE_MAX};

const NAME: &str = "context_pack";
const NOT_FOR_A_QUESTION: [&str; 3] = ["depth", "max_nodes", "filters"];

/// A source of the one tool `context_pack`.
pub struct ContextPack {
    settings: SourceSettings,
    definitions: Arc<[Definition]>,
    root: PathBuf,
    own_files: Vec<PathBuf>,
    turns: Arc<Semaphore>,
}

impl ContextPack {
    /// `own_files` are absolute paths of files and folders that are never packed or named.
    pub fn new(root: impl Into<PathBuf>, own_files: Vec<PathBuf>) -> Self {
        let (root, mut settings) = (root.into(), SourceSettings::new("[context]"));
        settings.recipient = root.display().to_string();
        let turns = Arc::new(Semaphore::new(PACKS_AT_ONCE_MAX));
        Self { settings, definitions: [definition()].into(), root, own_files, turns }
    }

    /// What makes it usable with no set-up. The user's own settings go over it.
    pub fn policies() -> Vec<(String, ToolPolicy)> {
        vec![(NAME.to_owned(), ToolPolicy { tier: Some(Tier::Read), ..ToolPolicy::default() })]
    }

    fn request(&self, args: &Json) -> Result<Request, String> {
        let text = |name| args.get(name).and_then(Json::as_str).map(str::to_owned);
        let query = match (text("question"), text("symbol"), text("diff")) {
            (Some(_), None, None) if NOT_FOR_A_QUESTION.iter().any(|name| args.get(name).is_some()) => {
                return Err(
                    "`depth`, `max_nodes` and `filters` go with a `symbol` or a `diff`, not a `question`.".to_owned()
                );
            }
            (Some(question), None, None) => Query::Question(question),
            (None, Some(symbol), None) => Query::Symbol(symbol),
            (None, None, Some(base)) => Query::Diff(base),
            _ => return Err("Give one of `question`, `symbol` and `diff`.".to_owned()),
        };
        let count = |name| match args.get(name)? {
            Json::Number(number) => usize::try_from(number.as_integer()?).ok(),
            _ => None,
        };
        let filters = args.get("filters").map_or(&[][..], Json::items).iter().map(|name| name.to_text().parse());
        let mut request = Request::new(&self.root, query);
        request.tokens_max = count("max_tokens");
        request.bytes_max = count("max_bytes").or(request.tokens_max.map(|_| PACK_BYTES_MAX));
        request.depth = count("depth").unwrap_or(request.depth);
        request.nodes_max = count("max_nodes").unwrap_or(request.nodes_max);
        request.filters = filters.collect::<Result<_, pawl_context::Error>>().map_err(|error| error.to_string())?;
        request.leave_out.clone_from(&self.own_files);
        Ok(request)
    }

    async fn pack(&self, args: &Json) -> Outcome {
        let request = match self.request(args) {
            Ok(request) => request,
            Err(why) => return Outcome::Unsent(why),
        };
        let is_diff = matches!(request.query, Query::Diff(_));
        // Packing cannot be cancelled, so the thread holds the turn: callers who give up must not pile up work.
        let turn = self.turns.clone().acquire_owned().await;
        let packing = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            pawl_context::pack(&request)
        });
        match packing.await {
            Ok(Ok(pack)) => Outcome::Done(result::of_text(text(&pack, is_diff))),
            Ok(Err(error)) => Outcome::Failed(result::of_error(&error.to_string())),
            Err(error) => Outcome::Unknown(format!("Packing was cut short: {error}.")),
        }
    }
}

/// An empty answer would tell a model nothing.
fn text(pack: &Pack, is_diff: bool) -> &str {
    match (pack.text.is_empty(), pack.left_out.over_budget) {
        (true, 0) if is_diff => "No lines to review. For changes that are committed, give a base such as `main`.",
        (true, 0) => "Nothing matches. Ignored, hidden, binary and huge files are not searched.",
        (true, _) => "The budget is too small for any of the code that matches.",
        (false, _) => &pack.text,
    }
}

fn definition() -> Definition {
    let text = |about: &str| Json::object([("type", "string".into()), ("description", about.into())]);
    let count = |min: u8, max: usize, about: &str| {
        let [min, max] = [min.into(), max as u64].map(|bound| Json::Number(Number::from_integer(bound)));
        Json::object([("type", "integer".into()), ("minimum", min), ("maximum", max), ("description", about.into())])
    };
    let names = Json::Array(Filter::all().iter().map(|filter| filter.to_string().into()).collect());
    let filters = Json::object([
        ("type", "array".into()),
        ("items", Json::object([("type", "string".into()), ("enum", names)])),
        (
            "description",
            "The relations to follow. By default, all from a symbol, and callers and tests from a diff.".into(),
        ),
    ]);
    let properties = Json::object([
        ("question", text("A question or a bug report, with any identifiers, paths, errors and stack traces.")),
        ("symbol", text("In place of a question: name, Type.name or path#Type.name.")),
        ("diff", text("In place of a question: a git base to review against, such as main or HEAD.")),
        ("max_bytes", count(1, PACK_BYTES_MAX, "The most bytes of text. 32000 if no budget is given.")),
        ("max_tokens", count(1, PACK_BYTES_MAX, "The most tokens of text.")),
        ("depth", count(0, PACK_DEPTH_MAX, "With a symbol or a diff: how many references away to go. 1 by default.")),
        (
            "max_nodes",
            count(1, PACK_NODES_MAX, "With a symbol or a diff: the most definitions to show. 40 by default."),
        ),
        ("filters", filters),
    ]);
    let schema = Json::object([
        ("type", "object".into()),
        ("properties", properties),
        ("additionalProperties", Json::Bool(false)),
    ]);
    let description = "Find and read the code that matters to a question, a symbol with its callers, callees and \
                       tests, or a change. Gives whole definitions under their paths and lines, within a budget.";
    annotated(NAME, description, schema, true)
}

#[async_trait]
impl Source for ContextPack {
    fn settings(&self) -> &SourceSettings {
        &self.settings
    }

    async fn definitions(&self) -> Result<Arc<[Definition]>, String> {
        if !self.root.is_dir() {
            return Err(format!(
                "the root {} is not a folder. Make it, or set `root` in [context]",
                self.root.display()
            ));
        }
        Ok(self.definitions.clone())
    }

    fn check(&self, _tool: &str, args: &Json) -> Result<(), Refusal> {
        self.request(args).map(drop).map_err(|why| Refusal::new(Reason::InvalidArguments, why))
    }

    fn is_pinned(&self) -> bool {
        false
    }

    async fn read(&self, read: Read) -> Outcome {
        self.pack(&read.args().to_json()).await
    }

    /// The user may give it another tier, so that a person approves each pack.
    async fn change(&self, grant: Grant) -> Outcome {
        self.pack(&grant.args().to_json()).await
    }
}
