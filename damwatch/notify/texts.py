"""Notices in few words: subjects, and the bodies for chat and SMS."""

from collections.abc import Sequence
from textwrap import shorten
from urllib.parse import quote

from damwatch.config import Settings
from damwatch.notify.digest import gravity
from damwatch.records import Alarm
from damwatch.report.words import counted, some
from damwatch.store.outbox import Notice

HEADS = {"raised": "{}", "escalated": "now {}", "reminder": "reminder, {}", "cleared": "cleared"}


def link(settings: Settings, alarm: Alarm) -> str:
    if alarm.kind == "system":  # it may not be stored, and the overview shows the daemon's health
        return settings.web.url
    return f"{settings.web.url}/alarms/{quote(alarm.id, safe='')}"


def head(notice: Notice) -> str:
    if notice.event == "cleared" and notice.alarm.withdrawn:
        return "withdrawn"
    if notice.event == "escalated" and (notice.alarm.doubled or notice.alarm.severity == "warning"):
        return f"{notice.alarm.severity}, growing"
    return HEADS[notice.event].format(notice.alarm.severity)


def gist(notice: Notice) -> str:
    """What a notice is about, as it now stands."""
    alarm = notice.alarm
    if notice.event == "cleared":
        end = "withdrawn" if alarm.withdrawn else "over"
        return f"The {alarm.severity} {alarm.kind} alarm of {alarm.instrument} is {end}"
    named = alarm.instrument in alarm.message or alarm.kind != "system"
    return alarm.message if named else f"{alarm.instrument}: {alarm.message}"


def title(notices: Sequence[Notice], site: str) -> str:
    if len(notices) > 1:
        return " ".join(f"{site}: {tally(notices)}".split())
    alarm = notices[0].alarm
    return " ".join(f"{site}: {head(notices[0]).upper()}, {alarm.instrument}".split())


def subject(notices: Sequence[Notice], site: str) -> str:
    """A phone's lock screen shows little more of a mail."""
    if len(notices) > 1:
        return title(notices, site)
    news = gist(notices[0]).partition(". ")[0]
    return shorten(f"{site}: {head(notices[0]).upper()}: {news}", 200, placeholder="...")


def tally(notices: Sequence[Notice]) -> str:
    counts = [f"{len(own)} {label}" for label, own in grouped(notices).items()]
    alarms = counted(len({notice.alarm.id for notice in notices}), "alarm")
    return f"news of {alarms} ({'; '.join(counts)})"


def grouped(notices: Sequence[Notice]) -> dict[str, list[Notice]]:
    """The last news of each alarm, worst first."""
    groups: dict[str, list[Notice]] = {}
    latest = {notice.alarm.id: notice for notice in notices}.values()
    for notice in sorted(latest, key=lambda n: (-gravity(n), n.event == "cleared", head(n))):
        label = {"cleared": "cleared", "reminder": f"still {notice.alarm.severity}"}
        groups.setdefault(label.get(notice.event, notice.alarm.severity), []).append(notice)
    return groups


def text(notices: Sequence[Notice], settings: Settings) -> str:
    if len(notices) > 1:
        lines = [f"{label.capitalize()}: {_names(own)}" for label, own in grouped(notices).items()]
        return "\n".join([*lines, settings.web.url])
    (notice,) = notices
    topics = (
        ["end"] if notice.event == "cleared" else ["rate", "chatter", "neighbours", "unanswered"]
    )
    notes = [notice.alarm.notes[topic] for topic in topics if topic in notice.alarm.notes]
    if notice.alarm.has_changed and notice.event != "cleared":
        notes.append(f"When raised: {notice.alarm.when_raised['message']}")
    return f"{'. '.join([gist(notice), *notes])}.\n{link(settings, notice.alarm)}"


def _names(notices: Sequence[Notice]) -> str:
    return some(list(dict.fromkeys(notice.alarm.instrument for notice in notices)))
