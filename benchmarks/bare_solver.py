# /// script
# requires-python = ">=3.11,<3.14"
# dependencies = [
#     "numpy==2.4.6",
#     "qiskit==1.3.0",
#     "qiskit-dynamics==0.6.0",
#     "scipy==1.17.1",
#     "symengine==0.13.0",
#     "sympy==1.14.0",
# ]
# ///
"""The peer of DynamicsEngine: a plain qiskit-dynamics loop, with the same tolerances.

Prints the seconds taken by the faster of one solve per signal and one per input value.
"""

import sys
import timeit

import numpy as np
from qiskit_dynamics import DiscreteSignal, Solver
from scipy.sparse import coo_matrix

stored = np.load(sys.argv[1])
shape = (int(stored["size"]),) * 2
static, drive, *jumps = (
    coo_matrix((stored[f"values{i}"], tuple(stored[f"indices{i}"])), shape).tocsr()
    for i in range(stored["n_operators"])
)
solver = Solver(
    static_hamiltonian=static,
    hamiltonian_operators=[drive],
    static_dissipators=jumps,
    array_library="scipy_sparse",
    vectorized=True,
)
start = np.diag(stored["start"]).ravel().astype(complex)
options = {"method": "DOP853", "atol": 1e-10, "rtol": 1e-8}


def by_signal() -> None:
    for signal in stored["signals"]:
        times = np.linspace(0, 0.25 * len(signal), 5 * len(signal) + 1)
        pulse = [DiscreteSignal(0.25, signal)]
        solver.solve(times[[0, -1]], start, pulse, t_eval=times, max_step=0.25, **options)


def by_value() -> None:
    for signal in stored["signals"]:
        state, times = start, np.linspace(0.05, 0.25, 5)
        for value in signal:
            state = solver.solve([0, 0.25], state, [value], t_eval=times, **options).y[-1]


print(min(timeit.timeit(by_signal, number=1), *timeit.repeat(by_value, number=1, repeat=3)))
