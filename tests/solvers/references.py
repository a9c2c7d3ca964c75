"""The paper's chain over 40 input values, solved by QuTiP.

Eight sites take QuTiP too long for a test, so `python -m tests.solvers.references` stores those.
"""

from pathlib import Path

import numpy as np

import qrc_hw as qrc
from tests import oracle

STORED = Path(__file__).with_name("eight_sites.npz")
JUMPS = ("fermionic", "qubit")
SIGNAL = 0.7 * np.sin(0.31 * np.arange(40) + 1) + 0.3 * np.sin(0.83 * np.arange(40))


def chain(n_sites, jumps):
    return qrc.Reservoir.aah(n_sites, dissipation=qrc.Dissipation(jumps=jumps))


def solution(n_sites, jumps):
    """Each n_j and n_j·n_{j+1} at every reading."""
    if n_sites == 8:
        with np.load(STORED) as stored:
            return stored[jumps]
    return oracle.solve(chain(n_sites, jumps), SIGNAL)


if __name__ == "__main__":
    np.savez(STORED, **{jumps: oracle.solve(chain(8, jumps), SIGNAL) for jumps in JUMPS})
