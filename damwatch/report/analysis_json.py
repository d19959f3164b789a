"""The analyses as the API and `--json` give them. Times are ISO 8601."""

from datetime import tzinfo
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from damwatch.analysis import change, drift
from damwatch.dam import Dam, Instrument
from damwatch.records import iso
from damwatch.report import analysis_words

Time = Annotated[str, BeforeValidator(iso), Field(json_schema_extra={"format": "date-time"})]


class Output(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Estimate(Output):
    """A figure with its 95% interval."""

    value: float
    lower: float
    upper: float
    sign: int = Field(description="1 or -1; 0 if the interval holds zero.")


class Step(Output):
    time: Time
    size: Estimate


class Drift(Output):
    """Rates are in the unit a year. Where there is no figure, `summary` says why."""

    instrument: str
    unit: str
    summary: str
    rate: Estimate | None = Field(None, description="The mean from `start` to `end`.")
    earlier: Estimate | None = Field(None, description="The rate before `middle`.")
    later: Estimate | None = None
    pace: drift.Pace | None = None
    start: Time | None = None
    middle: Time | None = None
    end: Time | None = None
    net: float | None = Field(None, description="The last year's median less the first year's.")
    steps: list[Step] = Field([], description="The rates leave these out.")

    @classmethod
    def of(cls, name: str, station: Instrument, own: drift.Drift | str, zone: tzinfo) -> Self:
        if isinstance(own, str):
            return cls(instrument=name, unit=station.unit, summary=f"Unknown, since it {own}.")
        details = analysis_words.drift_details(own, station, zone)
        summary = " ".join([analysis_words.drift_headline(own, station), *details])
        return cls(instrument=name, unit=station.unit, summary=summary, **own._asdict())


class Window(Output):
    start: Time
    end: Time
    readings: int
    corrected: float = Field(description="Their median.")


class Offset(Output):
    instrument: str
    since: Time
    amount: float


class Change(Output):
    instrument: str
    unit: str
    size: Estimate
    before: Window
    after: Window
    extrapolating: bool
    offsets: list[Offset] = Field(description="Recorded within the windows or between them.")


class Changes(Output):
    start: Time
    end: Time
    summary: str
    changes: list[Change] = Field(description="Largest first, within each unit.")
    unknown: dict[str, str] = Field(description="Each other instrument, with the reason.")

    @classmethod
    def of(cls, own: change.Changes, dam: Dam) -> Self:
        rows = [c._asdict() | {"unit": dam.instruments[c.instrument].unit} for c in own.found]
        summary = " ".join(analysis_words.changes_summary(own, dam))
        fields = {"summary": summary, "changes": rows, "unknown": own.unknown}
        return cls.model_validate(own.event._asdict() | fields)
