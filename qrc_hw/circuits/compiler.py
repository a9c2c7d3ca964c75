"""The compiler: it gives a model's program, and the slots that an input fills."""

from abc import abstractmethod
from collections.abc import Set
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qrc_hw.circuits.operations import Relaxation
from qrc_hw.circuits.program import Circuits, Outline, Program
from qrc_hw.circuits.to_qiskit import full_circuit, measured
from qrc_hw.errors import InputError, check_integer
from qrc_hw.model.feed import Feed, as_real_array, checked_readings, checked_signals, warn_if_cut
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.model.traits import Trait, first_trait
from qrc_hw.settings.base import Settings

_OTHER_JUMPS = 'for no dissipation or for T1 decay, give `dissipation=None` or `jumps="qubit"`'
_REMEDIES = {
    Trait.STRING_JUMPS: _OTHER_JUMPS,
    Trait.UNEVEN_LOSS: _OTHER_JUMPS,
    Trait.OWN_CIRCUIT: "it is run as it was written, so leave out `circuits`",
}


class Compiler(Settings):
    """A way to turn a model and its input into circuits.

    A subclass gives the `program`, its `slots` for some input, and `n_blocks`.

    Attributes:
        kind: its name in files.
        one_pass: whether a signal's readings on one track are stops along one circuit.
        continues: whether more input only adds blocks, so that a simulator can keep the state.
        refuses: the traits of a model that these circuits cannot carry.
        absorbs: the traits that leave no gate or channel of their own in the circuits.
    """

    kind: ClassVar[str]
    one_pass: ClassVar[bool]
    continues: ClassVar[bool] = False
    refuses: ClassVar[Set[Trait]]
    absorbs: ClassVar[Set[Trait]]

    def carries(self, reservoir: Reservoir) -> bool:
        """Whether this reservoir has circuits of this kind.

        Args:
            reservoir: the model that is compiled.
        """
        return reservoir.traits.isdisjoint(self.refuses)

    def gate_traits(self, traits: Set[Trait]) -> Set[Trait]:
        """The traits of a model that are left for whatever runs its circuits to handle.

        Args:
            traits: all that the model has.

        Raises:
            InputError: if these circuits cannot carry one of them.
        """
        if refused := traits & self.refuses:
            trait = first_trait(refused)
            remedy = f"; {_REMEDIES[trait]}" if trait in _REMEDIES else ""
            raise InputError(f"{self.kind} circuits cannot carry {trait.value}{remedy}")
        return traits - self.absorbs

    def check(self, reservoir: Reservoir) -> None:
        """Raise InputError unless this reservoir can be compiled.

        Args:
            reservoir: the model that is compiled.
        """
        self.gate_traits(reservoir.traits)

    @abstractmethod
    def program(self, reservoir: Reservoir, n_channels: int = 1, track: int = 0) -> Program:
        """The gates on one track, without any loss and gain that can wait until readout.

        Args:
            reservoir: the model that is compiled.
            n_channels: how many channels the input has.
            track: a number that `track` gives.
        """

    @abstractmethod
    def slots(self, reservoir: Reservoir, feed: Feed, seeds: np.ndarray) -> np.ndarray:
        """The numbers in each block's slots, (n_circuits, n_blocks, n_slots).

        This is the only place where the input enters a circuit. Circuits come in the order signal,
        pass, realisation.

        Args:
            reservoir: the model that is compiled.
            feed: the signals, and readings that are all on one track.
            seeds: a row for each signal, for any random choices.
        """

    @abstractmethod
    def n_blocks(self, reservoir: Reservoir, reading: int) -> int:
        """How often the program's block repeats in the circuit for this reading.

        Args:
            reservoir: the model that is compiled.
            reading: the index of a reading, from 0.
        """

    def for_a_line(self, reservoir: Reservoir) -> Self:
        """A compiler of the same evolution, whose gates may suit a line of qubits better.

        Args:
            reservoir: the model that is compiled.
        """
        return self

    def track(self, reservoir: Reservoir, reading: int) -> int:
        """A number that is the same for all readings whose circuits have the same program.

        Args:
            reservoir: the model that is compiled.
            reading: the index of a reading, from 0.
        """
        return 0

    def by_track(self, reservoir: Reservoir, feed: Feed) -> list[Feed]:
        """The feed, once for each track, with only the readings on that.

        Args:
            reservoir: the model that is compiled.
            feed: the signals, and the readings that are wanted of them.
        """
        tracks = np.array([self.track(reservoir, reading) for reading in feed.read_at.tolist()])
        return [replace(feed, read_at=feed.read_at[tracks == each]) for each in np.unique(tracks)]

    def outline(self, reservoir: Reservoir, reading: int, n_channels: int = 1) -> Outline:
        """The program and the depth of this reading's circuit.

        Args:
            reservoir: the model that is compiled.
            reading: the index of a reading, from 0.
            n_channels: how many channels the signal has, without those of any feedback.
        """
        n_channels, reservoir = n_channels + len(reservoir.feedback), reservoir.open_loop
        program = self.program(reservoir, n_channels, self.track(reservoir, reading))
        return Outline(program, self.n_blocks(reservoir, reading))

    def compile(self, reservoir: Reservoir, feed: Feed, seeds: np.ndarray) -> Circuits:
        """The circuits for a feed's readings, in its basis.

        Args:
            reservoir: the model that is compiled.
            feed: the signals, and readings that are all on one track.
            seeds: a row for each signal, for any random choices.
        """
        program, _ = self.outline(reservoir, feed.read_at[-1], feed.n_channels)
        program = program.measured_in(feed.basis)
        slots = np.ascontiguousarray(self.slots(reservoir, feed, seeds))
        return Circuits(program, slots, self.stops(reservoir, feed), feed.past)

    def stops(self, reservoir: Reservoir, feed: Feed) -> np.ndarray:
        """After how many blocks each of the feed's circuits is read.

        Args:
            reservoir: the model that is compiled.
            feed: the signals, and readings that are all on one track.
        """
        readings = feed.read_at if self.one_pass else feed.read_at[-1:]
        return np.array([self.n_blocks(reservoir, reading) for reading in readings])

    def seconds(self, reservoir: Reservoir, feed: Feed) -> float:
        """Roughly how long the slots of one signal like this feed's take on one core.

        Args:
            reservoir: the model that is compiled.
            feed: the signals, and the readings that are wanted of them.
        """
        return 0.0

    def n_realisations(self, reservoir: Reservoir) -> int:
        """How many random circuits share a reading's shots.

        Args:
            reservoir: the model that is compiled.
        """
        return 1

    def n_passes(self, feed: Feed) -> int:
        """How many separate circuits a simulator runs for each signal and realisation.

        Args:
            feed: the signals, and the readings that are wanted of them.
        """
        return 1 if self.one_pass else len(feed.read_at)

    def circuit(
        self,
        reservoir: Reservoir,
        signal: ArrayLike,
        read_at: int = -1,
        measure: bool = True,
        seed: int = 0,
    ) -> QuantumCircuit:
        """The Qiskit circuit for one reading of one signal.

        Dissipation appears as Aer's error instructions. Fermionic loss and gain are one T1 decay
        at the end, which is right for the measured bits, though not for the coherences.

        Args:
            reservoir: the model that is compiled.
            signal: (n_steps,) or (n_steps, n_channels).
            read_at: the index of the reading, as for `Engine.run`; by default the last.
            measure: whether to measure every qubit at the end. With resets, every step is measured
                in any case: bit t·n_read + i is site i of step t.
            seed: chooses the random phases of a compressed circuit under dephasing.
        """
        circuit = full_circuit(self.compile_one(reservoir, signal, read_at, seed))
        values = as_real_array(signal, "signal")
        warn_if_cut(reservoir, values)
        if Trait.READOUT_LOSS in reservoir.traits:
            readings = checked_readings(reservoir, len(values), [read_at])
            (time,), rates = reservoir.reading_times(readings), reservoir.rates.on_site(0)
            decay = (time, rates.t1, 2 * rates.t1, rates.excited_population)
            for qubit in range(reservoir.n_sites):
                Relaxation(qubit, *decay).append_to(circuit, ())
        return measured(circuit) if measure else circuit

    def compile_one(
        self, reservoir: Reservoir, signal: ArrayLike, read_at: int = -1, seed: int = 0
    ) -> Circuits:
        """The program and its slots for one reading of one signal.

        Args:
            reservoir: the model that is compiled.
            signal: (n_steps,) or (n_steps, n_channels).
            read_at: the index of the reading, as for `Engine.run`; by default the last.
            seed: chooses the random phases of a compressed circuit under dephasing.
        """
        if reservoir.feedback:
            raise InputError(
                "feedback sets each step's angles from the last, so no one circuit has it"
            )
        signals = checked_signals(as_real_array(signal, "signal")[None])
        feed = Feed(signals, checked_readings(reservoir, signals.shape[1], [read_at]))
        return self.compile(reservoir, feed, np.array([[check_integer("seed", seed, 0)]]))
