"""The real service and its client, with jobs that only sleep."""

import socket
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from orchestrator import api
from orchestrator.store.database import Database
from orchestrator.store.queue.tokens import cookie_for
from orchestrator.web.access import COOKIE
from tests.support.command import orchestrate, orchestrate_json, write_inventory, write_job
from tests.support.service import SYNTHETIC, running_service, wait_for
from tests.support.synthetic_jobs import ledger_in

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("queue")]

POOLS = [{"name": key, "key": key, "slot": key, "transport": "local"} for key in ("local", "b")]
ENDLESS = 5000


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    write_inventory(folder := tmp_path_factory.mktemp("service"), *POOLS)
    with running_service(folder, "--max-upload=5MB", command=SYNTHETIC) as running:
        yield running


@pytest.fixture
def submit(service, tmp_path):
    def submit(user, name, tenths, **options):
        with service.client(user) as client:
            job = client.submit(write_job(tmp_path, name), trials=tenths, **options)
        return job["submission"]["id"]

    yield submit
    with service.client("admin") as admin:
        for job in reversed(admin.status()["jobs"]):
            admin.cancel(job["id"])


def state(service, job):
    return service.ask("viewer", f"/api/jobs/{job}").json["submission"]


def events(service, job):
    return [each["event"] for each in ledger_in(service.home)[job]]


def test_jobs_start_by_priority_and_in_turn_and_know_their_place(service, submit):
    blocker = submit("cy", "blocker", ENDLESS)
    wait_for(lambda: events(service, blocker))
    ann1, ann2 = (submit("ann", name, 1) for name in ("a1", "a2"))
    bob, urgent = submit("bob", "b1", 1), submit("cy", "urgent", 1, priority=1)
    order = [urgent, ann1, bob, ann2]
    waiting = [state(service, job) for job in order]
    assert [each["position"] for each in waiting] == [1, 2, 3, 4]
    starts = [each["expected_start_at"] for each in waiting]
    assert starts == sorted(set(starts))

    with service.client("cy") as client:
        assert client.wait(submit("cy", "elsewhere", 1, on="b"))["status"] == "succeeded"
        cancelled = client.cancel("blocker")
        client.wait(ann2)
    assert (cancelled["status"], cancelled["submission"]["cancelled_by"]) == ("interrupted", "cy")
    ledger = ledger_in(service.home)
    times = [each["at"] for job in [blocker, *order] for each in ledger[job]]
    assert times == sorted(times)


def test_jobs_outlive_a_killed_service_and_a_power_cut(service, submit):
    jobs = [
        submit("ann", "first", 25),
        submit("bob", "second", 3),
        submit("bob", "third", 25, on="b"),
    ]
    for count, strike in ((3, service.kill), (10, service.cut_the_power)):
        wait_for(lambda count=count: events(service, jobs[0]).count("trial") >= count)
        strike()
        service.start()
    with service.client("viewer") as client:
        assert [client.wait(job)["status"] for job in jobs] == ["succeeded"] * 3
    for job, trials in zip(jobs, (25, 3, 25), strict=True):
        assert (events(service, job).count("trial"), events(service, job).count("end")) == (
            trials,
            1,
        )
    assert events(service, jobs[0]).count("start") == 3


def test_a_job_that_keeps_dying_fails_and_frees_its_pool(service, submit):
    job, after = submit("ann", "crash", 1), submit("ann", "after", 1)
    with service.client("ann") as client:
        assert "died 3 times, last with signal 9" in client.wait(job)["error"]
        assert client.wait(after)["status"] == "succeeded"


def test_just_after_a_restart_a_job_waits_for_its_devices(service, submit):
    with service.client("ann") as client:
        assert client.wait(submit("ann", "no-device", 1))["submission"]["exit_status"] == 3
        blocker, job = submit("ann", "blocker", ENDLESS), submit("ann", "no-device", 1)
        service.kill()
        service.start()
        client.cancel(blocker)
        wait_for(lambda: "to be tried again" in "".join(client.logs(job)))
        wait_for(lambda: client.status(job)["status"] == "queued")


def test_a_mistake_in_the_inventory_loses_no_job(service, submit):
    blocker, job = submit("ann", "blocker", ENDLESS), submit("ann", "patient", 1)
    wait_for(lambda: events(service, blocker))
    (service.folder / "devices.yaml").write_text("devices: [")
    with service.client("ann") as client:
        client.cancel(blocker)
        wait_for(lambda: "has to be mended" in service.said)
        with pytest.raises(api.UnavailableError, match="has to be mended"):
            submit("ann", "refused", 1)
        assert client.status(job)["status"] == "queued"
        write_inventory(service.folder, *POOLS)
        assert client.wait(job)["status"] == "succeeded"


def test_each_role_may_do_its_part_and_each_action_has_its_author(service, submit):
    job, other = submit("ann", "same-name", ENDLESS), submit("bob", "same-name", ENDLESS)
    for path in ("/api/jobs", "/api/runs", "/metrics", f"/api/jobs/{job}/log"):
        assert [service.ask(user, path).status for user in (None, "viewer")] == [401, 200]
    assert service.ask(None, "/queue").headers["Location"].startswith("/sign-in")
    for path in ("/api/submissions", "/api/uploads", f"/api/jobs/{job}/cancel"):
        assert [service.ask(user, path, "POST").status for user in (None, "viewer")] == [401, 403]
    assert service.ask("ann", "/api/devices/b/drain", "POST").status == 403
    assert service.ask("ann", "/api/audit").status == 403
    assert service.ask("ann", f"/api/jobs/{job}/log?offset={2**48 - 1}").json["text"] == ""

    with service.client("bob") as bob, service.client("admin") as admin:
        with pytest.raises(api.InputError, match=f"{job} is ann's"):
            bob.cancel(job)
        assert bob.cancel("same-name")["submission"]["id"] == other
        assert admin.cancel(job)["submission"]["cancelled_by"] == "admin"
        for action in ("drain", "restore"):
            assert service.ask("admin", f"/api/devices/b/{action}", "POST").status == 200
        actions = [
            (each["author"], each["action"], each["subject"]) for each in admin.audit()["actions"]
        ]
    assert [each for each in reversed(actions) if each[2] in (job, other, "b")] == [
        ("ann", "submit", job),
        ("bob", "submit", other),
        ("bob", "refused", job),
        ("bob", "cancel", other),
        ("admin", "cancel", job),
        ("admin", "drain", "b"),
        ("admin", "restore", "b"),
    ]


def test_a_token_is_stored_nowhere_and_ends_with_its_cookie(service):
    def command(*arguments, **options):
        return orchestrate("token", *arguments, cwd=service.folder, env=service.env, **options)

    [token] = command("create", "dee", "--role", "submitter").stdout.splitlines()
    assert "already a token called dee" in command("create", "Dee", expect=2).stderr
    answer = service.ask(None, "/sign-in", "POST", f"token={token}")
    cookie = answer.headers["Set-Cookie"].partition(";")[0]
    assert cookie == f"{COOKIE}={cookie_for(token)}"
    assert "Signed in as dee" in service.ask(None, "/queue", Cookie=cookie).text
    assert service.ask(None, "/api/uploads", "POST", Cookie=cookie).status == 401
    stored = b"".join(each.read_bytes() for each in service.home.rglob("*") if each.is_file())
    assert token.encode() not in stored and cookie_for(token).encode() not in stored

    command("revoke", "dee")
    assert service.ask(None, "/queue", Cookie=cookie).status == 303
    with pytest.raises(api.InputError, match="revoked"), api.Client(service.url, token) as client:
        client.status()


def test_an_upload_is_kept_only_whole_and_within_the_limit(service):
    before = set((service.home / "uploads").glob("*"))
    assert service.ask("ann", f"/api/uploads?sha256={'0' * 64}", "POST", b"other").status == 422
    assert service.ask("ann", "/api/uploads", "POST", Content_Length="5000001").status == 413
    with socket.create_connection(("127.0.0.1", int(service.url.rpartition(":")[2]))) as link:
        head = f"Host: localhost\r\nAuthorization: Bearer {service.token('ann')}\r\n"
        link.sendall(f"POST /api/uploads HTTP/1.1\r\n{head}Content-Length: 9\r\n\r\nhalf".encode())
        wait_for(lambda: set((service.home / "uploads").glob("*")) != before)
    wait_for(lambda: set((service.home / "uploads").glob("*")) == before)


def test_a_lost_reply_makes_no_second_job(service, submit, tmp_path):
    port, lost = int(service.url.rpartition(":")[2]), []

    def relay(listener):
        """Passes requests on, and loses the first acceptance until its job has ended."""
        while True:
            try:
                near = listener.accept()[0]
            except OSError:
                return
            threading.Thread(target=pass_on, args=(near,), daemon=True).start()

    def pass_on(near):
        with near, socket.create_connection(("127.0.0.1", port)) as far:
            threading.Thread(target=copy, args=(near.dup(), far.dup()), daemon=True).start()
            while data := far.recv(65536):
                if data.startswith(b"HTTP/1.1 202") and not lost:
                    lost.append(wait_for(lambda: statuses() == ["succeeded"]))
                    near.shutdown(socket.SHUT_RDWR)
                    return
                near.sendall(data)

    def copy(source, sink):
        with source, sink:
            while data := source.recv(65536):
                sink.sendall(data)

    def statuses():
        with Database(service.home, read_only=True) as database:
            return [
                row[0]
                for row in database.query("SELECT status FROM submissions WHERE name = 'once'")
            ]

    with closing(socket.create_server(("127.0.0.1", 0))) as listener:
        threading.Thread(target=relay, args=(listener,), daemon=True).start()
        with api.Client(
            f"http://127.0.0.1:{listener.getsockname()[1]}", service.token("ann")
        ) as client:
            assert client.submit(write_job(tmp_path, "once"), trials=1)["status"] == "succeeded"
    assert lost and statuses() == ["succeeded"]


def test_the_commands_follow_and_cancel_a_job(service, submit, tmp_path):
    env = {"ORCHESTRATE_TOKEN": service.token("ann"), "ORCHESTRATE_SERVER": service.url}
    options = {"cwd": tmp_path, "env": env}
    submit("bob", "blocker", ENDLESS)
    queued = orchestrate("submit", write_job(tmp_path, "mine"), "--trials=1", **options)
    job = queued.stdout.strip()
    assert f"{job} (mine, of ann) is queued: next for local, to start in about" in queued.stderr
    assert [job, "mine", "ann", "local", "queued", "1"] in [
        line.split()[:6] for line in orchestrate("status", **options).stdout.splitlines()
    ]
    document = orchestrate_json("status", "mine", **options)
    assert (document["run"], document["status"], document["results"]) == (job, "queued", [])
    assert "has no run" in orchestrate("export", job, "out", expect=1, **options).stderr
    assert "was cancelled by ann" in orchestrate("cancel", job, **options).stdout
    assert orchestrate("logs", job, "-f", **options).stdout.endswith("cancelled by ann\n")
    failed = write_job(tmp_path, "no-device", devices="b")
    assert "no device" in orchestrate("submit", failed, "--wait", expect=3, **options).stdout
    assert not (tmp_path / "home").exists()


def test_the_client_loads_nothing_heavy(service, submit, tmp_path):
    script = f"""
import sys
from orchestrator import api
import orchestrator.cli.main, orchestrator.cli.remote
api.Client({service.url!r}, {service.token("ann")!r}).submit(sys.argv[1], trials=1)
print(sorted({{"tvm", "onnx", "numpy", "scipy", "paramiko", "fastapi"}} & set(sys.modules)))
"""
    (tmp_path / "net.onnx").write_bytes(b"\x08\x08")
    (tmp_path / "x.npy").touch()
    job = write_job(tmp_path, model={"path": "net.onnx", "samples": "x.npy"})
    assert subprocess.check_output([sys.executable, "-c", script, job], text=True) == "[]\n"


def test_a_token_never_crosses_a_network_in_the_clear(service, tmp_path):
    refusal = orchestrate("serve", "--host=0.0.0.0", "--port=0", cwd=tmp_path, expect=2).stderr
    assert "needs TLS" in refusal
    with pytest.raises(api.InputError, match="in the clear"):
        api.Client("http://farm.invalid:8190", "a-token")
    for scheme, status in (("http", 403), ("https", 200)):
        proxied = {"X_Forwarded_For": "192.0.2.1", "X_Forwarded_Proto": scheme}
        assert service.ask("ann", "/api/jobs", **proxied).status == status


def test_a_store_has_one_service(service):
    second = orchestrate("serve", "--port=0", cwd=service.folder, env=service.env, expect=3)
    assert "another service is using" in second.stderr
