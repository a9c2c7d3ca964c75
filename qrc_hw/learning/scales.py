"""The protocol for signals whose time scale is not known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qrc_hw.errors import check_choice, check_integer, checked_sweep
from qrc_hw.learning.cuts import Cut, different_sizes, last_reading
from qrc_hw.learning.gaps import linearly_bridged, present_steps, without_missing_ends
from qrc_hw.learning.pooling import SUMMARIES, summaries
from qrc_hw.learning.scaling import Signals
from qrc_hw.learning.spacing import spread
from qrc_hw.learning.views import VIEWS

_N_SCALES, _FEWEST_SCALES = 8, 4
EXACT_WINDOWS = 256
_SAMPLED_WINDOWS = 96
_LENGTH = 9
_WIDEST = 0.8  # the share of a typical signal that the widest window covers
_INSIDE = 0.3  # the share of a window that lies inside the signal on either side of its centre


@dataclass(frozen=True)
class Scales:
    """Feed short windows at several time scales and in several views, and pool each kind apart.

    Every window starts from the initial state and is measured once, at its end. Windows may reach
    past a signal's ends, where it keeps its first and last values, so signals of any length work.
    A window is left out if one of its blocks lies wholly in a gap, unless that leaves none at its
    scale. Missing samples in the others are bridged by straight lines.

    Args:
        lengths: one window length or several, in input values; by default 9.
        n_windows: of each scale and view, spread over the signal; fewer if it has fewer positions.
            By default 256, or 96 on an engine that takes shots.
        strides: the scales, as the number of samples that one input value stands for. By default
            up to eight, in equal ratios from 1 to where a window covers most of the median
            training signal.
        views: some of "contrast", "relative", "shape", "slope", "level" and "dilated"; by
            default all.

    Raises:
        InputError: for a size that is not a positive whole number, or an unknown view.
    """

    lengths: int | Sequence[int] | None = None
    n_windows: int | None = None
    strides: int | Sequence[int] | None = None
    views: Sequence[str] | None = None

    kind = "scales"

    def __post_init__(self) -> None:
        if self.n_windows is not None:
            check_integer("n_windows", self.n_windows, 1)
        for name in ("lengths", "strides"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, different_sizes(name, getattr(self, name)))
        if self.views is not None:
            views = checked_sweep("views", self.views, lambda v: check_choice("a view", v, VIEWS))
            object.__setattr__(self, "views", tuple(view for view in VIEWS if view in views))

    def fitted(self, signals: Signals, is_sampled: bool = False) -> "Scales":
        """These scales, with defaults filled in that suit these signals and this kind of engine."""
        lengths = self.lengths or _LENGTH
        typical = np.median([len(without_missing_ends(signal)) for signal in signals])
        widest = max(1, _WIDEST * typical / max(1, int(np.max(lengths)) - 1))
        strides = np.unique(np.geomspace(1, widest, _N_SCALES).round(9).astype(int)).tolist()
        n_windows = self.n_windows or (_SAMPLED_WINDOWS if is_sampled else EXACT_WINDOWS)
        return Scales(lengths, n_windows, self.strides or strides, self.views or tuple(VIEWS))

    def thinned(self, fitted: "Scales", share: float) -> "Scales":
        """`fitted` for a share of its cost, with fewer of the scales and views that were left open.

        A few clear features are worth more than many that are noise. The number of windows is left
        for the budget to set.
        """
        strides, views = np.array(fitted.strides), tuple(VIEWS)
        fewer_strides = spread(strides, max(_FEWEST_SCALES, round(len(strides) * share**0.15)))
        fewer_views = views[: max(1, round(len(views) * share**0.3))]
        return replace(
            fitted, strides=self.strides or fewer_strides.tolist(), views=self.views or fewer_views
        )

    def cuts(self, n_nodes: int) -> list[Cut]:
        """For fitted scales: the pieces that are fed at each length and scale, in each view."""
        assert isinstance(self.lengths, tuple) and isinstance(self.strides, tuple), "not fitted"
        assert self.n_windows and self.views, "not fitted"
        return [
            ScaleCut(
                f"window{length}_stride{stride}_{view}",
                length,
                self.n_windows,
                last_reading(length, n_nodes),
                stride=stride,
                view=view,
            )
            for length in self.lengths
            for stride in self.strides
            for view in self.views
        ]


@dataclass(frozen=True, kw_only=True)
class ScaleCut(Cut):
    """The windows of one scale in one view. Their positions are those of their centres."""

    view: str

    @property
    def statistics(self) -> list[str]:
        return list(SUMMARIES)

    def most_pieces(self, n_steps: int) -> int:
        return min(self.n_pieces, n_steps - 2 * self._margin(n_steps))

    def candidates(self, signal: np.ndarray) -> np.ndarray:
        present = present_steps(without_missing_ends(signal))
        margin = self._margin(len(present))
        centres = np.arange(margin, len(present) - margin)
        if not present.all():
            counts, is_seen = np.r_[0, np.cumsum(present)], np.ones(len(centres), bool)
            for offset in self._offsets():  # a block beyond the ends counts as the end sample
                first = (centres + offset).clip(0, len(present) - 1)
                stop = (centres + offset + self.stride).clip(1, len(present))
                is_seen &= counts[stop] > counts[first]
            centres = centres[is_seen] if is_seen.any() else centres
        return centres

    def pieces(self, signal: np.ndarray) -> np.ndarray:
        firsts = self.positions(signal)[:, None] + self._offsets()
        whole = linearly_bridged(without_missing_ends(signal))
        return VIEWS[self.view].windows(whole, firsts, self.stride)

    def pool(self, values: np.ndarray, variance: np.ndarray) -> np.ndarray:
        return summaries(values.reshape(len(values), -1))

    def lack(self, signal: np.ndarray) -> str | None:
        return None if present_steps(signal).any() else "it has no step without a missing value"

    def _offsets(self) -> np.ndarray:
        """From a window's centre to the start of each of its blocks."""
        return self.stride * np.arange(self.length) - self.span // 2

    def _margin(self, n_steps: int) -> int:
        """The samples at either end on which no window is centred; half are always left."""
        return min(round(_INSIDE * (self.span - self.stride)), n_steps // 4)
