"""A site's store, opened for reading alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from math import inf
from os import PathLike
from pathlib import Path

import pandas as pd

from damwatch import config
from damwatch.analysis.analyst import Analyst
from damwatch.analysis.change import Event, changes
from damwatch.desk.acts import known
from damwatch.desk.record import channels_of
from damwatch.desk.settings_guard import verify
from damwatch.notebook import analyses, tables
from damwatch.notebook.model import Model
from damwatch.notebook.settings import process_settings_kept
from damwatch.notebook.tables import Time
from damwatch.quality.samples import Sampler, raw_samples
from damwatch.records import UserError
from damwatch.scenario.outlook import Predictor
from damwatch.store import Store


class Site:
    """The dam of a settings file. Each call sees the store at one moment, and holds up no daemon.

    Times are in the site's zone. `start` and `end` are included, and so is all of an `end` that
    is a bare date.
    """

    def __init__(self, settings: str | PathLike[str] = "config.toml") -> None:
        self._settings = config.load(Path(settings))
        self._dam, self._zone = self._settings.dam, self._settings.site.timezone

    def __repr__(self) -> str:
        return f"<Site {self._dam.name}, stored in {self._settings.site.state_dir}>"

    @property
    def instruments(self) -> list[str]:
        return list(self._dam.instruments)

    @property
    def loads(self) -> dict[str, str]:
        """The kind of each load, by its channel."""
        return {load.channel: load.kind.name for load in self._dam.loads.measured.values()}

    def readings(
        self, *names: str, start: Time | None = None, end: Time | None = None, raw: bool = False
    ) -> pd.DataFrame:
        """The valid readings that count, in a column for each instrument or channel named, or for
        every load and instrument. An instrument's have its formula, sign, scale and offsets
        applied. With `raw`, the columns are the channels behind them, as they came."""
        dam, (first, last) = self._dam, self._period(start, end)
        wanted = list(names or [*self.loads, *dam.instruments])
        channels = [channel for name in wanted for channel in channels_of(dam, name)]
        columns = {}
        with self._store() as store:
            sampler = Sampler(dam, store.offsets())
            for name in dict.fromkeys(channels if raw else wanted):
                if raw or name not in dam.instruments:
                    samples = raw_samples(dam, name, store.readings(name, first, last))
                else:
                    period = first - sampler.margin(name), last + sampler.margin(name)
                    own = [
                        r for each in sampler.channels(name) for r in store.readings(each, *period)
                    ]
                    samples = sampler.samples(name, own)
                values = {
                    s.time: s.value for s in samples if s.is_sound and first <= s.time <= last
                }
                columns[name] = pd.Series(values, dtype=float)
        table = pd.DataFrame(columns).sort_index()
        return table.set_axis(tables.index(table.index, self._zone))

    def verdicts(
        self, *names: str, start: Time | None = None, end: Time | None = None
    ) -> pd.DataFrame:
        """A row for each judged reading of the instruments named, or of all."""
        period = self._period(start, end)
        with self._store() as store:
            found = [v for name in self._named(names) for v in store.verdicts(name, *period)]
        return tables.of_verdicts(found, self._zone)

    def alarms(
        self, *names: str, start: Time | None = None, end: Time | None = None
    ) -> pd.DataFrame:
        """Those that were open in the period, oldest first: of the instruments named, or all."""
        wanted = self._named(names)
        with self._store() as store:
            found = store.alarms(None, *self._period(start, end))
        return tables.of_alarms(
            (a for a in found if not names or a.instrument in wanted), self._zone
        )

    @process_settings_kept()
    def parts(
        self, *names: str, start: Time | None = None, end: Time | None = None
    ) -> pd.DataFrame:
        """Each reading with its loads, its corrected value and its parts: `export --parts`."""
        period = self._period(start, end)
        with self._store() as store:
            analyst = Analyst(self._dam, store)
            return analyses.of_parts(analyst, self._named(names), period, self._zone)

    @process_settings_kept()
    def drift(self, *names: str, end: Time | None = None) -> pd.DataFrame:
        """Each instrument's long-term rate up to `end`, in its unit a year, as `damwatch drift`
        gives it. `lower` and `upper` are its 95% interval, and `sign` is 0 if that holds zero."""
        _, until = self._period(None, end)
        with self._store() as store:
            found = Analyst(self._dam, store).drifts(self._named(names), until)
        return analyses.of_drifts(found, self._dam, self._zone)

    @process_settings_kept()
    def before_after(
        self, time: Time, *names: str, until: Time | None = None, window: str | timedelta = "30d"
    ) -> pd.DataFrame:
        """Each instrument's change in corrected reading across an event, with its 95% interval,
        as `damwatch before-after` gives it."""
        start = tables.moment("time", time, self._zone)
        end = start if until is None else tables.moment("until", until, self._zone, end_of_day=True)
        event = Event(start, end, tables.duration("window", window))
        with self._store() as store:
            found = changes(Analyst(self._dam, store), event, self._named(names))
        return analyses.of_changes(found, self._dam, self._zone)

    @process_settings_kept()
    def model(self, name: str) -> Model:
        """An instrument's active model, with the loads stored so far as its past."""
        with self._store() as store:
            predictor = Predictor.of(self._settings, store, [name])
            return Model(name, self._zone, self._dam, predictor.models[name], predictor.past(-inf))

    @contextmanager
    def _store(self) -> Iterator[Store]:
        with Store(self._settings.site.state_dir, read_only=True) as store, store.snapshot():
            verify(self._settings, store)
            yield store

    def _named(self, names: tuple[str, ...]) -> list[str]:
        return [known(self._dam, name) for name in dict.fromkeys(names)] or self.instruments

    def _period(self, start: Time | None, end: Time | None) -> tuple[float, float]:
        first = -inf if start is None else tables.moment("start", start, self._zone)
        last = inf if end is None else tables.moment("end", end, self._zone, end_of_day=True)
        if last < first:
            raise UserError("the period ends before it starts")
        return first, last
