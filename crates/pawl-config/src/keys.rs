//! The keys of each table of `pawl.toml`. A test holds the JSON Schema and the manual to them.

pub(crate) const TOP: &[&str] = &[
    "store",
    "journal_key",
    "env_file",
    "mode",
    "epoch",
    "proposal_ttl",
    "repeat_window",
    "retention",
    "ask_in_client",
    "proposal_message",
    "vars",
    "limits",
    "servers",
    "files",
    "context",
    "openapi",
    "tools",
    "rules",
    "budgets",
    "principals",
    "oidc",
    "slack",
    "notify",
    "coding",
];
pub(crate) const CODING: &[&str] = &["programs", "leave_out"];
pub(crate) const SERVER: &[&str] = &[
    "command",
    "env",
    "cwd",
    "url",
    "headers",
    "oauth",
    "prefix",
    "root",
    "trust_annotations",
    "timeout",
    "start_timeout",
    "include_tools",
    "exclude_tools",
    "preset",
    "snapshots",
    "follow_client",
];
pub(crate) const OAUTH: &[&str] = &["client_id", "client_secret", "client_metadata", "scopes", "port"];
pub(crate) const FOLDER: &[&str] = &["root"];
pub(crate) const TOOL: &[&str] = &[
    "tier",
    "hidden",
    "program",
    "ask",
    "slots",
    "key",
    "ignore",
    "secret",
    "repeat",
    "before",
    "undo",
    "snapshot",
    "writes",
    "probe",
    "idempotent",
    "timeout",
    "stale_on_restart",
    "shell",
    "still_running",
    "lock",
    "allow_when",
    "cases",
    "description",
    "schema",
    "http",
    "command",
];
/// A case has `when`, and the keys of a tool but these.
pub(crate) const WHOLE_TOOL: &[&str] = &["hidden", "program", "cases", "description", "schema", "http", "command"];
pub(crate) const BEFORE: &[&str] = &["call", "args", "keep"];
pub(crate) const NAMED_BEFORE: &[&str] = &["call", "args", "each", "keep"];
pub(crate) const UNDO: &[&str] = &["call", "args"];
pub(crate) const PROBE: &[&str] = &["call", "args", "found", "quiet"];
pub(crate) const RULE: &[&str] = &["tools", "when", "then", "why", "approvals", "approvers"];
pub(crate) const BUDGET: &[&str] = &["tools", "sum", "by", "max", "per", "then", "count_failed"];
pub(crate) const PRINCIPAL: &[&str] = &["token", "second_token", "subject", "slack", "role", "groups", "tools"];
pub(crate) const OIDC: &[&str] =
    &["issuer", "client_id", "client_secret", "audience", "scopes", "group_claims", "name_claim", "session", "roles"];
pub(crate) const ROLES: &[&str] = &["agent", "approver", "auditor"];
pub(crate) const SLACK: &[&str] = &["token", "signing_secret", "api"];
pub(crate) const NOTIFY_SLACK: &[&str] = &["channel", "webhook"];
pub(crate) const NOTIFY: &[&str] = &["on", "http", "command", "desktop", "slack"];
/// A word of a server's `command` that holds a variable.
pub(crate) const WORD: &[&str] = &["expand"];
