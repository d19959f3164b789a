import pytest

from tests.analysis.kit import Site, build


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("analysis"))


@pytest.fixture
def site(built, tmp_path, capsys):
    """A copy of the site, which a test may change."""
    with Site(built, tmp_path / "site", capsys) as own:
        yield own
