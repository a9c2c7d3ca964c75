"""The features that a forecast's settings call for, and shorter ones to fall back on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from qrc_hw.errors import InputError
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.learning.forecasting.features import STRETCH, Readings, Restarted, Streamed
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.workflow.experiment import Experiment

if TYPE_CHECKING:
    from qrc_hw.tasks.forecast.task import Forecast

_LENGTHS, _READINGS = (1, 2, 3, 4, 6, 8, 12, 16), (1, 2, 4, 8, 12)
_WASHOUTS = (10, 6, 3, 2, 1)  # as the readings get fewer
_USUAL = {
    "lengths": _LENGTHS,
    "readings": _READINGS,
    "washout": _WASHOUTS[0],
    "stretch": STRETCH,
}
_DEPTHS = (1, 2, 4, 8)  # the longest windows that a closed loop tries before all of them
_MOST_FEATURES = 1500  # of those that it tries


def features_by_reach(experiment: Experiment, task: "Forecast") -> Iterator[Readings]:
    """The features that the reservoir calls for, and then shorter ones, if the task allows.

    They are those of the exact engine.

    Raises:
        InputError: for a setting that these features have no use for.
    """
    reservoir = experiment.reservoir
    _require_used(task, reservoir)
    source = reservoir, experiment.observables, ExactEngine()
    if not reservoir.acts_in_mid_circuit:
        for lengths in [task.lengths] if task.lengths else _ever_fewer(_LENGTHS):
            yield Restarted(*source, lengths)
        return
    usual = [
        count for count in _READINGS if count == 1 or count * reservoir.n_nodes <= _READINGS[-1]
    ]
    all_readings = [task.readings] if task.readings else _ever_fewer(usual)
    washouts = _WASHOUTS if task.washout is None else [task.washout]
    for level in range(len(_READINGS)):
        readings = all_readings[min(level, len(all_readings) - 1)]
        yield Streamed(*source, readings, washouts[min(level, len(washouts) - 1)], task.stretch)


def settings_of(features: Readings) -> dict[str, Any]:
    """The settings of the task that give these features."""
    if isinstance(features, Streamed):
        return {"readings": features.readings, "washout": features.washout}
    assert isinstance(features, Restarted)
    return {"lengths": features.lengths}


def features_to_try(longest: Readings, may_shorten: bool) -> list[Readings]:
    """The features among which a forecast of many steps chooses, the simplest first.

    Args:
        may_shorten: whether windows may be left out. Fewer are then read at more nodes.
    """
    if isinstance(longest, Streamed):
        return [replace(longest, readings=(count,)) for count in longest.readings]
    assert isinstance(longest, Restarted)
    depths = [depth for depth in _DEPTHS if may_shorten and depth < longest.reach]
    found: list[Readings] = []
    for depth in [*depths, longest.reach]:
        lengths = tuple(length for length in longest.lengths if length <= depth)
        n_read = max(1, longest.reservoir.n_nodes // len(lengths))
        found.append(replace(longest, lengths=lengths, n_read=n_read))
    return [each for each in found if each is found[0] or each.sizes[-1] <= _MOST_FEATURES]


def _require_used(task: "Forecast", reservoir: Reservoir) -> None:
    unused = ["readings", "stretch", "washout"]
    if reservoir.acts_in_mid_circuit:
        unused = ["lengths"] if reservoir.reads_each_step else ["lengths", "stretch"]
    for name in unused:
        if getattr(task, name) not in (None, _USUAL[name]):
            raise InputError(f"task.{name} has no effect {_told_apart(reservoir)}")


def _told_apart(reservoir: Reservoir) -> str:
    """What decides a reservoir's features, for a message."""
    if reservoir.reset_sites or not reservoir.acts_in_mid_circuit:
        return f"{'with' if reservoir.reset_sites else 'without'} reset_sites"
    if reservoir.reads_each_step:
        return "on a reservoir that is read as it goes"
    return "on a reservoir whose qubits are written or reset; its readings go by `rewind`"


def _ever_fewer(sizes: Sequence[int]) -> list[Sequence[int]]:
    return [sizes[:count] for count in range(len(sizes), 0, -1)]
