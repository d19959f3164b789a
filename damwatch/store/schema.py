"""The schema, as the steps that build it. A step that has been released is never edited."""

from collections.abc import Callable
from sqlite3 import Connection
from typing import NamedTuple

from damwatch.store import monitor_state_1


class Migration(NamedTuple):
    script: str
    convert: Callable[[Connection], None] = lambda db: None  # what SQL alone cannot do


_SCHEMA_1 = """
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
"""

_SCHEMA_2 = """
    -- `status` follows from the readings and the amendments. No other column ever changes.
    ALTER TABLE readings RENAME COLUMN conflict TO status;
    ALTER TABLE readings ADD COLUMN act INTEGER;
    ALTER TABLE readings ADD COLUMN origin INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE rejects ADD COLUMN channel TEXT;
    ALTER TABLE rejects ADD COLUMN time REAL;
    ALTER TABLE rejects ADD COLUMN value REAL;
    -- Channels and instruments whose record has changed from a time on, other than by new readings.
    CREATE TABLE changes (id INTEGER PRIMARY KEY, name TEXT NOT NULL, since REAL NOT NULL);

    -- What was said of the readings from `first` to `last`, when `after` was the newest.
    CREATE TABLE claims (
        id INTEGER PRIMARY KEY, act INTEGER, kind INTEGER NOT NULL,
        first INTEGER NOT NULL, last INTEGER NOT NULL, after INTEGER NOT NULL
    );
    CREATE INDEX claims_by_act ON claims (act);
    CREATE UNIQUE INDEX claims_of_loggers ON claims (first) WHERE act IS NULL;
    -- The lines of the audit trail that are not in force, each with the line that undid it.
    CREATE TABLE undone (act INTEGER PRIMARY KEY, line INTEGER NOT NULL);
    CREATE INDEX readings_superseded ON readings (channel, time, value) WHERE status;
    CREATE INDEX readings_in_conflict ON readings (channel, time) WHERE status = 1;
    CREATE INDEX audit_by_act ON audit (act);
    -- Each channel's last entry, if it was questioned and nobody has answered.
    CREATE TABLE unconfirmed (
        channel TEXT PRIMARY KEY, time REAL NOT NULL, value REAL NOT NULL,
        who TEXT NOT NULL, at REAL NOT NULL
    );

    -- Earlier offsets, exclusions and entries get their lines, so that they can be undone.
    ALTER TABLE offsets ADD COLUMN act INTEGER;
    ALTER TABLE exclusions ADD COLUMN act INTEGER;
    UPDATE offsets SET act = id FROM (
        SELECT id, row_number() OVER (ORDER BY id) AS n FROM audit WHERE act = 'offset'
    ) WHERE offsets.rowid = n;
    UPDATE exclusions SET act = id FROM (
        SELECT id, row_number() OVER (ORDER BY id) AS n FROM audit WHERE act = 'exclude'
    ) WHERE exclusions.rowid = n;
    INSERT INTO claims SELECT NULL, audit.id, 0, r.id, r.id, r.id FROM audit JOIN readings r
        ON channel = subject AND received = at AND time
        BETWEEN json_extract(detail, '$.time') - 0.001 AND json_extract(detail, '$.time') + 0.001
        WHERE audit.act = 'enter' AND abs(value - json_extract(detail, '$.value')) < 1e-9;
    UPDATE readings SET act = (SELECT act FROM claims WHERE first = readings.id)
        WHERE id IN (SELECT first FROM claims);

    -- In a folder that is watched already, history is what has been read.
    INSERT INTO cursors
        SELECT 'history of ' || name,
            json_array(json_extract(value, '$[1]'), substr(json_extract(value, '$[2]'), 11))
        FROM cursors WHERE name GLOB 'folder b*';
    INSERT INTO cursors
        SELECT 'folder watched', '' FROM cursors WHERE name GLOB 'folder *' LIMIT 1;

    CREATE TABLE checkpoints (
        instrument TEXT NOT NULL, slot INTEGER NOT NULL, time REAL NOT NULL, state TEXT NOT NULL,
        PRIMARY KEY (instrument, slot)
    );
    CREATE TABLE tenures (
        instrument TEXT NOT NULL, since REAL NOT NULL, active TEXT NOT NULL, baseline TEXT NOT NULL,
        shifts INTEGER NOT NULL, fitted_until REAL NOT NULL
    );
    CREATE TABLE residuals (
        instrument TEXT NOT NULL, block INTEGER NOT NULL, "values" BLOB NOT NULL,
        PRIMARY KEY (instrument, block)
    );
    -- What the engine has taken from `readings` and `changes`, and has yet to judge again.
    CREATE TABLE pending (instrument TEXT PRIMARY KEY, since REAL NOT NULL, live INTEGER NOT NULL);

    -- The loads as screened, with their lags. See store/gauges.py.
    CREATE TABLE load_blocks (
        channel TEXT NOT NULL, subject TEXT NOT NULL, start REAL NOT NULL, block BLOB NOT NULL,
        PRIMARY KEY (channel, subject, start)
    );

    -- An earlier alarm is an incident by itself, so its key at a paging service still holds.
    ALTER TABLE alarms ADD COLUMN incident TEXT;
    UPDATE alarms SET incident = id;
    CREATE INDEX alarms_by_incident ON alarms (incident);
"""

MIGRATIONS = [Migration(_SCHEMA_1), Migration(_SCHEMA_2, monitor_state_1.migrate)]
