import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from orchestrator.errors import UnavailableError
from orchestrator.toolchains.cache import cached_folder

KILLED_HALFWAY = """
import os, pathlib, sys
from orchestrator.toolchains.cache import cached_folder
cached_folder(pathlib.Path(sys.argv[1]), lambda d: ((d / "half").touch(), os.kill(os.getpid(), 9)))
"""


def test_callers_at_once_fill_it_once(tmp_path):
    start, drafts = Barrier(8), []

    def fill(draft):
        drafts.append(draft)
        subprocess.run(["touch", draft / "whole"], check=True)

    def use(_):
        start.wait()
        return (cached_folder(tmp_path / "entry", fill) / "whole").exists()

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(use, range(8)))
    assert len(drafts) == 1


def test_what_a_killed_process_left_is_swept_and_not_used(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED_HALFWAY, tmp_path / "entry"])
    assert len(list(tmp_path.glob("*/half"))) == 1
    cached_folder(tmp_path / "entry", lambda draft: (draft / "whole").touch())
    assert list(tmp_path.glob("*/*")) == [tmp_path / "entry/whole"]


def test_an_unusable_cache_says_how_to_move_it(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UnavailableError, match="ORCHESTRATE_CACHE"):
        cached_folder(tmp_path / "file/entry", print)
