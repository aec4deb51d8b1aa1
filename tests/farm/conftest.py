import pytest

from orchestrator.farm.farm import Farm
from orchestrator.spec.inventory import Inventory
from tests.support.sshd import running_sshd
from tests.support.toolchains import toolchain

pytest.register_assert_rewrite("tests.farm.transport_contract")


@pytest.fixture(scope="module")
def sshd():
    with running_sshd() as server:
        yield server


@pytest.fixture(scope="session")
def tracker(tmp_path_factory):
    """An inventory's `tracker`. Launching one for each test would import TVM each time."""
    logs = tmp_path_factory.mktemp("tracker")
    with Farm(Inventory(), toolchain("relax"), logs, lambda *_: None) as farm:
        yield {"address": "{}:{}".format(*farm.tracker().address)}


@pytest.fixture(autouse=True)
def no_agent(monkeypatch):
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
