"""Commands that set up and run the service."""

import sqlite3
import time
from typing import TYPE_CHECKING, Annotated, cast

import typer

from damwatch.cli.options import DEFAULT_CONFIG, Config
from damwatch.records import BEHAVIOUR, Alarm, Kind, UserError
from damwatch.report.words import counted, some
from damwatch.store import Store
from damwatch.store.database import schema_version
from damwatch.store.schema import MIGRATIONS

if TYPE_CHECKING:
    from damwatch.config import Settings

commands = typer.Typer()


@commands.command()
def check(config: Config = DEFAULT_CONFIG) -> None:
    """List the mistakes in the settings.

    It also says what each change since the last run will do.
    """
    from damwatch.config import load

    settings = load(config, thorough=True)
    changes = _changes(settings)
    size = counted(len(settings.instruments), "instrument")
    print(f"{config} is valid: {settings.site.name}, {size}.")
    for line in *changes, *_cautions(settings):
        print(line)


def _changes(settings: "Settings") -> list[str]:
    """How they differ from the settings that the store was judged under. It alters nothing."""
    from damwatch.desk.settings_advice import harmless
    from damwatch.desk.settings_guard import verify

    state_dir = settings.site.state_dir
    try:
        version = schema_version(state_dir)
    except (OSError, sqlite3.OperationalError) as error:
        return [
            f"The settings were not compared with the store, which cannot be read here: {error}."
        ]
    if version < len(MIGRATIONS):
        older = "The store was made by an older damwatch, and is migrated at the next start."
        return [older] if version else []
    with Store(state_dir) as store:
        return [f"Changed: {harmless(change)}" for change in verify(settings, store)]


def _cautions(settings: "Settings") -> list[str]:
    from damwatch.config.web import ADD_A_USER

    unlimited = ", ".join(
        name for name, each in settings.instruments.items() if not each.has_limits
    )
    mqtt, influxdb, web = settings.mqtt, settings.influxdb, settings.web
    live = (mqtt and mqtt.topics) or (influxdb and influxdb.measurement) or settings.folder
    cautions = {
        f"These have no fixed limits, so only a model can watch them: {unlimited}.": unlimited,
        "There is no source, so readings come only by `damwatch import`.": not live,
        "There is no [[notify]] receiver, so nobody is told of an alarm.": not settings.notify,
        f"Nobody can open the page, since there is no user: {ADD_A_USER}.": not (
            web.has_keys or web.anonymous_read
        ),
        f"Anybody who can reach {web.listen} may read the page, with no key.": web.anonymous_read,
    }
    return [caution for caution, applies in cautions.items() if applies] + _unrouted(settings)


def _unrouted(settings: "Settings") -> list[str]:
    """The warnings that no receiver takes. A critical alarm always goes to some receiver."""
    kinds: dict[str, tuple[str, ...]]
    kinds = dict.fromkeys(settings.instruments, (*BEHAVIOUR, "limit", "sensor", "silent"))
    kinds |= dict.fromkeys(settings.loads.channels.values(), ("loads", "silent", "extrapolation"))
    unrouted: dict[str, list[str]] = {}
    for name, own in (kinds | {"damwatch": ("system",)}).items():
        alarms = [Alarm("", name, cast(Kind, kind), "warning", 0, "") for kind in own]
        if lost := [a.kind for a in alarms if not any(r.takes(a) for r in settings.notify)]:
            unrouted.setdefault(", ".join(lost), []).append(name)
    found = [f"No receiver takes a warning of {some(names)}: {k}." for k, names in unrouted.items()]
    return found if settings.notify else []


@commands.command()
def run(config: Config = DEFAULT_CONFIG) -> None:
    """Run the daemon, which watches the dam. SIGTERM stops it, and SIGHUP reloads the settings."""
    from damwatch.config import load
    from damwatch.daemon.service import serve

    serve(load(config))


@commands.command("notify-test")
def notify_test(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[RECEIVER]...", help="All, unless named.")
    ] = None,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Send a test notification to each receiver."""
    from damwatch.config import load
    from damwatch.notify.endpoint import Undelivered
    from damwatch.notify.paging import notices
    from damwatch.notify.transports import transport

    settings, now = load(config), time.time()
    known = {receiver.name: receiver for receiver in settings.notify}
    if not known:
        raise UserError(f"{config} has no [[notify]] receiver")
    if unknown := set(names or ()) - known.keys():
        raise UserError(f"{config} has no receiver named {min(unknown)}, only {', '.join(known)}")
    message = "This is a test of damwatch's notifications, and says nothing about the dam"
    alarm = Alarm(f"test-{now:.0f}", "notify-test", "system", "warning", round(now, 3), message)
    failed = []
    for notice in notices("raised", alarm, [known[name] for name in names or known]):
        try:
            transport(known[notice.receiver], settings)(notice)
            print(f"{notice.receiver}: delivered")
        except (Undelivered, UserError) as error:
            print(f"{notice.receiver}: {error}")
            failed.append(notice.receiver)
    if failed:
        raise UserError(f"the test did not reach {', '.join(failed)}")
