"""The JSON API's changes, which the page's forms call too. The desk checks and audits each."""

from fastapi import APIRouter, HTTPException, Request, Response

from damwatch.records import Exclusion, Offset
from damwatch.web import shapes
from damwatch.web.context import Here
from damwatch.web.shapes import Done
from damwatch.web.users import SESSION_LASTS, Users
from damwatch.web.wording import when

router = APIRouter(prefix="/api", tags=["changing"])


@router.post("/alarms/{alarm_id}/acknowledge")
def acknowledge(here: Here, alarm_id: str, body: shapes.Acknowledgement) -> Done:
    """Say that you have it or, if somebody has, add a comment."""
    here.desk.acknowledge(here.alarm(alarm_id).id, body.comment, seen=body.seen)
    return Done(message="The alarm is acknowledged.")


@router.post("/alarms/{alarm_id}/shelve")
def shelve(here: Here, alarm_id: str, body: shapes.Shelf) -> Done:
    """Put an alarm by for a while. It comes back early if it worsens."""
    until = here.desk.shelve(here.alarm(alarm_id).id, body.duration, body.reason, seen=body.seen)
    return Done(message=f"The alarm is shelved until {when(until, here.zone)}.")


@router.post("/alarms/{alarm_id}/unshelve")
def unshelve(here: Here, alarm_id: str, body: shapes.Reason) -> Done:
    here.desk.unshelve(here.alarm(alarm_id).id, body.reason)
    return Done(message="The alarm is off the shelf.")


@router.post("/readings")
def enter(here: Here, body: shapes.Entry) -> Done:
    """Store a reading made by hand. It is judged like any other."""
    time = here.moment(body.time)
    counts = here.desk.enter(body.channel, time, body.value)
    stored = f"{body.value:.12g} is stored for {body.channel} at {when(time, here.zone)}"
    if not counts:
        return Done(message=f"{stored}, but an earlier value counts.")
    waits = body.channel not in here.dam.loads.channels.values()
    return Done(message=f"{stored}." + " It shows once it is judged against its loads." * waits)


@router.post("/instruments/{name:path}/out-of-service")
def out_of_service(here: Here, name: str, body: shapes.Outage) -> Done:
    here.instrument(name)
    until = here.desk.out_of_service(name, body.reason, body.duration)
    return Done(message=f"{name} is out of service until {when(until, here.zone)}.")


@router.post("/instruments/{name:path}/in-service")
def in_service(here: Here, name: str, body: shapes.Reason) -> Done:
    here.instrument(name)
    here.desk.in_service(name, body.reason)
    return Done(message=f"{name} is in service.")


@router.post("/instruments/{name:path}/offset")
def offset(here: Here, name: str, body: shapes.Offset) -> Done:
    """Record a new zero: the amount is added to each reading from then on."""
    here.instrument(name)
    since = here.moment(body.since)
    trained_on = here.desk.offset(Offset(name, since, body.amount), body.reason)
    message = f"{body.amount:+.12g} is added to {name} from {when(since, here.zone)} on."
    if trained_on:
        message += " Its models have trained on those readings: rebaseline it."
    return Done(message=message)


@router.post("/instruments/{name:path}/exclude")
def exclude(here: Here, name: str, body: shapes.Exclusion) -> Done:
    """Keep a period of an instrument or a channel out of training."""
    here.desk.exclude(Exclusion(name, *here.period(body.start, body.end)), body.reason)
    return Done(message=f"{name} from {body.start} to {body.end} will not train.")


@router.post("/instruments/{name:path}/pin")
def pin(here: Here, name: str, body: shapes.Pin) -> Done:
    """Keep a model version active, whatever retraining finds."""
    here.instrument(name)
    return Done(message=f"{name} is pinned to {here.desk.pin(name, body.version, body.reason)}.")


@router.post("/instruments/{name:path}/unpin")
def unpin(here: Here, name: str, body: shapes.Reason) -> Done:
    here.instrument(name)
    here.desk.unpin(name, body.reason)
    return Done(message=f"Retraining may replace the model of {name}.")


@router.post("/instruments/{name:path}/roll-back")
def roll_back(here: Here, name: str, body: shapes.Reason) -> Done:
    """Pin the version that served before the active one."""
    here.instrument(name)
    return Done(message=f"{name} is pinned to {here.desk.roll_back(name, body.reason)}.")


@router.post("/session", include_in_schema=False)
def sign_in(request: Request, response: Response, body: shapes.SignIn) -> Done:
    users: Users = request.app.state.daemon.users
    user = users.by_key(body.key)
    if not user or user.name.casefold() != body.name.strip().casefold():
        raise HTTPException(401, "that name and key do not belong together")
    secure = request.headers.get("origin", "").startswith("https:")
    session = users.session(user)
    response.set_cookie(users.cookie, session, SESSION_LASTS, secure=secure, httponly=True)
    return Done(message=f"You are signed in as {user.name}.")


@router.delete("/session", include_in_schema=False)
def sign_out(request: Request, response: Response) -> Done:
    response.delete_cookie(request.app.state.daemon.users.cookie)
    return Done(message="You are signed out.")
