"""The UCR/UEA archive's `.ts` files."""

from pathlib import Path

import numpy as np

from qrc_hw.datasets.dataset import Dataset, stacked
from qrc_hw.datasets.labels import checked_labels, tidy_label
from qrc_hw.errors import InputError
from qrc_hw.tables import MISSING, is_number, read_lines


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
    labelled = _flag(header, "classlabel")
    if not labelled and (_flag(header, "targetlabel") or "classlabel" not in header):
        raise InputError(f"{path} is not a set to classify: it lacks an '@classLabel' line")
    signals, cells = [], []
    for number, line in rows:
        *channels, label = line.split(":") if labelled else [*line.split(":"), ""]
        if not channels:
            raise InputError(f"{path}, line {number}: no label after a colon; is it cut short?")
        signals.append(_signal(channels, f"{path}, line {number}"))
        cells.append(_declared(label, header["classlabel"][1:], f"{path}, line {number}"))
    _check_shapes(path, header, signals, [number for number, _ in rows])
    labels = checked_labels(path, cells, np.array([n for n, _ in rows])) if labelled else None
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
