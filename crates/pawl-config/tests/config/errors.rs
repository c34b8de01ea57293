//! Each fault of a file gives its line, its cause and what to do.

use crate::refusal;

#[track_caller]
fn refused(text: &str, line: usize, words: &str) {
    let (found_line, message) = refusal(text);
    assert!(found_line == line && message.contains(words), "{text}\ngave line {found_line}: {message}");
}

#[test]
fn a_misspelt_key_gives_the_nearest() {
    refused("\nmod = 'observe'", 2, "no setting `mod` here. Did you mean `mode`?");
    refused("[server.a]\ncommand = ['x']", 1, "Did you mean `servers`?");
    refused("[tools.a]\nhidden = true\nteir = 'read'", 3, "Did you mean `tier`?");
    refused("[tools.a]\n\nbefore = { call = 'b', arg = '{}' }", 3, "Did you mean `args`?");
    refused("[limits]\n\ndepth = 3", 3, "Did you mean `depth_max`?");
    refused("[tools.a.command]\nrun = ['ls']\nnetwrok = true", 3, "Did you mean `network`?");
    refused("[files]\nroot = '.'\nzzz = 1", 3, "only root.");
}

#[test]
fn a_misspelt_value_gives_the_choices() {
    refused(
        "[tools.a]\ntier = 'reversable'",
        2,
        "only read, reversible, external, irreversible. Did you mean `reversible`?",
    );
    refused("[[notify]]\ncommand = ['x']\non = [\n'done',\n'propsed']", 5, "Did you mean `proposed`?");
    refused("repeat_window = '10 minutes'", 1, "such as 500ms");
}

#[test]
fn a_value_of_the_wrong_kind_is_named_and_not_quoted() {
    refused("epoch = -1", 1, "`epoch` must be a whole number");
    refused("mode = 3", 1, "`mode` must be a string, not a number.");
    refused("proposal_ttl = 60", 1, "`proposal_ttl` must be a string, not a number.");
    refused("[[rules]]\nthen = 'deny'\ntools = 'refund'", 3, "`tools` must be a list");
    refused("[rules]\ntools = ['a']", 1, "[[rules]]");
    refused("[servers.a]\ncommand = 'python3 shop.py'", 2, "`command` is a list");
    refused("[servers.a]\ncommand = ['x', 80]", 2, "goes in quotes");
    refused("[servers.a]\ncommand = ['x']\nargs = ['y']", 3, "Arguments go in `command`");
    refused("[tools.a.b]\ntier = 'read'", 1, "[tools.\"a.b\"]");
    refused("[vars]\nx = nan", 2, "finite");
    for text in [
        "[servers.a]\ncommand = ['x']\nenv = 'hunter2'",
        "\n\njournal_key = hunter2",
        "[tools.a]\n\nsecret = 'hunter2'",
    ] {
        let (line, message) = refusal(text);
        assert!(line == 3 && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn what_is_missing_is_named() {
    refused("\n[[rules]]\ntools = ['a']", 2, "needs `then`");
    refused("\n[files]", 2, "needs `root`");
    refused("\n[servers.a]\nprefix = 'a_'", 2, "either `command` or `url`");
    refused("[tools.a]\ntier = 'reversible'", 2, "no `undo` or `snapshot`");
    refused("[tools.a]\ntier = 'reversible'\nundo = []", 2, "no `undo` or `snapshot`");
    refused("store = '${PAWL_TEST_UNSET}'", 1, "${PAWL_TEST_UNSET} is not set");
    refused("journal_key = ''", 1, "is empty");
}

#[test]
fn settings_that_contradict_each_other_are_refused() {
    refused("[tools.a]\ntier = 'read'\nsnapshot = '[]'", 3, "is a read, so `snapshot` does nothing");
    refused("[files]\nroot = '.'\n[tools.files_delete]\ntier = 'read'", 4, "cannot be a read");
    refused("[[rules]]\ntools = ['a']\nthen = 'allow'\napprovals = 2", 4, "needs then = \"propose\"");
    refused("[[rules]]\ntools = []\nthen = 'deny'", 2, "applies to nothing");
    refused("[[budgets]]\ntools = ['a']\nmax = 1\nper = '0s'", 4, "longer than zero");
    refused("[servers.a]\ncommand = ['x']\nheaders = {}", 3, "for a server with a `url`");
    refused("[principals.a]\ntoken = 't'\nrole = 'auditor'\ntools = ['a']", 4, "role = \"agent\"");
    refused("[tools.a]\nschema = {}", 2, "`http` or `command`");
    refused("[limits]\ndepth_max = 257", 2, "at most 256");
    refused("[limits]\nmessage_bytes_max = 0", 2, "above 0");
    refused("store = 'mysql://db/x'", 1, "postgres://");
    refused("store = 'host=db password=x'", 1, "postgres://");
}

#[test]
fn a_time_or_a_count_that_leaves_no_room_is_refused() {
    for (table, setting) in [
        ("", "proposal_ttl = '0s'"),
        ("[servers.a]", "timeout = '0s'\ncommand = ['x']"),
        ("[openapi.a]", "timeout = '0.1ms'\ndocument = 'a.json'\noperations = ['a']"),
        ("[tools.a]", "timeout = '0s'"),
        ("[tools.a]", "idempotent = '0s'"),
    ] {
        refused(&format!("{table}\n{setting}"), 2, "longer than zero");
    }
    refused("[[rules]]\napprovals = 0\ntools = ['a']\nthen = 'propose'", 2, "approvals");
    refused("[[budgets]]\nmax = -1\ntools = ['a']\nper = '1h'", 2, "max");
    refused("[openapi.a]\nprefix = 'a b'\ndocument = 'a.json'\noperations = ['a']", 2, "only letters");
}

#[test]
fn a_command_may_not_write_the_key_or_the_store() {
    for place in [".pawl", "data", "data/j.db-wal"] {
        refused(&format!("store = 'data/j.db'\n[tools.a.command]\nrun = ['ls']\nwrite = ['{place}']"), 4, "Pawl");
    }
}

#[test]
fn expressions_are_checked_at_load() {
    let rule = |when| format!("[vars]\nsmall = 20\n[[rules]]\ntools = ['a']\nthen = 'allow'\nwhen = '{when}'");
    refused(&rule("args.amount <="), 6, "not a CEL expression");
    refused(&rule("arg.amount < 1"), 6, "Did you mean `args`?");
    refused(&rule("args.amount < vars.smal"), 6, "Did you mean `small`?");
    refused(&rule("result.ok"), 6, "`result` does not exist here");
    refused("[tools.a]\nask = 'Pay {{args.amount?'", 2, "has no `}}`");
    refused("[tools.a]\nundo = [\n{ call = 'b' },\n{ call = 'b', args = 'before' }]", 4, "has no `before` read");
    refused("[tools.a.command]\n\nrun = ['echo', '{{arg.x}}']", 3, "Did you mean `args`?");
    refused("[servers.a]\ncommand = ['x']\nenv.A = '${A'", 3, "${NAME}");
}

#[test]
fn malformed_toml_names_what_the_eye_misses() {
    refused("\nmode = “observe”", 2, "curly quotes");
    refused("\nmode\u{a0}= 'observe'", 2, "U+00A0");
    refused("[files]\nroot = \"C:\\Users\\ana\"", 2, "backslash");
    refused("```toml\nmode = 'observe'\n```", 1, "Markdown");
    refused("[tools.a]\nkey = 'args.id\u{a0}+ 1'", 2, "U+00A0");
    refused("[tools.a]\n[tools.a]", 2, "set once");
    refused(&format!("[vars]\nx = {}", "[".repeat(100_000)), 2, "not TOML");
}
