//! `explain`.

use pawl_coding::Rules;
use pawl_config::CODING_TOOLS;
use pawl_core::{Json, Raw, Then};
use pawl_engine::{Call, Engine, Explanation, StoreAt};

use super::call::parse_arguments;
use super::failure::{Exit, Failure};
use super::invocation::Invocation;
use super::labels::LabelArgs;
use super::terminal::{BAD, DIM, GOOD, PLAIN, Table, WAITS, paint};
use super::time::When;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A tool of pawl.toml, or a coding agent's: agent_shell, agent_write, agent_read or agent_fetch
    tool: String,
    /// A JSON object, or - to read one from standard input
    #[arg(default_value = "{}")]
    args: String,
    /// The caller that rules see, such as claude [default: you]
    #[arg(long = "as", value_name = "NAME")]
    caller: Option<String>,
    /// The run that rules see [default: a new one]
    #[arg(long)]
    run: Option<String>,
    #[command(flatten)]
    labels: LabelArgs,
    /// The time that rules see: a duration ago, a date or an RFC 3339 time [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<When>,
}

pub(crate) async fn run(here: &Invocation, args: Args) -> Result<Exit, Failure> {
    let project = CODING_TOOLS.contains(&args.tool.as_str()).then(|| here.project()).transpose()?;
    if project.is_some() {
        super::guard::refuse_inside()?;
    }
    let config = match &project {
        Some(project) => Rules::read(project, &here.folder()?)?.config(project)?,
        None => here.config()?,
    };
    let mut setup = config.setup()?.setup;
    // It makes no journal, and records no raised epoch, which would revoke what waits.
    setup.policy.epoch = 0;
    if matches!(&setup.store, StoreAt::Sqlite(file) if !file.exists() && !setup.expects_journal()) {
        setup.own_files.extend(config.guarded_files());
        (setup.store, setup.state_folder) = (StoreAt::Memory, None);
    }
    let engine = Engine::open(setup).await?;
    let explained = async {
        let mut call = Call::new(args.tool, parse_arguments(&engine, &args.args)?, args.labels.caller(&engine)?);
        call.run = args.run;
        if let Some(at) = args.at {
            call.at = Some(at.wall(&engine.journal.clock().await?));
        }
        call.caller.name = args.caller.unwrap_or(call.caller.name);
        if let (Some(project), Ok(typed)) = (&project, Json::parse(call.args.get(), engine.policy().limits.depth_max)) {
            let run = call.run.as_ref().unwrap_or(&call.caller.connection);
            let (cwd, caller) = (here.folder()?, (call.caller.name.as_str(), run.as_str()));
            call.args = Raw::from(&Rules::read(project, &cwd)?.arguments(project, &cwd, (&call.tool, typed), caller));
        }
        Ok::<_, Failure>(engine.actions.explain(&call).await?)
    };
    let explained = explained.await;
    engine.close().await;
    let explanation = explained?;
    here.print(&explanation, || render(&explanation)).map(|()| Exit::Done)
}

fn render(Explanation { decision, tier, why, rule, .. }: &Explanation) -> String {
    let (style, word, meaning) = match decision {
        Then::Allow => (GOOD, "allow", "It would run."),
        Then::Propose => (WAITS, "propose", "It would wait for a person."),
        Then::Deny => (BAD, "deny", "It would be refused."),
    };
    let mut table = Table::default();
    for (label, text) in
        [("why", Some(why.clone())), ("tier", tier.map(|tier| tier.to_string())), ("rule", rule.clone())]
    {
        text.into_iter().for_each(|text| table.row([(DIM, label.to_owned()), (PLAIN, text)]));
    }
    format!("{} {meaning}\n{}", paint(style, word), table.render(2))
}
