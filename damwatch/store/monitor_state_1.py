"""The monitor's state as release 0.1.0 kept it, turned into checkpoints and tenures."""

import json
import re
import sqlite3
from math import inf
from typing import Any

BAND = 2.576
COUNT = 2**20  # of readings judged: a round number, so that its checkpoint is kept for long
UNKNOWN = 1e9  # a size so large that only what follows can double


def migrate(db: sqlite3.Connection) -> None:
    old = {name: json.loads(state) for name, state in db.execute("SELECT * FROM states")}
    db.execute("DELETE FROM states")
    states = {"counts": old.get("site", {}).get("counts", {})}
    for name, state in old.items():
        kind, _, subject = name.partition(" ")
        if kind == "pulse":
            states[f"arrivals {subject}"] = state
        elif kind == "instrument" and state["place"]["time"] is not None:
            _instrument(db, subject, state)
    db.executemany(
        "INSERT INTO states VALUES (?, ?)", [(k, json.dumps(v)) for k, v in states.items()]
    )


def _instrument(db: sqlite3.Connection, name: str, old: dict[str, Any]) -> None:
    place, query = (
        old["place"],
        "SELECT alarm FROM alarms WHERE instrument = ? AND cleared_at ISNULL",
    )
    alarms = [json.loads(alarm) for (alarm,) in db.execute(f"{query} ORDER BY raised_at", [name])]
    of = {alarm["kind"]: alarm for alarm in alarms}
    moved = [alarm for alarm in alarms if alarm["kind"] in ("bound", "jump", "drift")]
    raised = {kind: of[kind]["raised_at"] for kind in ("limit", "sensor", "loads") if kind in of}
    state = {
        "count": COUNT,
        "time": place["time"],
        "tenures": _tenures(db, name, place),
        "shifts": place["accepted"],
        "model": place["active"],
        "believed": place["believed"],
        "doubts": {load: (age, 0.0) for load, age in place["load_ages"].items()},
        "beyond": place["beyond"],
        "raised": raised | ({"behaviour": moved[-1]["raised_at"]} if moved else {}),
        "limits": _limits(old["limits"], of.get("limit"), place["time"]),
        "sensor": _sensor(old["sensor"], of.get("sensor"), place["time"]),
        "behaviour": _behaviour(old["behaviour"], moved[-1] if moved else None, place["time"]),
    }
    _save(db, name, state)
    for alarm in moved[-1:]:
        alarm["latest"] = _latest(db, name, place["time"])
        if "episode" in state["behaviour"] and alarm["raised_at"] < place["time"]:
            _save(db, name, _at_onset(db, name, state, alarm))
    rows = [(json.dumps(alarm), alarm["id"]) for alarm in alarms]
    db.executemany("UPDATE alarms SET alarm = ? WHERE id = ?", rows)


def _save(db: sqlite3.Connection, name: str, state: dict[str, Any]) -> None:
    row = name, state["count"].bit_length(), state["time"], json.dumps(state)
    db.execute("INSERT INTO checkpoints VALUES (?, ?, ?, ?)", row)


def _at_onset(
    db: sqlite3.Connection, name: str, state: dict[str, Any], alarm: dict[str, Any]
) -> dict[str, Any]:
    """The state just after an open behaviour alarm was raised. A late reading is judged from here.
    From any earlier time, today's wider limits might miss the movement, and withdraw its alarm."""
    time, size = alarm["raised_at"], alarm["observed"] - alarm["expected"]
    query = "SELECT count(*) FROM tenures WHERE instrument = ? AND since < ?"
    raised = {family: at for family, at in state["raised"].items() if at <= time}
    episode = state["behaviour"]["episode"]
    episode = episode | {"last": size, "mean": size, "calm": 0, "calm_since": time}
    episode["movement"] = episode["movement"] | {"recent": (size, size)}
    behaviour = {
        "jump": {"shift": size, "expected": alarm["expected"]},
        "interval": state["behaviour"]["interval"],
        "episode": episode,
    }
    return {
        "count": 2 * COUNT,
        "time": time,
        "tenures": db.execute(query, [name, time]).fetchone()[0],
        "shifts": state["shifts"],
        "model": state["model"],
        "believed": (time, alarm["observed"]),
        "raised": raised,
        "limits": state["limits"] | {"hours": [], "last": None} if "limit" in raised else {},
        "sensor": state["sensor"] if "sensor" in raised else {},
        "behaviour": behaviour,
    }


def _latest(db: sqlite3.Connection, name: str, time: float) -> dict[str, float]:
    """The newest reading of an open alarm, up to which judging again looks for its cause."""
    keys = "time", "observed", "expected", "lower", "upper"
    where = "instrument = ? AND time <= ? AND model NOTNULL AND observed NOTNULL"
    query = f"SELECT {', '.join(keys)} FROM verdicts WHERE {where} ORDER BY time DESC LIMIT 1"
    return dict(zip(keys, db.execute(query, [name, time]).fetchone() or (), strict=False))


def _tenures(db: sqlite3.Connection, name: str, place: dict[str, Any]) -> int:
    """Which model judged when, from the verdicts; and its baseline, from the audit trail."""
    lines = db.execute("SELECT detail FROM audit WHERE subject = ? AND act = 'deploy'", [name])
    deployed = [json.loads(detail) for (detail,) in lines]
    baselines = {each["active"]: each["baseline"] for each in deployed}
    records = dict(db.execute("SELECT version, record FROM models WHERE instrument = ?", [name]))
    query = """
        SELECT before, model FROM (
            SELECT model, lag(time) OVER run AS before, lag(model) OVER run AS earlier
            FROM verdicts WHERE instrument = ? AND model NOTNULL WINDOW run AS (ORDER BY time, id)
        ) WHERE model IS NOT earlier
    """
    served = db.execute(query, [name]).fetchall() or [
        (None, each["active"]) for each in deployed[:1]
    ]
    if place["judged_after"] is None:
        return 0
    for since, active in served:
        baseline = baselines.get(active, active)
        shifts = len(json.loads(records[baseline])["shifts"])
        row = (
            name,
            -inf if since is None else since,
            active,
            baseline,
            shifts,
            place["judged_after"],
        )
        db.execute("INSERT INTO tenures VALUES (?, ?, ?, ?, ?, ?)", row)
    return len(served)


def _active(time: float) -> list[Any]:
    """A quality.debounce.Debounce that has just seen a fault."""
    return [True, 1, 1, 0, time]


def _set_paged(alarm: dict[str, Any], time: float, sizes: dict[str, float]) -> None:
    both = {cause: (size, abs(size)) for cause, size in sizes.items()}
    heard = {"message": alarm["message"], "severity": alarm["severity"]}
    alarm["paged"] = heard | {"time": time, "sizes": both}


def _limits(old: dict[str, Any], alarm: dict[str, Any] | None, time: float) -> dict[str, Any]:
    hours = [hour for hour in old.get("hours", ()) if hour[0] <= time]
    state = {"hours": hours, "last": old.get("last"), "jitter": old.get("jitter", 0.0)}
    said = alarm and alarm["notes"].get("escalated", alarm["message"])
    told = re.search(r"(\S+) .*?, (above|below|past) its (\w+) limit of (\S+)$", said or "")
    if alarm and told:
        side, severity = {"above": "high", "below": "low", "past": "rate"}[told[2]], told[3]
        limit, causes = float(told[4]), {f"warning {side}", f"{severity} {side}"}
        scale = min(3 * state["jitter"], abs(limit) / 10 or inf) or 1e-9
        state["passed"] = {
            cause: {"scale": scale, "recent": (UNKNOWN, UNKNOWN)} for cause in causes
        }
        state |= {"warning": _active(time), severity: _active(time)}
        _set_paged(alarm, time, dict.fromkeys(causes, UNKNOWN))
    return state


def _sensor(old: dict[str, Any], alarm: dict[str, Any] | None, time: float) -> dict[str, Any]:
    kept = "repeats", "near", "play", "stays", "expected", "strayed", "stuck"
    state: dict[str, Any] = {
        "flat_line": {key: old[key] for key in kept} | {"value": old["value"] or 0}
    }
    if alarm:
        words = {"range": "out of range", "erratic": "chatters", "valid number": "invalid"}
        fault = next((fault for word, fault in words.items() if word in alarm["message"]), "stuck")
        if fault == "stuck" and alarm["severity"] == "critical":
            fault = "stuck away"
        state |= {
            "critical": alarm["severity"] == "critical",
            "alarm": fault,
            "faults": _active(time),
        }
    return state


def _behaviour(old: dict[str, Any], alarm: dict[str, Any] | None, time: float) -> dict[str, Any]:
    jump = {"filter": old["tracker"], "shift": old["shift"], "expected": old["expected"]}
    state = {
        "bound": {"last": old["last_z"]},
        "jump": jump | {"pending": old["doubt"], "last": old["kick"]},
        "drift": {"mean": old["drift"]},
        "interval": old["interval"],
    }
    if episode := old["episode"]:
        kept = "since", "sign", "sigma", "inside", "abrupt", "last", "calm", "calm_since"
        half = BAND * episode["sigma"]
        state["episode"] = {key: episode[key] for key in kept} | {
            "mean": episode["recent"],
            "was_gross": episode["grave"],
            "movement": {"scale": half, "recent": (episode["last"], episode["last"])},
        }
        if alarm:
            size = alarm["observed"] - alarm["expected"]
            if alarm["severity"] == "critical":
                state["gross"], size = _active(time), max(size, episode["sign"] * 2 * half, key=abs)
            _set_paged(alarm, time, {"movement": size})
    return state
