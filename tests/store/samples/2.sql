BEGIN TRANSACTION;
CREATE TABLE alarms (
        id TEXT PRIMARY KEY, instrument TEXT NOT NULL, raised_at REAL NOT NULL, cleared_at REAL,
        alarm TEXT NOT NULL,
        explanation TEXT,
        explaining INTEGER NOT NULL,  -- its explanation is still to come
        told INTEGER NOT NULL DEFAULT 0,  -- people have been paged
        held TEXT,  -- the event that an import keeps back
        unanswered REAL  -- since when, by the wall clock, it has waited for an acknowledgement
    , incident TEXT);
INSERT INTO "alarms" VALUES('a','PL1',1262304000.0,NULL,'{"id": "a", "instrument": "PL1", "kind": "bound", "severity": "warning", "raised_at": 1262304000.0, "message": "PL1 moved", "cleared_at": null, "observed": null, "expected": null, "lower": null, "upper": null, "model": "v1", "base_value": null, "attributions": null, "stale": false, "evidence": {}, "notes": {}, "factors": [1.0]}','{"base_value": 28.0, "attributions": {"level": 2.0}}',0,1,NULL,1262304000.0,'a');
CREATE TABLE audit (
        id INTEGER PRIMARY KEY, at REAL NOT NULL, who TEXT NOT NULL, act TEXT NOT NULL,
        subject TEXT NOT NULL, detail TEXT NOT NULL
    );
INSERT INTO "audit" VALUES(1,1262304000.0,'engineer','deploy','PL1','{"active": "v1", "baseline": "v1", "pinned": false, "reason": "first model"}');
INSERT INTO "audit" VALUES(2,1262304000.0,'engineer','offset','PL1','{"since": 1262304009.0, "amount": 1.0, "reason": "new sensor"}');
INSERT INTO "audit" VALUES(3,1262304000.0,'engineer','exclude','PL1','{"start": 1262304000.0, "end": 1262304009.0, "reason": "works"}');
CREATE TABLE changes (id INTEGER PRIMARY KEY, name TEXT NOT NULL, since REAL NOT NULL);
CREATE TABLE checkpoints (
        instrument TEXT NOT NULL, slot INTEGER NOT NULL, time REAL NOT NULL, state TEXT NOT NULL,
        PRIMARY KEY (instrument, slot)
    );
CREATE TABLE claims (
        id INTEGER PRIMARY KEY, act INTEGER, kind INTEGER NOT NULL,
        first INTEGER NOT NULL, last INTEGER NOT NULL, after INTEGER NOT NULL
    );
CREATE TABLE cursors (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "cursors" VALUES('scored','2');
CREATE TABLE deployments (
        instrument TEXT PRIMARY KEY, active TEXT NOT NULL REFERENCES models,
        baseline TEXT NOT NULL REFERENCES models, pinned INTEGER NOT NULL
    );
INSERT INTO "deployments" VALUES('PL1','v1','v1',0);
CREATE TABLE events (
        id INTEGER PRIMARY KEY, at REAL NOT NULL, name TEXT NOT NULL,
        alarm_id TEXT NOT NULL REFERENCES alarms, alarm TEXT NOT NULL, imported INTEGER NOT NULL
    );
INSERT INTO "events" VALUES(1,1262304000.0,'raised','a','{"id": "a", "instrument": "PL1", "kind": "bound", "severity": "warning", "raised_at": 1262304000.0, "message": "PL1 moved", "cleared_at": null, "observed": null, "expected": null, "lower": null, "upper": null, "model": "v1", "base_value": null, "attributions": null, "stale": false, "evidence": {}, "notes": {}, "factors": [1.0]}',0);
CREATE TABLE exclusions (name TEXT NOT NULL, start REAL NOT NULL, "end" REAL NOT NULL, act INTEGER);
INSERT INTO "exclusions" VALUES('PL1',1262304000.0,1262304009.0,3);
CREATE TABLE load_blocks (
        channel TEXT NOT NULL, subject TEXT NOT NULL, start REAL NOT NULL, block BLOB NOT NULL,
        PRIMARY KEY (channel, subject, start)
    );
CREATE TABLE marks (
        kind TEXT NOT NULL, subject TEXT NOT NULL, at REAL NOT NULL, who TEXT NOT NULL,
        words TEXT NOT NULL, until REAL NOT NULL,
        PRIMARY KEY (kind, subject)
    ) WITHOUT ROWID;
INSERT INTO "marks" VALUES('shelve','a',1262304000.0,'engineer','known',1262304009.0);
CREATE TABLE models (
        version TEXT PRIMARY KEY, instrument TEXT NOT NULL, made REAL NOT NULL,
        outcome TEXT NOT NULL, record TEXT NOT NULL
    );
INSERT INTO "models" VALUES('v1','PL1',1262304000.0,'first','{}');
CREATE TABLE offsets (instrument TEXT NOT NULL, since REAL NOT NULL, amount REAL NOT NULL, act INTEGER);
INSERT INTO "offsets" VALUES('PL1',1262304009.0,1.0,2);
CREATE TABLE outbox (
        id INTEGER PRIMARY KEY, notice TEXT NOT NULL, receiver TEXT NOT NULL, event TEXT NOT NULL,
        alarm_id TEXT NOT NULL REFERENCES alarms, alarm TEXT NOT NULL,
        queued REAL NOT NULL, sent REAL, error TEXT,
        UNIQUE (notice, receiver)
    );
INSERT INTO "outbox" VALUES(1,'55103256-1d42-56cb-9434-eb8f7de4e086','desk','raised','a','{"id": "a", "instrument": "PL1", "kind": "bound", "severity": "warning", "raised_at": 1262304000.0, "message": "PL1 moved", "cleared_at": null, "observed": null, "expected": null, "lower": null, "upper": null, "model": "v1", "base_value": null, "attributions": null, "stale": false, "evidence": {}, "notes": {}, "factors": [1.0]}',1262304000.0,NULL,NULL);
CREATE TABLE pending (instrument TEXT PRIMARY KEY, since REAL NOT NULL, live INTEGER NOT NULL);
CREATE TABLE readings (
        id INTEGER PRIMARY KEY, channel TEXT NOT NULL, time REAL NOT NULL, value REAL,
        received REAL NOT NULL, imported INTEGER NOT NULL, status INTEGER NOT NULL
    , act INTEGER, origin INTEGER NOT NULL DEFAULT 0);
INSERT INTO "readings" VALUES(1,'PL1',1262304000.0,32.5,1262304001.0,0,0,NULL,0);
INSERT INTO "readings" VALUES(2,'PL1',1262304000.0,33.0,1262304001.0,0,1,NULL,0);
CREATE TABLE rejects (
        id INTEGER PRIMARY KEY, received REAL NOT NULL,
        origin TEXT NOT NULL, content TEXT NOT NULL, reason TEXT NOT NULL
    , channel TEXT, time REAL, value REAL);
INSERT INTO "rejects" VALUES(1,1262304001.0,'dam/PL1','{"v":','not JSON',NULL,NULL,NULL);
CREATE TABLE residuals (
        instrument TEXT NOT NULL, block INTEGER NOT NULL, "values" BLOB NOT NULL,
        PRIMARY KEY (instrument, block)
    );
CREATE TABLE states (name TEXT PRIMARY KEY, state TEXT NOT NULL);
INSERT INTO "states" VALUES('counts','{}');
CREATE TABLE tenures (
        instrument TEXT NOT NULL, since REAL NOT NULL, active TEXT NOT NULL, baseline TEXT NOT NULL,
        shifts INTEGER NOT NULL, fitted_until REAL NOT NULL
    );
CREATE TABLE unconfirmed (
        channel TEXT PRIMARY KEY, time REAL NOT NULL, value REAL NOT NULL,
        who TEXT NOT NULL, at REAL NOT NULL
    );
CREATE TABLE undone (act INTEGER PRIMARY KEY, line INTEGER NOT NULL);
CREATE TABLE verdicts (
        instrument TEXT NOT NULL, time REAL NOT NULL, id INTEGER NOT NULL UNIQUE,
        observed REAL, expected REAL, lower REAL, upper REAL, forecast REAL, corrected REAL,
        quality TEXT NOT NULL, model TEXT, reading INTEGER NOT NULL,
        PRIMARY KEY (instrument, time, id)
    ) WITHOUT ROWID;
INSERT INTO "verdicts" VALUES('PL1',1262304000.0,1,32.5,30.0,29.0,31.0,30.5,1.5,'good','v1',1);
CREATE INDEX readings_by_time ON readings (channel, time);
CREATE INDEX alarms_by_instrument ON alarms (instrument, raised_at);
CREATE INDEX alarms_open ON alarms (raised_at) WHERE cleared_at IS NULL;
CREATE INDEX alarms_explaining ON alarms (told) WHERE explaining;
CREATE INDEX alarms_held ON alarms (held) WHERE held IS NOT NULL;
CREATE INDEX alarms_unanswered ON alarms (unanswered) WHERE unanswered IS NOT NULL;
CREATE INDEX events_by_alarm ON events (alarm_id);
CREATE INDEX outbox_unsent ON outbox (receiver, alarm_id) WHERE sent IS NULL;
CREATE INDEX outbox_by_alarm ON outbox (alarm_id, receiver, queued);
CREATE INDEX models_by_instrument ON models (instrument);
CREATE INDEX audit_by_subject ON audit (subject);
CREATE TRIGGER audit_is_never_changed BEFORE UPDATE ON audit
        BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
CREATE TRIGGER audit_is_never_shortened BEFORE DELETE ON audit
        BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
CREATE INDEX claims_by_act ON claims (act);
CREATE UNIQUE INDEX claims_of_loggers ON claims (first) WHERE act IS NULL;
CREATE INDEX readings_superseded ON readings (channel, time, value) WHERE status;
CREATE INDEX readings_in_conflict ON readings (channel, time) WHERE status = 1;
CREATE INDEX audit_by_act ON audit (act);
CREATE INDEX alarms_by_incident ON alarms (incident);
COMMIT;
PRAGMA user_version = 2;
