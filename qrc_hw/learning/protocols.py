"""Protocols: which pieces of a signal to feed, and when to read."""

import numpy as np

from qrc_hw.errors import check_integer
from qrc_hw.learning.cuts import (
    Cut,
    DifferentCounts,
    Protocol,
    SegmentCut,
    last_reading,
)
from qrc_hw.learning.gaps import longest_run, present_steps
from qrc_hw.learning.picks import Pick
from qrc_hw.learning.scales import Scales
from qrc_hw.learning.scaling import DEFAULT_SCALING, InputScaling, Signals
from qrc_hw.learning.views import VIEWS
from qrc_hw.settings.types import Count, Flag, Natural

# Where the stride is chosen: a window's input values, the most samples that it covers, and the
# number of windows.
_STEPS, _SPAN, _COUNT = 7, 63, 144
# Whoever gives one of these knows the time scale of the signals, and so does not get `Scales`.
TIME_SCALE_SETTINGS = frozenset({"lengths", "stride", "n_segments", "washout", "horizon"})


class Continuous(Protocol):
    """The paper's protocol: feed a signal once, and read every node of `horizon` steps.

    The first `washout` steps are not read, and samples after the horizon are not used. A signal
    with gaps is fed from its first stretch that is long enough.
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
        is_short = min(map(np.count_nonzero, present)) <= 512
        shortest = min(map(longest_run, present))
        if self.stride is None:
            lengths = self.lengths or [min(_STEPS, max(1, shortest // 2))]
            stride = max(1, min(_SPAN, shortest // 3) // int(np.max(lengths)))
        else:
            stride = self.stride
            longest = min(48, max(1, shortest // stride // 2))
            parts = (1, 2, 4) if is_short else (1,)
            lengths = self.lengths or sorted({max(1, longest // part) for part in parts})[::-1]
        in_all = _COUNT if self.stride is None else 288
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


def has_picks(protocol: Protocol) -> bool:
    """Whether a protocol feeds only some kinds of windows, which training may have chosen."""
    return isinstance(protocol, Scales) and protocol.picks is not None


def uses_mean_signal(protocol: Protocol) -> bool:
    """Whether any of a protocol's windows are deviations from the mean training signal."""
    if not isinstance(protocol, Scales):
        return False
    views = [Pick.named(name).view for name in protocol.picks or ()] or protocol.views or ()
    return any(VIEWS[view].is_deviation for view in views)


def settled_scaling(scaling: InputScaling, protocol: Protocol, needs_sizes: bool) -> InputScaling:
    """The scaling to use: "auto" becomes "per_channel" for `Scales`, or if sizes matter."""
    is_auto = isinstance(scaling, str) and scaling == DEFAULT_SCALING
    keeps_sizes = needs_sizes or isinstance(protocol, Scales)
    return "per_channel" if is_auto and keeps_sizes else scaling
