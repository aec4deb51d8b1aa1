"""Creates, lists and revokes the service's tokens, of which only hashes are stored."""

import hashlib
import hmac
import re
import secrets
import time
from dataclasses import dataclass
from enum import StrEnum

from orchestrator.errors import InputError, quoted, suggest
from orchestrator.store.database import Database
from orchestrator.store.documents import timestamp
from orchestrator.store.queue.audit import record_action
from orchestrator.store.results import Document


class Role(StrEnum):
    VIEWER = "viewer"
    SUBMITTER = "submitter"
    ADMIN = "admin"


@dataclass(frozen=True)
class Identity:
    """Whose token a request carries."""

    name: str
    role: Role

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN


def create_token(database: Database, name: str, role: Role, author: str) -> str:
    """Return a new token, which cannot be read again."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.+@-]{0,63}", name):
        remedy = "Use up to 64 ASCII letters, digits and the signs _ . + @ -"
        raise InputError(f"{quoted(name)} is not a usable name for a token", remedy)
    token = f"orch_{secrets.token_hex(32)}"
    with database.transaction():
        sql = "SELECT name FROM tokens WHERE name = ? COLLATE NOCASE AND revoked_at IS NULL"
        if taken := database.one(sql, [name]):
            remedy = f"To replace it, run `orchestrate token revoke {taken[0]}` first."
            raise InputError(f"there is already a token called {taken[0]}", remedy)
        database.insert(
            "tokens",
            name=name,
            role=role,
            token_sha256=_hashed(token),
            cookie_sha256=_hashed(cookie_for(token)),
            created_at=time.time(),
        )
        record_action(database, author, "create token", name, role)
    return token


def revoke_token(database: Database, name: str, author: str) -> None:
    with database.transaction():
        valid = [each["name"] for each in all_tokens(database) if not each["revoked_at"]]
        if name not in valid:
            remedy = suggest(name, valid) if valid else "There is none."
            raise InputError(f"there is no valid token called {quoted(name)}", remedy)
        sql = "UPDATE tokens SET revoked_at = ? WHERE name = ? AND revoked_at IS NULL"
        database.query(sql, [time.time(), name])
        record_action(database, author, "revoke token", name)


def all_tokens(database: Database) -> list[Document]:
    return [
        {
            "name": row["name"],
            "role": row["role"],
            "created_at": timestamp(row["created_at"]),
            "revoked_at": row["revoked_at"] and timestamp(row["revoked_at"]),
        }
        for row in database.query("SELECT * FROM tokens ORDER BY name, created_at")
    ]


def cookie_for(token: str) -> str:
    """Return what a browser keeps in place of the token. It is good only for reading."""
    return hmac.new(token.encode(errors="replace"), b"may look", "sha256").hexdigest()


def holder_of_token(database: Database, token: str) -> Identity | None:
    return _holder(database, "token_sha256", token)


def holder_of_cookie(database: Database, cookie: str) -> Identity | None:
    return _holder(database, "cookie_sha256", cookie)


def _holder(database: Database, column: str, secret: str) -> Identity | None:
    sql = f"SELECT name, role FROM tokens WHERE {column} = ? AND revoked_at IS NULL"
    row = database.one(sql, [_hashed(secret)])
    return Identity(row["name"], Role(row["role"])) if row else None


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
