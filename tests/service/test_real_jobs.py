"""Real models through the service: from another network namespace, and from a browser."""

import json
import os
import subprocess
import time
import zipfile

import onnx
import pytest
from playwright.sync_api import expect

from orchestrator.runs.export_contents import exported_files
from orchestrator.store.database import Database
from orchestrator.store.runs import RunRecord
from tests.support.certificates import write_certificate
from tests.support.command import COMMAND, QUICK_MEASURE, orchestrate, write_inventory, write_job
from tests.support.dashboard import browser
from tests.support.namespaces import namespace
from tests.support.networks import residual_network
from tests.support.runs import stored
from tests.support.service import running_service, wait_for

pytestmark = pytest.mark.slow

HERE = {"name": "here", "key": "local", "transport": "local", "threads": 1}
LONGER_THAN_A_START = 6
SLOW = {"timeout": 240_000}


def test_a_client_elsewhere_gets_a_verified_module_and_a_colleague_needs_no_trial(tmp_path):
    for name in ("server", "laptop"):
        (tmp_path / name).mkdir()
    server, laptop = tmp_path / "server", tmp_path / "laptop"
    write_inventory(server, HERE)
    model = residual_network(1)
    onnx.save(model, laptop / "net.onnx", save_as_external_data=True, location="net.data")
    write_job(laptop, "net", trials=4, model={"path": "net.onnx"})
    with namespace() as farm, namespace() as office:
        address = office.cable_to(farm, 1)
        certificate, key = write_certificate(tmp_path, address)
        # Neither side can see the other's files.
        farm.run("mount", "-t", "tmpfs", "none", laptop)
        office.run("mount", "-t", "tmpfs", "none", server)
        tls = f"--host={address}", f"--tls-cert={certificate}", f"--tls-key={key}"
        launcher = [*farm.launcher, "env", "-C", server]
        with running_service(server, *tls, launcher=launcher) as service:

            def client(user, *arguments, trusted=certificate):
                env = {"ORCHESTRATE_TOKEN": service.token(user), "SSL_CERT_FILE": str(trusted)}
                command = [*office.launcher, "env", "-C", laptop, *COMMAND, *arguments]
                return subprocess.run(
                    [*command, "--server", service.url],
                    env={**os.environ, **env},
                    capture_output=True,
                    text=True,
                )

            def answer(user, *arguments):
                done = client(user, *arguments, "--json")
                assert done.returncode == 0, done.stderr
                return json.loads(done.stdout)

            assert "is not trusted" in client("ann", "status", trusted=os.devnull).stderr
            first = answer("ann", "submit", "net.yaml", "--wait")
            uploads = {path: path.stat().st_ino for path in service.home.glob("uploads/*")}
            second = client("bob", "submit", "net.yaml", "--wait")
            write_job(laptop, "strict", model={"path": "net.onnx"}, verify={"rtol": 0, "atol": 0})
            assert client("bob", "submit", "strict.yaml", "--trials=0", "--wait").returncode == 1
            exported = answer("viewer", "export", first["run"], "out")
            kit = answer("ann", "export", "net", "kit", "--format=c")
            answer("ann", "report", "net", "-o", "report.md")
            assert {path: path.stat().st_ino for path in uploads} == uploads

    [result] = first["results"]
    assert (first["status"], result["verified"], result["trials"]["total"]) == (
        "succeeded",
        True,
        4,
    )
    assert first["submission"]["trials"] == 4 and len(uploads) == 3
    assert second.returncode == 0 and "Verified against ONNX Runtime" in second.stdout
    assert "after 0 new trials" in second.stdout and "no trials or time" in second.stderr
    assert stored(service.home, "SELECT count(*) FROM trials") == [(4,)]
    manifest = json.loads((laptop / "out/manifest.json").read_text())
    assert (
        manifest["run"] == first["run"] and f"out/{manifest['module']['file']}" in exported["files"]
    )
    assert list(set(exported_files(laptop / "out").values())) == [True]
    assert "kit/include/net.h" in kit["files"]
    assert (laptop / "report.md").read_text().startswith(f"# {first['run']}")


def test_a_bench_interrupts_a_night_of_tuning_which_also_outlives_the_service(tmp_path):
    write_inventory(tmp_path, HERE)
    onnx.save(residual_network(1), model := tmp_path / "net.onnx")
    write_job(tmp_path, "long", trials=5000, tuning={"time": "1h"})
    (night := tmp_path / "night.yaml").write_text("jobs: long.yaml")

    def trials():
        return stored(tmp_path / "home", "SELECT count(*) FROM trials")[0][0]

    def resumes():
        before = trials()
        return wait_for(lambda: trials() > before)

    with running_service(tmp_path) as service, service.client("ann") as ann:
        job = ann.submit(night)["submission"]["id"]
        resumes()
        with service.client("bob") as bob:
            [timed] = bob.bench(model, repeat=1, min_repeat_ms=1)["results"]
        assert timed["module"] == "net.onnx" and timed["compute_ms"] > 0
        resumes()
        [run] = ann.status(job)["runs"]
        assert service.ask("bob", f"/api/runs/{run['run']}/cancel", "POST").status == 403
        service.kill()
        service.start()
        wait_for(lambda: "".join(ann.logs(job)).count("resumed") == 4)
        resumes()
        beside = "bench", model, "--repeat=1", "--min-repeat-ms=1"
        orchestrate(*beside, cwd=tmp_path, env=service.env)
        ended = ann.cancel(job)
        log = "".join(ann.logs(job))
    assert log.count("making way for a short job") == 2
    assert (ended["status"], ended["submission"]["exit_status"]) == ("interrupted", 130)
    assert ended["submission"]["cancelled_by"] == "ann"
    counts = "SELECT count(DISTINCT run), count(DISTINCT workload || fingerprint) FROM trials"
    assert stored(service.home, counts) == [(1, trials())]
    assert len(stored(service.home, "SELECT id FROM campaigns")) == 1


def test_work_waits_for_its_busy_run_and_a_campaigns_owner_may_cancel_one_run(tmp_path):
    write_inventory(tmp_path, HERE)
    job = write_job(tmp_path, "long", trials=5000)
    (night := tmp_path / "night.yaml").write_text("jobs: long.yaml")
    with running_service(tmp_path) as service, service.client("ann") as ann:

        def cancel_as(user, run):
            return service.ask(user, f"/api/runs/{run}/cancel", "POST").status

        def is_running(table):
            return stored(service.home, f"SELECT status FROM {table}") == [("running",)]

        first = ann.submit(job)["submission"]["id"]
        run = wait_for(lambda: ann.status(first)["submission"]["run"])
        ann.cancel(first)
        with Database(service.home, read_only=True) as database:
            lock = RunRecord(database, run).lock
        with lock.held():
            single = ann.submit(job)["submission"]["id"]
            wait_for(lambda: f"waiting for {run}" in "".join(ann.logs(single)))
            wait_for(lambda: ann.status(single)["status"] == "queued")
            ann.cancel(single)
            campaign = ann.submit(night)["submission"]["id"]
            wait_for(lambda: is_running("campaign_jobs"))
            time.sleep(LONGER_THAN_A_START)
            assert ann.status(campaign)["status"] == "running"
        wait_for(lambda: is_running("runs") and ann.status(campaign)["runs"])
        assert [cancel_as(user, run) for user in ("bob", "ann")] == [403, 202]
        ann.wait(campaign)
    assert lock.cancellation.by == "ann"


def test_a_model_is_dropped_into_a_browser_followed_and_downloaded(tmp_path):
    write_inventory(tmp_path, HERE)
    model = residual_network(1)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    drop = """([name, bytes]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
        const event = new DragEvent("drop", {dataTransfer, bubbles: true});
        document.getElementById("drop").dispatchEvent(event);
    }"""
    with (
        running_service(tmp_path) as service,
        browser() as chromium,
        service.client("bob") as bob,
    ):
        page, errors = chromium.new_page(base_url=service.url), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto("/queue")
        page.get_by_label("Your token").fill(service.token("ann"))
        page.keyboard.press("Enter")
        submit, refusal = page.get_by_role("button", name="Submit"), page.locator("#not-submitted")
        submit.click()
        expect(refusal).to_contain_text("choose one ONNX or TFLite file")
        page.evaluate(drop, ["<b>my net.onnx", list(model.SerializeToString())])
        page.get_by_label("Time").fill("30")
        submit.click()
        expect(refusal).to_contain_text("'30' has no unit", **SLOW)

        blocker = bob.submit(write_job(tmp_path, trials=5000, measure=QUICK_MEASURE))
        page.get_by_label("Time").fill("")
        page.get_by_label("Trials").fill("2")
        page.get_by_label("Dimensions").fill("batch = 1")
        submit.click()
        expect(page.locator("main")).to_contain_text("next for local; expected to start in", **SLOW)
        job_page = page.url
        for address in ("/queue", job_page):
            page.set_viewport_size({"width": 320, "height": 640})
            page.goto(address)
            assert page.evaluate("document.documentElement.scrollWidth") <= 320
        run = wait_for(lambda: bob.status(blocker["run"])["submission"]["run"])
        bob.cancel(run)
        assert "Cancelled by bob" in service.ask("viewer", f"/runs/{run}").text

        expect(link := page.get_by_role("link", name="Download")).to_be_visible(**SLOW)
        expect(page.locator("main")).to_contain_text("It measured 2 trials")
        with page.expect_download() as download:
            link.click()
        with zipfile.ZipFile(download.value.path()) as archive:
            archive.extractall(tmp_path / "out")
        assert bob.status(job_page.rpartition("/")[2])["results"][0]["verified"] is True

        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
        assert page.evaluate("sessionStorage.length") == 0 and not errors
    files = exported_files(tmp_path / "out")
    assert all(files.values()) and any(path.suffix == ".so" for path in files)
