//! Code in Python, JavaScript, Ruby or Perl. It is not run or fully parsed: what is seen is the usual calls that change
//! a file, start a program or talk to a service, where their arguments are plain.

use std::collections::{BTreeMap, BTreeSet};

use pawl_limits::shell::PATH_COST_BYTES;

use super::databases::changes_data;
use super::names::database_host;
use super::tokens::Token::{self, Name, Sign, Text};
use super::tokens::{items, receiver, split, until};
use super::values::Values;
use crate::access::{Access, absolute};
use crate::judgement::Rule;
use crate::marks::NAME;
use crate::walk::{Call, Walk};

/// Libraries that reach a service, and the starts of the names of their calls that change it.
const SERVICES: &[(Rule, &str, &str)] = &[
    (
        Rule::Cloud,
        "boto3 stripe firebase_admin firebase-admin aws-sdk @aws-sdk bigquery @google-cloud supabase @supabase twilio",
        "delete Delete put_ Put terminate Terminate upload create_ Create cancel stop_",
    ),
    (Rule::Cluster, "kubernetes @kubernetes", "delete create_ patch_ replace_"),
    (Rule::Registry, "huggingface_hub", "upload_ delete_ push_to_hub"),
    (Rule::Remote, "github @octokit paramiko", "delete merge create_ exec_command"),
    (
        Rule::Database,
        "psycopg psycopg2 asyncpg pymysql MySQLdb pyodbc pymongo redis ioredis pg mysql2 mongodb mongoose @prisma",
        "drop delete_many deleteMany update_many updateMany flush",
    ),
    (Rule::Sends, "smtplib nodemailer slack_sdk @slack sendgrid resend", "send chat_postMessage postMessage"),
];

/// One call in the code.
struct Use<'t, 'a> {
    name: &'a str,
    receiver: &'t [Token<'a>],
    arguments: Vec<&'t [Token<'a>]>,
}

impl<'t, 'a> Use<'t, 'a> {
    fn is_of(&self, modules: &str) -> bool {
        let is_module = |name: &str| modules.split(' ').any(|module| module == name.trim_start_matches("node:"));
        matches!(self.receiver, [.., Name(name)] | [.., Text(name, _), Sign(')')] if is_module(name))
    }

    /// What follows `name=` or `name:` among the arguments.
    fn setting(&self, name: &str) -> Option<&'t [Token<'a>]> {
        self.arguments.iter().find_map(|tokens| {
            let at = tokens.windows(2).position(|pair| matches!(pair, [Name(it), Sign('=' | ':')] if *it == name))?;
            Some(until(&tokens[at + 2..], ","))
        })
    }

    /// What it does to the path that it is called on, or else to its first argument, and to its second.
    fn accesses(&self) -> [Option<Access>; 2] {
        let first = match self.name {
            "rmtree" | "unlink" | "unlinkSync" | "rmSync" | "rmdirSync" | "rm" | "rm_rf" | "rm_r" | "rm_f"
            | "remove_tree" | "removeSync" | "emptyDirSync" => Access::Delete,
            "remove" | "delete" if self.is_of("os fs File Deno") => Access::Delete,
            "write_text" | "write_bytes" | "writeFile" | "writeFileSync" | "writeTextFile" | "createWriteStream"
            | "truncateSync" | "file_put_contents" => Access::Write,
            "write" if self.is_of("File Bun") => Access::Write,
            "appendFile" | "appendFileSync" | "chmod" | "chmodSync" | "rmdir" => Access::Alter,
            "read_text" | "read_bytes" | "readFile" | "readFileSync" => Access::Read,
            "read" if self.is_of("File") => Access::Read,
            "open" => {
                let place = usize::from(self.receiver.is_empty() || self.is_of("File io codecs gzip"));
                match self.setting("mode").or(self.arguments.get(place).copied()) {
                    Some([Text(mode, _)]) if mode.len() < 4 && mode.contains(['w', '+']) => Access::Write,
                    Some([Text(mode, _)]) if mode.len() < 4 && mode.contains(['a', 'x']) => Access::Alter,
                    _ => Access::Read,
                }
            }
            "move" | "mv" | "rename" | "replace" | "renameSync" if self.is_of("os shutil fs File FileUtils") => {
                return [Some(Access::Move), Some(Access::Write)];
            }
            "copy" | "copy2" | "copyfile" | "copytree" | "copyFileSync" | "cpSync" | "cp" | "cp_r"
                if self.is_of("shutil fs FileUtils") =>
            {
                return [Some(Access::Read), Some(Access::Alter)];
            }
            _ => return [None, None],
        };
        [Some(first), None]
    }

    fn starts_program(&self) -> bool {
        matches!(self.name, "execSync" | "execFileSync" | "spawnSync" | "check_call" | "check_output" | "Popen")
            || self.name == "system" && self.receiver.is_empty()
            || matches!(self.name, "system" | "popen" | "run" | "call" | "getoutput" | "exec" | "execFile" | "spawn")
                && self.is_of("os subprocess sp child_process cp")
    }

    fn runs_download(&self) -> bool {
        let fetches = |token: &Token| matches!(token, Name("urlopen" | "requests" | "httpx" | "fetch"));
        matches!(self.name, "exec" | "eval") && self.arguments.first().is_some_and(|code| code.iter().any(fetches))
    }

    fn sends(&self) -> bool {
        let method = self.setting("method");
        let changes = matches!(method, Some([Text(method, _)]) if !super::network::is_safe(method));
        match self.name {
            "post" | "put" | "patch" | "delete" => self.is_of("requests httpx axios got"),
            "fetch" | "Request" | "urlopen" => changes || method.is_none() && self.setting("data").is_some(),
            _ => false,
        }
    }
}

/// The libraries that the code loads.
fn imports<'a>(tokens: &[Token<'a>]) -> BTreeSet<&'a str> {
    let mut found = BTreeSet::new();
    for at in (0..tokens.len()).filter(|at| matches!(tokens[*at], Name("import" | "from" | "require"))) {
        found.extend(until(&tokens[at + 1..], "\n;").iter().filter_map(|token| match token {
            Name(name) | Text(name, _) => name.split('/').next(),
            Sign(_) => None,
        }));
    }
    found
}

impl Walk<'_> {
    pub(super) fn code(&mut self, call: &Call, code: &str) {
        let is_script = matches!(call.name, "node" | "nodejs" | "tsx" | "ts-node" | "bun" | "deno" | "php");
        let tokens = if self.has_room(code.len()) { split(code, if is_script { "//" } else { "#" }) } else { vec![] };
        let mut values = Values { home: self.places.home.to_string_lossy().into_owned(), variables: BTreeMap::new() };
        let imports = imports(&tokens);
        let is_mocked = imports.iter().any(|name| matches!(*name, "mock" | "moto" | "responses" | "fakeredis"));
        let loads = |libraries: &str| !is_mocked && libraries.split(' ').any(|name| imports.contains(name));
        let names_server = tokens.iter().any(|token| matches!(token, Text(url, _) if database_host(url).is_some()));
        let is_used = |rule: Rule, libraries| loads(libraries) || rule == Rule::Database && names_server;
        let services: Vec<_> = SERVICES.iter().filter(|(rule, libraries, _)| is_used(*rule, libraries)).collect();
        let moves = tokens.contains(&Name("chdir"));
        for at in 0..tokens.len() {
            let before = at.checked_sub(1).map(|at| tokens[at]);
            match tokens[at..] {
                [Name(name), Sign('=') | Name("in" | "of"), ref rest @ ..]
                    if matches!(before, None | Some(Sign('\n' | ';') | Name("const" | "let" | "var" | "for"))) =>
                {
                    match values.of(until(rest, "\n;:")) {
                        Some(value) if self.has_room(value.len()) => drop(values.variables.insert(name, value)),
                        _ => drop(values.variables.remove(name)),
                    }
                }
                [Name(name), Sign('('), ref rest @ ..] if !matches!(before, Some(Name("def" | "function"))) => {
                    let used = Use { name, receiver: receiver(&tokens[..at]), arguments: items(rest) };
                    for (rule, _, starts) in &services {
                        let is_sql = matches!(name, "execute" | "query" | "text") && *rule == Rule::Database;
                        if starts.split(' ').any(|start| name.starts_with(start))
                            || is_sql && matches!(used.arguments.first(), Some([Text(sql, _), ..]) if changes_data(sql))
                        {
                            self.raise(call, *rule, "");
                        }
                    }
                    // A project's own module may be what loads the library.
                    if matches!(name, "deleteMany" | "dropDatabase" | "drop_database" | "flushall") && !is_mocked {
                        self.raise(call, Rule::Database, "");
                    }
                    self.used(call, &used, &values, moves, is_mocked);
                }
                _ => {}
            }
        }
    }

    /// `moves` says that the code changes its folder, so that a relative path could be anywhere.
    fn used(&mut self, call: &Call, used: &Use, values: &Values, moves: bool, is_mocked: bool) {
        let argument = |place: usize| used.arguments.get(place).and_then(|tokens| values.of(tokens));
        if let [Some(first), second] = used.accesses() {
            let is_method = used.name.ends_with("_text") || used.name.ends_with("_bytes");
            let own = values.of(used.receiver).or_else(|| argument(0).filter(|_| !is_method));
            for (access, path) in [own.map(|path| (first, path)), second.zip(argument(1))].into_iter().flatten() {
                if (!moves || path.starts_with('/')) && !path.contains('\n') {
                    self.touch(call, access, &[&path]);
                }
            }
        } else if used.starts_program() && !moves && self.has_room(PATH_COST_BYTES) {
            self.started(call, used, values);
        } else if used.runs_download() {
            self.raise(call, Rule::RunsDownload, "");
        } else if let Some(url) = argument(0).filter(|url| !is_mocked && url.starts_with("http") && used.sends()) {
            self.request(call, &url, true);
        }
    }

    fn started(&mut self, call: &Call, used: &Use, values: &Values) {
        let mut state = call.state.clone();
        if let Some(folder) = used.setting("cwd") {
            let Some(folder) = values.of(folder) else { return };
            state.cwd = absolute(&state.cwd, &folder);
        }
        let word = |tokens: &[Token]| values.of(tokens).unwrap_or(NAME.to_string());
        let list = |tokens| items(tokens).into_iter().map(word).collect::<Vec<_>>();
        match used.arguments[..] {
            [[Sign('['), words @ ..], ..] => self.call(&list(words), &state),
            [program, [Sign('['), words @ ..], ..] => self.call(&[vec![word(program)], list(words)].concat(), &state),
            // Its escapes are the other language's, so a script that has any may not mean what it seems to.
            [script, ..] => {
                if let Some(script) = values.of(script).filter(|script| !script.contains('\\')) {
                    self.nested(|walk| walk.script_if_readable(&script, state));
                }
            }
            [] => {}
        }
    }
}
