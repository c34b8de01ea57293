//! `drill self-test`: shows that the drill can tell right from wrong.

mod faults;
mod mutants;
pub(crate) mod scene;
pub(crate) mod verdicts;

use serde::Serialize;

use crate::error::Result;
use crate::escape;
use crate::observation::FORMAT_VERSION;
use crate::report::{self, EXIT_INCOMPLETE, EXIT_PASS, EXIT_SUBSET};
use crate::run_folder::{Isolation, Source};
use crate::verdict::{Finding, Verdict, name};

#[derive(Serialize)]
pub(crate) struct SelfTest {
    notices: Vec<String>,
    version: u32,
    verdict: Verdict,
    pub exit_status: u8,
    cases: Vec<Check>,
    masked: Vec<Masked>,
}

#[derive(Serialize)]
struct Check {
    id: String,
    source: Source,
    /// `PASS` if the result is as pinned. Otherwise the drill itself is wrong.
    verdict: Verdict,
    detail: String,
    /// What the evaluator found in the observation under test.
    findings: Vec<Finding>,
}

/// A fault that no case reached.
#[derive(Serialize)]
struct Masked {
    id: String,
    description: String,
    cases_tried: usize,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Verdict,
    Repeat,
    Mutant,
    Guard,
    Fault,
}

impl Check {
    fn new(kind: Kind, id: &str, holds: bool, detail: String) -> Self {
        Self {
            id: format!("{}/{id}", name(kind)),
            source: if matches!(kind, Kind::Guard | Kind::Fault) { Source::Live } else { Source::Synthetic },
            verdict: if holds { Verdict::Pass } else { Verdict::HarnessError },
            detail,
            findings: Vec::new(),
        }
    }

    fn holds(&self) -> bool {
        self.verdict == Verdict::Pass
    }
}

/// With `Isolation::NotRun`, only the fixed observations are judged.
pub(crate) fn run(isolation: &Isolation, jobs: usize, patience: f64) -> Result<SelfTest> {
    let (mut cases, mut masked) = (verdicts::checks()?, Vec::new());
    cases.extend(mutants::checks()?);
    let mut notices = Vec::from_iter(report::isolation_notice(isolation));
    let is_live = *isolation != Isolation::NotRun;
    if is_live {
        let live;
        (live, masked) = faults::checks(*isolation == Isolation::Namespace, jobs, patience)?;
        cases.extend(live);
    } else {
        notices.push("SUBSET: only the synthetic checks were made.".to_owned());
    }
    let (verdict, exit_status) = match cases.iter().all(Check::holds) {
        true => (Verdict::Pass, if is_live { EXIT_PASS } else { EXIT_SUBSET }),
        false => (Verdict::HarnessError, EXIT_INCOMPLETE),
    };
    Ok(SelfTest { notices, version: FORMAT_VERSION, verdict, exit_status, cases, masked })
}

impl SelfTest {
    pub(crate) fn table(&self) -> String {
        let width = self.cases.iter().map(|check| check.id.len()).max().unwrap_or(0);
        let row = |result: &str, source: &str, id: &str, detail: &str| {
            format!("{result:13}  {source:9}  {id:width$}  {detail}")
        };
        let mut lines = self.notices.clone();
        lines.extend(["Self-test of the drill".to_owned(), String::new(), row("RESULT", "SOURCE", "CHECK", "")]);
        for check in &self.cases {
            lines.push(row(&name(check.verdict), &name(check.source), &check.id, &check.detail));
        }
        for Masked { id, cases_tried, .. } in &self.masked {
            let detail = format!("not caught: none of {cases_tried} cases reaches it");
            lines.push(row("masked", "live", &format!("fault/{id}"), &detail));
        }
        let (verdict, held) = (name(self.verdict), self.cases.iter().filter(|check| check.holds()).count());
        let summary =
            format!("{verdict}: {held} of {} checks hold. Masked faults: {}.", self.cases.len(), self.masked.len());
        lines.extend([String::new(), summary]);
        lines.iter().map(|line| escape::plain(line.trim_end()) + "\n").collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pinned_verdicts_hold_and_every_mutant_has_a_witness() {
        let result = run(&Isolation::NotRun, 1, 1.0).unwrap();
        assert_eq!((result.verdict, result.cases.len()), (Verdict::Pass, 6 + 1 + 7), "{}", result.table());
        assert!(result.cases.iter().all(|check| check.source == Source::Synthetic));
    }
}
