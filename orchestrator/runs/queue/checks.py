"""Keeps apart the runs of jobs that judge one model differently.

A run has one latest result. If all users shared it, one's tolerances or labels could withhold
another's module, or pass one that the other would have refused.
"""

from pathlib import Path

from orchestrator.spec.job.job import Job
from orchestrator.spec.submission import Submission

_SAMPLE_KEYS = {"seed", "samples", "labels", "classes", "class_output"}


def checks_of(job: Job, request: Submission, root: Path) -> list[object]:
    """Return what the job verifies by, with files as their hashes. Defaults give nothing."""

    def by_content(value: object) -> object:
        if not isinstance(value, Path):
            return value
        name = value.relative_to(root).as_posix()
        if name in request.files:
            return request.files[name].sha256
        folder = "" if value == root else f"{name}/"
        inside = (each for each in request.files.items() if each[0].startswith(folder))
        return sorted((each.removeprefix(folder), file.sha256) for each, file in inside)

    sections = {
        "verify": job.verify.model_dump(exclude_defaults=True),
        "model": job.model.model_dump(include=_SAMPLE_KEYS, exclude_defaults=True),
        **{
            f"input {name}": spec.model_dump(exclude={"shape", "dtype"}, exclude_defaults=True)
            for name, spec in sorted(job.model.inputs.items())
        },
    }
    return [
        (section, key, by_content(value))
        for section, values in sections.items()
        for key, value in values.items()
    ]
