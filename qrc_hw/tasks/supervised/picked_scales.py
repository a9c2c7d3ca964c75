"""The `Scales` on which a small QPU budget is best spent."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from qrc_hw import progress
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.emulator import RoughEngine
from qrc_hw.learning.features import FeatureMap
from qrc_hw.learning.picking import PARTS, Division, best_picks, share_a_course
from qrc_hw.learning.protocols.cuts import spread
from qrc_hw.learning.protocols.scales import EXACT_WINDOWS, Scales, settled_scaling
from qrc_hw.learning.protocols.views import SAMPLED_VIEWS, WHOLE, Part, Pick
from qrc_hw.learning.signals import Signals

if TYPE_CHECKING:
    from qrc_hw.tasks.supervised.task import PreparedSupervised


_FEWEST_PICKS, _MOST_PICKS = 4, 24  # for signals that share a course
_STEADY_SCALES = 15  # a steady signal's spectrum may have narrow peaks
# Of a pick, in simulation. If it is to have more windows, these get their shots.
_JUDGED_IN_A_PART, _JUDGED_IN_THE_WHOLE = 24, 144
_FEWEST_SIGNALS = 6
_ADVICE = "To do without picking windows, give both protocol.strides and protocol.views."


class _Options(NamedTuple):
    """What to pick from, and the ways to divide the budget among picks."""

    scales: Scales
    parts: Sequence[Part]
    divisions: list[Division]


def picked_scales(task: "PreparedSupervised", n_windows: int, shots: int) -> Scales:
    """The task's scales, with picks among the strides and views that it leaves open.

    Args:
        n_windows: how many the budget buys for each signal, at each window length.
        shots: of each of those.
    """
    experiment, asked = task.experiment, task.experiment.protocol
    assert isinstance(asked, Scales)
    chosen = task.signals_to_pick_on()
    signals, targets = [task.data.signals[i] for i in chosen], task.targets()[chosen]
    if share_a_course(signals, targets):
        scales, parts, divisions = _for_a_common_course(asked, n_windows)
    else:
        scales, parts, divisions = _for_steady_signals(asked, n_windows, signals)

    scaling = settled_scaling(experiment.input_scaling, asked, task.needs_sizes)
    reservoir, observables = experiment.reservoir, experiment.observables
    feature_map = FeatureMap.fit(reservoir, scales, scaling, signals, observables)
    rough = RoughEngine(**vars(experiment.engine(RoughEngine.name)))
    engine = replace(rough, shots=round(shots * n_windows / math.prod(divisions[0])))
    try:
        seconds = _seconds_to_pick(feature_map, signals, engine)
    except InputError as error:
        warnings.warn(f"the windows are spread evenly, and not picked: {error}", stacklevel=1)
        picks = _evenly(feature_map, divisions[-1].n_picks)
    else:
        with progress.job(lambda: seconds, _ADVICE):
            picks = best_picks(feature_map, signals, targets, engine, parts, divisions)
    return replace(asked, picks=[pick.name for pick in sorted(picks)]).fitted(signals, True)


def _for_a_common_course(asked: Scales, n_windows: int) -> _Options:
    """Several picks, each in the part of the signals where it tells most."""
    n_picks = int(np.clip(round(0.6 * n_windows**0.5), _FEWEST_PICKS, _MOST_PICKS))
    n_picks = min(n_picks, n_windows // 2)
    judged = min(n_windows // n_picks, _JUDGED_IN_A_PART)
    plain = (*SAMPLED_VIEWS, "deviation")
    views = asked.views or (*plain, *(f"strong_{view}" for view in plain))
    # So that even a quarter holds enough of the simulated windows.
    scales = replace(asked, views=views, n_windows=4 * judged)
    return _Options(scales, PARTS, [Division(n_picks, judged)])


def _for_steady_signals(asked: Scales, n_windows: int, signals: Signals) -> _Options:
    """Few picks over the whole signals, since only many windows show what is typical."""
    fewest = int(np.clip(n_windows // EXACT_WINDOWS, 1, _MOST_PICKS // 4))
    judged = min(n_windows // fewest, _JUDGED_IN_THE_WHOLE)
    strides = asked.strides or asked.usual_strides(signals, _STEADY_SCALES)
    scales = replace(asked, strides=strides, views=asked.views or SAMPLED_VIEWS, n_windows=judged)
    divisions = [Division(fewest * n, judged // n) for n in (1, 2, 4) if judged // n >= 2]
    return _Options(scales, [WHOLE], divisions)


def _seconds_to_pick(feature_map: FeatureMap, signals: Signals, engine: RoughEngine) -> float:
    """How long picking takes. Raises InputError if it is impossible, or too long."""
    if len(signals) < _FEWEST_SIGNALS:
        raise InputError(f"only {len(signals)} signal(s) are never tested, too few to pick on")
    feature_map.check_engine(engine)
    return progress.bearable(feature_map.seconds(signals, engine))


def _evenly(feature_map: FeatureMap, count: int) -> list[Pick]:
    """Strides from the narrowest to the widest, in the first views."""
    scales = feature_map.protocol
    assert isinstance(scales, Scales) and scales.views
    strides = spread(np.array(scales.strides), count).tolist()
    return [Pick(stride, view) for view in scales.views for stride in strides][:count]
