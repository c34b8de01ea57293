//! `pawl serve`: REST, notifications and telemetry.

use std::time::Duration;

/// Or half of the files that the process may open, if that is less: the store and the tools need the rest.
pub const CONNECTIONS_MAX: usize = 4096;
/// Connections past that limit that are being told so. Any more are just closed.
pub const TURNED_AWAY_MAX: usize = 32;
/// A request's first line and headers.
pub const HEAD_BYTES_MAX: usize = 64 << 10;
/// For the next request's head, so it also ends an idle connection. Proxies let theirs go after a minute.
pub const HEAD_WAIT: Duration = Duration::from_secs(90);
/// How many REST bodies of the largest size may be held at once.
pub const BODIES_HELD_MAX: usize = 8;
/// Wrong short tokens in one window, from one address or local user. For the rest of it, no short token that is new
/// to its connection is looked at.
pub const GUESSES_MAX: u32 = 100;
/// Addresses and users whose guesses are counted apart. Any more share one count.
pub const GUESSERS_MAX: usize = 64;
pub const GUESS_WINDOW: Duration = Duration::from_secs(60);
/// A token this long cannot be guessed, so no guesser can lock its holder out.
pub const LONG_TOKEN_BYTES_MIN: usize = 32;

pub const PAGE_ITEMS_DEFAULT: usize = 100;
pub const PAGE_ITEMS_MAX: usize = 500;
/// A denial's reason, or the words of a search.
pub const WORDS_BYTES_MAX: usize = 4096;
/// How long a body may take to arrive, over REST or MCP.
pub const BODY_WAIT: Duration = Duration::from_secs(60);
/// Under the minute after which proxies give up on an answer.
pub const ANSWER_WAIT_S_MAX: u64 = 50;
/// How long one look at the store serves every open page.
pub const PULSE_LIFE: Duration = Duration::from_millis(250);
/// How often an open page has expiries and dead processes recorded.
pub const SWEEP_INTERVAL: Duration = Duration::from_secs(2);
pub const HEALTH_WAIT: Duration = Duration::from_secs(5);
/// How long answers have to leave at a shutdown, once no action is in flight.
pub const LINGER: Duration = Duration::from_secs(2);

pub const NOTICE_POLL_INTERVAL: Duration = Duration::from_millis(200);
pub const NOTICE_TIMEOUT: Duration = Duration::from_secs(10);
pub const NOTICE_LEASE: Duration = Duration::from_secs(60);
/// With waits that double from a second up to the most below, these span about four hours.
pub const NOTICE_TRIES_MAX: u32 = 16;
pub const NOTICE_RETRY_MAX: Duration = Duration::from_secs(3600);
/// How long a command that has done its job stays to send notifications.
pub const NOTICE_FLUSH_WAIT: Duration = Duration::from_secs(2);

/// More spans are dropped, so that a slow collector costs nothing.
pub const SPANS_QUEUED_MAX: usize = 4096;
pub const SPANS_INTERVAL: Duration = Duration::from_secs(1);
pub const SPANS_TIMEOUT: Duration = Duration::from_secs(5);
/// Combinations of labels of one metric. A server could offer any number of tools.
pub const SERIES_MAX: usize = 4096;

pub const EVIDENCE_DEPTH_MAX: usize = 16;

/// How long the code lasts with which `pawl inbox` signs a browser in.
pub const CODE_LIFE: Duration = Duration::from_secs(120);

/// How long a single sign-on lasts, unless `oidc.session` says.
pub const SESSION_LIFE_DEFAULT: Duration = Duration::from_secs(8 * 3600);
/// How long a person may take at the identity provider.
pub const SIGN_IN_WAIT: Duration = Duration::from_secs(15 * 60);
/// How far the provider's clock may be from the server's.
pub const JWT_LEEWAY: Duration = Duration::from_secs(10);
/// OpenID Connect allows no longer one.
pub const SUBJECT_BYTES_MAX: usize = 255;
/// The claim that a person is shown by. Their subject stands in for a longer one.
pub const LABEL_BYTES_MAX: usize = 128;
/// So a key that the provider has withdrawn serves no longer than this.
pub const KEYS_LIFE: Duration = Duration::from_secs(5 * 60);
pub const KEYS_LIFE_IN_OUTAGE: Duration = Duration::from_secs(3600);
/// How often the provider is tried again while its old keys still serve.
pub const KEYS_RETRY: Duration = Duration::from_secs(30);
pub const KEYS_FETCH_GAP: Duration = Duration::from_secs(1);
pub const KEYS_WAIT: Duration = Duration::from_secs(10);

/// How far the time of a request from Slack may be from the server's.
pub const SLACK_SKEW_MAX: Duration = Duration::from_secs(5 * 60);
/// A click comes with its whole message.
pub const SLACK_BODY_BYTES_MAX: usize = 256 << 10;
/// Slack shows an error after three seconds.
pub const SLACK_ANSWER_WAIT: Duration = Duration::from_secs(2);
/// A message that cannot show all the arguments has no Approve button.
pub const SLACK_ARGUMENTS_CHARS_MAX: usize = 2500;
pub const SLACK_LINE_CHARS_MAX: usize = 600;
/// How often a message is rewritten for one notice, before that goes back in the queue.
pub const SLACK_ROUNDS_MAX: usize = 4;
