import re
import socket
import tomllib

import pytest

from damwatch.cli import main
from damwatch.config import Mistakes
from damwatch.config.web import Web, digest
from damwatch.web import api, metrics, pages
from damwatch.web.app import Health
from tests.web.kit import HOME, KEY, READER_KEY, USERS

ACKNOWLEDGE = "/api/alarms/a1/acknowledge"
READING = ["/", "/alarms", "/audit", "/instruments/PL1", "/api/alarms", "/metrics", "/openapi.json"]


def signed_in(webapp, origin=HOME, **options):
    client = webapp.client(**options)
    login = {"name": "engineer", "key": KEY}
    assert client.post("/api/session", json=login, headers={"Origin": origin}).is_success
    return client


def readable(client, **headers):
    return [path for path in READING if client.get(path, headers=headers).status_code == 200]


def test_with_no_user_nobody_reads_and_each_refusal_says_how_to_add_one(webapp):
    webapp.start(web="")
    assert readable(webapp.visitor) == []
    assert "damwatch user NAME" in webapp.visitor.get("/", follow_redirects=True).text
    assert "damwatch user NAME" in webapp.visitor.get("/metrics").json()["detail"]
    refused = webapp.visitor.post(ACKNOWLEDGE, json={})
    assert refused.status_code == 403
    assert "damwatch user NAME" in refused.json()["detail"]


def test_with_no_key_every_route_but_the_public_ones_is_closed(webapp):
    webapp.sound()
    routes = [r for part in (api, metrics, pages) for r in part.router.routes]
    paths = {re.sub(r"{\w+_id}", "a1", route.path_format).format(name="PL1") for route in routes}
    for path in paths - {"/sign-in"} | {"/openapi.json"}:
        assert webapp.reader.get(path).status_code == 200
        assert webapp.visitor.get(path).status_code in (303, 401)
        assert webapp.visitor.head(path).status_code == 401


def test_healthz_needs_no_key_and_then_gives_only_the_status(webapp):
    webapp.health = Health(status="failing", problems={"mqtt": "broker.example is down"}, waiting=2)
    reply = webapp.visitor.get("/healthz")
    assert (reply.status_code, reply.json()) == (503, {"status": "failing"})
    assert webapp.reader.get("/healthz").json() == webapp.health.model_dump()


def test_one_setting_opens_reading_and_nothing_else(webapp):
    webapp.start(f"web.anonymous_read = true\n{USERS}")
    webapp.sound()
    assert readable(webapp.visitor) == READING
    assert readable(webapp.client(caller="192.0.2.7"), Via="a proxy") == READING
    assert webapp.visitor.get("/healthz").json() == {"status": "ok", "problems": {}, "waiting": 0}
    assert webapp.visitor.post(ACKNOWLEDGE, json={}).status_code == 401
    assert "Sign in to acknowledge" in webapp.visitor.get("/alarms/a1").text


def test_every_change_needs_a_user_who_may_act(webapp):
    paths = webapp.reader.get("/openapi.json").json()["paths"]
    changes = [re.sub(r"{\w+}", "PL1", path) for path in paths if "post" in paths[path]]
    changes.remove("/api/predict")  # it stores nothing
    assert len(changes) == 20
    for key, status in (None, 401), ("wrong", 401), (digest(KEY), 401), (READER_KEY, 403):
        assert {webapp.client(key).post(path, json={}).status_code for path in changes} == {status}
    assert webapp.store.audit() == []


@pytest.mark.parametrize(
    "web", ["", 'web.listen = "0.0.0.0:8080"', 'web.url = "https://dam.example"']
)
def test_reading_needs_a_key_on_loopback_as_beyond(webapp, web):
    webapp.start(f"{web}\n{USERS}")
    assert readable(webapp.visitor) == []
    assert readable(webapp.client(READER_KEY)) == READING
    assert webapp.visitor.get("/healthz").json() == {"status": "ok"}
    assert webapp.visitor.get("/alarms/a1").headers["location"] == "/sign-in?next=%2Falarms%2Fa1"
    assert "North dam" not in webapp.visitor.get("/sign-in").text
    assert webapp.visitor.get("/static/page.css").is_success


@pytest.mark.parametrize("host", ["other.example", "localhost.other.example", "127.0.0.1@x", ""])
def test_a_foreign_host_name_gets_nothing_even_with_a_key(webapp, host):
    assert webapp.engineer.get("/api/alarms", headers={"Host": host}).status_code == 421


@pytest.mark.parametrize("origin", ["https://other.example", "http://127.0.0.1:9", "null", None])
def test_a_session_changes_nothing_from_another_site(webapp, origin):
    webapp.sound()
    client, headers = signed_in(webapp), {"Origin": origin} if origin else {}
    assert client.post(ACKNOWLEDGE, json={}, headers=headers).status_code in (401, 403)
    assert webapp.store.audit() == []
    assert client.post(ACKNOWLEDGE, json={}, headers={"Origin": HOME}).is_success


def test_behind_https_the_session_works_and_its_cookie_is_kept_close(webapp):
    url = "https://dam.example"
    webapp.start(f'web.url = "HTTPS://Dam.example:443/"\n{USERS}')
    webapp.sound()
    client = signed_in(webapp, url, url=url)
    [cookie] = client.cookies.jar
    assert cookie.secure
    assert cookie.has_nonstandard_attr("HttpOnly")
    rewritten = {"Origin": url, "Host": "127.0.0.1:8080", "Cookie": f"{cookie.name}={cookie.value}"}
    assert webapp.visitor.post(ACKNOWLEDGE, json={}, headers=rewritten).is_success


def test_a_session_outlives_a_restart_but_not_its_key(webapp):
    [cookie] = signed_in(webapp).cookies.jar

    def known(value=cookie.value):
        return (
            "Sign out" in webapp.visitor.get("/", headers={"Cookie": f"{cookie.name}={value}"}).text
        )

    webapp.start()
    assert known()
    assert not known("x" + cookie.value)
    webapp.start(f'web.users.engineer = "{digest("a new key")}"')
    assert not known()
    assert (webapp.folder / "state/session.key").stat().st_mode & 0o077 == 0


def test_a_refused_sign_in_never_repeats_the_key(webapp):
    for login in {"name": "display", "key": KEY}, {"key": KEY}, {"name": "x", "key": [KEY]}:
        reply = webapp.visitor.post("/api/session", json=login)
        assert reply.status_code in (401, 422)
        assert KEY not in reply.text
        assert not reply.cookies


@pytest.mark.parametrize("wanted", ["//other.example", "/\\other.example", "javascript:x", "/\t/x"])
def test_signing_in_never_leads_to_another_site(webapp, wanted):
    assert 'data-next="/"' in webapp.visitor.get("/sign-in", params={"next": wanted}).text


def test_a_body_is_json_of_a_stated_and_small_size(webapp):
    post = webapp.engineer.post
    assert post(ACKNOWLEDGE, json={"comment": "x" * 20_000}).status_code == 413
    assert post(ACKNOWLEDGE, data={"comment": "x"}).status_code == 415
    assert post(ACKNOWLEDGE, content=iter([b"{}"])).status_code == 411


def test_no_secret_is_served_and_no_page_can_be_framed(webapp):
    for path in READING:
        reply = webapp.engineer.get(path)
        assert not re.search(f"hush|{KEY}|{digest(KEY)[7:]}", reply.text)
        assert "frame-ancestors 'none'" in reply.headers["Content-Security-Policy"]


def test_the_user_command_prints_a_key_and_the_line_that_admits_it(webapp, capsys):
    assert main(["user", "night shift"]) == 0
    key, line = re.findall(r"^    (.+)", capsys.readouterr().out, re.MULTILINE)
    assert key not in line
    assert list(tomllib.loads(line)) == ["night shift"]
    webapp.start(f"[web.users]\n{line}")
    typed = {"name": "Night shift ", "key": key.upper().replace("-", " ")}
    assert webapp.visitor.post("/api/session", json=typed).is_success
    assert main(["user", 'a"b']) == 1


def test_a_password_in_the_settings_is_refused_and_not_shown(webapp):
    with pytest.raises(Mistakes, match=r"web\.users\.engineer: is not the digest") as refusal:
        webapp.start('web.users.engineer = "hunter2"')
    assert "hunter2" not in str(refusal.value)
    with pytest.raises(Mistakes, match="same key"):
        webapp.start(f'{USERS}\nweb.users.operator = "{digest(KEY)}"')


def test_a_user_can_come_from_a_secrets_file(webapp):
    (webapp.folder / "secrets").mkdir()
    (webapp.folder / "secrets/web__users__operator").write_text(digest("k") + "\n")
    webapp.start("")
    assert "operator" in webapp.client("k").get("/").text


def test_links_lead_to_the_address_that_people_use():
    users = {"engineer": digest(KEY)}
    assert Web().url == HOME
    assert Web(listen="0.0.0.0:81", users=users).url == f"http://{socket.gethostname()}:81".lower()
    with pytest.raises(ValueError, match="no path"):
        Web(url="https://dam.example/north", users=users)
