"""The store, as another user of the machine finds it."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from orchestrator.runs.scratch import scratch_folder
from orchestrator.store.database import Database, StoreError
from tests.support.programs import unavailable
from tests.support.stored_modules import stored_run

STRANGER = 65534


@pytest.fixture
def home():
    """A path that every user can reach, unlike pytest's folders."""
    if os.geteuid() != 0:
        unavailable("only root can act as a second user")
    umask = os.umask(0o022)
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name, "home")
    os.umask(umask)


def readable(home, user):
    """Return the names of the files that a user can read, knowing their paths."""
    script = 'for path; do test -r "$path" && echo "${path##*/}"; done; true'
    files = [path for path in home.rglob("*") if path.is_file()]
    ids = {"user": user, "group": user, "extra_groups": []}
    return set(subprocess.check_output(["sh", "-c", script, "-", *files], **ids, text=True).split())


@pytest.mark.parametrize("users_own", [set(), {"notes.txt"}], ids=["alone", "among other files"])
def test_only_the_owner_reads_a_new_or_an_existing_store(home, users_own):
    for name in users_own:
        home.mkdir()
        (home / name).write_text("for everybody")
    with Database(home) as database, scratch_folder(home) as scratch:
        stored_run(database, "net", "weights")
        (scratch / "model.onnx").touch()
        private = {"module.so", "model.onnx", *(f"store.sqlite{s}" for s in ("", "-wal", "-shm"))}
        assert readable(home, os.geteuid()) >= private
        assert readable(home, STRANGER) == users_own

        subprocess.run(["chmod", "-R", "go+rX", home], check=True)
        assert readable(home, STRANGER) >= private
        with Database(home):
            assert readable(home, STRANGER) == users_own
    assert home.stat().st_mode & 0o777 == (0o755 if users_own else 0o700)


def test_a_folder_that_another_user_put_there_is_refused(home):
    (home / "runs").mkdir(parents=True)
    os.chown(home / "runs", STRANGER, STRANGER)
    with pytest.raises(StoreError, match="runs belongs to another user"):
        Database(home)


def test_the_scratch_folder_of_a_run_that_was_killed_just_now_is_swept(tmp_path):
    (left := tmp_path / "scratch/tmp12345678").mkdir(parents=True)
    (left / "lock").touch()
    os.utime(left / "lock", (0, 0))
    (left / "kernel1.so").touch()
    with scratch_folder(tmp_path):
        assert not left.exists()


def test_the_user_s_own_scratch_folder_is_not_swept(tmp_path):
    kept = tmp_path / "scratch/experiment"
    kept.mkdir(parents=True)
    os.utime(kept, (0, 0))
    with scratch_folder(tmp_path):
        assert kept.exists()
