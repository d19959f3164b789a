"""Alarms about the loads: one for a load, however many instruments it affects."""

from collections.abc import Mapping
from math import inf

from damwatch.alarms import wording
from damwatch.alarms.finding import Finding
from damwatch.alarms.open_alarms import OpenAlarms
from damwatch.alarms.reconcile import withdraw
from damwatch.model.predictions import Predictions
from damwatch.monitor.arrivals import Arrivals
from damwatch.monitor.instrument import InstrumentMonitor
from damwatch.quality.gauge import Gauge
from damwatch.quality.screen import Fault


class LoadAlarms:
    """They state how the loads stand at the newest time of the record."""

    def __init__(
        self,
        gauges: Mapping[str, Gauge],
        instruments: Mapping[str, InstrumentMonitor],
        arrivals: Mapping[str, Arrivals],
        book: OpenAlarms,
    ) -> None:
        self._gauges, self._instruments, self._book = gauges, instruments, book
        self._arrivals = arrivals
        self._extrapolating: dict[str, InstrumentMonitor] = {}
        self.time, self._sounding = -inf, True
        self._recount()

    def note(self, instrument: InstrumentMonitor) -> None:
        """It has judged a reading."""
        if instrument.state.beyond:
            self._extrapolating[instrument.name] = instrument
        elif self._extrapolating:
            self._extrapolating.pop(instrument.name, None)

    def advance(self, time: float, is_doubted: bool = True) -> None:
        """`is_doubted` says whether any load is in doubt at that time."""
        if time >= self.time and not (is_doubted or self._extrapolating or self._sounding):
            self.time = time
            return
        self.time, self._sounding = max(self.time, time), False
        for channel, family, finding in self._findings():
            if finding:
                self._sounding = True
                self._book.sound(channel, family, finding)
            else:
                self._book.clear(channel, family, self.time)

    def revise(self, since: float, until: float = inf) -> None:
        """The record has changed from a time on, and may no longer reach as far. What it holds
        after `until` is yet to be judged."""
        self._recount()
        self.time = min(self.time, until)
        for channel, family, finding in self._findings():
            alarm = self._book.get(channel, family)
            if finding and alarm:
                self._book.follow(alarm, finding)
            elif finding:
                self._book.sound(channel, family, finding)
            elif alarm and since <= alarm.raised_at:
                withdraw(self._book, alarm)
            elif alarm:
                self._book.end(alarm, self.time)

    def _recount(self) -> None:
        newest = [gauge.end for gauge in self._gauges.values()]
        judged = [each.state.time for each in self._instruments.values() if each.tenures]
        self.time, self._extrapolating = max([-inf, *newest, *judged]), {}
        self._sounding = True  # as far as is known
        for instrument in self._instruments.values():
            self.note(instrument)

    def _findings(self) -> list[tuple[str, str, Finding | None]]:
        found = []
        for name, gauge in self._gauges.items():
            found.append((gauge.load.channel, "loads", self._fault(name, gauge)))
            found.append((gauge.load.channel, "extrapolation", self._extrapolation(name, gauge)))
        return found

    def _fault(self, name: str, gauge: Gauge) -> Finding | None:
        doubt, load = gauge.doubt(self.time), gauge.load
        fault = doubt.fault
        if fault is Fault.ABSENT and not self._book.get(load.channel, "loads"):
            # It matters once it is overdue and a reading has gone without it, unless its
            # silence is told already.
            needing = (each.state for each in self._instruments.values())
            missed = doubt.age > self._arrivals[load.channel].allowance(None) and any(
                name in state.doubts and gauge.doubt(state.time).blind for state in needing
            )
            fault = fault if missed and not self._book.get(load.channel, "silent") else None
        if not fault:
            return None
        contradicted = False
        if fault is Fault.STUCK and load.kind.vital:
            votes = [each.state.outside for each in self._instruments.values()]
            alarm = self._book.get(load.channel, "loads")
            contradicted = votes.count(True) >= max(votes.count(False), 1)
            contradicted |= alarm is not None and alarm.severity == "critical"
        grave = load.kind.vital and (contradicted or fault is not Fault.STUCK)
        message = wording.gauge(load, fault, contradicted)
        return Finding("loads", "critical" if grave else "warning", message, self.time)

    def _extrapolation(self, name: str, gauge: Gauge) -> Finding | None:
        for instrument in self._extrapolating.values():
            if name in instrument.state.beyond and (model := instrument.active):
                (column, low, high), time = model.ranges[name], instrument.state.time
                series = {load: each.series for load, each in self._gauges.items()}
                value = float(Predictions(series, {}).factors(model, [time])[0, column])
                message = wording.extrapolation(gauge.load, value, low, high)
                numbers, notes = (value, None, low, high), {"bands": wording.LESS_SURE}
                return Finding(
                    "extrapolation", "warning", message, self.time, *numbers, notes=notes
                )
        return None
