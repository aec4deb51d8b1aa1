"""Times modules and model files, as `orchestrate bench` does."""

import os
from collections.abc import Sequence
from typing import Any

from orchestrator import SCHEMA_VERSION
from orchestrator.api.calling import PathLike, as_one_error, inventory_at, logging_context
from orchestrator.runs.deploy.selection import DeviceSelector
from orchestrator.runs.scratch import scratch_folder
from orchestrator.runs.session.request import SessionOwner
from orchestrator.store.database import Database


@as_one_error()
def bench(
    *modules: PathLike,
    on: str | Sequence[str] = (),
    inputs: str | Sequence[str] = (),
    devices: PathLike | None = None,
    profile: bool = False,
    max_slowdown: str | None = None,
    time: str | None = None,
    duration: str | None = None,
) -> dict[str, Any]:
    """Return the document of `bench --json`, and write no file. Values are as in its options.

    A long run that ends early, as by Ctrl-C, returns what it measured. Its `status` tells.
    """
    # They load ONNX and SciPy, which a program that only calls a module does not need.
    from orchestrator.runs.bench.options import bench_options
    from orchestrator.runs.bench.run import Bench

    options = bench_options(
        [os.fspath(each) for each in modules],
        on=[on] if isinstance(on, str) else on,
        inputs=[inputs] if isinstance(inputs, str) else inputs,
        profile=profile,
        max_slowdown=None if max_slowdown is None else str(max_slowdown),
        time=None if time is None else str(time),
        duration=None if duration is None else str(duration),
    )
    selector = DeviceSelector(inventory_at(devices))
    with Database() as database, scratch_folder(database.home) as scratch:
        owner = SessionOwner.for_command(options.purpose, database, logging_context())
        return {"schema_version": SCHEMA_VERSION, **Bench(options, selector, owner, scratch).run()}
