"""Transmons and their pulses in QuTiP, on the full space, in ns and MHz, with none of our code."""

import itertools

import numpy as np
import qutip

TURNS = {"X": [[1, 1], [1, -1]], "Y": [[1, -1j], [1, 1j]], "Z": 2**0.5 * np.eye(2)}
PER_NS = 2e-3 * np.pi  # from MHz


def operators(reservoir, j_mhz, transmons):
    """H without pulses, what each site's pulse multiplies, the jumps and the initial state."""
    n, d = reservoir.n_sites, transmons.levels
    b = [
        qutip.tensor([qutip.destroy(d) if k == j else qutip.qeye(d) for k in range(n)])
        for j in range(n)
    ]
    number, one_body = [each.dag() * each for each in b], j_mhz * reservoir.one_body()
    alpha, offset = (
        np.broadcast_to(x, n) for x in (transmons.anharmonicity_mhz, transmons.frequency_error_mhz)
    )
    wrong, zz = (np.broadcast_to(x, n - 1) for x in (transmons.coupling_error, transmons.zz_mhz))
    h = sum((one_body[j, j].real + offset[j]) * number[j] for j in range(n))
    h += sum(alpha[j] / 2 * b[j].dag() ** 2 * b[j] ** 2 for j in range(n))
    for j in range(n - 1):
        hop = one_body[j, j + 1] * (1 + wrong[j]) * b[j].dag() * b[j + 1]
        h += hop + hop.dag() + (zz[j] + j_mhz * reservoir.interaction) * number[j] * number[j + 1]
    reach = np.array(transmons.crosstalk)
    if not reach.ndim:
        reach = np.eye(n) + reach * (np.eye(n, k=1) + np.eye(n, k=-1))
    drives = [PER_NS * sum(reach[j, k] * number[j] for j in range(n)) for k in range(n)]
    rates = reservoir.rates
    each = [np.broadcast_to(rate, n) for rate in (rates.dephasing, rates.damping, rates.nbar)]
    jumps = [
        (PER_NS * j_mhz * rate) ** 0.5 * operator
        for j, (dephasing, damping, nbar) in enumerate(zip(*each, strict=True))
        for rate, operator in [
            (dephasing, number[j]),
            (damping, b[j]),
            (damping * nbar, b[j].dag()),
        ]
        if rate
    ]
    kets = {"0": [1, 0], "1": [0, 1], "+": [1, 1], "r": [1, 1j]}
    state = qutip.tensor(
        [qutip.Qobj([[x] for x in kets[c] + [0] * (d - 2)]).unit() for c in reservoir.initial_state]
    )
    return PER_NS * h, drives, jumps, state


def samples(reservoir, line, signal, end_ns):
    """When each sample starts, and each site's value in it, for a reading at this time."""
    hold_ns = reservoir.hold / (PER_NS * line.j_mhz)
    period = 1000 / line.sample_rate_mhz if line.sample_rate_mhz else hold_ns
    ramp, n = line.ramp_ns or 0, reservoir.n_sites
    starts = period * np.arange(-int(ramp / period) - 2, (end_ns + ramp) / period + 1)
    values = np.zeros((len(starts), n))
    for row, t in enumerate(starts):
        if 0 <= t < end_ns - 1e-9:
            values[row, 0] = reservoir.kappa * line.j_mhz * signal[int(t / hold_ns + 1e-9)]
        if ramp:
            idle = (
                line.idle_mhz * (-1.0) ** np.arange(n)
                if np.isscalar(line.idle_mhz)
                else np.array(line.idle_mhz)
            )
            middle = t + period / 2
            values[row] += idle * np.clip(max(-middle, middle - end_ns) / ramp, 0, 1)
    return starts, values


def step_response(line):
    if response := line.impulse_response:
        risen = np.r_[0, np.cumsum(response.values)] / np.sum(response.values)
        return lambda t: np.interp(t, response.step_ns * np.arange(len(risen)), risen)
    if line.bandwidth_mhz:
        return lambda t: -np.expm1(-PER_NS * line.bandwidth_mhz * t.clip(min=0))
    return lambda t: np.heaviside(t, 1)


def evolved(model, line, starts, values, end_ns):
    """The state at the end of the last ramp."""
    (h, drives, jumps, state), risen, ramp = model, step_response(line), line.ramp_ns or 0
    changes, edges = np.diff(values, axis=0), starts
    if response := line.impulse_response:
        edges = np.arange(starts[0], end_ns + ramp, response.step_ns)
    edges = np.r_[
        -ramp, edges[(edges > 1e-9 - ramp) & (edges < end_ns + ramp - 1e-9)], end_ns + ramp
    ]
    inside = [0, 0]

    def pulse(site):
        return lambda t: (
            values[0, site] + risen(np.clip(t, *inside) - starts[1:]) @ changes[:, site]
        )

    driven = qutip.QobjEvo(
        [h, *([drives[j], pulse(j)] for j in np.flatnonzero(values.any(axis=0)))]
    )
    options = {"atol": 1e-11, "rtol": 1e-10, "method": "dop853", "nsteps": 10**6}
    solver = (
        qutip.MESolver(driven, jumps, options=options)
        if jumps
        else qutip.SESolver(driven, options=options)
    )
    for begin, end in itertools.pairwise(edges):
        inside[:] = begin + 1e-11, end - 1e-11
        state = solver.run(state, [begin, end]).final_state
    return state


def measured(state, transmons, basis):
    """The chance of each outcome, in Qiskit's order, and that of any level above 1."""
    n, d = len(basis), transmons.levels
    turns = [np.eye(d, dtype=complex) for _ in basis]
    for turn, letter in zip(turns, basis, strict=True):
        turn[:2, :2] = np.array(TURNS[letter]) / 2**0.5
    turn = qutip.tensor([qutip.Qobj(each) for each in turns])
    chances = (
        (turn * (state.proj() if state.isket else state) * turn.dag()).diag().real.reshape([d] * n)
    )
    leakage = 1 - chances[(slice(2),) * n].sum()
    up, down = (np.broadcast_to(x, n) for x in (transmons.readout_up, transmons.readout_down))
    for j in range(n):
        one = np.r_[up[j], [1 - down[j]] * (d - 1)]
        chances = np.moveaxis(np.tensordot([1 - one, one], chances, (1, j)), 0, j)
    return chances.T.ravel(), leakage


def solve(reservoir, line, transmons, signal, reading=-1, basis=None, played=None):
    """`measured` at one reading. `played` takes the place of the plain samples."""
    reading %= len(signal) * reservoir.n_nodes
    end_ns = (reading + 1) * reservoir.hold / reservoir.n_nodes / (PER_NS * line.j_mhz)
    starts, values = played or samples(reservoir, line, signal, end_ns)
    state = evolved(operators(reservoir, line.j_mhz, transmons), line, starts, values, end_ns)
    return measured(state, transmons, basis or "Z" * reservoir.n_sites)
