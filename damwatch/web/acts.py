"""The API's routes that change something. The page's forms call them too; the desk audits each."""

from fastapi import APIRouter, HTTPException, Request, Response

from damwatch.desk.versions import pinned
from damwatch.web import schemas
from damwatch.web.context import Context
from damwatch.web.schemas import Done
from damwatch.web.users import SESSION_SECONDS, Users
from damwatch.web.wording import when

router = APIRouter(prefix="/api", tags=["changing"])


@router.post("/alarms/{alarm_id}/acknowledge")
def acknowledge(ctx: Context, alarm_id: str, body: schemas.Acknowledgement) -> Done:
    """Acknowledge an alarm. If it is acknowledged already, add a comment."""
    ctx.desk.acknowledge(ctx.alarm(alarm_id).id, body.comment, seen=body.seen, pages=body.pages)
    return Done(message="The alarm is acknowledged.")


@router.post("/alarms/{alarm_id}/comment")
def comment(ctx: Context, alarm_id: str, body: schemas.Comment) -> Done:
    """Add to an alarm's history. Its state stays as it is."""
    ctx.desk.comment(ctx.alarm(alarm_id).id, body.comment)
    return Done(message="The comment is added.")


@router.post("/alarms/{alarm_id}/shelve")
def shelve(ctx: Context, alarm_id: str, body: schemas.Shelf) -> Done:
    """Silence an alarm for a time. The shelf ends early if the alarm worsens."""
    until = ctx.desk.shelve(
        ctx.alarm(alarm_id).id, body.duration, body.reason, seen=body.seen, pages=body.pages
    )
    return Done(message=f"The alarm is shelved until {when(until, ctx.zone)}.")


@router.post("/alarms/{alarm_id}/unshelve")
def unshelve(ctx: Context, alarm_id: str, body: schemas.Reason) -> Done:
    ctx.desk.unshelve(ctx.alarm(alarm_id).id, body.reason)
    return Done(message="The alarm is off the shelf.")


@router.post("/instruments/{name:path}/out-of-service")
def out_of_service(ctx: Context, name: str, body: schemas.Outage) -> Done:
    ctx.instrument(name)
    until = ctx.desk.out_of_service(name, body.reason, body.duration)
    return Done(message=f"{name} is out of service until {when(until, ctx.zone)}.")


@router.post("/instruments/{name:path}/in-service")
def in_service(ctx: Context, name: str, body: schemas.Reason) -> Done:
    ctx.instrument(name)
    ctx.desk.in_service(name, body.reason)
    return Done(message=f"{name} is in service.")


@router.post("/instruments/{name:path}/pin")
def pin(ctx: Context, name: str, body: schemas.Pin) -> Done:
    """Keep a model version active, whatever retraining finds."""
    ctx.instrument(name)
    return Done(message=pinned(ctx.store, name, ctx.desk.pin(name, body.version, body.reason)))


@router.post("/instruments/{name:path}/unpin")
def unpin(ctx: Context, name: str, body: schemas.Reason) -> Done:
    ctx.instrument(name)
    ctx.desk.unpin(name, body.reason)
    return Done(message=f"Retraining may replace the model of {name}.")


@router.post("/instruments/{name:path}/roll-back")
def roll_back(ctx: Context, name: str, body: schemas.Reason) -> Done:
    """Pin the version that served before the active one."""
    ctx.instrument(name)
    return Done(message=pinned(ctx.store, name, ctx.desk.roll_back(name, body.reason)))


@router.post("/session", include_in_schema=False)
def sign_in(request: Request, response: Response, body: schemas.SignIn) -> Done:
    users: Users = request.app.state.daemon.users
    user = users.by_key(body.key)
    if not user or user.name.casefold() != body.name.strip().casefold():
        raise HTTPException(401, "that name and key do not belong together")
    secure = request.headers.get("origin", "").startswith("https:")
    session = users.session(user)
    response.set_cookie(users.cookie, session, SESSION_SECONDS, secure=secure, httponly=True)
    return Done(message=f"You are signed in as {user.name}.")


@router.delete("/session", include_in_schema=False)
def sign_out(request: Request, response: Response) -> Done:
    response.delete_cookie(request.app.state.daemon.users.cookie)
    return Done(message="You are signed out.")
