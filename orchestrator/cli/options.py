"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator import SERVER_VARIABLE, TOKEN_VARIABLE

DevicesOption = Annotated[
    Path | None,
    typer.Option(
        "--devices",
        metavar="FILE",
        help="The inventory. Default: ./devices.yaml, else this machine alone.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document on stdout.")]
IdArgument = Annotated[
    str, typer.Argument(metavar="ID", help="The id of a run or a campaign, or its name.")
]
EmulateOption = Annotated[
    bool, typer.Option("--emulate", help="Run ARM pools under qemu, on this machine.")
]
PoolsOption = Annotated[
    list[str] | None,
    typer.Option("--on", metavar="POOL", help="A pool, in place of the job's. Repeat for several."),
]
DimensionsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--dimension",
        metavar="NAME=N[,N...]",
        help="The size of a named dimension, or a size for each variant. Repeat for several.",
    ),
]
ShapesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--input", metavar="NAME=SHAPE", help="An input's open shape, as in x=1x3x224x224."
    ),
]
TunerOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="meta_schedule, auto_scheduler or autotvm.")
]
TrialsOption = Annotated[
    int | None, typer.Option(metavar="N", help="Trials for each pool, across resumes.")
]
TimeOption = Annotated[
    str | None,
    typer.Option(metavar="T", help="How long a job tunes, or a campaign lasts: 8h, 90m."),
]
FreshOption = Annotated[
    bool, typer.Option("--fresh", help="Start over, without any stored record.")
]
ServerOption = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        envvar=SERVER_VARIABLE,
        help=f"An `orchestrate serve` to ask, with the token in ${TOKEN_VARIABLE}.",
    ),
]
PortOption = Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")]
AllowedHostsOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A further name that it is reached by, as of a proxy."),
]
