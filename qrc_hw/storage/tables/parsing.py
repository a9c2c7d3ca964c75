"""How a table's lines are spelled, and their parsing by pandas, in blocks side by side."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from qrc_hw.errors import InputError
from qrc_hw.parallel import thread_count
from qrc_hw.storage.tables.cells import GROUPED, MISSING, SPREADSHEET_ERROR, is_number, numbers_in
from qrc_hw.storage.tables.table import MAX_CELLS, MAX_COLUMNS, Table

Row = list[str]

BLOCK_CHARACTERS = 2**21
_MARKED_LINE = re.compile(r'^[ \t]*"?[#%].*', re.MULTILINE)


@dataclass(frozen=True)
class Dialect:
    """How a table's rows are spelled, as far as the parser must know.

    Attributes:
        spelled: the columns whose text will probably be wanted, and not only their values.
        missing: the words that mark a missing cell in this file, beside the usual ones.
    """

    separator: str
    decimal: str
    width: int
    spelled: list[int]
    missing: Sequence[str]


def is_comment(line: str) -> bool:
    """Whether a line is a comment. A row such as `#2,0.5,1.5` or `#DIV/0!,4` is data."""
    if not (start := line[:200].lstrip(' \t"')).startswith(("#", "%")):
        return False
    first, *others = re.split(r"[\s,;|]", start.replace('"', ""))
    label, *cells = (cell.strip(' "#%') for cell in re.split(r"[\t,;|]", start))
    is_labelled = len(cells) > 2 and all(map(is_number, cells[:-1])) and not is_number(label)
    if is_labelled or SPREADSHEET_ERROR.fullmatch(first):
        return False
    return not first.strip("#%") or 2 * sum(map(is_number, others)) < max(1, sum(map(bool, others)))


def has_cells(line: str) -> bool:
    """Whether a line is neither empty nor a comment."""
    return bool(line.strip(' \t,;|"')) and not is_comment(line)


def split(line: str, separator: str) -> Row:
    """The cells of a line, without their quotes and surrounding spaces."""
    line = line.replace("\t", " ").strip() if separator == " " else line
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    ]


def separator_of(head: list[str], sample: list[str]) -> str:
    """What parts a table's cells, going by its first lines and a sample of later ones."""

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


def decimal_mark(sample: list[Row], separator: str) -> str:
    """The decimal mark of these rows. Where 1,234 or 1.234 lacks it, that is no number."""
    numbers = [cell for row in sample for cell in row if is_number(cell)]
    certain = "".join(cell for cell in numbers if not GROUPED.fullmatch(cell))
    has_commas = "," in ("".join(numbers) if separator == ";" else certain)
    return "," if has_commas and "." not in certain else "."


@dataclass(frozen=True)
class _Block:
    """Some whole lines: where they are in the text, and which rows they become."""

    characters: slice
    rows: slice


def parse_rows(name: str, text: str, start: int, first_line: int, dialect: Dialect) -> Table:
    """Parse the text from the character `start` on, into a table without headings."""
    # Each column of each block has its own overhead, so wide tables get larger blocks.
    blocks = _blocks(text, start, BLOCK_CHARACTERS * max(1, dialect.width // 40))
    try:
        return _parse_blocks(name, text, blocks, first_line, dialect)
    except pd.errors.ParserError:  # some row is longer than those of the sample
        lines = filter(has_cells, text[start:].split("\n"))
        width = max(len(split(line, dialect.separator)) for line in lines)
        return _parse_blocks(name, text, blocks, first_line, replace(dialect, width=width))


def _blocks(text: str, start: int, size: int) -> list[_Block]:
    """Cut the text into blocks of whole lines, of about `size` characters each."""
    blocks, row, stop = [], 0, len(text)
    while text[stop - 1] in " \n":
        stop -= 1
    while start < stop:
        if (end := text.find("\n", start + size, stop)) < 0:
            end = stop
        codes = np.frombuffer(text[start:end].encode(), np.uint8)  # faster than str.count
        n_lines = int(np.count_nonzero(codes == ord("\n"))) + 1
        blocks.append(_Block(slice(start, end), slice(row, row + n_lines)))
        start, row = end + 1, row + n_lines
    return blocks


def _parse_blocks(
    name: str, text: str, blocks: list[_Block], first_line: int, dialect: Dialect
) -> Table:
    shape = n_lines, width = blocks[-1].rows.stop, dialect.width
    if width > MAX_COLUMNS or width * n_lines > MAX_CELLS:
        raise InputError(
            f"it has {n_lines:,} rows of up to {width:,} columns; the limits are "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        )
    values, is_text = np.empty(shape, order="F"), np.zeros(shape, bool, "F")
    words = (*MISSING, "NaN", *dialect.missing)
    marks = {spell(word) for word in words for spell in (str, str.upper, str.title)}
    is_blank, is_commented = np.zeros((2, n_lines), bool)

    def parse(block: _Block) -> dict[int, np.ndarray]:
        """Fills the block's rows of the arrays, and returns its columns of text."""
        lines, rows = text[block.characters], block.rows
        frame = _frame(
            lines, dialect, dtype=dict.fromkeys(dialect.spelled, object), na_values=marks
        )
        if len(frame) != rows.stop - rows.start:
            raise InputError("it has a quoted cell that runs over the end of its line")
        columns = {column: cells.to_numpy() for column, cells in frame.items()}
        texts = {c: cells for c, cells in columns.items() if cells.dtype.kind not in "iuf"}
        for column, cells in columns.items():
            if column in texts:
                cells, is_text[rows, column] = numbers_in(cells, dialect.decimal, dialect.missing)
            values[rows, column] = cells
        if (empty := np.flatnonzero(np.isnan(values[rows, 0]) & ~is_text[rows, 0])).size:
            written = np.array(lines.split("\n"), object)[empty]
            is_blank[rows][empty] = [not line.strip() for line in written]
            is_commented[rows][empty] = [is_comment(line) for line in written]
        return texts

    texts = _each(parse, blocks)
    # A table of one column has no other way to write an empty cell, unless it is double-spaced.
    blanks_are_cells = width == 1 and 2 * is_blank.sum() + 1 < n_lines
    skipped = is_commented if blanks_are_cells else is_commented | is_blank
    kept = ~skipped if skipped.any() else slice(None)

    @cache
    def column_text(column: int) -> np.ndarray:
        if column in dialect.spelled and (is_text[:, column] | ~np.isnan(values[:, column])).all():
            parts = [found[column] for found in texts]
        else:  # its spelling was lost in parsing
            options = {"usecols": [column], "dtype": object, "na_filter": False}
            parts = _each(lambda b: _frame(text[b.characters], dialect, **options)[column], blocks)
        return np.concatenate(parts)[kept]

    left_out = (
        [f"{is_commented.sum():,} comment line(s) among the data"] if is_commented.any() else []
    )
    lines = np.arange(first_line, first_line + n_lines, dtype=np.int32)[kept]
    return Table(name, [], lines, values[kept], is_text[kept], column_text, left_out=left_out)


def _each(work: Callable[[_Block], Any], blocks: list[_Block]) -> list[Any]:
    """The result of `work` for each block, from several threads."""
    with ThreadPoolExecutor(min(thread_count(), 8)) as pool:
        return list(pool.map(work, blocks))


def _frame(lines: str, dialect: Dialect, **options: Any) -> pd.DataFrame:
    """Parse lines with pandas. Every line gives a row, which is empty for a comment."""
    if "#" in lines or "%" in lines:
        lines = _MARKED_LINE.sub(lambda line: "" if is_comment(line[0]) else line[0], lines)
    # pandas would take a long first row for one with an index, and say nothing.
    first = lines[: lines.find("\n") + 1 or None]
    if len(split(first, dialect.separator)) > dialect.width:
        raise pd.errors.ParserError("a row is longer than the others")
    heading = dialect.separator.join("x" * dialect.width)
    return pd.read_csv(
        io.BytesIO(f"{heading}\n{lines}\n".encode()),
        sep=r"\s+" if dialect.separator == " " else dialect.separator,
        decimal=dialect.decimal,
        header=0,
        names=range(dialect.width),
        skipinitialspace=True,
        skip_blank_lines=False,
        keep_default_na=False,
        low_memory=False,
        **options,
    )
