"""The master equation in QuTiP, built from QuTiP's own operators and none of ours."""

import numpy as np
import qutip
from hypothesis import strategies as st

import qrc_hw as qrc
from qrc_hw.model.operators import hamiltonian_matrix

QUBIT = {"I": qutip.qeye(2), "X": qutip.sigmax(), "Y": qutip.sigmay(), "Z": qutip.sigmaz()}


def pauli_sum(terms):
    """From pairs of a label and its coefficient. QuTiP has site 1 on the left, unlike Qiskit."""
    return sum(w * qutip.tensor([QUBIT[letter] for letter in label[::-1]]) for label, w in terms)


def operators(reservoir, sites=(1,), h0=None, drives=None):
    """H0, each channel's operator, the jumps, the observables and the initial state.

    `h0` and `drives` take the place of the chain's.
    """
    n = reservoir.n_sites
    c = [qutip.fdestroy(n, j) for j in range(n)]
    number = [a.dag() * a for a in c]
    if h0 is None:
        h0 = sum(energy * count for energy, count in zip(reservoir.potential, number, strict=True))
        h0 -= sum(c[j].dag() * c[j + 1] + c[j + 1].dag() * c[j] for j in range(n - 1))
    pairs = [number[j] * number[j + 1] for j in range(n - 1)]
    h0 += reservoir.interaction * sum(pairs)
    if reservoir.scramble:  # the random matrix itself is the model; only its qubit order changes
        h0 = qutip.Qobj(hamiltonian_matrix(reservoir), h0.dims).permute(list(range(n))[::-1])
    jumps = []
    if rates := reservoir.dissipation:
        each = [np.broadcast_to(rate, n) for rate in (rates.dephasing, rates.damping, rates.nbar)]
        for j, (dephasing, damping, nbar) in enumerate(zip(*each, strict=True)):
            local = qutip.tensor([qutip.destroy(2) if k == j else qutip.qeye(2) for k in range(n)])
            lower = c[j] if rates.jumps == "fermionic" else local
            jumps += [
                dephasing**0.5 * number[j],
                damping**0.5 * lower,
                (damping * nbar) ** 0.5 * lower.dag(),
            ]
    if reservoir.initial_state == "ground":
        state = (h0 + 100 * (sum(number) - n // 2) ** 2).groundstate()[1].proj()
    else:
        state = qutip.basis([2] * n, [int(bit) for bit in reservoir.initial_state]).proj()
    drives = drives or [number[site - 1] for site in sites]
    return h0, [reservoir.kappa * drive for drive in drives], jumps, number + pairs, state


def solve(reservoir, signal, sites=(1,), h0=None, drives=None, observables=None, **settings):
    """Every observable at every reading, (n_readings, n_observables)."""
    h0, drives, jumps, moments, state = operators(reservoir, sites, h0, drives)
    observables = observables or moments
    times = np.linspace(0, reservoir.hold, reservoir.n_nodes + 1)
    options = {"atol": 1e-13, "rtol": 1e-12, "nsteps": 10**6, "store_final_state": True} | settings
    rows = []
    for values in np.reshape(signal, (len(signal), -1)):
        h = h0 + sum(value * drive for value, drive in zip(values, drives, strict=True))
        result = qutip.mesolve(h, state, times, jumps, e_ops=observables, options=options)
        state = result.final_state
        rows.append(np.real(result.expect).T[1:])
    return np.concatenate(rows)


def signals(n_signals, n_steps, *n_channels, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (n_signals, n_steps, *n_channels))


@st.composite
def reservoirs(draw, jumps=("fermionic", "qubit", None), most_sites=4):
    n = draw(st.integers(2, most_sites))
    rate = st.sampled_from([0.0, 0.03, 0.4, 3.0])
    kind = draw(st.sampled_from(jumps))
    return qrc.Reservoir(
        potential=draw(st.lists(st.floats(-3, 3), min_size=n, max_size=n)),
        kappa=draw(st.sampled_from([-1.3, 0.7, 2.0])),
        hold=draw(st.sampled_from([0.1, 0.25, 1.5])),
        n_nodes=draw(st.integers(1, 3)),
        initial_state=format(draw(st.integers(1, 2**n - 2)), f"0{n}b"),
        dissipation=kind and qrc.Dissipation(draw(rate), draw(rate), draw(rate), kind),
    )
