"""A set of signals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qrc_hw.datasets.summary import summarise
from qrc_hw.errors import InputError
from qrc_hw.learning.gaps import present_steps


@dataclass(frozen=True, eq=False)
class Dataset:
    """A set of signals, and what is known about each.

    Attributes:
        signals: (n_signals, n_steps[, n_channels]), or a list if their lengths differ. NaN marks
            a gap.
        labels: a class or a number for each signal, or None for a file without any.
        source: what was generated or read, in words.
        lyapunov: for built-in attractors, the largest exponent apart from the drive's zeros.
        forcing: for built-in attractors, the swept amplitude: A₂ or ε.
        names: the file or heading that each signal came from.
        time_step: the time between samples, in words; None if there were no times.
        left_out: the parts of the file that were not used, in words.
        groups: whose signal each is, such as a subject or a star. A split keeps a group whole.
        channels: the heading of each channel; None if they have none.
        notes: what was decided in reading it, in words.
    """

    signals: np.ndarray | list[np.ndarray]
    labels: np.ndarray | None
    source: str = ""
    lyapunov: np.ndarray | None = None
    forcing: np.ndarray | None = None
    names: list[str] | None = None
    time_step: str | None = None
    left_out: Sequence[str] = ()
    groups: np.ndarray | None = None
    channels: Sequence[str] | None = None
    notes: Sequence[str] = ()

    def summary(self) -> dict[str, Any]:
        """How many signals, samples, channels, classes and gaps; `left_out`, and any `notes`."""
        return summarise(self.signals, self.labels, self.time_step, self.left_out, self.notes)

    def signal_names(self) -> list[str]:
        """Each signal's name, or else its number, counted from 1."""
        return self.names or [str(number) for number in range(1, len(self.signals) + 1)]

    def required_labels(self) -> np.ndarray:
        """The labels. Raises InputError if there are none."""
        if self.labels is None:
            raise InputError(
                f"no labels were found ({self.source}). Name them with `Choices.label_column`, "
                "save them as y in an .npz, or give each class a sub-folder"
            )
        return np.asarray(self.labels)


def unpadded(
    signals: np.ndarray | list[np.ndarray], place: Callable[[int], str]
) -> np.ndarray | list[np.ndarray]:
    """Bring signals into the form of `Dataset.signals`, without the NaN that pads their ends.

    They become one array if their lengths agree, with no channel axis for a single channel.

    Args:
        place: says where the signal of this index stands in its file.
    """
    if isinstance(signals, list) and len({signal.shape for signal in signals}) == 1:
        signals = np.array(signals)
    if isinstance(signals, np.ndarray) and np.isfinite(signals).all():
        return signals[..., 0] if signals.shape[2:] == (1,) else signals
    trimmed = []
    for index, signal in enumerate(signals):
        rows = signal.reshape(len(signal), -1)
        present = np.flatnonzero(present_steps(rows))
        if not present.size:
            raise InputError(f"{place(index)}: the signal has no samples")
        trimmed.append(
            rows[: present[-1] + 1, 0] if rows.shape[1] == 1 else rows[: present[-1] + 1]
        )
    return np.array(trimmed) if len({signal.shape for signal in trimmed}) == 1 else trimmed
