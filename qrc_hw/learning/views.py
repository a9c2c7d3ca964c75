"""The ways in which a window of a signal becomes input values."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

_FLAT = 1e-6  # a window this much smaller than the input range is rounding error, and stays small


@dataclass(frozen=True)
class View:
    """What a window's input values are, and how large. Each channel is treated by itself.

    Attributes:
        values: for each block of `stride` samples, its "mean", its middle "sample", or the
            "difference" across it.
        is_centred: whether the window's mean is taken off.
        sizing: what the window is divided by: its rms ("window"), the root of that ("root"), which
            keeps the order of sizes but narrows their range, or the rms of all the signal's
            windows ("signal").
        gain: the factor after that. Stronger input stands out from shot noise, but wraps around.
        alternates: whether every other value changes its sign. A chain responds most to slow
            input, and this makes the fastest oscillations the slowest.
        is_deviation: whether the mean training signal is taken off the signal first.
    """

    values: Literal["mean", "sample", "difference"]
    is_centred: bool
    sizing: Literal["window", "root", "signal"]
    gain: float
    alternates: bool = False
    is_deviation: bool = False

    def windows(self, signal: np.ndarray, firsts: np.ndarray, stride: int) -> np.ndarray:
        """The input values (n_windows, length, n_channels), from a signal without gaps.

        Args:
            firsts: (n_windows, length), where each block starts. Beyond its ends, the signal keeps
                its first and last values.
        """
        windows = self._block_values(signal, firsts, stride)
        if self.alternates:
            windows[:, 1::2] *= -1
        if self.is_centred:
            windows = windows - windows.mean(axis=1, keepdims=True)
        axes = (0, 1) if self.sizing == "signal" else (1,)
        size = np.sqrt(np.square(windows).mean(axis=axes, keepdims=True)) + _FLAT
        return windows * (self.gain / (np.sqrt(size) if self.sizing == "root" else size))

    def _block_values(self, signal: np.ndarray, firsts: np.ndarray, stride: int) -> np.ndarray:
        def at(steps: np.ndarray) -> np.ndarray:
            return signal.take(steps, axis=0, mode="clip")

        if self.values == "sample":
            return at(firsts + stride // 2)
        if self.values == "difference":
            return at(firsts + stride) - at(firsts)
        # Running sums, which go on in straight lines beyond the ends.
        sums, edges = np.cumsum(signal, axis=0), np.stack([firsts, firsts + stride]) - 1
        inside = edges.clip(0, len(signal) - 1)
        before, through = sums[inside] + (edges - inside)[..., None] * signal[inside]
        return (through - before) / stride


VIEWS = {
    "contrast": View("mean", True, "root", 1.2),
    "relative": View("mean", True, "signal", 0.7),
    "shape": View("mean", True, "window", 0.55),
    "slope": View("difference", True, "signal", 0.5),
    "level": View("mean", False, "root", 0.7),
    "dilated": View("sample", True, "window", 0.5),
    # In a weak drive, each frequency acts by itself, so that a strong one hides no weak one.
    "ripple": View("difference", False, "root", 0.6, alternates=True),
    "faint": View("difference", True, "signal", 0.15),
    "deviation": View("mean", True, "signal", 0.7, is_deviation=True),
}
USUAL_VIEWS = tuple(name for name, view in VIEWS.items() if not view.is_deviation)
SAMPLED_VIEWS = tuple(name for name in USUAL_VIEWS if name != "faint")  # shot noise drowns it
# Twins that a QPU budget may pick: where shots are few, more drive is sometimes worth its wrapping.
VIEWS |= {f"strong_{name}": replace(view, gain=1.5 * view.gain) for name, view in VIEWS.items()}
