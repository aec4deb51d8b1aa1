"""Reads a job's `model.samples` as values of the model's inputs, one sample at a time."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from orchestrator.errors import InvalidValue, quoted
from orchestrator.messages.frontends import DeclaredInput
from orchestrator.models.arrays import Array, fitted
from orchestrator.models.images import read_image
from orchestrator.models.open_dimensions import spell_shape
from orchestrator.models.sample import sample_value
from orchestrator.models.sample_files import LABEL_ARRAYS, StoredArray, check_numbers, open_arrays
from orchestrator.models.sample_folders import find_sample_files
from orchestrator.models.tensors import TensorSpec, fits
from orchestrator.spec.job.inputs import ARRAY_SUFFIXES, InputSpec
from orchestrator.spec.job.model import ModelSpec

MOST_USED = 512
"""The most samples that preparing a model reads. More hardly change a calibration."""


@dataclass(frozen=True)
class UserSample:
    name: str
    """Its file, with its row if the file has several samples."""
    inputs: list[Array]
    """A value for each input. Along the model's open dimensions it has the sample's own sizes."""
    number: int = 0
    repeated: tuple[int, ...] = ()
    """If the sample is a single item, the positions of the inputs whose batch it fills."""


@dataclass(frozen=True)
class _Values:
    """What a sample's file gives, by the inputs' names."""

    arrays: dict[str, Array]
    is_one_item: bool


@dataclass(frozen=True)
class Samples:
    """The samples of a job that has `model.samples`. Its methods raise InvalidValue."""

    spec: ModelSpec
    declared: Sequence[DeclaredInput]
    inputs: Sequence[TensorSpec]
    defaults: Mapping[str, Array]
    """The values of the weights that were made inputs."""

    def read(self, most: int | None = MOST_USED) -> Iterator[UserSample]:
        """Yield the samples in order, or `most` of them at even distances."""
        return self.numbered(_spread(self.count, most))

    def numbered(self, numbers: Iterable[int]) -> Iterator[UserSample]:
        """Yield the samples with these numbers. A stacked file's are read fastest in order."""
        with _blamed_on_samples():
            for number, values in self._values(numbers):
                name, given = self.name_of(number), values.arrays
                random = np.random.default_rng([self.spec.seed, number])
                inputs = [
                    given[each.name] if each.name in given else self._other(each, name, random)
                    for each in self.inputs
                ]
                own = tuple(n for n, each in enumerate(self.inputs) if each.name in given)
                yield UserSample(name, inputs, number, own if values.is_one_item else ())

    def name_of(self, number: int) -> str:
        return f"row {number} of {self.files[0]}" if self.is_stacked else str(self.files[number])

    def fitting(self) -> Iterator[UserSample]:
        """Yield the samples that have the shapes that the module is built for."""
        shapes = [each.shape for each in self.inputs]
        return (each for each in self.read() if [x.shape for x in each.inputs] == shapes)

    @cached_property
    def digest(self) -> str:
        """A hash of what `read` gives by default. It does not depend on where the files are."""
        chosen = (self.files[number] for number in _spread(len(self.files), MOST_USED))
        return self._digest_with(map(self._hash_without_labels, chosen))

    @cached_property
    def fingerprint(self) -> str:
        """A hash that changes if any sample does. It reads only the files' sizes and times."""
        return self._digest_with(map(_status_of, self.files))

    @property
    def root(self) -> Path:
        """The folder of the samples, or of their one file."""
        assert self.spec.samples
        return self.spec.samples if self.spec.samples.is_dir() else self.spec.samples.parent

    @cached_property
    def files(self) -> list[Path]:
        assert self.spec.samples
        with _blamed_on_samples():
            files = find_sample_files(self.spec.samples)
        return [path for path in files if path != self.spec.labels] or files

    @property
    def count(self) -> int:
        return self._stacked_rows or len(self.files)

    @property
    def is_stacked(self) -> bool:
        return self._stacked_rows is not None

    @cached_property
    def _stacked_rows(self) -> int | None:
        path = self.files[0]
        if len(self.files) > 1 or path.suffix.lower() not in ARRAY_SUFFIXES:
            return None
        with _blamed_on_samples(), self._opened(path) as arrays:
            return _row_count(path, arrays) if self._has_rows(arrays) else None

    def _digest_with(self, of_files: Iterable[str]) -> str:
        digest = hashlib.sha256(f"{self.spec.seed} {inputs_digest(self.spec)}".encode())
        with _blamed_on_samples():
            for text in of_files:
                digest.update(text.encode())
        for value in self.defaults.values():
            digest.update(value.tobytes())
        return digest.hexdigest()

    def _hash_without_labels(self, path: Path) -> str:
        if path.suffix.lower() != ".npz":
            return _hash_of(path)
        with self._opened(path) as arrays:
            return repr(sorted((name, array.digest()) for name, array in arrays.items()))

    def _values(self, numbers: Iterable[int]) -> Iterator[tuple[int, _Values]]:
        if self.is_stacked:
            with self._opened(self.files[0]) as arrays:
                yield from ((row, self._fitted(self.name_of(row), arrays, row)) for row in numbers)
            return
        for number in numbers:
            if (path := self.files[number]).suffix.lower() not in ARRAY_SUFFIXES:
                yield number, self._image(path)
                continue
            with self._opened(path) as arrays:
                yield number, self._fitted(str(path), arrays, None)

    @contextmanager
    def _opened(self, path: Path) -> Iterator[dict[str, StoredArray]]:
        _check_is_a_file(path)
        with open_arrays(path) as stored:
            yield self._by_input(path, stored)

    def _image(self, path: Path) -> _Values:
        _check_is_a_file(path)
        tensor = self._main_input(path)
        spec = self._spec_of(tensor).model_copy(update={"file": path})
        try:
            value = read_image(spec, tensor.shape, tensor.dtype)
        except InvalidValue as invalid:
            at = ("inputs", tensor.name, *invalid.at) if invalid.at else ()
            raise InvalidValue(invalid.cause, invalid.remedy, at) from None
        value = fitted(value, tensor.shape, tensor.dtype, str(path))
        return _Values({tensor.name: value}, is_one_item=True)

    def _by_input(self, path: Path, stored: Mapping[str, StoredArray]) -> dict[str, StoredArray]:
        arrays = {each.name: stored[each.name] for each in self.inputs if each.name in stored}
        unnamed = [name for name in stored if name not in LABEL_ARRAYS] or list(stored)
        if not arrays and len(unnamed) == 1:
            arrays = {self._main_input(path).name: stored[unnamed[0]]}
        if not arrays:
            raise InvalidValue(f"no array of {path} is named after an input", self._naming_remedy)
        for name, array in arrays.items():
            check_numbers(array, name)
        return arrays

    def _main_input(self, path: Path) -> TensorSpec:
        """Return the input that an image or a lone array is for."""
        settable = [each for each in self.inputs if each.name not in self.defaults]
        specs = [(each, self._spec_of(each)) for each in settable]
        without_a_value = [each for each, spec in specs if not (spec.file or spec.range)]
        images = [each for each, spec in specs if spec.is_image or spec.image_keys]
        for candidates in (settable, without_a_value, images):
            if len(candidates) == 1:
                return candidates[0]
        cause = f"{path} holds one value, and the model has {len(settable)} inputs"
        raise InvalidValue(cause, self._naming_remedy)

    def _has_rows(self, arrays: Mapping[str, StoredArray]) -> bool:
        """Return whether a lone file's first axis counts samples, as it does unless it cannot."""
        if not all(array.shape for array in arrays.values()):
            return False
        if all(
            arrays[each.name].shape == each.shape for each in self.inputs if each.name in arrays
        ):
            return False
        as_rows = [self._shape_for(name, array.shape[1:]) for name, array in arrays.items()]
        as_one = [self._shape_for(name, array.shape) for name, array in arrays.items()]
        return None not in as_rows or None in as_one

    def _fitted(self, sample: str, arrays: Mapping[str, StoredArray], row: int | None) -> _Values:
        values, is_one_item = {}, True
        for tensor in (each for each in self.inputs if each.name in arrays):
            stored, what = arrays[tensor.name], f"{quoted(tensor.name)} in {sample}"
            own = stored.shape if row is None else stored.shape[1:]
            if (shape := self._shape_for(tensor.name, own)) is None:
                wanted = spell_shape(self.open_shapes[tensor.name])
                cause = f"{what} is {list(own)}, but the input is {wanted}"
                raise InvalidValue(cause, "Give it in that shape, with its axes in that order.")
            value = stored.whole() if row is None else stored.row(row)
            if not np.isfinite(value).all():
                raise InvalidValue(f"{what} holds NaN or infinity", "Mend or remove that sample.")
            value = fitted(value, own, tensor.dtype, what)
            values[tensor.name] = np.broadcast_to(value, shape).copy()
            is_one_item &= bool(shape) and value.size == math.prod(shape[1:])
        return _Values(values, is_one_item)

    def _shape_for(self, name: str, own: tuple[int, ...]) -> tuple[int, ...] | None:
        """Return the shape that a value is run in, or None if it does not fit the input.

        A single item, with or without its batch axis, is repeated to fill the batch.
        """
        batch = next(each.shape[:1] for each in self.inputs if each.name == name)
        declared = self.open_shapes[name]
        item = own[1:] if len(own) == len(declared) and own[:1] == (1,) else own
        return next((shape for shape in ((*batch, *item), own) if fits(shape, declared)), None)

    @cached_property
    def open_shapes(self) -> dict[str, Sequence[int | str]]:
        """The shape of each input, with the dimensions that the model leaves open as text."""
        return {
            tensor.name: tensor.shape if declared.shape is None else declared.shape
            for declared, tensor in zip(self.declared, self.inputs, strict=True)
        }

    def _other(self, tensor: TensorSpec, sample: str, random: np.random.Generator) -> Array:
        """Return the value of an input that the sample lacks."""
        spec = self._spec_of(tensor)
        if spec.file or spec.range:
            return sample_value(tensor, spec, random)
        if tensor.name in self.defaults:
            return self.defaults[tensor.name]
        raise InvalidValue(f"{sample} has no array {quoted(tensor.name)}", self._naming_remedy)

    def _spec_of(self, tensor: TensorSpec) -> InputSpec:
        return self.spec.inputs.get(tensor.name, InputSpec())

    @property
    def _naming_remedy(self) -> str:
        names = ", ".join(each.name for each in self.inputs if each.name not in self.defaults)
        return (
            f"Save .npz files with an array for each input ({names}), or give the other inputs a"
            " `file` or a `range` under `inputs`."
        )


def samples_of(
    spec: ModelSpec,
    declared: Sequence[DeclaredInput],
    inputs: Sequence[TensorSpec],
    defaults: Mapping[str, Array] | None = None,
) -> Samples | None:
    """Return the job's samples, or None if it names none."""
    return Samples(spec, declared, inputs, defaults or {}) if spec.samples else None


def inputs_digest(spec: ModelSpec) -> str:
    """Return a hash of the job's `inputs` section, with each file by its contents."""
    described = [
        (
            name,
            each.model_dump(exclude={"file"}, exclude_none=True),
            each.file and (each.is_image, _hash_of(each.file, ("inputs", name, "file"))),
        )
        for name, each in sorted(spec.inputs.items())
    ]
    return hashlib.sha256(repr(described).encode()).hexdigest()


def _row_count(path: Path, arrays: Mapping[str, StoredArray]) -> int:
    counts = {name: array.shape[0] for name, array in arrays.items()}
    if len(set(counts.values())) > 1 or 0 in counts.values():
        listed = ", ".join(f"{count} of {quoted(name)}" for name, count in counts.items())
        remedy = "Stack one or more samples along the first axis, as many for each input."
        raise InvalidValue(f"{path} has rows that make no samples: {listed}", remedy)
    return max(counts.values())


def _spread(count: int, most: int | None) -> Iterator[int]:
    chosen = min(count, most or count)
    return (number * count // chosen for number in range(chosen))


def _check_is_a_file(path: Path, at: tuple[str, ...] = ()) -> None:
    if not path.is_file():  # Reading a pipe would wait for ever.
        raise InvalidValue(f"{path} is not a file, or is a broken link", "Mend or remove it.", at)


def _hash_of(path: Path, at: tuple[str, ...] = ()) -> str:
    try:
        _check_is_a_file(path, at)
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InvalidValue(f"cannot read {path}: {error.strerror}", "Check the path.", at) from None


def _status_of(path: Path) -> str:
    _check_is_a_file(path)
    status = path.stat()
    return repr((str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@contextmanager
def _blamed_on_samples() -> Iterator[None]:
    try:
        yield
    except InvalidValue as invalid:
        raise InvalidValue(invalid.cause, invalid.remedy, invalid.at or ("samples",)) from None
