import io

import pytest
from matplotlib.image import imread

from damwatch.config import Settings
from damwatch.dam import Loads
from damwatch.notify import mail
from damwatch.notify.transports import transport
from damwatch.report import snapshot
from tests.desk.kit import Room, fill
from tests.receivers import Mailbox, Webhook

SEEN = {"observed": 33.2, "expected": 31.0, "lower": 30.0, "upper": 32.0, "base_value": 24.5}


@pytest.fixture
def room(tmp_path):
    with Mailbox() as box:
        room = Room(tmp_path, {"name": "engineer", "url": box.url})
        room.box = box
        fill(room.store)
        yield room


def delivered(room):
    room.pages()
    transport(room.settings.notify[0], room.settings)(*room.notices)
    return room.box.messages[-1]


def pictures(message):
    return [part for part in message.walk() if part.get_content_type() == "image/png"]


def test_a_mail_holds_the_sentence_the_chart_the_shares_the_neighbours_and_a_link(room):
    room.sound(severity="critical", attributions={"level": 9.1, "air_temperature": -2.6}, **SEEN)
    message = delivered(room)
    assert message["Subject"] == "Möhne: CRITICAL: PL1 moved"
    html, plain = (message.get_body([kind]).get_content() for kind in ("html", "plain"))
    (chart,) = pictures(message)
    assert f"cid:{chart['Content-ID'].strip('<>')}" in html
    assert imread(io.BytesIO(chart.get_content())).std() > 0.05
    for wanted in (
        "PL1 moved.",
        "+9.1",
        "PL2",
        "inside its band",
        "2023-11-14 23:13 CET",
        "/alarms/a",
    ):
        assert wanted in html
        assert wanted in plain
    assert "<script" not in html


@pytest.mark.parametrize(
    ("name", "kind", "charts"),
    [("reservoir", "loads", 1), ("PZ1", "silent", 0), ("gone", "limit", 0), ("disk", "system", 0)],
)
def test_every_kind_of_alarm_has_its_mail(room, caplog, name, kind, charts):
    room.sound("a", name, kind)
    assert len(pictures(delivered(room))) == charts
    assert "goes" not in caplog.text


def test_a_further_load_goes_by_its_channel_with_its_unit(room):
    loads = Loads(level="reservoir", others={"air": "temperature"})
    room.settings = Settings(**dict(room.settings) | {"loads": loads})
    room.sound(**SEEN)
    html = delivered(room).get_body(["html"]).get_content()
    assert all(words in html for words in (">Level <", "</b> m,", ">air <", "</b> °C,"))


def test_the_end_of_an_alarm_does_not_read_like_an_alarm(room):
    room.sound("a", "PZ1", severity="critical", **SEEN)
    room.pages(after=600)
    room.clear()
    message = delivered(room)
    assert message["Subject"] == "Möhne: CLEARED: The critical jump alarm of PZ1 is over"
    assert "after 10 minutes" in message.get_body(["html"]).get_content()


@pytest.mark.parametrize("part", [(snapshot, "behaviour"), (mail, "_render")])
def test_the_alarm_goes_out_though_its_chart_or_its_layout_fails(room, monkeypatch, part):
    monkeypatch.setattr(*part, None)
    room.sound(**SEEN)
    message = delivered(room)
    assert "PL1 moved" in message.get_body(["plain"]).get_content()
    assert not pictures(message)


def test_a_digest_links_to_each_alarm(room):
    room.sound("a")
    room.sound("b", "<i>PL2", severity="critical")
    message = delivered(room)
    assert message["Subject"] == "Möhne: news of 2 incidents (1 critical; 1 warning)"
    html = message.get_body(["html"]).get_content()
    assert html.index("/alarms/b") < html.index("/alarms/a")
    assert "<i>" not in html


def test_chat_gets_a_short_text_that_tells_what_made_it_critical(tmp_path):
    with Webhook() as hook:
        room = Room(tmp_path, {"name": "chat", "url": hook.url.replace("http", "json")})
        room.sound()
        room.pages()
        room.worsen(message="PL1 is 9 mm out")
        room.pages()
        transport(room.settings.notify[0], room.settings)(*room.notices)
    assert hook.posts[0]["title"] == "Möhne: NOW CRITICAL, PL1"
    assert (
        hook.posts[0]["message"]
        == "PL1 is 9 mm out. When raised: PL1 moved.\nhttp://127.0.0.1:8080/alarms/a"
    )
