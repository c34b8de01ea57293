//! Keeps `docs/reference/limits.md` true: each row gives its constant's value, and has a trial.

use std::time::Duration;

use pawl_limits::{
    actors, agent, audit, coding, config, context, drill, engine, guard, mcp, program, route, shell, tools, units, web,
};

const SHELL_TRIAL: &str = "crates/pawl-shell/tests/judging::what_passes_a_limit_waits";

/// As the page spells it: `1,024`.
fn count(value: impl ToString) -> String {
    let digits = value.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// In the largest unit that divides it.
fn size(bytes: impl TryInto<u64>) -> String {
    let bytes = bytes.try_into().ok().unwrap();
    let unit = [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(|(bits, _)| bytes.is_multiple_of(1 << bits));
    unit.map_or(format!("{} bytes", count(bytes)), |(bits, unit)| format!("{} {unit}", bytes >> bits))
}

fn time(length: Duration) -> String {
    format!("{} s", length.as_secs())
}

/// The start of a row's first cell, its trial, and the figures in its second cell.
///
/// A trial is a test here, or `PATH::NAME` for a test elsewhere.
#[rustfmt::skip]
fn rows() -> Vec<(&'static str, &'static str, Vec<String>)> {
    vec![
        ("`message_bytes_max`", "calls::size", vec![size(engine::MESSAGE_BYTES_DEFAULT)]),
        ("`depth_max`", "calls::depth", vec![count(engine::DEPTH_DEFAULT), count(engine::DEPTH_CEILING)]),
        ("`snapshot_bytes_max`", "tools::snapshot", vec![size(engine::SNAPSHOT_BYTES_DEFAULT)]),
        ("`snapshot_entries_max`", "tools::snapshot", vec![count(engine::SNAPSHOT_ENTRIES_DEFAULT)]),
        ("`snapshot_total_bytes_max`", "crates/pawl-engine/src/retention::the_oldest_go_first_past_the_total",
            vec![size(engine::SNAPSHOT_TOTAL_BYTES_DEFAULT)]),
        ("`snapshot_days_max`", "crates/pawl-engine/src/retention::none_goes_within_a_week_or_while_it_is_needed",
            vec![count(engine::SNAPSHOT_DAYS_DEFAULT)]),

        ("Values in the arguments", "calls::values", vec![count(engine::ARGUMENT_VALUES_MAX)]),
        ("Values in `secret` fields", "calls::secrets", vec![count(engine::SECRET_VALUES_MAX)]),
        ("JSON in a string", "calls::texts_within_texts", vec![count(engine::MASKED_TEXTS_NESTED_MAX)]),
        ("A key, or the name", "calls::names", vec![size(engine::NAME_BYTES_MAX)]),
        ("Labels of one call", "calls::labels", vec![count(engine::LABELS_MAX), size(engine::NAME_BYTES_MAX)]),
        ("Calls that a `before`", "calls::each", vec![count(engine::EACH_READS_MAX)]),
        ("Steps of a plan", "calls::plan", vec![count(engine::PLAN_STEPS_MAX)]),
        ("Versions of one proposal", "calls::edits", vec![count(engine::EDITS_IN_A_ROW_MAX)]),
        ("Refusals that are kept", "tests/web/story::a_looping_agent_pushes_out_only_its_own_refusals", vec![
            count(audit::REFUSALS_PER_CALLER_MAX), size(audit::REFUSAL_BYTES_MAX),
        ]),
        ("A length of time", "calls::length_of_time", vec![count((engine::SPAN_MS_MAX / 31_557_600e3) as u64)]),

        ("An expression's text", "expressions::length", vec![size(engine::EXPRESSION_BYTES_MAX)]),
        ("Its depth", "expressions::depth", vec![count(engine::EXPRESSION_DEPTH_MAX)]),
        ("Loops within loops", "expressions::loops", vec![count(engine::EXPRESSION_LOOPS_NESTED_MAX)]),
        ("Steps of one evaluation", "expressions::steps", vec![count(engine::EXPRESSION_STEPS_MAX)]),
        ("Values that it builds", "expressions::values_built", vec![size(engine::EXPRESSION_BUILT_BYTES_MAX)]),
        ("The text for `sql_only_reads`", "crates/pawl-core/tests/core/texts::long_and_deep_sql_is_answered",
            vec![size(engine::SQL_BYTES_MAX)]),
        ("Digits of a number", "expressions::digits", vec![count(engine::NUMBER_DIGITS_MAX)]),
        ("Schemas that lead", "expressions::schema_links", vec![count(engine::SCHEMA_LINKS_MAX)]),
        ("Backtracking", "expressions::backtracking", vec![count(engine::PATTERN_BACKTRACKS_MAX)]),

        ("A request's id", "gateway::id", vec![size(mcp::ID_BYTES_MAX)]),
        ("Members of `params`", "gateway::members", vec![count(mcp::MEMBERS_MAX)]),
        ("Messages in a batch", "gateway::batch", vec![count(mcp::BATCH_MESSAGES_MAX)]),
        ("Requests in flight", "gateway::in_flight", vec![
            count(mcp::REQUESTS_MAX), size(mcp::PLACE_BYTES), count(mcp::REQUESTS_MAX / mcp::BODIES_MAX),
        ]),
        ("Sessions", "tests/mcp/http_clients::sessions_are_bounded_and_ending_one_makes_room", vec![
            count(mcp::SESSIONS_MAX), time(mcp::SESSION_IDLE_MIN),
        ]),
        ("Subscriptions", "gateway::subscriptions", vec![count(mcp::SUBSCRIPTIONS_MAX)]),
        ("Messages that wait", "gateway::slow_client", vec![size(mcp::QUEUE_BYTES_MAX)]),
        ("A server's requests", "gateway::asks", vec![count(mcp::ASKS_MAX)]),
        ("Requests that a server", "gateway::unanswered", vec![count(mcp::UNANSWERED_MAX)]),
        ("Pages of one list", "gateway::pages", vec![count(mcp::PAGES_MAX)]),
        ("Rounds of `input_required`", "gateway::input_rounds", vec![count(mcp::INPUT_ROUNDS_MAX)]),
        ("Values that a change asks", "tests/mcp/input::what_is_denied_or_cannot_be_answered_is_not_sent_again", vec![
            count(mcp::INPUT_SLOTS_MAX),
        ]),
        ("Cookies", "tests/mcp/hosted::every_request_carries_the_latest_cookies", vec![count(mcp::COOKIES_MAX)]),
        ("OAuth metadata", "tests/mcp/hosted::oauth_metadata_is_bounded", vec![size(mcp::OAUTH_BYTES_MAX)]),
        ("Notes of reads", "gateway::notes_of_reads", vec![count(engine::READ_NOTES_QUEUED_MAX)]),

        ("Connections", "serve::connections", vec![count(web::CONNECTIONS_MAX)]),
        ("A request's first line", "serve::head", vec![size(web::HEAD_BYTES_MAX)]),
        ("The wait for them",
            "crates/pawl-web/src/connections::a_head_that_never_ends_loses_its_connection_and_a_slow_answer_does_not",
            vec![time(web::HEAD_WAIT)]),
        ("Bodies of REST", "serve::bodies", vec![count(web::BODIES_HELD_MAX)]),
        ("Bodies that are arriving", "serve::bodies_that_arrive_slowly", vec![count(mcp::BODIES_MAX)]),
        ("Wrong tokens", "serve::guesses", vec![
            count(web::GUESSES_MAX), time(web::GUESS_WINDOW), size(web::LONG_TOKEN_BYTES_MIN),
        ]),
        ("A denial's `why`", "serve::words", vec![size(web::WORDS_BYTES_MAX)]),
        ("Items of a page", "serve::page", vec![count(web::PAGE_ITEMS_MAX), count(web::PAGE_ITEMS_DEFAULT)]),
        ("Series of one metric", "serve::series", vec![count(web::SERIES_MAX)]),
        ("Spans", "crates/pawl-web/src/telemetry/exporter::a_full_queue_drops_spans", vec![count(web::SPANS_QUEUED_MAX)]),
        ("A JWT's `sub`", "crates/pawl-web/src/sso/claims::a_name_that_is_too_long_is_not_taken",
            vec![size(web::SUBJECT_BYTES_MAX), size(web::LABEL_BYTES_MAX)]),
        ("A request from Slack", "tests/web/slack::a_request_is_bounded_in_size_and_age",
            vec![size(web::SLACK_BODY_BYTES_MAX), time(web::SLACK_SKEW_MAX)]),
        ("Arguments in a Slack", "tests/web/slack::only_arguments_that_fit_can_be_approved",
            vec![count(web::SLACK_ARGUMENTS_CHARS_MAX)]),

        ("A tool's declaration", "programs::declaration", vec![size(program::DECLARATION_BYTES_MAX)]),
        ("Functions of one program", "programs::functions", vec![count(program::TOOLS_MAX)]),
        ("Tools that the journal", "programs::remembered_tools", vec![count(program::TOOLS_REMEMBERED_MAX)]),
        ("Its unanswered requests", "programs::unanswered_requests", vec![
            count(program::LONGEST_MESSAGES_HELD_MAX), size(program::HELD_BYTES_MIN), size(program::REQUEST_BYTES_MIN),
        ]),
        ("Programs that are connected", "serve::programs", vec![count(program::CONNECTIONS_MAX)]),
        ("Silence", "crates/pawl-program/src/heartbeat::each_byte_puts_off_the_end_and_a_silence_brings_it", vec![
            time(program::SILENCE_WAIT),
        ]),

        ("A file that is read", "tools::what_a_tool_reads", vec![]),
        ("A file tool's path", "tools::path", vec![size(tools::PATH_BYTES_MAX)]),
        ("Links on the way", "tools::links", vec![count(engine::LINK_HOPS_MAX)]),
        ("Entries of a folder", "tools::listing", vec![count(tools::LIST_ENTRIES_MAX)]),
        ("Either text of a diff", "tools::diff", vec![size(engine::DIFF_INPUT_BYTES_MAX)]),
        ("The diff", "tools::diff", vec![size(engine::DIFF_BYTES_MAX)]),
        ("All diffs of one action", "tools::diffs_of_an_action", vec![size(engine::ACTION_DIFF_BYTES_MAX)]),
        ("Spellings of one path", "tools::spellings", vec![count(engine::SPELLINGS_MAX)]),
        ("Each output", "tools::output", vec![size(tools::OUTPUT_BYTES_MAX)]),
        ("A URL", "tools::url", vec![size(tools::URL_BYTES_MAX)]),
        ("A name in a query", "tools::url", vec![size(tools::FIELD_NAME_BYTES_MAX)]),
        ("Redirects", "tools::redirects", vec![count(tools::REDIRECTS_MAX)]),
        ("The body of an HTTP error", "tools::error_body", vec![size(tools::ERROR_BODY_BYTES_MAX)]),
        ("What `context_pack`", "tools::pack", vec![
            size(tools::PACK_BYTES_MAX), count(tools::PACK_DEPTH_MAX), count(tools::PACK_NODES_MAX),
        ]),

        ("A task, or a message", "agents::message", vec![size(agent::TASK_BYTES_MAX.min(units::MESSAGE_BYTES_MAX))]),
        ("An agent's id", "agents::names", vec![size(agent::ID_BYTES_MAX)]),
        ("The name of an agent's run", "agents::names", vec![size(agent::RUN_NAME_BYTES_MAX)]),
        ("Calls in one reply", "agents::calls_in_a_reply", vec![count(agent::CALLS_PER_REPLY_MAX)]),
        ("One answer of a model's provider", "agents::answer", vec![size(agent::provider::REPLY_BYTES_MAX)]),
        ("What a model sees", "agents::result", vec![size(agent::RESULT_BYTES_MAX)]),
        ("A worker's `--concurrency`", "agents::worker", vec![count(actors::CONCURRENCY_RANGE.end())]),
        ("A schedule's `cron`", "agents::worker", vec![size(actors::CRON_BYTES_MAX)]),
        ("Ticks", "crates/pawl-actors/src/schedule/tests::a_long_outage_makes_up_for_the_latest_ticks_only", vec![
            count(actors::MISSED_TICKS_MAX),
        ]),

        ("A command's text", SHELL_TRIAL, vec![size(shell::COMMAND_BYTES_MAX)]),
        ("Levels of groups", SHELL_TRIAL, vec![count(shell::DEPTH_MAX)]),
        ("Statements", SHELL_TRIAL, vec![count(shell::STEPS_MAX)]),
        ("Words that one word", SHELL_TRIAL, vec![count(shell::WORDS_MAX)]),
        ("Text that variables", SHELL_TRIAL, vec![size(shell::EXPANDED_BYTES_MAX)]),

        ("A hook's payload", "tests/coding/failures::a_payload_that_cannot_be_read_stops_the_call", vec![size(coding::PAYLOAD_BYTES_MAX)]),
        ("A hook's time", "tests/coding/failures::a_hook_that_is_stuck_answers_by_itself", vec![time(coding::HOOK_TIME_MAX)]),
        ("One file in a project", "tests/coding/undo::a_command_waits_only_if_it_could_destroy_a_file_that_is_too_large_to_save",
            vec![size(engine::SNAPSHOT_BYTES_DEFAULT / coding::FILE_SHARE_OF_SNAPSHOT)]),
        ("Calls that may still", "tests/coding/overlap::the_oldest_unreported_calls_are_forgotten_and_can_still_be_undone",
            vec![count(coding::OPEN_CALLS_MAX)]),
        ("Hooks that a guard", "tests/guard/hooks::more_hooks_than_are_served_at_once_are_all_answered",
            vec![count(guard::HOOKS_AT_ONCE_MAX)]),
        ("A process that outlives", "tests/guard/processes::what_the_command_leaves_running_is_ended_before_the_last_snapshot",
            vec![format!("{} ms", guard::LEFTOVER_WAIT.as_millis()), time(guard::LEFTOVER_SIGNAL_WAIT)]),

        ("`pawl.toml`", "files::settings", vec![size(config::SETTINGS_BYTES_MAX)]),
        ("`pawl.lock`", "files::lock", vec![size(config::DATA_BYTES_MAX)]),
        ("An OpenAPI document", "files::openapi", vec![size(tools::DOCUMENT_BYTES_MAX)]),
        ("What its YAML aliases", "files::aliases", vec![size(tools::YAML_COPIED_BYTES_MAX)]),
        ("`$ref`s in a row", "files::references", vec![count(tools::REF_HOPS_MAX)]),
        ("One action in evidence", "tests/web/evidence::only_its_parts_are_bounded_and_not_the_file", vec![
            size(audit::EVIDENCE_PART_BYTES_MAX),
        ]),
        ("`checks.toml`", "files::checks", vec![size(route::FILE_BYTES_MAX)]),
        ("A file of a drill's run", "files::drill", vec![size(drill::FILE_BYTES_MAX)]),
        ("A question", "files::context", vec![size(context::QUESTION_BYTES_MAX)]),
        ("A source file", "files::context", vec![size(context::FILE_BYTES_MAX)]),
        ("`context --depth`", "files::context", vec![count(context::DEPTH_MAX)]),
        ("What `context --symbol`", "crates/pawl-context/tests/packs/symbol::a_common_name_is_searched_up_to_a_limit_that_grows_with_the_node_limit",
            vec![size(context::SYMBOL_PARSE_BYTES), count(context::NODES_DEFAULT)]),
        ("Each command of git's", "crates/pawl-context/src/diff/git::git_is_ended_if_it_waits_for_ever",
            vec![time(Duration::from_secs(context::GIT_WAIT_S))]),
        ("A manifest", "files::context", vec![size(context::MANIFEST_BYTES_MAX)]),

        ("A new `journal_key`", "tests/operations/keys::a_key_from_the_environment_is_rotated_to_the_one_that_is_named",
            vec![size(audit::NEW_KEY_BYTES_MIN)]),
        ("A rotation's wait", "tests/operations/keys::a_change_that_does_not_end_leaves_the_key_as_it_is",
            vec![time(audit::ROTATION_WAIT)]),
        ("The text to erase", "tests/operations/erasing::a_text_that_is_too_short_or_too_long_is_refused_and_one_can_be_piped",
            vec![count(audit::ERASED_TEXT_BYTES.start()), format!("{} bytes", count(audit::ERASED_TEXT_BYTES.end()))]),
        ("Levels of escapes", "crates/pawl-engine/src/audit/erase/needle::escapes_are_taken_off_only_so_often",
            vec![count(audit::ESCAPES_MAX)]),
    ]
}

fn read(path: &str) -> String {
    std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The numbers in a cell, each with its unit if it has one.
fn figures(cell: &str) -> Vec<String> {
    let words: Vec<_> = cell.split(' ').map(|word| word.trim_end_matches([',', ';', '.'])).chain([""]).collect();
    let numbers = words.windows(2).filter(|pair| pair[0].starts_with(|first: char| first.is_ascii_digit()));
    let has_unit = |pair: &[&str]| ["bytes", "KiB", "MiB", "GiB", "ms", "s"].contains(&pair[1]);
    numbers.map(|pair| if has_unit(pair) { pair.join(" ") } else { pair[0].to_owned() }).collect()
}

#[test]
fn every_row_of_the_page_is_true_and_has_a_trial() {
    let page = read("docs/reference/limits.md");
    let lines: Vec<_> = page.lines().chain([""]).collect();
    // A table's head stands above its rule.
    let bodies = lines.windows(2).filter(|pair| pair[0].starts_with("| ") && !pair[1].starts_with("|-"));
    let mut rows = rows().into_iter();
    for cells in bodies.map(|pair| Vec::from_iter(pair[0][2..].split(" | "))) {
        let row = rows.next().filter(|(start, ..)| cells[0].starts_with(start));
        let (_, trial, wanted) = row.unwrap_or_else(|| panic!("{:?} is not next in `rows`, with its trial", cells[0]));
        assert_eq!(figures(cells[1]), wanted, "{}", cells[0]);
        let (file, name) = trial.split_once("::").unwrap();
        let source = read(&if file.contains('/') { format!("{file}.rs") } else { format!("tests/limits/{file}.rs") });
        let above = source
            .split_once(&format!("fn {name}()"))
            .and_then(|(above, _)| above.lines().rfind(|it| it.contains('#')));
        assert!(above.is_some_and(|line| line.contains("test")), "there is no test {trial}");
    }
    assert_eq!(rows.next().map(|(start, ..)| start), None, "it is not on the page");
}
