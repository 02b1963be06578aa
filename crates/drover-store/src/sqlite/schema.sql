-- A job's body is written once, to `jobs`. What changes moves through the narrow tables.
-- A `place` is described in place.rs.

CREATE TABLE queues (
    number INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    meta BLOB NOT NULL
);

-- `state`, `place` and `version` are those at the push, and hold until the job has a slot.
CREATE TABLE jobs (
    job INTEGER PRIMARY KEY,
    id BLOB NOT NULL,
    queue INTEGER NOT NULL,
    state INTEGER NOT NULL,
    place BLOB NOT NULL,
    version INTEGER NOT NULL,
    -- What it holds while it is unfinished.
    unique_key TEXT,
    lane TEXT,
    -- False for the latest lone pushes: see unplaced.rs.
    placed INTEGER NOT NULL,
    body BLOB NOT NULL
);

CREATE UNIQUE INDEX ids ON jobs (id, queue) WHERE placed;

CREATE TABLE slots (
    job INTEGER PRIMARY KEY,
    state INTEGER NOT NULL,
    place BLOB NOT NULL,
    version INTEGER NOT NULL,
    story BLOB NOT NULL
);

-- Every placed job but the running ones, in order. The key is the queue's number, the state and the place.
-- A blocked place may outlast its job's wait: see lanes.rs.
CREATE TABLE places (
    key BLOB PRIMARY KEY,
    job INTEGER NOT NULL
) WITHOUT ROWID;

-- One row for all the jobs of a claim, each with the version that it had then.
-- A job is running for as long as it is listed here and still has that version.
CREATE TABLE claims (
    claim INTEGER PRIMARY KEY,
    queue INTEGER NOT NULL,
    holder INTEGER NOT NULL,
    stamp INTEGER NOT NULL,
    at INTEGER NOT NULL,
    jobs BLOB NOT NULL
);

CREATE TABLE cancels (
    job INTEGER PRIMARY KEY
);

-- A row holds its key only while the job that it names is unfinished.
CREATE TABLE uniques (
    queue INTEGER,
    unique_key TEXT,
    id BLOB NOT NULL,
    PRIMARY KEY (queue, unique_key)
) WITHOUT ROWID;

CREATE TABLE lanes (
    queue INTEGER,
    lane TEXT,
    turns INTEGER NOT NULL,
    blocked INTEGER NOT NULL,
    passed INTEGER NOT NULL,
    next INTEGER NOT NULL,
    PRIMARY KEY (queue, lane)
) WITHOUT ROWID;

-- The latest starts of a queue that has a rate.
CREATE TABLE starts (
    queue INTEGER,
    number INTEGER,
    at INTEGER NOT NULL,
    PRIMARY KEY (queue, number)
) WITHOUT ROWID;

CREATE TABLE follow_ups (
    queue INTEGER NOT NULL,
    number INTEGER NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (queue, number)
);

CREATE TABLE records (
    queue INTEGER NOT NULL,
    key TEXT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (queue, key)
);
