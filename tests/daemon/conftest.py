import pytest

from damwatch.demo.simulate import START, simulate
from damwatch.records import DAY
from tests.sites import Site, shifted

TRAINED = START + 3 * 365 * DAY


@pytest.fixture(scope="session")
def simulation():
    return simulate(3.5, stations=2)


@pytest.fixture(scope="session")
def trained(simulation, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("trained"), list(simulation.dam.instruments))
    return site.train(simulation.readings(end=TRAINED))


@pytest.fixture
def site(trained, tmp_path):
    return trained.copy(tmp_path / "site")


@pytest.fixture
def days(simulation):
    """The readings of some days after the training. PL13-1 is 15 mm out on days 20 to 39."""

    def readings(first, last):
        sound = simulation.readings(TRAINED + (first - 1) * DAY, TRAINED + last * DAY)
        return shifted(sound, "PL13-1", TRAINED + 20 * DAY, TRAINED + 40 * DAY, 15.0)

    return readings
