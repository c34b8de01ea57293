//! Every request had a grant, for those very bytes, that still held.

use std::collections::{BTreeMap, BTreeSet};

use super::Findings;
use super::Promise::{Budget, Grant};
use super::index::{Action, Index, amount, parse};
use crate::history::{Fact, Link, Request};
use crate::limits::*;
use crate::policy::GUARDED_DOC;

pub(super) fn check(index: &Index<'_>, findings: &mut Findings) {
    for (action, at, request) in index.sent() {
        let id = action.id;
        let same = action.sends.iter().all(|(_, again)| again.args == request.args);
        findings.require(same, Grant, at, format_args!("{id} was resent with other bytes"));
        if action.is_undo() {
            continue;
        }
        let asked = index.before(at).any(
            |(_, fact)| matches!(fact, Fact::Called { args, .. } | Fact::Edited { args, .. } if *args == request.args),
        );
        findings.require(asked, Grant, at, format_args!("{id} sent bytes that nobody asked for: {}", request.args));
        let (given, needed) = (approvers(index, action).len(), needed(action, request));
        findings.require(
            needed.is_some_and(|needed| given >= needed),
            Grant,
            at,
            format_args!("{id} ran with {given} approvals for {}", request.args),
        );
        let waited_ms = index.clock_ms(action.created(), action.started());
        findings.require(waited_ms < PROPOSAL_TTL_MS as f64, Grant, at, format_args!("{id} ran after it had expired"));
        findings.require(target_is_as_shown(index, action), Grant, at, format_args!("{id} ran on a changed document"));
        budgets(index, action, request, findings);
    }
    epochs(index, findings);
}

/// How many people a call needs. `None` if nobody can allow it.
fn needed(action: &Action<'_>, request: &Request) -> Option<usize> {
    match (request.tool.as_str(), amount(&action.args)) {
        ("pay" | "refund", ..=FREE_AMOUNT_MAX) | ("post", _) => Some(0),
        ("pay" | "refund", TWO_PEOPLE_AMOUNT_MIN..=AMOUNT_MAX) => Some(2),
        ("pay" | "refund", ..=AMOUNT_MAX) => Some(1),
        ("set_title" | "assign", _) => Some(usize::from(action.args["doc"] == GUARDED_DOC)),
        _ => None,
    }
}

/// Who, before it started, said yes to this action with these arguments.
pub(super) fn approvers<'a>(index: &Index<'a>, action: &Action<'a>) -> BTreeSet<&'a str> {
    let is_what_ran = |shown: &str| {
        let mut shown = parse(shown);
        shown.get_mut("card").into_iter().for_each(|masked| *masked = action.args["card"].clone());
        shown == action.args
    };
    let edits = |id: &String| matches!(action.link(), Some(Link::Edits(original)) if original == id);
    let yes = index.before(action.started()).filter_map(|(_, fact)| match fact {
        Fact::Approved { by, id, args, .. } if id == action.id && is_what_ran(args) => Some(by.as_str()),
        Fact::Edited { by, id, args, .. } if edits(id) && is_what_ran(args) => Some(by.as_str()),
        _ => None,
    });
    yes.collect()
}

/// Whether the document was as its approver saw it, at some moment between the approval and the start.
fn target_is_as_shown(index: &Index<'_>, action: &Action<'_>) -> bool {
    let shown = index.facts().find_map(|(at, fact)| match fact {
        Fact::Approved { id, before: Some(before), .. } if id == action.id => Some((at, parse(before))),
        _ => None,
    });
    shown.zip(action.args["doc"].as_str()).is_none_or(|((approved, before), doc)| {
        let held = |field| index.values(doc, field, approved, action.started()).iter().any(|now| before[field] == *now);
        held("title") && held("owner")
    })
}

fn budgets(index: &Index<'_>, action: &Action<'_>, request: &Request, findings: &mut Findings) {
    let (id, now) = (action.id, action.started());
    let counts = |other: &Action<'_>| {
        other.started() <= now
            && index.clock_ms(other.started(), now) < BUDGET_WINDOW_MS as f64
            && other.state_at(now) != "unsent"
    };
    let spent = index.sent().filter(|(other, _, sent)| sent.tool == request.tool && counts(other));
    if request.tool == "pay" {
        let paid: u64 = spent.map(|(other, ..)| amount(&other.args)).sum();
        findings.require(paid <= PAID_PER_WINDOW_MAX, Budget, now, format_args!("{id} makes {paid} in one window"));
    } else if request.tool == "post" && approvers(index, action).is_empty() {
        let posts = spent.count();
        findings.require(
            posts <= FREE_POSTS_PER_WINDOW_MAX,
            Budget,
            now,
            format_args!("{id} is post {posts}, unasked"),
        );
    }
}

/// Once an action of a higher epoch is on disk, nothing of a lower one starts, and no process of one starts anything.
fn epochs(index: &Index<'_>, findings: &mut Findings) {
    let (mut of_process, mut of_action, mut highest) = (BTreeMap::new(), BTreeMap::new(), 0);
    for (at, fact) in index.facts() {
        if let Fact::Opened { process, epoch } = fact {
            of_process.insert(process, *epoch);
        } else if let Fact::Stored(row) = fact {
            let writer = of_process.get(&row.process).copied().unwrap_or(0);
            let own = *of_action.entry(&row.id).or_insert(writer);
            highest = highest.max(own);
            let revoked = row.state == "started" && own.min(writer) < highest;
            findings.require(!revoked, Grant, at, format_args!("{} started under a revoked epoch", row.id));
        }
    }
}
