//! What the model is told of a call that may not run.

use pawl_core::{Grantor, Raw, Reason, Refusal, State};
use pawl_engine::{Error, Permit, Report};
use pawl_hooks::Verdict;

const NO_OTHER_WAY: &str = "Do not try to reach the same end another way.";

/// The error is a failure of Pawl's own.
pub(crate) fn verdict(permit: Result<Permit, Error>) -> Result<Verdict, String> {
    Ok(match permit {
        Ok(Permit::Granted(report))
            if report.action.attempt.as_ref().is_some_and(|it| it.grantor == Grantor::Prompt) =>
        {
            Verdict::Ask(format!("Pawl: {}", report.details.waits.as_deref().unwrap_or_default()))
        }
        Ok(Permit::Passed | Permit::Granted(_)) => Verdict::Pass,
        Ok(Permit::Withheld(report)) => Verdict::Deny(withheld(&report)),
        Err(Error::Refused(Refusal { reason: Reason::OwnFiles | Reason::DeniedByRule | Reason::OverBudget, why })) => {
            Verdict::Deny(format!("pawl: refused\n{why}\nNothing was done. {NO_OTHER_WAY} Tell the user."))
        }
        Err(error) => return Err(error.to_string()),
    })
}

pub(crate) fn withheld(report: &Report) -> String {
    let (id, state) = (report.action.id(), report.action.state);
    let mut why = report.why().unwrap_or_default();
    let advice = match state {
        State::Proposed | State::Approved if report.edited => {
            why = "The user has edited this call.".to_owned();
            let args = report.details.args.as_ref().map_or("", Raw::get);
            format!("Nothing was done. Make it with exactly these arguments instead: {args}")
        }
        State::Proposed | State::Approved => format!(
            "Nothing was done. It needs the user's approval: ask them to run `pawl approve {id}` in their own terminal, \
             in this project. Once they have, make exactly the same call again, and it will run. {NO_OTHER_WAY}"
        ),
        State::Started => "The same call is under way, so it was not run again. Wait for that one.".to_owned(),
        State::Unknown => format!(
            "The same call was allowed before, and may have taken effect, so it was not run again. Ask the user to \
             check, and to say what they find with `pawl resolve {id} --done` or `--unsent`. {NO_OTHER_WAY}"
        ),
        State::Denied => format!("Nothing was done. Do not make this call again. {NO_OTHER_WAY}"),
        _ => "Nothing was done. If it is still wanted, make the call again for a new decision.".to_owned(),
    };
    format!("pawl: {state} {id}\n{why}\n{advice}").replace("\n\n", "\n")
}
