"""Which depth, tiles and shots bring one signal's readings closest to the exact ones."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Self

import numpy as np

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.fitted import Fitted
from qrc_hw.devices.cost import MAX_EXECUTIONS
from qrc_hw.devices.noise import contrast_loss
from qrc_hw.devices.tiling import Tile, TileChoice
from qrc_hw.errors import InputError
from qrc_hw.execution.engines.emulator import EmulatorEngine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.layout import tiles_for
from qrc_hw.execution.mitigation import mitigator_named
from qrc_hw.execution.plan import Plan
from qrc_hw.learning.statistics import rms
from qrc_hw.model.feed import Feed
from qrc_hw.workflow.budget import FEWEST_SHOTS, Budget
from qrc_hw.workflow.experiment import Experiment

if TYPE_CHECKING:
    from qrc_hw.tasks.compare.task import PreparedCompare

# From rehearsals of chains of 8 sites. With x the logarithm of the contrast that the last reading
# loses by the published errors, an extrapolation leaves a bias of _BIAS·x^1.5, and one shot has a
# scatter of _SCATTER·exp(_GROWTH·x).
_BIAS, _SCATTER, _GROWTH = 0.16, 1.1, 1.6
_FORMULA_WEIGHT = 1.5  # its error counts more, since no error bar shows it
_FEW_SHOTS = 2304  # the fewest with which a reading has all its copies
_SPANS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24, 32, 48, 64)
_USELESS_ERROR = 0.05  # of a formula; longer spans are not tried
# The longest time that a layer of free fermions stands for, in units of their hopping. A block then
# reaches half as far as its gates could. Longer ones would draw on the circuit's power to do any
# rotation of a short chain, and leave less and less of the evolution to the device.
_LONGEST_FREE_LAYER = 0.25


@dataclass(frozen=True)
class SignalBudget(Budget):
    """The QPU budget of a comparison. It buys shots, and settles any tiles and span left open.

    Attributes:
        feed: the signal, and its readings.
    """

    feed: Feed

    shot_choices = tuple(map(round, np.geomspace(FEWEST_SHOTS, MAX_EXECUTIONS // 2, 1024)))

    @classmethod
    def of(cls, task: "PreparedCompare", feed: Feed, seconds: float) -> Self:
        """This comparison's budget. Raises InputError unless it runs circuits on a device."""
        experiment = task.experiment
        if not (experiment.uses("device") and experiment.device):
            raise InputError("a QPU budget needs circuits on a device, as in the preset faithful")
        return cls(task, seconds, feed.n_channels, (), feed)

    def tiles_of(self, experiment: Experiment) -> tuple[Tile, ...]:
        assert experiment.loaded_device is not None
        model = experiment.reservoir, experiment.circuits
        return tiles_for(*model, experiment.loaded_device, experiment.tiles)

    def rounds(self, experiment: Experiment, plan: Plan) -> list[tuple[int, int]]:
        if plan.reservoir.reads_each_step:
            return [(self.feed.read_at[-1], 1)]
        return [(reading, -(-plan.n_copies // len(plan.tiles))) for reading in self.feed.read_at]

    def fitted(self, keeps_shots: bool = False) -> Experiment:
        """The experiment whose error is expected to be least, by the published calibration."""
        asked = self.task.experiment
        errors = _formula_errors(asked, self.feed)
        choices = [
            replace(asked, circuits=circuits, tiles=tiles)
            for circuits, tiles in product(errors, self._tile_choices(asked))
        ]
        if len(choices) > 1:
            choices.sort(key=lambda each: self._expected(each, errors[each.circuits], keeps_shots))
        if keeps_shots:
            return choices[0]
        if fitting := self.with_most_shots(choices[0]):
            return fitting
        least = self.needed(replace(choices[0], shots=FEWEST_SHOTS))
        raise InputError(
            f"{self.seconds:g} s cannot pay for these readings; that needs at least {least:,} s. "
            "Raise `max_qpu_seconds`, or take fewer `steps`"
        )

    def _tile_choices(self, experiment: Experiment) -> list[TileChoice]:
        """The numbers of tiles that a reading's copies fill evenly, unless the tiles are given."""
        if experiment.tiles is not None or experiment.reservoir.reads_each_step:
            return [experiment.tiles]
        n_copies = mitigator_named(experiment.mitigation).n_copies(experiment.shots)
        most = len(self.tiles_of(replace(experiment, tiles=n_copies)))
        return [count for count in range(1, most + 1) if n_copies % count == 0]

    def _expected(self, experiment: Experiment, formula_error: float, keeps_shots: bool) -> float:
        """The rms error that this experiment is likely to have, once its shots fill the budget."""
        plan, shots = self.plan_of(experiment), float(experiment.shots or 0)
        assert plan.device is not None
        chains = replace(plan, device=plan.device.as_published()).chains
        deepest = plan.deepest(self.feed)
        loss = np.mean([deepest.total(partial(contrast_loss, chain=chain)) for chain in chains])
        if not keeps_shots:
            # Large circuits take several jobs, each with its margin and its readout check.
            few = replace(experiment, shots=_FEW_SHOTS)
            spare_shots = (self.seconds - self.needed(few)) * 1e6 / (plan.device.rep_delay_us + 30)
            shots = max(1.0, _FEW_SHOTS + spare_shots * len(chains) / len(self.feed.read_at))
        scatter = _SCATTER * np.exp(min(_GROWTH * loss, 50)) / shots**0.5
        return float(np.linalg.norm([_FORMULA_WEIGHT * formula_error, _BIAS * loss**1.5, scatter]))


def _formula_errors(experiment: Experiment, feed: Feed) -> dict[Compiler, float]:
    """The circuits to choose from, each with its error on ideal gates.

    That is measured on the signal's mirror image, so that no choice is made by the answer.
    """
    asked, reservoir = experiment.circuits, experiment.reservoir
    if not (isinstance(asked, Fitted) and asked.span is None):
        return {asked: 0.0}
    longest = np.inf
    if reservoir.is_free and (hopping := max(map(abs, reservoir.bonds.values()), default=0.0)):
        longest = _LONGEST_FREE_LAYER * (asked.layers - 1) / (hopping * reservoir.hold)
    probe = reservoir, -feed.signals[:, ::-1], None, "occupations"
    errors: dict[Compiler, float] = {}
    with suppress(InputError):  # a model that is too large keeps the usual span
        exact = ExactEngine().run(*probe).values
        for span in _SPANS:
            circuits = replace(asked, span=span)
            errors[circuits] = rms(EmulatorEngine(circuits, None).run(*probe).values - exact)
            if errors[circuits] > _USELESS_ERROR or span + 1 > min(longest, feed.signals.shape[1]):
                break
    return errors or {replace(asked, span=asked.n_values): 0.0}
