"""Readings on their way in: from a broker, a database, and files."""

import time
from collections.abc import Callable

from damwatch.config import Settings
from damwatch.ingest.source import Source


def sources(
    settings: Settings, on_stored: Callable[[], None], clock: Callable[[], float] = time.time
) -> list[Source]:
    """The live sources that the settings name. Only their own libraries are loaded."""
    found: list[Source] = []
    if settings.mqtt and settings.mqtt.topics:
        from damwatch.ingest.mqtt import MqttSource

        found.append(MqttSource(settings, on_stored, clock))
    if settings.influxdb and settings.influxdb.measurement:
        from damwatch.ingest.influx import InfluxSource

        found.append(InfluxSource(settings, on_stored, clock))
    if settings.folder:
        from damwatch.ingest.folder import FolderSource

        found.append(FolderSource(settings, on_stored, clock))
    return found
