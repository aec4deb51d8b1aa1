import pytest

from tests.support.adbd import QUIET_ADB, running_adb_server, running_phone
from tests.support.sshd import running_sshd

pytest.register_assert_rewrite("tests.farm.transport_contract")


@pytest.fixture(scope="module")
def adb():
    with running_adb_server() as server:
        yield server


@pytest.fixture
def phone(adb):
    with running_phone(adb) as running:
        yield running
    adb.run("disconnect")


@pytest.fixture(scope="module")
def sshd():
    with running_sshd() as server:
        yield server


@pytest.fixture(autouse=True)
def own_adb_server(adb, monkeypatch):
    """Whatever a test leaves out, the user's adb server is not the one that is asked."""
    for name, value in {**QUIET_ADB, "ANDROID_ADB_SERVER_PORT": str(adb.port)}.items():
        monkeypatch.setenv(name, value)
    for name in ("ADB_SERVER_SOCKET", "ANDROID_ADB_SERVER_ADDRESS", "SSH_AUTH_SOCK"):
        monkeypatch.delenv(name, raising=False)
