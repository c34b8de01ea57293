//! `pawl context` and `pawl context-benchmark`: arguments in, text and an exit code out.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use pawl_spelling::escape;

use crate::limits::{DEPTH_DEFAULT, NODES_DEFAULT, QUESTION_MAX_BYTES};
use crate::progress::Progress;
use crate::{Error, Filter, Pack, Query, Request, Tokenizer, benchmark, pack_with_progress};

const EXIT_FAILED: u8 = 1;
const EXIT_USAGE: u8 = 2;

/// Pack the code that matters to a question or a symbol into a budget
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
    /// The most bytes in the pack [default: 32000, or no limit with --max-tokens]
    #[arg(long, value_name = "N")]
    max_bytes: Option<usize>,
    /// The most tokens in the pack
    #[arg(long, value_name = "N")]
    max_tokens: Option<usize>,
    /// What counts the tokens
    #[arg(long, value_enum, default_value_t, requires = "max_tokens")]
    tokenizer: Tokenizer,
    /// How many references away from the symbol to go
    #[arg(long, value_name = "N", default_value_t = DEPTH_DEFAULT, conflicts_with_all = ["question", "question_file"])]
    depth: usize,
    /// The most definitions to show for the symbol
    #[arg(long, value_name = "N", default_value_t = NODES_DEFAULT, conflicts_with_all = ["question", "question_file"])]
    max_nodes: usize,
    /// The relations to follow from the symbol, separated by commas [default: all that its language offers]
    #[arg(long = "filter", value_name = "FILTER", value_enum, value_delimiter = ',')]
    filters: Vec<Filter>,
    /// Also read files and folders whose names start with a dot
    #[arg(long)]
    hidden: bool,
    /// Never pack this file or folder; may be repeated
    #[arg(long, value_name = "PATH")]
    leave_out: Vec<PathBuf>,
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
            (None, None) => Query::Question(self.question.unwrap_or_default()),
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
    // One byte over the limit is enough for the request to be refused.
    let mut bytes = Vec::new();
    input.take(QUESTION_MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|cause| invalid(&cause))?;
    if bytes.contains(&0) {
        return Err(invalid(&"it is binary or UTF-16; save it as UTF-8 text"));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Runs `pawl context`. Exits 1 if no definition has the symbol's name, and 2 on wrong usage.
pub fn run_context(args: ContextArgs, json: bool) -> ExitCode {
    let pack = match args.into_request().and_then(|request| pack_with_progress(&request, &Progress::on_stderr())) {
        Ok(pack) => pack,
        Err(error @ Error::UnknownSymbol { .. }) => return fail(&error, EXIT_FAILED),
        Err(error) => return fail(&error, EXIT_USAGE),
    };
    if json {
        return print_json(&pack);
    }
    if let Some(note) = note_on_nothing(&pack) {
        let _ = writeln!(io::stderr(), "{note}");
    }
    print(&pack.text)
}

fn note_on_nothing(pack: &Pack) -> Option<&'static str> {
    match (pack.spans.len(), pack.left_out.over_budget) {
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
        Ok(json) => print(&(escape_within_json(&json) + "\n")),
        Err(error) => fail(&error, EXIT_FAILED),
    }
}

/// JSON allows direction characters and the later control characters as they are. A terminal should not get them.
fn escape_within_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if character >= '\u{7f}' && escape(character.encode_utf8(&mut [0; 4])).starts_with('\\') {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

fn print(text: &str) -> ExitCode {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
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
