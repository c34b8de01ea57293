//! Whose approvals are enough, as a table.

use pawl_core::approvers::Declared;
use pawl_core::{Account, Action, Approver, Approvers, Event, Needs, Quorum, State, Time};

use crate::life::opened;

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}

/// `ledger` is in finance, `both` also in legal, and `plain` in neither. Members of `staff` sign in undeclared.
fn settings() -> Approvers {
    let declared = |name: &str, subject: Option<&str>, groups| Declared {
        name: name.into(),
        is_approver: name != "reader",
        subject: subject.map(String::from),
        groups: words(groups),
    };
    let declared = vec![
        declared("ledger", Some("s1"), "finance"),
        declared("both", Some("s2"), "finance legal"),
        declared("plain", Some("s3"), ""),
        declared("reader", Some("s4"), ""),
        declared("unlinked", None, "finance"),
    ];
    Approvers { declared, groups: words("staff"), was_narrowed: false }
}

/// `NAME`, or `NAME/SUBJECT/GROUP/…` for somebody who has signed in.
fn person(text: &str) -> Approver {
    let mut parts = text.split('/').map(String::from);
    let name = parts.next().unwrap();
    Approver {
        name,
        account: parts.next().map(|subject| Account { subject, groups: parts.collect() }),
        is_declared: false,
    }
}

fn needs(quorums: &[(u8, &str)]) -> Needs {
    let quorums = Vec::from_iter(quorums.iter().map(|(approvals, from)| Quorum {
        approvals: *approvals,
        from: words(from),
        principals: Vec::new(),
    }));
    Needs { approvals: quorums.iter().map(|it| it.approvals).max().unwrap_or(1), quorums }
}

/// The action after each has tried, and a letter for each: counted, already counted, or refused.
fn after(caller: &str, needs: &Needs, people: &str) -> (Action, String) {
    let (approvers, mut action, mut verdicts) = (settings(), opened("a", needs.approvals), String::new());
    action.opened.caller = caller.into();
    for who in people.split(' ').map(person) {
        let verdict = approvers.admit(&who, &action.approvals(), caller, needs);
        verdicts.push(verdict.as_ref().map_or('r', |needed| needed.map_or('a', |_| 'c')));
        if let Ok(Some(needed)) = verdict {
            _ = action.apply(&Event::ApprovalsRaised(needed), Time(1), None);
            action.apply(&approvers.identify(&who, needs).approval(), Time(1), None).unwrap();
        }
    }
    assert_eq!(approvers.corrections(&action, needs), [], "what was admitted holds at the claim");
    (action, verdicts)
}

#[test]
fn each_rule_gets_its_own_number_of_different_people() {
    for (caller, quorums, people, expected) in [
        ("bot", &[][..], "anybody", "c"),
        (
            "bot",
            &[(1, "finance")],
            "plain finance x#1/s9/staff x#1/s9/finance reader/s4/staff/finance ledger",
            "rrrrrc",
        ),
        ("bot", &[(1, "plain")], "ledger x#1/s9/staff/plain plain", "rrc"),
        ("bot", &[(2, "finance")], "ledger ledger old#1/s1/staff/finance unlinked x#1/s9/staff/finance", "caarc"),
        ("bot", &[(2, "finance")], "x#1/s9/staff/finance y#1/s9/staff/finance both", "cac"),
        ("bot", &[(1, "finance"), (1, "legal")], "both", "c"),
        ("bot", &[(1, "finance"), (1, "legal")], "ledger x#1/s9/staff/finance y#2/s8/staff/legal", "crc"),
        ("ledger", &[(1, "finance")], "ledger both", "rc"),
        ("s1#1", &[], "ledger both", "rc"),
        ("ledger", &[], "ledger", "c"),
    ] {
        let (action, verdicts) = after(caller, &needs(quorums), people);
        assert_eq!((verdicts.as_str(), action.state), (expected, State::Approved), "{people}");
    }
}

#[test]
fn an_approved_action_waits_again_when_the_settings_no_longer_bear_it_out() {
    let finance = needs(&[(2, "finance")]);
    let (approved, _) = after("bot", &finance, "ledger x#1/s9/staff/finance");
    let (mut left_group, mut no_role) = (settings(), settings());
    (left_group.declared[0].groups, no_role.groups) = (Vec::new(), Vec::new());
    for (approvers, needs, kept) in [
        (left_group, finance.clone(), "x#1"),
        (no_role, finance.clone(), "ledger"),
        (settings(), needs(&[(2, "finance"), (1, "legal")]), "ledger x#1"),
    ] {
        let mut action = approved.clone();
        approvers.corrections(&approved, &needs).iter().for_each(|event| action.apply(event, Time(2), None).unwrap());
        assert_eq!((action.state, action.approvals_missing(), action.approvers), (State::Proposed, 1, words(kept)));
    }
}
