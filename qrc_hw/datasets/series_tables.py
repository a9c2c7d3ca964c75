"""Tables that hold one series: logs, scope captures and light curves."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from qrc_hw.datasets.choices import Choices, is_none
from qrc_hw.datasets.grid import on_grid
from qrc_hw.datasets.quality import flagged_rows, written_flags
from qrc_hw.datasets.roles import Columns, is_monotonic
from qrc_hw.datasets.series import Series, regular_series
from qrc_hw.datasets.times import read_times
from qrc_hw.errors import InputError
from qrc_hw.tables.cells import is_number, plain_name, value_of
from qrc_hw.tables.table import Table

_BRIGHTNESS = ("flux", "pdcsap flux", "sap flux", "mag", "magnitude")


def table_series(table: Table, choices: Choices) -> Series:
    """Raises InputError, naming the option that decides, if several columns could be the signal."""
    name, columns = Path(table.name).name, Columns(table, choices)
    if columns.is_tektronix and len(table.values) < (stated := table.values[0, 1:2].sum()):
        raise InputError(f"{table.name} is cut short: {len(table.values):,} of {stated:,.0f} rows")
    time = columns.take_named_time()
    if len(table.values) == 1 and not (time or columns.chosen):
        return regular_series(
            name, "its one row", table.numbers(columns.free).T, left_out=table.left_out
        )
    if choices.layout in ("rows", "long"):
        raise InputError(f"--layout {choices.layout} would make {table.name} several series")
    indices = columns.take_indices() + columns.take_identifiers()
    if not time and not is_none(choices.time_column):
        # Beside an index, a rising column is the time only if a signal is left over.
        time = (
            columns.take_rising_time()
            or [c for c in columns.of_kind("word") if _has_years(table.text(c))][:1]
            or [c for c in indices if is_monotonic(table.values[:, c])][:1]
        )
    times = read_times(table, time, choices.date_order) if time else None
    if times and not columns.chosen and len(columns.of_kind("number")) > 1:
        on_grid(name, table.values[:, :1], times.values)  # if irregular, no choice of column helps

    chosen = columns.chosen or [
        _signal_column(columns, [c for c in indices if time and c > time[0]])
    ]
    values, read, used = table.numbers(chosen), table.describe(*chosen), chosen
    left_out: list[str] = []
    if times:
        read, used = f"{read}, against {table.describe(*times.columns)}", chosen + times.columns
    headings = [plain_name(heading) for heading in table.names]
    flags = [c for c, heading in enumerate(headings) if heading in ("quality", "sap quality")]
    if flags and any("flux" in headings[column] for column in chosen):
        if np.isinf(table.numbers(flags)).any():
            raise InputError(f"{table.name}: a quality flag is infinite")
        by_name = {headings[column]: written_flags(table.text(column)) for column in flags}
        flagged, left_out = flagged_rows(by_name, times.values if times else np.zeros(1))
        values[flagged], used = np.nan, used + flags
    left_out = [*columns.left_out(used), *left_out]
    when = times.values * _increment(table) if times else None
    series = regular_series(name, read, values, when, bool(times and times.are_dates), left_out)
    return replace(series, channels=table.headings_of(chosen))


def _has_years(cells: np.ndarray) -> bool:
    """Dates in an unknown spelling must be refused: to leave them out would close their gaps."""
    some = cells[:20]
    return len(set(some)) == len(some) and all(re.search(r"(19|20)\d\d", cell) for cell in some)


def _signal_column(columns: Columns, counts: list[int]) -> int:
    """`counts` looked like row numbers, but are the signal if nothing else is."""
    table, numbers = columns.table, columns.of_kind("number")
    found = (
        [column for column in numbers if not columns.roles[column]]
        or columns.headed("label")
        or counts
    )
    for brightness in _BRIGHTNESS:
        if named := [column for column in found if plain_name(table.names[column]) == brightness]:
            found = named
    if not found:
        raise InputError(
            f"{table.name} has only times, indices or text; name the signal with --column"
        )
    if len(found) > 1:
        raise InputError(
            f"{table.name}: the signal could be {table.describe(*found)}; choose with --column"
        )
    return found[0]


def _increment(table: Table) -> float:
    """Some Rigol scopes count samples, and give their interval under the heading Increment."""
    increment = table.units.get("increment", "")
    return value_of(increment) if is_number(increment) else 1.0
