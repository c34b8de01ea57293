//! An action as a message of Block Kit. All that an agent may have written goes in `rich_text` elements, in which Slack
//! looks for no markup, so it cannot mention anybody or dress up a link.

use pawl_core::{Quorum, Raw, State, Tier};
use pawl_engine::Report;
use pawl_text::escape;
use serde_json::{Value, json};

use crate::limits::{SLACK_ARGUMENTS_CHARS_MAX, SLACK_LINE_CHARS_MAX};

pub(super) const APPROVE: &str = "pawl_approve";
pub(super) const DENY: &str = "pawl_deny";

fn shorten(text: &str, chars_max: usize) -> String {
    text.char_indices().nth(chars_max).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

fn line(text: &str) -> String {
    shorten(&escape(text), SLACK_LINE_CHARS_MAX)
}

/// For the one field in which Slack does look for markup.
pub(super) fn plain(text: &str) -> String {
    line(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// One line for each. Names are quoted unless they are plain, so that none can pose as another argument.
fn arguments(report: &Report) -> String {
    let args = report.details.args.as_ref().map(Raw::to_json).unwrap_or_default();
    let each = args.members().iter().map(|(name, value)| {
        let is_plain = !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
        escape(&if is_plain { format!("{name}: {value}") } else { format!("{}: {value}", json!(name)) })
    });
    Vec::from_iter(each).join("\n")
}

/// Why a message is not enough to approve it by: nobody should approve what they were not shown.
pub(super) fn needs_inbox(report: &Report) -> Option<&'static str> {
    let (action, details) = (&report.action, &report.details);
    if details.slots.is_some() {
        Some("It needs values from you, so approve it in the inbox.")
    } else if arguments(report).chars().count() > SLACK_ARGUMENTS_CHARS_MAX
        || details.answers.is_some()
        || (action.opened.binding.by_caller && details.diff.is_some())
    {
        Some("Not all of it is shown here, so approve it in the inbox.")
    } else if action.opened.earlier.is_some() {
        Some("It is like an earlier action, so compare the two and approve it in the inbox.")
    } else {
        action.server_restarted.then_some("Its server has been restarted, so approve it in the inbox.")
    }
}

/// Where it stands, and on whose word.
pub(super) fn status(Report { action, details, .. }: &Report) -> String {
    let mut said = vec![match action.state {
        State::Proposed => "Waiting for approval.".to_owned(),
        State::Unknown => "The outcome is unknown, and somebody must settle it.".to_owned(),
        State::Superseded => "It was edited into another action.".to_owned(),
        state => format!("It is {state}."),
    }];
    said.extend((!action.approvers.is_empty()).then(|| format!("Approved by {}.", action.approvers.join(", "))));
    let decider =
        action.decided_by.as_ref().filter(|by| action.state == State::Denied || !action.approvers.contains(by));
    said.extend(decider.map(|by| format!("Decided by {by}.")));
    if action.state == State::Proposed {
        let missing = action.approvals_missing();
        said.extend((missing > 1 || !action.approvers.is_empty()).then(|| format!("It needs {missing} more.")));
        said.extend(details.quorums.as_ref().map(|quorums| format!("Approvers: {}.", Quorum::describe(quorums))));
    }
    said.join(" ")
}

fn words(text: &str) -> Value {
    json!({ "type": "plain_text", "text": text })
}

fn buttons(report: &Report) -> Vec<Value> {
    let button = |id, label, style| json!({ "type": "button", "action_id": id, "text": words(label), "style": style, "value": report.action.id() });
    let mut approve = button(APPROVE, "Approve", "primary");
    if report.action.opened.tier == Tier::Irreversible {
        approve["confirm"] = json!({
            "title": words("Approve it?"),
            "text": words("This cannot be undone."),
            "confirm": words("Approve"),
            "deny": words("Back"),
        });
    }
    let may_approve = report.action.state == State::Proposed && needs_inbox(report).is_none();
    let deny = report.action.state.is_waiting().then(|| button(DENY, "Deny", "danger"));
    may_approve.then_some(approve).into_iter().chain(deny).collect()
}

/// The body of `chat.postMessage` and `chat.update`, without the channel. `url` is the action's page.
pub(super) fn of(report: &Report, url: &str, has_buttons: bool) -> Value {
    let opened = &report.action.opened;
    let text = |text: String| json!({ "type": "text", "text": text });
    let section = |elements: Vec<Value>| json!({ "type": "rich_text_section", "elements": elements });
    // Slack refuses an empty text, and a tool's `ask` may come to nothing.
    let ask = Some(report.ask()).filter(|ask| !ask.is_empty()).unwrap_or_else(|| opened.tool.clone());
    let question = json!({ "type": "text", "text": line(&ask), "style": { "bold": true } });
    let call = line(&format!("{} calls {} ({}) in the run {}.", opened.caller, opened.tool, opened.tier, opened.run));
    let mut parts = vec![section(vec![question, text(format!("\n{call}"))])];
    let arguments = shorten(&arguments(report), SLACK_ARGUMENTS_CHARS_MAX);
    parts.extend(
        (!arguments.is_empty()).then(|| json!({ "type": "rich_text_preformatted", "elements": [text(arguments)] })),
    );
    let advice = needs_inbox(report).filter(|_| has_buttons && report.action.state == State::Proposed);
    let labels = report.details.labels.as_ref().map(|labels| format!("Labels: {labels}"));
    let lines = labels.into_iter().chain(report.why()).chain([status(report)]).chain(advice.map(str::to_owned));
    let link = json!({ "type": "link", "url": url, "text": "Open in the inbox" });
    parts.push(section(lines.map(|it| text(format!("{}\n", line(&it)))).chain([link]).collect()));
    let mut blocks = vec![json!({ "type": "rich_text", "elements": parts })];
    let buttons = Some(buttons(report)).filter(|buttons| has_buttons && !buttons.is_empty());
    blocks.extend(buttons.map(|buttons| json!({ "type": "actions", "elements": buttons })));
    json!({ "text": plain(&ask), "blocks": blocks, "parse": "none", "link_names": false })
}
