import pytest

from tests.desk.kit import Room


@pytest.fixture
def room(tmp_path):
    room = Room(tmp_path)
    with room.store:
        yield room
