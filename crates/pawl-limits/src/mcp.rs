//! The gateway, its clients and its servers.

use std::time::Duration;

/// A request's id as it is spelt, or a field of an event other than its data.
pub const ID_BYTES_MAX: usize = 1024;
/// Members of one object that Pawl looks into, such as `params` or `_meta`. A tool's arguments are not one.
pub const MEMBERS_MAX: usize = 4096;
pub const BATCH_MESSAGES_MAX: usize = 256;
/// How much is read or written at once.
pub const CHUNK_BYTES: usize = 64 << 10;
/// What may wait for a peer that reads slowly. Past it, notifications are dropped and new requests held back.
pub const QUEUE_BYTES_MAX: usize = 16 << 20;
/// What a queued message costs beyond its text.
pub const QUEUE_ENTRY_BYTES: usize = 128;
/// How much of what a peer wrote an error quotes.
pub const EXCERPT_CHARS_MAX: usize = 200;

/// Requests in flight through one gateway.
pub const REQUESTS_MAX: usize = 1024;
/// A request takes one more of those places for each this much of it, so that they bound memory too.
pub const PLACE_BYTES: usize = 256 << 10;
/// How long a request on stdio waits for one of those places.
pub const REQUEST_WAIT: Duration = Duration::from_secs(2);
/// How long requests in flight have to finish once the client has closed standard input.
pub const DRAIN_WAIT: Duration = Duration::from_secs(10);
/// Resources that one client is subscribed to.
pub const SUBSCRIPTIONS_MAX: usize = 1024;
/// How long a call stays in flight while a stateless client fetches the input that its server asked for.
pub const INPUT_WAIT: Duration = Duration::from_secs(600);

/// Requests that one server has not answered. A change that timed out stays one, since its answer may yet come.
pub const UNANSWERED_MAX: usize = 4096;
/// Requests of one server's that wait for clients.
pub const ASKS_MAX: usize = 64;
/// How often a stateless server may answer one read with `input_required`.
pub const INPUT_ROUNDS_MAX: usize = 16;
/// Values that a change may ask a person for at once.
pub const INPUT_SLOTS_MAX: usize = 256;
/// How much of a change's question a person is shown.
pub const QUESTION_BYTES_MAX: usize = 16 << 10;
/// Pages of one list.
pub const PAGES_MAX: usize = 1000;
/// How long a server may still speak of a cancelled request. Until then, what it says is not taken for another's.
pub const CANCELLED_LINGER: Duration = Duration::from_secs(5);
/// How long a gateway waits for one server to start before it goes on with the others. It is less than the engine's
/// wait, so that the server is known to have been missed, and is announced when it comes.
pub const PATIENCE: Duration = Duration::from_secs(8);
/// The same for a list, if the server's tools are known from last time.
pub const KNOWN_PATIENCE: Duration = Duration::from_secs(2);
/// How long Pawl waits for an answer that it can do without.
pub const COURTESY_WAIT: Duration = Duration::from_secs(2);
/// The least time that a server has to start, however short its `timeout`.
pub const START_WAIT_MIN: Duration = Duration::from_secs(20);
/// How long a child has to exit, first once its input is closed and again after SIGTERM.
pub const STOP_WAIT: Duration = Duration::from_secs(1);
/// Failed starts in a row that are tried again with no pause. Then the pause doubles.
pub const RESTARTS_AT_ONCE: u32 = 3;
pub const RESTART_PAUSE: Duration = Duration::from_millis(500);
pub const RESTART_PAUSE_MAX: Duration = Duration::from_secs(30);
/// Openings in a row of a server's stream that bring nothing.
pub const REOPENS_MAX: usize = 5;
pub const REOPEN_PAUSE: Duration = Duration::from_secs(1);
/// Warnings about one life of one server.
pub const WARNINGS_MAX: usize = 20;
pub const STDERR_LINE_BYTES_MAX: usize = 16 << 10;

/// Redirects that the handshake follows, within the server's origin.
pub const REDIRECTS_MAX: usize = 3;
/// Cookies of one server. A newer one replaces the oldest.
pub const COOKIES_MAX: usize = 64;
pub const COOKIE_BYTES_MAX: usize = 8 << 10;
/// A request for OAuth metadata, a registration or a token, and its answer.
pub const OAUTH_WAIT: Duration = Duration::from_secs(20);
pub const OAUTH_BYTES_MAX: usize = 1 << 20;
pub const SCOPES_MAX: usize = 256;
/// How long `pawl login` waits for the browser.
pub const LOGIN_WAIT: Duration = Duration::from_secs(600);
/// How often a gateway looks for a sign-in that a server lacks.
pub const LOGIN_POLL: Duration = Duration::from_secs(1);
/// How long before its end a token is renewed, or half of its life if that is less.
pub const RENEW_AHEAD: Duration = Duration::from_secs(60);
/// A server's latest tokens, which are masked in all that it sends. A shorter one could be part of any text.
pub const HIDDEN_TOKENS_MAX: usize = 8;
pub const HIDDEN_TOKEN_BYTES_MIN: usize = 8;
/// How many bodies of the largest size may be arriving at once, and how many such requests may be in flight.
pub const BODIES_MAX: usize = 8;
/// The longest silence on an event stream.
pub const KEEP_ALIVE: Duration = Duration::from_secs(15);
pub const SESSIONS_MAX: usize = 1024;
/// How long a session must have been idle to make way for a new one.
pub const SESSION_IDLE_MIN: Duration = Duration::from_secs(60);
/// How long an idle session is kept in any case.
pub const SESSION_IDLE_MAX: Duration = Duration::from_secs(24 * 3600);
/// How long after it was opened another replica takes a session up.
pub const SESSION_TICKET_LIFE: Duration = Duration::from_secs(24 * 3600);
/// A session whose client's capabilities would need a longer id stays with one replica.
pub const SESSION_ID_BYTES_MAX: usize = 2048;
/// How often a replica asks the journal whether a session was ended at another, and how long it waits to be told.
pub const SESSION_CHECK_INTERVAL: Duration = Duration::from_secs(5);
pub const SESSION_CHECK_WAIT: Duration = Duration::from_secs(2);
/// How long a call waits for the person at its client, which is well under the minute that clients give a call.
pub const PERSON_WAIT: Duration = Duration::from_secs(20);
/// How much of a proposal's arguments, and of its diff, a client is asked to show.
pub const QUESTION_PART_BYTES_MAX: usize = 4096;
/// How long a server that is no longer in the settings may take to answer its last calls.
pub const RETIRE_WAIT: Duration = Duration::from_secs(3600);
