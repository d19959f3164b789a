import pytest

from damwatch.cli import main
from damwatch.config import load
from damwatch.judging import catch_up
from damwatch.store import Store
from tests.ingest.kit import SAMPLES


@pytest.fixture
def init(tmp_path):
    def run(header, *more):
        (tmp_path / "dam.csv").write_text(f"{header}\n2024-03-12{',1.5' * header.count(',')}\n")
        return main(
            ["init", str(tmp_path / "dam.csv"), "--config", str(tmp_path / "a.toml"), *more]
        )

    return run


def test_the_draft_is_valid_and_imports_its_own_file(init, tmp_path, capsys):
    assert (
        init('Date,Water level,Air temp,"PL 1 ""crest""",Lot.ö', "--timezone", "Europe/Rome") == 0
    )
    settings = load(tmp_path / "a.toml")
    assert settings.loads.channels == {"level": "Water level", "temperature": "Air temp"}
    assert list(settings.instruments) == ['PL 1 "crest"', "Lot.ö"]
    assert settings.site.timezone.key == "Europe/Rome"
    assert main(["import", str(tmp_path / "dam.csv"), "--config", str(tmp_path / "a.toml")]) == 0
    assert "Stored 4 readings" in capsys.readouterr().out


def test_a_choice_between_columns_is_left_to_the_engineer(init, tmp_path, capsys):
    assert init("Date,Level,Ta,Tb,PL1") == 1
    assert "--temperature which column it is: Ta, Tb" in capsys.readouterr().err
    assert init("Date,Level,Ta,Tb,PL1", "--temperature", "tb") == 0
    assert list(load(tmp_path / "a.toml").instruments) == ["PL1"]


def test_it_needs_a_level_and_never_overwrites(init, capsys):
    assert init("Date,A,B") == 1
    assert "--level" in capsys.readouterr().err
    assert init("Date,A,B", "--level", "A") == 0
    assert init("Date,A,B", "--level", "B") == 1
    assert "exists already" in capsys.readouterr().err


def test_other_loads_may_stand_in_for_the_level(init, tmp_path):
    assert init("Date,Tailwater,B", "--load", "tailwater=level") == 0
    settings = load(tmp_path / "a.toml")
    assert (settings.loads.others, list(settings.instruments)) == ({"Tailwater": "level"}, ["B"])


def test_further_thermometers_tailwater_and_evaporation_are_drafted_as_loads(init, tmp_path):
    assert init("Date,Level,Tailwater level,Air temp,Temp 2,C3 (°C),Evaporation,T1") == 0
    settings = load(tmp_path / "a.toml")
    assert (settings.loads.temperature, list(settings.instruments)) == ("Air temp", ["T1"])
    assert settings.loads.others == {
        "Tailwater level": "level",
        "Temp 2": "temperature",
        "C3 (°C)": "temperature",
        "Evaporation": "evaporation",
    }


def test_a_header_as_people_type_it_gives_its_loads_and_units(init, tmp_path):
    assert init('Date,H (m),T [°C],Drain 3 (l/s),Strain,"PZ1\n[kPa]",PL1 (crest)') == 0
    settings = load(tmp_path / "a.toml")
    assert settings.loads.channels == {"level": "H (m)", "temperature": "T [°C]"}
    units = {name: each.unit for name, each in settings.instruments.items()}
    assert units == {
        "Drain 3 (l/s)": "l/s",
        "Strain": "mm",
        "PZ1 [kPa]": "kPa",
        "PL1 (crest)": "mm",
    }


def test_a_fixed_offset_becomes_the_sites_zone(init, tmp_path, capsys):
    assert init("Date,Level,PL1", "--timezone", "+08:00") == 0
    capsys.readouterr()
    assert main(["import", str(tmp_path / "dam.csv"), "--config", str(tmp_path / "a.toml")]) == 0
    assert "from 2024-03-11T16:00:00+00:00" in capsys.readouterr().out


def test_calendar_columns_are_left_out_and_the_options_are_kept(tmp_path, capsys):
    rows = "".join(f"{n} 2024-03-{n + 10} 812.4 3 2024 3.{n}\n" for n in range(12))
    (tmp_path / "a[1].txt").write_text("No day H Month Year x\n" + rows)
    given = [str(tmp_path / "a[1].txt"), "--config", str(tmp_path / "a.toml")]
    assert main(["init", *given, "--separator", "space", "--time", "day", "--fields", "x=PL1"]) == 0
    assert list(load(tmp_path / "a.toml").instruments) == ["PL1"]
    assert main(["import", *given]) == 0
    assert "Stored 24 readings" in capsys.readouterr().out


def test_a_rain_counter_is_drafted_as_one_and_gives_the_rain(tmp_path):
    given = [str(SAMPLES / "rain-counter.csv"), "--config", str(tmp_path / "a.toml")]
    assert (main(["init", *given]), main(["import", *given])) == (0, 0)
    settings = load(tmp_path / "a.toml")
    catch_up(settings)
    with Store(settings.site.state_dir) as store:
        rain = store.readings(settings.loads.rainfall)
    assert (list(settings.instruments), [each.value for each in rain]) == (["PL1"], [0, 4.4])
