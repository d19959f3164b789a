from pathlib import Path

import pytest

from damwatch.config import Mistakes, load
from damwatch.records import UserError

SOUND = """
[site]
name = "Example dam"
[loads]
level = "reservoir"
[instruments.PL1]
"""
LOGIN = """
[mqtt]
topics = ["dam/#"]
username = "damwatch"
[[notify]]
name = "Control room"
"""


@pytest.fixture
def file(tmp_path):
    def write(text, name="config.toml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def mistakes(path):
    with pytest.raises(Mistakes) as refusal:
        load(path, thorough=True)
    return refusal.value


def test_the_example_is_valid_as_it_stands():
    settings = load(Path(__file__).parents[2] / "config.toml", thorough=True)
    assert settings.dam.channels == ["reservoir", "air", "PL1"]


def test_the_state_folder_is_relative_to_the_file(file, tmp_path):
    assert load(file(SOUND)).site.state_dir == tmp_path / "state"


def test_every_mistake_is_listed_at_once_with_its_key_path(file):
    found = mistakes(
        file("""
            [site]
            timezone = "Mars/Olympus"
            [loads]
            level = "reservoir"
            grace = "soon"
            [instruments.PL1]
            unti = "mm"
            [instruments.total]
            sum = ["PL1", "PL9"]
            [training]
            schedule = "0 25 * * *"
            [web]
            listen = "8080"
            [[notify]]
            name = "pager"
            url = "nonesuch://host"
            [[notify]]
            name = "Pager"
            url = "http://"
            [mqqt]
        """)
    ).found
    assert {path for path, _ in found} == {
        *("site.name", "site.timezone", "loads.grace", "instruments.PL1.unti", "mqqt"),
        *("instruments.total.sum", "training.schedule", "web.listen"),
        *("notify[0].url", "notify[1].url", "notify[1].name"),
    }


@pytest.mark.parametrize(
    "text", ["notify = 3", "notify = [3]", "instruments = 3", "mqtt = []", "loads = 'x'"]
)
def test_a_value_in_place_of_a_table_is_a_mistake(file, text):
    assert text.split()[0] in str(mistakes(file(text)))


@pytest.mark.parametrize("zone", ["Europe", "../etc/passwd", "", "+01:00x"])
def test_a_time_zone_that_is_none_is_a_mistake(file, zone):
    text = SOUND.replace("[loads]", f'timezone = "{zone}"\n[loads]')
    assert [path for path, _ in mistakes(file(text)).found] == ["site.timezone"]


def test_a_name_that_is_mapped_to_no_channel_is_a_mistake(file):
    text = """
        [mqtt]
        topics = ["dam/#"]
        routes = [{ topic = "dam/a", channel = "level", fields = { x = "PL9", y = "PL1" } }]
        [folder]
        path = "in"
        fields.z = "PL8"
    """
    found = [path for path, _ in mistakes(file(SOUND + text)).found]
    assert found == ["mqtt.routes[0].channel", "mqtt.routes[0].fields.x", "folder.fields.z"]


def test_no_mistake_echoes_a_secret(file):
    text = """
        [mqtt]
        pasword = "hunter2"
        password = ["hunter2"]
        [service]
        heartbeat_url = "ftp://hunter2"
        [[notify]]
        url = "http://user:hunter2@host:port/"
    """
    refusal = mistakes(file(SOUND + text))
    assert len(refusal.found) == 5
    assert "hunter2" not in str(refusal)


def test_secrets_come_from_files_and_the_environment_wins(file, monkeypatch):
    file("1234\n", "secrets/mqtt__password")
    file("http://file/\n", "secrets/notify__control-room__url")
    monkeypatch.setenv("DAMWATCH_NOTIFY__CONTROL_ROOM__URL", "http://environment/")
    settings = load(file(SOUND + LOGIN))
    assert settings.mqtt.password.get_secret_value() == "1234"
    assert settings.notify[0].url.get_secret_value() == "http://environment/"
    assert "1234" not in repr(settings.mqtt)


def test_systemd_credentials_take_the_place_of_the_secrets_folder(file, monkeypatch):
    file("stale", "secrets/mqtt__password")
    file('{"looks": "like JSON"}', "credentials/damwatch_mqtt__password")
    credential = file("http://host/", "credentials/damwatch_notify__control_room__url")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(credential.parent))
    assert load(file(SOUND + LOGIN)).mqtt.password.get_secret_value() == '{"looks": "like JSON"}'


def test_a_secret_for_a_receiver_that_does_not_exist_is_a_mistake(file):
    file("http://host/", "secrets/notify__pager__url")
    assert [path for path, _ in mistakes(file(SOUND)).found] == ["notify.pager"]


def test_a_file_saved_with_a_byte_order_mark_is_read(file):
    assert load(file("\ufeff" + SOUND)).site.name == "Example dam"


def test_a_file_that_is_missing_or_not_toml_is_refused_with_the_cause(file, tmp_path):
    with pytest.raises(UserError, match="no settings file"):
        load(tmp_path / "none.toml")
    with pytest.raises(UserError, match=r"not valid TOML.*line 2"):
        load(file("[site]\nname = dam"))


def test_an_earlier_conversion_holds_until_its_time(tmp_path):
    def instrument(until):
        (tmp_path / "config.toml").write_text(f"""
            site.name = "Dam"
            loads.level = "reservoir"
            instruments.PL1 = {{ sign = -1, earlier = [{{ until = {until}, scale = 10 }}] }}
        """)
        return load(tmp_path / "config.toml").instruments["PL1"]

    replaced = instrument("1970-01-01T02:00:00+01:00")
    assert [replaced.calibrated(2, time, []) for time in (3599, 3600)] == [20, -2]
    with pytest.raises(Mistakes, match=r"earlier\[0\]\.until: must be a time with its offset"):
        instrument("2026-05-04")
