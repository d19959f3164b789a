"""The content of mail. A failure to draw the chart or gather the facts does not stop the alarm."""

import io
import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

from damwatch.alarms.wording import along
from damwatch.config import Settings
from damwatch.desk.account import deflections, load_now
from damwatch.notify import texts
from damwatch.notify.news import News, opened
from damwatch.records import DAY, Alarm, Verdict
from damwatch.report import words
from damwatch.report.html import templates, write
from damwatch.store import Store

log = logging.getLogger(__name__)

CHART, DEFLECTION = "chart.png", "deflection.png"
FEWEST_READINGS, LOOK_BACK, DRIFT_LOOK_BACK = 45, 14 * DAY, 180 * DAY
MOST_NEIGHBOURS, MOST_LOADS, MOST_LINES, MOST_ROWS = 8, 6, 2, 100


class Mail(NamedTuple):
    subject: str
    html: str
    files: dict[str, bytes]


def compose(news: Sequence[News], settings: Settings) -> Mail:
    subject = texts.subject(news, settings)
    if len(news) > 1:
        return Mail(subject, _render("digest", settings, news=news, most=MOST_ROWS), {})
    (one,), facts, files = news, {}, {}
    alarm = one.notice.alarm
    try:
        with opened(settings) as store:
            if store and alarm.kind != "system":
                facts = _facts(store, settings, alarm)
                files = _chart(store, settings, alarm)
                files |= _deflection(store, settings, one)
    except Exception as error:
        log.warning("the mail about %s goes without its chart: %r", alarm.id, error)
    instrument = settings.instruments.get(alarm.instrument)
    unit = instrument.unit if instrument else ""
    shares = sorted((alarm.attributions or {}).items(), key=lambda share: -abs(share[1]))
    parts = {"unit": unit, "shares": shares, "files": files, "facts": facts}
    return Mail(subject, _render("alarm", settings, news=one, **parts), files)


def period_report(context: dict[str, Any]) -> Mail:
    """It goes zipped: with its script, a report is near the size that mail servers refuse."""
    first, last = (context["day"](context[key]) for key in ("start", "end"))
    name, packed = f"report-{first}-{last}", io.BytesIO()
    with TemporaryDirectory() as scratch, ZipFile(packed, "w", ZIP_DEFLATED) as archive:
        write(page := Path(scratch, f"{name}.html"), "period.html", **context)
        archive.write(page, page.name)
    subject = f"{context['settings'].site.name}: report, {first} to {last}"
    html = templates.get_template("mail/period.html").render(context)
    return Mail(subject, html, {f"{name}.zip": packed.getvalue()})


def warm_up() -> None:
    """The first chart takes seconds, and slows every other thread meanwhile."""
    with suppress(Exception):  # `compose` will say what is wrong
        from damwatch.report import snapshot

        snapshot.warm_up()


def _render(template: str, settings: Settings, **context: Any) -> str:
    return templates.get_template(f"mail/{template}.html").render(
        settings=settings,
        texts=texts,
        words=words,
        local=partial(words.local, zone=settings.site.timezone),
        **context,
    )


def _facts(store: Store, settings: Settings, alarm: Alarm) -> dict[str, Any]:
    """The dam as it is now, around the alarm."""
    name, dam = alarm.instrument, settings.dam
    loads = []
    own = dam.loads_of(name) if name in dam.instruments else list(dam.loads.measured)
    for load in (dam.loads.measured[each] for each in own[:MOST_LOADS]):
        if found := load_now(store, dam, load.channel):
            label = load.name.capitalize() if load.name == load.kind.name else load.channel
            loads.append((label, load.unit, found[0], None if load.kind.amount else found[1]))
    return {
        "newest": store.newest_verdict(name) if name in dam.instruments else None,
        "neighbours": {n: store.newest_verdict(n) for n in _neighbours(settings, alarm)},
        "loads": loads,
        "others": [
            other for other in store.alarms(open_only=True) if other.incident != alarm.incident
        ],
    }


def _neighbours(settings: Settings, alarm: Alarm) -> list[str]:
    known = alarm.instrument in settings.instruments
    return settings.dam.neighbours(alarm.instrument)[:MOST_NEIGHBOURS] if known else []


def _chart(store: Store, settings: Settings, alarm: Alarm) -> dict[str, bytes]:
    from damwatch.report import snapshot

    name, zone = alarm.instrument, settings.site.timezone
    instrument = settings.instruments.get(name)
    newest = store.newest_verdict(name) if instrument else store.newest_reading(name)
    if not newest:
        return {}
    anchor = min(alarm.raised_at, newest.time)
    start = anchor - (DRIFT_LOOK_BACK if alarm.kind == "drift" else LOOK_BACK)
    if not instrument:
        valid = settings.alarms.is_valid
        readings = [r for r in store.readings(name, start - LOOK_BACK) if valid(r.value)]
        return {CHART: snapshot.load(readings, alarm, zone)}
    start = min(start, store.time_before(name, anchor, FEWEST_READINGS) or inf)
    others: dict[str, list[Verdict]] = {
        other: store.verdicts(other, start) for other in _neighbours(settings, alarm)[:4]
    }
    return {CHART: snapshot.behaviour(store.verdicts(name, start), others, alarm, instrument, zone)}


def _deflection(store: Store, settings: Settings, news: News) -> dict[str, bytes]:
    from damwatch.report import snapshot

    lines = deflections(news.incident, settings.dam, store, MOST_LINES)
    if not lines:
        return {}
    station = settings.instruments[news.incident.lead.instrument]
    return {DEFLECTION: snapshot.deflection(dict(lines), along(station))}
