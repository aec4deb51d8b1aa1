"""Makes temporary work folders in the store, and removes those that killed processes left."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator.store.run_lock import RunLock

_TIME_TO_TAKE_THE_LOCK = 10


@contextmanager
def scratch_folder(home: Path) -> Iterator[Path]:
    """Yield a new, locked folder, and remove it on leaving."""
    root = home / "scratch"
    root.mkdir(exist_ok=True)
    # The user may have had a folder called scratch here, with files of their own.
    for folder in [lock.parent for lock in root.glob("tmp????????/lock")]:
        with suppress(OSError):
            # By its lock, since a process that was killed just now kept the folder itself fresh.
            is_old = time.time() - (folder / "lock").stat().st_mtime > _TIME_TO_TAKE_THE_LOCK
            if is_old and not RunLock(folder.name, folder).is_held:
                shutil.rmtree(folder)
    folder = Path(tempfile.mkdtemp(dir=root))
    try:
        with RunLock(folder.name, folder).held():
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
