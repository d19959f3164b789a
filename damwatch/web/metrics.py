"""The daemon and the dam, for Prometheus."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import product
from math import isfinite
from typing import get_args

from fastapi import APIRouter, Response
from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from damwatch.alarms.states import State
from damwatch.desk import incidents, overview
from damwatch.records import Severity
from damwatch.store import series
from damwatch.web.context import Context, Health, RequestContext

router = APIRouter(tags=["watching damwatch"])


@router.get("/metrics", response_class=Response)
def metrics(ctx: Context) -> Response:
    """In Prometheus's text format."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Collector(ctx))
    return Response(generate_latest(registry), media_type="text/plain; version=0.0.4")


class _Collector:
    def __init__(self, ctx: RequestContext) -> None:
        self._here, self._store = ctx, ctx.store

    def collect(self) -> list[Metric]:
        return [*self._health(), *self._queues(), *self._instruments(), *self._alarms()]

    def _health(self) -> Iterator[Metric]:
        daemon = self._here.daemon
        health, statuses = daemon.health(), get_args(Health.model_fields["status"].annotation)
        status = {each: each == health.status for each in statuses}
        yield self._gauge("status", "1 for the status of /healthz.", status, "status")
        problems = dict.fromkeys(daemon.workers(), 0) | dict.fromkeys(health.problems, 1)
        yield self._gauge("problem", "1 while a part has a problem.", problems, "subject")
        yield self._gauge("waiting_readings", "Those without loads yet.", {(): health.waiting})

    def _queues(self) -> Iterator[Metric]:
        store, now = self._store, self._here.now
        yield self._counter("readings", "Readings stored.", store.last_reading())
        yield self._counter("verdicts", "Readings judged.", store.last_verdict())
        yield self._counter("rejects", "Input refused.", series.rejects_so_far(store))
        unscored = store.readings_after(store.last_scored(), 1)
        wait = {(): max((now - reading.received for reading in unscored), default=0)}
        yield self._gauge("oldest_unscored_seconds", "The wait for the monitor.", wait)
        waits = {each.name: self._unsent(each.name) for each in self._here.settings.notify}
        yield self._gauge("oldest_unsent_seconds", "The wait for a receiver.", waits, "receiver")

    def _unsent(self, receiver: str) -> float:
        waits = (
            self._here.now - delivery.queued
            for owed in self._store.unsent(receiver)[:1]
            for delivery in self._store.deliveries(owed.alarm)
            if delivery.receiver == receiver and delivery.sent is None
        )
        return max(waits, default=0)

    def _instruments(self) -> Iterator[Metric]:
        rows = overview.instruments(self._here.dam, self._store, self._here.now)
        states = dict.fromkeys(overview.STATES, 0) | Counter(row.state for row in rows)
        yield self._gauge("instruments", "Instruments in each state.", states, "state")
        times = {row.name: row.verdict.time for row in rows if row.verdict}
        yield self._gauge("reading_timestamp_seconds", "Of the newest.", times, "instrument")
        shares = {row.name: row.share for row in rows if isfinite(row.share)}
        yield self._gauge("residual_ratio", "Beyond 1, it is out of band.", shares, "instrument")

    def _alarms(self) -> Iterator[Metric]:
        store, now = self._store, self._here.now
        none = dict.fromkeys(product(get_args(Severity), list(State)[:-2]), 0)
        alarms = overview.listed(store, now)
        for name, rows in ("alarms", alarms), ("incidents", incidents.listed(store, alarms, now)):
            counts = none | Counter((each.severity, handling.state) for each, handling in rows)
            yield self._gauge(name, f"Listed {name}.", counts, "severity", "handling")

    def _gauge(self, name: str, meaning: str, values: Mapping, *labels: str) -> Metric:
        metric = GaugeMetricFamily(f"damwatch_{name}", meaning, labels=["dam", *labels])
        for key, value in values.items():
            metric.add_metric([self._here.dam.name, *([key] if len(labels) == 1 else key)], value)
        return metric

    def _counter(self, name: str, meaning: str, value: int) -> Metric:
        metric = CounterMetricFamily(f"damwatch_{name}", meaning, labels=["dam"])
        metric.add_metric([self._here.dam.name], value)
        return metric
