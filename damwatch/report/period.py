"""The report of a period: what the dam did, what was alarmed, and what people did about it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from math import inf
from typing import Any, NamedTuple

from damwatch.alarms.incidents import Incident
from damwatch.analysis.analyst import Analyst, History, answer
from damwatch.analysis.drift import Drift
from damwatch.analysis.lines import lines
from damwatch.config import Settings
from damwatch.records import MINUTE, Alarm
from damwatch.report import amended, analyses, analysis_words, charts, figures, plots, words
from damwatch.report.conclusion import Evidence
from damwatch.store import Act, Store, series
from damwatch.store.amendments import MENDING, UNDOABLE
from damwatch.training.outdated import outdated

MAX_CHARTED, MAX_LINES = 24, 8  # a report with hundreds could be neither mailed nor printed
POOR_AVAILABILITY = 0.9
LISTED_APART = (*MENDING, "undo", "import", "deploy")


class Outcome(NamedTuple):
    incident: Incident  # with those of its alarms that were open in the period
    acts: list[Act]
    unanswered: list[Alarm]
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
    analyst, own, drifts, ranges = Analyst(dam, store), {}, {}, {}
    for name in progress(names):
        own[name] = figures.of_instrument(store, name, *period)
        drifts[name] = answer(analyst.drift, name, period[1])
        history = answer(analyst.history, name, *period)
        ranges[name] = analyses.ranges(history) if isinstance(history, History) else None
    drifts = dict(sorted(drifts.items(), key=lambda each: -_relative(each[1], own[each[0]])))
    left_out = dam.instruments.keys() - own.keys()
    alarms = [alarm for alarm in store.alarms(None, *period) if alarm.instrument not in left_out]
    outcomes = _outcomes(store, alarms)
    alarms = [alarm for alarm in alarms if not alarm.withdrawn]
    acts = [act for act in store.audit(None, *period) if act.subject not in left_out]
    amendments = _amendments(store, period, left_out)
    outdated_models = [name for name in outdated(dam, store) if name in own]
    loads = {load: figures.of_load(store, gauge, *period) for load, gauge in analyst.gauges.items()}
    evidence = Evidence(settings, period, own, drifts, alarms, _is_unfinished(store, period[1]))
    stations = [line for line in lines(dam) if left_out.isdisjoint(line.stations)][:MAX_LINES]
    return {
        "settings": settings,
        "start": period[0],
        "end": period[1],
        "now": now,
        "words": words,
        "local": partial(words.local, zone=zone),
        "analysis_words": analysis_words,
        "day": partial(words.day, zone=zone),
        "conclusion": evidence.conclusion(),
        "findings": _findings(store, settings, own, outcomes, period, now)
        + _record_findings(amendments, outdated_models),
        "instruments": own,
        "drifts": drifts,
        "ranges": ranges,
        "loads": loads,
        "outcomes": outcomes,
        "amendments": amendments,
        "imports": sum(act.act == "import" for act in acts),
        "acts": [a for a in acts if a.act not in LISTED_APART and "instrument" not in a.detail],
        "deployments": [act for act in acts if act.act == "deploy"],
        "candidates": [
            m for m in store.models() if period[0] <= m.made <= period[1] and m.instrument in own
        ],
        "load_chart": _load_chart(analyst, settings, period),
        "lines": analyses.drawn_lines(analyst, stations, _dates(store, own, loads, period), zone),
        "charted": {
            name: _charts(analyst, settings, name, alarms, period)
            for name in chosen or _worth_charting(own, list(drifts), alarms)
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


def _outcomes(store: Store, alarms: list[Alarm]) -> list[Outcome]:
    """One for each incident. An answer to an incident is an act on each of its alarms."""
    incidents, found = defaultdict(list), []
    for alarm in alarms:
        incidents[alarm.incident].append(alarm)
    for own in incidents.values():
        acts = sorted((act for alarm in own for act in store.audit(alarm.id)), key=lambda a: a.id)
        pages = [page.queued for alarm in own for page in store.deliveries(alarm.id)]
        answers = [act.at for act in acts if act.act in ("acknowledge", "shelve")]
        distinct = {(act.at // MINUTE, act.act, act.who, act.words): act for act in acts}
        unanswered = [alarm for alarm in own if store.unanswered_since(alarm.id) is not None]
        wait = answers[0] - min(pages) if answers and pages else None
        found.append(Outcome(Incident.of(own), list(distinct.values()), unanswered, wait))
    return found


def _is_unfinished(store: Store, end: float) -> bool:
    """Whether the engine has yet to judge a stored reading up to `end`, or to judge it again."""
    waiting = store.earliest_after(store.last_scored(), store.channels())
    return min([waiting, *(since for since, _ in store.pending().values())]) <= end


def _findings(
    store: Store,
    settings: Settings,
    own: dict[str, figures.Figures],
    outcomes: list[Outcome],
    period: tuple[float, float],
    now: float,
) -> list[str]:
    """The facts that follow the conclusion."""
    local = partial(words.local, zone=settings.site.timezone)
    alarms = [alarm for outcome in outcomes for alarm in outcome.incident.alarms]
    raised = [alarm for alarm in alarms if alarm.raised_at >= period[0] and not alarm.withdrawn]
    critical = sum(alarm.severity == "critical" for alarm in raised)
    found = [f"Alarms raised: {len(raised)}" + f", of which {critical} critical" * bool(critical)]
    if 0 < (events := len({alarm.incident for alarm in raised})) < len(raised):
        found[0] += f", in {words.counted(events, 'incident')}"
    if not any(each.series.valid for each in own.values()):
        newest = store.newest_time()
        found.insert(0, "No instrument has a reading in this period")
        found[0] += f"; the newest stored is of {local(newest)}" if newest else ""
    lists = {
        "Still open": [_named(alarm) for alarm in alarms if alarm.cleared_at is None],
        "Withdrawn, as the record was mended": [_named(a) for a in alarms if a.withdrawn],
        "Not acknowledged": [_named(alarm) for each in outcomes for alarm in each.unanswered],
        "Out of service now": [
            f"{mark.subject} until {local(mark.until)}"
            for mark in store.marks("out of service")
            if mark.holds(now)
        ],
        "Beyond all earlier readings": [name for name in own if any(own[name].records)],
        f"Available for less than {POOR_AVAILABILITY:.0%} of the time": [
            f"{name} ({share:.0%})"
            for name in own
            if (share := own[name].series.availability) is not None and share < POOR_AVAILABILITY
        ],
    }
    found += [f"{label}: {words.some(names)}" for label, names in lists.items() if names]
    if unscored := store.last_reading() - store.last_scored():
        found.append(f"Not judged yet, and left out: {words.counted(unscored, 'stored reading')}")
    return found


def _named(alarm: Alarm) -> str:
    return f"{alarm.instrument} ({alarm.severity} {alarm.kind})"


def _relative(drift: Drift | str, own: figures.Figures) -> float:
    """A year's drift in widths of the band, which compares across units; 0 if none can be told."""
    if isinstance(drift, str) or not own.band:
        return 0.0
    return max(abs(rate.value * rate.sign) for rate in (drift.rate, drift.later)) / own.band


def _worth_charting(
    own: dict[str, figures.Figures], by_drift: list[str], alarms: list[Alarm]
) -> list[str]:
    critical = {alarm.instrument for alarm in alarms if alarm.severity == "critical"}
    alarmed = {alarm.instrument for alarm in alarms if alarm.kind != "silent"}
    read = [name for name in by_drift if own[name].series.valid]
    ranked = sorted(read, key=lambda name: (name not in critical, name not in alarmed))
    return [name for name in own if name in ranked[:MAX_CHARTED]]


def _dates(
    store: Store,
    names: Iterable[str],
    loads: dict[str, figures.Series],
    period: tuple[float, float],
) -> list[float]:
    """For the lines' shapes: the first and the last reading, and the extremes of the level."""
    read = [time for name in names for time in series.span(store, name, *period) or ()]
    level = loads.get("level")
    extremes = [each.time for each in (level.low, level.high) if each] if level else []
    return sorted({min(read), max(read), *extremes}) if read else []


def _charts(
    analyst: Analyst,
    settings: Settings,
    name: str,
    alarms: list[Alarm],
    period: tuple[float, float],
) -> dict[str, plots.Figure]:
    """The period's behaviour, and the analyses of the whole record up to its end."""
    (start, end), unit, zone = period, settings.instruments[name].unit, settings.site.timezone
    store, shown = analyst.store, [alarm for alarm in alarms if alarm.instrument == name]
    offsets = [o for o in analyst.offsets(name) if o.instrument == name and start <= o.since <= end]
    table, _ = series.history(store, name, None, start, end)
    behaviour = charts.behaviour(table, shown, unit, zone, offsets)
    amended.mark(behaviour, store, settings.dam, name, period, zone)
    found = {"behaviour": _over_period(behaviour, settings, period, 420)}
    return found | analyses.instrument_charts(analyst, name, zone, (-inf, end), period)


def _load_chart(analyst: Analyst, settings: Settings, period: tuple[float, float]) -> plots.Figure:
    loads = {
        ", ".join(filter(None, [load, gauge.load.unit])): figures.load_values(
            analyst.store, gauge, *period
        )
        for load, gauge in analyst.gauges.items()
    }
    figure = charts.loads(loads, settings.site.timezone)
    return _over_period(figure, settings, period, figure["layout"]["height"])


def _over_period(
    figure: plots.Figure, settings: Settings, period: tuple[float, float], height: int
) -> plots.Figure:
    """The whole period and no more, so that a gap at either end shows."""
    margin = (period[1] - period[0]) / 100
    ends = plots.wall([period[0] - margin, period[1] + margin], settings.site.timezone)
    figure["layout"]["xaxis"]["range"], figure["layout"]["height"] = ends, height
    return figure
