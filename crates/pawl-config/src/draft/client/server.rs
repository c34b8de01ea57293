//! One server's entry in a client's file.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::survey::not_understood;
use super::{Client, Launch, Listed, Server, Value};
use crate::draft::placeholders::{Piece, Placeholders, Text, Within};
use crate::env_file::{self, is_name};
use crate::error::Result;
use crate::limits::SETTINGS_BYTES_MAX;
use crate::text;
use crate::variables::is_http;

const URL_KEYS: [&str; 3] = ["httpUrl", "url", "serverUrl"];
const TYPE_KEYS: [&str; 3] = ["type", "transport", "transportType"];
/// What is read here, whichever the client.
const READ: &str = "command args env environment env_vars envFile cwd headers http_headers env_http_headers \
    bearer_token_env_var startup_timeout_sec startup_timeout_ms";
/// Labels, and lists of tools that need no approval: Pawl asks by its own rules.
const HARMLESS: &str = "name description trust alwaysAllow autoApprove";
const SIGN_IN: &str = "oauth auth authProviderType oauthClientId oidc headersHelper";
/// Keeps a time-out within what `pawl.toml` takes.
const TIMEOUT_MAX: Duration = Duration::from_hours(24 * 365);

pub(super) struct Reader<'a> {
    pub client: &'static Client,
    pub placeholders: Placeholders<'a>,
    /// Where servers start, unless that is beside `pawl.toml`.
    pub start: Option<PathBuf>,
    /// The user's time-out for all servers.
    pub timeout: Option<Duration>,
    pub notes: &'a mut Vec<String>,
}

impl Reader<'_> {
    /// `None`, and a note, if it is left out.
    pub(super) fn server(&mut self, mut listed: Listed) -> Result<Option<Server>> {
        let (entry, name) = (listed.value.clone(), listed.name().to_owned());
        if !entry.is_table() {
            return Err(entry.wrong("an object"));
        }
        let restrictions = listed.restrict_by(&entry)?;
        if listed.tools.allow_nothing() {
            listed.leave_out("all of its tools are switched off".to_owned());
        }
        let launch = match listed.off {
            Some(why) => Err(why),
            None => self.launch(&entry)?,
        };
        let launch = launch.map_err(|why| self.notes.push(format!("`{name}` is left out: {why}.")));
        let Ok(launch) = launch else { return Ok(None) };

        let common = [READ, HARMLESS, SIGN_IN].into_iter().flat_map(str::split_whitespace);
        let mut known: Vec<_> = common.chain(URL_KEYS).chain(TYPE_KEYS).chain(restrictions).collect();
        known.extend(self.client.server_keys.iter().chain([&self.client.timeout.key]));
        let unknown = entry.members().iter().filter(|setting| !known.contains(&setting.key.as_str()));
        self.notes.extend(unknown.map(|setting| format!("In `{name}`, {}", not_understood(setting))));

        let chosen = self.timeout(&entry)?.or(self.timeout);
        let starts =
            [("startup_timeout_sec", Duration::from_secs(1)), ("startup_timeout_ms", Duration::from_millis(1))];
        let start = starts.into_iter().find_map(|(key, unit)| Some(entry.get(key)?.time(unit)));
        Ok(Some(Server {
            name,
            launch,
            tools: listed.tools,
            timeout: chosen.or(self.client.timeout.default),
            is_timeout_chosen: chosen.is_some(),
            start_timeout: start.transpose()?.flatten(),
        }))
    }

    fn timeout(&mut self, entry: &Value) -> Result<Option<Duration>> {
        let Some(setting) = entry.get(self.client.timeout.key) else { return Ok(None) };
        if let Some(unit) = self.client.timeout.unit {
            // opencode can set one time-out for each kind of request.
            return setting
                .get("execution")
                .or((!setting.is_table()).then_some(setting))
                .map_or(Ok(None), |it| it.time(unit));
        }
        let in_millis = setting.time(Duration::from_millis(1))?.filter(|time| time.as_secs() > 0);
        let unit = if in_millis.is_some() { "milliseconds" } else { "seconds" };
        self.notes.push(format!("Clients differ in the unit of {}. It was taken to be in {unit}.", setting.place()));
        Ok(in_millis.or(setting.time(Duration::from_secs(1))?))
    }

    /// The inner error says why Pawl cannot reach it.
    fn launch(&mut self, entry: &Value) -> Result<Result<Launch, String>> {
        if let Some(command) = entry.get("command") {
            // Zed once nested the rest under `command`.
            let (command, entry) = command.get("path").map_or((command, entry), |path| (path, command));
            return Ok(self.command(command, entry)?.ok_or_else(|| "it is Pawl itself".to_owned()));
        }
        let Some(address) = URL_KEYS.iter().find_map(|key| entry.get(key)) else {
            return Ok(Err("it has neither a `command` nor a `url`".to_owned()));
        };
        let written = address.string()?;
        let kind = TYPE_KEYS.iter().find_map(|key| entry.str_at(&[key]));
        let has_other_scheme = ["ws:", "wss:", "unix:", "pipe:"].iter().any(|scheme| written.starts_with(scheme));
        if has_other_scheme || matches!(kind, Some("ws" | "websocket")) {
            return Ok(Err("Pawl speaks stdio and HTTP, and it speaks neither. Keep it in the client".into()));
        }
        let url = self.placeholders.convert(written.trim(), Within::Setting)?;
        if url.plain().is_some_and(|url| !is_http(url)) {
            return Err(address.wrong("an address that begins with https:// or http://"));
        }
        let headers = self.headers(entry)?;
        let is_used = |way: &&Value| way.as_flag().or_else(|| way.get("enabled")?.as_flag()) != Some(false);
        if let Some(way) = SIGN_IN.split(' ').filter_map(|key| entry.get(key)).find(is_used) {
            let is_oauth = matches!(way.key.as_str(), "oauth" | "oauthClientId")
                || matches!(entry.str_at(&[&way.key]), Some("oauth" | "dynamic_discovery"))
                || way.get("CLIENT_ID").is_some();
            if headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization")) {
                self.notes.push(not_understood(way));
            } else if is_oauth {
                self.notes.push(format!(
                    "{} is not carried over. Sign in with `pawl login`; if the server needs a client of your own, first \
                     set its `oauth.client_id`.",
                    way.place()
                ));
            } else {
                return Ok(Err(format!("it signs in by {}, which Pawl cannot do. Keep it in the client", way.place())));
            }
        }
        Ok(Ok(Launch::Url { url, headers }))
    }

    fn headers(&mut self, entry: &Value) -> Result<Vec<(String, Text)>> {
        let mut headers = self.table(entry, &["headers", "http_headers"])?;
        let mut set = |name: &str, pieces: Vec<Piece>| {
            headers.retain(|(earlier, _)| !earlier.eq_ignore_ascii_case(name));
            headers.push((name.to_owned(), Text(pieces)));
        };
        for header in entry.members_at(&["env_http_headers"]) {
            set(&header.key, vec![self.placeholders.optional(&header.variable()?)]);
        }
        if let Some(token) = entry.get("bearer_token_env_var") {
            let token = self.placeholders.variable(&token.variable()?, None);
            set("Authorization", vec![Piece::Literal("Bearer ".to_owned()), token]);
        }
        Ok(headers)
    }

    fn command(&mut self, command: &Value, entry: &Value) -> Result<Option<Launch>> {
        let args = entry.strings_at(&["args"])?;
        let mut words = match command.is_list() {
            true => command.strings()?,
            false => match command.string()? {
                // Some clients take a whole command line here.
                line if args.is_empty() && !Path::new(&line).exists() && !line.contains('\\') => {
                    shlex::split(&line).unwrap_or_else(|| vec![line])
                }
                program => vec![program],
            },
        };
        words.extend(args);
        let program = words.first().filter(|program| !program.trim().is_empty());
        let program = program.ok_or_else(|| command.wrong("a program"))?;
        if Path::new(program).file_stem().is_some_and(|stem| stem == "pawl") && words.iter().any(|word| word == "mcp") {
            return Ok(None);
        }
        let env = self.env(entry)?;
        let own: Vec<_> = env.iter().map(|(name, _)| name.as_str()).collect();
        let words = words.iter().map(|word| self.placeholders.convert(word, Within::Command(&own)));
        let words = words.collect::<Result<_>>()?;
        let own = self.path(entry, "cwd")?;
        Ok(Some(Launch::Command { words, env, has_own_cwd: own.is_some(), cwd: own.or_else(|| self.start.clone()) }))
    }

    fn env(&mut self, entry: &Value) -> Result<Vec<(String, Text)>> {
        let mut env = self.table(entry, &["env", "environment"])?;
        for (_, value) in env.iter_mut().filter(|_| self.client.takes_names_as_variables) {
            if let Some(name) = value.plain().filter(|name| is_name(name) && self.placeholders.is_set(name)) {
                *value = Text(vec![self.placeholders.variable(name, None)]);
            }
        }
        let mut more = Vec::new();
        for passed in entry.items_at(&["env_vars"])? {
            let name = passed.get("name").unwrap_or(passed).variable()?;
            more.push((name.clone(), Text(vec![self.placeholders.optional(&name)])));
        }
        if let Some(file) = self.path(entry, "envFile")? {
            let values = env_file::parse(&file, &text::read(&file, SETTINGS_BYTES_MAX)?)?;
            more.extend(values.into_iter().map(|(name, value)| (name, Text::literal(value))));
        }
        for (name, value) in more {
            if env.iter().all(|(set, _)| *set != name) {
                env.push((name, value));
            }
        }
        Ok(env)
    }

    fn path(&mut self, entry: &Value, key: &str) -> Result<Option<PathBuf>> {
        let Some(setting) = entry.get(key) else { return Ok(None) };
        let path = self.placeholders.convert(&setting.string()?, Within::Setting)?.filled();
        let path = path.ok_or_else(|| setting.wrong("a path whose variables are set"))?;
        Ok(Some(crate::path::resolve(self.placeholders.project, &path)))
    }

    /// The table under the first of these keys.
    fn table(&mut self, entry: &Value, keys: &[&str]) -> Result<Vec<(String, Text)>> {
        let Some(table) = keys.iter().find_map(|key| entry.get(key)) else { return Ok(Vec::new()) };
        if !table.is_table() {
            return Err(table.wrong("an object"));
        }
        let pair = |it: &Value| Ok((it.key.clone(), self.placeholders.convert(&it.string()?, Within::Setting)?));
        table.members().iter().map(pair).collect()
    }
}

impl Value {
    /// So many of `unit`. Zero is as good as absent.
    pub(crate) fn time(&self, unit: Duration) -> Result<Option<Duration>> {
        let count = self.as_str().and_then(|count| count.parse::<f64>().ok()).filter(|count| *count >= 0.0);
        let millis = count.ok_or_else(|| self.wrong("a number that is not negative"))? * unit.as_millis() as f64;
        Ok((millis > 0.0).then(|| Duration::from_millis(millis.round().max(1.0) as u64).min(TIMEOUT_MAX)))
    }

    fn variable(&self) -> Result<String> {
        let name = self.as_str().filter(|name| is_name(name));
        name.map(String::from).ok_or_else(|| self.wrong("the name of a variable, not its value"))
    }
}
