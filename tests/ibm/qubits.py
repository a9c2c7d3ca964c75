"""The stand-in's qubits: a plain state vector for each group of coupled qubits.

It reads only the circuits that it is sent, and shares no code with the product.
"""

import numpy as np
import rustworkx
from qiskit.circuit import ParameterExpression


def angle_values(angle, columns, values):
    if not isinstance(angle, ParameterExpression):
        return np.full(len(values), float(angle))
    (parameter,) = angle.parameters
    at_zero, at_one = (float(angle.bind({parameter: x})) for x in (0, 1))
    return at_zero + (at_one - at_zero) * values[:, columns[parameter]]


def measure(circuit, values, shots, readout, rng):
    """For each register, bits (n_sets, shots, n_bits). Gates are ideal, and readout is not."""
    columns = {parameter: index for index, parameter in enumerate(circuit.parameters)}
    steps = [
        (step, [circuit.find_bit(qubit).index for qubit in step.qubits])
        for step in circuit.data
        if step.name not in ("barrier", "delay")
    ]
    graph = rustworkx.PyGraph()
    graph.add_nodes_from(range(circuit.num_qubits))
    graph.add_edges_from_no_data([tuple(qubits) for _, qubits in steps if len(qubits) == 2])
    bits = np.zeros((len(values), shots, circuit.num_clbits), bool)
    for group in map(sorted, rustworkx.connected_components(graph)):
        own = [(step, qubits) for step, qubits in steps if qubits[0] in group]
        read = {q[0]: circuit.find_bit(s.clbits[0]).index for s, q in own if s.name == "measure"}
        if any(step.name.startswith(("reset", "measure_")) for step, _ in own):
            _shot_by_shot(group, own, columns, values, circuit, bits, readout, rng)
        elif read:
            state = _evolve(
                group, [entry for entry in own if entry[0].name != "measure"], columns, values
            )
            drawn = np.array([rng.choice(len(p), shots, p=p / p.sum()) for p in abs(state) ** 2])
            for qubit, clbit in read.items():
                true = drawn >> group.index(qubit) & 1
                bits[..., clbit] = true ^ (rng.random(true.shape) < np.array(readout[qubit])[true])
    return {
        register.name: bits[..., [circuit.find_bit(bit).index for bit in register]]
        for register in circuit.cregs
    }


def _shot_by_shot(group, steps, columns, values, circuit, bits, readout, rng):
    """Fill in the bits of a circuit that is measured as it goes, with a state for each shot."""
    values, state = np.repeat(values, bits.shape[1], axis=0), None
    for step, qubits in steps:
        if not step.name.startswith(("measure", "reset")):
            state = _evolve(group, [(step, qubits)], columns, values, state)
            continue
        state = _evolve(group, [], columns, values, state)
        basis, mask = np.arange(state.shape[1]), 1 << group.index(qubits[0])
        is_one = basis & mask > 0
        true = rng.random(len(state)) < (abs(state[:, is_one]) ** 2).sum(axis=1)
        state = state * (is_one == true[:, None])
        state /= np.linalg.norm(state, axis=1, keepdims=True)
        if "reset" in step.name:
            state = np.where(true[:, None], state[:, basis ^ mask], state)
        if step.clbits:
            read = true ^ (rng.random(len(true)) < np.array(readout[qubits[0]])[1 * true])
            bits[..., circuit.find_bit(step.clbits[0]).index] = read.reshape(bits.shape[:2])


def _evolve(group, steps, columns, values, state=None):
    basis = np.arange(2 ** len(group))
    if state is None:
        state = np.zeros((len(values), len(basis)), complex)
        state[:, 0] = 1
    for step, qubits in steps:
        masks = [1 << group.index(qubit) for qubit in qubits]
        if step.name in ("rz", "rzz"):
            angles = angle_values(step.params[0], columns, values)
            if step.name == "rzz" and not ((angles > 0) & (angles <= np.pi / 2)).all():
                raise ValueError("RZZ angle out of range")
            phase = np.exp(0.5j * angles)[:, None]
            state *= np.where(np.bitwise_count(basis & sum(masks)) % 2, phase, phase.conj())
        elif step.name == "cz":
            state[:, basis & sum(masks) == sum(masks)] *= -1
        elif step.name == "cx":
            state = state[:, np.where(basis & masks[0], basis ^ masks[1], basis)]
        elif step.name == "x":
            state = state[:, basis ^ masks[0]]
        else:
            assert step.name == "sx", step.name
            state = ((1 + 1j) * state + (1 - 1j) * state[:, basis ^ masks[0]]) / 2
    return state
