import pytest

from tests.web.kit import WebApp


@pytest.fixture
def webapp(tmp_path):
    """The web application on a store of its own, with no daemon behind it."""
    with WebApp(tmp_path) as webapp:
        yield webapp
