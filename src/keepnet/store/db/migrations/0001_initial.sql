-- Times are milliseconds since 1970 in UTC. docs/store.md describes each table.
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE crawl (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    urls TEXT NOT NULL,
    settings TEXT NOT NULL,
    schedule TEXT,
    timezone TEXT,
    due_at INTEGER,
    has_files BOOLEAN NOT NULL DEFAULT FALSE,
    trouble TEXT,
    report BLOB,
    UNIQUE (kind, name)
);

CREATE TABLE run (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    crawl_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    urls TEXT NOT NULL,
    settings TEXT NOT NULL,
    crawl_settings TEXT NOT NULL DEFAULT '{}',
    adopted TEXT NOT NULL DEFAULT '[]',
    started_at INTEGER NOT NULL,
    finished_at INTEGER,
    stopped_by TEXT,
    is_complete BOOLEAN NOT NULL DEFAULT FALSE,
    is_pruned BOOLEAN NOT NULL DEFAULT FALSE,
    stop_requested BOOLEAN NOT NULL DEFAULT FALSE,
    is_partial BOOLEAN NOT NULL DEFAULT FALSE,
    earlier_limit TEXT,
    queue TEXT,
    handed_at INTEGER,
    timed_from INTEGER,
    served_at INTEGER,
    waiting_for TEXT NOT NULL DEFAULT '',
    UNIQUE (crawl_id, number)
);
CREATE UNIQUE INDEX run_active ON run (crawl_id) WHERE finished_at IS NULL;
CREATE INDEX run_handed ON run (queue) WHERE queue IS NOT NULL;

CREATE TABLE tally (
    run_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    value INTEGER NOT NULL,
    PRIMARY KEY (run_id, name)
) WITHOUT ROWID;

CREATE TABLE url (id INTEGER PRIMARY KEY AUTOINCREMENT, digest BLOB NOT NULL UNIQUE, text TEXT NOT NULL);

CREATE TABLE visit (
    run_id INTEGER NOT NULL,
    url_id INTEGER NOT NULL,
    host TEXT NOT NULL,
    state INTEGER NOT NULL,
    role INTEGER NOT NULL,
    depth INTEGER NOT NULL,
    parent_id INTEGER,
    via TEXT NOT NULL,
    hops INTEGER NOT NULL,
    is_linked BOOLEAN NOT NULL,
    returns INTEGER NOT NULL DEFAULT 0,
    reason TEXT,
    detail TEXT,
    capture_id INTEGER,
    PRIMARY KEY (run_id, url_id)
) WITHOUT ROWID;
CREATE INDEX visit_queue ON visit (run_id, host, depth, url_id) WHERE state = 0;
CREATE INDEX visit_trap ON visit (run_id, detail, url_id) WHERE reason = 'trap';
CREATE INDEX visit_start ON visit (run_id, url_id) WHERE via = 'start';

CREATE TABLE trap_budget (
    run_id INTEGER NOT NULL,
    digest BLOB NOT NULL,
    spent INTEGER NOT NULL,
    PRIMARY KEY (run_id, digest)
) WITHOUT ROWID;

CREATE TABLE capture (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    crawl_id INTEGER NOT NULL,
    run_id INTEGER NOT NULL,
    url_id INTEGER NOT NULL,
    at INTEGER NOT NULL,
    fetched_at INTEGER NOT NULL,
    standing TEXT NOT NULL,
    outcome TEXT,
    status INTEGER,
    error TEXT,
    detail TEXT,
    redirect TEXT,
    sets_cookie BOOLEAN NOT NULL DEFAULT FALSE,
    is_challenge BOOLEAN NOT NULL DEFAULT FALSE,
    etag TEXT,
    last_modified TEXT,
    elapsed_ms INTEGER,
    content_id INTEGER,
    links_id INTEGER,
    record_id INTEGER,
    body_id INTEGER,
    rendered_id INTEGER
);
CREATE INDEX capture_history ON capture (crawl_id, url_id, at, standing);
CREATE INDEX capture_run ON capture (run_id, id);

CREATE TABLE content (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest BLOB NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    media_type TEXT,
    encoding TEXT,
    size INTEGER NOT NULL,
    truncated BOOLEAN NOT NULL,
    title TEXT,
    text_len INTEGER
);

CREATE TABLE links (id INTEGER PRIMARY KEY AUTOINCREMENT, signature TEXT NOT NULL, packed BLOB NOT NULL);

CREATE TABLE segment (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    place TEXT,
    name TEXT NOT NULL UNIQUE,
    length INTEGER NOT NULL,
    state TEXT NOT NULL
);
CREATE INDEX segment_unsealed ON segment (id) WHERE state != 'sealed';

CREATE TABLE record (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    segment_id INTEGER NOT NULL,
    start INTEGER NOT NULL,
    length INTEGER NOT NULL,
    warc_id TEXT NOT NULL,
    date INTEGER NOT NULL,
    payload_digest TEXT,
    is_lost BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE INDEX record_segment ON record (segment_id, start);

CREATE TABLE imported_body (
    crawl_id INTEGER NOT NULL,
    digest TEXT NOT NULL,
    capture_id INTEGER NOT NULL,
    PRIMARY KEY (crawl_id, digest)
) WITHOUT ROWID;

CREATE TABLE rule (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    definition TEXT NOT NULL,
    saved_at INTEGER NOT NULL,
    trouble TEXT,
    UNIQUE (name, version)
);

CREATE TABLE extraction (
    rule_id INTEGER NOT NULL,
    content_id INTEGER NOT NULL,
    url_id INTEGER NOT NULL,
    result BLOB,
    error TEXT,
    UNIQUE (rule_id, content_id, url_id)
);

CREATE INDEX extraction_failed ON extraction (rule_id) WHERE error IS NOT NULL;

CREATE TABLE rule_progress (
    rule_id INTEGER NOT NULL,
    run_id INTEGER NOT NULL,
    pages INTEGER NOT NULL,
    matches INTEGER NOT NULL,
    filled TEXT NOT NULL,
    PRIMARY KEY (rule_id, run_id)
) WITHOUT ROWID;

CREATE TABLE total (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE activity (
    at INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    pages INTEGER NOT NULL,
    PRIMARY KEY (at, outcome)
) WITHOUT ROWID;

CREATE TABLE host_activity (
    run_id INTEGER NOT NULL,
    host TEXT NOT NULL,
    requests INTEGER NOT NULL,
    total_ms INTEGER NOT NULL,
    throttled INTEGER NOT NULL,
    PRIMARY KEY (run_id, host)
) WITHOUT ROWID;

CREATE TABLE reported_link (
    crawl_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    link BLOB NOT NULL,
    UNIQUE (crawl_id, number)
);

CREATE TABLE link_history (
    crawl_id INTEGER NOT NULL,
    digest BLOB NOT NULL,
    broken_since INTEGER,
    last_ok INTEGER,
    PRIMARY KEY (crawl_id, digest)
) WITHOUT ROWID;

CREATE TABLE worker (
    name TEXT PRIMARY KEY,
    queues TEXT NOT NULL,
    processes INTEGER NOT NULL,
    version TEXT NOT NULL,
    seen_at INTEGER NOT NULL
);

CREATE TABLE lease (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id INTEGER NOT NULL,
    worker TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    reserved INTEGER NOT NULL DEFAULT 0,
    uncommitted INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE run_host (
    run_id INTEGER NOT NULL,
    host TEXT NOT NULL,
    has_work BOOLEAN NOT NULL,
    spent INTEGER NOT NULL,
    lease_id INTEGER,
    served_at INTEGER NOT NULL DEFAULT 0,
    is_suspect BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (run_id, host)
) WITHOUT ROWID;
CREATE INDEX run_host_free ON run_host (run_id, served_at) WHERE has_work AND lease_id IS NULL;
CREATE INDEX run_host_leased ON run_host (lease_id) WHERE lease_id IS NOT NULL;

CREATE TABLE suspect (
    run_id INTEGER NOT NULL,
    url_id INTEGER NOT NULL,
    lease_id INTEGER,
    strikes INTEGER NOT NULL,
    PRIMARY KEY (run_id, url_id)
) WITHOUT ROWID;

CREATE TABLE robots (
    run_id INTEGER NOT NULL,
    origin TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    body BLOB NOT NULL,
    bar TEXT,
    detail TEXT,
    PRIMARY KEY (run_id, origin)
);

CREATE TABLE backlog (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    rule_id INTEGER NOT NULL,
    run_id INTEGER,
    capture_ids TEXT NOT NULL,
    pages INTEGER NOT NULL,
    retry_failed BOOLEAN NOT NULL,
    taken_until INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX backlog_rule ON backlog (rule_id);
