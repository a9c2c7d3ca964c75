"""From text to a table. Its top and a sample of its end say how it is spelled and headed."""

import csv
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import pandas as pd

from qrc_hw.errors import InputError
from qrc_hw.storage.tables.cells import kind_of, month_of, plain_name, role_of
from qrc_hw.storage.tables.dialect import (
    Dialect,
    Row,
    decimal_mark,
    has_cells,
    is_comment,
    separator_of,
    split,
)
from qrc_hw.storage.tables.headings import Body
from qrc_hw.storage.tables.parsing import parse_rows
from qrc_hw.storage.tables.table import Table

_TOTALS = ("total", "sum", "mean", "average")
_HEAD_LINES, _SAMPLE_LINES, _SAMPLE_CHARACTERS = 2000, 50, 200_000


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
    ending = text[-length:].split("\n")[len(text) > length :][-_HEAD_LINES:]
    sample = list(filter(has_cells, ending)) or list(head.values())
    if not (sample := sample[len(sample) // 2 :][-_SAMPLE_LINES:]):
        raise InputError("it is empty, or holds only comments")
    separator = separator or separator_of(list(head.values())[:_SAMPLE_LINES], sample)
    rows = [split(line, separator) for line in sample]
    if not (body := Body([_marked(row, missing) for row in rows])).typed:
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


def _spelled(body: Body, names: Row) -> list[int]:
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
