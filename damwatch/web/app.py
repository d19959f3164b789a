"""The web application: its routes, behind the guard."""

import sqlite3
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from damwatch.config import Settings
from damwatch.desk.questions import Unconfirmed
from damwatch.model.version import Model
from damwatch.records import UserError
from damwatch.web import (
    acts,
    analysis,
    analysis_pages,
    api,
    incidents,
    mending,
    metrics,
    models,
    pages,
    predict,
    schemas,
)
from damwatch.web.context import DaemonHandle, Health
from damwatch.web.guard import API_PATHS, Guard
from damwatch.web.importance import Importance
from damwatch.web.users import Users

__all__ = ["Health", "create_app"]

router = APIRouter(tags=["watching damwatch"])


def create_app(
    settings: Settings,
    health: Callable[[], Health],
    workers: Callable[[], list[str]],
    load_model: Callable[[Path], Model],
    clock: Callable[[], float],
) -> FastAPI:
    # FastAPI's documentation pages load their scripts from a CDN.
    app = FastAPI(title="damwatch", version=version("damwatch"), docs_url=None, redoc_url=None)
    app.router.redirect_slashes = False  # behind a proxy, the redirect would point to loopback
    users = Users(settings)
    importance = Importance(load_model)
    app.state.daemon = DaemonHandle(settings, health, workers, clock, load_model, importance, users)
    key = Depends(HTTPBearer(auto_error=False))  # documents the key; the guard checks it
    for part in api, analysis, acts, incidents, mending, predict, metrics:
        app.include_router(
            part.router, dependencies=[key], responses={"4XX": {"model": schemas.Error}}
        )
    for views in router, pages.router, models.router, analysis_pages.router, predict.pages:
        app.include_router(views)
    files = [("damwatch.web", "static"), ("damwatch.report", "static"), ("plotly", "package_data")]
    app.mount("/static", StaticFiles(packages=[*files]))
    for kind in UserError, HTTPException, RequestValidationError, sqlite3.DatabaseError:
        app.add_exception_handler(kind, _error_response)
    app.add_middleware(GZipMiddleware, compresslevel=1)
    app.add_middleware(Guard, web=settings.web, users=users)
    return app


@router.get("/healthz", response_model=Health, responses={503: {"model": Health}})
@router.head("/healthz", include_in_schema=False)
def healthz(request: Request) -> Response:
    """A caller with no right to read gets only `status`."""
    found: Health = request.app.state.daemon.health()
    told = found.model_dump(include=None if request.state.may_read else {"status"})
    return JSONResponse(told, 200 if found.status in ("ok", "degraded") else 503)


def _error_response(request: Request, error: Exception) -> Response:
    status, cause = _cause(error)
    cause = cause.encode(errors="replace").decode()  # JSON input can hold a lone surrogate
    if isinstance(error, Unconfirmed):
        questions = [question.text for question in error.questions]
        return JSONResponse({"detail": cause, "questions": questions}, 409)
    if request.scope["path"].startswith(API_PATHS):
        return JSONResponse({"detail": cause}, status)
    return pages.error(status, cause)


def _cause(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):  # its own message would repeat a key
        faults = (f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
        return 422, "; ".join(faults).replace("Value error, ", "")
    if isinstance(error, sqlite3.DatabaseError):
        return 503, f"the store cannot be used ({error}), and nothing was changed"
    return 400, str(error)
