"""Pydantic field types that inventories and jobs share. A file gives every scalar as text."""

import os
import re
import unicodedata
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    ValidationInfo,
    WithJsonSchema,
)

from orchestrator.errors import InvalidValue, closest, quoted
from orchestrator.spec.reader.durations import format_duration, is_bare_number, parse_duration
from orchestrator.spec.reader.paths import resolve_path

# An editor takes `0123` for a number and `no` for a boolean, and should not complain about them.
ANY_SCALAR = WithJsonSchema({"type": ["string", "number", "boolean"]})


def matching(pattern: str, what: str, remedy: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise InvalidValue(f"{quoted(text)} is not {what}", remedy)
        return text

    return AfterValidator(check)


def as_name(stem: str) -> str:
    return re.sub(r"^\W|[^\w.+-]", "_", stem)[:64]


def _one_line(text: str) -> str:
    text = text.strip()
    if not text:
        raise InvalidValue("the value is empty", "Fill it in, or remove the key.")
    if len(text) > 4096 or re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", text):
        raise InvalidValue(
            f"{quoted(text)} is not a line of text", "Write one, up to 4096 characters."
        )
    return text


def absolute_path(written: object, info: ValidationInfo) -> Path:
    if not isinstance(written, str | Path):
        raise InvalidValue("a path is needed here", "Write a single path, relative to this file.")
    text = _one_line(str(written))
    if any(len(os.fsencode(part)) > 255 for part in Path(text).parts):
        raise InvalidValue(f"{quoted(written)} is too long for a file's name", "Check the path.")
    return resolve_path(info.context.folder if info.context else Path.cwd(), text)


def check_file(what: str, path: Path, info: ValidationInfo) -> Path:
    if info.context is None:
        return path
    try:
        if path.is_file():
            return path
        if path.is_dir():
            raise InvalidValue(f"{path} is a folder", f"Name the {what} file itself.")
        match = closest(path.name, (file.name for file in path.parent.glob("*")))
    except OSError as error:
        raise InvalidValue(f"cannot read {path}: {error.strerror}", "Check the path.") from None
    remedy = f"Did you mean {quoted(match)}?" if match else "Paths start from the job's folder."
    raise InvalidValue(f"there is no {what} file {path}", remedy)


def existing_file(what: str) -> AfterValidator:
    return AfterValidator(lambda path, info: check_file(what, path, info))


def program_or_path(text: str, info: ValidationInfo) -> str:
    """Resolve a program's path, and leave a bare name to be looked up on PATH."""
    return str(absolute_path(text, info)) if "/" in text or text.startswith("~") else text


def _duration(written: object) -> object:
    return parse_duration(written) if isinstance(written, str) else written


def _seconds(written: object) -> object:
    return written if isinstance(written, str) and is_bare_number(written) else _duration(written)


def _ungrouped(written: object) -> object:
    """Refuse a number such as 1.000, which pydantic reads as 1 and many people as a thousand."""
    if not isinstance(written, str):
        return written
    if re.fullmatch(r"[1-9][0-9]{0,2}([.,'\s][0-9]{3})+", written):
        digits = re.sub(r"\D", "", written)
        raise InvalidValue(
            f"{quoted(written)} has a separator in it", f"Write {digits}, if you mean that."
        )
    return written


WHOLE = BeforeValidator(_ungrouped)

Text = Annotated[str, AfterValidator(_one_line), ANY_SCALAR]
# Names go into the names of files.
Name = Annotated[
    Text,
    AfterValidator(lambda text: unicodedata.normalize("NFC", text)),
    matching(
        r"\w[\w.+-]{0,63}",
        "a usable name",
        "Use up to 64 letters, digits and the signs _ . + -, starting with a letter or a digit.",
    ),
]
# TVM's handshake splits a key at ':' and ' ', and counts its characters as bytes.
PoolKey = Annotated[
    Name, matching(r"[ -~]{1,48}", "a usable key", "Use up to 48 characters, all ASCII.")
]
Port = Annotated[int, Field(ge=1, le=65535), WHOLE]
LocalPath = Annotated[Path, BeforeValidator(absolute_path), WithJsonSchema({"type": "string"})]

_AS_DURATION = PlainSerializer(format_duration, when_used="json")
Duration = Annotated[
    float, Field(gt=0), BeforeValidator(_duration), _AS_DURATION, WithJsonSchema({"type": "string"})
]
Seconds = Annotated[
    float,
    Field(ge=0, le=86400),
    BeforeValidator(_seconds),
    _AS_DURATION,
    WithJsonSchema({"type": ["string", "number"]}),
]
