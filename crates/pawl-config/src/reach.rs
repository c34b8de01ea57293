//! What the configuration tells of the disk: the scripts that it runs, the folders in which its servers may look for
//! files, and the files that hold its secrets.

use std::path::{Path, PathBuf};

use pawl_core::limits::{CODE_FILE_BYTES_MAX, PATH_BASES_MAX, SERVER_MODULES_MAX};
use pawl_mcp::Transport;

use crate::config::Config;
use crate::document::Node;
use crate::names::children;
use crate::path;

/// Programs that run the script which they are given, less any version at the end of the name.
#[rustfmt::skip]
const INTERPRETERS: [&str; 31] = [
    "sh", "bash", "dash", "zsh", "ksh", "fish", "source", "pwsh", "python", "pypy", "uv", "fastmcp", "mcp", "node",
    "nodejs", "deno", "bun", "tsx", "ts-node", "ruby", "perl", "php", "lua", "rscript", "julia", "java", "dotnet", "go",
    "awk", "gawk", "tclsh",
];
#[rustfmt::skip]
const SCRIPT_ENDINGS: [&str; 20] = [
    "sh", "bash", "ps1", "py", "pyz", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "php", "lua", "r", "jl", "jar", "dll",
    "go", "awk",
];
/// Programs that run what a file in their folder says.
const RUNNERS: [(&[&str], &[&str]); 3] = [
    (&["make", "gmake"], &["Makefile", "GNUmakefile"]),
    (&["just"], &["justfile", ".justfile"]),
    (&["npm", "pnpm", "yarn"], &["package.json"]),
];
/// Programs that start the program which they are given.
const WRAPPERS: [&str; 7] = ["env", "exec", "nice", "nohup", "timeout", "xargs", "time"];

/// The folders from which a server with no `root` may resolve a relative path.
pub(crate) fn folders_of(transport: &Transport, config: &Config) -> Vec<PathBuf> {
    match transport {
        Transport::Stdio { command, env, folder } => {
            folders_in(command.iter().skip(1).chain(env.iter().map(|(_, value)| value)), folder)
        }
        // One on this machine was most likely started from the project's folder.
        Transport::Http { url, .. } if ["://localhost", "://127.", "://[::1]"].iter().any(|at| url.contains(at)) => {
            vec![config.folder().to_owned()]
        }
        _ => Vec::new(),
    }
}

/// `start`, and each folder that a word names, also as in `--dir=FOLDER`.
fn folders_in<'a>(words: impl Iterator<Item = &'a String>, start: &Path) -> Vec<PathBuf> {
    let values = words.flat_map(|word| word.split(['=', ',']).chain([word.as_str()])).filter(|word| !word.is_empty());
    let mut folders = vec![start.to_owned()];
    for folder in values.map(|value| path::resolve(start, value.trim_start_matches("file://"))) {
        if folders.len() < PATH_BASES_MAX && folder.is_dir() && !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    folders
}

impl Config {
    /// The programs and scripts that servers, declared commands and notifications run.
    pub(crate) fn programs(&self) -> &[PathBuf] {
        self.programs.get_or_init(|| {
            let words = |list: Option<Node<'_>>| -> Vec<String> {
                let word = |word: Node<'_>| match word.get("expand") {
                    Some(text) => self.resolver().text(text).ok(),
                    None => word.as_str().map(str::to_owned),
                };
                list.into_iter().flat_map(Node::children).filter_map(word).collect()
            };
            let start = |table: Node<'_>| crate::start_folder::of(table, self).unwrap_or_else(|_| self.folder().into());
            let mut all = Vec::new();
            for server in children(self.root(), "servers") {
                let (words, start) = (words(server.get("command")), start(server));
                let mut scripts = scripts(&words, &start, &start);
                // A server is given no source files to work on, so any script among its words is its own.
                scripts.extend(words.iter().filter(|word| is_script(word)).map(|word| path::resolve(&start, word)));
                all.extend(with_modules(scripts));
            }
            for command in children(self.root(), "tools").into_iter().filter_map(|tool| tool.get("command")) {
                all.extend(scripts(&words(command.get("run")), &start(command), self.folder()));
            }
            for notify in children(self.root(), "notify") {
                all.extend(scripts(&words(notify.get("command")), self.folder(), self.folder()));
            }
            all.sort();
            all.dedup();
            all
        })
    }

    /// Those of Pawl's own files that no command may read. `pawl.toml` is one only if a secret is written in it.
    pub(crate) fn secret_files(&self, own_files: &[PathBuf]) -> Vec<PathBuf> {
        let root = self.root();
        let hooks = children(root, "notify").into_iter().filter_map(|notify| notify.get("slack"));
        let tables = children(root, "principals").into_iter().chain(root.get("oidc")).chain(root.get("slack"));
        let keys = ["token", "second_token", "client_secret", "signing_secret", "webhook"];
        let tokens = tables.chain(hooks).flat_map(|table| keys.map(|key| table.get(key))).flatten();
        let has_password = |url: &Node<'_>| {
            let url = url.as_str().unwrap_or_default();
            url.contains("password=") || url.split_once('@').is_some_and(|(user, _)| user.matches(':').count() > 1)
        };
        let mut secrets = tokens.chain(root.get("journal_key")).chain(root.get("store").filter(has_password));
        let holds_secret = secrets.any(|secret| secret.as_str().is_some_and(|text| !text.contains("${")));
        let documents = children(root, "openapi").into_iter().filter_map(|api| api.get("document")?.as_str());
        let mut public: Vec<_> = documents.map(|document| path::resolve(self.folder(), document)).collect();
        public.push(self.lock_path());
        public.extend((!holds_secret).then(|| self.path().to_owned()));
        own_files.iter().filter(|file| !public.contains(file)).cloned().collect()
    }
}

fn is_script(word: &str) -> bool {
    let ending = Path::new(word).extension().unwrap_or_default();
    !word.contains("{{") && SCRIPT_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known))
}

/// The program of a command that starts in `start`, and the scripts that it is told to run. The files that it only
/// works on, as in `rustfmt main.rs`, are left out. A program's relative path is from `base`.
fn scripts(words: &[String], start: &Path, base: &Path) -> Vec<PathBuf> {
    let Some((program, arguments)) = words.split_first() else { return Vec::new() };
    let mut found = match program.contains(std::path::is_separator) {
        true => vec![path::resolve(base, program)],
        false => on_path(program),
    };
    let name_of = |word: &str| {
        let name = Path::new(word).file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.trim_end_matches(".exe").trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').to_owned()
    };
    let name = name_of(program);
    let folders = || folders_in(arguments.iter(), start);
    if let Some((_, files)) = RUNNERS.iter().find(|(names, _)| names.contains(&&*name)) {
        found.extend(folders().iter().flat_map(|folder| files.iter().map(|file| folder.join(file))));
    }
    if WRAPPERS.contains(&&*name) || name == "npx" {
        let is_program = |word: &String| !word.contains('=') && !word.starts_with(|c: char| c == '-' || c.is_numeric());
        let inner = arguments.iter().position(is_program).map_or(&[][..], |at| &arguments[at..]);
        found.extend(scripts(inner, start, start));
    }
    if !INTERPRETERS.contains(&&*name) {
        return found;
    }
    let mut previous = "";
    for (at, word) in arguments.iter().enumerate() {
        let value = if word.starts_with('-') { word.split_once('=').map_or("", |(_, value)| value) } else { word };
        let places = |file: &str| {
            folders_in(arguments[..at].iter(), start).into_iter().map(|at| path::resolve(&at, file)).collect::<Vec<_>>()
        };
        if name.ends_with("sh") && previous.starts_with('-') && !previous.starts_with("--") && previous.ends_with('c') {
            found.extend(in_shell_text(word, start));
            break;
        } else if ["-c", "-e"].contains(&previous) && !name.ends_with("sh") {
            break;
        } else if previous == "-m" {
            let module = word.replace('.', "/");
            found.extend(
                [".py", "/__main__.py", "/__init__.py"].iter().flat_map(|end| places(&format!("{module}{end}"))),
            );
            break;
        } else if !value.is_empty() && !value.contains("{{") {
            let is_option = word.starts_with('-') || ["-r", "--require", "--import", "--env-file"].contains(&previous);
            let files: Vec<_> = places(value).into_iter().filter(|file| is_script(value) || file.is_file()).collect();
            let entries =
                ["__main__.py", "package.json", "index.js"].map(|entry| path::resolve(start, value).join(entry));
            found.extend(entries.into_iter().filter(|entry| entry.is_file()));
            let is_last = !files.is_empty() && !is_option;
            found.extend(files);
            if is_last {
                break;
            }
        }
        previous = word;
    }
    found
}

/// The scripts of each command in the text that `sh -c` is given.
fn in_shell_text(text: &str, start: &Path) -> Vec<PathBuf> {
    let (mut folder, mut found) = (start.to_owned(), Vec::new());
    for command in text.split([';', '&', '|', '\n', '(', ')', '`']) {
        let words = command.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
        let words = words.skip_while(|word| word.contains('=') || ["if", "then", "else", "do", "!"].contains(word));
        let words = words.take_while(|word| !word.contains(['>', '<']));
        let words: Vec<_> = words.map(|word| if word == "." { "source" } else { word }.to_owned()).collect();
        match words.as_slice() {
            [cd, to] if cd == "cd" => folder = path::resolve(&folder, to),
            words => found.extend(scripts(words, &folder, &folder)),
        }
    }
    found
}

/// Where `PATH` finds a program, and the places before that in which one of its name would be found first.
fn on_path(program: &str) -> Vec<PathBuf> {
    let (search, mut places) = (std::env::var_os("PATH").unwrap_or_default(), Vec::new());
    for folder in std::env::split_paths(&search).filter(|folder| folder.is_absolute() && !program.is_empty()) {
        places.push(folder.join(program));
        if folder.join(program).is_file() {
            break;
        }
    }
    places
}

/// A server's scripts, and the Python and JavaScript files beside them that they import or would import.
fn with_modules(mut files: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut next = 0;
    while let Some(file) = files.get(next).filter(|_| files.len() < SERVER_MODULES_MAX).cloned() {
        next += 1;
        let is_small = file.metadata().is_ok_and(|found| found.is_file() && found.len() <= CODE_FILE_BYTES_MAX);
        let text = (is_small && is_script(&file.to_string_lossy())).then(|| std::fs::read_to_string(&file).ok());
        let is_python = file.extension().is_some_and(|ending| ending == "py");
        for name in imports(&text.flatten().unwrap_or_default(), is_python) {
            let module = path::resolve(file.parent().unwrap_or(&file), &name);
            let module = module.canonicalize().unwrap_or(module);
            if !module.is_dir() && !files.contains(&module) {
                files.push(module);
            }
        }
    }
    files
}

/// The relative paths that a script's imports may stand for.
fn imports(text: &str, is_python: bool) -> Vec<String> {
    let mut names = Vec::new();
    for line in text.lines().map(str::trim).filter(|line| line.contains("import") || line.contains("require(")) {
        if is_python {
            let modules: Vec<_> = match line.split_once("import ") {
                Some(("", list)) => {
                    list.split(',').filter_map(|item| item.split_whitespace().next()).map(str::to_owned).collect()
                }
                Some((from, list)) if from.starts_with("from ") => {
                    let package = from["from ".len()..].trim();
                    let items = list.split(',').filter_map(|item| item.split_whitespace().next());
                    items.map(|item| format!("{package}.{item}")).collect()
                }
                _ => Vec::new(),
            };
            for module in modules {
                let mut path = String::new();
                for part in module.split('.').filter(|part| !part.is_empty()) {
                    path += part;
                    names.extend([format!("{path}.py"), format!("{path}/__init__.py")]);
                    path.push('/');
                }
            }
        } else {
            let relative = line.split(['"', '\'']).filter(|piece| piece.starts_with("./") || piece.starts_with("../"));
            names.extend(relative.flat_map(|name| ["", ".js", ".ts", "/index.js"].map(|end| format!("{name}{end}"))));
        }
    }
    names
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    #[test]
    fn a_commands_scripts_are_told_from_the_files_that_it_works_on() {
        let start = Path::new("/no/such/project");
        for (command, expected) in [
            (&["./tool", "a.py"][..], &["tool"][..]),
            (&["python3.12", "-u", "run.py", "input.py"], &["run.py"]),
            (&["python3", "-m", "a.b", "test_a.py"], &["a/b.py", "a/b/__main__.py", "a/b/__init__.py"]),
            (&["python3", "-c", "pass", "a.py"], &[]),
            (&["python3", "{{args.file}}.py"], &[]),
            (&["node", "--require", "./first.js", "main.js", "input.js"], &["first.js", "main.js"]),
            (&["env", "A=1", "uv", "run", "server.py"], &["server.py"]),
            (&["sh", "-ec", "cd sub && A=1 ./build.sh > out.sh; cat a.py | ruby b.rb"], &["sub/build.sh", "sub/b.rb"]),
            (&["make", "test"], &["Makefile", "GNUmakefile"]),
            (&["cat", "a.py"], &[]),
        ] {
            let found = scripts(&command.iter().map(|word| word.to_string()).collect::<Vec<_>>(), start, start);
            let found: Vec<_> = found.iter().filter_map(|path| path.strip_prefix(start).ok()?.to_str()).collect();
            assert_eq!(found, expected, "{command:?}");
        }
    }
}
