"""A real `orchestrate serve` with a store of its own, to be killed and started again."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from orchestrator.client.client import Client
from orchestrator.store.database import Database
from orchestrator.store.queue.tokens import Role, create_token
from tests.support.boards import dying_with_us, signal_all
from tests.support.command import COMMAND, ROOT
from tests.support.dashboard import Dashboard
from tests.support.processes import Mark

SYNTHETIC = [sys.executable, "-m", "tests.support.synthetic_jobs"]
"""In place of `orchestrate`: its service is real, and its jobs only sleep."""


class Service:
    def __init__(self, folder, *options, command=COMMAND, launcher=(), env=None):
        """`folder` has its devices.yaml, if there is one."""
        self.folder, self.home, self.mark = Path(folder), Path(folder) / "home", Mark()
        self.url = self.process = None
        self._command = [*launcher, *dying_with_us(), *command, "serve", "--json", *options]
        self._tokens = {}
        self._port = 0
        self.env = {
            "ORCHESTRATE_HOME": str(self.home),
            "ORCHESTRATE_LOCKS": str(self.folder / "locks"),
            "PYTHONPATH": str(ROOT),
            **self.mark.env,
            **(env or {}),
        }

    def start(self):
        """On the port that it had before."""
        with (self.folder / "stderr").open("a") as stderr:
            self.process = subprocess.Popen(
                [*map(str, self._command), f"--port={self._port}"],
                cwd=self.folder,
                env={**os.environ, **self.env},
                stdout=subprocess.PIPE,
                stderr=stderr,
                text=True,
            )
        with self.process.stdout as stdout:
            document = "".join(stdout.readline() for _ in range(4))
        assert document, self.said
        self.url = json.loads(document)["url"].rstrip("/")
        self._port = int(self.url.rpartition(":")[2])

    @property
    def said(self):
        return (self.folder / "stderr").read_text()

    def token(self, name):
        """The names `admin` and `viewer` have those roles, and any other is a submitter's."""
        if name not in self._tokens:
            role = Role(name) if name in ("admin", "viewer") else Role.SUBMITTER
            with Database(self.home) as database:
                self._tokens[name] = create_token(database, name, role, "a test")
        return self._tokens[name]

    def client(self, name):
        return Client(self.url, self.token(name))

    def ask(self, name, path, method="GET", body=None, **headers):
        headers |= {"Authorization": f"Bearer {self.token(name)}"} if name else {}
        if isinstance(body, dict):
            body, headers["Content-Type"] = json.dumps(body), "application/json"
        headers = {key.replace("_", "-"): value for key, value in headers.items()}
        return Dashboard(self.url, self.process).ask(path, method, headers, body)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def cut_the_power(self):
        signal_all(self.mark.processes(), signal.SIGSTOP)
        signal_all(self.mark.processes(), signal.SIGKILL)
        self.process.wait()


@contextlib.contextmanager
def running_service(folder, *options, **keys):
    """It must end at SIGTERM, and leave no traceback."""
    service = Service(folder, *options, **keys)
    service.token("admin")
    service.start()
    try:
        yield service
        service.process.terminate()
        assert service.process.wait(60) == 0
    finally:
        service.cut_the_power()
    logs = [service.folder / "stderr", *service.home.glob("queue/*/stderr.txt")]
    assert not [text for each in logs if "Traceback" in (text := each.read_text())]


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value
