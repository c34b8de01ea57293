//! `[servers.NAME]`.

use pawl_core::{Address, Json};
use pawl_engine::{SourceSettings, Vault};
use pawl_mcp::{OAuth, Transport, Upstream};

use crate::config::Config;
use crate::document::Node;
use crate::error::Result;
use crate::secrecy::Place;
use crate::variables::Resolver;
use crate::{keys, path, policy, presets, start_folder};

pub(crate) fn label(name: &str) -> String {
    format!("server {}", Json::from(name))
}

pub(crate) fn read(node: Node<'_>, config: &Config, outer: &mut Resolver<'_>) -> Result<Upstream> {
    if let Some(args) = node.get("args") {
        return Err(args.error("Arguments go in `command`, after the program: command = [\"npx\", \"-y\", \"…\"]."));
    }
    node.only(keys::SERVER)?;
    let mut resolver = config.resolver();
    let (transport, recipient) = match (node.get("command"), node.get("url")) {
        (Some(command), None) => stdio(node, command, config, &mut resolver)?,
        (None, Some(url)) => http(node, url, &mut resolver)?,
        _ => return Err(node.error(format!("The server `{}` needs either `command` or `url`.", node.key()))),
    };
    let mut settings = SourceSettings::new(label(node.key()));
    settings.prefix = prefix(node)?;
    settings.root = node.get("root").map(|root| path::read(root, config.folder())).transpose()?;
    if let Transport::Stdio { folder, env: _env, .. } = &transport
        && presets::takes_snapshots(node)?
    {
        let works_there = presets::named(node)?.is_some_and(|preset| preset.works_in_folder());
        settings.root = settings.root.or_else(|| works_there.then(|| folder.clone()));
        #[cfg(feature = "terminal")]
        if config.policy.tools.values().any(|tool| tool.with_cases().any(|case| case.shell.is_some())) {
            settings.shell = crate::terminal::judge(config, folder, settings.root.as_deref(), _env)?;
        }
    }
    settings.folders = crate::reach::folders_of(&transport, config);
    settings.filter = filter(node)?;
    settings.start_timeout = policy::positive(node, "start_timeout")?.map(|span| span.0);
    settings.trust_annotations = node.optional("trust_annotations")?.unwrap_or(false);
    settings.timeout = policy::positive(node, "timeout")?.map_or(settings.timeout, |span| span.0);
    (settings.recipient, settings.address) = (recipient.canonical(), address(node, config, &recipient)?);
    let transport = match resolver.complete() {
        Ok(()) => transport,
        Err(missing) => Transport::Unavailable { reason: missing.message().to_owned() },
    };
    // The engine says so if the key is missing. Until then, there is only no sign-in to be read.
    let key = config.root().get("journal_key").map(|key| config.resolver().filled(key)).transpose()?;
    let (secrets, vault) = (resolver.values.iter().cloned().collect(), Vault::new(config.folder(), key.as_deref()));
    let upstream = Upstream::new(settings, transport, secrets, config.policy.limits, vault);
    outer.values.extend(resolver.values);
    outer.missing.extend(resolver.missing);
    Ok(upstream)
}

impl Config {
    /// One server, to sign in to. It is not started.
    pub fn server(&self, name: &str) -> Result<Upstream> {
        let servers = self.root().entries_of("servers")?;
        let Some(node) = servers.iter().find(|server| server.key() == name) else {
            let hint = pawl_core::did_you_mean(name, servers.iter().map(|server| server.key()));
            return Err(crate::ConfigError::new(self.path(), format!("There is no {}.{hint}", label(name))));
        };
        let mut resolver = self.resolver();
        self.root().get("journal_key").map(|key| resolver.filled(key)).transpose()?;
        let server = read(*node, self, &mut resolver)?;
        resolver.complete().map(|()| server)
    }
}

fn address(server: Node<'_>, config: &Config, recipient: &Json) -> Result<Address> {
    let mut address = Address::default();
    address.learn(&server.json()?.to_string(), |name| config.variable(name));
    for (setting, value) in recipient.members() {
        let mut named = value.members().to_vec();
        named.sort_by(|a, b| a.0.cmp(&b.0));
        named.iter().for_each(|(name, value)| address.add(name, &value.to_text()));
        let words = value.items().iter().chain([value]).filter_map(Json::as_str);
        words.for_each(|word| address.add(setting, word));
    }
    Ok(address)
}

pub(crate) fn filter(server: Node<'_>) -> Result<pawl_core::ToolFilter> {
    Ok(pawl_core::ToolFilter { include: server.optional("include_tools")?, exclude: server.optional("exclude_tools")? })
}

pub(crate) fn prefix(server: Node<'_>) -> Result<String> {
    let prefix: String = server.optional("prefix")?.unwrap_or_default();
    if !prefix.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
        return Err(server.need("prefix")?.error("A prefix has only letters, digits, `_`, `-` and `.`."));
    }
    Ok(prefix)
}

/// Each transport comes with all that decides who receives its calls. Proposals are bound to that, so its spelling
/// has to stay the same from one release to the next.
fn stdio(server: Node<'_>, words: Node<'_>, config: &Config, resolver: &mut Resolver<'_>) -> Result<(Transport, Json)> {
    if let Some(headers) = server.get("headers") {
        return Err(headers.error("`headers` are for a server with a `url`. One with a `command` takes `env`."));
    }
    if let Some(oauth) = server.get("oauth") {
        return Err(
            oauth.error("`oauth` is for a server with a `url`. One with a `command` takes its secrets in `env`.")
        );
    }
    if words.as_str().is_some() {
        return Err(words.error("`command` is a list, which no shell reads: command = [\"python3\", \"shop.py\"]."));
    }
    let items = words.items()?;
    let flags = [None].into_iter().chain(items.iter().map(|word| word.as_str().filter(|word| word.starts_with('-'))));
    let command = items.iter().zip(flags).map(|(word, flag)| match word.entries() {
        Ok(_) => resolver.text_at(word.only(keys::WORD)?.need("expand")?, Place::Setting(flag.unwrap_or_default())),
        Err(_) => word.parse().map_err(|_| word.error("Each word of `command` goes in quotes.")),
    });
    let command: Vec<String> = command.collect::<Result<_>>()?;
    if command.first().is_none_or(|program| program.is_empty() && resolver.missing.is_empty()) {
        return Err(words.error("`command` must begin with a program."));
    }
    if let Some(wrong) = server.entries_of("env")?.iter().find(|set| set.key().is_empty() || set.key().contains('=')) {
        return Err(wrong.error("A variable's name cannot be empty or hold `=`."));
    }
    let env = resolver.table(server, "env")?;
    let folder = start_folder::of(server, config)?;
    let cwd = match start_folder::follows(server)? && folder != config.folder() {
        true => folder.to_string_lossy().as_ref().into(),
        false => server.get("cwd").map_or(Ok(Json::Null), Node::json)?,
    };
    let recipient = Json::object([
        ("command", Json::Array(command.iter().map(|word| word.as_str().into()).collect())),
        ("env", object(&env)),
        ("cwd", cwd),
    ]);
    Ok((Transport::Stdio { command, env, folder }, recipient))
}

fn http(server: Node<'_>, url: Node<'_>, resolver: &mut Resolver<'_>) -> Result<(Transport, Json)> {
    if let Some(setting) = server.get("env").or(server.get("cwd")).or(server.get("follow_client")) {
        let key = setting.key();
        return Err(
            setting.error(format!("`{key}` is for a server with a `command`. One with a `url` takes `headers`."))
        );
    }
    if cfg!(not(feature = "http")) {
        return Err(crate::sources::needs_feature(url, "http"));
    }
    let (url, headers) = (resolver.url(url)?, resolver.table(server, "headers")?);
    let recipient = Json::object([("url", url.as_str().into()), ("headers", object(&headers))]);
    let has_token = headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"));
    let oauth = match server.get("oauth") {
        Some(table) if has_token => return Err(table.error("Use either `oauth` or an `Authorization` header.")),
        Some(table) => Some(oauth(table, resolver)?),
        None => (!has_token).then(OAuth::default),
    };
    let oauth = oauth.map(|oauth| Box::new(OAuth { server: server.key().to_owned(), ..oauth }));
    Ok((Transport::Http { url, headers, oauth }, recipient))
}

fn oauth(table: Node<'_>, resolver: &mut Resolver<'_>) -> Result<OAuth> {
    table.only(keys::OAUTH)?;
    let mut text = |key| table.get(key).map(|node| resolver.filled(node)).transpose();
    let (client_id, client_secret, client_metadata) =
        (text("client_id")?, text("client_secret")?, text("client_metadata")?);
    if client_secret.is_some() && client_id.is_none() {
        return Err(table.need("client_secret")?.error("A `client_secret` needs its `client_id`."));
    } else if client_metadata.as_ref().is_some_and(|url| !url.starts_with("https://")) && resolver.missing.is_empty() {
        return Err(table.need("client_metadata")?.error("`client_metadata` is the https:// URL of a JSON document."));
    }
    let (scopes, port) = (table.optional("scopes")?, table.optional("port")?);
    Ok(OAuth { server: String::new(), client_id, client_secret, client_metadata, scopes, port })
}

fn object(pairs: &[(String, String)]) -> Json {
    Json::Object(pairs.iter().map(|(name, value)| (name.clone(), value.as_str().into())).collect())
}
