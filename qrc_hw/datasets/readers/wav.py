"""Sound files in the WAV format."""

import io
import struct
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from qrc_hw.datasets.choices import Choices
from qrc_hw.datasets.containers import Series
from qrc_hw.datasets.readers.grid import regular_series
from qrc_hw.datasets.readers.samples import checked_samples
from qrc_hw.errors import InputError
from qrc_hw.storage.files import read_bytes
from qrc_hw.storage.tables.table import MAX_CELLS

WAV_SUFFIXES = (".wav", ".wave")


def read_wav(path: Path, choices: Choices) -> Series:
    """Read a WAV file. Whole numbers are scaled to [−1, 1], so that all depths compare."""
    choices.require_only(path, "columns", "missing")
    choices.refuse_words(path)
    rate, stored = _decoded(path)
    numbers = [str(number) for number in range(1, stored.shape[1] + 1)]
    if unknown := [name for name in choices.columns if name not in numbers]:
        raise InputError(
            f"{path} has no channel {unknown[0]!r}; its {len(numbers)} channel(s) go by their "
            'numbers, as in `Choices(columns="1")`'
        )
    chosen = list(choices.columns) or numbers
    values, notes = checked_samples(
        stored[:, [int(name) - 1 for name in chosen]].astype(float),
        # The ends of a recording's range are clipping, and no codes.
        replace(choices, missing=[*choices.missing_numbers, "none"]),
        lambda row, channel: f"{path}, sample {row + 1:,} of channel {chosen[channel]}",
    )
    if stored.dtype.kind != "f":
        limits = np.iinfo(stored.dtype)
        values = 2 * (values - limits.min) / (limits.max + 1 - limits.min) - 1
    left_out = [f"channel {number}" for number in numbers if number not in chosen]
    read, step = f"sound at {rate:,} Hz", (1 / rate, f"{1 / rate:.6g} s")
    return regular_series(path.name, read, values, step=step, left_out=left_out, notes=notes)


def _decoded(path: Path) -> tuple[int, np.ndarray]:
    """The rate in hertz, and the samples as they are stored, (n_steps, n_channels)."""
    from scipy.io import wavfile

    data = read_bytes(path)
    try:
        with warnings.catch_warnings(action="ignore"):  # about tags, which are not read
            warnings.filterwarnings("error", message="Reached EOF")
            rate, stored = wavfile.read(io.BytesIO(data))
    except (ValueError, TypeError, ArithmeticError, NameError, struct.error, Warning) as error:
        raise InputError(f"{path} is not a whole, uncompressed WAV file: {error}") from error
    if not (rate and 0 < stored.size <= MAX_CELLS):
        raise InputError(
            f"{path} holds {stored.size:,} samples at {rate:,} Hz; it may hold 1 to {MAX_CELLS:,}"
        )
    return rate, stored.reshape(len(stored), -1)
