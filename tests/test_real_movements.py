"""Movements added to the Möhne dam's record, which the real daemon must page."""

import json

import numpy as np
import pandas as pd

from tests.receivers import Webhook
from tests.running import Service
from tests.servers import free_port, wait_until
from tests.test_real_dam import damwatch

PLUMB, LEVEL = "RAD_Lot", "Waterlevel"
SETTINGS = """
site.name = "Möhne"
loads = {{ level = "Waterlevel", temperature = "Temperature" }}
instruments.RAD_Lot = {{ unit = "mm" }}
instruments.joint = {{ unit = "mm", critical = {{ high = 10, rate = 1 }} }}
instruments.weir = {{ unit = "l/s", critical = {{ high = 10 }} }}
mqtt = {{ port = {broker}, topics = ["dam/#"] }}
folder.path = "incoming"
notify = [{{ name = "desk", url = "{hook}" }}]
web.listen = "127.0.0.1:{port}"
training.schedule = "never"
"""


def test_growing_flooded_and_filed_movements_all_page(shared, mosquitto, tmp_path):
    record = pd.read_csv(shared / "data/moehne.csv", index_col="Date", parse_dates=True)
    record.loc["2015":"2018"].to_csv(tmp_path / "history.csv")
    config, live = tmp_path / "config.toml", record.loc["2019":].copy()
    (tmp_path / "incoming").mkdir()

    def send(rows):
        messages = [{"time": time.isoformat(), **row.dropna()} for time, row in rows.iterrows()]
        mosquitto.publish("dam/logger", *map(json.dumps, messages))

    def pages(name, until):
        """Its critical pages, once one of them is of a reading of that day or later."""

        def arrived():
            own = hook.matching(instrument=name, severity="critical")
            own = [page for page in own if page["event"] != "cleared"]
            return own and own[-1]["latest"]["time"] >= until and own

        return wait_until(arrived, what=f"a page about {name} on {until}")

    def sizes(found):
        return [page["latest"]["observed"] - (page["latest"]["expected"] or 0) for page in found]

    with Webhook() as hook:
        settings = SETTINGS.format(broker=mosquitto.port, hook=hook.url, port=free_port())
        config.write_text(settings, encoding="utf-8")
        damwatch("import", tmp_path / "history.csv", "--time", "Date", "--config", config)
        damwatch("train", PLUMB, "--config", config)
        with Service(config) as service:
            service.wait_healthy()

            # A step of 3 mm is acknowledged, and leaps to 53 mm in ten readings.
            live.loc["2019-01-11":"2019-01-24", PLUMB] += [3, 3, 3, 3, *range(8, 54, 5)]
            send(live.loc[:"2019-01-14"])
            damwatch("acknowledge", pages(PLUMB, "2019-01-11")[0]["id"], "--config", config)
            send(live.loc["2019-01-15":"2019-01-24"])
            assert np.allclose(sizes(pages(PLUMB, "2019-01-21")), [3, 8, 18, 38], atol=1)

            # A rate alarm is acknowledged, and the reading goes on past a fixed limit.
            joint = [0, 3, 6, 11, 20, 40, 90]
            live["joint"] = pd.Series(joint, pd.date_range("2019-01-25", periods=len(joint)))
            send(live.loc["2019-01-25":"2019-01-27"])
            damwatch("acknowledge", pages("joint", "2019-01-26")[0]["id"], "--config", config)
            send(live.loc["2019-01-28":"2019-01-31"])
            assert sizes(pages("joint", "2019-01-31")) == [3, 11, 20, 40, 90]

            # The level rises 2.5 m in a day, and that day's weekly reading is 50 mm off.
            weekly = live.loc["2019-02-01":"2019-04-05"].copy()
            weekly.loc[weekly.index.day_name() != "Friday", PLUMB] = np.nan
            weekly.loc["2019-04-05", [PLUMB, LEVEL]] += [50, 2.5]
            send(weekly)
            *_, flood = pages(PLUMB, "2019-04-05")
            assert (flood["event"], sizes([flood])[0] > 45) == ("raised", True)

            # Today's logger file holds five hours over a critical limit, which have passed.
            hours = pd.date_range(end=pd.Timestamp.now("UTC").floor("h"), periods=12, freq="h")
            weir = pd.Series([2, 2, *[30] * 5, *[2] * 5], hours.rename("time"), name="weir")
            weir.to_csv(tmp_path / "incoming/today.csv")
            assert sizes(pages("weir", f"{hours[2]:%F}")) == [30]
