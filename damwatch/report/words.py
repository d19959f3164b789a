"""Times, figures and acts as people read them, in mail, reports and the terminal."""

import math
from collections.abc import Sequence
from datetime import tzinfo
from typing import Any

from damwatch.quality.flags import Flag
from damwatch.records import DAY, HOUR, MINUTE, YEAR, Reading, Status, local, moment
from damwatch.store import Act

_SPANS = (YEAR, "year"), (DAY, "day"), (HOUR, "hour"), (MINUTE, "minute")
STATUSES: dict[int, str] = {
    Status.COUNTS: "counts",
    Status.CONFLICT: "conflict",
    Status.REPLACED: "replaced",
    Status.VOID: "void",
    Status.UNDONE: "void",
}
KINDS = {
    "bound": "outside the band",
    "jump": "jump",
    "drift": "drift",
    "limit": "past a fixed limit",
    "silent": "silence",
    "sensor": "sensor fault",
    "loads": "fault of a load",
    "extrapolation": "loads beyond training",
    "system": "fault of damwatch",
}
FLAGS: dict[str, str] = {
    Flag.INVALID: "no valid number",
    Flag.UNMATCHED: "inputs read too far apart",
    Flag.UNDEFINED: "formula has no value",
    Flag.DATED_AT_RECEIPT: "dated on arrival",
    Flag.OUT_OF_RANGE: "end of the sensor's range",
    Flag.SUSPECT: "may be a spike",
    Flag.STUCK: "sensor stuck",
    Flag.STALE_LOADS: "loads in doubt",
    Flag.UNWATCHED: "not fully judged",
    Flag.EXTRAPOLATING: "loads beyond training",
    Flag.NO_LOADS: "too little history of loads",
    Flag.FITTED: "used in training",
    Flag.UNSCORED: "not judged yet",
}
METHODS = {
    "hst": "damwatch's own regression",
    "stepwise": "stepwise regression",
    "rf": "random forest",
    "svr": "support vector regression",
    "knn": "nearest neighbours",
    "bilstm": "recurrent network (BiLSTM)",
    "bigru": "recurrent network (BiGRU)",
    "wnn": "wavelet network",
    "bp": "feed-forward network",
    "linear": "a weighted mean",
    "vote": "a plain mean",
    "bma": "a Bayesian mean",
    "mlp": "a small network",
    "lightgbm": "boosted trees",
    "soil": "soil moisture",
    "terms": "the regression's terms",
}


def method(name: str) -> str:
    """A learner, or a way to combine learners."""
    return METHODS.get(name, name)


def outcome(reason: str) -> str:
    """Why a model was or was not put into service, as training recorded it."""
    reason = reason.replace("on forward validation", "on readings that it was not fitted to")
    return reason.replace("RMSE", "typical error")


def flags(quality: str) -> list[str]:
    return [FLAGS.get(flag, flag.replace("_", " ")) for flag in quality.split() if flag != "good"]


def status(reading: Reading) -> str:
    return STATUSES[reading.status]


def day(time: float, zone: tzinfo) -> str:
    return f"{moment(time, zone):%Y-%m-%d}"


def period(start: float, end: float, zone: tzinfo) -> str:
    first, last = local(start, zone), local(end, zone)
    return f"at {first}" if first == last else f"from {first} to {last}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some(names: Sequence[str], most: int = 8) -> str:
    rest = len(names) - most
    return ", ".join(names[:most]) + f" and {rest} more" * (rest > 0)


def span(seconds: float) -> str:
    """Such as "90 minutes" or "3 days": at least two of a unit, so that little is rounded away."""
    length, unit = next((each for each in _SPANS if seconds >= 2 * each[0]), (1.0, "second"))
    return counted(round(max(seconds, 0) / length), unit)


def figure(value: float | None, scale: float | None = None, sign: str = "") -> str:
    """To two digits of `scale`, such as the band's width; a dash for no number."""
    if value is None or not math.isfinite(value):
        return "\N{EN DASH}"
    if not scale or not math.isfinite(scale):
        return f"{value:{sign}z.6g}"
    return f"{value:{sign}z.{max(0, 1 - math.floor(math.log10(abs(scale))))}f}"


def particulars(act: Act, zone: tzinfo) -> str:
    """What an act changed, and the words that came with it."""
    detail = act.detail
    during = period(*act.period, zone) if "end" in detail else ""
    match act.act:
        case "offset":
            what = f"{detail['amount']:+g} from {local(detail['since'], zone)}"
        case "exclude":
            what = during
        case "enter" | "correct":
            was = f" in place of {detail['was']:.10g}" if "was" in detail else ""
            what = f"{detail['value']:.10g}{was} at {local(detail['time'], zone)}"
        case "import" | "replace":
            what = counted(detail.get("stored", 0), "new reading")
            if detail["channels"]:
                what += f" of {some(detail['channels'], 3)} {during}"
            what += _tally(detail, conflicts="in conflict", removed="superseded")
        case "void":
            what = f"{counted(detail['removed'], 'reading')} {during}"
        case "accept":
            what = counted(detail["count"], "first value" if detail["first"] else "later value")
            what += f" {during}"
        case "undo":
            verb = "restores" if detail["restores"] else "takes back"
            what = f"{verb} line {detail['original']} ({detail['act']})"
            what += _tally(detail, removed="taken out", restored="put back")
        case "rejudge":
            what = f"from {local(detail['since'], zone)}" if "since" in detail else ""
        case "refit":
            what = ", ".join(f"{new} in place of {old}" for old, new in detail["versions"].items())
        case "settings":
            what = detail["change"]
        case "rename":
            what = f"the {' and '.join(detail['of'])} {detail['was']} became {detail['became']}"
        case "deploy":
            what = detail["active"] + ", pinned" * detail["pinned"]
        case _:
            what = f"until {local(detail['until'], zone)}" if "until" in detail else ""
    undone = f" (undone by line {act.undone})" if act.undone else ""
    reason = outcome(act.words) if act.act == "deploy" else act.words
    return ": ".join(filter(None, [what, reason])) + undone


def _tally(detail: dict[str, Any], **labels: str) -> str:
    return "".join(f", {detail[key]:,} {label}" for key, label in labels.items() if key in detail)


def subject(act: Act) -> str:
    """An alarm's id says little without its instrument."""
    name = act.detail.get("instrument")
    return f"{name}, alarm {act.subject}" if name else act.subject
