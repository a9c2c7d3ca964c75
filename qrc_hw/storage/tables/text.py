"""From text to a table: which of its top rows are titles, which headings, and which data."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice, zip_longest

import numpy as np
import pandas as pd

from qrc_hw.errors import InputError
from qrc_hw.storage.tables.cells import is_number, kind_of, month_of, plain_name, role_of, value_of
from qrc_hw.storage.tables.parsing import (
    Dialect,
    Row,
    decimal_mark,
    has_cells,
    is_comment,
    parse_rows,
    separator_of,
    split,
)
from qrc_hw.storage.tables.table import Table

_TOTALS = ("total", "sum", "mean", "average")
_HEAD_LINES, _SAMPLE_LINES, _SAMPLE_CHARACTERS = 2000, 50, 200_000

_UNIT = re.compile(
    r"[(\[].*[)\]]|sequence|seconds?|volts?|days?|[mµμunk]?[sv]|d|mag|e-?/s|-*", re.I
)
_NO_CLASS = re.compile(r"labels?|class(es)?|category|id|subject", re.IGNORECASE)


class _Body:
    """What a table's rows of data look like, going by a sample from its later half."""

    def __init__(self, sample: list[Row]) -> None:
        self.cells = list(zip_longest(*sample, fillvalue=""))
        self.kinds = {}  # of the columns that are mostly filled
        for column, cells in enumerate(self.cells):
            kinds = Counter(kind for kind in map(kind_of, cells) if kind != "missing")
            if kinds and 2 * sum(map(bool, cells)) >= len(sample):
                self.kinds[column] = kinds.most_common(1)[0][0]
        self.typed = [column for column, kind in self.kinds.items() if kind != "word"]

    def repeats(self, column: int) -> bool:
        """Whether any cell of this column occurs twice in the sample."""
        return len(set(self.cells[column])) < len(self.cells[column])

    def split(self, rows: Iterable[Row], header: str | None) -> tuple[list[Row], int]:
        """Find the headings among the top rows, and the index of the first row of data.

        Any rows above the headings are titles.
        """
        headings: list[Row] = []
        first: list[Row] = []  # the rows of data so far
        start = 0
        for index, row in enumerate(rows):
            kinds = [
                kind_of(row[column]) if column < len(row) else "missing" for column in self.typed
            ]
            fits = [kind == self.kinds[c] for c, kind in zip(self.typed, kinds, strict=True)]
            clashes = len(kinds) - sum(fits) - kinds.count("missing")
            # The first typed column, which is often the time, breaks a tie.
            mostly_fits = sum(fits) >= clashes if fits[0] else sum(fits) > clashes
            is_units = headings and not first and clashes
            is_gap = not clashes and kind_of(row[0]) == "missing"
            is_words = not any(fits) and (2 * clashes > len(kinds) or is_units)
            if is_words or (not (headings and first) and self._names_a_role(row)):
                headings, first, start = [row] if first else [*headings, row], [], index + 1
            elif first or headings or is_gap or mostly_fits:
                first.append(row)  # also with a faulty cell, which must be reported and not lost
            else:
                start = index + 1
            if all(fits) and len(first) > 1:
                break
        if header == "no":
            return [], start
        if first and not headings and (header == "yes" or self._heads_with_numbers(*first[:2])):
            return first[:1], start + 1
        has_units = len(headings) > 1 and all(
            _UNIT.fullmatch(c) or is_number(c) for c in headings[-1]
        )
        return headings[-2:] if has_units else headings[-1:], start

    def _names_a_role(self, row: Row) -> bool:
        """Whether a row has a heading such as the last of `0,10,20,label`.

        Above a column of words, only a word that no class would be called counts.
        """
        return any(
            role_of(cell) if column in self.typed else _NO_CLASS.fullmatch(cell)
            for column, cell in enumerate(row)
            if column in self.kinds and kind_of(cell) == "word" and cell not in self.cells[column]
        )

    def _heads_with_numbers(self, row: Row, below: Row | None = None) -> bool:
        """Whether a first row such as `0,1,2,3` is headings, as pandas writes them, or data."""
        filled = [cell for cell in row if cell]
        counts_columns = bool(filled) and filled == [str(n) for n in range(len(filled))]
        if not counts_columns and (not self._is_ramp(row) or self._is_ramp(below or [])):
            return False
        others = [
            (c, cell) for c, cell in enumerate(row) if self.kinds.get(c, "number") != "number"
        ]
        numbers = [cell for c, cell in enumerate(row) if self.kinds.get(c) == "number"]
        has_empty_corner = not row[0] and 0 in self.kinds
        clashes = any(is_number(cell) for _, cell in others) or "word" in map(kind_of, numbers)
        names_a_column = any(role_of(cell) and cell not in self.cells[c] for c, cell in others)
        if has_empty_corner or clashes or names_a_column:
            return True
        # A date, or a label that occurs below too, makes it a row of data.
        if any(
            kind_of(cell) == "date" or (cell in self.cells[column] and not role_of(cell))
            for column, cell in others
        ):
            return False
        if counts_columns and len(filled) >= 10 and (self._numbers(below or []) % 1).any():
            return True
        raise InputError(
            f"its first row ({', '.join(row[:6])}) could be headings or data; say which with "
            '`Choices(header="yes")` or `Choices(header="no")`'
        )

    def _is_ramp(self, row: Row) -> bool:
        """Whether a row's numbers rise in equal steps."""
        steps = np.diff(self._numbers(row))
        return len(steps) > 1 and steps[0] > 0 and np.allclose(steps, steps[0], 0.02, 0)

    def _numbers(self, row: Row) -> np.ndarray:
        cells = [cell for c, cell in enumerate(row) if c in self.typed and is_number(cell)]
        return np.nan_to_num([value_of(cell) for cell in cells], posinf=0, neginf=0)


def text_table(
    name: str,
    text: str,
    header: str | None = None,
    separator: str = "",
    missing: Sequence[str] = (),
) -> Table:
    """The table that a text holds.

    Args:
        header: "yes" or "no" where the user has said whether the first row is headings.
        missing: further words that mark a missing cell.
    """
    try:
        return _table(name, text.replace("−", "-").replace("\xa0", " "), header, separator, missing)
    except (InputError, csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"{name}: {error}") from error


def _table(
    name: str, text: str, header: str | None, separator: str, missing: Sequence[str]
) -> Table:
    top = [match[1] for match in islice(re.finditer(r"(.*)\n?", text), _HEAD_LINES)]
    head = {n: line for n, line in enumerate(top, 1) if has_cells(line)}
    length = max(_SAMPLE_CHARACTERS, 4 * max(map(len, top)))
    ending = text[-length:].split("\n")
    if len(text) > length:
        del ending[0]  # which is only the end of a line
    sample = list(filter(has_cells, ending[-_HEAD_LINES:])) or list(head.values())
    if not (sample := sample[len(sample) // 2 :][-_SAMPLE_LINES:]):
        raise InputError("it is empty, or holds only comments")
    separator = separator or separator_of(list(head.values())[:_SAMPLE_LINES], sample)
    rows = [split(line, separator) for line in sample]
    if not (body := _Body([_marked(row, missing) for row in rows])).typed:
        raise InputError("it holds no table of numbers")

    top_rows = (split(line, separator) for line in head.values())
    headings, start = body.split((_marked(row, missing, is_sure=False) for row in top_rows), header)
    if start >= len(head):
        raise InputError("it has no rows of data below its headings")
    first, last_title = list(head)[start], [0, *head][start - len(headings)]
    if not headings and header != "no" and first > 1 and is_comment(top[first - 2]):
        commented = split(top[first - 2].lstrip(" #%"), separator)
        headings = [commented] if len(commented) == len(body.cells) else []
    names, below = [*headings, [], []][:2]

    rows = [split(line, separator) for line in list(head.values())[start : start + 3]] + rows
    if not any(map(month_of, names)):  # the last year's months may be still to come
        _check_last_row(rows)
    width = max(map(len, rows))
    dialect = Dialect(
        separator, decimal_mark(rows, separator), width, _spelled(body, names), missing
    )
    offset = sum(len(line) + 1 for line in top[: first - 1])
    table = parse_rows(name, text, offset, first, dialect)

    end = table.values.shape[1]
    while end > 1 and not table.is_filled(end - 1).any():
        end -= 1
    titles = [f"the title or settings down to line {last_title}"] if last_title else []
    return replace(
        table,
        names=_aligned(names, end, separator),
        values=table.values[:, :end],
        is_text=table.is_text[:, :end],
        units=dict(zip(map(plain_name, names), below, strict=False)),
        left_out=titles + table.left_out,
    )


def _marked(row: Row, missing: Sequence[str], is_sure: bool = True) -> Row:
    """The row with "nan" for the words in `missing`.

    Unless it `is_sure` to be data, a row that has other words too is headings, and stays as it is.
    """
    if not missing:
        return row
    marks = set(map(str.casefold, missing))
    marked = ["nan" if cell.casefold() in marks else cell for cell in row]
    return marked if is_sure or "word" not in map(kind_of, marked) else row


def _check_last_row(rows: list[Row]) -> None:
    """Raise InputError if the last row is cut short, or is a total."""
    widths, firsts = [len(row) for row in rows], [row[0].casefold() for row in rows]
    if len(rows) > 4 and widths[-1] < min(widths[:-1]) == max(widths):
        raise InputError(
            f"its last line has {widths[-1]} cell(s), where the others have {widths[0]}; the file "
            "is cut short, or ends in a line that is not data"
        )
    if firsts[-1] in _TOTALS and firsts.count(firsts[-1]) == 1:
        raise InputError(f"its last row is a {firsts[-1]!r}, and not data; remove it")


def _spelled(body: _Body, names: Row) -> list[int]:
    """The columns of words, dates and likely labels. Keeping their text saves a second parse."""
    roles, edges = dict(enumerate(map(role_of, names))), (0, len(body.cells) - 1)
    return [
        column
        for column, kind in body.kinds.items()
        if kind != "number"
        or roles.get(column) == "label"
        or (column in edges and not roles.get(column) and body.repeats(column))
    ]


def _aligned(names: Row, width: int, separator: str) -> Row:
    """A heading for each of `width` columns."""
    if separator == " ":  # a unit is not a name, and more words than columns are a title
        names = [name for name in names if name[:1] not in ("(", "[")]
        names = names if len(names) <= width else []
    return ["", *names] if len(names) == width - 1 else (names + [""] * width)[:width]
