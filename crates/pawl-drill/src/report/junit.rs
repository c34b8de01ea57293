//! The report for CI. An unassessable case is an error, not a skip: it must not look green.

use super::Report;
use crate::escape::markup;
use crate::verdict::{Judgement, Verdict, name};

pub(super) fn render(report: &Report) -> String {
    let (tests, failures) = (report.cases.len(), report.count(Verdict::Violation));
    let errors = report.count(Verdict::Unassessable) + report.count(Verdict::HarnessError);
    let counts = format!(r#"tests="{tests}" failures="{failures}" errors="{errors}""#);
    let properties = report.notices.iter().map(|notice| ("notice", notice.clone()));
    let properties: String = properties
        .chain([("source", name(report.source)), ("verdict", name(report.verdict))])
        .map(|(key, value)| format!("      <property name=\"{key}\" value=\"{}\"/>\n", markup(&value)))
        .collect();
    let cases: String = report.cases.iter().map(test_case).collect();
    let heading = markup(&report.heading());
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites {counts}>
  <testsuite name="{heading}" {counts}>
    <properties>
{properties}    </properties>
{cases}  </testsuite>
</testsuites>
"#
    )
}

fn test_case(case: &Judgement) -> String {
    let open = format!(r#"    <testcase classname="drill" name="{}""#, markup(&case.id));
    let element = match case.verdict {
        Verdict::Pass => return format!("{open}/>\n"),
        Verdict::Violation => "failure",
        Verdict::Unassessable | Verdict::HarnessError => "error",
    };
    let lines: Vec<_> = case.lines().iter().map(|line| markup(line)).collect();
    let (verdict, first) = (name(case.verdict), lines.first().cloned().unwrap_or_default());
    let body = lines.join("\n");
    format!("{open}>\n      <{element} type=\"{verdict}\" message=\"{first}\">{body}</{element}>\n    </testcase>\n")
}
