"""Any Qiskit circuit as a flat list of OpenQASM's standard gates, measurements and resets."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import combinations, count
from typing import Any, NamedTuple

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Clbit, Parameter
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import SparsePauliOp

from qrc_hw.errors import InputError, check_integer
from qrc_hw.model.own_circuit.angles import Formula, as_angle, input_name

MAX_INSTRUCTIONS = 100_000
MEASURE, RESET = "measure", "reset"

# Those of OpenQASM's own library that act on one or two qubits. Others go by their definitions.
_KEPT = frozenset(
    {"id", "x", "y", "z", "h", "s", "sdg", "t", "tdg", "sx", "rx", "ry", "rz", "p", "u"}
    | {"cx", "cy", "cz", "ch", "cp", "crx", "cry", "crz", "swap"}
)
_WITHOUT_EFFECT = frozenset({"barrier", "global_phase"})


class Instruction(NamedTuple):
    """One of Qiskit's standard gates, a reset, or a measurement into the classical `bit`."""

    name: str
    qubits: tuple[int, ...]
    angles: tuple[float | Formula, ...] = ()
    bit: int = -1


def instructions_of(
    circuit: QuantumCircuit, inputs: Sequence[Parameter]
) -> tuple[Instruction, ...]:
    """The circuit's instructions in their own order, with formulas in these parameters.

    Raises:
        InputError: for a parameter that is not among them, and for an instruction that is no gate,
            measurement, reset, counted loop or condition on a measured bit.
    """
    if others := [each.name for each in circuit.parameters if each not in set(inputs)]:
        raise InputError(
            f"the circuit has the parameter {others[0]}, which is neither among its `inputs` nor "
            "its `feedback`; list it there, or give it a value with `assign_parameters`"
        )
    names = {each: Parameter(input_name(channel)) for channel, each in enumerate(inputs)}
    # In two rounds, since one of the circuit's own parameters may have one of those names.
    spare = {each: Parameter(f"{new.name} {each.uuid}") for each, new in names.items()}
    renamed = circuit.assign_parameters(spare, strict=False)
    renamed.assign_parameters({spare[p]: names[p] for p in names}, inplace=True, strict=False)
    try:
        places = range(circuit.num_qubits), range(circuit.num_clbits)
        return tuple(_Flattener().of(renamed, *places))
    except (QiskitError, RecursionError) as error:
        raise InputError(f"the circuit cannot be written in standard gates: {error}") from error


class _Flattener:
    """Goes through a circuit and its definitions, and knows which qubits still hold their bits."""

    def __init__(self) -> None:
        self._holders: dict[int, int] = {}
        self._visited = count(1)

    def of(
        self, circuit: QuantumCircuit, qubits: Sequence[int], bits: Sequence[int]
    ) -> Iterator[Instruction]:
        """The instructions of a circuit whose qubits and bits stand for these."""
        self._visit()
        for each in circuit.data:
            self._visit()
            own_qubits = tuple(qubits[circuit.find_bit(qubit).index] for qubit in each.qubits)
            own_bits = tuple(bits[circuit.find_bit(bit).index] for bit in each.clbits)
            if each.name == "if_else":
                asked = {bits[circuit.find_bit(b).index]: v for b, v in _asked_of(each).items()}
                yield from self._conditioned(each, asked, own_qubits, own_bits)
            elif each.name in (MEASURE, RESET) or (each.is_standard_gate() and each.name in _KEPT):
                self._holders = {b: q for b, q in self._holders.items() if q not in own_qubits}
                self._holders |= zip(own_bits, own_qubits, strict=False)
                yield Instruction(
                    each.name, own_qubits, tuple(map(as_angle, each.params)), *own_bits
                )
            elif each.name not in _WITHOUT_EFFECT:
                for body in _bodies_of(each):
                    yield from self.of(body, own_qubits, own_bits)

    def _visit(self) -> None:
        # Definitions and loops count too, since they may be nested without any gate inside.
        _check_size((next(self._visited) + 1) // 2)

    def _conditioned(
        self,
        branching: CircuitInstruction,
        asked: dict[int, int],
        qubits: Sequence[int],
        bits: Sequence[int],
    ) -> Iterator[Instruction]:
        """Gates that wait for some bits, as gates that the measured qubits control.

        That is the same thing, as long as nothing has acted on those qubits since.
        """
        if not asked.keys() <= self._holders.keys():
            raise InputError(
                "a condition can only ask for a bit that the same step has measured, before any "
                "gate or reset acts on that qubit again"
            )
        controls, holders = [self._holders[bit] for bit in asked], dict(self._holders)
        state = sum(value << place for place, value in enumerate(asked.values()))
        then, *otherwise = branching.operation.blocks
        if state == 1 and not otherwise and len(controls) == 1:
            flattened = list(_Flattener().of(then, qubits, bits))
            if flattened == [Instruction("x", tuple(controls))]:
                self._holders = {b: q for b, q in holders.items() if q != controls[0]}
                yield Instruction(RESET, tuple(controls))
                return
        controlled = QuantumCircuit(len(controls) + len(qubits))
        wires, targets = [*controls, *qubits], set()
        for body in (then, *otherwise):
            for gate in body.data:
                own = [len(controls) + body.find_bit(qubit).index for qubit in gate.qubits]
                targets |= {wires[wire] for wire in own}
                if not hasattr(gate.operation, "control") or not targets.isdisjoint(controls):
                    raise InputError(
                        "a condition can only hold gates, on other qubits than it asks"
                    )
                # The other branch is done always, and undone where the condition holds.
                operation = gate.operation if body is then else gate.operation.inverse()
                if body is not then:
                    controlled.append(gate.operation, own)
                under_control = operation.control(len(controls), ctrl_state=state, annotated=False)
                controlled.append(under_control, [*range(len(controls)), *own])
        yield from self.of(controlled, wires, ())
        self._holders = {bit: qubit for bit, qubit in holders.items() if qubit not in targets}


def _check_size(size: int) -> None:
    what = "the size of a circuit, with its definitions and loops written out,"
    check_integer(what, size, 0, MAX_INSTRUCTIONS)


def _asked_of(branching: CircuitInstruction) -> dict[Clbit, int]:
    """The value that a condition asks of each bit."""
    condition = branching.operation.condition
    if not isinstance(condition, tuple):
        raise InputError("a condition must compare one bit, or one register, with a number")
    target, value = condition
    bits = [target] if isinstance(target, Clbit) else list(target)
    return {bit: int(value) >> place & 1 for place, bit in enumerate(bits)}


def _bodies_of(instruction: CircuitInstruction) -> Iterator[QuantumCircuit]:
    """The circuits that an instruction stands for, one after the other."""
    operation: Any = instruction.operation
    if instruction.name == "for_loop":
        indices, counter, body = operation.params
        _check_size(len(indices) // 2)  # the least that `_visit` would count, without the wait
        is_counted = counter in body.parameters
        for index in indices:
            yield body.assign_parameters({counter: index}) if is_counted else body
    elif instruction.name == "box":
        yield operation.body
    elif hasattr(operation, "base_op"):  # a modifier, such as a power, that is yet to be applied
        yield _synthesised(operation)
    elif instruction.name == "clifford":
        yield operation.to_circuit()
    else:
        yield _definition_of(operation)


def _synthesised(operation: Any) -> QuantumCircuit:
    from qiskit.transpiler.passes import HighLevelSynthesis

    circuit = QuantumCircuit(operation.num_qubits)
    circuit.append(operation, circuit.qubits)
    return HighLevelSynthesis(qubits_initially_zero=False)(circuit)


def _definition_of(operation: Any) -> QuantumCircuit:
    is_channel = operation.name in ("kraus", "quantum_channel", "superop")
    if is_channel or operation.name == "delay" or getattr(operation, "definition", None) is None:
        raise InputError(
            f"the circuit holds the instruction {operation.name}, and can only hold gates, "
            "measurements, resets, for loops and conditions on measured bits. For noise, give "
            "the reservoir a `dissipation`, or the engine a `device`"
        )
    if isinstance(operation, PauliEvolutionGate) and not _commutes(operation.operator):
        warnings.warn(
            "a PauliEvolutionGate of terms that do not commute is run as the gates of its product "
            "formula, as on a device, though Qiskit's Operator takes it as exact. For the exact "
            "evolution, use Reservoir.from_paulis",
            stacklevel=1,
        )
    return operation.definition


def _commutes(operator: Any) -> bool:
    parts = operator if isinstance(operator, list) else [operator]
    strings = [p for part in parts if isinstance(part, SparsePauliOp) for p in part.paulis]
    return all(first.commutes(second) for first, second in combinations(strings, 2))
