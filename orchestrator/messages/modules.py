"""The messages about built modules: timing them, and calling them."""

from dataclasses import dataclass, field

from orchestrator.states import Step

MACHINES_AT_ONCE = 8
"""How many machines get whole modules at once. The uploads share this machine's link."""
ROUNDS_OF_SINGLE_TIMINGS = 60
"""The single timings of one module may take this many times `min_repeat_ms`."""


@dataclass(frozen=True)
class Packing:
    """How one of a module's weights is made from an array that several modules share.

    It is `source.reshape(split).transpose(axes).reshape(shape)`.
    """

    name: str
    source: str
    split: list[int]
    axes: list[int]
    shape: list[int]


@dataclass(frozen=True)
class ModuleFiles:
    library: str
    weights: str | None = None
    graph: str | None = None
    """The graph executor's JSON, if the library holds only kernels."""
    input_names: list[str] | None = None
    """The inputs' names in the graph executor. None for a module of ours."""
    packing: list[Packing] | None = None
    """Set if `weights` is an .npz of shared arrays, and not a file in TVM's format."""


@dataclass(frozen=True)
class ModuleWithInputs:
    """A module, and the inputs to run it on: an .npz of arr_0, arr_1 and so on."""

    files: ModuleFiles
    inputs_path: str


@dataclass(frozen=True)
class Layer:
    name: str
    seconds: float
    operator: str = ""


@dataclass(frozen=True)
class StartUp:
    """What it takes a fresh process to load a model and run it."""

    load_seconds: float
    first_run_seconds: float
    peak_memory_bytes: int | None
    """Above the process before the load. None if the server does not tell."""


@dataclass(frozen=True)
class ModuleRun:
    """Where one module's outputs were saved, and how long it computed in each round."""

    outputs_path: str
    seconds: list[float]
    input_seconds: float = 0
    output_seconds: float = 0
    samples: list[float] = field(default_factory=list)
    """The seconds of single runs."""
    start_up: StartUp | None = None


@dataclass(frozen=True)
class Evaluate:
    """Run modules on any one device, and time them in `rounds` interleaved rounds or more."""

    modules: list[ModuleWithInputs]
    rounds: int = 0
    min_repeat_ms: int = 0
    footprint: bool = False
    """Also measure each one's start-up, and take single timings."""
    baselines: dict[str, int] = field(default_factory=dict)
    """How many baselines each device has, which take part in the rounds through `TimeBaseline`."""


@dataclass(frozen=True)
class Evaluated:
    runs: list[ModuleRun]


@dataclass(frozen=True)
class EvaluateOn:
    """Evaluate on each device: MACHINES_AT_ONCE at a time, and a machine's slots one by one."""

    devices: list[str]
    evaluation: Evaluate


@dataclass(frozen=True)
class DeviceRuns:
    device: str
    runs: list[ModuleRun]
    failed_step: Step | str = ""
    detail: str = ""
    baselines: list[ModuleRun] = field(default_factory=list)
    """The times of each baseline, without outputs. One that failed has no times."""


@dataclass(frozen=True)
class EvaluatedOn:
    devices: list[DeviceRuns]
    """The outcome on each device, except those that were out of service."""


@dataclass(frozen=True)
class TimeBaseline:
    """The event that gives a baseline its turn. The engine waits for `BaselineTimed`."""

    number: int
    device: str
    position: int
    min_repeat_ms: int
    count: int
    timeout: float


@dataclass(frozen=True)
class BaselineTimed:
    """The notice that answers a `TimeBaseline`. It has no times if the baseline failed."""

    number: int
    seconds: list[float]


@dataclass(frozen=True)
class TimeModule:
    """Take timings that each last `min_repeat_ms`. The module stays loaded for the next."""

    device: str
    module: ModuleWithInputs
    min_repeat_ms: int
    count: int
    until_asleep: bool = False
    """Reply only once TVM's threads have stopped spinning, since a baseline is timed next."""


@dataclass(frozen=True)
class ModuleTimed:
    seconds: list[float]


@dataclass(frozen=True)
class Unload:
    """End a device's session, and with it the process that holds its modules."""

    device: str


@dataclass(frozen=True)
class Call:
    """Run a module once. It stays loaded for the next call."""

    device: str
    module: ModuleWithInputs
    outputs_path: str


@dataclass(frozen=True)
class CallEach:
    """Run a module on each .npz of inputs, on any devices. It stays loaded for the next call."""

    files: ModuleFiles
    inputs_paths: list[str]
    outputs_paths: list[str]


@dataclass(frozen=True)
class Mapped:
    """A tensor in a file that both processes map."""

    path: str
    shape: list[int]
    dtype: str


@dataclass(frozen=True)
class CallInPlace:
    """Run a module once on this machine's CPU, reading and writing shared memory."""

    files: ModuleFiles
    inputs: list[Mapped]
    outputs: list[Mapped]


@dataclass(frozen=True)
class Called:
    pass
