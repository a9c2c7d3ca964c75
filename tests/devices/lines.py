"""Small made-up devices."""

import qrc_hw as qrc
from qrc_hw.devices.calibration import Coupler, Qubit


def line(n, error=0.004, read=(0.01, 0.03), **settings):
    qubits = [Qubit(200.0, 120.0 - q, 3e-4, 32.0, *read, 2000.0) for q in range(n)]
    couplers = [Coupler(q, q + 1, error, 68.0) for q in range(n - 1)]
    return qrc.Device("line", qubits, couplers, **settings)


def best_chains(device, n_sites, most=None):
    return qrc.EmulatorEngine(device=device, tiles=most).plan(qrc.Reservoir.aah(n_sites)).tiles
