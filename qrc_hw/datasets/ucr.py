"""The layouts of the UCR/UEA time series archive."""

from pathlib import Path

import numpy as np

from qrc_hw.datasets.dataset import Dataset, stacked
from qrc_hw.datasets.labels import checked_labels, tidy_label
from qrc_hw.errors import InputError
from qrc_hw.tables import MISSING, is_number, read_lines, read_table


def read_ucr(path: str | Path) -> Dataset:
    """Read a `.ts` file, or a table whose rows are a label followed by a signal.

    Raises:
        InputError: naming the line, for a missing value or a row that does not fit.
    """
    path = Path(path)
    if path.suffix.lower() == ".ts":
        return read_ts(path)
    table = read_table(path)
    rows = table.numbers(list(range(1, table.values.shape[1])))
    lines = table.line_numbers
    signals = [unpadded(row, f"{path}, line {n}") for row, n in zip(rows, lines, strict=True)]
    return Dataset(stacked(signals), checked_labels(path, table.text(0), lines), path.name)


def unpadded(signal: np.ndarray, where: str) -> np.ndarray:
    """Without the missing values that pad a shorter signal. Any others are an error."""
    present = np.flatnonzero(~np.isnan(signal).reshape(len(signal), -1).all(axis=1))
    if not present.size:
        raise InputError(f"{where}: the signal has no samples")
    signal = signal[: present[-1] + 1]
    if not np.isfinite(signal).all():
        at = np.argwhere(~np.isfinite(signal))[0]
        kind = "missing (NaN)" if np.isnan(signal[tuple(at)]) else "infinite"
        raise InputError(f"{where}: sample {at[0] + 1} is {kind}; fill or remove it")
    return signal


def read_ts(path: Path) -> Dataset:
    header, rows = _sections(path)
    if _flag(header, "timestamps"):
        raise InputError(f"{path} has time stamps; only regularly sampled .ts files can be read")
    if not _flag(header, "classlabel"):
        raise InputError(f"{path} has no class labels: it lacks the line '@classLabel true …'")
    signals, cells = [], []
    for number, line in rows:
        *channels, label = line.split(":")
        if not channels:
            raise InputError(f"{path}, line {number}: no label after a colon; is it cut short?")
        signals.append(_signal(channels, f"{path}, line {number}"))
        cells.append(_declared(label, header["classlabel"][1:], f"{path}, line {number}"))
    _check_shapes(path, header, signals, [number for number, _ in rows])
    labels = checked_labels(path, cells, np.array([number for number, _ in rows]))
    return Dataset(stacked(signals), labels, path.name)


def _sections(path: Path) -> tuple[dict[str, list[str]], list[tuple[int, str]]]:
    header: dict[str, list[str]] = {}
    rows = []
    for line, number in zip(*read_lines(path), strict=True):
        line = line.strip()
        if line.startswith("@"):
            key, *words = line.split()
            header[key[1:].lower()] = words
        elif "data" in header and not line.startswith(("#", "%")):
            rows.append((int(number), line))
    if not rows:
        raise InputError(f"{path} has no signals after an '@data' line")
    return header, rows


def _flag(header: dict[str, list[str]], key: str) -> bool:
    return [word.lower() for word in header.get(key, [])[:1]] == ["true"]


def _signal(channels: list[str], where: str) -> np.ndarray:
    cells = [channel.replace("?", "nan").split(",") for channel in channels]
    if len({len(channel) for channel in cells}) > 1:
        raise InputError(f"{where}: the channels differ in length")
    try:
        return unpadded(np.array(cells, dtype=float).T, where)
    except InputError:
        raise
    except ValueError as error:
        bad = next(c.strip() for row in cells for c in row if not is_number(c) and c != "nan")
        problem = "a value is missing" if bad.casefold() in MISSING else f"{bad!r} is not a number"
        raise InputError(f"{where}: {problem}") from error


def _declared(label: str, classes: list[str], where: str) -> str:
    label, known = tidy_label(label), [tidy_label(name) for name in classes]
    if label in known or not known:
        return label
    alike = [name for name in known if name.casefold() == label.casefold()]
    if len(alike) != 1:
        raise InputError(f"{where}: the label {label!r} is not among {', '.join(classes)}")
    return alike[0]


def _check_shapes(
    path: Path, header: dict[str, list[str]], signals: list[np.ndarray], lines: list[int]
) -> None:
    length, n_channels = signals[0].shape
    stated = header.get("serieslength", [""])[:1]
    length = int(stated[0]) if stated and stated[0].isdigit() else length
    for signal, line in zip(signals, lines, strict=True):
        if signal.shape[1] != n_channels:
            raise InputError(f"{path}, line {line}: {signal.shape[1]} channels, not {n_channels}")
        if _flag(header, "equallength") and len(signal) != length:
            raise InputError(
                f"{path}, line {line}: {len(signal)} samples, but the header says that every "
                f"signal has {length}"
            )
