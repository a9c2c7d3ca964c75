"""From a file to a table: text, Parquet, Excel workbooks and LabVIEW's measurement files."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qrc_hw.errors import InputError
from qrc_hw.storage.files import (
    MAX_FILE_BYTES,
    read_bytes,
    read_text,
    require_unpacked_size,
    suffix_of,
)
from qrc_hw.storage.tables.cells import is_number, value_of
from qrc_hw.storage.tables.table import MAX_CELLS, MAX_COLUMNS, Table, index_columns, typed_table
from qrc_hw.storage.tables.text import text_table

PARQUET_SUFFIXES = (".parquet", ".pq")
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls")
_Rows = Iterable[Iterable[Any]]

_LABVIEW_TIME = "X_Value"
_LABVIEW_HEADER = re.compile(
    r"^(LabVIEW Measurement|Channels[\t,])(?s:.*?)(^X_Value.*|\Z)", re.MULTILINE
)


def read_table(
    path: Path,
    header: str | None = None,
    sheet: str | None = None,
    limit: int = MAX_FILE_BYTES,
    missing: Sequence[str] = (),
) -> Table:
    """Read a table from text, a LabVIEW file, an Excel workbook or Parquet.

    Args:
        header: "yes" or "no" where the user has said whether the first row is headings.
        sheet: a workbook's sheet, by its name or its number from 1.
        limit: the most bytes that a text file may have.
        missing: further words that mark a missing cell.
    """
    suffix = suffix_of(path)
    if suffix in EXCEL_SUFFIXES:
        text, other_sheets = _sheet_text(path, sheet)
        table = text_table(str(path), text, header, "\t", missing)
        return replace(table, left_out=[*other_sheets, *table.left_out])
    if sheet is not None:
        raise InputError(f"`Choices.sheet` applies to Excel workbooks, and {path} is not one")
    if suffix in PARQUET_SUFFIXES:
        _refuse_header(path, header)
        return _parquet_table(path, missing)
    text = read_text(path, limit)
    if text.startswith("LabVIEW Measurement"):
        _refuse_header(path, header)
        return _labview_table(str(path), text, missing)
    return text_table(str(path), text, header, missing=missing)


def _refuse_header(path: Path, header: str | None) -> None:
    if header is not None:
        raise InputError(
            f"`Choices.header` does not apply to {path}, which names its columns; leave it out"
        )


def _parquet_table(path: Path, missing: Sequence[str]) -> Table:
    """Read a Parquet file. An index that pandas has stored comes first, as in a CSV file."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    source = io.BytesIO(read_bytes(path))
    try:
        stated = pq.read_metadata(source)
        n_rows, width = stated.num_rows, stated.num_columns
        if not 0 < n_rows * width <= MAX_CELLS or width > MAX_COLUMNS:
            raise InputError(
                f"{path} has {n_rows:,} rows of {width:,} columns; the limits are "
                f"{MAX_COLUMNS:,} columns and 1 to {MAX_CELLS:,} cells"
            )
        groups = map(stated.row_group, range(stated.num_row_groups))
        require_unpacked_size(path, sum(group.total_byte_size for group in groups))
        schema = stated.schema.to_arrow_schema()
        if nested := [field.name for field in schema if pa.types.is_nested(field.type)]:
            raise InputError(
                f"{path}: the column {nested[0]!r} has lists or records in its cells; save one "
                "number in each cell, as pandas' explode gives them"
            )
        # Text stays in its dictionary, since a long word in every row would fill the memory.
        frame = pq.ParquetFile(source, read_dictionary=schema.names).read().to_pandas()
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is not a whole Parquet file: {error}") from error
    is_default = isinstance(frame.index, pd.RangeIndex) and frame.index.name is None
    named = [*([] if is_default else index_columns(frame.index)), *frame.items()]
    names = ["" if name is None else str(name).strip() for name, _ in named]
    # True and False are words in a CSV file, and so can be labels but not samples.
    columns = [cells.astype(object) if cells.dtype.kind == "b" else cells for _, cells in named]
    return typed_table(str(path), names, columns, missing)


def _sheet_text(path: Path, wanted: str | None) -> tuple[str, list[str]]:
    """One sheet of a workbook as tab-separated text, and remarks on the other sheets.

    Args:
        wanted: its name, or its number counted from 1. By default, the only sheet of numbers.
    """
    data, names, texts = read_bytes(path), [], {}
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            sheets = _old_sheets(data) if suffix_of(path) == ".xls" else _sheets(path, data)
            for number, (name, rows) in enumerate(sheets, 1):
                names.append(name)
                if wanted is None or wanted.casefold() in (name.casefold(), str(number)):
                    texts[name] = _as_text(path, rows)
    except InputError:
        raise
    except Exception as error:  # the parsers of XML and of the old format have many of their own
        raise InputError(f"{path} is not a whole Excel workbook: {error}") from error
    found = [name for name, (_, n_rows) in texts.items() if n_rows > 1] or list(texts)
    if len(found) != 1:
        raise InputError(
            f"{path} has the sheets {', '.join(map(repr, names))}; choose with `Choices.sheet`"
        )
    return texts[found[0]][0], [f"the sheet {name!r}" for name in names if name != found[0]]


def _sheets(path: Path, data: bytes) -> Iterator[tuple[str, _Rows]]:
    """The name and the rows of each sheet of an .xlsx file."""
    import openpyxl

    members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    require_unpacked_size(path, sum(member.file_size for member in members))
    for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True):
        sheet.reset_dimensions()  # the stated size may be far off
        yield sheet.title, sheet.iter_rows(values_only=True)


def _old_sheets(data: bytes) -> Iterator[tuple[str, _Rows]]:
    """The name and the rows of each sheet of an .xls file."""
    book = pd.read_excel(
        io.BytesIO(data), None, header=None, dtype=object, na_filter=False, engine="xlrd"
    )
    for name, frame in book.items():
        yield name, frame.itertuples(index=False)


def _as_text(path: Path, rows: _Rows) -> tuple[str, int]:
    """A sheet as tab-separated text, and how many of its rows hold a number."""
    table, width = [], 0
    for row in rows:
        table.append(["" if cell is None else " ".join(str(cell).split()) for cell in row])
        width = max(width, len(table[-1]))
        if width * len(table) > MAX_CELLS:
            raise InputError(f"{path} has a sheet of more than {MAX_CELLS:,} cells")
    writer = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n")
    writer.writerows(cells + [""] * (width - len(cells)) for cells in table)
    return text.getvalue(), sum(any(map(is_number, cells)) for cells in table)


def _labview_table(name: str, text: str, missing: Sequence[str]) -> Table:
    """Read a LabVIEW measurement file, which has settings above each segment of its rows.

    The first column has the times, also where the file gives only their start and step.
    """
    headers = list(_LABVIEW_HEADER.finditer(text))
    separator = "," if re.search(r"^Separator\WComma", headers[0][0], re.MULTILINE) else "\t"
    settings = [_settings(header[0], separator) for header in headers]
    if not all(_LABVIEW_TIME in each for each in settings):
        raise InputError(
            f"{name} is not a whole LabVIEW file: a line of {_LABVIEW_TIME} headings is missing"
        )
    names = [_LABVIEW_TIME, *settings[0][_LABVIEW_TIME]]
    if any(each[_LABVIEW_TIME] != settings[0][_LABVIEW_TIME] for each in settings):
        raise InputError(f"{name}: its segments have different channels; save each by itself")
    # Empty lines take the headers' place, so that the rows keep their line numbers.
    rows = _LABVIEW_HEADER.sub(lambda header: "\n" * header[0].count("\n"), text)
    rows = rows.replace(",", ".") if separator == "\t" else rows
    table = text_table(name, rows, "no", separator, missing)
    names = (names + [""] * len(table.names))[: len(table.names)]
    if len(table.values) < (stated := max(_numbers(settings[0], "Samples"), default=0)):
        raise InputError(f"{name} is cut short: {len(table.values):,} of {stated:,.0f} rows")

    time_columns = [column for column, heading in enumerate(names) if heading == _LABVIEW_TIME]
    times = table.values[:, time_columns]
    steps_differ = any(len(set(_numbers(each, "Delta_X"))) > 1 for each in settings)
    if steps_differ or (np.fmax.reduce(times, 1) > np.fmin.reduce(times, 1)).any():
        raise InputError(f"{name}: its channels have different times; save each by itself")
    if not table.is_filled(0).any():
        segments = np.split(table.values[:, 0], table.lines.searchsorted(_last_lines(headers))[1:])
        for own, segment in zip(settings, segments, strict=True):
            start, step = _numbers(own, "X0") or [0], _numbers(own, "Delta_X") or [1]
            segment[:] = start[0] + step[0] * np.arange(len(segment))
    return replace(
        table, names=["time" if heading == _LABVIEW_TIME else heading for heading in names]
    )


def _last_lines(headers: list[re.Match[str]]) -> np.ndarray:
    """The number of the line on which each header ends."""
    ends = pairwise([0, *(header.end() for header in headers)])
    return 1 + np.cumsum([headers[0].string.count("\n", start, end) for start, end in ends])


def _settings(header: str, separator: str) -> dict[str, list[str]]:
    """The cells of each line of a LabVIEW header, by the word that the line starts with."""
    rows = ([cell.strip() for cell in line.split(separator)] for line in header.split("\n"))
    return {key: cells for key, *cells in rows}


def _numbers(settings: dict[str, list[str]], key: str) -> list[float]:
    """A LabVIEW setting's value for each channel."""
    return [value_of(cell) for cell in settings.get(key, []) if is_number(cell)]
