"""Opens and migrates the SQLite database, and explains its failures."""

import contextlib
import errno
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

from orchestrator.errors import OrchestratorError
from orchestrator.paths import home_dir
from orchestrator.store.damage import recovery_advice, visible_damage
from orchestrator.store.layout import DATABASE_FILE
from orchestrator.store.privacy import create_private_store

Parameters = Sequence[object] | Mapping[str, object]

_MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
_BUSY_SECONDS = 60
_OLDEST_SQLITE = (3, 32)  # The first version with iif().


class StoreError(OrchestratorError):
    """The store cannot be read or written."""


class DamagedStoreError(StoreError):
    def __init__(self, home: Path, damage: str) -> None:
        cause = f"the store {home / DATABASE_FILE} is damaged: {damage}"
        super().__init__(cause, recovery_advice(home))


class DiskFullError(StoreError):
    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"the disk that holds {folder} is full, or cannot be written",
            "Everything measured so far is stored. Free some space and run the same command again.",
        )


def store_exists() -> bool:
    """Return whether there is a store, without creating one as opening it would."""
    return (home_dir() / DATABASE_FILE).exists()


class Database:
    """A connection to the store. Threads may share it, and other processes may have theirs."""

    def __init__(self, home: Path | None = None, *, read_only: bool = False) -> None:
        """Open the store. A read-only connection never blocks a writer, and does not migrate."""
        self.home = home or home_dir()
        self._path = self.home / DATABASE_FILE
        self._lock = threading.RLock()
        _check_sqlite_version()
        with self._explained():
            if damage := visible_damage(self.home):
                raise DamagedStoreError(self.home, damage)
            if not read_only:
                create_private_store(self.home)
            self._connection = sqlite3.connect(
                f"{self._path.absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}",
                uri=True,
                timeout=_BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
            self._connection.row_factory = sqlite3.Row
            try:
                self._set_up(read_only)
            except BaseException:
                self._connection.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._connection.close()

    def query(self, sql: str, parameters: Parameters = ()) -> list[sqlite3.Row]:
        if isinstance(parameters, Mapping):
            parameters = {name: _storable(value) for name, value in parameters.items()}
        else:
            parameters = [_storable(value) for value in parameters]
        with self._lock, self._explained():
            return self._connection.execute(sql, parameters).fetchall()

    def one(self, sql: str, parameters: Parameters = ()) -> sqlite3.Row | None:
        """Return the first row of a query, or None."""
        return next(iter(self.query(sql, parameters)), None)

    def insert(self, table: str, /, **columns: object) -> None:
        self._insert("INSERT", table, columns)

    def insert_if_absent(self, table: str, /, **columns: object) -> None:
        self._insert("INSERT OR IGNORE", table, columns)

    def update(self, table: str, where: Mapping[str, object], **columns: object) -> None:
        assignments = ", ".join(f"{name} = ?" for name in columns)
        condition = " AND ".join(f"{name} = ?" for name in where)
        sql = f"UPDATE {table} SET {assignments} WHERE {condition}"
        self.query(sql, [*columns.values(), *where.values()])

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Run a block as one write transaction, which is rolled back if the block raises."""
        with self._lock:
            self.query("BEGIN IMMEDIATE")
            try:
                yield
                self.query("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self._connection.rollback()

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[None]:
        """Show a block the store as it is now, whatever other connections write meanwhile."""
        with self._lock:
            self.query("BEGIN")
            try:
                self.query("SELECT count(*) FROM sqlite_master")
                yield
            finally:
                self._connection.rollback()

    def copy_to(self, path: Path) -> None:
        with self._lock, self._explained(), contextlib.closing(sqlite3.connect(path)) as copy:
            self._connection.backup(copy)

    def _set_up(self, read_only: bool) -> None:
        if read_only:
            self._refuse_a_later_format()
            return
        self._use_write_ahead_log()
        # FULL: a committed trial outlives a power cut.
        self._connection.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")
        if self._version() != len(_MIGRATIONS):
            self._migrate()

    def _insert(self, verb: str, table: str, columns: Mapping[str, object]) -> None:
        values = ", ".join(f":{name}" for name in columns)
        self.query(f"{verb} INTO {table} ({', '.join(columns)}) VALUES ({values})", columns)

    def _use_write_ahead_log(self) -> None:
        # SQLite's busy timeout does not cover two processes that create the file at once.
        for _ in range(100):
            with contextlib.suppress(sqlite3.OperationalError):
                self._connection.execute("PRAGMA journal_mode = WAL")
                return
            time.sleep(0.02)
        self._connection.execute("PRAGMA journal_mode = WAL")

    def _version(self) -> int:
        return int(self.query("PRAGMA user_version")[0][0])

    def _refuse_a_later_format(self) -> None:
        if (version := self._version()) > len(_MIGRATIONS):
            raise StoreError(
                f"{self._path} has format {version}, and this release reads up to"
                f" {len(_MIGRATIONS)}",
                "Upgrade tvm-orchestrator, or set ORCHESTRATE_HOME to another folder.",
            )

    def _migrate(self) -> None:
        with self.transaction():
            self._refuse_a_later_format()
            for migration in _MIGRATIONS[self._version() :]:
                # executescript would commit the transaction.
                for statement in _statements(migration.read_text()):
                    self.query(statement)
            self.query(f"PRAGMA user_version = {len(_MIGRATIONS)}")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except (sqlite3.DatabaseError, OSError) as error:
            code = getattr(error, "sqlite_errorname", "")
            if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise DamagedStoreError(self.home, str(error)) from error
            is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
            if is_full or code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                raise DiskFullError(self.home) from error
            remedy = "Set ORCHESTRATE_HOME to a folder on a local disk that you may write to."
            if code.startswith("SQLITE_BUSY"):
                remedy = "Resume or end the process that is writing to it, which may be suspended."
            elif code == "SQLITE_ERROR":
                remedy = (
                    f"SQLite {sqlite3.sqlite_version} refused a query. Unless another program has"
                    " changed the store's tables, this is a bug."
                )
            reason = getattr(error, "strerror", None) or error
            raise StoreError(f"cannot use the store {self._path}: {reason}", remedy) from error


def _check_sqlite_version() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        oldest = ".".join(map(str, _OLDEST_SQLITE))
        raise StoreError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and the store needs {oldest}",
            "Use a Python with a later one, such as conda-forge's.",
        )


def _statements(script: str) -> Iterator[str]:
    pending = ""
    for line in script.splitlines(keepends=True):
        pending += line
        if sqlite3.complete_statement(pending):
            yield pending
            pending = ""


def _storable(value: object) -> object:
    """Escape bytes that are not UTF-8, which arguments and paths may hold and SQLite refuses."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
