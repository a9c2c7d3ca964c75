"""The one way from a file to a table."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from qrc_hw.errors import InputError
from qrc_hw.storage.files import MAX_FILE_BYTES, read_text, suffix_of
from qrc_hw.storage.tables.excel import EXCEL_SUFFIXES, sheet_text
from qrc_hw.storage.tables.frames import PARQUET_SUFFIXES, parquet_table
from qrc_hw.storage.tables.labview import labview_table
from qrc_hw.storage.tables.table import Table
from qrc_hw.storage.tables.text import text_table


def read_table(
    path: Path,
    header: str | None = None,
    sheet: str | None = None,
    limit: int = MAX_FILE_BYTES,
    missing: Sequence[str] = (),
) -> Table:
    """Read a table from text, a LabVIEW file, an Excel workbook or Parquet.

    Args:
        header, sheet: as `Choices` has them.
        missing: further words that mark a missing cell.
    """
    suffix = suffix_of(path)
    if suffix in EXCEL_SUFFIXES:
        text, other_sheets = sheet_text(path, sheet)
        table = text_table(str(path), text, header, "\t", missing)
        return replace(table, left_out=[*other_sheets, *table.left_out])
    if sheet is not None:
        raise InputError(f"`Choices.sheet` applies to Excel workbooks, and {path} is not one")
    text = "" if suffix in PARQUET_SUFFIXES else read_text(path, limit)
    if suffix not in PARQUET_SUFFIXES and not text.startswith("LabVIEW Measurement"):
        return text_table(str(path), text, header, missing=missing)
    if header is not None:
        raise InputError(
            f"`Choices.header` does not apply to {path}, which names its columns; leave it out"
        )
    return labview_table(str(path), text, missing) if text else parquet_table(path, missing)
