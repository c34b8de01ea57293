//! Programs that talk to a server, which may be on this machine.

use crate::access::Access;
use crate::address;
use crate::judgement::Rule;
use crate::marks::{self, DOWNLOAD, NAME, UNKNOWN};
use crate::walk::{Call, Walk, file_key};

const BODIES: &str = "-d --data --data-raw --data-binary --data-ascii --data-urlencode --json -F --form --form-string \
                      -T --upload-file --post-data --post-file --body-data --body-file";

/// Those of Elasticsearch, CouchDB, ClickHouse, InfluxDB, Qdrant, Neo4j and Solr, which take changes over HTTP.
const DATABASE_PORTS: &[&str] = &[":9200", ":5984", ":8123", ":8086", ":6333", ":7474", ":8983"];

pub(super) fn is_safe(method: &str) -> bool {
    ["GET", "HEAD", "OPTIONS"].iter().any(|safe| method.eq_ignore_ascii_case(safe))
}

/// Whether it is a route of `pawl serve` that only a person may call.
fn decides_for_pawl(url: &str) -> bool {
    url.contains("/api/v1/actions/") && ["/approve", "/deny", "/undo", "/resolve"].iter().any(|end| url.ends_with(end))
}

impl Walk<'_> {
    pub(super) fn request(&mut self, call: &Call, url: &str, sends: bool) {
        if let Some(path) = address::file_path(url) {
            return self.touch(call, if sends { Access::Write } else { Access::Read }, &[&path]);
        }
        let is_local = address::is_local(url);
        if address::gives_credentials(url) {
            self.raise(call, Rule::Credentials, "asks a cloud's metadata service, which gives out credentials");
        } else if sends && is_local && decides_for_pawl(url) {
            self.raise(call, Rule::Decides, "");
        } else if sends && DATABASE_PORTS.iter().any(|port| url.split('/').take(3).any(|part| part.ends_with(port))) {
            self.raise(call, Rule::Database, "");
        } else if sends && is_local {
            self.raise(call, Rule::UnknownProgram, "sends data to a server on this machine");
        } else if sends {
            self.raise(call, Rule::Sends, &format!("sends data or a change to {}", marks::show(address::host(url))));
        } else if !is_local
            && url
                .split_once('=')
                .is_some_and(|(start, query)| marks::is_exact(address::host(start)) && query.contains(UNKNOWN))
        {
            self.raise(call, Rule::Sends, "puts data that cannot be worked out into a URL");
        } else if is_local || marks::is_unknown(address::host(url)) {
            // A project's own server may write when it is asked for a page.
            self.raise(call, Rule::Project, "calls a server that may be the project's own");
        }
        self.print(&if is_local { UNKNOWN } else { DOWNLOAD }.to_string());
    }

    /// `curl` and `wget`.
    pub(super) fn curl(&mut self, call: &Call, _: &[String]) {
        let (arguments, is_wget) = (&call.arguments, call.name == "wget");
        let bodies = if is_wget { "--post-data --post-file --body-data --body-file" } else { BODIES };
        let changes = !arguments.values("-X --request --method").into_iter().all(is_safe)
            || !is_wget && arguments.has("-Q --quote");
        let is_plain = |body: &&str| !body.contains('@') && !marks::is_unknown(body);
        let is_query = arguments.has("-G --get") && arguments.values(bodies).iter().all(is_plain);
        let sends = changes || arguments.has(bodies) && !is_query;
        for body in arguments.values(bodies) {
            let file = body.split_once('@').filter(|(name, _)| name.is_empty() || name.ends_with('='));
            self.touch(call, Access::Read, file.map(|(_, file)| file).as_slice());
        }
        let mut files: Vec<_> = arguments.values(if is_wget { "-O --output-document" } else { "-o --output" });
        let folder = arguments.values("-P --directory-prefix --output-dir").pop().unwrap_or(".");
        let keeps_name =
            if is_wget { files.is_empty() && !arguments.has("--spider") } else { arguments.has("-O --remote-name") };
        let urls = [&call.operands[..], &arguments.values("--url")].concat();
        let name = |url: &str| {
            url.split('?')
                .next()
                .and_then(|url| url.rsplit('/').next())
                .map(|name| name.replace(UNKNOWN, &NAME.to_string()))
        };
        let named: Vec<_> = urls
            .iter()
            .filter(|_| keeps_name)
            .filter_map(|url| name(url))
            .map(|name| format!("{folder}/{name}"))
            .collect();
        files.extend(named.iter().map(String::as_str));
        self.touch(call, Access::Write, &files);
        urls.iter().for_each(|url| self.request(call, url, sends));
        if !urls.iter().all(|url| address::is_local(url)) {
            self.written
                .extend(files.iter().map(|file| (file_key(&call.state.cwd, file), DOWNLOAD.to_string().into())));
        }
    }

    pub(super) fn httpie(&mut self, call: &Call, _: &[String]) {
        let is_method = |word: &&str| {
            call.operands.len() > 1 && word.chars().all(|c| c.is_ascii_alphabetic()) && *word != "localhost"
        };
        let method = call.operands.first().copied().filter(is_method);
        let Some((url, items)) = call.operands[usize::from(method.is_some())..].split_first() else { return };
        let has_body =
            self.input.is_some() || items.iter().any(|item| item.contains(['=', '@']) && !item.contains("=="));
        self.raise(call, Rule::Project, "");
        self.request(call, url, has_body || method.is_some_and(|method| !is_safe(method)));
    }

    /// `nc` and its like.
    pub(super) fn socket(&mut self, call: &Call, _: &[String]) {
        let is_local = call.operands.first().is_none_or(|host| address::is_local(host) || host.parse::<u16>().is_ok());
        self.raise(call, if is_local || call.arguments.has("-z") { Rule::UnknownProgram } else { Rule::Sends }, "");
    }
}
