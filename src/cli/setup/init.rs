//! `init`.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use pawl_config::{ClaimedReads, ClientEntry, Draft, DraftOptions, DraftedServer, FILE_NAME, NewFile, save_new};
use serde_json::json;

use crate::cli::failure::{Exit, Failure};
use crate::cli::invocation::Invocation;
use crate::cli::terminal::{self, BAD, BOLD, DIM, PLAIN, Progress, Table, WAITS, count, paint, shell_word};

const EXAMPLE: [(&str, &str); 4] = [
    (FILE_NAME, include_str!("../../../examples/everyday/pawl.toml")),
    ("agent.toml", include_str!("../../../examples/everyday/agent.toml")),
    ("tidy.toml", include_str!("../../../examples/everyday/tidy.toml")),
    ("work/manifest.json", include_str!("../../../examples/everyday/work/manifest.json")),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The file in which a client lists its MCP servers. Each is started once, to list its tools
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// The project to draft for [default: the file's own, or the current folder]
    #[arg(long, value_name = "FOLDER", requires = "from")]
    project: Option<PathBuf>,
    /// Begin in the mode that lets everything run, and only keeps the journal
    #[arg(long)]
    observe: bool,
    /// For a server with no preset, make reads of the tools that say they only read. On a terminal, you are asked
    #[arg(long, requires = "from")]
    accept_reads: bool,
    /// Put Pawl in the client's file, in place of the servers, and keep a backup. On a terminal, you are asked
    #[arg(long, requires = "from")]
    rewrite: bool,
    /// Put the client's file back as it was before it was rewritten
    #[arg(long, conflicts_with_all = ["from", "observe", "example"])]
    restore: bool,
    /// Write the everyday example: two agents, and a manifest for them
    #[arg(long, conflicts_with_all = ["from", "observe"])]
    example: bool,
}

pub(super) async fn run(here: &Invocation, args: Args) -> Result<Exit, Failure> {
    let (folder, name) = match here.config.as_deref() {
        Some(file) if file.is_file() || (!file.is_dir() && file.extension().is_some_and(|it| it == "toml")) => {
            (file.with_file_name(""), file.file_name().unwrap_or_default())
        }
        folder => (folder.unwrap_or(Path::new("")).to_owned(), FILE_NAME.as_ref()),
    };
    if args.restore {
        return restore(here, &Path::new(".").join(folder));
    } else if args.example && name != FILE_NAME {
        return Err(Failure::usage("The example has several files. Name a folder with --config."));
    }
    let absent: Vec<_> = folder.ancestors().take_while(|at| *at != Path::new("") && !at.exists()).collect();
    let real = fs::create_dir_all(&folder).and_then(|()| Path::new(".").join(&folder).canonicalize());
    let real = real.map_err(|error| Failure::usage(format!("{} cannot be made: {error}.", folder.display())))?;
    let path = real.join(name);
    let draft =
        draft(here, &args, &path).await.inspect_err(|_| absent.iter().for_each(|made| _ = fs::remove_dir(made)))?;

    let errors: Vec<_> = draft.servers.iter().filter_map(|server| server.error.as_deref()).collect();
    errors.iter().for_each(|error| terminal::error(error));
    let program = std::env::current_exe().map_or("pawl".into(), |program| program.display().to_string());
    let entry = draft.client_entry(&[&program, "mcp", "--config", &path.to_string_lossy()].map(String::from));
    let mut is_done = errors.is_empty();
    let mut rewrite = || {
        rewrite(here, &args, &draft, &entry, &real).unwrap_or_else(|error| {
            terminal::error(&error.to_string());
            is_done = false;
            None
        })
    };
    if here.json {
        let rewritten = rewrite();
        terminal::print_json(&json!({
            "config": path.to_string_lossy(),
            "files": draft.files.iter().map(|file| file.path().to_string_lossy()).collect::<Vec<_>>(),
            "servers": draft.servers,
            "notes": draft.notes,
            "entry": pawl_core::Raw::from(&entry.json),
            "entry_text": entry.text,
            "backup": rewritten.map(|(_, backup)| backup.to_string_lossy().into_owned()),
        }))?;
    } else {
        let shown = |file: &NewFile| folder.join(file.path().strip_prefix(&real).unwrap_or(file.path()));
        let written: String = draft.files.iter().map(|file| wrote(file, &shown(file))).collect();
        terminal::print(&(written + &servers(&draft)))?;
        let text = match rewrite() {
            Some((file, backup)) => format!(
                "\nRewrote {}. Restart the client.\nThe original is kept as {}, and `{}` puts it back.\n",
                paint(BOLD, file.display()),
                paint(PLAIN, backup.display()),
                here.command("init --restore"),
            ),
            None if args.example => String::new(),
            None => paste(&draft, &entry.text),
        };
        terminal::print(&(text + &next(here, &args, &folder)))?;
    }
    Ok(if is_done { Exit::Done } else { Exit::NotDone })
}

fn can_ask(here: &Invocation) -> bool {
    !here.json && io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Anything but a yes is a no.
fn agrees(question: &str) -> bool {
    let mut answer = String::new();
    terminal::print(&format!("\n{question} [y/N] ")).is_ok()
        && io::stdout().flush().and_then(|()| io::stdin().read_line(&mut answer)).is_ok()
        && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

fn about_reads(claimed: &[ClaimedReads]) -> String {
    let line =
        |it: &ClaimedReads| format!("  {}: {}\n", paint(BOLD, &it.server), terminal::escape(&it.tools.join(", ")));
    format!(
        "Pawl has no preset for these servers, which say that these tools only read:\n\n{}\nLet them run without approval?",
        claimed.iter().map(line).collect::<String>()
    )
}

/// The client's file and its backup, if it was wanted and done.
fn rewrite(
    here: &Invocation,
    args: &Args,
    draft: &Draft,
    entry: &ClientEntry,
    folder: &Path,
) -> Result<Option<(PathBuf, PathBuf)>, pawl_config::ConfigError> {
    let question = |file: &Path| {
        format!("Put Pawl in {}, in place of the servers above? A backup is kept.", paint(BOLD, file.display()))
    };
    let rewrite = match draft.rewrite(entry) {
        Some(rewrite) if args.rewrite => rewrite?,
        Some(Ok(rewrite)) if can_ask(here) && agrees(&question(&rewrite.file)) => rewrite,
        _ => return Ok(None),
    };
    rewrite.apply(folder).map(|backup| Some((rewrite.file, backup)))
}

fn restore(here: &Invocation, folder: &Path) -> Result<Exit, Failure> {
    let restored = pawl_config::restore_client(folder)?;
    let (file, replaced) = (restored.file.to_string_lossy(), restored.replaced.to_string_lossy());
    here.print(&json!({"file": file, "replaced": replaced}), || {
        let (file, replaced) = (paint(BOLD, &file), paint(PLAIN, &replaced));
        format!("Put back {file}. Restart the client.\nWhat it held until now is kept as {replaced}.\n")
    })?;
    Ok(Exit::Done)
}

async fn draft(here: &Invocation, args: &Args, path: &Path) -> Result<Draft, Failure> {
    let draft = match &args.from {
        Some(client) => {
            let progress = Progress::new();
            let accept_reads = &|claimed: &[ClaimedReads]| {
                progress.clear();
                args.accept_reads || (can_ask(here) && agrees(&about_reads(claimed)))
            };
            let options = DraftOptions { project: args.project.as_deref(), observe: args.observe, accept_reads };
            let mut drafting = std::pin::pin!(Draft::from_client(client, path, options));
            let drafted = loop {
                match tokio::time::timeout(std::time::Duration::from_secs(1), &mut drafting).await {
                    Ok(drafted) => break drafted,
                    Err(_) => progress.show("Waiting for the servers to list their tools"),
                }
            };
            progress.clear();
            drafted?
        }
        None if args.example => {
            Draft::of(EXAMPLE.map(|(name, text)| NewFile::Text(path.with_file_name(name), text.to_owned())).into())
        }
        None => Draft::plain(path, args.observe),
    };
    save_new(&draft.files)?;
    Ok(draft)
}

fn wrote(file: &NewFile, shown: &Path) -> String {
    let shown = paint(BOLD, shown.display());
    match file {
        NewFile::Text(..) => format!("Wrote {shown}\n"),
        NewFile::Secret(..) => format!("Wrote {shown}, with the secrets. Keep it out of version control.\n"),
        NewFile::Folder(_) => format!("The file tools work in {shown}\n"),
    }
}

fn servers(draft: &Draft) -> String {
    let mut table = Table::default();
    for DraftedServer { name, known_as, prefix, tools, switched_off, known_tools, accepted_reads, error } in
        &draft.servers
    {
        let known = known_as.map(|known| format!("the preset {known}"));
        let accepted = (*accepted_reads > 0).then(|| format!("{accepted_reads} accepted as reads"));
        let unknown = tools - known_tools - accepted_reads;
        let prefixed = (!prefix.is_empty()).then(|| format!("with the prefix {prefix}"));
        let rest = (unknown > 0).then(|| format!("{unknown} irreversible until you set a tier"));
        let off = (*switched_off > 0).then(|| format!("{switched_off} more switched off, as in the client"));
        let notes: Vec<_> = [known, accepted, prefixed, rest, off].into_iter().flatten().collect();
        let listed = if error.is_some() { (BAD, "unavailable".to_owned()) } else { (PLAIN, count(*tools, "tool")) };
        table.row([(PLAIN, name.clone()), listed, (DIM, notes.join("; "))]);
    }
    let notes = draft.notes.iter().map(|note| format!("{} {}\n", paint(WAITS.bold(), "note:"), terminal::escape(note)));
    let parts = [table.render(2), notes.collect()];
    parts.iter().filter(|part| !part.is_empty()).map(|part| format!("\n{part}")).collect()
}

fn paste(draft: &Draft, entry: &str) -> String {
    let place = if draft.servers.is_empty() { "" } else { ", in place of the servers above" };
    format!("\nPut this in your client's file{place}, and restart the client:\n\n{entry}")
}

fn next(here: &Invocation, args: &Args, folder: &Path) -> String {
    if args.example {
        let folder = if folder == Path::new("") { ".".to_owned() } else { shell_word(&folder.to_string_lossy()) };
        return terminal::next(&[(here.command(&format!("run {folder}")), "write work/report.json")]);
    }
    terminal::next(&[
        (here.command("tools"), "see each tool's tier"),
        (here.command("check"), "after you edit pawl.toml"),
        (here.command("list"), "see what the agent has changed"),
    ])
}
