"""A set of signals."""

from dataclasses import dataclass

import numpy as np

from qrc_hw.errors import InputError


@dataclass(frozen=True, eq=False)
class Dataset:
    """Signals, and what is known about each.

    Attributes:
        signals: (n_signals, n_steps[, n_channels]), or a list if their lengths differ.
        labels: one for each signal, or None for a file without any.
        source: what was generated or read, in words.
        lyapunov: for built-in attractors, the largest exponent apart from the drive's zeros.
        forcing: for built-in attractors, the swept amplitude: A₂ or ε.
        names: the file or heading that each signal came from.
    """

    signals: np.ndarray | list[np.ndarray]
    labels: np.ndarray | None
    source: str = ""
    lyapunov: np.ndarray | None = None
    forcing: np.ndarray | None = None
    names: list[str] | None = None

    def required_labels(self) -> np.ndarray:
        if self.labels is None:
            raise InputError(
                f"no labels were found ({self.source}). Name them with --label-column, save them "
                "as y in an .npz, or give each class a sub-folder"
            )
        return np.asarray(self.labels)


def stacked(signals: list[np.ndarray]) -> np.ndarray | list[np.ndarray]:
    """One array if the lengths agree, and no channel axis for a single channel."""
    signals = [s[:, 0] if s.ndim == 2 and s.shape[1] == 1 else s for s in signals]
    return np.array(signals) if len({signal.shape for signal in signals}) == 1 else signals
