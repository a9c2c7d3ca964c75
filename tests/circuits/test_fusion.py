"""Fused Trotter circuits have fewer gates, and do the same."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import transpile
from qiskit.quantum_info import Statevector
from scipy.linalg import expm

import qrc_hw as qrc
from qrc_hw.tasks.export import exportable_circuit
from tests import oracle
from tests.devices.lines import line

COARSE = qrc.Reservoir.aah(hold=0.8, n_nodes=1, dissipation=None)


def n_cz(circuit):
    return circuit.count_ops().get("cz", 0)


@pytest.mark.parametrize(
    ("circuits", "interaction", "per_step", "closing"),
    [
        (qrc.Trotter(1, None), 0, 14, 0),
        (qrc.Trotter(2, None), 0, 14, 6),
        (qrc.Trotter(2, None, fused=False), 0, 20, 0),
        (qrc.Trotter(1, None), 1, 21, 0),
        (qrc.Trotter(2, None), 1, 21, 9),
        (qrc.Trotter(1, None, fused=False), 1, 28, 0),
    ],
)
def test_gate_counts(circuits, interaction, per_step, closing):
    reservoir, signal = replace(COARSE, interaction=interaction), [0.3, -0.7, 0.1]
    native = exportable_circuit(reservoir, circuits, signal, line(8))
    assert n_cz(native) == circuits.program(reservoir).two_qubit_gates(3) == 3 * per_step + closing


def test_the_ordinary_circuit_is_fused_too():
    circuit = qrc.Trotter().circuit(qrc.Reservoir.aah(dissipation=None), [0.3, 0.5])
    assert n_cz(transpile(circuit, basis_gates=["cz", "u"], optimization_level=0)) == 10 * 14 + 6


@given(
    oracle.reservoirs(jumps=[None], most_sites=5),
    st.sampled_from([0.0, -1.3]),
    st.booleans(),
    st.integers(1, 2),
)
def test_a_fused_circuit_is_the_product_of_its_exponentials(chain, interaction, ground, n_channels):
    state = "ground" if ground else chain.initial_state
    free = replace(chain, initial_state=state, n_nodes=1)
    reservoir, n, dt = replace(free, interaction=interaction), chain.n_sites, chain.hold
    signal = oracle.signals(1, 3, n_channels)[0]

    # From QuTiP's operators, in which site 1 is the highest bit.
    h0, drives, _, observables, start = oracle.operators(free, (1, n)[:n_channels])
    number, pairs = ([o.full() for o in part] for part in (observables[:n], observables[n:]))
    sites = np.diag(np.diag(h0.full()))
    flips = np.arange(2**n)[:, None] ^ np.arange(2**n)
    bond = [h0.full() * (flips == 3 << (n - 2 - q)) + interaction * pairs[q] for q in range(n - 1)]
    odd, even, rho = sum(bond[1::2], 0 * sites), sum(bond[0::2]), start.full()
    for values in signal:
        energies = sites + sum(v * drive.full() for v, drive in zip(values, drives, strict=True))
        for layer in (energies / 2, odd / 2, even, odd / 2, energies / 2):
            rho = expm(-1j * dt * layer) @ rho @ expm(1j * dt * layer)

    trotter = qrc.Trotter(2, None)
    ours = Statevector(trotter.circuit(reservoir, signal, measure=False)).reverse_qargs().data
    assert (ours.conj() @ rho @ ours).real == pytest.approx(1, abs=1e-9)
    for engine in (qrc.EmulatorEngine(trotter, None), qrc.AerEngine(trotter, None)):
        found = engine.run(reservoir, [signal], observables="occupations").values[0, -1]
        np.testing.assert_allclose(found, [np.trace(rho @ o).real for o in number], atol=1e-7)


def test_an_angle_depends_on_two_input_values_at_most():
    signals = oracle.signals(2, 6)
    signals[1, 3:] = signals[0, 3:]
    first, second = (qrc.Trotter(2, None).compile_one(COARSE, s).slots[0] for s in signals)
    assert np.array_equal(first[4:], second[4:]) and not np.array_equal(first[3], second[3])


@pytest.mark.parametrize("sites", [[[2, 4]], "spread"])
def test_one_channel_on_several_sites(sites):
    n_sites, driven = (5, (1, 3, 5)) if sites == "spread" else (4, (2, 4))
    dephasing = qrc.Dissipation(0.3, 0) if n_sites == 4 else None
    reservoir = qrc.Reservoir.aah(n_sites, input_sites=sites, dissipation=dephasing, n_nodes=1)
    signal = oracle.signals(1, 2)[0]
    expected = oracle.solve(reservoir, np.column_stack([signal] * len(driven)), driven)
    for engine, tolerance in [
        (qrc.ExactEngine(), 1e-8),
        (qrc.EmulatorEngine(qrc.Trotter(2, 0.005), None), 1e-4),
    ]:
        np.testing.assert_allclose(
            engine.run(reservoir, [signal]).values[0], expected, atol=tolerance
        )


@pytest.mark.parametrize("sites", [[[2, 2]], [[1], [1, 2]], [[]], "all", [[9]], 3])
def test_faulty_input_sites_are_refused(sites):
    with pytest.raises(qrc.InputError, match=r"input.site"):
        qrc.Reservoir.aah(input_sites=sites)
