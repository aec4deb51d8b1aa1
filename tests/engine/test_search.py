import json
import subprocess
from pathlib import Path

import pytest

from orchestrator.models.prepare import prepare_model
from orchestrator.spec.job.job import Job
from tests.support.toolchains import toolchain


@pytest.mark.slow
@pytest.mark.parametrize("chain", ["relax", "relay"])
def test_a_search_keeps_to_its_budget_and_evolves_once_local_search_stalls(chain, tmp_path):
    model = prepare_model(Job(name="tiny", model={"builtin": "tiny"}), tmp_path).path
    script = Path(__file__).with_name("dry_search.py")
    command = [toolchain(chain).python, "-I", script, chain, model]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout.splitlines()[-1])

    failing, *others = report["trials"]
    assert failing + sum(others) == report["different"] == 150
    assert failing == 3 * 6 and all(others)
    assert report["evolved"] > 0
    assert report["windows"] == 1 and report["tilings_survive"]
    assert report["workers_agree"] and report["other_processes"] == 2
