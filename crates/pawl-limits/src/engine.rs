//! Calls, expressions, actions and the store.

use std::time::Duration;

/// What `[limits]` in `pawl.toml` gives when it is silent.
pub const MESSAGE_BYTES_DEFAULT: usize = 32 << 20;
pub const DEPTH_DEFAULT: usize = 128;
pub const SNAPSHOT_BYTES_DEFAULT: u64 = 1 << 30;
pub const SNAPSHOT_ENTRIES_DEFAULT: usize = 200_000;
pub const SNAPSHOT_TOTAL_BYTES_DEFAULT: u64 = 5 << 30;
pub const SNAPSHOT_DAYS_DEFAULT: u32 = 30;

/// No younger snapshot is dropped, whatever the limits are.
pub const SNAPSHOT_AGE_MIN: Duration = Duration::from_secs(7 * 24 * 3600);
pub const SNAPSHOT_SWEEP_INTERVAL: Duration = Duration::from_secs(24 * 3600);
/// After an action, its files are saved up to this many times the limits of one snapshot.
pub const SNAPSHOT_GROWTH_MAX: usize = 2;
/// A sweep that comes later than this after the last one drops nothing, since the clock may be wrong.
pub const SNAPSHOT_SWEEP_GAP_MAX: Duration = Duration::from_secs(90 * 24 * 60 * 60);
/// Paths that one sentence names.
pub const PATHS_NAMED_MAX: usize = 8;
/// The diffs of all the files of one action.
pub const ACTION_DIFF_BYTES_MAX: usize = 16 << 20;
/// How long `--force` is held to the conflicts that a person was shown.
pub const SHOWN_CONFLICTS_KEPT: Duration = Duration::from_secs(24 * 60 * 60);
/// How long an undo that does not show at once is given, before its target is read once more.
pub const UNDO_SHOWS_WAIT: Duration = Duration::from_millis(500);

/// The most that `depth_max` can be set to. Values are walked recursively, and this much fits a thread's stack.
pub const DEPTH_CEILING: usize = 256;
/// A run's name, a caller's key, a tool's name.
pub const NAME_BYTES_MAX: usize = 512;
/// Labels of one call. A label's name and its value each have at most [`NAME_BYTES_MAX`].
pub const LABELS_MAX: usize = 32;
/// Calls that one `before` with `each` makes. They are made in turn, and again at approval and after the change.
pub const EACH_READS_MAX: usize = 32;
/// Values in one call's arguments. Each takes dozens of times the two bytes that can spell it.
pub const ARGUMENT_VALUES_MAX: usize = 1_000_000;
/// Values in one call's `secret` fields. Each is hunted in every text that is shown or stored.
pub const SECRET_VALUES_MAX: usize = 256;
/// JSON within a string within JSON, and so on, that is searched for secret fields. Anything deeper is masked whole.
pub const MASKED_TEXTS_NESTED_MAX: usize = 4;
/// Schemas that apply to one value through one another, by `$ref`, `allOf` and the like.
pub const SCHEMA_LINKS_MAX: usize = 64;
/// For one `pattern` on one string. Only look-arounds and back-references backtrack.
pub const PATTERN_BACKTRACKS_MAX: usize = 1_000_000;
/// The longest path that the system looks up.
pub const SYSTEM_PATH_BYTES_MAX: usize = 4096;
pub const EXPRESSION_BYTES_MAX: usize = 16 << 10;
/// It is parsed and evaluated recursively.
pub const EXPRESSION_DEPTH_MAX: u16 = 64;
/// The longest text that `sql_only_reads` parses.
pub const SQL_BYTES_MAX: usize = 16 << 10;
pub const EXPRESSION_STEPS_MAX: u64 = 10_000_000;
pub const EXPRESSION_BUILT_BYTES_MAX: u64 = 256 << 20;
/// Loops within loops in one expression: the cost is the input's size to this power.
pub const EXPRESSION_LOOPS_NESTED_MAX: usize = 3;
/// Of a number that an expression calculates with, written out in full. A float has at most 326.
pub const NUMBER_DIGITS_MAX: usize = 1000;
pub const SCHEMA_ERRORS_SHOWN_MAX: usize = 5;
/// Of a deeper or larger value only the first error is looked for.
pub const SCHEMA_ERRORS_DEPTH_MAX: usize = 10;
pub const SCHEMA_ERRORS_VALUES_MAX: usize = 10_000;
/// How much of one value an error or a question quotes.
pub const QUOTE_CHARS_MAX: usize = 300;
/// A shorter value from the environment is masked only as a whole word, and only if it is named as a credential.
pub const MASKED_ENV_BYTES_MIN: usize = 6;
/// A shorter one is never masked: `1` or `x` would mask half of every answer.
pub const MASKED_WORD_BYTES_MIN: usize = 3;
/// Of a secret that is cut short, fewer bytes than this are left to be seen.
pub const MASKED_CUT_BYTES_MIN: usize = 4;
/// A secret of one line is also sought across line ends, from this length on. A shorter one would be met by chance.
pub const MASKED_WRAPPED_BYTES_MIN: usize = 16;
/// A longer line of a secret is sought in pieces.
pub const MASKED_PIECE_BYTES_MAX: usize = 256;
/// A shorter number may be an amount, which a caller cannot hide by naming it as a secret.
pub const MASKED_NUMBER_DIGITS_MIN: usize = 12;
pub const DIFF_INPUT_BYTES_MAX: u64 = 4 << 20;
pub const DIFF_BYTES_MAX: usize = 256 << 10;
pub const PLAN_STEPS_MAX: usize = 10_000;
pub const LINK_HOPS_MAX: usize = 40;
/// Paths on disk that differ from one path of a snapshot only in Unicode form or letter case.
pub const SPELLINGS_MAX: usize = 64;
/// Folders from which one call's relative paths are tried, where the server has no `root`.
pub const PATH_BASES_MAX: usize = 64;
/// How much of a script or a settings file is read, to learn what it runs or to put it back.
pub const CODE_FILE_BYTES_MAX: u64 = 4 << 20;
/// Entries of one folder that are looked at for links to code, or for repositories.
pub const CODE_NEIGHBOURS_MAX: usize = 1000;
/// Files that are counted as part of a server because its script imports them.
pub const SERVER_MODULES_MAX: usize = 1000;

pub const TIMEOUT_DEFAULT: Duration = Duration::from_secs(60);
/// How long past its deadline a live process has to record an outcome before others call the action unknown.
pub const OVERDUE_GRACE: Duration = Duration::from_secs(5);
pub const LATE_ANSWER_WAIT: Duration = Duration::from_secs(24 * 3600);
/// How long an outcome that nobody was told of is kept for the same call.
pub const LOST_ANSWER_WINDOW: Duration = Duration::from_secs(24 * 3600);
/// How long `approve` leaves an action to the live process that proposed it.
pub const PROPOSER_WAIT: Duration = Duration::from_secs(3);
pub const STATUS_WAIT_MAX: Duration = Duration::from_secs(3600);
/// How long a call whose tool is known waits for other servers, whose names could collide with it.
pub const STRAGGLER_WAIT: Duration = Duration::from_secs(2);
/// How often a waiter looks for another process's writes.
pub const POLL_INTERVAL: Duration = Duration::from_millis(40);

/// Settled actions of one content that identity looks at, newest first. All unsettled ones are looked at.
pub const SAME_CONTENT_MAX: usize = 16;
/// Payloads of one action, past which a probe's finding or a delay is still told, and no longer recorded.
pub const NOTES_PER_ACTION_MAX: usize = 64;
/// What is kept of a probe's answer.
pub const INQUIRY_SAW_BYTES_MAX: usize = 4 << 10;
pub const EDITS_IN_A_ROW_MAX: usize = 64;
pub const STORE_BUSY_WAIT: Duration = Duration::from_secs(10);
/// No action starts with less free on SQLite's disk, so that those in flight have room for their outcomes.
pub const START_FREE_BYTES_MIN: u64 = 1 << 20;
pub const JOBS_PER_COMMIT_MAX: usize = 512;
/// How long a write that needs no sync waits for a commit to share.
pub const LAZY_WRITE_WAIT: Duration = Duration::from_millis(10);
/// SQLite's indexed tables catch up when the tail would need more pages than this, or has not grown for this long.
pub const TAIL_SLOTS_MAX: u64 = 128;
pub const TAIL_IDLE_WAIT: Duration = Duration::from_millis(100);
/// While commits take no longer than this, a change that is alone commits on its own thread.
pub const QUICK_COMMIT_MAX: Duration = Duration::from_millis(2);
/// Notes of reads, or of refusals, that may queue behind a slow store. More are dropped, so that nobody waits for it.
pub const READ_NOTES_QUEUED_MAX: usize = 16_384;
/// How often an outcome that could not be written is tried again, a second apart.
pub const OUTCOME_RETRIES_MAX: u32 = 600;
pub const ROWS_PER_PAGE: usize = 500;

/// A century: longer spans overflow timers.
pub const SPAN_MS_MAX: f64 = 3.2e12;
/// An action with more paths than this locks the top of the tree, so as not to run out of descriptors.
pub const LOCKED_PATHS_MAX: usize = 16;
/// How long a claim that could not be made rests before it is tried again.
pub const CLAIM_REST: Duration = Duration::from_secs(5);
/// How often a long-lived process records what has lapsed, so that notices of it go out.
pub const SWEEP_INTERVAL: Duration = Duration::from_secs(5);
/// When the clock is set back by less than this, the journal's time just waits for it.
pub const CLOCK_STEP_MIN: Duration = Duration::from_millis(500);
/// After the clock has been set back, a jump forward of this length is taken for its correction, however far it went.
pub const CLOCK_LEAP_MIN: Duration = Duration::from_secs(28 * 86_400);
/// How many changes of the clock the journal keeps in mind. Times from before those are shown with their lead.
pub const CLOCK_PERIODS_MAX: usize = 256;
/// A write that makes no event records the time if the newest event is older than this.
pub const CLOCK_SILENCE_MAX: Duration = Duration::from_secs(600);
/// How long a process tries to lock its folder, which another may be testing.
pub const FOLDER_LOCK_WAIT: Duration = Duration::from_secs(1);
/// After this long, the diff is finished coarsely. It is still a true one.
pub const DIFF_EFFORT: Duration = Duration::from_millis(200);
/// A restore waits for no recipient, so this bounds only how long a stuck process is trusted.
pub const RESTORE_TIMEOUT: Duration = Duration::from_secs(3600);
pub const PROBLEMS_MAX: usize = 100;
/// How often a process looks whether the servers of its proposals still run.
pub const RESTART_LOOK_INTERVAL: Duration = Duration::from_millis(200);
