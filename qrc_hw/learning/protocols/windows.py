"""The protocols for signals whose time scale is known: `Continuous` and `Windows`."""

from dataclasses import dataclass

import numpy as np

from qrc_hw.errors import check_integer
from qrc_hw.learning.protocols.cuts import (
    Cut,
    DifferentCounts,
    Protocol,
    last_reading,
    pool,
    spread,
)
from qrc_hw.learning.signals import (
    Signals,
    longest_run,
    present_steps,
    whole_window_starts,
)
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings.types import Count, Flag, Natural

# Where the stride is chosen: a window's input values, the most samples that it covers, and the
# number of windows.
_STEPS, _SPAN, _COUNT = 7, 63, 144
# Where it is given: the most input values of a window, and the number of windows.
_MOST_STEPS_AT_GIVEN_STRIDE, _COUNT_AT_GIVEN_STRIDE = 48, 288
_SHORT_SIGNAL = 512  # samples, at most
# Whoever gives one of these knows the time scale of the signals, and so does not get `Scales`.
TIME_SCALE_SETTINGS = frozenset({"lengths", "stride", "n_segments", "washout", "horizon"})

DEFAULT_RESERVOIR = Reservoir.aah(delta=0.5, dissipation=None)  # for long windows of samples

_SAMPLES_JUDGED = 8  # of each window, to tell whether the windows are in step with a period
_FEWEST_TO_JUDGE = 16  # windows
_MOST_LEFT_OUT = 3
_LOCKED = 0.05  # the share of a moment's variance by which windows may miss it, beyond chance


class Continuous(Protocol):
    """The paper's protocol: feed a signal once, and read every node of `horizon` steps.

    The first `washout` steps are not read, and samples after the horizon are not used. A signal
    with gaps is fed from its first stretch that is long enough.

    Args:
        washout: how many input values are fed before the first reading.
        horizon: how many are fed and read after those.
    """

    washout: Natural = 200
    horizon: Count = 50

    kind = "continuous"

    def fitted(self, signals: Signals, is_sampled: bool = False) -> "Continuous":
        """This protocol unchanged, since it has no defaults that depend on the signals."""
        return self

    def cuts(self, n_nodes: int) -> list[Cut]:
        """The one piece of each signal that is fed, and its readings."""
        length = self.washout + self.horizon
        read_at = range(self.washout * n_nodes, length * n_nodes)
        return [SegmentCut("run", length, 1, read_at, n_nodes)]


class Windows(Protocol):
    """Feed short windows, each from the initial state, and measure once at the end of each.

    Only windows that meet no gap are used.

    Args:
        lengths: one window length or several, in input values. By default they suit the shortest
            training signal.
        n_windows: of each length, spread over the signal; fewer if it has fewer positions. By
            default 288 are shared among the lengths, or 144 if the stride is None.
        n_segments: pool this many consecutive stretches apart, to keep where things happen.
        stride: each input value is the mean of so many samples. None chooses it too, and the
            default is then one window of a few values, which a device can run step by step.
        dodges_periods: where evenly spaced windows would all meet a signal at the same few phases,
            space that signal's windows a little closer.

    Raises:
        InputError: unless each is a positive whole number.
    """

    lengths: DifferentCounts | None = None
    n_windows: Count | None = None
    n_segments: Count | None = None
    stride: Count | None = 1
    dodges_periods: Flag = True

    kind = "windows"

    def __post_init__(self) -> None:
        if self.n_segments and self.n_windows:
            check_integer("n_segments", self.n_segments, 1, self.n_windows)

    def fitted(self, signals: Signals, is_sampled: bool = False) -> "Windows":
        """These windows, with defaults filled in that suit each of these signals.

        Short series are mostly aligned shapes, which gain from several lengths and segments. Long
        ones are mostly stationary records, where the same circuits are best spent on one length.
        """
        present = [present_steps(signal) for signal in signals]
        is_short = min(map(np.count_nonzero, present)) <= _SHORT_SIGNAL
        shortest = min(map(longest_run, present))
        if self.stride is None:
            lengths = self.lengths or [min(_STEPS, max(1, shortest // 2))]
            stride = max(1, min(_SPAN, shortest // 3) // int(np.max(lengths)))
        else:
            stride = self.stride
            longest = min(_MOST_STEPS_AT_GIVEN_STRIDE, max(1, shortest // stride // 2))
            parts = (1, 2, 4) if is_short else (1,)
            lengths = self.lengths or sorted({max(1, longest // part) for part in parts})[::-1]
        in_all = _COUNT if self.stride is None else _COUNT_AT_GIVEN_STRIDE
        n_windows = self.n_windows or max(1, in_all // np.size(lengths))
        positions = min(n_windows, shortest - stride * int(np.max(lengths)) + 1)
        n_segments = max(1, min(4, positions // 2)) if is_short else 1
        return Windows(
            lengths, n_windows, self.n_segments or n_segments, stride, self.dodges_periods
        )

    def cuts(self, n_nodes: int) -> list[Cut]:
        """For fitted windows: the pieces that are fed at each length, and their reading."""
        assert isinstance(self.lengths, tuple), "not fitted"
        assert self.n_windows and self.n_segments and self.stride, "not fitted"
        return [
            SegmentCut(
                f"window{n}",
                n,
                self.n_windows,
                last_reading(n, n_nodes),
                stride=self.stride,
                n_segments=self.n_segments,
                dodges_periods=self.dodges_periods,
            )
            for n in self.lengths
        ]


@dataclass(frozen=True)
class SegmentCut(Cut):
    """Pieces of block means that meet no gap, pooled in `n_segments` consecutive groups."""

    n_segments: int = 1
    dodges_periods: bool = False

    @property
    def statistics(self) -> list[str]:
        segments = range(1, self.n_segments + 1)
        return [f"segment{n}_{statistic}" for n in segments for statistic in ("mean", "std")]

    def most_pieces(self, n_steps: int) -> int:
        return min(self.n_pieces, n_steps - self.span + 1)

    def positions(self, signal: np.ndarray) -> np.ndarray:
        starts = whole_window_starts(present_steps(signal), self.span)
        if not self.dodges_periods:
            return spread(starts, self.n_pieces)
        offsets = spread(np.arange(self.span), _SAMPLES_JUDGED)
        return _spread_out_of_step(starts, self.n_pieces, signal, offsets)

    def count(self, signal: np.ndarray) -> int:
        return min(self.n_pieces, len(whole_window_starts(present_steps(signal), self.span)))

    def pieces(self, signal: np.ndarray) -> np.ndarray:
        firsts = self.positions(signal)[:, None] + self.stride * np.arange(self.length)
        return (
            sum((signal[firsts + i] for i in range(1, self.stride)), signal[firsts]) / self.stride
        )

    def pool(self, signal: np.ndarray, values: np.ndarray, variance: np.ndarray) -> np.ndarray:
        rows = (array.reshape(-1, self.n_nodes * values.shape[-1]) for array in (values, variance))
        segments = zip(*(np.array_split(array, self.n_segments) for array in rows), strict=True)
        return np.concatenate([pool(*segment) for segment in segments])

    def lack(self, signal: np.ndarray) -> str | None:
        present = present_steps(signal)
        if (run := longest_run(present)) < self.span:
            has = f"{run} samples" if present.all() else f"at most {run} samples between gaps"
            return f"it has {has}, but the model's windows need {self.span}"
        if (n_windows := len(whole_window_starts(present, self.span))) < self.n_segments:
            return (
                f"it holds {n_windows} window(s) of {self.span} samples, but the model needs one "
                f"for each of its {self.n_segments} segments"
            )
        return None


def _spread_out_of_step(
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
