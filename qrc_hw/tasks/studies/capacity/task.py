"""The settings of the study of capacity, its random input, and the engines that it runs."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import AfterValidator, Field

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.datasets.built_in import MOST_ORDER, narma_response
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
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings.types import Count, Listed, Natural, Whole
from qrc_hw.studies.capacity import (
    capacities_of,
    functions_of_the_past,
    held_out_errors,
    legendre_product,
    resolvable_capacities,
)
from qrc_hw.tasks.studies.capacity.readings import Readings, can_draw_shots
from qrc_hw.tasks.studies.capacity.result import EXACT, UNCOUPLED, Capacity, Measured
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.runner import run
from qrc_hw.workflow.task import ENGINE_KEYS, LEARNING_KEYS, Evaluation, PreparedTask, Task

_WASHOUT, _FORGETTING_RUNS, _FORGETTING_STEPS = 20, 32, 100
_LONG_RUN = 100  # steps that are read in a row, after as long a washout, where qubits are written

_Ascending = AfterValidator(lambda values: tuple(sorted(set(values))))
_Orders = Annotated[
    Listed[Annotated[Whole, Field(ge=2, le=MOST_ORDER)]], Field(max_length=MOST_VALUES), _Ascending
]


class CapacityStudy(Task):
    """What a reservoir remembers and computes of a random input, and how fast it forgets.

    Args:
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
    shortened_by = ("fewer `runs`", "`task.parity=[]`")

    @staticmethod
    def defaults(preset: str) -> dict[str, Any]:
        return {"device": None}

    def prepare(self, experiment: Experiment, data: None) -> "PreparedCapacityStudy":
        return PreparedCapacityStudy(experiment, data)


class PreparedCapacityStudy(PreparedTask):
    """The study of capacity, which draws its own input.

    Most reservoirs are read once in each of many runs, which suits a memory that does not fade
    too. Those that write or reset qubits do forget, so they are read at many steps in a row.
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
        is_long = reservoir.acts_in_mid_circuit and not reservoir.reset_sites
        self._in_a_row, washout = (_LONG_RUN, _LONG_RUN) if is_long else (1, _WASHOUT)
        n_steps = washout + self._reach + self._in_a_row - 1
        per_run = 48 * (len(self._functions) + width + n_steps)
        require_memory("the study", lambda n: n * per_run, task.runs, "runs")
        shape = -(-task.runs // self._in_a_row), n_steps
        self._inputs = np.random.default_rng(experiment.seed).uniform(-1, 1, shape)

    @cached_property
    def reservoir(self) -> Reservoir:
        """The experiment's, with every circuit from the start: one pass then gives all readings."""
        return replace(self.experiment.reservoir, rewind=None)

    def streams(self) -> Iterator[Iterable[Feed]]:
        yield [self._feed(self._inputs)]
        if self._task.parity:
            yield [self._feed(np.sign(self._inputs))]

    def evaluations(self, engine: Engine | None) -> dict[Hashable, Evaluation]:
        circuits, device = self.experiment.circuits, self.experiment.rehearsed_device
        found: dict[Hashable, Evaluation] = {}
        if device:  # a linear readout undoes readout errors by itself
            rehearsal = EmulatorEngine(circuits, None, self.experiment.seed, device, "none", 1)
            found[device.name] = Evaluation(self, rehearsal)
        found[EXACT] = Evaluation(self, ExactEngine(), is_reference=bool(device))
        found[UNCOUPLED] = Evaluation(self, UncoupledEngine(circuits, None, 0), is_reference=True)
        return found

    def evaluate(self, engine: Engine) -> Measured:
        task, rng = self._task, np.random.default_rng([self.experiment.seed, 1])
        (uniform,), *binary = self.streams()
        readings = Readings.of(engine, self.reservoir, uniform, self.observables, bool(task.shots))
        by_shots = {np.inf: readings.means} | {n: readings.sampled(n, rng) for n in task.shots}
        frames, ranks = [], []
        for shots, means in by_shots.items():
            capacities, threshold, rank = capacities_of(_rows(means), self._targets)
            columns = {
                "shots": float(shots),
                "degree": list(map(len, self._functions)),
                "delays": [" ".join(map(str, function)) for function in self._functions],
            }
            frames.append(pd.DataFrame(columns | {"capacity": capacities, "threshold": threshold}))
            ranks.append(rank)
        resolvable = {np.inf: ranks[0] + 1.0}
        if task.shots:
            found = resolvable_capacities(
                _rows(readings.means), readings.shot_covariance(), task.shots
            )
            resolvable |= zip(task.shots, found, strict=True)
        narma = {shots: self._narma_errors(_rows(means)) for shots, means in by_shots.items()}
        parity = {}
        for (feed,) in binary:
            readings = Readings.of(engine, self.reservoir, feed, self.observables, bool(task.shots))
            by_shots = {np.inf: readings.means} | {n: readings.sampled(n, rng) for n in task.shots}
            parity = {shots: self._parities(_rows(means)) for shots, means in by_shots.items()}
        return Measured(pd.concat(frames, ignore_index=True), ranks[0], resolvable, parity, narma)

    def result(self, evaluated: Mapping[str, Measured]) -> Capacity:
        name, *others = evaluated
        engine = ExactEngine() if EXACT in evaluated else self.evaluations(None)[name].engine
        linear = self._narma_errors(self._past(self._inputs))
        beside = {other: evaluated[other] for other in others}
        return Capacity(name, evaluated[name], beside, linear, self._forgetting(engine))

    def _feed(self, inputs: np.ndarray) -> Feed:
        return self.feed(inputs, range(-self._in_a_row * self.reservoir.n_nodes, 0))

    def _past(self, inputs: np.ndarray) -> np.ndarray:
        """For each step that is read, its input and the earlier ones, the latest first."""
        windows = sliding_window_view(inputs, self._reach, axis=1)[:, -self._in_a_row :, ::-1]
        return windows.reshape(-1, self._reach)

    @cached_property
    def _targets(self) -> np.ndarray:
        past = self._past(self._inputs)
        return np.column_stack([legendre_product(past, function) for function in self._functions])

    def _parities(self, readings: np.ndarray) -> dict[int, float]:
        products = self._past(np.sign(self._inputs)).cumprod(axis=1)
        capacities, _, _ = capacities_of(readings, products[:, np.subtract(self._task.parity, 1)])
        return dict(zip(self._task.parity, capacities.tolist(), strict=True))

    def _narma_errors(self, readings: np.ndarray) -> dict[int, float]:
        if not self._task.narma:
            return {}
        errors = held_out_errors(readings, self._narma_targets).tolist()
        return dict(zip(self._task.narma, errors, strict=True))

    @cached_property
    def _narma_targets(self) -> np.ndarray:
        drive = (self._inputs.T + 1) / 4
        responses = (narma_response(drive, order)[-self._in_a_row :] for order in self._task.narma)
        return np.column_stack([response.T.ravel() for response in responses])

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


def _rows(readings: np.ndarray) -> np.ndarray:
    return readings.reshape(len(readings), -1)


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

    Beside the result stands the uncoupled control: the same circuits without two-qubit gates.

    Args:
        delays, degree, runs, shots, parity, narma: as for `qrc.tasks.CapacityStudy`.
        device: rehearse on its best chain, with realistic noise, and set the exact engine beside
            that. By default the result is the exact engine's.
        circuits: of the rehearsal and the control. By default three first-order steps for each
            node, or a circuit's own gates.

    Raises:
        InputError: for a reservoir of several channels, too few runs for its readings, or shots
            of observables that cannot be drawn from the outcomes.
    """
    task = CapacityStudy(delays, degree, runs, shots, parity, narma)
    changes = {"task": task, "reservoir": reservoir, "observables": observables, "seed": seed}
    how = {"device": device} | ({"circuits": circuits} if circuits else {})
    return run(Experiment.preset(task=task.kind).changed(changes | how))
