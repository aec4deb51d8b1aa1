"""Notifications at the services' real URLs, which a proxy on loopback answers in their place."""

import http.server
import json
import ssl
import threading

import pytest

from orchestrator.errors import InputError
from orchestrator.runs.campaign.notify import Notifier
from orchestrator.timeouts import Timeouts
from tests.support.certificates import write_certificate

TEAMS, POWER = "prod-1.westus.logic.azure.com", "abc.12.environment.api.powerplatform.com"
INVOKE = "workflows/abc123/triggers/manual/paths/invoke?api-version=1&sp=%2Ft&sv=1.0&sig=s3cret"
DISCORD = "https://discord.com/api/webhooks/1234567890/s3cret-s3cret"
URLS = [
    DISCORD,
    "https://canary.discord.com/api/v10/webhooks/1234567890/s3cret-s3cret",
    "https://chat.googleapis.com/v1/spaces/AAAA/messages?key=abc&token=s3cret%3D",
    f"https://{TEAMS}:443/{INVOKE}",
    f"https://{POWER}:443/powerautomate/automations/direct/{INVOKE}",
    "https://hooks.slack.com/services/T00/B00/s3cret",
    "discord://1234567890/s3cret-s3cret",
]


def shown_by(host, payload):
    """Gives the status that a service answers with, and what it posts, by its documented rules."""
    if host == "discord.com":
        text = payload.get("content", "")
        return (204, text) if 0 < len(text) <= 2000 else (400, None)
    if host == "chat.googleapis.com":
        return (200, payload["text"]) if payload.keys() <= {"text", "thread"} else (400, None)
    if host == "hooks.slack.com":
        return 200, payload["text"]
    cards = [each["content"] for each in payload.get("attachments", ())]
    return 202, "".join(part.get("text", "") for card in cards for part in card["body"]) or None


class Service(http.server.BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as tunnel:
            Service(tunnel, self.client_address, self.server)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, text = shown_by(self.headers["Host"].partition(":")[0], json.loads(body))
        if self.server.is_down or "s3cret" not in self.path:
            status, text = 500, None
        self.server.bodies.append(body.decode())
        self.server.posted += filter(None, [text])
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def services(tmp_path, monkeypatch):
    hosts = "discord.com", "chat.googleapis.com", "hooks.slack.com", TEAMS, POWER
    certificate, key = write_certificate(tmp_path, *hosts)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.tls.load_cert_chain(certificate, key)
        server.posted, server.bodies, server.is_down = [], [], False
        for name in ("https_proxy", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        for name in ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"):
            monkeypatch.setenv(name, str(certificate))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def notify(campaign, services):
    def notify(url, text):
        said = []
        loaded = campaign(f"jobs: a.yaml\nnotify: {json.dumps({'webhook': url})}")
        notifier = Notifier(loaded, said.append, Timeouts(webhook_pauses=(0, 0)))
        notifier.finished(text, {"status": "succeeded"})
        notifier.wait()
        return said

    return notify


@pytest.mark.parametrize("url", URLS)
def test_each_service_posts_the_text(notify, services, url):
    assert notify(url, "night succeeded in 12 ms") == []
    assert services.posted == ["night succeeded in 12 ms"]
    assert "github" not in services.bodies[0]


def test_a_long_summary_arrives_whole(notify, services):
    lines = [f"job{n} on rpi4 took {n} ms and was faster" for n in range(70)]
    assert notify(DISCORD, "\n".join(lines)) == []
    assert len(services.posted) == 2
    assert " ".join(services.posted).split() == " ".join(lines).split()


@pytest.mark.parametrize("url", [DISCORD, URLS[2], URLS[5]])
def test_an_error_cannot_alert_a_channel(notify, services, url):
    notify(url, "no node @everyone <!channel> <users/all>")
    [text] = services.posted
    assert "everyone" in text
    assert not any(each in text for each in ("@everyone", "<!channel", "<users/"))


def test_a_failure_is_reported_without_the_url(notify, services, capfd):
    services.is_down = True
    cause = "Discord did not take it, after 2 attempts"
    assert notify(DISCORD, "done") == [f"warning: the notification webhook failed: {cause}"]
    assert len(services.bodies) == 2 and "s3cret" not in "".join(capfd.readouterr())


def test_an_unknown_service_is_refused_in_the_file(notify):
    with pytest.raises(InputError, match=r"night\.yaml:2: .*not a usable URL") as refusal:
        notify("carrier-pigeon://s3cret", "done")
    assert "s3cret" not in str(refusal.value)
