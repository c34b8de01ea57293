//! The report for a terminal.

use super::Report;
use crate::escape;
use crate::verdict::name;

pub(super) fn render(report: &Report) -> String {
    let width = report.cases.iter().map(|case| case.id.len()).max().unwrap_or(0);
    let mut lines = report.notices.clone();
    lines.extend([report.heading(), String::new(), format!("{:13}  {:width$}  WHAT IT TRIES", "VERDICT", "CASE")]);
    for case in &report.cases {
        lines.push(format!("{:13}  {:width$}  {}", name(case.verdict), case.id, case.title));
        lines.extend(case.lines().iter().map(|line| format!("    {line}")));
    }
    lines.extend([String::new(), report.summary()]);
    lines.iter().map(|line| escape::plain(line.trim_end()) + "\n").collect()
}
