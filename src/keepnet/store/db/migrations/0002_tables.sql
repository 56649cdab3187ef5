-- Format 2's new tables and columns. schema.py then moves the start URLs, and drops their old columns.
CREATE TABLE start_list (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest BLOB NOT NULL UNIQUE,
    size INTEGER NOT NULL,
    fingerprint BLOB NOT NULL,
    head TEXT NOT NULL,
    urls BLOB NOT NULL
);

ALTER TABLE crawl ADD COLUMN start_list_id INTEGER NOT NULL DEFAULT 0;
ALTER TABLE run ADD COLUMN start_list_id INTEGER NOT NULL DEFAULT 0;
ALTER TABLE run ADD COLUMN starts_queued INTEGER NOT NULL DEFAULT 0;
ALTER TABLE lease ADD COLUMN process INTEGER NOT NULL DEFAULT 0;

ALTER TABLE run ADD COLUMN quarantined_by TEXT;
ALTER TABLE run ADD COLUMN quarantine TEXT;
ALTER TABLE run ADD COLUMN is_withheld BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE run ADD COLUMN is_accepted BOOLEAN NOT NULL DEFAULT FALSE;

-- A POST's row has its body, and the digest of its bare URL.
ALTER TABLE url ADD COLUMN body TEXT;
ALTER TABLE url ADD COLUMN posted_to BLOB;
CREATE INDEX url_posted ON url (posted_to, id) WHERE posted_to IS NOT NULL;

ALTER TABLE visit ADD COLUMN meta TEXT;
ALTER TABLE visit ADD COLUMN meta_from BIGINT;
ALTER TABLE visit ADD COLUMN series TEXT;
ALTER TABLE visit ADD COLUMN note TEXT;
CREATE INDEX visit_note ON visit (run_id, note, url_id) WHERE note IS NOT NULL;

-- The search index, which is worked out from the archive and can be emptied.
CREATE TABLE search_crawl (crawl_id INTEGER NOT NULL UNIQUE, signature TEXT NOT NULL, runs TEXT NOT NULL);
CREATE TABLE search_batch (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    crawl_id INTEGER NOT NULL,
    shards INTEGER NOT NULL,
    bodies BLOB NOT NULL
);
CREATE TABLE search_shard (number INTEGER NOT NULL UNIQUE, postings BLOB NOT NULL);
CREATE TABLE search_text (crawl_id INTEGER NOT NULL, content_id BIGINT NOT NULL, text BLOB NOT NULL, UNIQUE (crawl_id, content_id));

CREATE TABLE alert (name TEXT NOT NULL UNIQUE, definition TEXT NOT NULL, since BIGINT NOT NULL);
CREATE TABLE alert_state (
    alert TEXT NOT NULL,
    crawl_id INTEGER NOT NULL,
    mark TEXT NOT NULL,
    state BLOB NOT NULL,
    UNIQUE (alert, crawl_id)
);
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    alert TEXT NOT NULL,
    message TEXT NOT NULL,
    address TEXT NOT NULL,
    payload BLOB NOT NULL,
    decided_at BIGINT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    due_at BIGINT NOT NULL DEFAULT 0,
    error TEXT,
    sent_at BIGINT
);
CREATE INDEX outbox_unsent ON outbox (id) WHERE sent_at IS NULL;
CREATE INDEX outbox_alert ON outbox (alert, id);

CREATE TABLE token (name TEXT PRIMARY KEY, digest TEXT NOT NULL UNIQUE, can_change BOOLEAN NOT NULL, made_at BIGINT NOT NULL);

-- Of the frame at the start of a packed segment.
ALTER TABLE segment ADD COLUMN dictionary_size INTEGER NOT NULL DEFAULT 0;

-- Format 1's release misread some values. Rules are replayed from the archive when they are next used.
DELETE FROM extraction;

-- So that any store can be copied to PostgreSQL, whose index entries are short.
UPDATE visit SET detail = substr(detail, 1, 500) WHERE reason = 'trap' AND length(detail) > 500;
