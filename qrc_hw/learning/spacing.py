"""Which of a signal's possible windows are taken."""

import numpy as np

from qrc_hw.learning.gaps import present_steps

_FEWEST_TO_JUDGE = 16
_MOST_LEFT_OUT = 3
_LOCKED = 0.05  # the share of a moment's variance by which windows may miss it, beyond chance


def spread(positions: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of these positions, evenly from the first to the last."""
    chosen = np.linspace(0, len(positions) - 1, min(count, len(positions)))
    return positions[chosen.round().astype(np.int64)]


def spread_out_of_step(
    starts: np.ndarray, count: int, signal: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Window starts as `spread` gives them, but closer if they would keep step with a period.

    Windows in step all see the same few phases. Making room for one window more, and leaving out
    the last, turns that phase by whole cycles along the signal.

    Args:
        signal: (n_steps, n_channels).
        offsets: from a window's start, the samples by which it is judged.
    """
    even = spread(starts, count)
    if not _FEWEST_TO_JUDGE <= count <= len(starts) - _MOST_LEFT_OUT:
        return even
    scaled = _standardised(signal)
    moments = np.hstack([scaled, _standardised(scaled**2), _standardised(scaled**2 * scaled)])

    def bias(chosen: np.ndarray) -> float:
        """How far these windows' moments are from the whole signal's, which are 0 here."""
        return float((moments[chosen[:, None] + offsets].mean(axis=0) ** 2).mean(axis=0).max())

    if (even_bias := bias(even)) < _LOCKED + 3 / count:
        return even
    closer = [spread(starts, count + extra)[:count] for extra in range(1, _MOST_LEFT_OUT + 1)]
    best = min(closer, key=bias)
    # A signal that changes along its length biases every spacing alike.
    return best if bias(best) < even_bias / 2 else even


def _standardised(signal: np.ndarray) -> np.ndarray:
    known = signal[present_steps(signal)]
    return (signal - known.mean(axis=0)) / known.std(axis=0).clip(min=1e-12)
