"""Lists an ONNX file's external data without reading its weights, or importing onnx."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from orchestrator.errors import InvalidValue

# From onnx.proto: the numbers of the fields through which each message can hold a tensor.
_CHILDREN = {
    "model": {7: "graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {13: "entry"},
}
_KEY, _VALUE = 1, 2
_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_MOST_FIELDS = 3_000_000
_LONGEST_NAME = 4096


def external_data_files(path: Path) -> list[str]:
    """Return the files that the model's tensors name. Raise InvalidValue unless all is read."""
    try:
        with path.open("rb") as file:
            return list(dict.fromkeys(_Scanner(file).locations(size := path.stat().st_size)))
    except OSError as error:
        raise InvalidValue(f"cannot read {path}: {error.strerror}", "Check the path.") from None
    except ValueError:
        cause = f"{path} ({size:,} bytes) is cut short, or is not an ONNX model"
        raise InvalidValue(cause, "Copy or export it again.") from None


class _Scanner:
    """Walks protobuf's wire format, and seeks past all that cannot hold a tensor."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._fields_left = _MOST_FIELDS

    def locations(self, size: int) -> Iterator[str]:
        pending = deque([("model", 0, size)])
        while pending:
            message, start, end = pending.popleft()
            fields = list(self._fields(start, end))
            if message == "entry":
                texts = {number: self._text(*span) for number, *span in fields}
                yield from [texts.get(_VALUE, "")] if texts.get(_KEY) == "location" else ()
                continue
            children = _CHILDREN[message]
            pending += [(children[n], first, last) for n, first, last in fields if n in children]

    def _fields(self, start: int, end: int) -> Iterator[tuple[int, int, int]]:
        """Yield the number, start and end of each length-delimited field of a message."""
        file = self._file
        file.seek(start)
        while file.tell() < end:
            number, wire_type = divmod(self._varint(), 8)
            self._fields_left -= 1
            if not number or self._fields_left < 0:
                raise ValueError
            if wire_type == _VARINT:
                self._varint()
                continue
            size = self._varint() if wire_type == _LENGTH_DELIMITED else _FIXED_SIZES.get(wire_type)
            if size is None or (first := file.tell()) + size > end:
                raise ValueError
            file.seek(first + size)
            if wire_type == _LENGTH_DELIMITED:
                yield number, first, first + size

    def _varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            [byte] = self._file.read(1)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise ValueError

    def _text(self, start: int, end: int) -> str:
        self._file.seek(start)
        return self._file.read(min(end - start, _LONGEST_NAME)).decode(errors="replace")
