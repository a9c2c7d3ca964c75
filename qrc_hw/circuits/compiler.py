"""What Trotter and compressed circuits have in common."""

from abc import ABC, abstractmethod

from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qrc_hw.circuits.program import Circuits, GateProgram, Relaxation
from qrc_hw.circuits.to_qiskit import full_circuit
from qrc_hw.model.feed import Feed, as_real_array, checked_readings, checked_signals
from qrc_hw.model.reservoir import Reservoir


class Compiler(ABC):
    """A way to turn a model and its input into circuits."""

    @abstractmethod
    def program(self, reservoir: Reservoir, n_channels: int = 1) -> GateProgram:
        """The gates, without any loss and gain that can wait until readout."""

    @abstractmethod
    def compile(self, reservoir: Reservoir, feed: Feed) -> Circuits:
        """Circuits whose stops, in order, give every reading of every signal."""

    @abstractmethod
    def n_blocks(self, reservoir: Reservoir, reading: int) -> int:
        """How often the program's block repeats in the circuit for this reading."""

    def circuit(
        self, reservoir: Reservoir, signal: ArrayLike, read_at: int = -1, measure: bool = True
    ) -> QuantumCircuit:
        """The Qiskit circuit for one reading of one signal, (n_steps,) or (n_steps, n_channels).

        Dissipation appears as Aer's error instructions. Fermionic loss and gain are one T1 decay
        at the end, which is right for the measured bits, though not for the coherences.
        """
        signals = checked_signals(as_real_array(signal, "signal")[None])
        feed = Feed(signals, checked_readings(reservoir, signals.shape[1], [read_at]))
        rates, time = reservoir.rates, float(reservoir.reading_times(feed.read_at)[0])
        decay = [
            Relaxation(qubit, time, rates.t1, 2 * rates.t1, rates.excited_population)
            for qubit in range(reservoir.n_sites)
            if reservoir.loss_commutes and rates.damping
        ]
        return full_circuit(self.compile(reservoir, feed), decay, measure)
