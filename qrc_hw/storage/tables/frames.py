"""Tables from columns that have types of their own: arrays, data frames and Parquet files."""

import io
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qrc_hw.errors import InputError
from qrc_hw.storage.files import read_bytes, require_unpacked_size
from qrc_hw.storage.tables.parsing import numbers_in
from qrc_hw.storage.tables.table import MAX_CELLS, MAX_COLUMNS, Table

PARQUET_SUFFIXES = (".parquet", ".pq")


def typed_table(
    name: str, names: Sequence[str], columns: Sequence[Any], missing: Sequence[str] = ()
) -> Table:
    """A table of arrays or pandas columns. `missing` are words that mark a missing cell."""
    values = np.full((len(columns[0]), len(columns)), np.nan, order="F")
    is_text = np.zeros(values.shape, bool, "F")
    text = cache(lambda index: _as_text(columns[index]))
    for index, column in enumerate(columns):
        if column.dtype.kind in "biuf":
            values[:, index] = pd.Series(column, copy=False).to_numpy(float, na_value=np.nan)
        elif column.dtype.kind in "Mm":
            is_text[:, index] = pd.notna(column)
        elif column.dtype.kind in "USO":
            cells = np.where(text(index) == "", np.nan, text(index))
            values[:, index], is_text[:, index] = numbers_in(cells, ".", missing)
        else:
            raise InputError(f"{name} must hold real numbers, text or dates, not {column.dtype}")
    lines = np.arange(1, len(values) + 1)
    return Table(name, list(names), lines, values, is_text, text, row_word="row")


def parquet_table(path: Path, missing: Sequence[str]) -> Table:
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


def index_columns(index: pd.Index) -> list[tuple[Any, pd.Index]]:
    """The name and the cells of each level of a pandas index."""
    return [(name, index.get_level_values(level)) for level, name in enumerate(index.names)]


def _as_text(column: Any) -> np.ndarray:
    """The cells as a CSV file would have them, with "" for a missing one."""
    cells = pd.Index(column.astype(str) if column.dtype.kind == "S" else column)
    if isinstance(cells, pd.PeriodIndex):
        cells = cells.to_timestamp()
    if isinstance(cells, pd.DatetimeIndex):
        is_zoned = cells.tz is not None and not cells.is_normalized  # midnights stand for days
        moments = cells.tz_convert(None) if is_zoned else cells.tz_localize(None)
        written = np.datetime_as_string(moments.to_numpy(), "auto", "UTC" if is_zoned else "naive")
        return np.where(cells.isna(), "", written).astype(object)
    codes, distinct = pd.factorize(cells)
    spelled = list(map(str, distinct.to_numpy() if cells.dtype.kind == "f" else distinct))
    if cells.dtype.kind == "f":
        spelled = [cell.removesuffix(".0") for cell in spelled]
    return np.array([*spelled, ""], object)[codes]
