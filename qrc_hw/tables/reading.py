"""The one way from a file to a table."""

from dataclasses import replace
from pathlib import Path

from qrc_hw.errors import InputError
from qrc_hw.files import MAX_FILE_BYTES, read_text, suffix_of
from qrc_hw.tables.excel import EXCEL_SUFFIXES, sheet_text
from qrc_hw.tables.table import Table
from qrc_hw.tables.text import text_table


def read_table(
    path: Path, header: str | None = None, sheet: str | None = None, limit: int = MAX_FILE_BYTES
) -> Table:
    """From text or a workbook. `header` and `sheet` are the options of those names."""
    if suffix_of(path) in EXCEL_SUFFIXES:
        text, other_sheets = sheet_text(path, sheet)
        table = text_table(str(path), text, header, "\t")
        return replace(table, left_out=[*other_sheets, *table.left_out])
    if sheet is not None:
        raise InputError(f"--sheet applies to Excel workbooks, and {path} is not one")
    return text_table(str(path), read_text(path, limit), header)
