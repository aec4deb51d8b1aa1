"""Reads the arrays of `model.samples` one sample at a time."""

import hashlib
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from orchestrator.errors import InvalidValue, quoted
from orchestrator.models.arrays import Array

LABEL_ARRAYS = ("labels", "label", "targets", "target", "y", "classes", "class")
"""The names of the array that holds an .npz file's labels, unless an input has that name."""

_LARGEST_SAMPLE = 2**30


@dataclass(frozen=True)
class StoredArray:
    """An array in an open file, of which only the header has been read."""

    path: Path
    file: IO[bytes]
    start: int
    shape: tuple[int, ...]
    dtype: np.dtype[np.generic]
    is_fortran: bool

    def whole(self) -> Array:
        return self._read(self.shape, 0)

    def row(self, number: int) -> Array:
        """Read one row. A compressed file is read fastest in rising order."""
        if self.is_fortran:
            cause = f"{self.path} is in Fortran order, so its samples cannot be read one by one"
            raise InvalidValue(cause, "Save it again through numpy.ascontiguousarray.")
        return self._read(self.shape[1:], number)

    def digest(self) -> str:
        """Return a hash of the array's shape, type and values."""
        digest = hashlib.sha256(repr((self.shape, self.dtype.str, self.is_fortran)).encode())
        with _explained(self.path):
            self.file.seek(self.start)
            while block := self.file.read(1 << 20):
                digest.update(block)
        return digest.hexdigest()

    def _read(self, shape: tuple[int, ...], number: int) -> Array:
        size = math.prod(shape) * self.dtype.itemsize
        if size > _LARGEST_SAMPLE:
            raise InvalidValue(f"a sample in {self.path} holds over 1 GiB", "Use smaller inputs.")
        with _explained(self.path):
            self.file.seek(self.start + number * size)
            values = np.frombuffer(self.file.read(size), self.dtype)
            return values.reshape(shape, order="F" if self.is_fortran else "C").copy()


@contextmanager
def open_arrays(path: Path) -> Iterator[dict[str, StoredArray]]:
    """Yield the arrays of an .npz file by their names, or that of an .npy file as ""."""
    with ExitStack() as stack:
        with _explained(path):
            files: dict[str, IO[bytes]]
            file = stack.enter_context(path.open("rb"))
            # `is_zipfile` looks near the end, where an array's data may resemble an archive's.
            if file.peek(2).startswith(b"PK"):
                archive = stack.enter_context(zipfile.ZipFile(file))
                files = {
                    name.removesuffix(".npy"): stack.enter_context(archive.open(name))
                    for name in archive.namelist()
                }
            else:
                files = {"": file}
            arrays = {name: _stored(path, file) for name, file in files.items()}
        yield arrays


def check_numbers(array: StoredArray, name: str) -> None:
    if array.dtype.kind not in "biuf":
        cause = f"{array.path} holds {array.dtype} for {quoted(name)}, not numbers"
        raise InvalidValue(cause, "Save arrays of numbers, with all rows of one shape.")


def _stored(path: Path, file: IO[bytes]) -> StoredArray:
    npy = np.lib.format
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(file)
    return StoredArray(path, file, file.tell(), shape, dtype, is_fortran)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"cannot read {path}: {error.strerror or error}"
        raise InvalidValue(cause, "Check the path.") from None
    except (ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        cause = f"{path} is cut short, or is not a plain NumPy array"
        raise InvalidValue(cause, "Save it again with numpy.save or numpy.savez.") from None
