"""The text formats of the time-series archives, whose header lines start with @.

The UCR/UEA archive has `.ts` and `.arff` files of labelled signals, and the Monash forecasting
archive has `.tsf` files of series.
"""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from qrc_hw.datasets.choices import OF_SAMPLES, Choices
from qrc_hw.datasets.containers import Dataset, Series
from qrc_hw.datasets.labels import as_classes, checked_labels, label_of
from qrc_hw.datasets.readers.cadence import DAYS_PER_MONTH, time_step
from qrc_hw.datasets.readers.grid import OnGrid, Times, on_grid, regular_series
from qrc_hw.datasets.readers.samples import IF_MISSING, checked_samples, unpadded
from qrc_hw.datasets.readers.series_tables import chosen_series
from qrc_hw.datasets.readers.signal_tables import table_signals
from qrc_hw.datasets.readers.times import best_reading, parse_dates
from qrc_hw.errors import InputError
from qrc_hw.storage.files import read_text
from qrc_hw.storage.tables.cells import MISSING, is_number
from qrc_hw.storage.tables.table import MAX_CELLS, Table
from qrc_hw.storage.tables.text import text_table

_Header = list[tuple[str, str]]  # each line's keyword in lower case, and the rest of the line
_Lines = dict[int, str]  # by their numbers in the file
_ATTRIBUTE = re.compile(r"""('[^']*'|"[^"]*"|[^\s{]*)\s*(.*)""")

_DAYS = {  # in each frequency that a .tsf file may name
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


def read_ts(path: Path, choices: Choices) -> Dataset:
    """Read a `.ts` file, which has a signal in each line, with colons after its channels."""
    choices.require_only(path, *OF_SAMPLES)
    entries, lines = _sections(path)
    header = {key: rest.split() for key, rest in entries}
    if "classlabel" not in header and "targetlabel" not in header:
        raise InputError(f"{path} has neither an '@classLabel' nor an '@targetLabel' line")
    labelled = _flag(header, "classlabel") or _flag(header, "targetlabel")
    signals, cells, grids = [], [], list[OnGrid]()
    for number, line in lines.items():
        where = f"{path}, line {number}"
        if labelled:
            line, colon, label = line.rpartition(":")
            if not colon or label.endswith(")"):
                raise InputError(f"{where}: no label after a colon; is it cut short?")
            cells.append(_declared(label, header.get("classlabel", [])[1:], where))
        if _flag(header, "timestamps"):
            grids.append(_stamped_signal(line, where, choices))
            (signal,) = grids[-1].signals
        else:
            signal = _signal_of([channel.split(",") for channel in line.split(":")], where, choices)
        signals.append(signal)
    if _flag(header, "equallength") and not _flag(header, "timestamps"):
        _require_length(path, header.get("serieslength", []), signals, lines)
    data = _dataset(path, signals, cells, lines, choices)
    steps = sorted({grid.time_step for grid in grids})
    notes = [*data.notes, *sorted({note for grid in grids for note in grid.notes})[:3]]
    return replace(data, time_step=" or ".join(steps[:3]) or None, notes=notes)


def read_arff(path: Path, choices: Choices) -> Dataset:
    """Read the signals of an `.arff` file.

    The class is the nominal attribute. In a relational attribute, each row is a channel.
    """
    header, lines = _sections(path)
    attributes = _attributes_of(header)
    if not any(kind.lower().startswith("relational") for _, kind in attributes):
        roles = ("time_column", "label_column", "id_column", "group_column")
        choices.require_only(path, "columns", "layout", *roles, *OF_SAMPLES)
        nominal = [n for n, (_, kind) in enumerate(attributes, 1) if kind.startswith("{")]
        nominal = [n for n in nominal if attributes[n - 1][0] != choices.group_column]
        if len(nominal) == 1 and choices.label_column is None:
            choices = replace(choices, label_column=attributes[nominal[0] - 1][0])
        return table_signals(_arff_table(path, attributes, lines, choices), choices)
    choices.require_only(path, "missing")
    signals, cells = [], []
    for number, line in lines.items():
        channels, _, label = line.rpartition(",")
        rows = channels.strip(" '\"").split("\\n")
        if not channels.rstrip().endswith(("'", '"')):
            raise InputError(
                f"{path}, line {number}: no label after the channels; is it cut short?"
            )
        signals.append(
            _signal_of([row.split(",") for row in rows], f"{path}, line {number}", choices)
        )
        cells.append(label.strip(" '\""))
    return _dataset(path, signals, cells, lines, choices)


def read_arff_table(path: Path, choices: Choices) -> Table:
    """Read an `.arff` file as a table, with its attributes as the headings."""
    header, lines = _sections(path)
    return _arff_table(path, _attributes_of(header), lines, choices)


def _attributes_of(header: _Header) -> list[tuple[str, str]]:
    """The name and the type of each attribute that a header declares."""
    matches = (_ATTRIBUTE.match(rest) for key, rest in header if key == "attribute")
    return [(match[1].strip("'\""), match[2]) for match in matches if match]


def _arff_table(
    path: Path, attributes: list[tuple[str, str]], lines: _Lines, choices: Choices
) -> Table:
    rows = (lines.get(number, "") for number in range(1, max(lines) + 1))
    text = re.sub(r"(^|,)\s*'([^'\n]*)'", r'\1"\2"', "\n".join(rows), flags=re.MULTILINE)
    table = text_table(str(path), text, "no", ",", choices.missing_words)
    if len(table.names) > len(attributes) or table.left_out or next(iter(lines.values()))[0] == "{":
        raise InputError(
            f"{path}: its rows do not fit its {len(attributes)} attributes, or are sparse"
        )
    return replace(table, names=[name for name, _ in attributes][: len(table.names)])


def _sections(path: Path) -> tuple[_Header, _Lines]:
    """A file's header, down to the line @data, and the lines below that."""
    header: _Header = []
    lines: _Lines = {}
    text = read_text(path).replace("−", "-")
    if text.count(",") + text.count("\n") > MAX_CELLS:
        raise InputError(f"{path} holds more than {MAX_CELLS:,} numbers")
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if header and header[-1][0] == "data":
            if line and not re.match(r"%|#(\s|$)|#[^,]*$", line):
                lines[number] = line
        elif line.startswith("@"):
            key, rest, *_ = [*line[1:].split(maxsplit=1), "", ""]
            header.append((key.lower(), rest))
    if not lines:
        raise InputError(f"{path} has no signals after an '@data' line")
    return header, lines


def _flag(header: dict[str, list[str]], key: str) -> bool:
    return [word.lower() for word in header.get(key, [])[:1]] == ["true"]


def _signal_of(channels: list[list[str]], where: str, choices: Choices) -> np.ndarray:
    """The cells of each channel as a signal (n_steps, n_channels), with NaN where missing."""
    if len({len(channel) for channel in channels}) > 1:
        raise InputError(f"{where}: the channels differ in length")
    try:
        return np.array(channels, dtype=float).T
    except ValueError:
        cells = np.char.strip(np.array(channels))
    missing = np.isin(np.char.lower(cells), [*MISSING, *map(str.lower, choices.missing_words)])
    for cell in cells[~missing].tolist():
        if not is_number(cell):
            raise InputError(
                f"{where}: {cell[:40]!r} is not a number{IF_MISSING.format(cell[:40])}"
            )
    return np.where(missing, "nan", cells).astype(float).T


def _stamped_signal(line: str, where: str, choices: Choices) -> OnGrid:
    """The signal in a line of (time,value) pairs."""
    channels = [
        [pair.rpartition(",") for pair in re.split(r"\)\s*,\s*\(", channel.strip(" ()"))]
        for channel in re.split(r"\)\s*:\s*\(", line)
    ]
    stamps = [stamp.strip() for stamp, _, _ in channels[0]]
    if any([stamp.strip() for stamp, _, _ in channel] != stamps for channel in channels):
        raise InputError(f"{where}: the channels have different time stamps")
    values = _signal_of(
        [[value for _, _, value in channel] for channel in channels], where, choices
    )
    are_dates = not all(map(is_number, stamps))
    try:
        times = (
            best_reading(parse_dates(np.array(stamps, object), None))
            if are_dates
            else Times(np.array(stamps, float))
        )
    except ValueError as error:
        raise InputError(
            f"{where}: its time stamps are neither numbers nor dates: {error}"
        ) from error
    # A code must be gone before a mean is taken. All signals together show whether others remain.
    if choices.repeated_times == "mean":
        values, _ = checked_samples(values, choices, lambda n, _: f"{where}, sample {n + 1:,}")
    times = replace(times, place=lambda n: f"sample {n + 1:,} ({stamps[n]})")
    return on_grid(where, values, times, choices)


def _declared(label: str, classes: list[str], where: str) -> str:
    """A label as the header spells it. Raises InputError if the header lacks it."""
    known = [label_of(name) for name in classes]
    label = label_of(label)
    if label in known or not known:
        return label
    (label,) = as_classes(np.array([label]), np.array(known)).tolist()
    alike = [name for name in known if name.casefold() == label.casefold()]
    if len(alike) != 1:
        raise InputError(f"{where}: the label {label!r} is not among {', '.join(classes)}")
    return alike[0]


def _require_length(
    path: Path, stated: list[str], signals: list[np.ndarray], lines: _Lines
) -> None:
    length = int(stated[0]) if stated and stated[0].isdecimal() else len(signals[0])
    for signal, number in zip(signals, lines, strict=True):
        if len(signal) != length:
            raise InputError(
                f"{path}, line {number}: {len(signal)} samples, but the header says that every "
                f"signal has {length}"
            )


def _dataset(
    path: Path, signals: list[np.ndarray], cells: list[str], lines: _Lines, choices: Choices
) -> Dataset:
    """The signals of a file's lines, checked, with the labels in `cells`."""
    numbers = list(lines)

    def place(index: int) -> str:
        return f"{path}, line {numbers[index]}"

    for index, signal in enumerate(signals):
        if signal.shape[1] != signals[0].shape[1]:
            raise InputError(
                f"{place(index)}: {signal.shape[1]} channels, not {signals[0].shape[1]}"
            )
    starts = np.cumsum([0, *map(len, signals)])

    def place_of_sample(row: int, _channel: int) -> str:
        index = int(np.searchsorted(starts, row, "right")) - 1
        return f"{place(index)}, sample {row - starts[index] + 1:,}"

    values, notes = checked_samples(np.concatenate(signals), choices, place_of_sample)
    labels = checked_labels(cells, place) if cells else None
    return Dataset(
        unpadded(np.split(values, starts[1:-1]), place),
        labels,
        "a signal in each line",
        notes=notes,
    )


def read_tsf(path: Path, choices: Choices) -> list[Series]:
    """Read the chosen series of a `.tsf` file, which has one in each line.

    Each is named by its first attribute of text, or else by its number.
    """
    choices.require_only(path, "missing", "series")
    header, lines = _sections(path)
    kinds = [kind.lower() for _, kind in _attributes_of(header)]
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
        values = _signal_of([cells[-1].split(",")], where, choices)
        values, notes = checked_samples(values, choices, lambda n, _: f"{where}, sample {n + 1:,}")
        name = f"{path.name}, {names[index]}" if len(rows) > 1 else path.name
        read = f"the series {names[index]!r}"
        return regular_series(name, read, values, step=step, left_out=left_out, notes=notes)

    return [series(index) for index in chosen]
