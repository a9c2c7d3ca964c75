"""The one way into a set of signals, whatever holds it."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from qrc_hw.datasets.arrays import array_signals
from qrc_hw.datasets.columns import Choices
from qrc_hw.datasets.dataset import Dataset, stacked
from qrc_hw.datasets.fits import FITS_SUFFIXES
from qrc_hw.datasets.labels import tidy_label
from qrc_hw.datasets.series_files import read_series
from qrc_hw.datasets.signal_tables import table_signals
from qrc_hw.datasets.ucr import read_ts
from qrc_hw.errors import InputError
from qrc_hw.tables import MAX_CELLS, read_table

MAX_FILES = 100_000
_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".lc", ".npy", ".npz", *FITS_SUFFIXES)


def read_signals(path: str | Path, choices: Choices | None = None) -> Dataset:
    """Read a UCR file, a table, NumPy arrays, or a folder with a sub-folder for each class.

    The result's `source` says what was read. Its `labels` are None if there are none.

    Raises:
        InputError: for a missing value, and, naming the option that settles it, for an ambiguity.
    """
    path, choices = Path(path), choices or Choices()
    suffix = path.suffix.lower()
    if path.is_dir():
        data = _folder(path, choices)
    elif suffix in FITS_SUFFIXES:
        data = _one_each([path], None, choices)
    elif suffix in (".npy", ".npz"):
        data = array_signals(path, choices)
    else:
        data = read_ts(path) if suffix == ".ts" else table_signals(read_table(path), choices)
    lengths, first = sorted({len(signal) for signal in data.signals}), data.signals[0]
    length = f"{lengths[0]:,}" + f" to {lengths[-1]:,}" * (len(lengths) > 1)
    channels = f" in {first.shape[-1]} channels" * (first.ndim > 1)
    return replace(
        data, source=f"{data.source}; {len(data.signals):,} signal(s) of {length} samples{channels}"
    )


def _folder(path: Path, choices: Choices) -> Dataset:
    visible = [
        file
        for file in islice(path.rglob("*"), MAX_FILES + 1)
        if not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(path).parts)
    ]
    if len(visible) > MAX_FILES:
        raise InputError(f"{path} holds over {MAX_FILES:,} files")
    files = sorted(file for file in visible if file.is_file())
    has_classes = any(file.parent != path for file in files)
    usable = [
        file
        for file in files
        if file.suffix.lower() in _SUFFIXES
        and file.stem.lower() != "readme"
        and (file.parent != path) == has_classes
    ]
    if not usable:
        raise InputError(f"{path} holds no {', '.join(_SUFFIXES)} files")
    data = _one_each(
        usable,
        [tidy_label(file.relative_to(path).parts[0]) for file in usable] if has_classes else None,
        choices,
    )
    source = f"{path.name}: a signal in each file" + ", labelled by its sub-folder" * has_classes
    source += f" (the first, {data.source})"
    if skipped := sorted(set(files) - set(usable)):
        source += f"; {len(skipped)} other file(s) skipped, such as {skipped[0].name}"
    return replace(data, source=source, names=[str(file.relative_to(path)) for file in usable])


def _one_each(files: list[Path], labels: list[str] | None, choices: Choices) -> Dataset:
    found, size = [], 0
    for file in files:
        (series,) = read_series(file, choices=choices)
        if not series.present.all():
            raise InputError(
                f"{file} has a gap after sample {series.present.argmin():,}, and signals to "
                "classify may have none; cut it or fill it"
            )
        if (size := size + series.values.size) > MAX_CELLS:
            raise InputError(f"the files up to {file} hold over {MAX_CELLS:,} samples")
        found.append(series)
    source, cadences = found[0].source, [series.cadence for series in found]
    if max(cadences) > 1.01 * min(cadences):
        spread = f"{min(cadences):.3g} to {max(cadences):.3g}"
        source += f"; the files' sample intervals differ, from {spread}"
    return Dataset(
        stacked([series.values for series in found]), np.array(labels) if labels else None, source
    )
