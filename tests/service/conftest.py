from dataclasses import replace

import pytest

from orchestrator.client.gather import gather_job
from orchestrator.runs.queue.admission import Admission, FilesMissing
from orchestrator.runs.queue.limits import Limits
from orchestrator.spec.inventory.devices import LocalDevice
from orchestrator.spec.inventory.inventory import Inventory
from orchestrator.store.database import Database
from orchestrator.store.queue.tokens import Identity, Role
from orchestrator.store.queue.uploads import IncomingFile, Uploads


class Intake:
    """The service's admission, without a server or a dispatcher."""

    def __init__(self, database):
        self.database, self.uploaded = database, []
        self.limits = Limits(10**6, queue=9, queue_per_user=5, trials=5000, seconds=7200, running=2)
        devices = (LocalDevice(name=key, key=key, slot=key) for key in ("local", "rpi4"))
        self.inventory = Inventory(devices=tuple(devices))

    def limit(self, **limits):
        self.limits = replace(self.limits, **limits)

    def send(self, request, contents, user="ann"):
        """`contents` has the bytes of each hash."""
        author = Identity(user, Role.ADMIN if user == "admin" else Role.SUBMITTER)
        while True:
            try:
                return Admission(self.database, self.inventory, self.limits, author).submit(request)
            except FilesMissing as missing:
                for sha256 in missing.hashes:
                    with IncomingFile(Uploads(self.database.home)) as incoming:
                        incoming.write(contents[sha256])
                        incoming.keep(sha256)
                    self.uploaded.append(contents[sha256])

    def submit(self, path, user="ann", key=None, **work):
        """With the files that the client gathers."""
        upload, entry = gather_job(str(path))
        work = {"kind": "run", "file": upload.name_of(entry), **work}
        request, paths = upload.submission(work=work, key=key)
        return self.send(request, {f.sha256: each.read_bytes() for f, each in paths.items()}, user)


@pytest.fixture
def intake():
    with Database() as database:
        yield Intake(database)
