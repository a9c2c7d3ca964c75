"""The protocol for signals whose time scale is not known, and the defaults that go with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from qrc_hw.errors import InputError, check_choice
from qrc_hw.learning.protocols.cuts import (
    SUMMARIES,
    Cut,
    DifferentCounts,
    Protocol,
    last_reading,
    summaries,
)
from qrc_hw.learning.protocols.views import SAMPLED_VIEWS, USUAL_VIEWS, VIEWS, Part, Pick
from qrc_hw.learning.signals import (
    DEFAULT_SCALING,
    InputScaling,
    Signals,
    linearly_bridged,
    present_steps,
    without_missing_ends,
)
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings.types import Count, Listed, OneOrMore

_N_SCALES = 8
EXACT_WINDOWS = 256
_SAMPLED_WINDOWS = 96
_LENGTH = 9
_WIDEST = 0.8  # the share of a typical signal that the widest window covers
_INSIDE = 0.3  # the share of a window that lies inside the signal on either side of its centre


PickName = Annotated[str, AfterValidator(lambda name: Pick.named(name).name)]

USUAL_SITES = 8


class Scales(Protocol):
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
        views: some of "contrast", "relative", "shape", "slope", "level", "dilated", "ripple",
            "faint" and "deviation"; by default all but the last, or the last two with shots. With
            "strong_" before its name, a view drives 1.5 times as hard.
        picks: the only kinds of windows to feed, as a QPU budget chooses them. "stride4_slope" is
            that stride in that view, and "stride4_slope_25to75" the same in the middle half of a
            signal. On a device, each of a signal's windows then has the same tile in all signals.

    Raises:
        InputError: for a size that is not a positive whole number, or an unknown view or pick.
    """

    lengths: DifferentCounts | None = None
    n_windows: Count | None = None
    strides: DifferentCounts | None = None
    views: Annotated[Listed[str], Field(min_length=1)] | None = None
    picks: OneOrMore[PickName] | None = None

    kind = "scales"

    def __post_init__(self) -> None:
        if self.views is not None:
            for view in self.views:
                check_choice("a view", view, VIEWS)
            object.__setattr__(self, "views", tuple(view for view in VIEWS if view in self.views))
        if self.picks is not None:
            self._check_picks()

    def fitted(self, signals: Signals, is_sampled: bool = False) -> "Scales":
        """These scales, with defaults filled in that suit these signals and this kind of engine."""
        lengths, strides = self.lengths or _LENGTH, self.usual_strides(signals)
        n_windows = self.n_windows or (_SAMPLED_WINDOWS if is_sampled else EXACT_WINDOWS)
        views: Sequence[str] = SAMPLED_VIEWS if is_sampled else USUAL_VIEWS
        if picks := list(map(Pick.named, self.picks or ())):
            strides, views = sorted({p.stride for p in picks}), list({p.view for p in picks})
        return Scales(lengths, n_windows, self.strides or strides, self.views or views, self.picks)

    def usual_strides(self, signals: Signals, count: int = _N_SCALES) -> list[int]:
        """Up to so many, in equal ratios from 1 to where a window covers most of a signal."""
        typical = np.median([len(without_missing_ends(signal)) for signal in signals])
        widest = max(1, _WIDEST * typical / max(1, int(np.max(self.lengths or _LENGTH)) - 1))
        return np.unique(np.geomspace(1, widest, count).round(9).astype(int)).tolist()

    def all_picks(self) -> list[Pick]:
        """For fitted scales: its `picks`, or else every stride in every view."""
        assert isinstance(self.strides, tuple) and self.views, "not fitted"
        if self.picks:
            return list(map(Pick.named, self.picks))
        return [Pick(stride, view) for stride in self.strides for view in self.views]

    def cuts(self, n_nodes: int) -> list[Cut]:
        """For fitted scales: the pieces that are fed at each length, for each pick."""
        assert isinstance(self.lengths, tuple) and self.n_windows, "not fitted"
        return [
            ScaleCut(
                f"window{length}_{pick.name}",
                length,
                self.n_windows,
                last_reading(length, n_nodes),
                stride=pick.stride,
                is_deviation=VIEWS[pick.view].is_deviation,
                view=pick.view,
                part=pick.part,
            )
            for length in self.lengths
            for pick in self.all_picks()
        ]

    def _check_picks(self) -> None:
        picks = list(map(Pick.named, self.picks or ()))
        if not 0 < len(set(picks)) == len(picks):
            raise InputError(f"picks must be one or more different picks, got {self.picks!r}")
        strides = self.strides if isinstance(self.strides, tuple) else None
        for pick in picks:
            if pick.stride not in (strides or [pick.stride]) or pick.view not in (
                self.views or VIEWS
            ):
                raise InputError(
                    f"the pick {pick.name} is not among the strides and views. To use those "
                    "instead, set picks to none"
                )


@dataclass(frozen=True, kw_only=True)
class ScaleCut(Cut):
    """The windows of one scale in one view and part. Their positions are their centres."""

    view: str
    part: Part

    @property
    def statistics(self) -> list[str]:
        return list(SUMMARIES)

    def most_pieces(self, n_steps: int) -> int:
        return min(self.n_pieces, len(self.part.among(n_steps - 2 * self._margin(n_steps))))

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
        return centres[self.part.among(len(centres))]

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


def scales_reservoir(n_channels: int = 1) -> Reservoir:
    """The default reservoir for `Scales`, whose short windows need a strong drive on many sites."""
    return Reservoir.aah(
        max(USUAL_SITES, n_channels),
        delta=1.1,
        kappa=4.0,
        hold=0.5,
        n_nodes=1,
        dissipation=None,
        input_sites="spread",
    )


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
