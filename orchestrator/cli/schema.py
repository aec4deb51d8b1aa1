"""`orchestrate schema`: a JSON Schema for editors."""

from typing import Annotated, Literal

import typer


def schema(kind: Annotated[Literal["inventory", "job", "campaign"], typer.Argument()]) -> None:
    """Print the JSON Schema of an inventory, a job or a campaign, for editors."""
    from orchestrator.spec.json_schema import schema_text

    print(schema_text(kind), end="")
