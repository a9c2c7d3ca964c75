"""A user's circuit as a setting: its OpenQASM 3, and the instructions that this stands for."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import get_standard_gate_name_mapping

from qrc_hw.errors import InputError
from qrc_hw.model.own_circuit.angles import Formula, channels_of, evaluated, input_name
from qrc_hw.model.own_circuit.instructions import MEASURE, RESET, Instruction, instructions_of
from qrc_hw.settings.base import Settings

MAX_QASM_BYTES = 10**7
_BEYOND_THE_RANGE = np.array([-1000.0, -4.0, -1.5, -1.01, 1.01, 1.5, 4.0, 1000.0])


class _Contents(NamedTuple):
    n_qubits: int
    n_inputs: int
    instructions: tuple[Instruction, ...]


# Parsing takes milliseconds for each gate, so the latest text that was written is not read again.
_last_written: dict[str, _Contents] = {}


class OwnCircuit(Settings):
    """A circuit, as OpenQASM 3. Each `input` that it declares is a channel, in that order."""

    qasm: Annotated[str, Field(max_length=MAX_QASM_BYTES)]

    kind = "circuit"

    def __post_init__(self) -> None:
        used = {channel for formula in self.formulas for channel in channels_of(formula)}
        if unused := set(range(self.n_inputs)) - used:
            raise InputError(
                f"no gate of the circuit depends on its input {min(unused) + 1}, counted from 1, "
                "so that channel would do nothing"
            )

    def __repr__(self) -> str:
        return f"OwnCircuit({self.n_qubits} qubits, {len(self.instructions)} instructions)"

    @classmethod
    def of(cls, circuit: QuantumCircuit, inputs: Sequence[Parameter] = ()) -> Self:
        """The circuit, with these of its parameters as the channels."""
        contents = _Contents(circuit.num_qubits, len(inputs), instructions_of(circuit, inputs))
        _last_written.clear()
        _last_written[text := _as_qasm(contents)] = contents
        return cls(text)

    @cached_property
    def _contents(self) -> _Contents:
        return _last_written.get(self.qasm) or _read(self.qasm)

    @property
    def n_qubits(self) -> int:
        """The number of its qubits."""
        return self._contents.n_qubits

    @property
    def n_inputs(self) -> int:
        """The number of its channels."""
        return self._contents.n_inputs

    @property
    def instructions(self) -> tuple[Instruction, ...]:
        """Its gates on one or two qubits, measurements and resets, in their order."""
        return self._contents.instructions

    @cached_property
    def formulas(self) -> list[Formula]:
        """The distinct angles that depend on the inputs."""
        angles = (angle for each in self.instructions for angle in each.angles)
        return list(dict.fromkeys(angle for angle in angles if isinstance(angle, str)))

    @cached_property
    def measured(self) -> dict[int, int]:
        """For each bit that is written, in their order, the qubit that writes it last."""
        written = {each.bit: each.qubits[0] for each in self.instructions if each.name == MEASURE}
        return dict(sorted(written.items()))

    @cached_property
    def is_unitary(self) -> bool:
        """Whether it has only gates."""
        return not any(each.name in (MEASURE, RESET) for each in self.instructions)

    @cached_property
    def is_bounded(self) -> bool:
        """Whether some angle is undefined for inputs beyond ±1, as an arccos is."""
        trials = np.outer(_BEYOND_THE_RANGE, np.ones(self.n_inputs))
        return any(np.isnan(evaluated(formula, trials)).any() for formula in self.formulas)

    def driven_qubits(self) -> set[tuple[int, int]]:
        """Each channel with each qubit whose gates depend on it."""
        return {
            (channel, qubit)
            for each in self.instructions
            for angle in each.angles
            if isinstance(angle, str)
            for channel in channels_of(angle)
            for qubit in each.qubits
        }

    def in_qiskit(self) -> QuantumCircuit:
        """The Qiskit circuit, if it has only constant gates."""
        circuit, gates = QuantumCircuit(self.n_qubits), get_standard_gate_name_mapping()
        for each in self.instructions:
            circuit.append(gates[each.name].base_class(*each.angles), each.qubits)
        return circuit

    def check_size(self, n_sites: int) -> None:
        """Raise InputError unless it has one qubit for each site."""
        if self.n_qubits != n_sites:
            raise InputError(
                f"the circuit has {self.n_qubits} qubits, but there are {n_sites} sites"
            )


@lru_cache(maxsize=8)
def _read(text: str) -> _Contents:
    from qrc_hw.model.own_circuit.qasm import read_qasm

    circuit, inputs = read_qasm(text)
    return _Contents(circuit.num_qubits, len(inputs), instructions_of(circuit, inputs))


def _as_qasm(contents: _Contents) -> str:
    """The text. Qiskit's own writer would round angles, and sort the inputs by their names."""
    n_bits = 1 + max((each.bit for each in contents.instructions), default=-1)
    lines = ["OPENQASM 3.0", 'include "stdgates.inc"']
    lines += [f"input float[64] {input_name(channel)}" for channel in range(contents.n_inputs)]
    lines.append(f"qubit[{contents.n_qubits}] q")
    if n_bits:
        lines.append(f"bit[{n_bits}] c")
    for name, qubits, angles, bit in contents.instructions:
        call = "U" if name == "u" else name
        if angles:
            call += f"({', '.join(map(str, angles))})"
        call += " " + ", ".join(f"q[{qubit}]" for qubit in qubits)
        lines.append(f"c[{bit}] = {call}" if name == MEASURE else call)
    return "".join(f"{line};\n" for line in lines)
