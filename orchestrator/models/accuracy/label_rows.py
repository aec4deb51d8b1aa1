"""Finds each sample's row in a table of labels, and the column that holds the classes."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.errors import InvalidValue, closest, quoted
from orchestrator.models.accuracy.label_table import Row, class_columns
from orchestrator.models.sample_folders import SAMPLE_SUFFIXES
from orchestrator.spec.reader.text_file import UNDECODED

_AMBIGUOUS = -1
_ROWS_OF_TITLES = 10
_ROWS_TO_SUGGEST_FROM = 1000
_COLUMNS_REMEDY = "Keep two columns, or add a header that calls one of them `class`."


@dataclass(frozen=True)
class SampleRows:
    """A row for each sample, in the samples' order."""

    rows: Sequence[Row]
    column: int
    unused: Sequence[Row] = ()
    """The rows of files that are not among the samples."""


def rows_by_file(path: Path, table: Sequence[Row], root: Path, files: Sequence[Path]) -> SampleRows:
    """Match rows to files by the ends of their paths, since tables start from any folder."""
    best = _Matches(0, {})
    for spell in (str, str.casefold, _without_suffix):
        index = _FileIndex(root, files, spell)
        for column in range(max(len(row.cells) for row in table[: 2 * _ROWS_OF_TITLES])):
            found = _Matches.of(table, column, index)
            best = max(best, found, key=lambda each: len(each.rows))
        if len(best.rows) == len(files):
            break
    if not best.rows:
        remedy = f"Give each sample a row, such as `{files[0].relative_to(root)},0`."
        raise InvalidValue(f"{path} names none of the samples in {root}", remedy)
    if row := best.rows.pop(_AMBIGUOUS, [None])[0]:
        cause = f"{path}:{row.line}: several samples are called {quoted(row.cell(best.column))}"
        raise InvalidValue(cause, "Write each file's name with its folder and its ending.")
    used = {row.line for rows in best.rows.values() for row in rows}
    first = min(used)
    others = [row for row in table if row.line not in used]
    unused = [row for row in others if row.line > first or _is_a_file(row.cell(best.column))]
    if missing := [file for number, file in enumerate(files) if number not in best.rows]:
        raise _no_label(path, missing, unused, best.column)
    rows = [best.rows[number][0] for number in range(len(files))]
    above = [row for row in others[:_ROWS_OF_TITLES] if row.line < first]
    column = _class_column(path, above, rows, {best.column})
    for row, *repeats in best.rows.values():
        if other := next((r for r in repeats if r.cell(column) != row.cell(column)), None):
            name = quoted(row.cell(best.column))
            cause = f"{path}:{other.line}: {name} has another class on line {row.line}"
            raise InvalidValue(cause, "Keep one of the two rows.")
    return SampleRows(rows, column, unused)


def rows_in_order(path: Path, table: Sequence[Row], counts: Sequence[int]) -> SampleRows:
    """Match rows to the samples of a stacked file, of which there are one of `counts`."""
    headers = [n for n, row in enumerate(table[:_ROWS_OF_TITLES]) if class_columns(row)]
    if headers and _is_unlike_the_rest(table[headers[0] :]):
        start = headers[0] + 1
    else:  # A header in another language shows only as one row too many.
        start = int(len(table) - 1 in counts and _is_unlike_the_rest(table))
    rows = table[start:]
    if len(rows) not in counts:
        cause = f"{path} has {len(rows):,} labels for {counts[0]:,} samples"
        raise InvalidValue(cause, "Give a stacked file one row for each sample, in its order.")
    if len(rows[0].cells) == 1 or not any(row.cell(1) for row in rows):
        return SampleRows(rows, 0)
    column = _class_column(path, table[:start], rows, {0})
    numbers = [row.cell(0) for row in rows]
    if column and all(map(str.isdecimal, numbers)):
        rows = sorted(rows, key=lambda row: int(row.cell(0)))
        lowest = min(int(rows[0].cell(0)), 1)
        for number, row in enumerate(rows, start=lowest):
            if int(row.cell(0)) != number:
                cause = f"{path}:{row.line}: this is for row {row.cell(0)}, where {number} is due"
                raise InvalidValue(cause, "Number each row of the stacked file once.")
    return SampleRows(rows, column)


class _FileIndex:
    """Finds a sample by a path that has more folders than its own, or fewer."""

    def __init__(self, root: Path, files: Sequence[Path], spell: Callable[[str], str]) -> None:
        self._spell = spell
        self._root = self._parts(root.name + "/_")[0]
        self._whole: dict[str, int] = {}
        self._ends: dict[str, int] = {}
        for number, file in enumerate(files):
            parts = self._parts(str(file)[len(str(root)) :])
            for start in range(len(parts)):
                known, key = self._ends if start else self._whole, "/".join(parts[start:])
                known[key] = _AMBIGUOUS if key in known else number

    def find(self, cell: str) -> tuple[int, int] | None:
        """Return the sample's number, and a rank that is higher for a fuller match."""
        parts = self._parts(cell)
        for start in range(len(parts)):
            if (number := self._whole.get("/".join(parts[start:]))) is not None:
                # One table may list train/1.png and val/1.png.
                return number, 2 if parts[:start][-1:] in ([], [self._root]) else 1
        number = self._ends.get("/".join(parts))
        return None if number is None else (number, 0)

    def _parts(self, path: str) -> list[str]:
        spelt = self._spell(unicodedata.normalize("NFC", path))
        return [part for part in re.split(r"[/\\]", spelt) if part not in ("", ".")]


@dataclass(frozen=True)
class _Matches:
    column: int
    rows: dict[int, list[Row]]
    """By a sample's number, the rows that name it best."""

    @classmethod
    def of(cls, table: Sequence[Row], column: int, index: _FileIndex) -> "_Matches":
        rows: dict[int, list[Row]] = {}
        ranks: dict[int, int] = {}
        for row in table:
            if found := index.find(row.cell(column)):
                number, rank = found
                if rank > ranks.get(number, -1):
                    ranks[number], rows[number] = rank, []
                if rank == ranks[number]:
                    rows[number].append(row)
        return cls(column, rows)


def _class_column(path: Path, above: Sequence[Row], rows: Sequence[Row], taken: set[int]) -> int:
    width = max(len(row.cells) for row in rows)
    filled = [n for n in range(width) if any(row.cell(n) for row in rows)]
    others = [n for n in filled if n not in taken]
    for header in reversed(above):
        if named := [n for n in class_columns(header) if n in filled]:
            return next((n for n in named if n in others), named[0])
    if len(others) > 1 and above:  # pandas leaves the header of its index empty.
        others = [n for n in others if above[-1].cell(n)] or others
    if len(others) != 1:
        problem = "does not show which column has the class" if others else "has no class"
        raise InvalidValue(f"{path}:{rows[0].line}: the row {problem}", _COLUMNS_REMEDY)
    return others[0]


def _no_label(
    path: Path, missing: Sequence[Path], unused: Sequence[Row], column: int
) -> InvalidValue:
    more = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
    lines = {row.cell(column): row.line for row in unused[:_ROWS_TO_SUGGEST_FROM]}
    names = {re.split(r"[/\\]", cell)[-1]: cell for cell in lines}
    remedy = "Add a row for each sample, or remove the sample."
    if any(UNDECODED in cell for cell in lines):
        remedy = "Some of its letters are not UTF-8. Save it as CSV in UTF-8."
    elif match := closest(missing[0].name, names):
        remedy = f"Line {lines[names[match]]} has {quoted(names[match])}. {remedy}"
    return InvalidValue(f"{path} has no label for {missing[0]}{more}", remedy)


def _is_unlike_the_rest(table: Sequence[Row]) -> bool:
    """Return whether the first row has words that no other row has, as a header does."""
    first, *rest = table
    return not any(
        cell.isdecimal() or any(row.cell(n) == cell for row in rest)
        for n, cell in enumerate(first.cells)
        if cell
    )


def _is_a_file(cell: str) -> bool:
    return cell.lower().endswith(SAMPLE_SUFFIXES)


def _without_suffix(path: str) -> str:
    return (path.rpartition(".")[0] if _is_a_file(path) else path).casefold()
