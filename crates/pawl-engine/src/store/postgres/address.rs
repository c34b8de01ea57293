//! Reads a `postgres://` URL. No error quotes it, since it may hold a password.

use std::error::Error as _;
use std::time::Duration;

use pawl_core::{Owner, Span};
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::Host;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::limits::{ANSWER_WAIT, CONNECT_WAIT_DEFAULT, LEASE_DEFAULT, LEASE_RANGE, NAME_BYTES_MAX};
use super::tls::{Tls, is_on_this_machine};
use crate::store::StoreError;

/// Where the journal is, and who connects to it.
pub(super) struct Address {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
    /// The server is verified because it is beyond this machine, and the URL has no `sslmode`.
    pub(super) verified_by_default: bool,
    pub(super) schema: String,
    pub(super) lease: Duration,
    pub(super) owner: Owner,
}

impl Address {
    pub(super) fn parse(url: &str, owner: Owner) -> Result<Self, StoreError> {
        Self::read(url.trim(), owner)
            .map_err(|why| StoreError::Unavailable(format!("the PostgreSQL URL cannot be used: {why}")))
    }

    fn read(url: &str, owner: Owner) -> Result<Self, String> {
        let Some(("postgres" | "postgresql", rest)) = url.split_once("://") else {
            return Err("it must begin with postgres://".into());
        };
        // Otherwise a part of the password would be taken for the host, and shown.
        if rest.split_once('@').is_some_and(|(user, place)| user.contains('?') || place.contains('@')) {
            return Err("write `@` as %40 and `?` as %3F in a user, a password or a parameter".into());
        }
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (user, place) = place.split_at(place.find('@').map_or(0, |at| at + 1));
        let (servers, database) = place.split_at(place.find('/').unwrap_or(place.len()));
        let (mut hosts, mut ports) = hosts_and_ports(servers);
        let (mut tls, mut schema, mut lease, mut others) = (Tls::default(), None, LEASE_DEFAULT, Vec::new());
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let (name, value) = parameter.split_once('=').ok_or("a parameter has no `=`")?;
            let value = || percent_decode_str(value).decode_utf8_lossy().into_owned();
            match name {
                // As in libpq, these take the place of what came before. The client would add them to it.
                "host" => hosts = value(),
                "port" => ports = value(),
                "schema" => schema = Some(value()),
                "lease" => lease = value().parse::<Span>()?.0,
                "sslmode" => tls.mode = Some(value()),
                "sslrootcert" => tls.roots = Some(value()),
                "sslcert" => tls.certificate = Some(value()),
                "sslkey" => tls.key = Some(value()),
                _ => others.push(parameter),
            }
        }
        let config = format!("postgres://{user}{database}?{}", others.join("&")).parse::<Config>();
        let mut config = config.map_err(|error| error.source().map_or(error.to_string(), ToString::to_string))?;
        set_servers(&mut config, &hosts, &ports)?;
        let schema = schema.or_else(|| first_of_search_path(config.get_options()?)).unwrap_or("pawl".into());
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err("it names no host. For a local socket, add ?host=/var/run/postgresql".into());
        } else if !(1..=NAME_BYTES_MAX).contains(&schema.len()) || schema.contains('\0') {
            return Err(format!("`schema` must be a name of 1 to {NAME_BYTES_MAX} bytes"));
        } else if !LEASE_RANGE.contains(&lease) {
            return Err(format!("`lease` must be from {} to {}", Span(*LEASE_RANGE.start()), Span(*LEASE_RANGE.end())));
        }
        // The owner ends the name of every connection, which is how others see that this process has one.
        let room = NAME_BYTES_MAX.saturating_sub(owner.0.len() + 1);
        let name = config.get_application_name().unwrap_or("pawl").chars().filter(char::is_ascii_graphic);
        let name = format!("{} {}", name.take(room).collect::<String>(), owner.0);
        config.application_name(name);
        config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(CONNECT_WAIT_DEFAULT));
        config.tcp_user_timeout(config.get_tcp_user_timeout().copied().unwrap_or(ANSWER_WAIT));
        let verified_by_default = tls.mode.is_none() && !is_on_this_machine(&config);
        if verified_by_default {
            tls.mode = Some("verify-full".into());
        }
        // TLS needs a name to check, which an address then has to be.
        if config.get_hosts().is_empty() {
            for address in config.get_hostaddrs().to_vec() {
                config.host(address.to_string());
            }
        }
        let (mode, tls) = tls.connector()?;
        config.ssl_mode(mode);
        Ok(Self { config, tls, verified_by_default, schema, lease, owner })
    }

    /// The schema's name as SQL spells it.
    pub(super) fn quoted_schema(&self) -> String {
        format!("\"{}\"", self.schema.replace('"', "\"\""))
    }

    /// Names the journal in an error.
    pub(super) fn name(&self) -> String {
        let (config, ports) = (&self.config, self.config.get_ports());
        let hosts = config.get_hosts().iter().map(|host| match host {
            Host::Tcp(name) => name.clone(),
            #[cfg(unix)]
            Host::Unix(folder) => folder.display().to_string(),
        });
        let port = |at: usize| ports.get(at).or(ports.first()).copied().unwrap_or(5432);
        let hosts: Vec<_> = hosts.enumerate().map(|(at, host)| format!("{host}:{}", port(at))).collect();
        format!("the journal in PostgreSQL at {}", hosts.join(","))
    }
}

/// The lists that `a:1,[::1]` stands for: `a,::1` and `1,`.
fn hosts_and_ports(servers: &str) -> (String, String) {
    let (hosts, ports): (Vec<_>, Vec<_>) = (servers.split(','))
        .map(|server| match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((address, port)) => (address, port.strip_prefix(':').unwrap_or(port)),
            None => server.split_once(':').unwrap_or((server, "")),
        })
        .unzip();
    [hosts, ports].map(|list| percent_decode_str(&list.join(",")).decode_utf8_lossy().into_owned()).into()
}

/// One port serves every host, and an empty one is the usual port.
fn set_servers(config: &mut Config, hosts: &str, ports: &str) -> Result<(), String> {
    for port in ports.split(',').map(str::trim) {
        let number = if port.is_empty() { Some(5432) } else { port.parse().ok().filter(|port| *port > 0) };
        config.port(number.ok_or("a port must be a number from 1 to 65535")?);
    }
    for host in hosts.split(',').filter(|_| !hosts.is_empty()) {
        config.host(Some(host).filter(|host| !host.is_empty()).ok_or("one of its hosts is empty")?);
    }
    match (config.get_hosts().len().max(config.get_hostaddrs().len()), config.get_ports().len()) {
        (hosts @ 1.., ports @ 2..) if hosts != ports => {
            Err(format!("it has {ports} ports for {hosts} hosts. Give one port, or one for each"))
        }
        _ => Ok(()),
    }
}

fn first_of_search_path(options: &str) -> Option<String> {
    let first = options.split_once("search_path=")?.1.split([',', ' ']).next()?;
    Some(first.strip_prefix('"').map_or(first.to_ascii_lowercase(), |quoted| quoted.trim_end_matches('"').into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(url: &str) -> Result<Address, String> {
        Address::read(url, Owner("me".into()))
    }

    #[test]
    fn the_schema_is_named_or_first_on_the_search_path() {
        for (query, schema) in [("", "pawl"), ("?schema=A%20b", "A b"), ("?options=-csearch_path%3DOne,two", "one")] {
            assert_eq!(read(&format!("postgres://db/app{query}")).unwrap().schema, schema);
        }
    }

    #[test]
    fn host_and_port_take_the_place_of_those_before_them() {
        for (place, servers) in [
            ("a/app", "a:5432"),
            ("a:1,[::1],c:3/app", "a:1,::1:5432,c:3"),
            ("a/app?port=2", "a:2"),
            ("a:1/app?host=b", "b:1"),
            ("a:1?host=b&port=2&host=c", "c:2"),
            ("u:p%2Fq@:7/app?host=a,b", "a:7,b:7"),
            ("/app?host=a,b&port=,2", "a:5432,b:2"),
            ("%2Frun%2Fpg:7/app", "/run/pg:7"),
        ] {
            let address = read(&format!("postgres://{place}")).unwrap();
            assert_eq!(address.name(), format!("the journal in PostgreSQL at {servers}"));
            assert_eq!(address.config.get_dbname(), place.contains("/app").then_some("app"));
        }
    }

    #[test]
    fn a_server_beyond_this_machine_is_verified_unless_the_url_says_otherwise() {
        for (place, verified) in [
            ("localhost/app", false),
            ("127.0.0.2,[::1]/app", false),
            ("/app?hostaddr=127.0.0.1", false),
            #[cfg(unix)]
            ("/app?host=/var/run/postgresql", false),
            ("db.example.com/app?sslmode=prefer", false),
            ("db.example.com/app", true),
            ("localhost.example.com/app", true),
            ("192.0.2.1/app", true),
            ("localhost,db/app", true),
            ("localhost/app?hostaddr=192.0.2.1", true),
            ("/app?hostaddr=192.0.2.1", true),
        ] {
            let address = read(&format!("postgres://{place}")).unwrap();
            let insists = address.config.get_ssl_mode() == tokio_postgres::config::SslMode::Require;
            assert_eq!((address.verified_by_default, insists), (verified, verified), "{place}");
        }
    }

    #[test]
    fn a_wrong_url_is_explained_without_its_password() {
        for (url, why) in [
            ("mysql://u:hunter2@db", "must begin with"),
            ("postgres://u:x@hunter2@db/app", "%40"),
            ("postgres://db/app?password=x@hunter2", "%40"),
            ("postgres://u:hunter2/app", "port"),
            ("postgres://u:hunter2@/app", "no host"),
            ("postgres://u:hunter2@a,b?port=1,2,3", "3 ports for 2 hosts"),
            ("postgres://u:hunter2@a?port=0", "1 to 65535"),
            ("postgres://u:hunter2@a?host=b,", "is empty"),
            ("postgres://u:hunter2@db?sslmod=require", "sslmod"),
            ("postgres://u:hunter2@db?sslmode=yes", "verify-full"),
            ("postgres://u:hunter2@db?sslcert=a.crt", "sslkey"),
            ("postgres://u:hunter2@db?sslrootcert=/no/such.crt", "/no/such.crt"),
            ("postgres://u:hunter2@db?lease=1ms", "from 1s to 1h"),
            ("postgres://u:hunter2@db?schema=", "1 to 63"),
        ] {
            let error = read(url).err().unwrap();
            assert!(error.contains(why) && !error.contains("hunter2"), "{url}: {error}");
        }
    }
}
