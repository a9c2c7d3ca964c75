"""Text tables as people save them: any common separator, decimal commas, titles, empty rows."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from qrc_hw.errors import InputError

MAX_FILE_BYTES = 256 * 10**6
MAX_CELLS = 50 * 10**6
MAX_COLUMNS = 100_000
MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "none", "?", "--")

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?|[+-]?inf(inity)?", re.IGNORECASE)
_GROUPED = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"  # the mark may group thousands
_ERROR_CELL = re.compile(r"#(N/A|[A-Z]+(/0)?[!?])")  # as spreadsheets write them
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}")
_CONTENT = re.compile(r"[^\s,;|\"]")
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 50, 200_000


def require_file(path: Path, limit: float = MAX_FILE_BYTES) -> None:
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
    if (size := path.stat().st_size) > limit:
        raise InputError(f"{path} is {size / 1e6:,.0f} MB, over the limit of {limit / 1e6:,.0f} MB")


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    require_file(path, limit)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8 ({error.reason})") from error


def read_lines(path: Path, limit: int = MAX_FILE_BYTES) -> tuple[list[str], np.ndarray]:
    """The lines that hold anything, and their numbers in the file."""
    lines = read_text(path, limit).replace("−", "-").replace("\xa0", " ").split("\n")
    filled = np.flatnonzero([_CONTENT.search(line) is not None for line in lines])
    if not filled.size:
        raise InputError(f"{path} is empty")
    return [lines[index] for index in filled], filled + 1


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def plain_name(heading: str) -> str:
    """A heading in lower case, with single spaces between its words."""
    return " ".join(re.findall(r"[^\W_]+", heading.casefold()))


@dataclass(frozen=True, eq=False)
class Table:
    """The body of a table. Columns are counted from 0 here, and from 1 in messages.

    Attributes:
        headings: the rows of text right above the body, such as names and then units.
        line_numbers: of each row of the body, in the file.
        values: (n_rows, n_columns), NaN where a cell is missing or is not a number.
        is_text: where a cell is neither a number nor missing.
    """

    path: Path
    headings: list[list[str]]
    line_numbers: np.ndarray
    values: np.ndarray
    is_text: np.ndarray
    body: bytes
    separator: str

    @property
    def names(self) -> list[str]:
        """Each column's heading, or "" for none."""
        width = self.values.shape[1]
        return ((self.headings[0] if self.headings else []) + [""] * width)[:width]

    def describe(self, column: int) -> str:
        name = self.names[column]
        return f"column {column + 1}" + (f" ({name!r})" if name else "")

    def text(self, column: int, most: int | None = None) -> list[str]:
        """A column's cells as they are written, or the first so many."""
        lines = map(bytes.decode, islice(io.BytesIO(self.body), most))
        return [(_split(line, self.separator)[column:] or [""])[0] for line in lines]

    def numbers(self, columns: list[int]) -> np.ndarray:
        """These columns, with NaN for missing values.

        Raises:
            InputError: if a cell holds text.
        """
        if self.is_text[:, columns].any():
            row, at = np.argwhere(self.is_text[:, columns])[0]
            raise InputError(
                f"{self.path}, line {self.line_numbers[row]}, {self.describe(columns[at])}: "
                f"{self.text(columns[at])[row][:40]!r} is not a number"
            )
        return self.values[:, columns]


def read_table(path: Path, limit: int = MAX_FILE_BYTES) -> Table:
    """Find the separator, the decimal mark, the headings and the body of a table of numbers."""
    lines, numbers = read_lines(path, limit)
    is_comment = np.array([_is_comment(line) for line in lines])
    content = [line for line, comment in zip(lines, is_comment, strict=True) if not comment]
    if not content:
        raise InputError(f"{path} holds only comments")
    sample = _sample(content)
    separator = _separator(sample)
    try:
        cells = [_split(line, separator) for line in sample]
        counts = Counter(i for row in cells for i, cell in enumerate(row) if is_number(cell))
        numeric = [column for column, count in counts.items() if 2 * count >= max(counts.values())]
        if not numeric:
            raise InputError(f"{path} holds no table of numbers")
        dated = [column for column, cell in enumerate(cells[-1]) if _DATE.match(cell)]
        rows = (_split(line, separator) for line in content)
        start = next((i for i, row in enumerate(rows) if _is_data(row, numeric, dated)), 0)
        at = np.flatnonzero(~is_comment)[start]
        above = [
            _split(re.sub(r"^ *[#%]+ *", "", line), separator)
            for line in lines[max(0, at - 3) : at]
        ]
        headings = _headings(
            above, is_comment[:at], len(_split(content[start], separator)), numeric
        )
        if separator == " " and len(cells[-1]) == 1 and any("," in line for line in sample):
            if not above:
                raise InputError(
                    f"{path}: a line such as {sample[-1].strip()!r} could be two whole numbers, or "
                    "one number with a decimal comma; add a line that names the column(s)"
                )
            if "," in lines[at - 1]:
                separator, headings = ",", [_split(lines[at - 1], ",")]
        return _parse(path, headings, content[start:], numbers[~is_comment][start:], separator)
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"{path} is not a regular table: {error}") from error


def _is_comment(line: str) -> bool:
    return line.lstrip(' \t"').startswith(("#", "%")) and not _ERROR_CELL.match(line.lstrip(' \t"'))


def _sample(lines: list[str]) -> list[str]:
    """Lines from the later half, where titles and headings are not."""
    count = int(np.clip(_SAMPLE_CHARACTERS // len(lines[-1]), 3, _SAMPLE_LINES))
    picks = np.unique(np.linspace(len(lines) // 2, len(lines) - 1, count).astype(int))
    return [lines[index][:_SAMPLE_CHARACTERS] for index in picks]


def _split(line: str, separator: str) -> list[str]:
    if '"' not in line:
        cells = line.split() if separator == " " else line.split(separator)
    else:
        line = line.replace("\t", " ").strip() if separator == " " else line
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _separator(sample: list[str]) -> str:
    """The one that puts the most characters into cells that are numbers."""

    def score(separator: str) -> int:
        try:
            cells = [cell for line in sample for cell in _split(line, separator)]
        except csv.Error:
            return -1
        splits = separator == " " or len(cells) > len(sample)
        return sum(len(cell) for cell in cells if is_number(cell)) if splits else -1

    # Spaces also occur inside dates and labels, so they never overrule a tab, semicolon or bar.
    for separator in "\t;|":
        if score(separator) >= max(1, score(",")):
            return separator
    return max(", ", key=score)


def _is_data(row: list[str], numeric: list[int], dated: list[int]) -> bool:
    """A first row with a faulty cell must not pass for headings, and be lost."""
    cells = [row[column] for column in sorted(numeric) if column < len(row)]
    if any(cells) and any(_DATE.match(row[column]) for column in dated if column < len(row)):
        return True
    if any(map(_ERROR_CELL.match, cells)):
        return True
    n_numbers = sum(map(is_number, cells))
    n_text = sum(cell.casefold() not in MISSING for cell in cells) - n_numbers
    if n_numbers == 0:
        return n_text == 0 and any(cell for cell in cells)
    return n_numbers + is_number(cells[0]) > n_text and not _counts_columns(cells)


def _counts_columns(cells: list[str]) -> bool:
    """Whether these are headings such as 0, 1, 2, 3, …, which pandas writes."""
    counted = [cell for cell in cells if is_number(cell)]
    return len(counted) >= 5 and any(
        counted == [str(n) for n in range(first, first + len(counted))] for first in (0, 1)
    )


def _headings(
    above: list[list[str]], is_comment: np.ndarray, width: int, numeric: list[int]
) -> list[list[str]]:
    """The last one or two rows above the body that span it; a title fills too few cells."""
    found: list[list[str]] = []
    for row, comment in zip(reversed(above), is_comment[::-1], strict=False):
        filled = sum(bool(row[column]) for column in numeric if column < len(row))
        spans = 2 * filled > len(numeric) and (len(row) == width or not comment)
        if not spans or (found and (comment or not _looks_like_units(found[0]))):
            break
        found.insert(0, row)
    return found


def _looks_like_units(row: list[str]) -> bool:
    units = r"[(\[].*[)\]]|sequence|seconds?|volts?|days?|[mµμunk]?[sv]|d|mag|e-?/s|-|"
    return all(re.fullmatch(units, cell, re.IGNORECASE) or is_number(cell) for cell in row) and (
        not _counts_columns(row)
    )


def _parse(
    path: Path, headings: list[list[str]], lines: list[str], numbers: np.ndarray, separator: str
) -> Table:
    counts = [
        len(line.split()) if separator == " " else line.count(separator) + 1 for line in lines
    ]
    width = max(counts)
    if len(lines) > 3 and counts[-1] < min(counts[:-1]) == width:
        raise InputError(
            f"{path}, line {numbers[-1]}: {counts[-1]} cell(s), where every other row has {width}; "
            "the file is cut short, or ends in a line that is not data"
        )
    if width > MAX_COLUMNS or width * len(lines) > MAX_CELLS:
        raise InputError(
            f"{path} has {len(lines):,} rows of up to {width:,} columns; the limits are "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        )
    decimal = _decimal_mark(_sample(lines), separator)
    body = "\n".join(lines).encode()
    frame = pd.read_csv(
        io.BytesIO(body),
        sep=r"\s+" if separator == " " else separator,
        names=range(width),
        index_col=False,
        decimal=decimal,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
    )
    if len(frame) != len(lines):
        raise InputError(f"{path} has a quoted cell that runs over the end of its line")
    values, is_text = np.full(frame.shape, np.nan), np.zeros(frame.shape, bool)
    parsed = np.array([dtype.kind in "iuf" for dtype in frame.dtypes])
    values[:, parsed] = frame.loc[:, parsed].to_numpy(float)
    for column in np.flatnonzero(~parsed):
        cells = frame[column].astype(object).fillna("").astype(str).str.strip()
        grouped = cells.str.fullmatch(_GROUPED) & ~cells.str.contains(decimal, regex=False)
        readable = (cells.map(is_number) & ~grouped).to_numpy(bool)
        values[readable, column] = cells[readable].str.replace(",", ".").astype(float)
        is_text[:, column] = ~readable & ~cells.str.casefold().isin(MISSING)

    filled = np.flatnonzero((is_text | ~np.isnan(values)).any(axis=0))
    end = filled[-1] + 1 if filled.size else 1
    return Table(path, headings, numbers, values[:, :end], is_text[:, :end], body, separator)


def _decimal_mark(sample: list[str], separator: str) -> str:
    """A cell such as 1,234 or 1.234 is a number only if it has the file's own decimal mark."""
    numbers = [cell for line in sample for cell in _split(line, separator) if is_number(cell)]
    certain = "".join(cell for cell in numbers if not re.fullmatch(_GROUPED, cell))
    if "." not in certain and "," in ("".join(numbers) if separator == ";" else certain):
        return ","
    return "."
