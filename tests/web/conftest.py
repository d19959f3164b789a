import pytest

from tests.web.kit import Bench


@pytest.fixture
def bench(tmp_path):
    """The web application on a store of its own, with no daemon behind it."""
    with Bench(tmp_path) as bench:
        yield bench
