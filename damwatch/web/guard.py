"""The checks on every request, before any route sees it. Only `PUBLIC` needs no key."""

import ipaddress
import re
from urllib.parse import quote, urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from damwatch.config.web import ADD_A_USER, HOST, Web
from damwatch.web.users import User, Users

MAX_BODY_BYTES, MAX_PLAN_BYTES = 16_384, 4_000_000
JSON, FORM = "application/json", "multipart/form-data"
# These take planned loads and change nothing, so whoever may read may post to them.
PLANS = {"/api/predict": JSON, "/predict/table": FORM, "/predict/csv": FORM}
PUBLIC = re.compile(r"/healthz|/sign-in|/api/session|/static/[\w.-]+")
API_PATHS = ("/api/", "/metrics", "/openapi.json")
SEND_A_KEY = "sign in, or send a key as `Authorization: Bearer KEY`"
NO_USER_YET = f"reading needs a key, and there is no user yet: {ADD_A_USER}"
HEADERS = {
    # plotly writes style elements, and exports a picture by way of a blob.
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:;"
        " base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


class Guard:
    def __init__(self, app: ASGIApp, web: Web, users: Users) -> None:
        self._app, self._web, self._users = app, web, users
        self._names = {"localhost", web.address[0].lower(), urlsplit(web.url).hostname}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                headers["Cache-Control"] = "no-cache" if "etag" in headers else "no-store"
            await send(message)

        request, app = Request(scope), self._app
        try:
            self._admit(request)
        except HTTPException as refusal:
            app = _refusal_response(request, refusal)
        await app(scope, receive, send_guarded)

    def _admit(self, request: Request) -> None:
        self._check_host(request)
        sending = request.method not in ("GET", "HEAD")
        changing = sending and request.scope["path"] not in PLANS
        if sending:
            self._check_origin(request)
            _check_body(request)
        user = request.state.user = self._user(request, sending)
        request.state.may_read = bool(user) or self._web.anonymous_read
        if PUBLIC.fullmatch(request.scope["path"]):
            return
        if changing and not self._web.users:
            raise HTTPException(403, f"a change needs a user, and there is none: {ADD_A_USER}")
        if not user and (changing or not request.state.may_read):
            raise HTTPException(401, SEND_A_KEY if self._web.has_keys else NO_USER_YET)
        if changing and user and not user.may_act:
            raise HTTPException(403, f"{user.name} may only read")

    def _check_host(self, request: Request) -> None:
        """Refuses unknown host names, against DNS rebinding. An IP address cannot be rebound."""
        match = re.fullmatch(rf"({HOST})(:\d+)?", request.headers.get("host", ""))
        host = match[1].strip("[]").lower() if match else ""
        if host not in self._names:
            try:
                ipaddress.ip_address(host)
            except ValueError:
                raise HTTPException(421, "this host name is not the one in web.url") from None

    def _check_origin(self, request: Request) -> None:
        host = request.headers["host"]
        own = None, self._web.url, f"http://{host}", f"https://{host}"
        if request.headers.get("origin") not in own:
            raise HTTPException(403, "this request comes from another site than that of web.url")

    def _user(self, request: Request, sending: bool) -> User | None:
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            if user := self._users.by_key(key):
                return user
            raise HTTPException(401, "no user has this key")
        if sending and "origin" not in request.headers:  # a browser always sends Origin
            return None
        return self._users.by_session(request.cookies.get(self._users.cookie, ""))


def _check_body(request: Request) -> None:
    length = int(request.headers.get("content-length", 0))
    if "transfer-encoding" in request.headers:
        raise HTTPException(411, "send the body with a Content-Length")
    path = request.scope["path"]
    most, kind = (MAX_PLAN_BYTES, PLANS[path]) if path in PLANS else (MAX_BODY_BYTES, JSON)
    if length > most:
        raise HTTPException(413, f"a request holds at most {most} bytes")
    if length and not request.headers.get("content-type", "").startswith(kind):
        what = "JSON" if kind == JSON else "a form"
        raise HTTPException(415, f"send {what}, with `Content-Type: {kind}`")


def _refusal_response(request: Request, refusal: HTTPException) -> Response:
    path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
    if refusal.status_code != 401:
        return JSONResponse({"detail": refusal.detail}, refusal.status_code)
    if request.method == "GET" and not path.startswith(API_PATHS):
        wanted = quote(path) + (f"?{query}" if query else "")
        return RedirectResponse(f"/sign-in?{urlencode({'next': wanted})}", 303)
    return JSONResponse({"detail": refusal.detail}, 401, {"WWW-Authenticate": "Bearer"})
