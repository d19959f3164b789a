"""The settings file as a whole. One file describes one dam."""

from functools import cached_property
from pathlib import Path

from pydantic import Field, PrivateAttr

from damwatch.config.service import Receiver, Service, Site
from damwatch.config.sources import Folder, InfluxDB, Mqtt
from damwatch.config.training import Training
from damwatch.config.web import Web
from damwatch.dam import Alarms, Dam, Instrument, Loads, Name, Table


class Settings(Table):
    site: Site
    loads: Loads
    instruments: dict[Name, Instrument] = Field(min_length=1)
    alarms: Alarms = Alarms()
    training: Training = Training()
    mqtt: Mqtt | None = None
    influxdb: InfluxDB | None = None
    folder: Folder | None = None
    web: Web = Web()
    service: Service = Service()
    notify: list[Receiver] = Field(default_factory=list)
    _file: Path = PrivateAttr(Path("config.toml"))

    @property
    def file(self) -> Path:
        """Where these settings were read from."""
        return self._file

    @cached_property
    def dam(self) -> Dam:
        return Dam(
            name=self.site.name, loads=self.loads, instruments=self.instruments, alarms=self.alarms
        )
