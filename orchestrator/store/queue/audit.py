"""The audit log: each action, with its author."""

import time

from orchestrator.store.database import Database
from orchestrator.store.documents import timestamp
from orchestrator.store.results import Document

_LONGEST_DETAIL = 500


def record_action(
    database: Database, author: str, action: str, subject: str = "", detail: str = ""
) -> None:
    detail = " ".join(detail.split())[:_LONGEST_DETAIL]
    database.insert(
        "audit_log", at=time.time(), author=author, action=action, subject=subject, detail=detail
    )


def latest_actions(database: Database, count: int) -> list[Document]:
    """Return the latest actions, the newest first."""
    sql = "SELECT at, author, action, subject, detail FROM audit_log ORDER BY id DESC LIMIT ?"
    return [{**row, "at": timestamp(row["at"])} for row in map(dict, database.query(sql, [count]))]
