"""News in few words: subjects, and the bodies for chat and SMS."""

from collections.abc import Sequence
from textwrap import shorten
from urllib.parse import quote

from damwatch.alarms.incidents import Incident
from damwatch.config import Settings
from damwatch.desk.account import headline, place
from damwatch.notify.news import News
from damwatch.report.words import counted, some

HEADS = {"raised": "{}", "escalated": "now {}", "reminder": "reminder, {}", "cleared": "cleared"}


def link(settings: Settings, news: News) -> str:
    alarm, *others = news.incident.alarms
    if alarm.kind == "system":  # it may not be stored, and the overview shows the daemon's health
        return settings.web.url
    page, name = ("incidents", news.incident.id) if others else ("alarms", alarm.id)
    return f"{settings.web.url}/{page}/{quote(name, safe='')}"


def head(news: News) -> str:
    (_, _, event, alarm), severity = news.notice, news.incident.severity
    if event == "cleared":
        return "partly " * bool(news.incident.open) + (
            "withdrawn" if alarm.withdrawn else "cleared"
        )
    if news.has_spread:
        return f"{severity}, spreading"
    if event == "escalated" and (alarm.doubled or alarm.severity == "warning"):
        return f"{severity}, growing"
    return HEADS[event].format(severity)


def gist(news: News, settings: Settings) -> str:
    """What is new, as it now stands."""
    incident, alarm = news.incident, news.notice.alarm
    if news.notice.event == "cleared":
        end, where = "withdrawn" if alarm.withdrawn else "over", place(incident, settings.dam)
        if incident.alarms[1:] and not incident.open and len(incident.instruments) > 1:
            return f"The {incident.severity} incident at {where} is {end}"
        others = f", and so {'are' if news.notices[2:] else 'is'} {len(news.notices) - 1} more"
        ended = f"The {alarm.severity} {alarm.kind} alarm of {alarm.instrument} is {end}"
        ended += others * bool(news.notices[1:])
        return ended + f". The incident is still open at {where}" * bool(incident.open)
    own = headline(Incident.of([alarm]), settings.dam)
    if not incident.instruments[1:]:
        return own
    joined = sorted({each.alarm.instrument for each in news.notices if each.event == "raised"})
    spread = [f"It has spread to {some(joined, 4)}"] * news.has_spread
    return ". ".join([headline(incident, settings.dam), *spread, own])


def title(news: Sequence[News], settings: Settings) -> str:
    what = tally(news)
    if len(news) == 1:
        what = f"{head(news[0]).upper()}, {place(news[0].incident, settings.dam)}"
    return " ".join(f"{settings.site.name}: {what}".split())


def subject(news: Sequence[News], settings: Settings) -> str:
    """A phone's lock screen shows little more of a mail."""
    if len(news) > 1:
        return title(news, settings)
    first = gist(news[0], settings).partition(". ")[0]
    return shorten(
        f"{settings.site.name}: {head(news[0]).upper()}: {first}", 200, placeholder="..."
    )


def tally(news: Sequence[News]) -> str:
    counts = [f"{len(own)} {label}" for label, own in grouped(news).items()]
    return f"news of {counted(len(news), 'incident')} ({'; '.join(counts)})"


def grouped(news: Sequence[News]) -> dict[str, list[News]]:
    groups: dict[str, list[News]] = {}
    for each in news:
        severity = each.incident.severity
        label = {"cleared": head(each), "reminder": f"still {severity}"}
        groups.setdefault(label.get(each.notice.event, severity), []).append(each)
    return groups


def text(news: Sequence[News], settings: Settings) -> str:
    if len(news) > 1:
        lines = [
            f"{label.capitalize()}: {some([place(each.incident, settings.dam) for each in own])}"
            for label, own in grouped(news).items()
        ]
        return "\n".join([*lines, *instructions(news), settings.web.url])
    (one,) = news
    alarm, over = one.notice.alarm, one.notice.event == "cleared"
    topics = (
        ["chatter", "unanswered"]
        if "How fast" in one.account
        else ["rate", "chatter", "neighbours", "unanswered"]
    )
    notes = [alarm.notes[topic] for topic in (["end"] if over else topics) if topic in alarm.notes]
    if alarm.has_changed and not over and not one.incident.instruments[1:]:
        notes.append(f"When raised: {alarm.when_raised['message']}")
    facts = [f"{heading}: {fact}." for heading, fact in one.account.items()]
    # The link comes before the account, since an SMS may be cut short.
    return "\n".join([f"{'. '.join([gist(one, settings), *notes])}.", link(settings, one), *facts])


def instructions(news: Sequence[News]) -> list[str]:
    """The site's own, each once."""
    own = (each.account.get("Instructions") for each in news)
    return [f"Instructions: {each}." for each in dict.fromkeys(own) if each]
