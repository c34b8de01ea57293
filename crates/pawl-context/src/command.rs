//! `pawl context` and `pawl context-benchmark`: arguments in, text and an exit code out.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use pawl_text::{escape, escape_json};

use crate::limits::{DEPTH_DEFAULT, NODES_DEFAULT, QUESTION_BYTES_MAX};
use crate::progress::Progress;
use crate::{Error, Filter, Pack, Query, Request, Tokenizer, benchmark, pack_with, rank, tree};

const EXIT_FAILED: u8 = 1;
const EXIT_USAGE: u8 = 2;

/// Pack the code that matters to a question, a symbol or a change into a budget
#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("query").required(true))]
pub struct ContextArgs {
    /// The folder to search
    #[arg(value_name = "DIR")]
    root: PathBuf,
    /// A question or a bug report, with any code, paths and stack traces
    #[arg(long, value_name = "TEXT", group = "query", allow_hyphen_values = true)]
    question: Option<String>,
    /// Read the question from a file, or from standard input with `-`
    #[arg(long, value_name = "FILE", group = "query")]
    question_file: Option<PathBuf>,
    /// A definition: name, Type.name, Type::name, or path#Type.name
    #[arg(long, group = "query")]
    symbol: Option<String>,
    /// Review a change: what is uncommitted, or all since the branch parted from BASE
    #[arg(long, value_name = "BASE", group = "query", num_args = 0..=1, default_missing_value = "HEAD")]
    diff: Option<String>,
    /// The most bytes in the pack [default: 32000, or no limit with --max-tokens]
    #[arg(long, value_name = "N")]
    max_bytes: Option<usize>,
    /// The most tokens in the pack
    #[arg(long, value_name = "N")]
    max_tokens: Option<usize>,
    /// What counts the tokens
    #[arg(long, value_enum, default_value_t, requires = "max_tokens")]
    tokenizer: Tokenizer,
    /// How many references away from the symbol or the edits to go
    #[arg(long, value_name = "N", default_value_t = DEPTH_DEFAULT, conflicts_with_all = ["question", "question_file"])]
    depth: usize,
    /// The most definitions to show for the symbol, or beside the edited ones
    #[arg(long, value_name = "N", default_value_t = NODES_DEFAULT, conflicts_with_all = ["question", "question_file"])]
    max_nodes: usize,
    /// The relations to follow, separated by commas [default: all for a symbol; callers,tests for --diff]
    #[arg(long = "filter", value_name = "FILTER", value_enum, value_delimiter = ',')]
    filters: Vec<Filter>,
    /// Also read files and folders whose names start with a dot
    #[arg(long)]
    hidden: bool,
    /// Never pack this file or folder; may be repeated
    #[arg(long, value_name = "PATH")]
    leave_out: Vec<PathBuf>,
    /// For benchmarks/context/fit.py: print each candidate's signs in place of a pack
    #[arg(long, hide = true, conflicts_with_all = ["symbol", "diff"])]
    signs: bool,
    /// For benchmarks/context/fit.py: a weight for each sign
    #[arg(long, hide = true, value_delimiter = ',', allow_hyphen_values = true)]
    weights: Option<Vec<f64>>,
}

/// Score the packs of the cases in a manifest, as canonical JSON
#[derive(Debug, clap::Args)]
pub struct BenchmarkArgs {
    /// A tab-separated manifest
    manifest: PathBuf,
    /// Include the text of each pack
    #[arg(long)]
    packs: bool,
}

impl ContextArgs {
    /// Adds files and folders that must never be packed.
    pub fn leave_out(mut self, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        self.leave_out.extend(paths);
        self
    }

    fn into_request(mut self) -> Result<Request, Error> {
        let query = match (self.symbol, self.question_file) {
            (Some(symbol), _) => Query::Symbol(symbol),
            (None, Some(path)) => {
                let question = read_question(&path)?;
                // Nothing matches a question better than the file that holds it.
                self.leave_out.extend(Some(path).filter(|path| path.is_file()));
                Query::Question(question)
            }
            (None, None) => self.diff.map_or_else(|| Query::Question(self.question.unwrap_or_default()), Query::Diff),
        };
        let leave_out: io::Result<_> = self.leave_out.iter().map(std::path::absolute).collect();
        Ok(Request {
            bytes_max: self.max_bytes,
            tokens_max: self.max_tokens,
            tokenizer: self.tokenizer,
            depth: self.depth,
            nodes_max: self.max_nodes,
            filters: self.filters,
            hidden: self.hidden,
            leave_out: leave_out.map_err(|cause| Error::Invalid(format!("cannot resolve --leave-out: {cause}")))?,
            ..Request::new(self.root, query)
        })
    }
}

fn read_question(path: &Path) -> Result<String, Error> {
    let invalid =
        |why: &dyn Display| Error::Invalid(format!("cannot read the question in `{}`: {why}", path.display()));
    let input: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).map_err(|cause| invalid(&cause))?)
    };
    let bytes = pawl_text::read_bytes(input, QUESTION_BYTES_MAX as u64).map_err(|cause| match cause.kind() {
        io::ErrorKind::FileTooLarge => {
            invalid(&format!("it is over {QUESTION_BYTES_MAX} bytes; keep the part that matters"))
        }
        _ => invalid(&cause),
    })?;
    let text = pawl_text::decode_lossy(&bytes);
    if text.contains('\0') { Err(invalid(&"it is binary; save it as UTF-8 text")) } else { Ok(text.into_owned()) }
}

/// Runs `pawl context`. Exits 1 if no definition has the symbol's name, and 2 on wrong usage.
pub fn run_context(args: ContextArgs, json: bool) -> ExitCode {
    if args.signs {
        return args
            .into_request()
            .and_then(|request| signs(&request))
            .map_or_else(|error| fail(&error, EXIT_USAGE), print);
    }
    let (is_diff, weights) = (args.diff.is_some(), args.weights.clone().unwrap_or_else(|| rank::FITTED_WEIGHTS.into()));
    if weights.len() != rank::FITTED_WEIGHTS.len() {
        return fail(&format!("--weights takes {} numbers", rank::FITTED_WEIGHTS.len()), EXIT_USAGE);
    }
    let pack = match args.into_request().and_then(|request| pack_with(&request, &weights, &Progress::on_stderr())) {
        Ok(pack) => pack,
        Err(error @ Error::UnknownSymbol { .. }) => return fail(&error, EXIT_FAILED),
        Err(error) => return fail(&error, EXIT_USAGE),
    };
    if json {
        return print_json(&pack);
    }
    if let Some(note) = note_on_nothing(&pack, is_diff) {
        let _ = writeln!(io::stderr(), "{note}");
    }
    print(&pack.text)
}

fn signs(request: &Request) -> Result<Vec<u8>, Error> {
    request.check()?;
    let (Query::Question(text) | Query::Symbol(text) | Query::Diff(text)) = &request.query;
    let progress = Progress::silent();
    Ok(rank::table(&mut tree::read(request, &progress)?.0, text, &progress))
}

fn note_on_nothing(pack: &Pack, is_diff: bool) -> Option<&'static str> {
    match (pack.spans.len(), pack.left_out.over_budget) {
        (0, 0) if is_diff && pack.left_out.unread_changes > 0 => None,
        (0, 0) if is_diff => {
            Some("No lines to review. For changes that are committed, name a base, as in `--diff main`.")
        }
        (0, 0) => Some("Nothing matches the question. Ignored, hidden, binary and huge files are not searched."),
        (0, _) => Some("The budget is too small for any of the code that matches."),
        _ => None,
    }
}

/// Runs `pawl context-benchmark`. Exits 2, with nothing on standard output, if any part of the manifest is refused.
pub fn run_benchmark(args: BenchmarkArgs) -> ExitCode {
    match benchmark::run(&args.manifest, args.packs) {
        Ok(report) => print_json(&report),
        Err(refusal) => {
            let line = refusal.line.map(|line| format!(" line {line}:")).unwrap_or_default();
            fail(&format!("{}:{line} {}", args.manifest.display(), refusal.cause), EXIT_USAGE)
        }
    }
}

fn print_json(value: &impl serde::Serialize) -> ExitCode {
    match serde_json::to_string(value) {
        Ok(json) => print(escape_json(&json) + "\n"),
        Err(error) => fail(&error, EXIT_FAILED),
    }
}

fn print(output: impl AsRef<[u8]>) -> ExitCode {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(output.as_ref()).and_then(|()| stdout.flush()) {
        // A reader that has seen enough, such as `head`, is no failure.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            fail(&format!("cannot write the output: {error}"), EXIT_FAILED)
        }
        _ => ExitCode::SUCCESS,
    }
}

fn fail(error: &dyn Display, code: u8) -> ExitCode {
    let _ = writeln!(io::stderr(), "error: {}", escape(&error.to_string()));
    ExitCode::from(code)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        args: ContextArgs,
    }

    fn parse(words: &[&str]) -> Result<ContextArgs, clap::Error> {
        Command::try_parse_from(["context"].iter().chain(words)).map(|command| command.args)
    }

    /// The pack of a folder that holds one function and the question's own file.
    fn ask_from_file(question: &[u8]) -> Result<Pack, Error> {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("report.txt");
        fs::write(&file, question).unwrap();
        fs::write(folder.path().join("a.py"), "def needle(): pass\n").unwrap();
        let args = parse(&[folder.path().to_str().unwrap(), "--question-file", file.to_str().unwrap()]).unwrap();
        crate::pack(&args.into_request()?)
    }

    #[test]
    fn options_reach_the_request() {
        let words = ". --symbol f --max-bytes 9 --max-tokens 8 --tokenizer cl100k_base --depth 3 --max-nodes 7 \
            --filter callers,tests --hidden --leave-out keys";
        let args = parse(&words.split(' ').collect::<Vec<_>>()).unwrap().leave_out([PathBuf::from("store")]);
        let request = args.into_request().unwrap();
        assert_eq!((request.query, request.filters), (Query::Symbol("f".into()), vec![Filter::Callers, Filter::Tests]));
        assert_eq!((request.bytes_max, request.tokens_max, request.depth, request.nodes_max), (Some(9), Some(8), 3, 7));
        assert_eq!((request.tokenizer, request.hidden), (Tokenizer::Cl100kBase, true));
        assert_eq!(request.leave_out, ["keys", "store"].map(|name| std::env::current_dir().unwrap().join(name)));
    }

    #[test]
    fn options_that_make_no_sense_are_refused() {
        use clap::error::ErrorKind::*;
        for (words, kind) in [
            (".", MissingRequiredArgument),
            (". --question q --symbol f", ArgumentConflict),
            (". --diff --symbol f", ArgumentConflict),
            (". --question q --depth 2", ArgumentConflict),
            (". --question q --max-nodes 2", ArgumentConflict),
            (". --question q --tokenizer cl100k_base", MissingRequiredArgument),
            (". --question q --max-bytes 32k", ValueValidation),
            (". --symbol f --filter friends", InvalidValue),
        ] {
            assert_eq!(parse(&words.split(' ').collect::<Vec<_>>()).unwrap_err().kind(), kind, "{words}");
        }
    }

    #[test]
    fn a_diff_starts_from_head_unless_a_base_is_named() {
        for (words, base) in [(&[".", "--diff", "--depth", "2"][..], "HEAD"), (&[".", "--diff", "main"], "main")] {
            assert_eq!(parse(words).unwrap().into_request().unwrap().query, Query::Diff(base.into()));
        }
    }

    #[test]
    fn a_question_may_start_with_a_hyphen() {
        let request = parse(&[".", "--question", "--force is ignored"]).unwrap().into_request().unwrap();
        assert_eq!(request.query, Query::Question("--force is ignored".into()));
    }

    #[test]
    fn the_file_of_the_question_is_not_packed() {
        assert_eq!(ask_from_file(b"\xef\xbb\xbfneedle\r\n").unwrap().text, "== a.py:1-1\ndef needle(): pass\n");
    }

    #[test]
    fn a_question_file_that_is_empty_binary_too_long_or_missing_is_refused() {
        let too_long = vec![b'a'; QUESTION_BYTES_MAX + 1];
        for (bytes, says) in [(&b"\r\n"[..], "is empty"), (b"a\0", "save it as UTF-8"), (&too_long, "is over")] {
            let error = ask_from_file(bytes).unwrap_err().to_string();
            assert!(error.contains(says), "{error}");
        }
        let error = read_question(Path::new("absent.txt")).unwrap_err().to_string();
        assert!(error.starts_with("cannot read the question in `absent.txt`"), "{error}");
    }

    #[test]
    fn json_for_a_terminal_has_no_direction_characters_and_means_the_same() {
        let text = "é\\\u{7f}\u{9b}\u{202e}🦀";
        let json = escape_json(&serde_json::to_string(text).unwrap());
        assert_eq!(json, r#""é\\\u007f\u009b\u202e🦀""#);
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}
