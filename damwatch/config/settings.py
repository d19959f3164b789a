"""The settings file as a whole. One file describes one dam."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field, PrivateAttr, ValidationInfo, field_validator

from damwatch.config.service import Receiver, Report, Service, Site, matches
from damwatch.config.sources import Folder, InfluxDB, Mqtt, NamedLayout, matches_file
from damwatch.config.training import Training
from damwatch.config.web import Web
from damwatch.dam import Alarms, Dam, Instrument, Loads
from damwatch.section import Name, Section


class Settings(Section):
    site: Site
    loads: Loads
    instruments: dict[Name, Instrument] = Field(min_length=1)
    alarms: Alarms = Alarms()
    training: Training = Training()
    mqtt: Mqtt | None = None
    influxdb: InfluxDB | None = None
    folder: Folder | None = None
    layouts: dict[Name, NamedLayout] = Field(default_factory=dict)
    web: Web = Web()
    service: Service = Service()
    notify: list[Receiver] = Field(default_factory=list)
    report: Report = Report()
    _file: Path = PrivateAttr(Path("config.toml"))

    @property
    def file(self) -> Path:
        """Where these settings were read from."""
        return self._file

    @cached_property
    def dam(self) -> Dam:
        return Dam(
            name=self.site.name,
            timezone=self.site.timezone,
            loads=self.loads,
            instruments=self.instruments,
            alarms=self.alarms,
        )

    def layout_of(self, file: str) -> str | None:
        """The name of the first layout whose patterns match the name of a file."""
        return next(
            (n for n, own in self.layouts.items() if matches_file(file, own.patterns)), None
        )

    def unknown_channels(self) -> Iterator[tuple[str, str]]:
        """Each mapping of a source to a channel that does not exist, with its key path."""
        routes = enumerate(self.mqtt.routes if self.mqtt else ())
        tables = [(f"mqtt.routes[{at}]", route) for at, route in routes]
        targets = {f"{key}.channel": route.channel for key, route in tables if route.channel}
        sources: list[tuple[str, Any]] = [("influxdb", self.influxdb), ("folder", self.folder)]
        sources += [(f"layouts.{name}", layout) for name, layout in self.layouts.items()]
        for key, table in *tables, *sources:
            if table:
                targets |= {f"{key}.fields.{name}": to for name, to in table.fields.items()}
        for key, channel in targets.items():
            if channel not in self.dam.raw_channels:
                yield key, f"{channel} is not the channel of any load or instrument"

    @field_validator("notify")
    @classmethod
    def _known_instruments(cls, notify: list[Receiver], info: ValidationInfo) -> list[Receiver]:
        """With a misspelt name, a receiver would silently get no alarms."""
        if {"instruments", "loads"} <= info.data.keys():
            names = [*info.data["instruments"], *info.data["loads"].channels.values()]
            for receiver in notify:
                for pattern in receiver.instruments or ():
                    if not any(matches(name, pattern) for name in names):
                        raise ValueError(
                            f"{receiver.name} takes {pattern}, which matches no instrument or load"
                        )
        return notify

    @field_validator("report")
    @classmethod
    def _has_mail_receivers(cls, report: Report, info: ValidationInfo) -> Report:
        if "notify" in info.data:
            mailboxes = {receiver.name for receiver in info.data["notify"] if receiver.is_mail}
            if others := set(report.to or ()) - mailboxes:
                raise ValueError(f"{min(others)} is not a [[notify]] receiver with a mailto url")
            if report.schedule != "never" and not mailboxes:
                raise ValueError("a scheduled report needs a [[notify]] receiver with a mailto url")
        return report
