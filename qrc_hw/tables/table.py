"""A table's cells, with any common separator and decimal mark. Columns get their roles later."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from qrc_hw.errors import InputError
from qrc_hw.tables.cells import MISSING, SPREADSHEET_ERROR, is_number, plain_name
from qrc_hw.tables.headings import Body, Row

MAX_CELLS, MAX_COLUMNS = 50 * 10**6, 100_000
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # the mark may group thousands
_BLANK_OR_MARKED = re.compile(r"\n([ \t]*(?=\n)|[ \t]*\"?[#%][^\n]*)")
_TOTALS = ("total", "sum", "mean", "average")
_HEAD_LINES, _SAMPLE_LINES, _SAMPLE_CHARACTERS = 2000, 50, 200_000


@dataclass(frozen=True, eq=False)
class Table:
    """The rows below the headings. Columns are counted from 0 here, and from 1 in messages.

    Attributes:
        names: each column's heading, or "" for none.
        lines: of each row, in the file.
        values: (n_rows, n_columns), NaN where a cell is missing or is not a number.
        is_text: where a cell is neither a number nor missing.
        text: gives a column's cells as they are written.
        units: what stands below each heading, by its plain name, if there is a row of units.
        left_out: the lines that are neither headings nor data, in words.
    """

    name: str
    names: list[str]
    lines: np.ndarray
    values: np.ndarray
    is_text: np.ndarray
    text: Callable[[int], np.ndarray]
    units: dict[str, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)

    def describe(self, *columns: int) -> str:
        named = [f"column {c + 1} ({self.names[c]!r})".removesuffix(" ('')") for c in columns[:12]]
        return ", ".join([*named, "…"] if len(columns) > 12 else named)

    def filled_rows(self) -> np.ndarray:
        return (self.is_text | ~np.isnan(self.values)).any(axis=1)

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """These columns, with NaN for missing values. Raises InputError if a cell holds text."""
        if self.is_text.any(axis=0)[list(columns)].any():
            row, at = np.argwhere(self.is_text[:, columns])[0]
            raise InputError(
                f"{self.name}, line {self.lines[row]}, {self.describe(columns[at])}: "
                f"{self.text(columns[at])[row][:40]!r} is not a number"
            )
        return self.values[:, columns]


def text_table(name: str, text: str, header: str | None = None, separator: str = "") -> Table:
    """`header` is "yes" or "no" where the user has said whether the first row is headings."""
    text = "\n" + text.replace("−", "-").replace("\xa0", " ").rstrip(" \n") + "\n"
    # Line n starts after the n-th line end. Only the top and a sample are split here; pandas
    # reads the rest.
    top = [match[0] for match in islice(re.finditer(r"(?<=\n).*", text), _HEAD_LINES)]
    head = {n: line for n, line in enumerate(top, 1) if _has_cells(line)}
    ending = text[-max(_SAMPLE_CHARACTERS, 4 * max(map(len, top))) :].split("\n")[1:]
    sample = list(filter(_has_cells, ending)) or list(head.values())
    sample = sample[len(sample) // 2 :][-_SAMPLE_LINES:]
    try:
        if not sample:
            raise InputError("it is empty, or holds only comments")
        separator = separator or _separator(list(head.values())[:_SAMPLE_LINES], sample)
        rows = [_split(line, separator) for line in sample]
        if not (body := Body(rows)).typed:
            raise InputError("it holds no table of numbers")
        headings, start = body.split((_split(line, separator) for line in head.values()), header)
        if start >= len(head):
            raise InputError("it has no rows of data below its headings")
        first, last_title = list(head)[start], [0, *head][start - len(headings)]
        if not headings and header != "no" and first > 1 and _is_comment(top[first - 2]):
            commented = _split(top[first - 2].lstrip(" #%"), separator)
            headings = [commented] if len(commented) == len(body.cells) else []
        left_out = [f"the title or settings down to line {last_title}"] if last_title else []
        rows = [_split(line, separator) for line in list(head.values())[start : start + 3]] + rows
        return _parse(name, text, first, separator, rows, headings, left_out)
    except (InputError, csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"{name}: {error}") from error


def _is_comment(line: str) -> bool:
    """A row such as `#2,0.5,1.5` or `#DIV/0!,4` is data."""
    first, *others = re.split(r"[\s,;|]", line.lstrip(' \t"').replace('"', ""))
    if not first.startswith(("#", "%")) or SPREADSHEET_ERROR.fullmatch(first):
        return False
    return not first.strip("#%") or 2 * sum(map(is_number, others)) < max(1, sum(map(bool, others)))


def _has_cells(line: str) -> bool:
    return bool(line.strip(' \t,;|"')) and not _is_comment(line[:200])


def _split(line: str, separator: str) -> Row:
    line = line.replace("\t", " ").strip() if separator == " " else line
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    ]


def _separator(head: list[str], sample: list[str]) -> str:
    def score(separator: str) -> int:
        cells = [cell for line in sample[:9] for cell in line.split(separator) if separator in line]
        return sum(len(cell) for cell in cells if is_number(cell.strip(' "')))

    # Commas also mark decimals, and spaces occur inside dates and labels, so both come last.
    if found := [separator for separator in "\t;|" if score(separator) >= max(1, score(","))]:
        return found[0]
    head, sample = (
        [re.sub(r'"[^"]*"', "quoted", line) for line in lines] for lines in (head, sample)
    )
    if not any("," in line for line in sample):
        return " "
    if not all(is_number(word) for line in head + sample for word in line.split() if "," in word):
        return ","
    if (
        "," in head[0]
        and sample[-1].count(",") == 1
        and sum(map(is_number, sample[-1].split())) < 2
    ):
        raise InputError(
            f"a line such as {sample[-1].strip()!r} could be two cells, or hold a decimal comma; "
            "add a line that names the column(s)"
        )
    return " "


def _parse(
    name: str,
    text: str,
    first: int,
    separator: str,
    sample: list[Row],
    headings: list[Row],
    left_out: list[str],
) -> Table:
    widths = [len(row) for row in sample]
    if len(sample) > 4 and widths[-1] < min(widths[:-1]) == max(widths):
        raise InputError(
            f"its last line has {widths[-1]} cell(s), where the others have {widths[0]}; the file "
            "is cut short, or ends in a line that is not data"
        )
    if [row[0].casefold() for row in sample].count(
        total := sample[-1][0].casefold()
    ) == 1 and total in _TOTALS:
        raise InputError(f"its last row is a {total!r}, and not data; remove it")
    text = text.split("\n", first)[-1]
    n_lines, width, decimal = text.count("\n"), max(widths), _decimal_mark(sample, separator)
    skipped, n_comments = _lines_without_cells(text, n_lines, width)
    if n_comments:
        left_out.append(f"{n_comments:,} comment line(s) among the data")
    data, lines = text.encode(), np.delete(np.arange(first, first + n_lines), skipped)

    def read(**options: Any) -> pd.DataFrame:
        if width > MAX_COLUMNS or width * n_lines > MAX_CELLS:
            raise InputError(
                f"it has {n_lines:,} rows of up to {width:,} columns; the limits are "
                f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
            )
        options |= {"sep": r"\s+" if separator == " " else separator, "skipinitialspace": True}
        options |= {"skiprows": skipped or None, "skip_blank_lines": False, "low_memory": False}
        return pd.read_csv(io.BytesIO(data), names=range(width), keep_default_na=False, **options)

    missing = {spell(word) for word in (*MISSING, "NaN") for spell in (str, str.upper, str.title)}
    try:
        frame = read(decimal=decimal, na_values=missing)
    except pd.errors.ParserError:  # some row is longer than those of the sample
        width = max(len(_split(line, separator)) for line in text.split("\n") if _has_cells(line))
        frame = read(decimal=decimal, na_values=missing)
    if len(frame) != len(lines):
        raise InputError("it has a quoted cell that runs over the end of its line")

    @cache
    def column_text(column: int) -> np.ndarray:
        cells = frame[column]
        if pd.api.types.infer_dtype(cells, skipna=False) != "string" or cells.hasnans:
            cells = read(usecols=[column], dtype=object, na_filter=False)[column]
        return cells.to_numpy(object)

    values, is_text = _numbers(frame, decimal)
    names, below = [*headings, [], []][:2]
    units = dict(zip(map(plain_name, names), below, strict=False))
    filled = np.flatnonzero((is_text | ~np.isnan(values)).any(axis=0))
    end = filled[-1] + 1 if filled.size else 1
    names = _aligned(names, end, separator)
    return Table(
        name, names, lines, values[:, :end], is_text[:, :end], column_text, units, left_out
    )


def _lines_without_cells(text: str, n_lines: int, width: int) -> tuple[list[int], int]:
    """The comments and blank lines, counted from 0, and the number of comments."""
    comments, blanks, line, position = [], [], 0, 0
    for match in _BLANK_OR_MARKED.finditer(text):
        line, position = line + text.count("\n", position, match.start() + 1), match.start() + 1
        if not match[1].strip():
            blanks.append(line)
        elif _is_comment(match[1][:200]):
            comments.append(line)
    # A table of one column has no other way to write an empty cell, unless it is double-spaced.
    if width == 1 and 2 * len(blanks) + 1 < n_lines:
        return comments, len(comments)
    return comments + blanks, len(comments)


def _decimal_mark(sample: list[Row], separator: str) -> str:
    """A cell such as 1,234 or 1.234 is a number only if it has the file's own decimal mark."""
    numbers = [cell for row in sample for cell in row if is_number(cell)]
    certain = "".join(cell for cell in numbers if not _GROUPED.fullmatch(cell))
    return (
        ","
        if "." not in certain and "," in ("".join(numbers) if separator == ";" else certain)
        else "."
    )


def _numbers(frame: pd.DataFrame, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's value, and whether it is text."""
    values, is_text = np.full(frame.shape, np.nan, order="F"), np.zeros(frame.shape, bool, "F")
    parsed = np.array([dtype.kind in "iuf" for dtype in frame.dtypes])
    values[:, parsed] = frame.loc[:, parsed].to_numpy(float)
    for column in np.flatnonzero(~parsed):
        cells = frame[column].dropna()
        if any(is_number(str(cell).strip()) for cell in cells.iloc[:: len(cells) // 200 + 1]):
            cells = cells.astype(str).str.strip()
            readable = cells.map(is_number) & (
                cells.str.contains(decimal, regex=False) | ~cells.str.fullmatch(_GROUPED)
            )
            values[cells.index[readable], column] = [
                float(c.replace(",", ".")) for c in cells[readable]
            ]
            cells = cells[~readable & ~cells.str.casefold().isin(MISSING)]
        is_text[cells.index, column] = True
    return values, is_text


def _aligned(names: Row, width: int, separator: str) -> Row:
    if separator == " ":  # a unit is not a name, and more words than columns are a title
        names = [name for name in names if name[:1] not in ("(", "[")]
        names = names if len(names) <= width else []
    return ["", *names] if len(names) == width - 1 else (names + [""] * width)[:width]
