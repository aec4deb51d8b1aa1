"""A real sshd on loopback, with keys of its own, for the user who runs the tests."""

import contextlib
import getpass
import os
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support.processes import Mark, wait_for
from tests.support.programs import require


@dataclass
class Sshd:
    folder: Path
    port: int
    process: subprocess.Popen
    mark: Mark
    """Carried by everything that is started through this sshd."""

    @property
    def login(self):
        """The keys of an inventory's entry, ready for YAML."""
        return {
            "host": "127.0.0.1",
            "port": self.port,
            "user": getpass.getuser(),
            "identity_file": str(self.folder / "user_key"),
            "known_hosts": str(self.folder / "known_hosts"),
            "ssh_config": str(self.folder / "ssh_config"),
        }

    @property
    def temp_dir(self):
        """The logins' TMPDIR, which is empty unless a service is running."""
        return self.folder / "tmp"

    @property
    def cache_dir(self):
        """Where runtimes are pushed to."""
        return self.folder / "cache"

    def cut_connections(self):
        for process in self.connections():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()

    def connections(self):
        """sshd's own processes, but for the listener."""
        found = []
        for process in psutil.Process(self.process.pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                if process.name().startswith("sshd"):
                    found.append(process)
        return found


@contextlib.contextmanager
def running_sshd(*, python=True, settings=()):
    """`python=False` hides every Python from the PATH. `settings` are lines of sshd_config."""
    program = require("sshd")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="sshd-") as name:
        folder, port, mark = Path(name), free_port(), Mark()
        _make_keys(folder, port)
        config = folder / "sshd_config"
        config.write_text("\n".join([*settings, *_settings(folder, port, mark, python)]) + "\n")
        log = folder / "log"
        log.touch()
        command = [program, "-D", "-f", config, "-E", log]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
            sshd = Sshd(folder, port, process, mark)
            try:
                wait_for(lambda: "listening" in log.read_text() or process.poll() is not None)
                assert process.poll() is None, log.read_text()
                yield sshd
            finally:
                if process.poll() is None:
                    sshd.cut_connections()
                    process.terminate()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def make_key(path, kind="ed25519", passphrase=""):
    """Returns the public half, as `KIND BASE64`."""
    command = [require("ssh-keygen"), "-q", "-t", kind, "-N", passphrase, "-C", "", "-f", path]
    subprocess.run(command, check=True, timeout=60)
    return Path(f"{path}.pub").read_text().strip()


def _make_keys(folder, port):
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {make_key(folder / 'host_key')}\n")
    (folder / "authorized_keys").write_text(make_key(folder / "user_key") + "\n")
    (folder / "ssh_config").touch()


def _settings(folder, port, mark, python):
    for name in ("tmp", "home"):
        (folder / name).mkdir()
    env = {
        **mark.env,
        "HOME": folder / "home",
        "TMPDIR": folder / "tmp",
        "ORCHESTRATE_CACHE": folder / "cache",
        "ORCHESTRATE_LOCKS": folder / "locks",
        "PATH": os.environ["PATH"] if python else _programs_but_python(folder / "bin"),
    }
    return [
        f"ListenAddress 127.0.0.1:{port}",
        f"HostKey {folder / 'host_key'}",
        f"AuthorizedKeysFile {folder / 'authorized_keys'}",
        f"AllowUsers {getpass.getuser()}",
        "PidFile none",
        "StrictModes no",
        "UsePAM no",
        "PermitUserRC no",
        "PasswordAuthentication no",
        "KbdInteractiveAuthentication no",
        "MaxStartups 100",
        "SetEnv " + " ".join(f'"{name}={value}"' for name, value in env.items()),
    ]


def _programs_but_python(folder):
    folder.mkdir()
    programs = {path.name: path for root in ("/bin", "/usr/bin") for path in Path(root).iterdir()}
    for name, path in programs.items():
        if not name.startswith(("python", "pypy")):
            (folder / name).symlink_to(path)
    return folder
