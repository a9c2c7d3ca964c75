"""LabVIEW's measurement files, which have settings above each segment of their rows."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from qrc_hw.errors import InputError
from qrc_hw.storage.tables.cells import is_number, value_of
from qrc_hw.storage.tables.table import Table
from qrc_hw.storage.tables.text import text_table

_TIME = "X_Value"
_HEADER = re.compile(r"^(LabVIEW Measurement|Channels[\t,])(?s:.*?)(^X_Value.*|\Z)", re.MULTILINE)


def labview_table(name: str, text: str, missing: Sequence[str]) -> Table:
    """Read a LabVIEW measurement file, which has settings above each segment of its rows.

    The first column has the times, also where the file gives only their start and step.
    """
    headers = list(_HEADER.finditer(text))
    separator = "," if re.search(r"^Separator\WComma", headers[0][0], re.MULTILINE) else "\t"
    settings = [_settings(header[0], separator) for header in headers]
    if not all(_TIME in each for each in settings):
        raise InputError(
            f"{name} is not a whole LabVIEW file: a line of {_TIME} headings is missing"
        )
    names = [_TIME, *settings[0][_TIME]]
    if any(each[_TIME] != settings[0][_TIME] for each in settings):
        raise InputError(f"{name}: its segments have different channels; save each by itself")
    rows = _HEADER.sub(lambda header: "\n" * header[0].count("\n"), text)  # to keep the count
    rows = rows.replace(",", ".") if separator == "\t" else rows
    table = text_table(name, rows, "no", separator, missing)
    names = (names + [""] * len(table.names))[: len(table.names)]
    if len(table.values) < (stated := max(_numbers(settings[0], "Samples"), default=0)):
        raise InputError(f"{name} is cut short: {len(table.values):,} of {stated:,.0f} rows")

    times = table.values[:, [column for column, heading in enumerate(names) if heading == _TIME]]
    steps_differ = any(len(set(_numbers(each, "Delta_X"))) > 1 for each in settings)
    if steps_differ or (np.fmax.reduce(times, 1) > np.fmin.reduce(times, 1)).any():
        raise InputError(f"{name}: its channels have different times; save each by itself")
    if not table.is_filled(0).any():
        segments = np.split(table.values[:, 0], table.lines.searchsorted(_last_lines(headers))[1:])
        for own, segment in zip(settings, segments, strict=True):
            start, step = _numbers(own, "X0") or [0], _numbers(own, "Delta_X") or [1]
            segment[:] = start[0] + step[0] * np.arange(len(segment))
    return replace(table, names=["time" if heading == _TIME else heading for heading in names])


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
