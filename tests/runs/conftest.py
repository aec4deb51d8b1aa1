import pytest

from orchestrator.messages.protocol import Task
from orchestrator.store.database import Database
from orchestrator.store.runs import resume_or_create


@pytest.fixture
def part():
    """A stored part of a run, with the tasks t0 to t9."""
    with Database() as database:
        run = resume_or_create(
            database, "net", name="job", model="m", tuner="auto_scheduler", keys=["a"], fresh=False
        )
        part = run.parts[0]
        part.folder.mkdir(parents=True, exist_ok=True)
        part.enter_scope("pi", {})
        part.set_tasks([Task(f"t{n}", f"t{n}", 1, 1e6, "[]") for n in range(10)])
        yield part
