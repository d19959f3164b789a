"""The report of a period: what the dam did, what was alarmed, and what people did about it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from damwatch.config import Settings
from damwatch.records import YEAR, Alarm
from damwatch.report import amended, charts, figures, words
from damwatch.report.trend import Trend
from damwatch.store import Act, Store
from damwatch.store.amendments import MENDING, UNDOABLE
from damwatch.training.outdated import outdated

MAX_CHARTED = 24  # instruments; a report of hundreds could be neither mailed nor printed
POOR_AVAILABILITY = 0.9
LISTED_APART = (*MENDING, "undo", "import", "deploy")


class Outcome(NamedTuple):
    alarm: Alarm
    acts: list[Act]
    unanswered: bool
    answered_after: float | None  # from the first page to the first acknowledgement or shelf


class Amendment(NamedTuple):
    act: Act
    eased: list[tuple[Act, Alarm]]  # the open alarms that it ended or lowered


def gather(
    store: Store,
    settings: Settings,
    period: tuple[float, float],
    now: float,
    chosen: Sequence[str] = (),
    progress: Callable[[Sequence[str]], Iterable[str]] = iter,
) -> dict[str, Any]:
    """All that the templates show. Alarms go by reading time, and acts by the wall clock."""
    dam, zone, names = settings.dam, settings.site.timezone, chosen or list(settings.instruments)
    own = {name: figures.of_instrument(store, name, *period) for name in progress(names)}
    left_out = dam.instruments.keys() - own.keys()
    alarms = [alarm for alarm in store.alarms(None, *period) if alarm.instrument not in left_out]
    outcomes = [_outcome(store, alarm) for alarm in alarms]
    alarms = [alarm for alarm in alarms if not alarm.withdrawn]
    acts = [act for act in store.audit(None, *period) if act.subject not in left_out]
    amendments = _amendments(store, period, left_out)
    outdated_models = [name for name in outdated(dam, store) if name in own]
    loads = {
        load: figures.of_load(store, dam, channel, *period)
        for load, channel in dam.loads.channels.items()
    }
    return {
        "settings": settings,
        "start": period[0],
        "end": period[1],
        "now": now,
        "words": words,
        "local": partial(words.local, zone=zone),
        "day": lambda time: f"{words.moment(time, zone):%Y-%m-%d}",
        "findings": _findings(store, settings, own, outcomes, period, now)
        + _record_findings(amendments, outdated_models),
        "instruments": own,
        "loads": loads,
        "outcomes": outcomes,
        "amendments": amendments,
        "imports": sum(act.act == "import" for act in acts),
        "acts": [a for a in acts if a.act not in LISTED_APART and "instrument" not in a.detail],
        "deployments": [act for act in acts if act.act == "deploy"],
        "candidates": [
            m for m in store.models() if period[0] <= m.made <= period[1] and m.instrument in own
        ],
        "load_chart": _load_chart(store, settings, period),
        "charted": {
            name: _charts(store, settings, name, own[name], alarms, period)
            for name in chosen or _worth_charting(own, alarms)
        },
    }


def _amendments(store: Store, period: tuple[float, float], left_out: set[str]) -> list[Amendment]:
    """Those made in the period, and all others that bear on its readings or its alarms."""
    (start, end), eased = period, defaultdict[int, list[tuple[Act, Alarm]]](list)
    for act in store.acts_of_kind("end", "lower"):
        if alarm := store.alarm(act.subject):
            eased[act.detail["line"]].append((act, alarm))
    found = []
    for act in store.acts_of_kind(*UNDOABLE, "undo", "refit", "rejudge"):
        own, (first, last) = eased[act.id], store.original(act).period
        times = [act.at, *(alarm.raised_at for _, alarm in own)]
        within = any(start <= time <= end for time in times) or (first <= end and start <= last)
        if (own or act.act in (*MENDING, "undo")) and within and act.subject not in left_out:
            found.append(Amendment(act, own))
    return found


def _record_findings(amendments: list[Amendment], outdated_models: list[str]) -> list[str]:
    lists = {
        "Amendments to the record": [
            f"{count} {kind}"
            for kind, count in Counter(each.act.act for each in amendments).items()
        ],
        "Alarms ended or lowered by an amendment": [
            f"{alarm.instrument} ({act.detail['severity']} {alarm.kind})"
            for each in amendments
            for act, alarm in each.eased
        ],
        "Trained on values since changed, and not yet refitted": outdated_models,
    }
    return [f"{label}: {words.some(names)}" for label, names in lists.items() if names]


def _outcome(store: Store, alarm: Alarm) -> Outcome:
    acts, pages = store.audit(alarm.id), store.deliveries(alarm.id)
    answers = [act.at for act in acts if act.act in ("acknowledge", "shelve")]
    wait = answers[0] - pages[0].queued if answers and pages else None
    return Outcome(alarm, acts, store.unanswered_since(alarm.id) is not None, wait)


def _findings(
    store: Store,
    settings: Settings,
    own: dict[str, figures.Figures],
    outcomes: list[Outcome],
    period: tuple[float, float],
    now: float,
) -> list[str]:
    """The report in a few sentences."""
    local = partial(words.local, zone=settings.site.timezone)
    alarms = [outcome.alarm for outcome in outcomes]
    raised = [alarm for alarm in alarms if alarm.raised_at >= period[0] and not alarm.withdrawn]
    critical = sum(alarm.severity == "critical" for alarm in raised)
    found = [f"Alarms raised: {len(raised)}" + f", of which {critical} critical" * bool(critical)]
    if not any(each.series.valid for each in own.values()):
        newest = store.newest_time()
        found.insert(0, "No instrument has a reading in this period")
        found[0] += f"; the newest stored is of {local(newest)}" if newest else ""
    lists = {
        "Still open": [_named(alarm) for alarm in alarms if alarm.cleared_at is None],
        "Withdrawn, as the record was mended": [_named(a) for a in alarms if a.withdrawn],
        "Not acknowledged": [_named(each.alarm) for each in outcomes if each.unanswered],
        "Out of service now": [
            f"{mark.subject} until {local(mark.until)}"
            for mark in store.marks("out of service")
            if mark.holds(now)
        ],
        "Beyond all earlier readings": [name for name in own if any(own[name].records)],
        "Fastest drift": [
            f"{name} {drift.per_year:+.2g} {settings.instruments[name].unit} a year"
            + " (a jump counts in that)" * _jumped(store, name, drift)
            for name in sorted(own, key=lambda name: -_relative_drift(own[name]))[:3]
            if (drift := own[name].drift)
        ],
        f"Available for less than {POOR_AVAILABILITY:.0%} of the time": [
            f"{name} ({share:.0%})"
            for name in own
            if (share := own[name].series.availability) is not None and share < POOR_AVAILABILITY
        ],
        "Read, but not predicted by any model": [
            name for name in own if own[name].series.valid and own[name].band is None
        ],
    }
    found += [f"{label}: {words.some(names)}" for label, names in lists.items() if names]
    if unscored := store.last_reading() - store.last_scored():
        found.append(f"Not judged yet, and left out: {words.counted(unscored, 'stored reading')}")
    return found


def _jumped(store: Store, name: str, drift: Trend) -> bool:
    alarms = [a for a in store.alarms(name, drift.start, drift.end) if not a.withdrawn]
    return any(alarm.kind == "jump" and alarm.raised_at > drift.start for alarm in alarms)


def _named(alarm: Alarm) -> str:
    return f"{alarm.instrument} ({alarm.severity} {alarm.kind})"


def _relative_drift(own: figures.Figures) -> float:
    """A year's drift in widths of the band, which compares across units."""
    return abs(own.drift.per_year) / own.band if own.drift and own.band else 0.0


def _worth_charting(own: dict[str, figures.Figures], alarms: list[Alarm]) -> list[str]:
    critical = {alarm.instrument for alarm in alarms if alarm.severity == "critical"}
    alarmed = {alarm.instrument for alarm in alarms if alarm.kind != "silent"}
    read = [name for name in own if own[name].series.valid]
    ranked = sorted(
        read, key=lambda n: (n not in critical, n not in alarmed, -_relative_drift(own[n]))
    )
    return [name for name in read if name in ranked[:MAX_CHARTED]]


def _charts(
    store: Store,
    settings: Settings,
    name: str,
    own: figures.Figures,
    alarms: list[Alarm],
    period: tuple[float, float],
) -> list[charts.Figure]:
    """The period's behaviour; and the corrected readings, for as long as the drift is taken."""
    (start, end), unit, zone = period, settings.instruments[name].unit, settings.site.timezone
    since = min(start, end - YEAR)
    verdicts = store.verdicts(name, since, end)
    offsets = [o for o in store.offsets() if o.instrument == name and since <= o.since <= end]
    recent = [verdict for verdict in verdicts if verdict.time >= start]
    shown = [alarm for alarm in alarms if alarm.instrument == name]
    found = [
        _over_period(charts.behaviour(recent, shown, unit, zone, offsets), settings, period, 500)
    ]
    amended.mark(found[0], store, settings.dam, name, period, zone)
    if own.band is not None:
        ends = [(t, own.drift.at(t)) for t in (own.drift.start, own.drift.end)] if own.drift else []
        corrected = charts.corrected(verdicts, unit, zone, offsets, ends)
        found.append(_over_period(corrected, settings, (since, end), 280))
    return found


def _load_chart(store: Store, settings: Settings, period: tuple[float, float]) -> charts.Figure:
    loads = {
        load: figures.load_values(store, settings.dam, channel, *period)
        for load, channel in settings.loads.channels.items()
    }
    figure = charts.loads(loads, settings.site.timezone)
    return _over_period(figure, settings, period, figure["layout"]["height"])


def _over_period(
    figure: charts.Figure, settings: Settings, period: tuple[float, float], height: int
) -> charts.Figure:
    """The whole period and no more, so that a gap at either end shows."""
    margin = (period[1] - period[0]) / 100
    ends = charts.wall([period[0] - margin, period[1] + margin], settings.site.timezone)
    figure["layout"]["xaxis"]["range"], figure["layout"]["height"] = ends, height
    return figure
