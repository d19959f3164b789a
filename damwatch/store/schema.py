"""The schema, as the steps that build it. A step that has been released is never edited."""

MIGRATIONS = [
    """
    CREATE TABLE readings (
        id INTEGER PRIMARY KEY, channel TEXT NOT NULL, time REAL NOT NULL, value REAL,
        received REAL NOT NULL, imported INTEGER NOT NULL, conflict INTEGER NOT NULL
    );
    CREATE INDEX readings_by_time ON readings (channel, time);
    CREATE TABLE rejects (
        id INTEGER PRIMARY KEY, received REAL NOT NULL,
        origin TEXT NOT NULL, content TEXT NOT NULL, reason TEXT NOT NULL
    );
    CREATE TABLE cursors (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

    -- Clustered by instrument, so that years of one instrument are read in a sweep.
    CREATE TABLE verdicts (
        instrument TEXT NOT NULL, time REAL NOT NULL, id INTEGER NOT NULL UNIQUE,
        observed REAL, expected REAL, lower REAL, upper REAL, forecast REAL, corrected REAL,
        quality TEXT NOT NULL, model TEXT, reading INTEGER NOT NULL,
        PRIMARY KEY (instrument, time, id)
    ) WITHOUT ROWID;
    CREATE TABLE states (name TEXT PRIMARY KEY, state TEXT NOT NULL);

    CREATE TABLE alarms (
        id TEXT PRIMARY KEY, instrument TEXT NOT NULL, raised_at REAL NOT NULL, cleared_at REAL,
        alarm TEXT NOT NULL,
        explanation TEXT,
        explaining INTEGER NOT NULL,  -- its explanation is still to come
        told INTEGER NOT NULL DEFAULT 0,  -- people have been paged
        held TEXT,  -- the event that an import keeps back
        unanswered REAL  -- since when, by the wall clock, it has waited for an acknowledgement
    );
    CREATE INDEX alarms_by_instrument ON alarms (instrument, raised_at);
    CREATE INDEX alarms_open ON alarms (raised_at) WHERE cleared_at IS NULL;
    CREATE INDEX alarms_explaining ON alarms (told) WHERE explaining;
    CREATE INDEX alarms_held ON alarms (held) WHERE held IS NOT NULL;
    CREATE INDEX alarms_unanswered ON alarms (unanswered) WHERE unanswered IS NOT NULL;
    -- Acknowledgements, shelves and outages as they stand; the audit trail has their history.
    CREATE TABLE marks (
        kind TEXT NOT NULL, subject TEXT NOT NULL, at REAL NOT NULL, who TEXT NOT NULL,
        words TEXT NOT NULL, until REAL NOT NULL,
        PRIMARY KEY (kind, subject)
    ) WITHOUT ROWID;
    CREATE TABLE events (
        id INTEGER PRIMARY KEY, at REAL NOT NULL, name TEXT NOT NULL,
        alarm_id TEXT NOT NULL REFERENCES alarms, alarm TEXT NOT NULL, imported INTEGER NOT NULL
    );
    CREATE INDEX events_by_alarm ON events (alarm_id);
    CREATE TABLE outbox (
        id INTEGER PRIMARY KEY, notice TEXT NOT NULL, receiver TEXT NOT NULL, event TEXT NOT NULL,
        alarm_id TEXT NOT NULL REFERENCES alarms, alarm TEXT NOT NULL,
        queued REAL NOT NULL, sent REAL, error TEXT,
        UNIQUE (notice, receiver)
    );
    CREATE INDEX outbox_unsent ON outbox (receiver, alarm_id) WHERE sent IS NULL;
    CREATE INDEX outbox_by_alarm ON outbox (alarm_id, receiver, queued);

    CREATE TABLE models (
        version TEXT PRIMARY KEY, instrument TEXT NOT NULL, made REAL NOT NULL,
        outcome TEXT NOT NULL, record TEXT NOT NULL
    );
    CREATE INDEX models_by_instrument ON models (instrument);
    CREATE TABLE deployments (
        instrument TEXT PRIMARY KEY, active TEXT NOT NULL REFERENCES models,
        baseline TEXT NOT NULL REFERENCES models, pinned INTEGER NOT NULL
    );

    CREATE TABLE offsets (instrument TEXT NOT NULL, since REAL NOT NULL, amount REAL NOT NULL);
    CREATE TABLE exclusions (name TEXT NOT NULL, start REAL NOT NULL, "end" REAL NOT NULL);
    CREATE TABLE audit (
        id INTEGER PRIMARY KEY, at REAL NOT NULL, who TEXT NOT NULL, act TEXT NOT NULL,
        subject TEXT NOT NULL, detail TEXT NOT NULL
    );
    CREATE INDEX audit_by_subject ON audit (subject);
    CREATE TRIGGER audit_is_never_changed BEFORE UPDATE ON audit
        BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
    CREATE TRIGGER audit_is_never_shortened BEFORE DELETE ON audit
        BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
    """,
    """
    -- `status` follows from the readings and the amendments. No other column ever changes.
    ALTER TABLE readings RENAME COLUMN conflict TO status;
    ALTER TABLE readings ADD COLUMN act INTEGER;
    ALTER TABLE rejects ADD COLUMN channel TEXT;
    ALTER TABLE rejects ADD COLUMN time REAL;
    ALTER TABLE rejects ADD COLUMN value REAL;
    -- Channels and instruments whose record has changed from a time on, other than by new readings.
    CREATE TABLE changes (id INTEGER PRIMARY KEY, name TEXT NOT NULL, since REAL NOT NULL);
    """,
]
