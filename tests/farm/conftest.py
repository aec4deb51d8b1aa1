import pytest

from tests.support.sshd import running_sshd

pytest.register_assert_rewrite("tests.farm.transport_contract")


@pytest.fixture(scope="module")
def sshd():
    with running_sshd() as server:
        yield server


@pytest.fixture(autouse=True)
def no_agent(monkeypatch):
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
