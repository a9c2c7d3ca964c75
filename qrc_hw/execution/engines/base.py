"""The contract that every engine keeps, and the path from shots to a trace."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import field, fields, replace
from functools import partial
from itertools import count, islice
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import model_validator
from pydantic_core import ArgsKwargs

from qrc_hw import progress
from qrc_hw.circuits.compiler import Compiler
from qrc_hw.errors import InputError
from qrc_hw.execution.draws import root_seed
from qrc_hw.execution.estimation import check_selection
from qrc_hw.execution.jobs import shot_bytes
from qrc_hw.execution.mitigation import Mitigation, mitigator_named
from qrc_hw.execution.rewinding import feeds_as_run, rewind_length, rewound_traces
from qrc_hw.execution.running import Running, Stepper, closed_loop, host_loop_refusal, input_so_far
from qrc_hw.execution.samples import Samples
from qrc_hw.execution.trace import Trace
from qrc_hw.execution.variants import Variants
from qrc_hw.memory import require_memory
from qrc_hw.model.feed import Feed, checked_readings, checked_signals, opened, warn_if_cut
from qrc_hw.model.observables import (
    DEFAULT_OBSERVABLES,
    ObservableChoice,
    Observables,
    observables_of,
    require_choice_of_basis,
)
from qrc_hw.model.paulis import Z_BASIS, checked_basis
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.settings.base import Settings, default_of
from qrc_hw.settings.types import NOT_STORED

# The settings that an engine can take over. None of them lets it spend more than it was allowed.
_INHERITED = frozenset(
    {"circuits", "shots", "seed", "device", "mitigation", "tiles"}
    | {"line", "transmons", "integrator", "python"}
    | {"twirling", "dynamical_decoupling", "fractional_gates"}
)


class Engine(ABC):
    """Turns signals into a trace. It runs the model that it is given, or refuses it.

    A subclass implements `stream`, and `check` if there are models that it cannot run.

    Attributes:
        runs_elsewhere: whether it hands its circuits to a sampler or device, whose noise and price
            are not known here.
        keeps_readings: whether it answers an input that it has had before from its records.
    """

    name: ClassVar[str]
    runs_elsewhere: ClassVar[bool] = False
    keeps_readings: ClassVar[bool] = False

    def run(
        self,
        reservoir: Reservoir,
        signals: ArrayLike,
        read_at: ArrayLike | None = None,
        observables: ObservableChoice = DEFAULT_OBSERVABLES,
    ) -> Trace:
        """Drive the reservoir with each signal, from its initial state.

        Args:
            reservoir: the model.
            signals: (n_signals, n_steps) or (n_signals, n_steps, n_channels), used as given.
            read_at: indices into the n_steps·n_nodes readings; all of them by default.
            observables: "occupations" for each n_j; "all" for those and then each n_j·n_{j+1};
                "pairs" for those and then every n_j·n_k with j < k; "outcomes" for the probability
                of each bit string, in Qiskit's order; or a list of `SparsePauliOp` or of labels
                such as "IZZ", in which site j is qubit j − 1. Strings that agree on every qubit
                that they share are measured together, and each such group takes a circuit of its
                own, with all the shots.
                For a reservoir that is read as it goes, they cover only the sites that are read.

        Raises:
            InputError: for bad input, or a model that this engine cannot run or that is too large
                for it. The message then names the engines that can run it.
        """
        _require_reservoir(reservoir)
        wanted = observables_of(reservoir, observables)
        feed, order = _feed_of(reservoir, signals, read_at, "the trace", 48 * len(wanted))
        warn_if_cut(reservoir, feed.signals)
        advice = "Fewer or shorter signals, or fewer sites, shorten it."
        with progress.job(lambda: len(feed) * self.seconds(reservoir, feed, wanted), advice):
            (trace,) = self.stream(reservoir, [feed], wanted)
        if order is None:
            return trace
        return Trace.of(trace.estimates[:, :, order], trace.times[order], trace.names)

    def start(
        self, reservoir: Reservoir, observables: ObservableChoice = DEFAULT_OBSERVABLES
    ) -> Running:
        """The reservoir in its initial state, to which `step` feeds input piece by piece.

        The pieces give what one `run` of all of them would, but with other shots. Those are drawn
        anew for each reading, also where a circuit is read as it goes.

        Args:
            reservoir: the model.
            observables: as for `run`.

        Raises:
            InputError: for an engine that may be billed, since each piece would be a job.
        """
        _require_reservoir(reservoir)
        if self.may_be_billed:
            raise host_loop_refusal("feeding input piece by piece")
        return Running(self.stepper, reservoir, observables_of(reservoir, observables))

    def stepper(self, reservoir: Reservoir, observables: Observables, like: Feed) -> Stepper:
        """What runs feeds like this one, each of which goes on from its past.

        An engine that cannot keep a state runs all the input so far again.

        Args:
            reservoir: the model, without feedback.
            observables: what is wanted of each reading.
            like: a feed with the signals and channels that all will have.
        """
        engine = self.with_fixed_seed()

        def step(feed: Feed) -> Trace:
            whole = replace(feed, signals=input_so_far(feed), read_at=feed.readings, past=None)
            (trace,) = engine.stream(reservoir, [whole], observables)
            return trace

        return step

    def repeated(
        self, reservoir: Reservoir, observables: Observables, like: Feed
    ) -> Callable[[np.ndarray], np.ndarray]:
        """What gives the values for signals like this feed's, call after call, with new shots.

        The signals are as many as the feed's, and no larger.

        Args:
            reservoir: the model.
            observables: what is wanted of each reading.
            like: a feed with the readings that every call returns.
        """
        engine = self.with_fixed_seed()
        draws = count((int(like.read_at[-1]) + 1) << 32)  # so that no two windows share shots

        def values(signals: np.ndarray) -> np.ndarray:
            own = np.column_stack([np.full(len(signals), next(draws)), np.arange(len(signals))])
            feed = Feed(signals, like.read_at, draws=own)
            (trace,) = engine.stream(reservoir, [feed], observables)
            return trace.values

        return values

    def with_fixed_seed(self) -> Self:
        """The engine, with a seed drawn now if it would draw one for every run."""
        if isinstance(self, KnowsUnset) and getattr(self, "seed", 0) is None:
            return replace(self, seed=root_seed(None))
        return self

    def check(self, reservoir: Reservoir, feed: Feed, observables: Observables) -> None:  # noqa: B027
        """Raise the InputError that `stream` would for this model or size, without running it.

        A job that uses several engines checks them all first, so that no finished work is lost.

        Args:
            reservoir: the model.
            feed: signals of the size in question, with their readings.
            observables: what is wanted of each reading.
        """

    def circuits_for(self, reservoir: Reservoir) -> Compiler | None:
        """The circuits that it runs for this reservoir; None if it solves the continuous model.

        Args:
            reservoir: the model.
        """
        return None

    def seconds(self, reservoir: Reservoir, feed: Feed, observables: Observables) -> float:
        """Roughly how long one signal like this feed's takes on this machine; 0 if unknown.

        Args:
            reservoir: the model.
            feed: signals of the size in question, with their readings.
            observables: what is wanted of each reading.
        """
        return 0.0

    @property
    def may_be_billed(self) -> bool:
        """Whether running it can cost money."""
        return self.runs_elsewhere

    @property
    def stands_for_a_device(self) -> bool:
        """Whether it runs on a device or a sampler, or rehearses a device."""
        return self.runs_elsewhere or getattr(self, "device", None) is not None

    @abstractmethod
    def stream(
        self, reservoir: Reservoir, feeds: Iterable[Feed], observables: Observables
    ) -> Iterator[Trace]:
        """Yield a trace for each feed. How the signals are cut into feeds changes no result.

        Args:
            reservoir: the model.
            feeds: batches of checked signals, each with its readings.
            observables: what is wanted of each reading.
        """


class SamplingEngine(Engine):
    """An engine whose estimates come from shots. A subclass implements `measure`.

    It is handed each feed once for every variant of the circuits, and only returns their bits.
    """

    shots: int | None

    def sample(
        self,
        reservoir: Reservoir,
        signals: ArrayLike,
        read_at: ArrayLike | None = None,
        basis: str = "Z",
    ) -> Samples:
        """Like `run`, but return the raw shots. Their `.bits` is a Qiskit `BitArray`.

        With a seed, their `.estimate()` equals the result of `run`. With resets they are `Records`.

        Args:
            reservoir: the model.
            signals: as for `run`.
            read_at: as for `run`.
            basis: X, Y or Z, or a letter for each site that is read, the lowest first. A bit is 1
                for the eigenvalue −1.

        Raises:
            InputError: as `run` does, if the engine has `shots=None` or extrapolates, and for
                feedback and for readings that are rewound.
        """
        _require_reservoir(reservoir)
        if self.shots is None:
            raise InputError("this engine has shots=None, so it draws no bits; give it shots")
        if mitigator_named(self.applied_mitigation).extrapolates:
            raise InputError(
                f'the mitigation "{self.applied_mitigation}" combines the shots of several '
                "circuits, so a reading has no one set of bits; use `run`, or another `mitigation`"
            )
        per_reading = (16 + 4 * shot_bytes(reservoir)) * self.shots
        feed, order = _feed_of(reservoir, signals, read_at, "the bits", per_reading)
        feed = replace(feed, basis=checked_basis(basis, reservoir.n_read))
        if feed.basis != Z_BASIS:
            require_choice_of_basis(reservoir)
        if reservoir.feedback:
            raise InputError("feedback takes means as it goes, so use `run` or `start`")
        if length := rewind_length(reservoir, feed, self.stands_for_a_device):
            raise InputError(
                f"these readings would restart from {length} values back, each as a signal of its "
                "own; use `run`, sample such windows, or give the reservoir `rewind=None`"
            )
        warn_if_cut(reservoir, feed.signals)
        (samples,) = self.measure(reservoir, [feed])
        return samples if order is None else samples.reordered(order)

    @property
    def applied_mitigation(self) -> Mitigation:
        """The engine's `mitigation`, or "none" where it knows of no noise to mitigate."""
        return self._asked_mitigation

    @property
    def _asked_mitigation(self) -> Mitigation:
        return getattr(self, "mitigation", "none")  # an engine without noise has no such setting

    @property
    def _measured_for(self) -> str:
        """The mitigation that its shots were taken for, if they have been taken already."""
        return "none"

    def variants(self, reservoir: Reservoir, observables: Observables) -> Variants:
        """The variants of the circuits that it runs for these observables.

        Args:
            reservoir: the model.
            observables: what is wanted of each reading.

        Raises:
            InputError: if its mitigation would change the model in one of their bases.
        """
        mitigation = self.applied_mitigation
        variants = Variants.of(reservoir, observables, mitigation, self.shots, self._measured_for)
        check_selection(self._asked_mitigation, reservoir, variants.parts)
        return variants

    def check(self, reservoir: Reservoir, feed: Feed, observables: Observables) -> None:
        self._require_free_loop(reservoir, [feed])
        reservoir, pieces = self._one_signal_as_run(reservoir, feed)
        variants = self.variants(reservoir, observables)
        for own in variants.feeds(pieces):
            self._check_variant(reservoir, own, variants.parts[own.basis])

    def stream(
        self, reservoir: Reservoir, feeds: Iterable[Feed], observables: Observables
    ) -> Iterator[Trace]:
        if reservoir.feedback:
            self._require_free_loop(reservoir, feeds := list(feeds))
            return closed_loop(self.stepper, reservoir, feeds, observables)
        traces = partial(self._traces, self._estimates, reservoir, observables)
        return rewound_traces(traces, reservoir, feeds, self.stands_for_a_device)

    def _one_signal_as_run(
        self, reservoir: Reservoir, feed: Feed
    ) -> tuple[Reservoir, Iterable[Feed]]:
        """A reservoir without feedback, and feeds of the sizes that are run for one such signal."""
        if reservoir.feedback:
            open_loop, widened = opened(reservoir, feed)
            return open_loop, [widened[:1]]
        return reservoir, feeds_as_run(reservoir, [feed[:1]], self.stands_for_a_device)

    def _require_free_loop(self, reservoir: Reservoir, feeds: Sequence[Feed]) -> None:
        if reservoir.feedback and self.may_be_billed and feeds:
            raise host_loop_refusal("feedback", max(feed.signals.shape[1] for feed in feeds))

    def _traces(
        self,
        estimates_of: Callable[..., Iterator[tuple[np.ndarray, np.ndarray]]],
        reservoir: Reservoir,
        observables: Observables,
        feeds: Iterable[Feed],
    ) -> Iterator[Trace]:
        """The trace of each feed as it is, from a function like `_estimates`."""
        variants = self.variants(reservoir, observables)
        found = estimates_of(reservoir, variants.feeds(feeds), variants.parts)
        for read_at, first in found:
            estimates = [first, *(each for _, each in islice(found, len(variants) - 1))]
            times = reservoir.reading_times(read_at)
            yield Trace.of(variants.combined(estimates, read_at), times, observables.names)

    @abstractmethod
    def measure(self, reservoir: Reservoir, feeds: Iterable[Feed]) -> Iterator[Samples]:
        """Yield the shots of each feed, in its variant.

        Args:
            reservoir: the model.
            feeds: batches of checked signals, each with its readings, basis and change.
        """

    def _check_variant(self, reservoir: Reservoir, feed: Feed, part: Observables) -> None:
        """Do what `check` does, for one variant and the part of the observables that it gives."""

    def _estimates(
        self, reservoir: Reservoir, feeds: Iterable[Feed], parts: Mapping[str, Observables]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each feed's `readings`, and the values, error bars and variances of its basis's part.

        A simulator gives the same from its outcomes' counts, without writing out every shot.
        """
        for samples in self.measure(reservoir, feeds):
            averaging = samples.averaging
            yield samples.read_at, samples.averaged(parts[averaging.basis], averaging)


def require_engine(engine: object) -> None:
    """Raise InputError for anything but an engine."""
    if not isinstance(engine, Engine):
        raise InputError(f"engine must be an engine, such as ExactEngine(); got {engine!r}")


def _require_reservoir(reservoir: object) -> None:
    if not isinstance(reservoir, Reservoir):
        raise InputError(f"reservoir must be a Reservoir, got {reservoir!r}")


def _feed_of(
    reservoir: Reservoir, signals: ArrayLike, read_at: ArrayLike | None, result: str, size: int
) -> tuple[Feed, np.ndarray | None]:
    """The checked feed, and how its sorted readings give those asked for, if they differ.

    Args:
        result: what the caller returns, as a message would name it.
        size: the bytes of that, for one reading of one signal.
    """
    inputs = checked_signals(signals)
    n_readings = inputs.shape[1] * reservoir.n_nodes if read_at is None else np.size(read_at)
    advice = "Choose readings with read_at, or run fewer signals at once."
    require_memory(result, lambda n: n * size * len(inputs), n_readings, "readings", advice)
    readings = checked_readings(reservoir, inputs.shape[1], read_at)
    distinct, order = np.unique(readings, return_inverse=True)
    return Feed(inputs, distinct), None if np.array_equal(distinct, readings) else order


class KnowsUnset(Settings):
    """The settings of an engine, which remember whether they were given.

    Attributes:
        unset: the names of the fields that were left out.
    """

    unset: Annotated[frozenset[str], NOT_STORED] = field(
        default=frozenset(), kw_only=True, compare=False, repr=False
    )

    tag = "name"
    runs_elsewhere: ClassVar[bool]

    @model_validator(mode="before")
    @classmethod
    def _note_what_is_unset(cls, call: Any) -> Any:
        if not isinstance(call, ArgsKwargs):  # a stored table has every setting
            return call
        by_position = [each.name for each in fields(cls) if not each.kw_only]
        given = dict(zip(by_position, call.args, strict=False)) | (call.kwargs or {})
        unset = ({each.name for each in fields(cls)} & _INHERITED) - given.keys()
        # `dataclasses.replace` gives every field. One that still has its default stays unset.
        unset |= {name for name in given.get("unset", ()) if _has_default(cls, name, given)}
        if given.get("circuits", ...) is None:  # which means "whichever suits the model"
            unset.add("circuits")
        return ArgsKwargs(call.args, (call.kwargs or {}) | {"unset": frozenset(unset)})

    def handed_on(self) -> dict[str, Any]:
        """The settings that another engine can take over from this one, by their names."""
        return {
            each.name: getattr(self, each.name) for each in fields(self) if each.name in _INHERITED
        }

    def completed(self, settings: Mapping[str, Any]) -> Self:
        """A copy with those of these settings that were left unset, as far as it can take them.

        Args:
            settings: values by their names, such as an experiment's.
        """
        taken = self._usable({name: settings[name] for name in self.unset & settings.keys()})
        if self.runs_elsewhere and taken.get("shots") is None:  # it cannot do without
            taken.pop("shots", None)
        return replace(self, unset=self.unset - taken.keys(), **taken)

    def _usable(self, offered: dict[str, Any]) -> dict[str, Any]:
        """The offered settings that go with the ones that were given."""
        return offered


def _has_default(engine: type, name: str, given: Mapping[str, Any]) -> bool:
    value, default = given.get(name), default_of(engine, name)
    return type(value) is type(default) and value == default
