"""Retention and backups."""

import os
import threading
import time
import zipfile

import pytest

from orchestrator.errors import InputError
from orchestrator.runs.deploy.export import export_run
from orchestrator.store.backup import restore_backup, write_backup
from orchestrator.store.database import Database
from orchestrator.store.devices import record_reading
from orchestrator.store.queue.tokens import Role, create_token, holder_of_token
from orchestrator.store.retention import Retention, apply_retention
from orchestrator.store.runs import find_run
from tests.support.command import orchestrate, orchestrate_json, write_job
from tests.support.stored_modules import contents, stored_run

DAY = 86400


def test_retention_deletes_only_what_is_old_and_unused(intake, tmp_path, monkeypatch):
    monkeypatch.setenv("ORCHESTRATE_CACHE", str(cache := tmp_path / "cache"))
    database, home = intake.database, intake.database.home
    for name in ("models/a.zip", "toolchains/relay/python"):
        (cache / name).parent.mkdir(parents=True)
        (cache / name).touch()
    record_reading(database, "pi", "temperature", 50)
    database.insert("device_readings", device="pi", quantity="t", value=1, at=time.time() + 9 * DAY)
    waiting = intake.submit(write_job(tmp_path, "waiting"))
    intake.submit(write_job(tmp_path, "ended")).cancel("ann")
    old, held = (stored_run(database, name, name.encode()) for name in ("old", "held"))
    trials = old.pool_runs[0].trial_counts()

    week, later = Retention(*[7 * DAY] * 4), time.time() + 10 * DAY
    assert not any(apply_retention(database, week).values())
    with held.lock.held():
        expected = {"readings": 1, "uploads": 1, "results": 1, "cache": 1}
        assert apply_retention(database, week, dry_run=True, now=later) == expected
        assert apply_retention(database, week, now=later) == expected
        assert not any(apply_retention(database, week, now=later).values())
    assert [row["value"] for row in database.query("SELECT * FROM device_readings")] == [1]
    kept = [each.sha256 for each in waiting.request.files.values()]
    assert [path.name for path in (home / "uploads").iterdir()] == kept
    assert [path.parts[-3] for path in home.glob("runs/*/*/result-*")] == [held.id]
    assert old.pool_runs[0].trial_counts() == trials and old.pool_runs[0].result()
    assert (cache / "toolchains/relay/python").exists()


def test_a_submission_renews_an_upload_and_a_backup_does_not(intake, tmp_path):
    jobs = [write_job(tmp_path, name) for name in ("again", "once")]
    for job in jobs:
        intake.submit(job).cancel("ann")
    intake.database.query("UPDATE uploads SET used_at = 0")
    uploads = intake.database.home / "uploads"
    for path in uploads.iterdir():
        os.utime(path, (0, 0))
    intake.submit(jobs[0]).cancel("ann")
    write_backup(intake.database.home, tmp_path / "backup.zip", tmp_path)
    apply_retention(intake.database, Retention(None, DAY, None, None))
    assert [path.read_text() for path in uploads.iterdir()] == [jobs[0].read_text()]


def test_by_default_no_result_is_deleted(tmp_path, monkeypatch):
    monkeypatch.setenv("ORCHESTRATE_CACHE", str(tmp_path / "cache"))
    with Database() as database:
        stored_run(database, "old", b"weights").update(started_at=0)
        database.query("UPDATE results SET measured_at = 0")
        database.insert("device_readings", device="pi", quantity="t", value=1, at=0)
    pruned = orchestrate_json("prune", cwd=tmp_path)
    assert (pruned["readings"], pruned["results"]) == (1, 0)
    assert orchestrate_json("prune", "--keep-results", "90 days", cwd=tmp_path)["results"] == 1


def test_a_backup_is_of_one_moment_while_runs_write(intake, tmp_path):
    database, done = intake.database, threading.Event()
    token = create_token(database, "ann", Role.SUBMITTER, "root")
    queued = intake.submit(write_job(tmp_path))
    export_run(stored_run(database, "first", b"weights"), tmp_path / "before")

    def keep_writing():
        with Database() as writer:
            while not done.is_set():
                with writer.transaction():
                    record_reading(writer, "pi", "one", 1)
                    record_reading(writer, "pi", "other", 1)

    (writer := threading.Thread(target=keep_writing)).start()
    try:
        orchestrate("backup", "backup.zip", cwd=tmp_path)
    finally:
        done.set()
        writer.join()
    assert (tmp_path / "backup.zip").stat().st_mode & 0o077 == 0

    env = {"ORCHESTRATE_HOME": str(home := tmp_path / "restored")}
    orchestrate("restore", "backup.zip", cwd=tmp_path, env=env)
    with Database(home) as restored:
        assert restored.query("PRAGMA integrity_check")[0][0] == "ok"
        counts = restored.query("SELECT count(*) FROM device_readings GROUP BY quantity")
        assert counts[0][0] == counts[1][0] > 0
        assert holder_of_token(restored, token).name == "ann"
        assert restored.query("SELECT status FROM submissions")[0][0] == "queued"
        export_run(find_run(restored, "first"), tmp_path / "after")
    assert contents(tmp_path / "after") == contents(tmp_path / "before")
    assert all((home / "uploads" / f.sha256).exists() for f in queued.request.files.values())


def test_a_restore_destroys_nothing_and_takes_only_a_whole_backup(tmp_path):
    with Database() as database:
        stored_run(database, "first", b"weights-of-the-first")
    (scratch := tmp_path / "scratch").mkdir()
    write_backup(database.home, backup := tmp_path / "backup.zip", scratch)
    with pytest.raises(InputError, match="there is already a store"):
        restore_backup(backup, database.home)
    whole = backup.read_bytes()
    zipfile.ZipFile(other := tmp_path / "other.zip", "w").close()
    flipped = whole.replace(b"weights-of-the-first", b"weights-of-the-other")
    for content in (whole[:-200], flipped, other.read_bytes(), b""):
        backup.write_bytes(content)
        with pytest.raises(InputError, match=r"not a backup|is damaged"):
            restore_backup(backup, new := tmp_path / "new")
        assert not list(new.glob("*"))
