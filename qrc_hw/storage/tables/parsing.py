"""Rows of text into cells. pandas parses them, in blocks that run side by side."""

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
from qrc_hw.storage.tables.cells import MISSING, is_number, value_of
from qrc_hw.storage.tables.dialect import GROUPED, Dialect, has_cells, is_comment, split
from qrc_hw.storage.tables.table import MAX_CELLS, MAX_COLUMNS, Table

BLOCK_CHARACTERS = 2**21
_MARKED_LINE = re.compile(r'^[ \t]*"?[#%].*', re.MULTILINE)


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


def numbers_in(
    cells: np.ndarray, decimal: str, missing: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's value, and whether it is text. A word in `missing` is neither."""
    is_text = cells == cells  # all but NaN
    rows = np.flatnonzero(is_text)
    if not any(is_number(str(cell).strip()) for cell in cells[rows[:: len(rows) // 200 + 1]]):
        return np.full(len(cells), np.nan), is_text
    codes, distinct = pd.factorize(cells)
    written = [*(str(cell).strip() for cell in distinct), ""]  # the last is for code -1, NaN
    values = np.array([_value(cell, decimal) for cell in written])
    marks = {*MISSING, *map(str.casefold, missing)}
    is_missing = np.array([cell.casefold() in marks for cell in written])
    return values[codes], (np.isnan(values) & ~is_missing)[codes]


def _value(cell: str, decimal: str) -> float:
    is_readable = is_number(cell) and (decimal in cell or not GROUPED.fullmatch(cell))
    return value_of(cell) if is_readable else np.nan
