"""The study of capacity: what a reservoir remembers and computes of a random input.

The capacity for a function of past inputs is the share of its variance that a linear readout gives.
Over orthogonal functions, the capacities add up to at most the number of independent readings
(Dambre, Verstraeten, Schrauwen and Massar, "Information Processing Capacity of Dynamical Systems").
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from math import comb
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from pydantic import AfterValidator, Field
from scipy.special import eval_legendre
from scipy.stats import chi2

from qrc_hw.errors import InputError
from qrc_hw.execution.engines.base import Engine
from qrc_hw.execution.engines.exact import ExactEngine
from qrc_hw.execution.plan import require_drawable
from qrc_hw.memory import require_memory
from qrc_hw.model.observables import (
    DEFAULT_OBSERVABLES,
    Moments,
    ObservableChoice,
    Observables,
)
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.sites import GROUND
from qrc_hw.model.traits import Trait
from qrc_hw.settings.types import Count, Listed, Natural, Whole
from qrc_hw.workflow.experiment import Experiment
from qrc_hw.workflow.result import Report, Result, Rows
from qrc_hw.workflow.runner import run
from qrc_hw.workflow.task import ENGINE_KEYS, LEARNING_KEYS, Evaluation, PreparedTask, Task

FALSE_ALARMS = 0.01  # the chance that any function without capacity passes the threshold
_MOST_FUNCTIONS = 300  # of each degree above 1; that sets how far back they reach
_WASHOUT, _FORGETTING_RUNS, _FORGETTING_STEPS = 20, 32, 100
_MOST_LISTED_SITES = 10
_ROUNDING = 1e-8  # a smaller variation of the readings may be the solver's own


if TYPE_CHECKING:
    from matplotlib.figure import Figure


class CapacityStudy(Task):
    """What a reservoir remembers and computes of a random input, and how fast it forgets.

    Args:
        delays: the furthest step back.
        degree: the highest degree of a product of past inputs.
        runs: independent runs, each of which is read once.
        shots: numbers of shots to set beside the exact readings.
    """

    delays: Annotated[Natural, Field(le=1000)] = 20
    degree: Annotated[Count, Field(le=20)] = 4
    runs: Annotated[Whole, Field(ge=100, le=10**7)] = 10_000
    shots: Annotated[Listed[Count], AfterValidator(lambda shots: tuple(sorted(set(shots))))] = (
        100,
        10_000,
        1_000_000,
    )

    kind = "capacity_study"
    ignores = ENGINE_KEYS | LEARNING_KEYS - {"observables"} | {"data"}
    preset = "streaming"

    def prepare(self, experiment: Experiment, data: None) -> "PreparedCapacityStudy":
        return PreparedCapacityStudy(experiment, data)


@dataclass(frozen=True, eq=False)
class Capacity(Result):
    """The result of `capacity_study`.

    Attributes:
        table: a row for each function and each number of `shots`, which is infinite for the exact
            readings. A function is a product of Legendre polynomials, with its `degree`, its
            `delays` and its `capacity`, which is 0 below the `threshold`.
        independent_readings: the rank of the exact readings, which bounds the total.
        forgetting: after each step, the rms distance between the readings from two initial states.
    """

    table: pd.DataFrame
    independent_readings: int
    forgetting: np.ndarray

    def by_degree(self) -> pd.DataFrame:
        """Summed capacities, with a row for each number of shots and a column for each degree."""
        return self.table.pivot_table("capacity", "shots", "degree", "sum")

    def by_delay(self) -> pd.DataFrame:
        """The linear memory, with a row for each number of shots and a column for each delay."""
        linear = self.table[self.table.degree == 1]
        return linear.assign(delay=linear.delays.astype(int)).pivot_table(
            "capacity", "shots", "delay"
        )

    @property
    def steps_to_forget(self) -> int | None:
        """After how many steps the distance stays below a hundredth of its peak; None if never."""
        last = np.flatnonzero(np.r_[True, self.forgetting > self.forgetting.max() / 100])[-1]
        return None if last == len(self.forgetting) else int(last)

    def summary(self) -> dict[str, Any]:
        degrees, delays = self.by_degree(), self.by_delay()
        thresholds = self.table.groupby("shots").threshold.max()
        rows = [
            {
                "shots": None if np.isinf(shots) else int(shots),
                "total": float(degrees.loc[shots].sum()),
                "by_degree": degrees.loc[shots].tolist(),
                "by_delay": delays.loc[shots].tolist(),
                "threshold": float(thresholds[shots]),
            }
            for shots in degrees.index
        ]
        return {
            "total_capacity": rows[-1]["total"],
            "linear_memory": rows[-1]["by_degree"][0],
            "independent_readings": self.independent_readings,
            "steps_to_forget": self.steps_to_forget,
            "forgetting": self.forgetting.tolist(),
            "rows": rows,
        }

    def scores(self) -> dict[str, float]:
        summary = self.summary()
        sampled = {
            f"capacity_{r['shots']}_shots": r["total"] for r in summary["rows"] if r["shots"]
        }
        return {key: summary[key] for key in ("total_capacity", "linear_memory")} | sampled

    def frame(self) -> pd.DataFrame:
        return self.table

    def figure(self) -> "Figure":
        from qrc_hw.studies.figures.studies import draw_capacity

        return draw_capacity(self)

    def report(self) -> Report:
        summary = self.summary()
        rows, steps = summary["rows"], summary["steps_to_forget"]
        degrees = [f"degree {degree}" for degree, _ in enumerate(rows[0]["by_degree"], 1)]
        yield Rows(
            ["shots", "total", *degrees, "threshold"],
            [
                [
                    f"{row['shots']:,}" if row["shots"] else "exact",
                    *(f"{capacity:.2f}" for capacity in (row["total"], *row["by_degree"])),
                    f"{row['threshold']:.2g}",
                ]
                for row in rows
            ],
        )
        yield (
            f"The total cannot exceed the {summary['independent_readings']} independent readings."
        )
        if steps is None:
            yield f"The initial state is not forgotten within {len(summary['forgetting'])} steps."
        else:
            yield f"A hundredth of the initial state's effect is left after {steps} steps."


class PreparedCapacityStudy(PreparedTask):
    """The study of capacity, which draws its own input and runs on the exact engine."""

    def evaluations(self, engine: Engine | None) -> dict[Hashable, Evaluation]:
        return {}

    def result(self, evaluated: Mapping[Any, Any]) -> Capacity:
        task = self.experiment.task
        assert isinstance(task, CapacityStudy)
        return _capacity(self.reservoir, self.observables, task, self.experiment.seed)


def capacity_study(
    reservoir: Reservoir,
    observables: ObservableChoice = DEFAULT_OBSERVABLES,
    delays: int = CapacityStudy.delays,
    degree: int = CapacityStudy.degree,
    runs: int = CapacityStudy.runs,
    shots: Sequence[int] = CapacityStudy.shots,
    seed: int = 0,
) -> Capacity:
    """Feed independent runs of uniform input in [−1, 1], and read every node of their last step.

    That suits a reservoir whose memory does not fade too. It runs on the exact engine.

    Args:
        delays, degree, runs, shots: as for `qrc.tasks.CapacityStudy`.

    Raises:
        InputError: for a reservoir of several channels, too few runs for its readings, or shots
            of observables that cannot be drawn from the outcomes.
    """
    task = CapacityStudy(delays, degree, runs, shots)
    start = Experiment.preset(task=task.kind)
    changes = {"task": task, "reservoir": reservoir, "observables": observables, "seed": seed}
    return run(start.changed(changes))


def _capacity(
    reservoir: Reservoir, wanted: Observables, task: CapacityStudy, seed: int
) -> Capacity:
    delays, degree, runs, rng = task.delays, task.degree, task.runs, np.random.default_rng(seed)
    require_drawable(max(task.shots, default=None))
    functions, width = _functions(delays, degree), len(wanted) * reservoir.n_nodes
    if runs < 10 * width:
        raise InputError(f"{width:,} readings need at least {10 * width:,} `runs`")
    per_run = 48 * (len(functions) + width + delays + _WASHOUT)
    require_memory("the study", lambda n: n * per_run, runs, "runs")
    inputs = rng.uniform(-1, 1, (runs, _WASHOUT + delays + 1))
    past = inputs[:, ::-1]
    targets = np.column_stack([_legendre_product(past, function) for function in functions])

    frames, ranks = [], []
    for count, readings in _readings(reservoir, inputs, wanted, task.shots, rng):
        capacities, threshold, rank = capacities_of(readings.reshape(runs, -1), targets)
        columns = {
            "shots": float(count),
            "degree": list(map(len, functions)),
            "delays": [" ".join(map(str, function)) for function in functions],
        }
        frames.append(pd.DataFrame(columns | {"capacity": capacities, "threshold": threshold}))
        ranks.append(rank)
    return Capacity(
        pd.concat(frames, ignore_index=True), ranks[0], _forgetting(reservoir, wanted, rng)
    )


def capacities_of(readings: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, float, int]:
    """Each target's capacity, the threshold that it has to pass, and the readings' rank.

    On a finite sample, targets overlap by chance, and their capacities could add up to more than
    the rank. So those that pass are made orthogonal, in their order.
    """
    n_runs, centred = len(readings), targets - targets.mean(axis=0)
    directions, sizes, _ = np.linalg.svd(readings - readings.mean(axis=0), full_matrices=False)
    basis = directions[:, sizes > _ROUNDING * n_runs**0.5]
    rank = basis.shape[1]
    # By chance alone, n_runs times a capacity is χ². Products have heavier tails, hence the margin.
    threshold = 1.5 * float(chi2.isf(FALSE_ALARMS / targets.shape[1], max(1, rank))) / n_runs
    passes = ((basis.T @ centred) ** 2).sum(axis=0) > threshold * (centred**2).sum(axis=0)
    shares = ((basis.T @ np.linalg.qr(centred[:, passes])[0]) ** 2).sum(axis=0)
    capacities, by_chance = np.zeros(targets.shape[1]), rank / n_runs
    capacities[passes] = ((shares - by_chance) / (1 - by_chance)).clip(min=0)
    return capacities, threshold, rank


def _functions(delays: int, degree: int) -> list[tuple[int, ...]]:
    """Each function of past inputs, as its delays. A repeated delay raises its degree."""
    found: list[tuple[int, ...]] = [(delay,) for delay in range(delays + 1)]
    for count in range(2, degree + 1):
        reach = max(
            n for n in range(1, delays + 2) if comb(n + count - 1, count) <= _MOST_FUNCTIONS
        )
        found += combinations_with_replacement(range(reach), count)
    return found


def _legendre_product(past: np.ndarray, delays: tuple[int, ...]) -> np.ndarray:
    return np.prod(
        [eval_legendre(n, past[:, delay]) for delay, n in Counter(delays).items()], axis=0
    )


def _readings(
    reservoir: Reservoir,
    inputs: np.ndarray,
    observables: Observables,
    shots: Sequence[int],
    rng: np.random.Generator,
) -> Iterator[tuple[float, np.ndarray]]:
    """The exact readings, and then those from each number of shots."""
    is_listed = (
        observables.n_sites <= _MOST_LISTED_SITES and Trait.OTHER_BASIS not in observables.traits
    )
    if shots and not (is_listed or isinstance(observables, Moments)):
        raise InputError("shots cannot be drawn for these observables; give `task.shots=[]`")
    last, engine = range(-reservoir.n_nodes, 0), ExactEngine()
    if shots and is_listed:
        chances = engine.run(reservoir, inputs, last, "outcomes").values
        yield np.inf, observables.from_probabilities(chances)
        chances = chances.clip(min=0)
        chances /= chances.sum(axis=-1, keepdims=True)
        for count in shots:
            yield count, observables.from_probabilities(rng.multinomial(count, chances) / count)
        return
    means = engine.run(reservoir, inputs, last, observables).values
    yield np.inf, means
    for count in shots:  # which leaves out that the observables share their shots
        yield count, rng.binomial(count, means.clip(0, 1)) / count


def _forgetting(
    reservoir: Reservoir, observables: Observables, rng: np.random.Generator
) -> np.ndarray:
    inputs = rng.uniform(-1, 1, (_FORGETTING_RUNS, _FORGETTING_STEPS))
    ends = np.arange(1, _FORGETTING_STEPS + 1) * reservoir.n_nodes - 1
    first, second = (
        ExactEngine().run(start, inputs, ends, observables).values
        for start in (reservoir, replace(reservoir, initial_state=_other_start(reservoir)))
    )
    return np.sqrt(((first - second) ** 2).mean(axis=(0, 2)))


def _other_start(reservoir: Reservoir) -> str:
    """An initial state with the memory's bits flipped, as far as it can still respond."""
    if reservoir.initial_state == GROUND:
        return "neel"
    bits = np.array(list(reservoir.initial_state)) == "1"
    kept = reservoir.read_qubits if reservoir.reset_sites else ()
    flipped = ~np.isin(np.arange(len(bits)), kept)
    if len(set(bits ^ flipped)) == 1 and reservoir.conserves_number:
        flipped[np.flatnonzero(flipped)[:1]] = False
    return "".join("1" if bit else "0" for bit in bits ^ flipped)
