"""Resets on a plain density matrix, in QuTiP."""

from itertools import product

import numpy as np
import qutip

from tests import oracle


def steps(case, signal):
    """For each input value, the function that evolves a state through it."""
    h0, drives, jumps, _, _ = oracle.operators(case.reservoir, h0=case.h0, drives=case.drives)
    for values in signal:
        h = h0 + sum(value * drive for value, drive in zip(values, drives, strict=True))
        if jumps:
            yield (case.reservoir.hold * qutip.liouvillian(h, jumps)).to("dense").expm()
        else:
            turn = (-1j * case.reservoir.hold * h).expm()
            yield lambda state, turn=turn: turn * state * turn.dag()


def kraus_operators(reservoir):
    """|initial bits⟩⟨outcome| on the reset sites, in Qiskit's order of the outcomes."""
    sites, found = reservoir.reset_sites, []
    for outcome in product((0, 1), repeat=len(sites)):
        bits = dict(zip(sites, reversed(outcome), strict=True))
        factors = [
            qutip.projection(2, int(start), bits[site]) if site in bits else qutip.qeye(2)
            for site, start in enumerate(reservoir.initial_state, 1)
        ]
        found.append(qutip.tensor(factors))
    return found


def start(reservoir):
    return qutip.basis([2] * reservoir.n_sites, list(map(int, reservoir.initial_state))).proj()


def probabilities(case, signal, observables=None):
    """Of each outcome after each input value, or else the means of these Pauli sums."""
    state, operators, rows = start(case.reservoir), kraus_operators(case.reservoir), []
    seen = [k.dag() * k for k in operators]
    if observables:
        seen = [oracle.pauli_sum(each.to_list()) for each in observables]
    for evolve in steps(case, signal):
        state = evolve(state)
        rows.append(np.real(qutip.expect(seen, state)))
        state = sum(k * state * k.dag() for k in operators)
    return np.array(rows)


def record_probabilities(case, signal):
    """Of each whole record, with the first step's outcome as the slowest index."""
    states, operators = [start(case.reservoir)], kraus_operators(case.reservoir)
    for evolve in steps(case, signal):
        states = [k * state * k.dag() for state in map(evolve, states) for k in operators]
    return np.array([state.tr().real for state in states])
