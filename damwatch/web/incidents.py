"""The API's routes for incidents."""

from typing import Any

from fastapi import APIRouter

from damwatch.desk import incidents, overview
from damwatch.desk.account import described
from damwatch.records import UserError
from damwatch.report.words import counted
from damwatch.web import schemas
from damwatch.web.api import handled
from damwatch.web.context import Context, RequestContext
from damwatch.web.schemas import Done
from damwatch.web.wording import when

router = APIRouter(prefix="/api/incidents")


@router.get("", response_model=list[schemas.Incident], tags=["reading"])
def listed_incidents(ctx: Context) -> Any:
    """The incidents that are open, or over and not yet acknowledged, worst first."""
    rows = incidents.listed(ctx.store, overview.listed(ctx.store, ctx.now), ctx.now)
    return [_described(ctx, row) for row in rows]


@router.get("/{incident_id}", response_model=schemas.Incident, tags=["reading"])
def incident(ctx: Context, incident_id: str) -> Any:
    return _described(ctx, incidents.standing(ctx.store, ctx.incident(incident_id), ctx.now))


@router.get("/{incident_id}/story", response_model=list[schemas.Step], tags=["reading"])
def incident_story(ctx: Context, incident_id: str) -> Any:
    """The events, deliveries and acts of its alarms, oldest first."""
    return incidents.story(ctx.store, ctx.incident(incident_id))


@router.post("/{incident_id}/acknowledge", tags=["changing"])
def acknowledge_incident(ctx: Context, incident_id: str, body: schemas.IncidentAnswer) -> Done:
    """Acknowledge each alarm that it has now. If all are acknowledged already, add a comment."""
    incidents.acknowledge(ctx.desk, ctx.incident(incident_id).id, body.comment, body.pages)
    return Done(message="The incident is acknowledged.")


@router.post("/acknowledge-ended", tags=["changing"])
def acknowledge_ended(ctx: Context, body: schemas.EndedAnswer) -> Done:
    """Acknowledge every incident that ended with no answer."""
    with ctx.store.transaction():
        rows = incidents.listed(ctx.store, overview.listed(ctx.store, ctx.now), ctx.now)
        ended = [row.incident for row in rows if not row.incident.open]
        if body.count is not None and body.count < len(ended):
            raise UserError("another incident has ended meanwhile: look at the list again")
        for each in ended:
            incidents.acknowledge(ctx.desk, each.id, body.comment)
    return Done(message=f"Acknowledged {counted(len(ended), 'incident')}.")


@router.post("/{incident_id}/comment", tags=["changing"])
def comment_on_incident(ctx: Context, incident_id: str, body: schemas.Comment) -> Done:
    """Add to an incident's history. Its state stays as it is."""
    ctx.desk.comment(ctx.incident(incident_id).lead.id, body.comment)
    return Done(message="The comment is added.")


@router.post("/{incident_id}/shelve", tags=["changing"])
def shelve_incident(ctx: Context, incident_id: str, body: schemas.IncidentShelf) -> Done:
    """Silence the alarms that it has now. One that joins or grows still pages."""
    own = ctx.incident(incident_id).id
    until = incidents.shelve(ctx.desk, own, body.duration, body.reason, body.pages)
    return Done(message=f"The incident is shelved until {when(until, ctx.zone)}.")


@router.post("/{incident_id}/unshelve", tags=["changing"])
def unshelve_incident(ctx: Context, incident_id: str, body: schemas.Reason) -> Done:
    incidents.unshelve(ctx.desk, ctx.incident(incident_id).id, body.reason)
    return Done(message="The incident is off the shelf.")


def _described(ctx: RequestContext, row: incidents.Standing) -> dict[str, Any]:
    own = {"alarms": [handled(ctx, alarm) for alarm in row.incident.alarms]}
    return described(row.incident, ctx.settings, ctx.store) | own | {"handling": row.handling}
