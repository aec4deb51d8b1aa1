import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from orchestrator.errors import InputError, UnavailableError
from orchestrator.messages.protocol import Task, Trial
from orchestrator.runs.deploy.export import export_run
from orchestrator.store.database import Database, StoreError
from orchestrator.store.documents import run_document
from orchestrator.store.runs import find_run, resume_or_create

TASK = Task("conv", "conv2d", weight=2, flops=1e6, definition="[]")


def start(database, identity="net", *, fresh=False, scope="pi"):
    run = resume_or_create(
        database, identity, name="job", model="m", tuner="auto_scheduler", keys=["a"], fresh=fresh
    )
    pool_run = run.pool_runs[0]
    pool_run.enter_scope(scope, {})
    pool_run.set_tasks([TASK])
    return run, pool_run


def trial(fingerprint, seconds=1.0):
    return Trial("conv", fingerprint, f"record {fingerprint}", seconds)


def test_the_same_identity_continues_the_run(database):
    run, _ = start(database)
    assert start(database)[0] == run
    assert start(database, "another net")[0] != run


def test_a_fresh_run_is_the_one_that_continues(database):
    first, _ = start(database)
    fresh, _ = start(database, fresh=True)
    assert fresh != first
    assert start(database)[0] == fresh


def test_records_are_shared_within_a_scope_but_count_for_their_own_run(database):
    start(database)[1].add_trial(trial("a"), 1)
    _, related = start(database, "another net")
    assert related.usable_trials() == [trial("a")]
    assert related.trial_counts().total == 0
    assert start(database, "third net", scope="emulated pi")[1].usable_trials() == []
    assert start(database, fresh=True)[1].usable_trials() == []


def test_other_hardware_starts_the_budgets_again(database):
    start(database)[1].add_trial(trial("a"), tuning_seconds=60)
    _, pool_run = start(database, scope="a new board")
    assert (pool_run.trial_counts().total, pool_run.row["tuning_seconds"]) == (0, 0)


def test_a_banned_record_is_not_exported(database, tmp_path):
    run, pool_run = start(database)
    for each in (trial("good"), trial("wrong", 0.1), trial("failed", None)):
        pool_run.add_trial(each, 1)
    pool_run.ban(trial("wrong"), "")
    log, _ = export_run(run, tmp_path / "out", records_only=True)
    assert log.read_text() == "record good\n"


def test_a_run_without_its_writer_is_interrupted(database):
    run, _ = start(database)
    with run.lock.held():
        run.update(status="running")
        assert run_document(run).status == "running"
    assert run_document(run).status == "interrupted"


def test_a_run_has_one_writer(database):
    lock = start(database)[0].lock
    with lock.held(), pytest.raises(UnavailableError, match="already running"), lock.held():
        pass


def test_an_unknown_run_gets_a_suggestion(database):
    run, _ = start(database)
    assert find_run(database, "job") == run
    with pytest.raises(InputError, match="Did you mean job"):
        find_run(database, "jobb")


def test_several_may_create_the_store_at_once():
    def create(number):
        with Database() as database:
            return start(database, f"net {number}")[0].id

    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(create, range(8)))) == 8


def test_a_store_from_a_later_release_is_left_alone(database):
    with closing(sqlite3.connect(database.home / "store.sqlite")) as store:
        assert store.execute("PRAGMA user_version").fetchone() == (6,)
        store.execute("PRAGMA user_version = 99")
    with pytest.raises(StoreError, match=r"format 99[\s\S]*Upgrade"):
        Database()


def test_a_file_that_is_no_store_is_explained(tmp_path):
    (tmp_path / "store.sqlite").write_text("notes" * 100)
    with pytest.raises(StoreError, match="not a database"):
        Database(tmp_path)


def test_related_records_are_the_best_of_other_workloads_in_the_scope(database):
    _, earlier = start(database)
    for workload, name, seconds in [
        ("conv", "its own", 1.0),
        ("dense", "slow", 3.0),
        ("dense", "fast", 2.0),
        ("dense", "failed", None),
        ("pool", "only failed", None),
    ]:
        earlier.add_trial(Trial(workload, name, name, seconds), 1)
    assert start(database, "another net")[1].related_records() == ["fast"]
    assert start(database, "third net", scope="emulated pi")[1].related_records() == []
    assert start(database, fresh=True)[1].related_records() == []
