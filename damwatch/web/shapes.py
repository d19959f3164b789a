"""What the API takes and gives. Times are ISO 8601, and a number that is not known is null."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from damwatch.dam import Duration, Section
from damwatch.desk.handling import USUAL_OUTAGE
from damwatch.ingest import numbers
from damwatch.records import Kind, Severity, iso

Time = Annotated[str, BeforeValidator(iso), Field(json_schema_extra={"format": "date-time"})]
Moment = Annotated[str, Field(description="With no offset, it is in the site's zone.")]
Typed = Annotated[float, BeforeValidator(numbers.value, json_schema_input_type=float | str)]
Length = Annotated[Duration, WithJsonSchema({"type": "string", "examples": ["8h", "7d"]})]


class Answer(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Error(Answer):
    detail: str


class Done(Answer):
    message: str


class Verdict(Answer):
    time: Time
    observed: float | None
    expected: float | None
    lower: float | None
    upper: float | None
    forecast: float | None
    corrected: float | None
    quality: str
    model: str | None


class Verdicts(Answer):
    verdicts: list[Verdict]
    next: Time | None = Field(description="The `start` of the next page, if there is one.")


class Instrument(Answer):
    name: str
    unit: str
    state: str
    verdict: Verdict | None
    residual: float | None
    alarms: list[str]


class Reading(Answer):
    time: Time
    value: float | None


class Load(Answer):
    load: str
    channel: str
    state: str
    reading: Reading | None


class Handling(Answer):
    state: str
    who: str | None
    at: Time | None
    words: str
    until: Time | None


class Alarm(Answer):
    """As a webhook gets it, with how it is being handled."""

    model_config = ConfigDict(extra="allow")

    id: str
    instrument: str
    kind: Kind
    severity: Severity
    raised_at: str
    cleared_at: str | None
    message: str
    observed: float | None
    expected: float | None
    lower: float | None
    upper: float | None
    model: str | None
    base_value: float | None
    attributions: dict[str, float] | None
    handling: Handling


class Step(Answer):
    at: Time
    what: str
    who: str
    words: str


class Act(Answer):
    at: Time
    who: str
    act: str
    subject: str
    detail: dict[str, Any]


class Model(Answer):
    version: str
    made: Time
    outcome: str
    roles: list[Literal["active", "baseline", "pinned"]]
    record: dict[str, Any]


class SignIn(Section):
    name: str
    key: str


class Reason(Section):
    reason: str


class Acknowledgement(Section):
    comment: str = ""
    seen: Severity | None = Field(None, description="It is refused if the severity is another.")


class Shelf(Reason):
    duration: Length
    seen: Severity | None = None


class Outage(Reason):
    duration: Length = Field(default_factory=lambda: USUAL_OUTAGE)


class Entry(Section):
    channel: str = Field(description="A channel, or the instrument that reads it.")
    time: Moment
    value: Typed = Field(description="Raw: before sign, scale and offsets.")


class Offset(Reason):
    since: Moment
    amount: Typed


class Exclusion(Reason):
    start: Moment = Field(min_length=1)
    end: Moment = Field(min_length=1)


class Pin(Reason):
    version: str | None = Field(None, description="The active one, unless given.")
