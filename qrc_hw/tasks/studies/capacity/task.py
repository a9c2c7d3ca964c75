"""The settings of the study of capacity, its random input, and the engines that it runs."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import AfterValidator, Field

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.circuits.trotter import Trotter
from qrc_hw.datasets.built_in import MOST_ORDER
from qrc_hw.devices.device import Device
from qrc_hw.errors import MOST_VALUES, InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.emulator import EmulatorEngine, UncoupledEngine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.plan import require_drawable
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed
from qrc_hw.model.initial_state import GROUND
from qrc_hw.model.observables import DEFAULT_OBSERVABLES, ObservableChoice
from qrc_hw.model.paulis import qubits_of
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings.types import Count, Listed, Natural, Whole
from qrc_hw.studies.capacity import functions_of_the_past, resolvable_capacities, steps_to_forget
from qrc_hw.tasks.studies.capacity.readings import Readings, can_draw_shots
from qrc_hw.tasks.studies.capacity.result import EXACT, UNCOUPLED, Capacity, Measured
from qrc_hw.tasks.studies.capacity.trials import Trials
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.runner import run
from qrc_hw.workflow.task import ENGINE_KEYS, LEARNING_KEYS, Evaluation, PreparedTask, Task

_WASHOUT, _FORGETTING_RUNS, _FORGETTING_STEPS = 20, 32, 100
_FINE_STEPS = Trotter(dt=None, steps=10)

_Ascending = AfterValidator(lambda values: tuple(sorted(set(values))))
_Orders = Annotated[
    Listed[Annotated[Whole, Field(ge=2, le=MOST_ORDER)]], Field(max_length=MOST_VALUES), _Ascending
]


class CapacityStudy(Task):
    """What a reservoir remembers and computes of a random input, and how fast it forgets.

    Attributes:
        delays: the furthest step back.
        degree: the highest degree of a product of past inputs.
        runs: how many steps are read.
        shots: numbers of shots to set beside the exact readings.
        parity: numbers of the latest bits of a binary input, whose parity is to be given.
        narma: the orders of NARMA to follow.
    """

    delays: Annotated[Natural, Field(le=1000)] = 20
    degree: Annotated[Count, Field(le=20)] = 4
    runs: Annotated[Whole, Field(ge=100, le=10**7)] = 10_000
    shots: Annotated[Listed[Count], _Ascending] = (100, 10_000, 1_000_000)
    parity: _Orders = (2, 3, 4, 5)
    narma: _Orders = (2, 5, 10)

    kind = "capacity_study"
    ignores = (
        ENGINE_KEYS - {"circuits", "device", "noise"} | LEARNING_KEYS - {"observables"} | {"data"}
    )
    preset = "streaming"
    shortened_by = ("fewer `runs`",)

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        return {"device": None}

    def prepare(self, experiment: Experiment, data: None) -> "PreparedCapacityStudy":
        return PreparedCapacityStudy(experiment, data)


class PreparedCapacityStudy(PreparedTask):
    """The study of capacity, which draws its own input.

    Each step that is read ends a run of its own, which suits a memory that does not fade too. If
    the reservoir writes or resets qubits, and is seen to forget, many are read in a row instead.
    """

    def __init__(self, experiment: Experiment, data: None) -> None:
        super().__init__(experiment, data)
        assert isinstance(experiment.task, CapacityStudy)
        self._task = task = experiment.task
        reservoir, width = self.reservoir, len(self.observables) * self.reservoir.n_nodes
        reservoir.inputs(1)
        require_drawable(max(task.shots, default=None))
        if task.shots and not can_draw_shots(self.observables):
            raise InputError("shots cannot be drawn for these observables; give `task.shots=[]`")
        if task.runs < 10 * width:
            raise InputError(f"{width:,} readings need at least {10 * width:,} `runs`")
        self._functions = functions_of_the_past(task.delays, task.degree)
        self._reach = max(task.delays + 1, *task.parity, *task.narma, 1)
        per_run = 48 * (len(self._functions) + width + self._reach + _WASHOUT)
        require_memory("the study", lambda n: n * per_run, task.runs, "runs")
        self._may_be_long = reservoir.acts_in_mid_circuit and not reservoir.reset_sites

    @cached_property
    def reservoir(self) -> Reservoir:
        """The experiment's, with every circuit from the start: one pass then gives all readings."""
        return replace(self.experiment.reservoir, rewind=None)

    def streams(self) -> Iterator[Iterable[Feed]]:
        return ([feed] for feed in self._trials(self._may_be_long).feeds(self.reservoir.n_nodes))

    def evaluations(self, engine: Engine | None) -> dict[Hashable, Evaluation]:
        circuits, device = self.experiment.circuits, self.experiment.rehearsed_device
        found: dict[Hashable, Evaluation] = {}
        if device:  # a linear readout undoes readout errors by itself
            rehearsal = EmulatorEngine(circuits, None, self.experiment.seed, device, "none", 1)
            found[device.name] = Evaluation(self, rehearsal)
        found[EXACT] = Evaluation(self, ExactEngine(), is_reference=bool(device))
        return found | {UNCOUPLED: self._control()}

    def evaluate(self, engine: Engine) -> Measured:
        task, rng = self._task, np.random.default_rng([self.experiment.seed, 1])
        forgetting = self._forgetting(engine)
        trials = self._trials(self._may_be_long and steps_to_forget(forgetting) is not None)
        uniform, *binary = (
            Readings.of(engine, self.reservoir, feed, self.observables, bool(task.shots))
            for feed in trials.feeds(self.reservoir.n_nodes)
        )
        rows = uniform.by_shots(task.shots, rng)
        found = {shots: trials.capacities(own) for shots, own in rows.items()}
        table = pd.concat({float(n): own for n, (own, _) in found.items()}, names=["shots"])
        _, rank = found[np.inf]
        resolvable = {np.inf: rank + 1.0}
        if task.shots:
            each = resolvable_capacities(rows[np.inf], uniform.shot_covariance(), task.shots)
            resolvable |= zip(task.shots, each, strict=True)
        of_signs = binary[0].by_shots(task.shots, rng) if binary else {}
        return Measured(
            table.reset_index("shots").reset_index(drop=True),
            rank,
            resolvable,
            {shots: trials.parities(own) for shots, own in of_signs.items()},
            {shots: trials.narma_errors(own) for shots, own in rows.items()},
            trials.narma_errors(trials.past),
            forgetting,
        )

    def result(self, evaluated: Mapping[str, Measured]) -> Capacity:
        name, *others = evaluated
        return Capacity(name, evaluated[name], {other: evaluated[other] for other in others})

    def _trials(self, is_long: bool) -> Trials:
        task = self._task
        in_a_row, washout = (_FORGETTING_STEPS, _FORGETTING_STEPS) if is_long else (1, _WASHOUT)
        shape = -(-task.runs // in_a_row), washout + self._reach + in_a_row - 1
        inputs = np.random.default_rng(self.experiment.seed).uniform(-1, 1, shape)
        return Trials(inputs, in_a_row, self._reach, self._functions, task.parity, task.narma)

    def _control(self) -> Evaluation:
        """Pauli terms without those that join sites, or else circuits without two-qubit gates."""
        task, circuits = self, self.experiment.circuits
        if paulis := self.reservoir.paulis:
            h0 = [(label, w if len(qubits_of(str(label))) < 2 else 0.0) for label, w in paulis.h0]
            with suppress(InputError):  # as for a state that can no longer respond
                alone = replace(self.reservoir, couplings=replace(paulis, h0=h0), interaction=0.0)
                task = PreparedCapacityStudy(replace(self.experiment, reservoir=alone), None)
                circuits = _FINE_STEPS
        return Evaluation(task, UncoupledEngine(circuits, None, 0), is_reference=True)

    def _forgetting(self, engine: Engine) -> np.ndarray:
        """After each step, the rms distance between the readings from two initial states."""
        reservoir, rng = self.reservoir, np.random.default_rng([self.experiment.seed, 2])
        inputs = rng.uniform(-1, 1, (_FORGETTING_RUNS, _FORGETTING_STEPS))
        ends = np.arange(1, _FORGETTING_STEPS + 1) * reservoir.n_nodes - 1
        first, second = (
            engine.run(start, inputs, ends, self.observables).values
            for start in (reservoir, replace(reservoir, initial_state=_other_start(reservoir)))
        )
        return np.sqrt(((first - second) ** 2).mean(axis=(0, 2)))


def _other_start(reservoir: Reservoir) -> str:
    """An initial state with the memory's bits flipped, as far as it can still respond."""
    state = reservoir.initial_state
    if not isinstance(state, str) or state == GROUND:
        return "neel"
    bits = np.array(list(state)) == "1"
    kept = reservoir.read_qubits if reservoir.reset_sites else ()
    flipped = ~np.isin(np.arange(len(bits)), kept)
    if len(set(bits ^ flipped)) == 1 and not reservoir.circuit:
        flipped[np.flatnonzero(flipped)[:1]] = False
    return "".join("1" if bit else "0" for bit in bits ^ flipped)


def capacity_study(
    reservoir: Reservoir,
    observables: ObservableChoice = DEFAULT_OBSERVABLES,
    delays: int = CapacityStudy.delays,
    degree: int = CapacityStudy.degree,
    runs: int = CapacityStudy.runs,
    shots: Sequence[int] = CapacityStudy.shots,
    seed: int = 0,
    *,
    parity: Sequence[int] = CapacityStudy.parity,
    narma: Sequence[int] = CapacityStudy.narma,
    device: Device | str | None = None,
    circuits: Compiler | None = None,
) -> Capacity:
    """Feed uniform input in [−1, 1], and see what a linear readout of every node recovers.

    Beside the result stands the uncoupled control, in which each qubit evolves alone.

    Args:
        reservoir: the model, which takes one channel.
        observables: what is measured, as for `Engine.run`.
        delays: the furthest step back.
        degree: the highest degree of a product of past inputs.
        runs: how many steps are read.
        shots: numbers of shots to set beside the exact readings.
        seed: of the input and the shots.
        parity: numbers of the latest bits of a binary input, whose parity is to be given.
        narma: the orders of NARMA to follow.
        device: rehearse on its best tile, with realistic noise, and set the exact engine beside
            that. By default the result is the exact engine's.
        circuits: of the rehearsal, and of the control for fermions. By default three first-order
            steps for each node.

    Raises:
        InputError: for a reservoir of several channels, too few runs for its readings, or shots
            of observables that cannot be drawn from the outcomes.
    """
    task = CapacityStudy(delays, degree, runs, shots, parity, narma)
    changes = {"task": task, "reservoir": reservoir, "observables": observables, "seed": seed}
    how = {"device": device} | ({"circuits": circuits} if circuits else {})
    return run(Experiment.preset(task=task.kind).changed(changes | how))
