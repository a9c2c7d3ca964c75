"""IBM's calibration exports. A pair's cell reads `1_2:0.003;1_0:…` or, from 2026, `2:0.003;0:…`."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from qrc_hw.devices.calibration import (
    ENTANGLERS,
    MAX_QUBITS,
    USUAL_REP_DELAY_US,
    Entangler,
    RawCoupler,
    RawQubit,
    usable_couplers,
    usable_qubits,
)
from qrc_hw.errors import InputError
from qrc_hw.settings.base import SettingsTable
from qrc_hw.storage.tables.cells import MISSING, is_number, plain_name, value_of
from qrc_hw.storage.tables.reading import read_table
from qrc_hw.storage.tables.table import Table

_MOST_BYTES = 10**7
_REQUIRED = {
    "t1_us": ("T1 (us)", "T1 (µs)"),
    "t2_us": ("T2 (us)", "T2 (µs)"),
    "sx_error": ("√x (sx) error", "sx error"),
    "read_up": ("Prob meas1 prep0",),
    "read_down": ("Prob meas0 prep1",),
    "read_ns": ("Readout length (ns)",),
}
_IN_SERVICE = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "0", *MISSING), False
)


def read_ibm_csv(path: Path) -> SettingsTable:
    """The arguments of the `Device` that an export describes."""
    table = _without_empty_rows(read_table(path, limit=_MOST_BYTES))
    indices = _qubit_indices(table)
    gate: Entangler = next((g for g in ENTANGLERS if _find(table, f"{g} error") is not None), "cx")
    errors = _pairs(
        table, _column(table, "CZ error", "ECR error", "CX error", "CNOT error"), indices
    )
    durations = _pairs(table, _column(table, "Gate length (ns)", "Gate time (ns)"), indices)

    columns = {name: _column(table, *headings) for name, headings in _REQUIRED.items()}
    assumed: list[str] = []
    defaults: dict[str, float | None] = {}
    if (column := _find(table, "Single-qubit gate length (ns)")) is not None:
        columns["sx_ns"] = column
    else:
        defaults["sx_ns"] = 32.0 if gate == "cz" else 60.0
        assumed.append(f"no single-qubit gate length is given: {defaults['sx_ns']:g} ns assumed")
    column = _find(table, "MEASURE_2 error")
    if column is not None and not np.isnan(table.numbers([column])).all():
        columns["mid_read_error"] = column
    in_service = [True] * len(indices)
    if (column := _find(table, "Operational")) is not None:
        in_service = _in_service(table, column)
    else:
        assumed.append("no column 'Operational': every qubit is taken to be in service")
    rows = _numbers(table, columns)
    raw: list[RawQubit] = [{"usable": False}] * (max(indices) + 1)
    for index, row, usable in zip(indices, rows, in_service, strict=True):
        raw[index] = defaults | row | {"usable": usable}

    if strays := [pair for pair in errors if max(pair) >= len(raw)]:
        raise InputError(
            f"{path} names a coupler to qubit {max(strays[0])}, which has no row; is it cut short?"
        )
    pairs: list[RawCoupler] = [(a, b, e, durations.get((a, b))) for (a, b), e in errors.items()]
    rzz_errors: dict[tuple[int, ...], float | None] = {}
    column = _find(table, "RZZ error")
    if column is not None and any(":" in cell for cell in table.text(column)):  # it may be empty
        rzz_errors.update(_pairs(table, column, indices).items())
    (qubits, notes), (couplers, more) = usable_qubits(raw), usable_couplers(pairs, rzz_errors)

    # Only Nighthawk has a square lattice, and its shots are sixteen times slower.
    degrees = Counter(end for coupler in couplers for end in (coupler.first, coupler.second))
    rep_delay = 4000.0 if max(degrees.values(), default=0) > 3 else USUAL_REP_DELAY_US
    assumed.append(f"no rep_delay is given: {rep_delay:g} µs assumed")
    name, _, date = Path(path.name.removesuffix(".gz")).stem.partition("_calibrations_")
    return {
        "name": name,
        "qubits": qubits,
        "couplers": couplers,
        "gate": gate,
        "rep_delay_us": rep_delay,
        "calibrated": date.replace("_", ":"),
        "notes": (*notes, *more, *assumed),
    }


def _without_empty_rows(table: Table) -> Table:
    rows = table.filled_rows()
    return replace(
        table,
        lines=table.lines[rows],
        values=table.values[rows],
        is_text=table.is_text[rows],
        text=lambda column: table.text(column)[rows],
    )


def _find(table: Table, *headings: str) -> int | None:
    wanted = set(map(plain_name, headings))
    found = [column for column, name in enumerate(table.names) if plain_name(name) in wanted]
    if len(found) > 1:
        raise InputError(f"{table.name} has more than one column for {headings[0]!r}")
    return found[0] if found else None


def _column(table: Table, *headings: str) -> int:
    if (column := _find(table, *headings)) is None:
        raise InputError(
            f"{table.name} has no column {' or '.join(map(repr, headings))}; it has "
            f"{', '.join(repr(name) for name in table.names[:40] if name) or 'no headings'}"
        )
    return column


def _qubit_indices(table: Table) -> list[int]:
    indices: list[int] = []
    for cell, line in zip(table.text(_column(table, "Qubit")), table.lines, strict=True):
        match = re.fullmatch(r"(?:q|qubit)?[ _]?(\d{1,9})(?:[.,]0+)?", cell.strip(), re.IGNORECASE)
        if not match or int(match[1]) >= MAX_QUBITS or int(match[1]) in indices:
            raise InputError(f"{table.name}, line {line}: {cell[:40]!r} is not a new qubit number")
        indices.append(int(match[1]))
    return indices


def _numbers(table: Table, columns: dict[str, int]) -> list[dict[str, float | None]]:
    values = table.numbers(list(columns.values()))
    for (name, column), cells in zip(columns.items(), values.T, strict=True):
        if np.isnan(cells).all():
            raise InputError(f"{table.name}: {table.describe(column)} has no values")
        highest = 1e9 if name.endswith(("_us", "_ns")) else 1
        if (wrong := (cells < 0) | (cells > highest)).any():
            raise InputError(
                f"{table.name}, line {table.lines[wrong.argmax()]}, "
                f"{table.describe(column)}: {cells[wrong][0]:g} is not between 0 and {highest:g}"
            )
    return [
        {name: None if np.isnan(v) else v for name, v in zip(columns, row, strict=True)}
        for row in values.tolist()
    ]


def _in_service(table: Table, column: int) -> list[bool]:
    cells = [cell.strip() for cell in table.text(column)]
    for cell, line in zip(cells, table.lines, strict=True):
        if cell.casefold() not in _IN_SERVICE:
            raise InputError(f"{table.name}, line {line}: Operational is {cell!r}, not yes or no")
    return [_IN_SERVICE[cell.casefold()] for cell in cells]


def _pairs(table: Table, column: int, indices: list[int]) -> dict[tuple[int, int], float | None]:
    pairs: dict[tuple[int, int], float | None] = {}
    for index, cell, line in zip(indices, table.text(column), table.lines, strict=True):
        for entry in (part.strip() for part in re.split(r";|,(?=\s*\w+\s*:)", cell)):
            if entry.casefold() in MISSING:
                continue
            match = re.fullmatch(r"(?:[a-zA-Z]*(\d{1,9})_)?[qQ]?(\d{1,9})\s*:\s*(.*)", entry)
            if not match or not (is_number(match[3]) or match[3].casefold() in MISSING):
                raise InputError(
                    f"{table.name}, line {line}, {table.describe(column)}: {entry!r} is not of "
                    "the form 1_2:0.003 or 2:0.003"
                )
            value = value_of(match[3]) if is_number(match[3]) else None
            pairs[int(match[1] or index), int(match[2])] = value
    if not pairs:
        raise InputError(f"{table.name}: {table.describe(column)} has no values")
    return pairs
