"""The `.tsf` files of the Monash forecasting archive, which have a series in each line."""

import re
from pathlib import Path

from qrc_hw.datasets.cadence import DAYS_PER_MONTH, time_step
from qrc_hw.datasets.choices import Choices
from qrc_hw.datasets.missing import checked_samples
from qrc_hw.datasets.series import Series, regular_series
from qrc_hw.datasets.several import chosen_series
from qrc_hw.datasets.ucr import attributes_of, sections, signal_of
from qrc_hw.errors import InputError

_DAYS = {
    "second": 1 / 86_400,
    "minute": 1 / 1440,
    "half_hour": 1 / 48,
    "hour": 1 / 24,
    "daily": 1.0,
    "week": 7.0,
    "month": DAYS_PER_MONTH,
    "quarter": 3 * DAYS_PER_MONTH,
    "year": 12 * DAYS_PER_MONTH,
}
_FREQUENCY = re.compile(rf"(?:([1-9]\d*)_)?({'|'.join(_DAYS)})(s|ly)?")  # as in 10_minutes


def read_tsf(path: Path, choices: Choices) -> list[Series]:
    """Read the chosen series of a `.tsf` file, which has one in each line.

    Each is named by its first attribute of text, or else by its number.
    """
    choices.require_only(path, "missing", "series")
    header, lines = sections(path)
    kinds = [kind.lower() for _, kind in attributes_of(header)]
    rows = [(number, line.split(":")) for number, line in lines.items()]
    for number, cells in rows:
        if len(cells) != len(kinds) + 1:
            raise InputError(
                f"{path}, line {number}: a .tsf file needs its {len(kinds)} attribute(s) and then "
                "the samples, parted by colons"
            )
    names = [
        cells[kinds.index("string")].strip() if "string" in kinds else str(index)
        for index, (_, cells) in enumerate(rows, 1)
    ]
    frequency, step = dict(header).get("frequency", "").lower(), None
    if match := _FREQUENCY.fullmatch(frequency):
        cadence = int(match[1] or 1) * _DAYS[match[2]]
        step = cadence, time_step(cadence, in_days=True)
    chosen = chosen_series(f"{path} holds", names, choices)
    left_out = [f"{len(rows) - len(chosen):,} other series"] if len(chosen) < len(rows) else []
    left_out += [f"the unknown frequency {frequency!r}"] if frequency and not step else []

    def series(index: int) -> Series:
        number, cells = rows[index]
        where = f"{path}, line {number}"
        values = signal_of([cells[-1].split(",")], where, choices)
        values, notes = checked_samples(values, choices, lambda n, _: f"{where}, sample {n + 1:,}")
        name = f"{path.name}, {names[index]}" if len(rows) > 1 else path.name
        read = f"the series {names[index]!r}"
        return regular_series(name, read, values, step=step, left_out=left_out, notes=notes)

    return [series(index) for index in chosen]
