"""The Lindblad equation of qubits or transmons, driven by control pulses."""

import math
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike

from qrc_hw.errors import InputError, check_integer
from qrc_hw.execution.draws import draw_counts, in_random_order, root_seed, signal_seeds
from qrc_hw.execution.engines.base import KnowsUnset, SamplingEngine
from qrc_hw.execution.engines.dynamics.process import Workers
from qrc_hw.execution.estimation import Averaging, estimate_outcomes, measured_parts
from qrc_hw.execution.outcomes import Outcomes
from qrc_hw.execution.plan import Shots, require_drawable
from qrc_hw.execution.readout_errors import ReadoutErrors
from qrc_hw.execution.running import Stepper, input_so_far
from qrc_hw.execution.samples import Samples, samples_of
from qrc_hw.execution.scores import require_score_memory
from qrc_hw.execution.trace import Trace
from qrc_hw.memory import require_memory
from qrc_hw.model.dissipation import flip_bits
from qrc_hw.model.feed import Feed, as_real_array, checked_signals, opened, with_positions
from qrc_hw.model.observables import Observables
from qrc_hw.model.pulses.generator import Generator
from qrc_hw.model.pulses.line import ControlLine
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.transmons import MOST_TRANSMONS, Transmons
from qrc_hw.parallel import parallel_map, worker_count
from qrc_hw.settings.types import NOT_STORED, Natural
from qrc_hw.solvers.durations import pulse_seconds
from qrc_hw.solvers.pulsed.readings import Reader
from qrc_hw.solvers.pulsed.series import WIDTH, Series
from qrc_hw.solvers.pulsed.system import Space, is_pure, qubit_system, transmon_system
from qrc_hw.solvers.pulsed.truncation import levels_for, n_elements, qubit_space, transmon_space
from qrc_hw.solvers.table import choose_solver

if TYPE_CHECKING:
    from pandas import DataFrame

IntegratorName = Literal["auto", "qiskit-dynamics"]
Finish = Callable[[Outcomes, np.ndarray, Feed, np.ndarray], np.ndarray]

_LONGEST_PHASE = 2.5e4  # of the input in one hold; an explicit solver needs a step for every turn
_TOLERANCE, _TOLERANCE_OF_ONE_SHOT = 1e-7, 0.01
_ELEMENTS_AT_ONCE, _NUMBERS_AT_ONCE = 2**15, 2**21  # in the states of a batch, and in all else
_WORTH_A_WORKER = 3.0  # seconds, which is about what one takes to start


class DynamicsEngine(KnowsUnset, SamplingEngine):
    """Solves the master equation under the pulses that a generator and its lines deliver.

    Signals are solved in batches, on every core, and only in the states that they can reach.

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
        self._check_model(reservoir)
        (checked,) = checked_signals(as_real_array(signal, "signal")[None])
        return Generator(reservoir, self.line, checked.shape[1]).frame(checked)

    def measure(self, reservoir: Reservoir, feeds: Iterable[Feed]) -> Iterator[Samples]:
        def listed(outcomes: Outcomes, _: np.ndarray, part: Feed, seeds: np.ndarray) -> np.ndarray:
            shots = outcomes.to_shots()
            return in_random_order(shots.reshape(len(part), -1, *shots.shape[1:]), seeds)

        with Workers(self.python) as workers:
            for feed, shots in self._solved(
                self._readers(reservoir, workers), reservoir, feeds, listed
            ):
                averaging = Averaging(reservoir, "none", True, feed.basis)
                errors = self._readout_errors(reservoir)
                yield samples_of(np.concatenate(shots), feed, [errors], 0, averaging)

    def seconds(self, reservoir: Reservoir, feed: Feed, observables: Observables) -> float:
        n_bases = len(measured_parts(reservoir, observables))
        return n_bases * self._seconds(reservoir, feed) / worker_count()

    def stepper(self, reservoir: Reservoir, observables: Observables, like: Feed) -> Stepper:
        workers = Workers(self.python)
        estimates = partial(self._estimates_from, self._readers(reservoir, workers))

        def step(feed: Feed) -> Trace:
            return next(self._traces(estimates, reservoir, observables, [feed]))

        weakref.finalize(step, workers.close)  # they live for as long as it may get input
        return step

    def _check_variant(self, reservoir: Reservoir, feed: Feed, part: Observables) -> None:
        self._check_feed(reservoir, feed)
        require_score_memory(2**reservoir.n_sites, part)

    def _estimates(
        self, reservoir: Reservoir, feeds: Iterable[Feed], parts: Mapping[str, Observables]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        with Workers(self.python) as workers:
            yield from self._estimates_from(
                self._readers(reservoir, workers), reservoir, feeds, parts
            )

    def _estimates_from(
        self,
        readers: Callable[..., Reader],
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
        self,
        readers: Callable[..., Reader],
        reservoir: Reservoir,
        feeds: Iterable[Feed],
        finish: Finish,
    ) -> Iterator[tuple[Feed, list[np.ndarray]]]:
        """Each feed, with `finish(outcomes, leakage, batch, seeds)` for each of its batches."""
        root = root_seed(self.seed)
        for feed, position in with_positions(feeds, len):
            self._check_feed(reservoir, feed)
            space, seeds = (
                self._space(reservoir, feed),
                signal_seeds(root, reservoir, feed, position),
            )
            reader = readers(space, feed.n_channels, feed.basis)
            solve = partial(self._solve_batch, reader, reservoir, finish)
            jobs = [(feed[rows], seeds[rows]) for rows in self._batches(reservoir, feed, space)]
            stays_here = self._uses_workers or bool(feed.past)
            yield feed, list(parallel_map(solve, jobs, self.name, in_this_process=stays_here))

    def _solve_batch(
        self, reader: Reader, reservoir: Reservoir, finish: Finish, batch: Feed, seeds: np.ndarray
    ) -> np.ndarray:
        times, past, key = reservoir.reading_times(batch.readings), batch.past, batch.variant
        if past and past.n_readings:
            last_reading = float(reservoir.reading_times(np.array(past.n_readings - 1)))
            found = reader(input_so_far(batch), times, past.states(key), last_reading)
        else:
            found = reader(input_so_far(batch) if past else batch.signals, times)
        if past:
            past.keep(key, found.states)
        weights = found.probabilities
        if errors := self._readout_errors(reservoir):
            weights = flip_bits(weights, list(errors.up[:, None]), list(errors.down[:, None]))
        if self.shots is not None:
            weights = draw_counts(weights, self.shots, seeds)
        outcomes = Outcomes.of_weights(weights[:, :, None], self.shots)
        return finish(outcomes, found.leakage, batch, seeds)

    def _readers(self, reservoir: Reservoir, workers: Workers) -> Callable[..., Reader]:
        """What gives the reader for a space, a number of channels and a basis, each built once."""

        @cache
        def reader(space: Space, n_channels: int, basis: str) -> Reader:
            generator = Generator(reservoir, self.line, n_channels)
            if self.transmons:
                terms = self.transmons.terms(reservoir, self.line.j_mhz)
                system = transmon_system(reservoir, generator.wiring, space, terms)
            else:
                system = qubit_system(reservoir, generator.wiring, space)
            if self._uses_workers:
                return Reader(system, generator, workers.integrator(system), basis)
            return Reader(system, generator, Series(system, self._tolerance), basis)

        return reader

    def _batches(self, reservoir: Reservoir, feed: Feed, space: Space) -> list[slice]:
        """Batches that fit the cache, and enough of them to occupy every core that is worth it."""
        generator = Generator(reservoir, self.line, feed.n_channels)
        per_signal = len(feed.read_at) * max(2**reservoir.n_sites, (self.shots or 0) // 8)
        per_signal += 4 * generator.numbers_per_signal(feed.signals.shape[1])
        most = min(
            _ELEMENTS_AT_ONCE // n_elements(reservoir, space), _NUMBERS_AT_ONCE // per_signal
        )
        is_short = len(feed) * self._seconds(reservoir, feed) < _WORTH_A_WORKER
        n_cores = 1 if self._uses_workers and is_short else worker_count()
        size = max(1, min(most, math.ceil(len(feed) / n_cores)))
        if not self._uses_workers:
            size = WIDTH * math.ceil(size / WIDTH) if len(feed) > n_cores else 1
        return [slice(first, first + size) for first in range(0, len(feed), size)]

    def _space(self, reservoir: Reservoir, feed: Feed) -> Space:
        if not self.transmons:
            return qubit_space(reservoir)
        n_steps = math.inf if feed.past else int(feed.read_at[-1]) // reservoir.n_nodes + 1
        n_levels = levels_for(reservoir, self.transmons, self.line.j_mhz, n_steps, feed.n_channels)
        duration = n_steps * reservoir.hold + 2 * (self.line.ramp_ns or 0) / self.line.time_unit_ns
        return transmon_space(reservoir, n_levels, duration, self._tolerance, feed.basis)

    def _seconds(self, reservoir: Reservoir, feed: Feed) -> float:
        """Roughly what one signal takes on one core."""
        self._check_model(reservoir)
        reservoir, feed = opened(reservoir, feed)
        size = n_elements(reservoir, self._space(reservoir, feed))
        tolerance = None if self._uses_workers else self._tolerance
        return pulse_seconds(reservoir, self.line, self.transmons, feed, size, tolerance)

    def _check_model(self, reservoir: Reservoir) -> None:
        if not self.transmons:
            choose_solver(self.name, reservoir)
            return
        if reservoir.rates.jumps == "fermionic" and reservoir.site_rates.loss.any():
            raise InputError(
                "transmons decay without a fermion's string, which is another model; give the "
                'dissipation `jumps="qubit"`'
            )
        choose_solver("transmon", reservoir)
        check_integer("the number of transmons", reservoir.n_sites, 2, MOST_TRANSMONS)
        self.transmons.terms(reservoir, self.line.j_mhz)
        self._readout_errors(reservoir)

    def _check_feed(self, reservoir: Reservoir, feed: Feed) -> None:
        require_drawable(self.shots)
        self._check_model(reservoir)
        if abs(reservoir.kappa) * reservoir.hold * np.abs(feed.signals).max() > _LONGEST_PHASE:
            raise InputError("the input is too large to integrate; scale signals to about [−1, 1]")
        generator = Generator(reservoir, self.line, feed.n_channels)
        generator.inputs(feed.signals)
        if self.transmons and not generator.wiring.shifts_sites:
            raise InputError(
                "a transmon's pulse shifts its frequency, so the drives must be sums of Z"
            )
        require_memory(
            "keeping the outcomes of one signal",
            lambda n: 64 * len(feed.read_at) * 2**n,
            reservoir.n_sites,
            "sites",
            "Use fewer readings.",
        )
        space = self._space(reservoir, feed)
        if self.transmons and self._uses_workers and not is_pure(reservoir):
            n_states = sum(space.block_sizes(reservoir.n_sites))
            what, per_element = "qiskit-dynamics' matrix", 300 * reservoir.n_sites
            require_memory(what, lambda n: per_element * n**2, n_states, "states")

    def _readout_errors(self, reservoir: Reservoir) -> ReadoutErrors | None:
        if not self.transmons:
            return None
        names = "readout_up", "readout_down"
        up, down = (self.transmons.on_sites(name, reservoir.n_sites) for name in names)
        return ReadoutErrors(up, down) if up.any() or down.any() else None

    @property
    def _uses_workers(self) -> bool:
        return not self.transmons or self.integrator != "auto" or self.python is not None

    @property
    def _tolerance(self) -> float:
        if self.transmons and self.transmons.tolerance:
            return self.transmons.tolerance
        return _TOLERANCE_OF_ONE_SHOT / math.sqrt(self.shots) if self.shots else _TOLERANCE
