"""InfluxDB's requests: InfluxQL for 1.x and 3.x, and Flux for 2.x. Times are in milliseconds."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import httpx

from damwatch.config.sources import InfluxDB
from damwatch.ingest import tls
from damwatch.ingest.source import ServiceError
from damwatch.records import iso

TIMEOUT = 30.0
# 3 Core's limit on files, and 1.x's max-select-point and max-select-buckets.
TOO_LARGE = re.compile(r"file limit|parquet files|max-select-(point|buckets)", re.IGNORECASE)
EXPIRED = re.compile(r"(beyond|outside)( of)?( the)? retention (policy|period)", re.IGNORECASE)
NOT_SPACE = re.compile(r"\S")


class QueryTooLarge(ServiceError):
    """The server wants a shorter span of time."""


class Expired(ServiceError):
    """A point that was written is older than the server's retention period."""


class Line(NamedTuple):
    """A point to write."""

    text: str  # in the line protocol, without its timestamp
    nanoseconds: int


class Point(NamedTuple):
    time: int
    tags: dict[str, str]
    fields: dict[str, Any]


class Summary(NamedTuple):
    """What a window of time holds. It changes when a point is written there."""

    values: int
    details: list[tuple[str, str]]


class Api:
    def __init__(self, table: InfluxDB) -> None:
        self.table = table

    def summarize(self, start: int, end: int, every: int) -> dict[int, Summary]:
        """Each window that holds points, by its start. A span includes its start, not its end."""
        raise NotImplementedError

    def points(self, start: int, end: int) -> list[Point]:
        raise NotImplementedError

    def write(self, lines: list[Line]) -> None:
        """Write all that is within the retention period. Lines of one time keep their order."""
        self._write_retained(sorted(lines, key=lambda line: line.nanoseconds))

    def close(self) -> None:
        raise NotImplementedError

    def _write_retained(self, lines: list[Line]) -> bool:
        """Say whether none had expired. Hosted 3.x refuses a whole request for one that has."""
        try:
            self._post("\n".join(f"{text} {nanoseconds}" for text, nanoseconds in lines))
        except Expired:
            if (half := len(lines) // 2) and self._write_retained(lines[half:]):
                self._write_retained(lines[:half])
            return False
        return True

    def _post(self, body: str) -> None:
        raise NotImplementedError

    def _failure(self, status: int | None, said: object) -> ServiceError:
        where, text = f"InfluxDB at {self.table.url}", " ".join(str(said).split())
        for secret in filter(None, (self.table.password, self.table.token)):
            text = text.replace(secret.get_secret_value().strip(), "***")
        if status is None:
            return ServiceError(f"cannot reach {where}: {text[:300]}")
        answer = f"answered{'' if status == 200 else f' {status}'}: {text[:300]}"
        if EXPIRED.search(text):  # the status varies: 400, 403 or 422
            return Expired(f"{where} {answer}")
        if status in (401, 403):
            advice = "check the password or token, and its rights"
            return ServiceError(f"{where} refused the login; {advice}. It {answer}")
        return (QueryTooLarge if TOO_LARGE.search(text) else ServiceError)(f"{where} {answer}")

    def _token(self) -> str | None:
        token = self.table.token.get_secret_value().strip() if self.table.token else None
        if token and not (token.isascii() and token.isprintable()):  # the error would repeat it
            raise ServiceError("the token holds a character that is not allowed in one")
        return token


def connect(table: InfluxDB) -> Api:
    try:
        return Flux(table) if table.version == 2 else InfluxQL(table)
    except OSError as error:
        raise ServiceError(f"ca_file cannot be used: {error}") from None


class InfluxQL(Api):
    def __init__(self, table: InfluxDB) -> None:
        super().__init__(table)
        token, password = self._token(), table.password
        self._http = httpx.Client(
            base_url=table.url,
            params={"db": table.database}
            | ({"rp": table.retention_policy} if table.retention_policy else {}),
            headers={"Authorization": f"Token {token}"} if token else {},
            auth=(table.username or "", password.get_secret_value()) if password else None,
            verify=tls.context(table.ca_file),
            timeout=TIMEOUT,
            trust_env=False,
        )

    def summarize(self, start: int, end: int, every: int) -> dict[int, Summary]:
        rows = self._select("count(*), sum(*)", start, end, f"time({every}ms) fill(none)")
        return {
            time: Summary(
                sum(count for name, count in fields.items() if name.startswith("count")),
                [(name, f"{total:.12g}") for name, total in sorted(fields.items()) if total],
            )
            for time, _, fields in rows
        }

    def points(self, start: int, end: int) -> list[Point]:
        return self._select("*", start, end, "*")

    def close(self) -> None:
        self._http.close()

    def _post(self, body: str) -> None:
        self._request("POST", "write", {"precision": "ns"}, body)

    def _select(self, what: str, start: int, end: int, groups: str) -> list[Point]:
        table = self.table
        source = ".".join(map(_name, filter(None, (table.retention_policy, table.measurement))))
        tests = [f"time >= '{iso(start / 1000)}'", f"time < '{iso(end / 1000)}'"]
        tests += [f"{_name(tag)}::tag = {_string(value)}" for tag, value in table.where.items()]
        query = f"SELECT {what} FROM {source} WHERE {' AND '.join(tests)} GROUP BY {groups}"
        # Unless it is chunked, 1.x cuts a reply at max-row-limit, and does not always say so.
        reply = self._request("GET", "query", {"q": query, "epoch": "ms", "chunked": "true"})
        try:
            return [point for series in self._series(reply) for point in _points(series)]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._failure(200, "something that is not a query's result") from None

    def _series(self, reply: bytes) -> Iterator[dict[str, Any]]:
        unfinished = False
        for chunk in _chunks(reply.decode()):
            for result in [chunk] if "error" in chunk else chunk["results"]:
                if "error" in result:
                    raise self._failure(200, result["error"])
                series = result.get("series") or []
                unfinished = any(part.get("partial") for part in [result, *series[-1:]])
                yield from series
        if unfinished:
            raise QueryTooLarge(f"InfluxDB at {self.table.url} sent only part of its answer")

    def _request(self, method: str, path: str, query: dict[str, str], body: str = "") -> bytes:
        try:
            reply = self._http.request(method, path, params=query, content=body or None)
        except httpx.HTTPError as error:
            raise self._failure(None, str(error) or type(error).__name__) from None
        if not reply.is_success:
            raise self._failure(reply.status_code, reply.text)
        return reply.content


def _chunks(reply: str) -> Iterator[Any]:
    """1.x ends each with a newline; 3.7 to 3.10 put nothing between them."""
    decoder, end = json.JSONDecoder(), 0
    while start := NOT_SPACE.search(reply, end):
        chunk, end = decoder.raw_decode(reply, start.start())
        yield chunk


def _points(series: dict[str, Any]) -> Iterator[Point]:
    tags, columns = series.get("tags") or {}, series["columns"]
    for row in series.get("values") or []:
        fields = {name: each for name, each in zip(columns, row, strict=True) if each is not None}
        yield Point(int(fields.pop("time")), tags, fields)


def _name(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def _string(text: str) -> str:
    return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"


class Flux(Api):
    def __init__(self, table: InfluxDB) -> None:
        from influxdb_client import InfluxDBClient

        super().__init__(table)
        self._client = InfluxDBClient(
            table.url,
            self._token() or "",
            org=table.org or "",
            timeout=int(TIMEOUT * 1000),
            ssl_context=tls.context(table.ca_file),
        )

    def summarize(self, start: int, end: int, every: int) -> dict[int, Summary]:
        count = (
            f'aggregateWindow(every: {every}ms, fn: count, createEmpty: false, timeSrc: "_start")'
        )
        totals: dict[int, int] = defaultdict(int)
        for time, _, fields in self._query(start, end, count):
            totals[time // every * every] += sum(fields.values())  # range() clips the first window
        return {time: Summary(total, []) for time, total in totals.items()}

    def points(self, start: int, end: int) -> list[Point]:
        return self._query(start, end)

    def close(self) -> None:
        self._client.close()

    def _post(self, body: str) -> None:
        from influxdb_client.client.write_api import SYNCHRONOUS

        with self._explained():
            self._client.write_api(SYNCHRONOUS).write(self.table.database, record=body)  # in ns

    def _query(self, start: int, end: int, *steps: str) -> list[Point]:
        wanted = {"_measurement": self.table.measurement or "", **self.table.where}
        tests = " and ".join(f"r[{_flux(tag)}] == {_flux(value)}" for tag, value in wanted.items())
        query = [
            f"from(bucket: {_flux(self.table.database)})",
            f"range(start: {iso(start / 1000)}, stop: {iso(end / 1000)})",
            f"filter(fn: (r) => {tests})",
            *steps,
            'drop(columns: ["_start", "_stop"])',
        ]
        with self._explained():
            records = self._client.query_api().query_stream(" |> ".join(query))
            return [_flux_point(record.values) for record in records]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from influxdb_client.client.flux_csv_parser import FluxQueryException
        from influxdb_client.rest import ApiException
        from urllib3.exceptions import HTTPError

        try:
            yield
        except ApiException as error:
            raise self._failure(error.status or None, error.message or error.reason) from None
        except FluxQueryException as error:
            raise self._failure(200, error.message) from None
        except (HTTPError, OSError) as error:
            raise self._failure(None, error) from None


def _flux_point(row: dict[str, Any]) -> Point:
    tags = {k: v for k, v in row.items() if k[0] != "_" and k not in ("result", "table") and v}
    return Point(round(row["_time"].timestamp() * 1000), tags, {row["_field"]: row["_value"]})


def _flux(text: str) -> str:
    return _name(text).replace("${", "\\${")
