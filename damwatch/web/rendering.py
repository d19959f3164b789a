"""Fills a page's template, with what every page shows."""

import shlex
from functools import partial
from typing import Any
from urllib.parse import quote

from jinja2 import ChoiceLoader, PackageLoader, PrefixLoader
from markupsafe import Markup
from pydantic_core import to_json

from damwatch.desk import incidents, overview
from damwatch.desk.account import account, headline
from damwatch.desk.mending import can_undo
from damwatch.records import iso
from damwatch.report import charts, html, words
from damwatch.web import wording
from damwatch.web.api import roles
from damwatch.web.context import RequestContext

ESCAPED_LT = r"\u003c"  # within a script element, no text may begin a tag
ROWS = 100  # of a list, on one page

templates = html.environment("damwatch.web")
# The reports' templates are "report/NAME".
templates.loader = ChoiceLoader(
    [PackageLoader("damwatch.web"), PrefixLoader({"report": PackageLoader("damwatch.report")})]
)
templates.filters |= {
    "number": wording.number,
    "places": charts.places,
    "path": partial(quote, safe=""),
    "shell": shlex.quote,
    "script": lambda data: Markup(
        to_json(data, inf_nan_mode="null").decode().replace("<", ESCAPED_LT)
    ),
}
templates.globals |= {"wording": wording, "words": words, "roles": roles, "headline": headline}
templates.globals |= {"rows_a_page": ROWS, "iso": iso, "can_undo": can_undo}


def render(
    ctx: RequestContext, template: str, drawn: dict[str, charts.Figure], **context: Any
) -> str:
    listed = overview.listed(ctx.store, ctx.now)
    waiting = {row.alarm.incident for row in listed if row.handling.state == "unacknowledged"}
    return templates.get_template(template).render(
        context,
        ctx=ctx,
        figures=drawn,
        health=ctx.daemon.health(),
        listed=partial(incidents.listed, ctx.store, listed, ctx.now),
        account_of=partial(account, settings=ctx.settings, store=ctx.store),
        unacknowledged=len(waiting),
    )
