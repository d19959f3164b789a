"""InfluxDB 2.x and 3.x, against stand-ins that answer as the vendor's source and documents say."""

import json
import re
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

from damwatch import ingest
from damwatch.config.sources import InfluxDB
from damwatch.ingest import influx_api
from damwatch.ingest.influx_api import Line
from damwatch.ingest.source import ServiceError
from damwatch.records import DAY, HOUR, Status
from tests.ingest.kit import NOW, T0, at, plain, running, settings, stored

START = int(T0 * 1000)
FLUX_TABLE = """#datatype,string,long,dateTime:RFC3339,{kind},string,string,string
#group,false,false,false,false,true,true,true
#default,_result,,,,,,
,result,table,_time,_value,_field,_measurement,station
,,0,2024-03-12T06:00:00.25Z,{value},x,readings,PL1

"""
LIMIT = "External error: Query would exceed file limit of 432 parquet files."
FLUX_ERROR = "#datatype,string,long\n#group,true,true\n#default,,\n,error,reference\n,{},897\n"


@pytest.fixture
def server():
    """Set `answer` to a function from a request to a status and a body."""
    state = SimpleNamespace(requests=[], answer=lambda _: (204, ""))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            request = SimpleNamespace(
                path=url.path,
                query=dict(parse_qsl(url.query)),
                login=self.headers["Authorization"],
                body=self.rfile.read(int(self.headers["Content-Length"] or 0)).decode(),
            )
            state.requests.append(request)
            status, body = state.answer(request)
            self.send_response(status)
            self.send_header("Content-Length", str(len(body.encode())))
            self.end_headers()
            self.wfile.write(body.encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        state.url = f"http://127.0.0.1:{http.server_port}"
        yield state
        http.shutdown()


def table(url, version, **more):
    given = {"url": url, "version": version, "database": "dam", "measurement": "readings"}
    return given | {"token": "s3cret", "org": "utility"} | more


def api(server, version, **more):
    return influx_api.connect(InfluxDB(**table(server.url, version, **more)))


def holding(value):
    def answer(request):
        query = json.loads(request.body)["query"]
        start, stop = map(at, re.search(r"start: (\S+), stop: (\S+)\)", query).groups())
        kind, cell = ("long", 1) if "count" in query else ("double", value)
        return 200, FLUX_TABLE.format(kind=kind, value=cell) if start <= T0 < stop else "\r\n"

    return answer


def test_2x_is_read_in_flux_with_a_token(tmp_path, server):
    server.answer = holding(2.5)
    given = settings(tmp_path, influxdb=table(server.url, 2, channel="{station}"))
    with running(*ingest.sources(given, lambda: None, lambda: NOW)):
        assert plain(stored(given, 1)) == [("PL1", T0 + 0.25, 2.5)]
    asked = {(r.path, r.query["org"], r.login) for r in server.requests}
    assert asked == {("/api/v2/query", "utility", "Token s3cret")}


def test_a_value_overwritten_on_2x_reaches_the_store(tmp_path, server):
    server.answer = holding(2.5)
    given = settings(tmp_path, influxdb=table(server.url, 2, channel="{station}", poll_every="5ms"))
    with running(*ingest.sources(given, lambda: None, lambda: NOW)):
        stored(given, 1)
        server.answer = holding(2.6)
        assert [(r.value, r.status == Status.CONFLICT) for r in stored(given, 2)] == [
            (2.5, False),
            (2.6, True),
        ]


def test_names_stay_text_in_flux(server):
    server.answer = lambda _: (200, "\r\n")
    api(server, 2, measurement='a") or ${b}\\').points(START, START + 1)
    assert '== "a\\") or \\${b}\\\\")' in json.loads(server.requests[0].body)["query"]


def chunks(series, between=""):
    """As 3.x streams a result: a series to a chunk, and no chunk at all for an empty one."""
    results = [{"statement_id": 0, "series": [each], "partial": True} for each in series]
    for last in results[-1:]:
        del last["partial"]
    return between.join(json.dumps({"results": [result]}) for result in results)


@pytest.mark.parametrize("between", ["", "\n", "\r\n"])
def test_3x_gives_each_tag_set_a_chunk_with_or_without_a_newline(server, between):
    tags = [{"station": "PL1"}, {"station": "}{\u2028"}]
    series = [{"tags": each, "columns": ["time", "x"], "values": [[START, 1]]} for each in tags]
    server.answer = lambda _: (200, chunks(series, between))
    assert api(server, 3).points(START, START + 1) == [(START, each, {"x": 1}) for each in tags]


def test_3x_is_asked_for_less_until_it_is_within_its_file_limit(tmp_path, server):
    times = [T0 + hour * HOUR for hour in range(500)]

    def answer(request):
        query = request.query["q"]
        start, end = map(at, re.findall(r"time \S+ '(.*?)'", query))
        held = [int(time * 1000) for time in times if start <= time < end]
        if len(held) > 72:
            return 200, json.dumps({"results": [{"statement_id": 0, "error": LIMIT}]})
        columns, rows = ["time", "PL1"], [[time, 1.5] for time in held]
        if every := re.search(r"time\((\d+)ms\)", query):
            windows = [time // int(every[1]) * int(every[1]) for time in held]
            columns, rows = ["time", "count_PL1"], [[w, windows.count(w)] for w in set(windows)]
        return 200, chunks([{"columns": columns, "values": rows}] if rows else [])

    server.answer = answer
    given = settings(tmp_path, influxdb=table(server.url, 3))
    with running(*ingest.sources(given, lambda: None, lambda: NOW)):
        assert [reading.time for reading in stored(given, 500)] == times
    assert {(r.path, r.query["db"], r.login) for r in server.requests} == {
        ("/query", "dam", "Token s3cret")
    }


@pytest.mark.parametrize(
    ("version", "status", "body", "words"),
    [
        (2, 401, '{"code":"unauthorized","message":"unauthorized access"}', "refused the login"),
        (2, 404, '{"code":"not found","message":"could not find bucket"}', "could not find bucket"),
        (
            2,
            200,
            FLUX_TABLE.format(kind="long", value=1) + FLUX_ERROR.format("no memory"),
            "no mem",
        ),
        (3, 401, "", "refused the login"),
        (3, 400, "no such token: s3cret", r"no such token: \*\*\*"),
        (3, 200, "<html>a proxy</html>", "not a query's result"),
        (3, 200, '{"results":[{"series":[],"partial":true}]}', "only part"),
        (3, 200, '{"results":[{"partial":true}]}\n{"error":"killed"}', "killed"),
        (3, 200, '{"results":[{"partial":true}]}{"results":[{"ser', "not a query's result"),
        (3, 403, "insufficient permissions", "refused the login.*insufficient permissions"),
        (3, 302, "", "answered 302"),
    ],
)
def test_no_failure_passes_for_an_empty_answer(server, version, status, body, words):
    server.answer = lambda _: (status, body)
    with pytest.raises(ServiceError, match=words):
        api(server, version).points(START, START + int(DAY))


@pytest.mark.parametrize(
    ("version", "path", "key"), [(2, "/api/v2/write", "bucket"), (3, "/write", "db")]
)
def test_lines_are_written_in_nanoseconds(server, version, path, key):
    api(server, version).write([Line("m a=1.0", 5), Line("m a=2.0", 6)])
    (request,) = server.requests
    assert (request.path, request.query[key], request.query["precision"]) == (path, "dam", "ns")
    assert (request.body, request.login) == ("m a=1.0 5\nm a=2.0 6", "Token s3cret")


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("oldest", [1, 37, 99, 100])
def test_a_request_refused_whole_for_an_expired_point_loses_no_other(server, version, oldest):
    kept = set()

    def answer(request):
        times = [int(line.split()[-1]) for line in request.body.splitlines()]
        if min(times) < oldest:
            said = "dml handler error: data in table m is outside of the retention period"
            return 403, json.dumps({"code": "forbidden", "message": said})
        kept.update(times)
        return 204, ""

    server.answer = answer
    api(server, version).write([Line("m a=1.0", n * 37 % 100) for n in range(100)])
    assert kept == set(range(oldest, 100))
    assert len(server.requests) <= 15


def test_a_server_that_hangs_does_not_hold_up_a_stop(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        given = settings(tmp_path, influxdb=table(f"http://127.0.0.1:{mute.getsockname()[1]}", 3))
        mute.settimeout(60)
        with running(*ingest.sources(given, lambda: None), healthy=False) as source:
            line, _ = mute.accept()
        line.close()
    assert source.problem == "has not started yet"
