"""The errors that users see, each with its exit status."""

from collections.abc import Sequence


class OrchestratorError(Exception):
    """A failure with a known cause, shown without a traceback."""

    exit_status = 1
    status = "failed"
    """What it makes of the run that it ends."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}\n  {self.remedy}" if self.remedy else self.cause


class RunError(OrchestratorError):
    """The run failed, or its result was wrong."""


class InputError(OrchestratorError):
    """A file or an option is at fault. The cause starts with `file:line: ` where there is one."""

    exit_status = 2


class UnavailableError(OrchestratorError):
    """A device, toolchain or program that the work needs cannot be used."""

    exit_status = 3


class SeveralErrors(OrchestratorError):
    """Problems that were found together, so that one attempt shows them all."""

    def __init__(self, errors: Sequence[OrchestratorError]) -> None:
        super().__init__("\n".join(dict.fromkeys(str(error) for error in errors)))
        self.errors = tuple(errors)
        self.exit_status = min(error.exit_status for error in errors)
