//! Settings that are allowed, but most likely do not do what was meant.

use pawl_core::{Expr, Globs, Json, Mode, Span, Template, ToolPolicy, did_you_mean};

use crate::coding::CODING_TOOLS;
use crate::config::Config;
use crate::document::Node;
use crate::error::ConfigError;
use crate::names::{Names, children};
use crate::offer::{Offered, SourceOffer};
use crate::path;

impl Config {
    /// What `pawl check` warns of, in the order of the file.
    pub fn warnings(&self, offers: &[SourceOffer]) -> Vec<ConfigError> {
        let (root, names) = (self.root(), Names::new(offers));
        let mut warnings = self.of_env_file().into_iter().collect::<Vec<_>>();
        if let Some(mode) = root.get("mode").filter(|_| self.policy.mode == Mode::Observe) {
            warnings.push(mode.error("This mode blocks nothing. Set \"enforce\" when the journal looks right."));
        }
        for folder in children(root, "servers")
            .into_iter()
            .flat_map(|server| ["cwd", "root"].map(|key| server.get(key)))
            .flatten()
        {
            if let Some(path) = path::read(folder, self.folder()).ok().filter(|path| !path.is_dir()) {
                warnings.push(folder.error(format!(
                    "`{}` names {}, which is not a folder.",
                    folder.key(),
                    path.display()
                )));
            }
        }
        for server in children(root, "servers") {
            let offer = offers.iter().find(|offer| offer.settings.label == crate::servers::label(server.key()));
            warnings.extend(offer.map(|offer| of_tool_lists(server, offer)).unwrap_or_default());
        }
        for node in children(root, "tools") {
            if let Some(policy) = self.policy.tools.get(node.key()) {
                let (tool, cases) = (names.tools.get(node.key()), children(node, "cases"));
                for (table, settings) in [node].into_iter().chain(cases.iter().copied()).zip(policy.with_cases()) {
                    warnings.extend(of_ask(table, settings));
                    warnings.extend(tool.map(|tool| of_tool(table, settings, tool)).unwrap_or_default());
                }
                for (table, case) in cases.iter().zip(&policy.cases) {
                    let fields = case.when.fields_of("args");
                    warnings.extend(fields.iter().find_map(|field| undeclared(table.get("when")?, field, tool?)));
                }
            }
        }
        if names.unavailable.is_empty() {
            warnings.extend(
                self.tool_lists().into_iter().flat_map(Node::children).filter_map(|glob| of_glob(glob, &names)),
            );
        }
        for (node, rule) in children(root, "rules").into_iter().zip(&self.policy.rules) {
            warnings.extend(self.of_condition(node, "when", rule.when.as_ref(), &rule.tools, &names));
            warnings.extend(crate::people::warning(root, node, rule, &self.policy.approvers));
        }
        for (node, budget) in children(root, "budgets").into_iter().zip(&self.policy.budgets) {
            warnings.extend(self.of_condition(node, "sum", budget.sum.as_ref(), &budget.tools, &names));
            warnings.extend(self.of_condition(node, "by", budget.by.as_ref(), &budget.tools, &names));
            let mut counted = matching(&budget.tools, &names).peekable();
            if counted.peek().is_some() && counted.all(|tool| !tool.may_change(&self.policy)) {
                warnings.push(node.error("This budget names only reads, and a budget counts only changes."));
            }
        }
        warnings.sort_by_key(ConfigError::line);
        warnings
    }

    fn of_env_file(&self) -> Option<ConfigError> {
        let (node, file) = (self.root().get("env_file")?, self.variables.file()?);
        if let Some(why) = self.variables.unread() {
            return Some(node.error(format!("`env_file` names {}, which {why}.", file.display())));
        }
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&file.metadata().ok()?) & 0o004 != 0 {
            return Some(node.error(format!("Every user can read the env file. Run `chmod 600 {}`.", file.display())));
        }
        None
    }

    /// An expression of a rule or a budget that can never be evaluated for one of its tools.
    fn of_condition(
        &self,
        table: Node<'_>,
        key: &str,
        expr: Option<&Expr>,
        tools: &Globs,
        names: &Names<'_>,
    ) -> Option<ConfigError> {
        let (node, expr) = (table.get(key)?, expr?);
        let fields = expr.fields_of("args");
        matching(tools, names).find_map(|tool| {
            if expr.names("before") && tool.settings(&self.policy).with_cases().all(|case| !case.has_before()) {
                return Some(node.error(format!("`{key}` uses `before`, but `{}` has no `before` read.", tool.name)));
            }
            let settings = tool.settings(&self.policy);
            let reads = || settings.with_cases().flat_map(|case| &case.named_before).map(|read| read.name.as_str());
            if settings.with_cases().all(|case| case.before.is_none())
                && let Some(name) = expr.fields_of("before").into_iter().find(|name| reads().all(|read| read != name))
            {
                let (tool, hint) = (&tool.name, did_you_mean(&name, reads()));
                return Some(
                    node.error(format!("`{key}` uses `before.{name}`, but `{tool}` has no read of that name.{hint}")),
                );
            }
            fields.iter().find_map(|field| undeclared(node, field, tool))
        })
    }
}

/// The tools that the patterns name. Each pattern is held only against the names that begin as it does.
fn matching<'a>(globs: &'a Globs, names: &'a Names<'a>) -> impl Iterator<Item = &'a Offered<'a>> {
    globs.patterns().iter().flat_map(move |pattern| {
        let start = pattern.split(['*', '?', '[', '{', '\\', '/']).next().unwrap_or_default();
        let alike = names.tools.range(start.to_owned()..).take_while(move |(name, _)| name.starts_with(start));
        let alike = alike.take(if Globs::is_glob(pattern) || start != pattern { usize::MAX } else { 1 });
        alike.map(|(_, tool)| tool).filter(move |tool| globs.matches(&tool.name))
    })
}

fn of_ask(node: Node<'_>, policy: &ToolPolicy) -> Option<ConfigError> {
    let tells = policy.ask.as_ref()?.expressions().any(|expr| expr.names("args") || expr.names("before"));
    let why = "`ask` uses no argument, so the approver sees the same text for every call. Add {{args.NAME}}.";
    Some(node.get("ask").filter(|_| !tells)?.error(why))
}

fn of_tool(node: Node<'_>, policy: &ToolPolicy, tool: &Offered<'_>) -> Vec<ConfigError> {
    let expressions: [(&str, Vec<&Expr>); 9] = [
        ("shell", policy.shell.iter().collect()),
        ("allow_when", policy.allow_when.iter().collect()),
        ("ask", policy.ask.iter().flat_map(Template::expressions).collect()),
        ("key", policy.key.iter().collect()),
        ("before", policy.before_plans().flat_map(|plan| &plan.args).chain(policy.keeps()).collect()),
        ("undo", policy.undo.iter().flat_map(|plan| &plan.args).collect()),
        ("snapshot", policy.snapshot.iter().collect()),
        ("writes", policy.writes.iter().collect()),
        ("probe", policy.probe.iter().flat_map(|probe| probe.args.iter().chain([&probe.found])).collect()),
    ];
    let read =
        expressions.into_iter().map(|(key, all)| (key, all.iter().flat_map(|expr| expr.fields_of("args")).collect()));
    // A secret field may lie deeper, or in the result.
    let described = |name: &&String| tool.definition.raw.get().contains(&Json::from(name.as_str()).to_string());
    let secret = policy.secret.iter().filter(|name| !described(name)).cloned().collect();
    let fields = read.chain([("ignore", policy.ignore.clone()), ("slots", policy.slots.clone()), ("secret", secret)]);
    let mut warnings: Vec<_> = fields
        .filter_map(|(key, fields): (_, Vec<String>)| {
            fields.iter().find_map(|field| undeclared(node.get(key)?, field, tool))
        })
        .collect();
    let timeout = policy.timeout.unwrap_or(Span(tool.offer.settings.timeout));
    if let Some(window) = node.get("idempotent").filter(|_| policy.idempotent.is_some_and(|span| span.0 <= timeout.0)) {
        let why = format!("`idempotent` is no longer than the time-out of {timeout}, so nothing is ever sent again.");
        warnings.push(window.error(why));
    }
    if let Some(snapshot) = node.get("snapshot").filter(|_| tool.offer.settings.root.is_none()) {
        let why =
            format!("{} has no `root`, so a call with a relative path will be refused.", tool.offer.settings.label);
        warnings.push(snapshot.error(why));
    }
    warnings
}

fn undeclared(node: Node<'_>, field: &str, tool: &Offered<'_>) -> Option<ConfigError> {
    tool.definition.schema().ok()?.check_declared(&Json::object([(field, Json::Null)])).err()?;
    let whole = tool.definition.raw.to_json();
    let listed = whole.get("inputSchema").and_then(|schema| schema.get("properties")).map_or(&[][..], Json::members);
    let hint = did_you_mean(field, listed.iter().map(|(name, _)| name.as_str()));
    Some(node.error(format!("`{}` uses `{field}`, but `{}` declares no such argument.{hint}", node.key(), tool.name)))
}

fn of_glob(node: Node<'_>, names: &Names<'_>) -> Option<ConfigError> {
    let pattern = node.as_str().filter(|pattern| Globs::is_glob(pattern))?;
    let glob = Globs::try_from(vec![pattern.to_owned()]).ok()?;
    let is_idle = matching(&glob, names).next().is_none() && !CODING_TOOLS.iter().any(|tool| glob.matches(tool));
    is_idle.then(|| node.error(format!("`{pattern}` matches no tool.")))
}

/// A misspelt name in `exclude_tools` leaves its tool on.
fn of_tool_lists(server: Node<'_>, offer: &SourceOffer) -> Vec<ConfigError> {
    let Ok(on) = &offer.tools else { return Vec::new() };
    let all = || on.iter().map(|tool| &tool.name).chain(&offer.switched_off).map(String::as_str);
    let listed = ["include_tools", "exclude_tools"].into_iter().flat_map(|key| children(server, key));
    let warning = |node: Node<'_>| {
        let name = node.as_str().filter(|name| !Globs::is_glob(name) && all().all(|tool| tool != *name))?;
        let hint = did_you_mean(name, all());
        Some(node.error(format!("`{}` has no tool `{name}`. Names here have no prefix.{hint}", server.key())))
    };
    listed.filter_map(warning).collect()
}
