"""The Lindblad equation of qubits or transmons, driven by control pulses."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike

from qrc_hw.errors import InputError
from qrc_hw.execution.draws import draw_counts, in_random_order, root_seed, signal_seeds
from qrc_hw.execution.engines.base import KnowsUnset, SamplingEngine
from qrc_hw.execution.engines.dynamics.process import Workers
from qrc_hw.execution.engines.dynamics.setup import Setup
from qrc_hw.execution.estimation import Averaging, estimate_outcomes, measured_parts
from qrc_hw.execution.outcomes import Outcomes
from qrc_hw.execution.plan import Shots, require_drawable
from qrc_hw.execution.running import Stepper, input_so_far
from qrc_hw.execution.samples import Samples, samples_of
from qrc_hw.execution.scores import require_score_memory
from qrc_hw.execution.trace import Trace
from qrc_hw.model.dissipation import flip_bits
from qrc_hw.model.feed import Feed, as_real_array, checked_signals, with_positions
from qrc_hw.model.observables import Observables
from qrc_hw.model.pulses.generator import Generator
from qrc_hw.model.pulses.line import ControlLine
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.transmons import Transmons
from qrc_hw.parallel import parallel_map, worker_count
from qrc_hw.settings.types import NOT_STORED, Natural
from qrc_hw.solvers.pulsed.readings import Reader
from qrc_hw.solvers.pulsed.series import Series
from qrc_hw.solvers.pulsed.system import Space

if TYPE_CHECKING:
    from pandas import DataFrame

IntegratorName = Literal["auto", "qiskit-dynamics"]
Finish = Callable[[Outcomes, np.ndarray, Feed, np.ndarray], np.ndarray]
Readers = Callable[[Space, int, str], Reader]

_TOLERANCE, _TOLERANCE_OF_ONE_SHOT = 1e-7, 0.01


class DynamicsEngine(KnowsUnset, SamplingEngine):
    """Solves the master equation under the pulses that a generator and its lines deliver.

    Signals are solved in batches, on every core, and only in the states that they can reach.
    Worker processes start when they are first needed, and serve later runs until Python ends.

    Args:
        line: the generator and line that shape the input; ideal by default.
        shots: per reading; by default None, for no sampling.
        seed: by default None, for fresh randomness on every run.
        python: an interpreter that has qiskit-dynamics. By default uv sets one up on first use.
        transmons: what the sites are; by default two-level qubits. Traces then have `leakage`.
        integrator: "qiskit-dynamics", which runs in worker processes. "auto" takes that too, except
            for transmons without `python`, whose stiff equation a Chebyshev series solves far
            faster.

    Raises:
        QrcError: if a worker cannot be installed, or dies.
    """

    line: ControlLine = ControlLine()
    shots: Shots | None = None
    seed: Natural | None = None
    python: Annotated[str | Path | None, NOT_STORED] = None
    transmons: Transmons | None = None
    integrator: IntegratorName = "auto"

    name = "dynamics"

    def waveforms(self, reservoir: Reservoir, signal: ArrayLike) -> "DataFrame":
        """What the generator plays for one signal, with any ramps and predistortion.

        Args:
            reservoir: the model, which says what each channel drives and for how long.
            signal: (n_steps,) or (n_steps, n_channels), used as given. It is read at its end.

        Returns:
            A row for each sample, which starts at `time_ns`; the input begins at 0. Each site that
            gets a pulse has a column such as `site1_mhz`, and `site1_volts` if the line has
            `mhz_per_volt`.

        Raises:
            InputError: for a circuit or feedback, and for pulses beyond the generator's range.
        """
        if reservoir.feedback:
            raise InputError("with feedback the pulses depend on the readings, so none is fixed")
        self._setup(reservoir)
        (checked,) = checked_signals(as_real_array(signal, "signal")[None])
        return Generator(reservoir, self.line, checked.shape[1]).frame(checked)

    def measure(self, reservoir: Reservoir, feeds: Iterable[Feed]) -> Iterator[Samples]:
        def listed(outcomes: Outcomes, _: np.ndarray, part: Feed, seeds: np.ndarray) -> np.ndarray:
            shots = outcomes.to_shots()
            return in_random_order(shots.reshape(len(part), -1, *shots.shape[1:]), seeds)

        with Workers(self.python) as workers:
            readers = self._readers(reservoir, workers)
            errors = self._setup(reservoir).readout_errors()
            for feed, shots in self._solved(readers, reservoir, feeds, listed):
                averaging = Averaging(reservoir, "none", True, feed.basis)
                yield samples_of(np.concatenate(shots), feed, [errors], 0, averaging)

    def seconds(self, reservoir: Reservoir, feed: Feed, observables: Observables) -> float:
        n_bases = len(measured_parts(reservoir, observables))
        return n_bases * self._setup(reservoir).seconds(feed) / worker_count()

    def stepper(self, reservoir: Reservoir, observables: Observables, like: Feed) -> Stepper:
        workers = Workers(self.python)
        estimates = partial(self._estimates_from, self._readers(reservoir, workers))

        def step(feed: Feed) -> Trace:
            with workers:
                return next(self._traces(estimates, reservoir, observables, [feed]))

        return step

    def _check_variant(self, reservoir: Reservoir, feed: Feed, part: Observables) -> None:
        require_drawable(self.shots)
        self._setup(reservoir).check(feed)
        require_score_memory(2**reservoir.n_sites, part)

    def _estimates(
        self, reservoir: Reservoir, feeds: Iterable[Feed], parts: Mapping[str, Observables]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        with Workers(self.python) as workers:
            readers = self._readers(reservoir, workers)
            yield from self._estimates_from(readers, reservoir, feeds, parts)

    def _estimates_from(
        self,
        readers: Readers,
        reservoir: Reservoir,
        feeds: Iterable[Feed],
        parts: Mapping[str, Observables],
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        has_leakage = self.transmons is not None

        def estimated(
            outcomes: Outcomes, leakage: np.ndarray, part: Feed, _: np.ndarray
        ) -> np.ndarray:
            found = estimate_outcomes(outcomes, parts[part.basis]).reshape(3, *leakage.shape, -1)
            return Trace.stacked(found, leakage if has_leakage else None)

        for feed, found in self._solved(readers, reservoir, feeds, estimated):
            yield feed.readings, np.concatenate(found, axis=1)

    def _solved(
        self, readers: Readers, reservoir: Reservoir, feeds: Iterable[Feed], finish: Finish
    ) -> Iterator[tuple[Feed, list[np.ndarray]]]:
        """Each feed, with `finish(outcomes, leakage, batch, seeds)` for each of its batches."""
        require_drawable(self.shots)
        setup, root = self._setup(reservoir), root_seed(self.seed)
        for feed, position in with_positions(feeds, len):
            setup.check(feed)
            reader = readers(setup.space(feed), feed.n_channels, feed.basis)
            solve = partial(self._solve_batch, reader, setup, finish)
            seeds = signal_seeds(root, reservoir, feed, position)
            jobs = [(feed[rows], seeds[rows]) for rows in setup.batches(feed, self.shots)]
            stays_here = setup.uses_workers or bool(feed.past)
            yield feed, list(parallel_map(solve, jobs, self.name, in_this_process=stays_here))

    def _solve_batch(
        self, reader: Reader, setup: Setup, finish: Finish, batch: Feed, seeds: np.ndarray
    ) -> np.ndarray:
        reservoir, past, key = setup.reservoir, batch.past, batch.variant
        times = reservoir.reading_times(batch.readings)
        if past and past.n_readings:
            last_reading = float(reservoir.reading_times(np.array(past.n_readings - 1)))
            found = reader(input_so_far(batch), times, past.states(key), last_reading)
        else:
            found = reader(input_so_far(batch) if past else batch.signals, times)
        if past:
            past.keep(key, found.states)
        weights = found.probabilities
        if errors := setup.readout_errors():
            weights = flip_bits(weights, list(errors.up[:, None]), list(errors.down[:, None]))
        if self.shots is not None:
            weights = draw_counts(weights, self.shots, seeds)
        outcomes = Outcomes.of_weights(weights[:, :, None], self.shots)
        return finish(outcomes, found.leakage, batch, seeds)

    def _readers(self, reservoir: Reservoir, workers: Workers) -> Readers:
        """What gives the reader for a space, a number of channels and a basis, each built once."""

        @cache
        def reader(space: Space, n_channels: int, basis: str) -> Reader:
            setup, generator = self._setup(reservoir), Generator(reservoir, self.line, n_channels)
            system = setup.system(space, generator.wiring)
            if setup.uses_workers:
                return Reader(system, generator, workers.integrator(system), basis)
            return Reader(system, generator, Series(system, setup.tolerance), basis)

        return reader

    def _setup(self, reservoir: Reservoir) -> Setup:
        tolerance = _TOLERANCE_OF_ONE_SHOT / math.sqrt(self.shots) if self.shots else _TOLERANCE
        if self.transmons and self.transmons.tolerance:
            tolerance = self.transmons.tolerance
        uses_workers = not self.transmons or self.integrator != "auto" or self.python is not None
        return Setup(reservoir, self.line, self.transmons, tolerance, uses_workers)
