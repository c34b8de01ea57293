-- Format 2. Events are the truth; actions and the budgets' items are derived from them.
-- Times are microseconds since 1970. In text, U+0000 is written as U+0001 U+0001, and U+0001 as U+0001 U+0002.
CREATE TABLE pawl_format (version integer PRIMARY KEY);

CREATE TABLE events (
    seq            bigint NOT NULL,
    version        bigint NOT NULL,
    at             bigint NOT NULL,
    lane           integer NOT NULL,
    subject        text COLLATE "C" NOT NULL,
    body           text NOT NULL,
    payload_digest bytea,
    mac            bytea NOT NULL,
    payload        text,
    PRIMARY KEY (lane, seq),
    UNIQUE (subject, version)
);

-- The room that is left in each page lets a hand-over rewrite a row without touching an index.
CREATE TABLE actions (
    created bigint NOT NULL,
    started bigint,
    id      text COLLATE "C" PRIMARY KEY,
    state   text COLLATE "C" NOT NULL,
    run     text COLLATE "C" NOT NULL,
    caller  text COLLATE "C" NOT NULL,
    content bytea NOT NULL,
    key     bytea,
    body    text NOT NULL,
    mac     bytea NOT NULL
) WITH (fillfactor = 70);
CREATE INDEX actions_by_time ON actions (created);
CREATE INDEX actions_by_content ON actions (content, created);
CREATE INDEX actions_by_key ON actions (key, created) WHERE key IS NOT NULL;
CREATE INDEX actions_by_run ON actions (run, created);
CREATE INDEX actions_by_caller ON actions (caller, started) WHERE started IS NOT NULL;
-- Most actions are done, so those are found as fast without it.
CREATE INDEX actions_by_state ON actions (state, created) WHERE state <> 'done';

CREATE TABLE items (key text COLLATE "C" PRIMARY KEY, value text NOT NULL);

-- The planner would keep samples of these, where no erasure reaches. No plan depends on them.
ALTER TABLE events ALTER payload SET STATISTICS 0;
ALTER TABLE items ALTER key SET STATISTICS 0, ALTER value SET STATISTICS 0;

-- One for each process that has written.
CREATE TABLE leases (owner text COLLATE "C" PRIMARY KEY, heartbeat timestamptz NOT NULL, length interval NOT NULL);

-- How many transactions each writing connection has committed.
CREATE TABLE receipts (
    owner      text COLLATE "C" REFERENCES leases ON DELETE CASCADE,
    connection bigint GENERATED ALWAYS AS IDENTITY,
    commits    bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (owner, connection)
);
