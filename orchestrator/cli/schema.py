"""`orchestrate schema`: a JSON Schema for editors."""

from typing import Annotated, Literal

import typer


def schema(kind: Annotated[Literal["inventory", "job"], typer.Argument()]) -> None:
    """Print the JSON Schema of an inventory or a job, for editors."""
    from orchestrator.spec.json_schema import schema_text

    print(schema_text(kind), end="")
