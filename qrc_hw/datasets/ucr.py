"""The UCR/UEA archive's `.ts` and `.arff` files, whose header lines start with @."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from qrc_hw.datasets.choices import Choices
from qrc_hw.datasets.dataset import Dataset, unpadded
from qrc_hw.datasets.grid import on_grid, time_step
from qrc_hw.datasets.labels import as_classes, checked_labels, label_of
from qrc_hw.datasets.signal_tables import table_signals
from qrc_hw.datasets.times import best_reading, parse_dates
from qrc_hw.errors import InputError
from qrc_hw.files import read_text
from qrc_hw.tables.cells import MISSING, is_number
from qrc_hw.tables.table import MAX_CELLS, Table
from qrc_hw.tables.text import text_table

Header = list[tuple[str, str]]  # each line's keyword in lower case, and the rest of the line
Lines = dict[int, str]  # by their numbers in the file
_ATTRIBUTE = re.compile(r"""('[^']*'|"[^"]*"|[^\s{]*)\s*(.*)""")


def read_ts(path: Path, choices: Choices) -> Dataset:
    choices.require_only(path)
    entries, lines = _sections(path)
    header = {key: rest.split() for key, rest in entries}
    if "classlabel" not in header and "targetlabel" not in header:
        raise InputError(f"{path} has neither an '@classLabel' nor an '@targetLabel' line")
    labelled = _flag(header, "classlabel") or _flag(header, "targetlabel")
    signals, cells, steps = [], [], set[str]()
    for number, line in lines.items():
        where = f"{path}, line {number}"
        if labelled:
            line, colon, label = line.rpartition(":")
            if not colon or label.endswith(")"):
                raise InputError(f"{where}: no label after a colon; is it cut short?")
            cells.append(_declared(label, header.get("classlabel", [])[1:], where))
        if _flag(header, "timestamps"):
            signal, step = _stamped_signal(line, where)
            steps.add(step)
        else:
            signal = _signal([channel.split(",") for channel in line.split(":")], where)
        signals.append(signal)
    if _flag(header, "equallength") and not _flag(header, "timestamps"):
        _require_length(path, header.get("serieslength", []), signals, lines)
    data = _dataset(path, signals, cells, lines, "a signal in each line")
    return replace(data, time_step=" or ".join(sorted(steps)[:3]) or None)


def read_arff(path: Path, choices: Choices) -> Dataset:
    """The class is the nominal attribute. In a relational one, each row is a channel."""
    header, lines = _sections(path)
    attributes = _attributes(header)
    if not any(kind.lower().startswith("relational") for _, kind in attributes):
        roles = ("time_column", "label_column", "id_column", "group_column")
        choices.require_only(path, "columns", "layout", *roles)
        nominal = [n for n, (_, kind) in enumerate(attributes, 1) if kind.startswith("{")]
        nominal = [n for n in nominal if attributes[n - 1][0] != choices.group_column]
        if len(nominal) == 1 and choices.label_column is None:
            choices = replace(choices, label_column=attributes[nominal[0] - 1][0])
        return table_signals(_arff_table(path, attributes, lines), choices)
    choices.require_only(path)
    signals, cells = [], []
    for number, line in lines.items():
        channels, _, label = line.rpartition(",")
        rows = channels.strip(" '\"").split("\\n")
        if not channels.rstrip().endswith(("'", '"')):
            raise InputError(
                f"{path}, line {number}: no label after the channels; is it cut short?"
            )
        signals.append(_signal([row.split(",") for row in rows], f"{path}, line {number}"))
        cells.append(label.strip(" '\""))
    return _dataset(path, signals, cells, lines, "a signal in each line")


def read_arff_table(path: Path) -> Table:
    """With the attributes as its headings."""
    header, lines = _sections(path)
    return _arff_table(path, _attributes(header), lines)


def _attributes(header: Header) -> list[tuple[str, str]]:
    """Each one's name and type."""
    matches = (_ATTRIBUTE.match(rest) for key, rest in header if key == "attribute")
    return [(match[1].strip("'\""), match[2]) for match in matches if match]


def _arff_table(path: Path, attributes: list[tuple[str, str]], lines: Lines) -> Table:
    rows = (lines.get(number, "") for number in range(1, max(lines) + 1))
    text = re.sub(r"(^|,)\s*'([^'\n]*)'", r'\1"\2"', "\n".join(rows), flags=re.MULTILINE)
    table = text_table(str(path), text, "no", ",")
    if len(table.names) > len(attributes) or table.left_out or next(iter(lines.values()))[0] == "{":
        raise InputError(
            f"{path}: its rows do not fit its {len(attributes)} attributes, or are sparse"
        )
    return replace(table, names=[name for name, _ in attributes][: len(table.names)])


def _sections(path: Path) -> tuple[Header, Lines]:
    header: Header = []
    lines: Lines = {}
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


def _signal(channels: list[list[str]], where: str) -> np.ndarray:
    """(n_steps, n_channels), with NaN for what is missing."""
    if len({len(channel) for channel in channels}) > 1:
        raise InputError(f"{where}: the channels differ in length")
    try:
        return np.array(channels, dtype=float).T
    except ValueError:
        cells = np.char.strip(np.array(channels))
    missing = np.isin(np.char.lower(cells), MISSING)
    for cell in cells[~missing].tolist():
        if not is_number(cell):
            raise InputError(f"{where}: {cell[:40]!r} is not a number")
    return np.where(missing, "nan", cells).astype(float).T


def _stamped_signal(line: str, where: str) -> tuple[np.ndarray, str]:
    """From (time,value) pairs; also its time step."""
    channels = [
        [pair.rpartition(",") for pair in re.split(r"\)\s*,\s*\(", channel.strip(" ()"))]
        for channel in re.split(r"\)\s*:\s*\(", line)
    ]
    stamps = [stamp.strip() for stamp, _, _ in channels[0]]
    if any([stamp.strip() for stamp, _, _ in channel] != stamps for channel in channels):
        raise InputError(f"{where}: the channels have different time stamps")
    values = _signal([[value for _, _, value in channel] for channel in channels], where)
    are_dates = not all(map(is_number, stamps))
    try:
        times = (
            best_reading(parse_dates(np.array(stamps, object), None))
            if are_dates
            else np.array(stamps, float)
        )
    except ValueError as error:
        raise InputError(
            f"{where}: its time stamps are neither numbers nor dates: {error}"
        ) from error
    (signal,), cadence, _ = on_grid(where, values, times)
    return signal, time_step(cadence, are_dates)


def _declared(label: str, classes: list[str], where: str) -> str:
    """The class as the header spells it."""
    known = [label_of(name) for name in classes]
    label = label_of(label)
    if label in known or not known:
        return label
    (label,) = as_classes(np.array([label]), np.array(known)).tolist()
    alike = [name for name in known if name.casefold() == label.casefold()]
    if len(alike) != 1:
        raise InputError(f"{where}: the label {label!r} is not among {', '.join(classes)}")
    return alike[0]


def _require_length(path: Path, stated: list[str], signals: list[np.ndarray], lines: Lines) -> None:
    length = int(stated[0]) if stated and stated[0].isdecimal() else len(signals[0])
    for signal, number in zip(signals, lines, strict=True):
        if len(signal) != length:
            raise InputError(
                f"{path}, line {number}: {len(signal)} samples, but the header says that every "
                f"signal has {length}"
            )


def _dataset(
    path: Path, signals: list[np.ndarray], cells: list[str], lines: Lines, read: str
) -> Dataset:
    numbers = list(lines)

    def place(index: int) -> str:
        return f"{path}, line {numbers[index]}"

    for index, signal in enumerate(signals):
        if signal.shape[1] != signals[0].shape[1]:
            raise InputError(
                f"{place(index)}: {signal.shape[1]} channels, not {signals[0].shape[1]}"
            )
    return Dataset(unpadded(signals, place), checked_labels(cells, place) if cells else None, read)
