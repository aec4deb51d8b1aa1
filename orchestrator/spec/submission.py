"""What a client sends to the service: its files by their hashes, and the work to do on them."""

import hashlib
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

MOST_FILES = 200_000
MOST_PRIORITY = 100


def _file_name(name: str) -> str:
    parts = name.split("/")
    if "\0" in name or len(parts) > 64 or {"", ".", ".."} & set(parts):
        raise ValueError("a file's name is a relative path, at most 64 deep, without `.` or `..`")
    return name


Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Word = Annotated[str, Field(max_length=4096, pattern=r"^[^\x00]*$")]
Words = Annotated[tuple[Word, ...], Field(max_length=256)]
FileName = Annotated[str, Field(max_length=2048), AfterValidator(_file_name)]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class UploadedFile(_Part):
    sha256: Sha256
    size: Annotated[int, Field(ge=0)]


class RunWork(_Part):
    """A job, a campaign or a model's file, with the options of `orchestrate run`."""

    kind: Literal["run"] = "run"
    file: FileName
    on: Words = ()
    dimensions: Words = ()
    inputs: Words = ()
    trials: int | None = None
    time: Word | None = None
    tuner: Word | None = None
    fresh: bool = False


class BenchWork(_Part):
    """The arguments of `orchestrate bench`. A file is written as ./NAME."""

    kind: Literal["bench"] = "bench"
    modules: Words
    on: Words = ()
    inputs: Words = ()
    repeat: Annotated[int, Field(ge=1, le=10_000)] = 5
    min_repeat_ms: Annotated[int, Field(ge=0, le=3_600_000)] | None = None
    profile: bool = False
    max_slowdown: Word | None = None
    time: Word | None = None
    duration: Word | None = None


class ExportWork(_Part):
    """The arguments of `orchestrate export`."""

    kind: Literal["export"] = "export"
    run: Word
    format: Literal["so", "tar", "c", "android", "wheel"] | None = None
    name: Word | None = None
    weights: Literal["inside", "separate"] | None = None
    verify: bool = True
    on: Words = ()
    records_only: bool = False

    @property
    def builds(self) -> bool:
        """Whether anything has to be built, as opposed to copied."""
        return bool(self.format or self.weights)


class Submission(_Part):
    work: Annotated[RunWork | BenchWork | ExportWork, Field(discriminator="kind")]
    files: Annotated[dict[FileName, UploadedFile], Field(max_length=MOST_FILES)] = {}
    documents: Annotated[tuple[FileName, ...], Field(max_length=1024)] = ()
    """The YAML files. They are asked for first, so that a refusal comes before a large upload."""
    aliases: Annotated[dict[Word, Word], Field(max_length=MOST_FILES)] = {}
    """The uploaded name of each path that a document writes otherwise, such as an absolute one."""
    priority: Annotated[int, Field(ge=-MOST_PRIORITY, le=MOST_PRIORITY)] = 0
    key: Annotated[str, Field(min_length=1, max_length=128)] | None = None
    """An idempotency key: a request with the key of an earlier one gets that one's job."""

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude={"key"}).encode()).hexdigest()
