"""Parses and formats durations as people write them: `500ms`, `30s`, `1h30m`, `2 days`."""

import re

from orchestrator.errors import InputError, InvalidValue, quoted

_UNITS = {
    name: seconds
    for seconds, names in {
        0.001: "ms msec millisecond milliseconds",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
    }.items()
    for name in names.split()
}
_NUMBER = r"(?:[0-9]{1,9}(?:\.[0-9]{1,9})?|\.[0-9]{1,9})"
_PART = rf"({_NUMBER})\s*([a-z]+)\s*"
_LONGEST = 365 * 86400


def is_bare_number(text: str) -> bool:
    return re.fullmatch(_NUMBER, text.strip()) is not None


def parse_duration(text: str) -> float:
    """Return a duration in seconds. A bare number is refused, since its unit is unknown."""
    words = text.strip().lower()
    if is_bare_number(words):
        raise InvalidValue(f"{quoted(words)} has no unit", f"Write {words}s, {words}m or {words}h.")
    if re.search("[0-9],[0-9]", words):
        remedy = "Write a point before decimals, as in 1.5h, and thousands without a separator."
        raise InvalidValue(f"{quoted(text)} has a comma in it", remedy)
    parts = re.findall(_PART, words) if re.fullmatch(f"(?:{_PART})+", words) else []
    units = [_UNITS.get(unit, 0) for _, unit in parts]
    if not parts or 0 in units or len(set(units)) < len(units):
        raise InvalidValue(f"{quoted(text)} is not a duration", "Write it like 30s, 8h or 1h30m.")
    seconds = sum(float(number) * unit for (number, _), unit in zip(parts, units, strict=True))
    if seconds > _LONGEST:
        raise InvalidValue(f"{quoted(text)} is longer than a year", "Write 365d at most.")
    return seconds


def duration_option(option: str, text: str) -> float:
    """Return the seconds of a command's option, which must be at least one."""
    try:
        seconds = parse_duration(text)
    except InvalidValue as invalid:
        raise InputError(f"{option}: {invalid.cause}", invalid.remedy) from None
    if seconds < 1:
        raise InputError(f"{option}: {quoted(text)} is too short", "Write 1s or more.")
    return seconds


def format_duration(seconds: float) -> str:
    """Format a duration. Under a minute it shows milliseconds, and above it whole seconds."""
    milliseconds = round(seconds * 1000)
    if 0 < milliseconds < 1000:
        return f"{milliseconds}ms"
    if milliseconds < 60_000:
        return f"{milliseconds / 1000:g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = {"h": hours, "m": minutes, "s": rest}
    return "".join(f"{count}{unit}" for unit, count in parts.items() if count)
