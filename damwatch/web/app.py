"""The web application."""

from collections.abc import Callable
from typing import Literal

from fastapi import FastAPI, Response
from pydantic import BaseModel

from damwatch.config import Settings


class Health(BaseModel):
    """`degraded` has problems, but the dam is being watched; `failing` is not."""

    status: Literal["starting", "ok", "degraded", "failing"]
    problems: dict[str, str]
    waiting: int  # readings whose loads are not in yet


def create_app(settings: Settings, health: Callable[[], Health]) -> FastAPI:
    # FastAPI's documentation pages load their scripts from a CDN.
    app = FastAPI(title=f"damwatch: {settings.site.name}", docs_url=None, redoc_url=None)

    @app.get("/healthz", responses={503: {"model": Health}})
    @app.head("/healthz", include_in_schema=False)
    def healthz(response: Response) -> Health:
        found = health()
        response.status_code = 200 if found.status in ("ok", "degraded") else 503
        return found

    return app
