"""The protocol for signals whose time scale is not known, and the defaults that go with it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import groupby
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import AfterValidator, Field

from qrc_hw.errors import InputError, check_choice
from qrc_hw.learning.protocols.cuts import Cut, DifferentCounts, Protocol, last_reading, spread
from qrc_hw.learning.protocols.summaries import SUMMARIES, summaries
from qrc_hw.learning.protocols.view_kernel import PickTable, windows_of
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
_MOST_JOINED = 2**15  # windows of one signal in one cut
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
        return self._cuts([(pick,) for pick in self.all_picks()], n_nodes)

    def joined_cuts(self, n_nodes: int) -> list[Cut]:
        assert self.n_windows, "not fitted"
        at_once, groups = max(1, _MOST_JOINED // self.n_windows), []
        for _, alike in groupby(self.all_picks(), lambda pick: VIEWS[pick.view].is_deviation):
            picks = tuple(alike)
            groups += [picks[first : first + at_once] for first in range(0, len(picks), at_once)]
        return self._cuts(groups, n_nodes)

    def _cuts(self, groups: list[tuple[Pick, ...]], n_nodes: int) -> list[Cut]:
        assert isinstance(self.lengths, tuple) and self.n_windows, "not fitted"
        return [
            ScaleCut(
                f"window{length}_{picks[0].name}",
                length,
                self.n_windows,
                last_reading(length, n_nodes),
                stride=max(pick.stride for pick in picks),
                is_deviation=VIEWS[picks[0].view].is_deviation,
                picks=picks,
            )
            for length in self.lengths
            for picks in groups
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


class _Placing(NamedTuple):
    """The centres of a signal's windows, pick after pick, and how many each pick has."""

    centres: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True, kw_only=True)
class ScaleCut(Cut):
    """Up to `n_pieces` windows of each of some picks. Their positions are their centres."""

    picks: tuple[Pick, ...]

    @property
    def statistics(self) -> list[str]:
        return list(SUMMARIES) * len(self.picks)

    def most_pieces(self, n_steps: int) -> int:
        def n_places(pick: Pick) -> int:
            return len(pick.part.among(n_steps - 2 * _margin(self.length, pick.stride, n_steps)))

        return sum(n * min(self.n_pieces, n_places(pick)) for pick, n in self._alike.items())

    def positions(self, signal: np.ndarray) -> np.ndarray:
        return self._placing(signal).centres

    def count(self, signal: np.ndarray) -> int:
        return len(self.positions(signal))

    def pieces(self, signal: np.ndarray) -> np.ndarray:
        whole = np.ascontiguousarray(linearly_bridged(without_missing_ends(signal)))
        return windows_of(whole, self._table, *self._placing(signal), self.length)

    def pool(self, signal: np.ndarray, values: np.ndarray, variance: np.ndarray) -> np.ndarray:
        counts = self._placing(signal).counts if len(self.picks) > 1 else None
        return summaries(values.reshape(len(values), -1), counts)

    def lack(self, signal: np.ndarray) -> str | None:
        return None if present_steps(signal).any() else "it has no step without a missing value"

    @cached_property
    def _table(self) -> PickTable:
        return PickTable.of(self.picks)

    @cached_property
    def _alike(self) -> Counter[Pick]:
        """How many picks have each stride and part. A view does not move the windows."""
        return Counter(pick._replace(view="") for pick in self.picks)

    def _placing(self, signal: np.ndarray) -> _Placing:
        return _placing(self, present_steps(without_missing_ends(signal)).tobytes())


@lru_cache(maxsize=8)
def _placing(cut: ScaleCut, present_bytes: bytes) -> _Placing:
    """It depends only on which steps are present, which most signals have in common."""
    present = np.frombuffer(present_bytes, bool)

    @cache
    def centres(stride: int, part: Part) -> np.ndarray:
        candidates = _possible_centres(cut.length, stride, present)
        return spread(candidates[part.among(len(candidates))], cut.n_pieces)

    each = [centres(pick.stride, pick.part) for pick in cut.picks]
    return _Placing(np.concatenate(each), np.array(list(map(len, each))))


def _possible_centres(length: int, stride: int, present: np.ndarray) -> np.ndarray:
    """Every step on which a window could be centred."""
    margin = _margin(length, stride, len(present))
    centres = np.arange(margin, len(present) - margin)
    if present.all():
        return centres
    counts, is_seen = np.r_[0, np.cumsum(present)], np.ones(len(centres), bool)
    for block in range(length):  # one beyond the ends counts as the end sample
        first = centres + stride * block - length * stride // 2
        stop = (first + stride).clip(1, len(present))
        is_seen &= counts[stop] > counts[first.clip(0, len(present) - 1)]
    return centres[is_seen] if is_seen.any() else centres


def _margin(length: int, stride: int, n_steps: int) -> int:
    """The samples at either end on which no window is centred; half are always left."""
    return min(round(_INSIDE * ((length - 1) * stride)), n_steps // 4)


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
