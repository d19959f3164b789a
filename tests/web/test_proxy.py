"""The page behind a real nginx with TLS, set up as deploy/nginx.conf says."""

import getpass
import ssl
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.servers import HOST, Server, required
from tests.web.kit import KEY, program

SITE = Path(__file__).parents[2] / "deploy" / "nginx.conf"


class Nginx(Server):
    program = "nginx"
    upstream = ""

    def arguments(self):
        key = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"
        names = "-subj", "/CN=proxy", "-addext", f"subjectAltName=IP:{HOST}"
        command = [program("openssl"), "req", "-x509", *key, *names, "-out", "cert.pem"]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        site = SITE.read_text().replace("443", f"{HOST}:{self.port}")
        site = site.replace("/etc/ssl/damwatch/", "").replace(f"http://{HOST}:8080", self.upstream)
        kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
        folders = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        process = f"daemon off; master_process off; pid pid; user {getpass.getuser()};"
        settings = f"{process} events {{}} http {{ access_log off; {folders}\n{site}}}"
        (self.folder / "nginx.conf").write_text(settings)
        return ["-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]


@pytest.fixture
def outside(webapp, tmp_path):
    """A client beyond the proxy, which sends `Origin` as a browser on the page does."""
    proxy = required(Nginx)(tmp_path / "nginx")
    address = f"https://{HOST}:{proxy.port}"
    webapp.start(f'{webapp.users}\nweb.url = "{address}"')
    with webapp.served() as proxy.upstream, proxy:
        trust = ssl.create_default_context(cafile=proxy.folder / "cert.pem")
        options = {"headers": {"Origin": address}, "trust_env": False, "timeout": 60}
        with httpx.Client(base_url=address, verify=trust, **options) as client:
            yield client


def test_nobody_reads_through_it_without_a_key(outside):
    assert outside.get("/alarms?text=x").headers["location"] == "/sign-in?next=%2Falarms%3Ftext%3Dx"
    assert outside.get("/api/alarms").status_code == outside.get("/metrics").status_code == 401
    assert outside.get("/healthz").json() == {"status": "ok"}


def test_an_engineer_signs_in_and_answers_through_it(outside, webapp):
    webapp.sound()
    cookie = outside.post("/api/session", json={"name": "engineer", "key": KEY}).headers
    assert {"secure", "httponly"} <= set(cookie["set-cookie"].lower().split("; "))
    assert "PL1 has moved" in outside.get("/").text
    assert outside.get("/instruments/a%2Fb%20%3Cimg%20src%3Dx%3E%26%22%3F%23").status_code == 200

    foreign = {"Origin": "https://elsewhere.invalid"}
    assert outside.post("/api/alarms/a1/acknowledge", json={}, headers=foreign).status_code == 403
    assert webapp.state() == "unacknowledged"
    outside.post("/api/alarms/a1/acknowledge", json={}).raise_for_status()
    assert webapp.state() == "acknowledged"


def test_a_file_of_loads_as_large_as_damwatch_takes_passes_it(outside):
    outside.post("/api/session", json={"name": "engineer", "key": KEY})
    reply = outside.post("/predict/csv", files={"file": ("plan.csv", b" " * 3_900_000)})
    assert (reply.status_code, "Content-Security-Policy" in reply.headers) == (400, True)
