import io
import socket
import threading

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

from damwatch.model.version import Model
from damwatch.web import predict
from damwatch.web.app import Health, create_app
from damwatch.web.server import WebServer
from tests.rig import TOP
from tests.scenario.kit import command, predicted, table, trained
from tests.web.kit import HOME, NOW, READER_KEY, USERS, browser

LOADS = ["reservoir", "air"]
ROW = {"time": "2016-01-05", "reservoir": 1850}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("site"), USERS)


@pytest.fixture(scope="module")
def reader(site):
    """It calls the application within this process."""
    health = Health(status="ok", problems={}, waiting=0)
    app = create_app(site.settings, lambda: health, list, Model.load, lambda: NOW)
    return TestClient(app, HOME, headers={"Authorization": f"Bearer {READER_KEY}"})


def test_the_page_and_the_api_give_what_the_command_does_for_a_drawdown(site, reader):
    out = site.folder / "command.csv"
    assert command(site, "--drawdown", 7.5, "--over", "10d", "--hold", "2d", "--out", out) == 0
    form = "drawdown=7,5&level=&over=10&hold=2&start=&instrument="
    assert reader.get(f"/predict/csv?{form}").content == out.read_bytes()
    answer = reader.get(f"/api/predict?{form}").json()
    pd.testing.assert_frame_equal(pd.DataFrame(answer["predictions"]), pd.read_csv(out))
    assert "does not give air from 2015-12-31 to 2016-01-12" in answer["notes"][0]
    assert "Call if below" in reader.get(f"/predict/table?{form}").text
    assert 'name="drawdown"' in reader.get("/predict").text


def test_a_reader_sends_loads_as_a_file_or_as_json(site, reader):
    loads = table(1, 20)[LOADS]
    wanted = predicted(site, loads)
    file = {"file": ("my plan.csv", loads.to_csv(sep=";", decimal=","))}
    sent = reader.post("/predict/csv", files=file, data={"instrument": TOP})
    np.testing.assert_allclose(pd.read_csv(io.StringIO(sent.text)).upper, wanted.upper)
    rows = [{"time": time.isoformat(), **row} for time, row in loads[::-1].iterrows()]
    answer = reader.post("/api/predict", json={"loads": rows, "instrument": [TOP]}).json()
    np.testing.assert_allclose([row["upper"] for row in answer["predictions"]], wanted.upper)


def test_a_plan_needs_the_right_to_read_and_this_sites_origin(reader):
    visitor, file = TestClient(reader.app, HOME), {"file": ("plan.csv", "time,air\n2016-01-01,3")}
    for path, body in (
        ("/api/predict", {"json": {"loads": [ROW]}}),
        ("/predict/csv", {"files": file}),
    ):
        assert reader.post(path, **body).status_code == 200
        assert visitor.post(path, **body).status_code == 401
        assert reader.post(path, **body, headers={"Origin": "null"}).status_code == 403
    assert reader.post("/api/predict", files=file).status_code == 415
    assert reader.post("/predict/csv", files={"file": b"1" * 4_000_000}).status_code == 413


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"time": "soon"}, "is not a date"),
        ({"level": 3}, '"level" is not a load'),
        ({"air": "warm"}, 'air at 2016-01-05: "warm" is not a number'),
        ({"reservoir": None}, "no value of a load"),
    ],
)
def test_a_mistake_in_the_loads_is_named(reader, row, cause):
    refused = reader.post("/api/predict", json={"loads": [ROW | row]})
    assert refused.status_code == 400
    assert cause in refused.json()["detail"]


def test_a_file_that_cannot_be_read_is_named_as_text_and_too_much_is_refused(reader, monkeypatch):
    refused = reader.post("/predict/table", files={"file": ("<b>.csv", "")})
    assert (refused.status_code, ">&lt;b&gt;.csv: is empty" in refused.text) == (400, True)
    monkeypatch.setattr(predict, "MOST_ROWS", 10)
    assert "the most here is 10" in reader.get("/api/predict?level=1850&over=9").json()["detail"]


def test_an_unreadable_cell_is_noted_in_the_table_and_refused_where_no_note_can_go(reader):
    file = {"file": ("plan.csv", "time,reservoir\n2016-01-01,1860\n2016-01-02,about 1859\n")}
    assert "Left out, as unreadable: 1" in reader.post("/predict/table", files=file).text
    refused = reader.post("/predict/csv", files=file)
    assert (refused.status_code, "1 cell cannot be read" in refused.text) == (400, True)


def test_on_a_phone_a_reader_uploads_a_plan_and_gets_a_table_that_fits(site, reader):
    table(1, 30)[["reservoir"]].to_csv(plan := site.folder / "upload.csv")
    stop, key = threading.Event(), {"Authorization": f"Bearer {READER_KEY}"}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = threading.Thread(target=WebServer(reader.app, listener).run, args=[stop])
        server.start()
        try:
            with browser() as page:
                page.set_extra_http_headers(key)
                page.goto(f"http://127.0.0.1:{listener.getsockname()[1]}/predict")
                page.locator("#file-plan [name=file]").set_input_files(plan)
                page.locator("#file-plan").get_by_role("button", name="Crew's table").click()
                page.get_by_role("columnheader", name="Call if above").wait_for()
                assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        finally:
            stop.set()
            server.join()
