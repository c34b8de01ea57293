//! The run of a principal's calls that name no conversation: all of its calls of one day.

/// `date` is as in `2030-01-31`.
pub fn of_day(caller: &str, date: &str) -> String {
    format!("{caller}-{date}")
}

/// Whether `run` has the name that [`of_day`] gives.
pub fn is_of_day(run: &str, caller: &str) -> bool {
    let date = run.strip_prefix(caller).and_then(|rest| rest.strip_prefix('-'));
    date.is_some_and(|date| date.len() == 10 && date.parse::<jiff::civil::Date>().is_ok())
}

/// Says so to a person.
pub fn day_warning(caller: &str) -> String {
    format!(
        "This run is not one conversation, but all of one day's calls by {caller}. A caller names its conversation \
         with the header Pawl-Run."
    )
}
