"""What the API takes and gives. Times are ISO 8601, and a number that is not known is null."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from damwatch.desk.handling import USUAL_OUTAGE
from damwatch.desk.questions import typed_number
from damwatch.records import Kind, Severity
from damwatch.report.analysis_json import Output, Time
from damwatch.report.words import STATUSES
from damwatch.section import Duration, Section

SiteTime = Annotated[str, Field(description="With no offset, it is in the site's zone.")]
TypedNumber = Annotated[float, BeforeValidator(typed_number, json_schema_input_type=float | str)]
# Read later, when the readings of its channel can tell 12,905 from 12905.
TypedValue = Annotated[Any, WithJsonSchema({"type": ["number", "string"]})]
DurationText = Annotated[Duration, WithJsonSchema({"type": "string", "examples": ["8h", "7d"]})]


class Error(Output):
    detail: str


class Done(Output):
    message: str


class Amended(Done):
    id: int = Field(description="Its line of the audit trail.")


class Questions(Error):
    questions: list[str]


class Verdict(Output):
    time: Time
    observed: float | None
    expected: float | None
    lower: float | None
    upper: float | None
    forecast: float | None
    corrected: float | None
    quality: str
    model: str | None


class Verdicts(Output):
    verdicts: list[Verdict]
    next: Time | None = Field(description="The `start` of the next page, if there is one.")


class Instrument(Output):
    name: str
    unit: str
    state: str
    verdict: Verdict | None
    residual: float | None
    alarms: list[str]


class Reading(Output):
    time: Time
    value: float | None


class StoredReading(Reading):
    status: Annotated[
        Literal["counts", "conflict", "replaced", "void"], BeforeValidator(STATUSES.__getitem__)
    ]
    received: Time
    act: int | None = Field(description="The line of the audit trail that first brought it.")


class Load(Output):
    load: str
    channel: str
    state: str
    reading: Reading | None


class Handling(Output):
    state: str
    who: str | None
    at: Time | None
    words: str
    until: Time | None


class Latest(Output):
    time: str
    observed: float | None = None
    expected: float | None = None
    lower: float | None = None
    upper: float | None = None


class WhenRaised(Output):
    severity: Severity
    message: str


class Alarm(Output):
    """As a webhook gets it, with how it is being handled. `severity`, `message` and `latest` give
    the present, and the other numbers are as at `raised_at`."""

    model_config = ConfigDict(extra="allow")

    id: str
    incident: str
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
    latest: Latest
    when_raised: WhenRaised
    pages: int = Field(description="How often it has been raised or escalated.")
    withdrawn: bool = Field(description="The record was mended, and no longer shows it.")
    handling: Handling


class Incident(Output):
    id: str
    severity: Severity
    raised_at: Time
    cleared_at: Time | None
    instruments: list[str] = Field(description="Those in alarm, worst first.")
    headline: str
    account: dict[str, str] = Field(description="Sentences by their headings, while it is open.")
    pages: int = Field(description="It changes whenever the incident spreads or grows.")
    alarms: list[Alarm]
    handling: Handling = Field(description="That of the alarm that needs attention most.")


class Step(Output):
    at: Time
    what: str
    who: str
    words: str


class Act(Output):
    id: int
    at: Time
    who: str
    act: str
    subject: str
    detail: dict[str, Any]
    undone: int | None = Field(description="The line that has undone it.")


class Model(Output):
    version: str
    made: Time
    outcome: str
    judging: bool = Field(description="An open alarm keeps the version that raised it.")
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
    pages: int | None = Field(None, description="It is refused if the alarm has paged since.")


class Comment(BaseModel):
    comment: str


class EndedAnswer(Section):
    comment: str = ""
    count: int | None = Field(None, description="It is refused if more incidents have ended.")


class Shelf(Reason):
    duration: DurationText
    seen: Severity | None = None
    pages: int | None = None


class IncidentAnswer(Section):
    comment: str = ""
    pages: int | None = Field(None, description="It is refused if it has spread or grown since.")


class IncidentShelf(Reason):
    duration: DurationText
    pages: int | None = None


class Outage(Reason):
    duration: DurationText = Field(default_factory=lambda: USUAL_OUTAGE)


class Amendment(Reason):
    confirm: bool = Field(False, description="Go on, whatever is questioned.")


class Entry(Amendment):
    reason: str = Field("", description="Needed to correct a value that nobody typed.")
    channel: str = Field(description="A channel, or the instrument that reads it.")
    time: SiteTime
    value: TypedValue = Field(description="Raw: before sign, scale and offsets.")


class Offset(Amendment):
    since: SiteTime
    amount: Annotated[TypedNumber | None, BeforeValidator(lambda x: None if x == "" else x)] = (
        Field(None, description="Unless given, one is proposed from the residuals.")
    )


class Period(Amendment):
    start: SiteTime = Field(min_length=1)
    end: SiteTime = Field(min_length=1)


class Acceptance(Amendment):
    start: SiteTime | None = None
    end: SiteTime | None = None
    first: bool = Field(False, description="Keep the values that count.")


class Pin(Reason):
    version: str | None = Field(None, description="The active one, unless given.")
