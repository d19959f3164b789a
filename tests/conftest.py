from pathlib import Path

import pytest

from tests.servers import Influx, Mosquitto, required


@pytest.fixture(scope="session")
def shared():
    """The folder of real records and input samples, beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("there is no ../shared/data beside the checkout")
    return folder


@pytest.fixture
def mosquitto(tmp_path):
    with required(Mosquitto)(tmp_path / "mosquitto") as broker:
        yield broker


@pytest.fixture
def influxdb(tmp_path):
    """A server with an empty database named dam."""
    with required(Influx)(tmp_path / "influxdb") as server:
        server.create("dam")
        yield server
