"""Excel workbooks, each sheet as the text that Excel would export."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from qrc_hw.errors import InputError
from qrc_hw.storage.files import read_bytes, require_unpacked_size, suffix_of
from qrc_hw.storage.tables.cells import is_number
from qrc_hw.storage.tables.table import MAX_CELLS

EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls")
Rows = Iterable[Iterable[Any]]


def sheet_text(path: Path, wanted: str | None) -> tuple[str, list[str]]:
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


def _sheets(path: Path, data: bytes) -> Iterator[tuple[str, Rows]]:
    """The name and the rows of each sheet of an .xlsx file."""
    import openpyxl

    members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    require_unpacked_size(path, sum(member.file_size for member in members))
    for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True):
        sheet.reset_dimensions()  # the stated size may be far off
        yield sheet.title, sheet.iter_rows(values_only=True)


def _old_sheets(data: bytes) -> Iterator[tuple[str, Rows]]:
    """The name and the rows of each sheet of an .xls file."""
    import pandas as pd

    book = pd.read_excel(
        io.BytesIO(data), None, header=None, dtype=object, na_filter=False, engine="xlrd"
    )
    for name, frame in book.items():
        yield name, frame.itertuples(index=False)


def _as_text(path: Path, rows: Rows) -> tuple[str, int]:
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
