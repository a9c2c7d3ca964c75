"""Seeded models without any symmetry, each also written out for QuTiP."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import qutip
from qiskit.quantum_info import SparsePauliOp

import qrc_hw as qrc
from tests import oracle

SETTINGS = {"kappa": 1.3, "hold": 0.4, "n_nodes": 2, "dissipation": None}


@dataclass(frozen=True)
class Case:
    reservoir: qrc.Reservoir
    h0: qutip.Qobj
    drives: list

    def changed(self, **settings):
        return replace(self, reservoir=replace(self.reservoir, **settings))

    def signals(self, n_signals=1, n_steps=3):
        return oracle.signals(n_signals, n_steps, len(self.drives))

    def solved(self, signals, observables=None):
        own = observables and [oracle.pauli_sum(each.to_list()) for each in observables]
        model = {"h0": self.h0, "drives": self.drives, "observables": own}
        return np.array([oracle.solve(self.reservoir, signal, **model) for signal in signals])


def start(n):
    return "1101001100"[:n]


def hopping(seed=0, n=4, bonds=None):
    """Complex, and by default between all pairs. Channel 1 drives two sites."""
    rng = np.random.default_rng(seed)
    h = np.diag(rng.uniform(-1, 1, n)).astype(complex)
    for j, k in combinations(range(n), 2) if bonds is None else bonds:
        h[j, k] = rng.uniform(0.4, 1) * np.exp(2j * np.pi * rng.random())
        h[k, j] = h[j, k].conjugate()
    c = [qutip.fdestroy(n, j) for j in range(n)]
    h0 = sum(h[j, k] * c[j].dag() * c[k] for j in range(n) for k in range(n))
    drives = [c[0].dag() * c[0] + c[2].dag() * c[2], c[1].dag() * c[1]]
    settings = SETTINGS | {"initial_state": start(n), "input_sites": [[1, 3], 2]}
    return Case(qrc.Reservoir.from_hopping(h, **settings), h0, drives)


def of_terms(h0, drives):
    operators = [SparsePauliOp.from_list(terms) for terms in drives]
    settings = SETTINGS | {"initial_state": start(len(h0[0][0]))}
    reservoir = qrc.Reservoir.from_paulis(SparsePauliOp.from_list(h0), operators, **settings)
    return Case(reservoir, oracle.pauli_sum(h0), [oracle.pauli_sum(terms) for terms in drives])


def random_terms(rng, n, count):
    labels = ["".join(rng.choice(list("IIXYZ"), n)) for _ in range(count)]
    return [(label, rng.uniform(-1, 1)) for label in [*labels, "Y".rjust(n, "I")]]


def paulis(seed=0, n=4):
    """Strings of every length, with two drives that do not commute with anything."""
    rng = np.random.default_rng(seed)
    return of_terms(random_terms(rng, n, 9), [random_terms(rng, n, 2) for _ in range(2)])


def conserving_paulis():
    """Exchange with a chiral part, between distant sites too, under a drive that is one as well."""
    h0 = [("IIXX", 0.7), ("IIYY", 0.7), ("XIIY", 0.4), ("YIIX", -0.4), ("IZZI", 0.9)]
    h0 += [("ZXXI", 0.5), ("ZYYI", 0.5), ("ZIII", -0.3)]
    return of_terms(h0, [[("XXII", 0.5), ("YYII", 0.5), ("IIZI", 0.3)]])


def uneven(jumps, n=4, nbar=None):
    dephasing, damping, gain = np.random.default_rng(7).uniform(0, 0.6, (3, n))
    damping[1] = 0
    return qrc.Dissipation(dephasing, damping, gain if nbar is None else nbar, jumps)


OBSERVABLES = [
    SparsePauliOp("IIIX"),
    SparsePauliOp("IZII"),
    SparsePauliOp("IIXY"),
    SparsePauliOp("XZZY"),
    SparsePauliOp("YIIY"),
    SparsePauliOp.from_list([("IXXI", 0.5), ("ZYYI", -0.25), ("ZIIZ", 2), ("IIII", 1)]),
]
