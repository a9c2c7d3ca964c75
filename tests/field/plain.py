"""Reservoirs followed step by step by Qiskit's density matrices and QuTiP, and random circuits."""

import numpy as np
import qutip
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import UnitaryGate, get_standard_gate_name_mapping
from qiskit.quantum_info import DensityMatrix, Operator, SparsePauliOp, random_unitary

PROJECTORS = [Operator(np.diag([1, 0])), Operator(np.diag([0, 1]))]


def random_step(seed, n_qubits=3, n_bits=3, n_inputs=2):
    """A circuit with all sorts of gates, formulas, resets and measurements, and its inputs."""
    rng = np.random.default_rng(seed)
    inputs, step = ParameterVector("θ", n_inputs), QuantumCircuit(n_qubits, n_bits)

    def angle():
        a, b = (inputs[i] for i in rng.integers(n_inputs, size=2))
        x, y = rng.normal(size=2).tolist()
        forms = [x, x * a + y, a * b * x, (x * a).sin() + b, a.arccos(), ((1 + a) / 2) ** 0.5]
        return [*forms, a.abs() - b.exp() / 3, x / (2 + a), a.sign() * y - a**2][rng.integers(9)]

    for index, each in enumerate(inputs):
        step.ry(each * rng.uniform(1, 2), index % n_qubits)
    for _ in range(14):
        a, b, c = (int(q) for q in np.resize(rng.permutation(n_qubits), 3))
        name = rng.choice(
            ["rx", "ry", "rz", "p", "u", "h", "sxdg", "cx", "ecr", "rzz", "rxx", "cry", "cu"]
            + ["swap", "unitary", "reset", "reset", "ccx" if n_qubits > 2 else "t"]
            + (["measure"] * 4 if n_bits else [])
        )
        if name == "measure":
            step.measure(a, int(rng.integers(n_bits)))
        elif name == "unitary":
            step.append(UnitaryGate(random_unitary(4, rng)), [a, b])
        else:
            gate = get_standard_gate_name_mapping()[name]
            getattr(step, name)(*[angle() for _ in gate.params], *[a, b, c][: gate.num_qubits])
    return step, list(inputs)


def branches_after(circuit, branches):
    """Unnormalised density matrices by their classical bits, after a circuit without parameters."""
    for each in circuit.data:
        qubits = [circuit.find_bit(qubit).index for qubit in each.qubits]
        moved = {}
        for bits, rho in branches.items():
            if each.name == "measure":
                place = circuit.find_bit(each.clbits[0]).index
                found = [
                    ((*bits[:place], value, *bits[place + 1 :]), rho.evolve(projector, qubits))
                    for value, projector in enumerate(PROJECTORS)
                ]
            elif each.name == "if_else":
                bit, value = each.operation.condition
                then, *otherwise = each.operation.blocks
                body = (
                    then
                    if bits[circuit.find_bit(bit).index] == value
                    else next(iter(otherwise), None)
                )
                found = [(bits, rho if body is None else rho.evolve(body, qubits))]
            elif each.name == "reset":
                found = [(bits, rho.reset(qubits))]
            else:
                found = [(bits, rho.evolve(each.operation, qubits))]
            for key, state in found:
                moved[key] = moved[key] + state if key in moved else state
        branches = moved
    return branches


def circuit_readings(step, inputs, signal, start=None, labels=None, feedback=None):
    """Each step's outcome probabilities or, given labels, their means."""
    rho = (
        DensityMatrix(start)
        if start is not None
        else DensityMatrix.from_label("0" * step.num_qubits)
    )
    written = sorted({step.find_bit(i.clbits[0]).index for i in step.data if i.name == "measure"})
    rows, fed_back = [], dict.fromkeys(feedback or {}, 0.0)
    for values in np.reshape(signal, (len(signal), -1)):
        bound = step.assign_parameters(dict(zip(inputs, values, strict=True)) | fed_back)
        branches = branches_after(bound, {(0,) * step.num_clbits: rho})
        rho = DensityMatrix(sum(each.data for each in branches.values()))
        chances = np.zeros(2 ** len(written)) if written else rho.probabilities()
        for bits, branch in branches.items() if written else ():
            chances[sum(bits[b] << i for i, b in enumerate(written))] += branch.trace().real
        rows.append(
            [rho.expectation_value(SparsePauliOp(s)).real for s in labels] if labels else chances
        )
        fed_back = {
            f: rho.expectation_value(SparsePauliOp(o)).real for f, o in (feedback or {}).items()
        }
    return np.array(rows)


def layered_step(n_qubits=3, resets=(0,), measures=False, feedback=False):
    """A small circuit that forgets, with its input and any parameter for feedback."""
    s, f = Parameter("s"), Parameter("f")
    step = QuantumCircuit(n_qubits, len(resets) if measures else 0)
    for qubit in range(n_qubits):
        step.ry(0.6 * s + 0.5 * qubit + (0.7 * f if feedback and qubit == 1 else 0.4), qubit)
    for qubit in range(n_qubits):
        step.cx(qubit, (qubit + 1) % n_qubits)
        step.rx(0.3 + 0.4 * qubit, qubit)
    if measures:
        step.measure(resets, range(len(resets)))
        step.reset(resets)
    elif resets:
        first = QuantumCircuit(n_qubits)
        first.reset(resets)
        step = first.compose(step)
    return step, s, f


def written_readings(h, jumps, rho, signal, qubits, hold, n_nodes, labels, between=None):
    """The means at each node under QuTiP, if each channel is written into its qubit.

    `between` is a list of channels, each as Kraus operators and their qubits, that end a hold.
    """
    rho, rows = DensityMatrix(rho), []
    operators = [qutip.Qobj(each.to_matrix()) for each in jumps]
    generator = qutip.liouvillian(qutip.Qobj(h.to_matrix()), operators)
    node = (generator * hold / n_nodes).expm()
    for values in np.reshape(signal, (len(signal), -1)):
        for qubit, value in zip(qubits, np.resize(values, len(qubits)), strict=True):
            u = (1 + value) / 2
            turn = np.array([[(1 - u) ** 0.5, -(u**0.5)], [u**0.5, (1 - u) ** 0.5]])
            rho = rho.reset([qubit]).evolve(Operator(turn), [qubit])
        for _ in range(n_nodes):
            rho = DensityMatrix(node(qutip.Qobj(rho.data)).full())
            rows.append([rho.expectation_value(SparsePauliOp(s)).real for s in labels])
        for channel, on in between or ():
            rho = rho.evolve(channel, on)
    return np.array(rows)
