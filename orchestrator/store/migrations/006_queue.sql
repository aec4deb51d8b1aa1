-- The service's tokens, its queue, and who did what.

-- A token has 256 random bits, so a plain hash of it cannot be reversed.
CREATE TABLE tokens (
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    token_sha256 TEXT NOT NULL UNIQUE,
    cookie_sha256 TEXT NOT NULL UNIQUE,
    created_at REAL NOT NULL,
    revoked_at REAL
);
CREATE UNIQUE INDEX valid_tokens ON tokens (name) WHERE revoked_at IS NULL;

CREATE TABLE audit_log (
    id INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    author TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    detail TEXT NOT NULL
);

CREATE TABLE submissions (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    author TEXT NOT NULL,
    priority INTEGER NOT NULL,
    is_short INTEGER NOT NULL,
    -- JSON: the keys of the pools, by the name of each job.
    pools TEXT NOT NULL,
    estimated_seconds REAL NOT NULL,
    -- Of the request, by which a repeated one is known.
    digest TEXT NOT NULL,
    status TEXT NOT NULL,
    submitted_at REAL NOT NULL,
    not_before REAL NOT NULL DEFAULT 0,
    ended_at REAL,
    -- The id of its run or its campaign, once it has one.
    run TEXT,
    cancelled_by TEXT,
    should_yield INTEGER NOT NULL DEFAULT 0,
    crashes INTEGER NOT NULL DEFAULT 0,
    trials INTEGER,
    exit_status INTEGER,
    error TEXT
);
CREATE INDEX submissions_by_status ON submissions (status);
CREATE INDEX submissions_by_name ON submissions (name);
CREATE INDEX submissions_by_run ON submissions (run);

-- Apart, since they are large. The request is dropped when the submission ends.
CREATE TABLE submission_texts (
    submission INTEGER PRIMARY KEY REFERENCES submissions,
    request TEXT,
    document TEXT
);

-- When each upload was last part of a submission. The files are named by their hashes.
CREATE TABLE uploads (sha256 TEXT PRIMARY KEY, used_at REAL NOT NULL) WITHOUT ROWID;

CREATE TABLE idempotency_keys (
    author TEXT NOT NULL,
    key TEXT NOT NULL,
    submission INTEGER NOT NULL REFERENCES submissions,
    PRIMARY KEY (author, key)
) WITHOUT ROWID;

-- One process that worked on a submission. It updates `seen_at` every few seconds.
CREATE TABLE attempts (
    id INTEGER PRIMARY KEY,
    submission INTEGER NOT NULL REFERENCES submissions,
    started_at REAL NOT NULL,
    seen_at REAL NOT NULL
);
CREATE INDEX attempts_of_submission ON attempts (submission);
CREATE INDEX attempts_by_time ON attempts (seen_at);
