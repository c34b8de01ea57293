//! `tools`.

use pawl_config::{Lock, Offered, SourceOffer};
use pawl_core::{Policy, Repeat, Then, Tier};
use serde::Serialize;

use super::{Unavailable, remembered_tools, unavailable};
use crate::cli::failure::{Exit, Failure};
use crate::cli::invocation::Invocation;
use crate::cli::terminal::{self, BAD, DIM, GOOD, PLAIN, Table, WAITS};

#[derive(Serialize)]
struct Row {
    name: String,
    tier: Tier,
    source: String,
    description: String,
    /// `snapshot`, `calls`, both or neither.
    undo: Vec<&'static str>,
    repeat: Repeat,
    hidden: bool,
    /// By a rule with no `when`.
    denied: bool,
    held_back: bool,
    /// The rules that name it, counted from 1.
    rules: Vec<usize>,
    #[serde(skip)]
    in_program: bool,
    /// The calls that are treated otherwise, in the order in which they are tried.
    cases: Vec<CaseRow>,
    /// Its tier is decided for each command.
    shell: bool,
    allow_when: Option<String>,
}

#[derive(Serialize)]
struct CaseRow {
    when: String,
    tier: Tier,
}

pub(super) async fn run(here: &Invocation) -> Result<Exit, Failure> {
    let config = here.config()?;
    let (lock, mut offers) = (config.lock()?, config.offers().await?);
    let config = config.with_programs(&mut offers, &remembered_tools(&config).await);
    let rows = offers.iter().flat_map(SourceOffer::offered).map(|tool| row(&tool, config.policy(), lock.as_ref()));
    let rows: Vec<_> = rows.collect();
    here.print(&rows, || show(here, &rows))?;

    // The list comes first even so: it shows the right spelling of a name.
    let (errors, unavailable) = (config.check_against(&offers), unavailable(&offers));
    errors.iter().for_each(|error| terminal::error(&error.to_string()));
    unavailable.iter().for_each(Unavailable::report);
    Ok(match (errors.is_empty(), unavailable.is_empty()) {
        (false, _) => Exit::Usage,
        (true, false) => Exit::NotDone,
        (true, true) => Exit::Done,
    })
}

fn row(tool: &Offered<'_>, policy: &Policy, lock: Option<&Lock>) -> Row {
    let (tier, settings) = (tool.tier(policy), tool.settings(policy));
    let rules: Vec<_> = (1..).zip(&policy.rules).filter(|(_, rule)| rule.tools.matches(&tool.name)).collect();
    let undo = [settings.snapshot.as_ref().map(|_| "snapshot"), settings.undo.first().map(|_| "calls")];
    Row {
        name: tool.name.clone(),
        tier,
        source: tool.offer.settings.label.clone(),
        description: tool.definition.description(),
        undo: undo.into_iter().flatten().collect(),
        repeat: settings.repeat_for(tier),
        hidden: settings.hidden,
        denied: rules.iter().any(|(_, rule)| rule.then == Then::Deny && rule.when.is_none()),
        held_back: tool.offer.is_pinned && lock.is_some_and(|lock| lock.drift(&tool.name, tool.definition).is_some()),
        in_program: tool.offer.settings.in_program,
        rules: rules.into_iter().map(|(number, _)| number).collect(),
        cases: (settings.cases.iter())
            .map(|case| CaseRow { when: case.when.source().to_owned(), tier: case.settings.tier.unwrap_or(tier) })
            .collect(),
        shell: settings.shell.is_some(),
        allow_when: settings.allow_when.as_ref().map(|when| when.source().to_owned()),
    }
}

fn show(here: &Invocation, rows: &[Row]) -> String {
    if rows.is_empty() {
        return "No tools are on offer. They come from [servers.NAME] and [files] in pawl.toml.\n".to_owned();
    }
    let mut table = Table::with_headings(&["TOOL", "TIER", "UNDO", "FROM", ""]);
    for row in rows {
        let style = match row.tier {
            Tier::Read => PLAIN,
            Tier::Reversible => GOOD,
            Tier::External | Tier::Irreversible => WAITS,
        };
        let rules = terminal::count(row.rules.len(), "rule");
        let mut tiers: Vec<_> =
            row.cases.iter().filter(|it| it.tier != row.tier).map(|it| it.tier.to_string()).collect();
        tiers.dedup();
        let cases = format!("some calls are {}", tiers.join(" or "));
        let allowed = format!("runs when {}", terminal::clip(row.allow_when.as_deref().unwrap_or_default(), 40));
        let notes = [
            (row.shell, "each command is judged"),
            (!row.shell && !tiers.is_empty(), &cases),
            (row.allow_when.is_some(), &allowed),
            (row.held_back, "held back"),
            (row.denied, "denied"),
            (row.hidden, "hidden"),
            (!row.denied && !row.rules.is_empty(), &rules),
        ];
        let notes: Vec<_> = notes.into_iter().filter_map(|(holds, note)| holds.then_some(note)).collect();
        table.row([
            (PLAIN, row.name.clone()),
            (style, row.tier.to_string()),
            (PLAIN, row.undo.join(" and ")),
            (DIM, row.source.clone()),
            (if row.held_back || row.denied { BAD } else { DIM }, notes.join(", ")),
        ]);
    }
    let next = if rows.iter().any(|row| row.held_back) {
        (here.command("check"), "see how the tools that are held back have changed")
    } else if rows.iter().all(|row| row.in_program) {
        (here.command("list"), "see what their programs have done")
    } else {
        (here.command("call TOOL '{}'"), "try one through the gate")
    };
    table.render(0) + &terminal::next(&[next])
}
