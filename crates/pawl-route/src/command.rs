//! The command from start to end: plan, hold against a saved plan, save, execute, print.

use std::io::{self, Write};

use crate::args::Args;
use crate::base::History;
use crate::checks::Checks;
use crate::error::{Error, Fault, Result};
use crate::git::Git;
use crate::host::Host;
use crate::plan::{Plan, Profile};
use crate::saved::{self, Saved};
use crate::{changes, execute, explicit, report};

/// Returns the exit code. `out` is standard output, and `log` standard error.
pub(crate) fn run(args: &Args, json: bool, host: &Host, out: &mut dyn Write, log: &mut dyn Write) -> u8 {
    plan_and_execute(args, json, host, out, log).unwrap_or_else(|error| {
        // There is nowhere left to report a failure to write these.
        let _ = log.write_all(report::error(&error).as_bytes());
        if json {
            let _ = print(out, report::json(&report::Refused { error: &error }));
        }
        error.exit_code()
    })
}

fn plan_and_execute(args: &Args, json: bool, host: &Host, out: &mut dyn Write, log: &mut dyn Write) -> Result<u8> {
    let checks = Checks::load(host, args.checks.as_deref())?;
    let plan = plan(args, &checks, host)?;
    if plan.requested != Profile::Changed && (args.base.is_some() || args.target.is_some()) {
        let _ = writeln!(log, "note: the profile `{}` has no base; `pawl route changed` uses one", plan.requested);
    }
    if let Some(file) = &args.save {
        saved::write(host, file, &plan)?;
    }
    if !json {
        print(out, Ok(report::plan(&plan)))?;
    } else if !args.execute {
        print(out, report::json(&plan))?;
    }
    if !args.execute {
        return Ok(0);
    }

    let results = execute::run(&plan, &checks, host, args.fail_fast, log);
    let ok = execute::all_passed(&results);
    if json {
        print(out, report::json(&report::Executed { plan: &plan, ok, results: &results }))?;
    } else {
        print(out, Ok(report::results(&plan, &results)))?;
    }
    Ok(if ok { 0 } else { 1 })
}

fn plan(args: &Args, checks: &Checks, host: &Host) -> Result<Plan> {
    let saved = args.plan.as_deref().map(|file| Saved::read(host, file)).transpose()?;
    let requested = args.profile.or(saved.as_ref().map(|saved| saved.plan.requested)).unwrap_or(Profile::Full);
    if let Some(saved) = &saved {
        saved.check_profile(requested)?;
    }
    let plan = match requested {
        Profile::Changed => plan_changed(args, checks, host, saved.as_ref())?,
        _ if !args.paths.is_empty() => {
            let why = format!("the profile `{requested}` takes no paths");
            return Err(Error::new(Fault::WrongUsage, why, "leave them out, or use the profile `changed`"));
        }
        Profile::Quick => Plan::quick(checks)?,
        Profile::Full => Plan::full(checks),
    };
    if let Some(saved) = &saved {
        saved.check_against(&plan, checks)?;
    }
    Ok(plan)
}

fn plan_changed(args: &Args, checks: &Checks, host: &Host, saved: Option<&Saved>) -> Result<Plan> {
    let git = Git::open(host, &checks.folder)?;
    let history = History::open(&git)?;
    let base = match (saved, history.requested_base(args, host)?) {
        (Some(saved), requested) => saved.base(&history, requested)?,
        (None, Some(requested)) => requested,
        (None, None) => history.default_base()?,
    };
    let mut changes = changes::since(&git, &base, &history.head)?;

    // Saving a plan in the working tree must not make it stale. One that a shell redirected there lists itself.
    if let Some(file) = args.save.as_ref().or(args.plan.as_ref())
        && let Some(path) = host.locate(file).ok().and_then(|file| git.spelling(&file))
        && changes.get(&path).is_some_and(|change| change.untracked)
        && !saved.is_some_and(|saved| saved.plan.paths.contains(&path))
    {
        changes.remove(&path);
    }

    if !args.paths.is_empty() {
        explicit::check(&args.paths, &changes, &git.top)?;
    }
    Ok(Plan::changed(checks, &git, base, &changes))
}

/// A reader that has gone, as after `| head`, has all that it wanted. A full disk is an error.
fn print(out: &mut dyn Write, text: io::Result<String>) -> Result<()> {
    match text.and_then(|text| out.write_all(text.as_bytes())).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(Fault::FileError, format!("cannot write the output: {error}"), "send it somewhere else"))
        }
        _ => Ok(()),
    }
}
