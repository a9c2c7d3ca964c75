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
"""Runs where qiskit-dynamics is installed, which cannot be beside Qiskit 2.

Messages are .npz archives, each after its length. The first holds the operators, and each later
one a waveform, which is answered with the outcome probabilities at its reading times, in its
basis, and with the state at the last. A waveform may bring a state to start from.
"""

import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

import numpy as np
from scipy.sparse import coo_matrix

SOLVER_OPTIONS = {"method": "DOP853", "atol": 1e-10, "rtol": 1e-8}


def send(pipe: IO[bytes], arrays: dict[str, Any]) -> None:
    """Write one message: its length, and then the arrays as an .npz file."""
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    pipe.write(buffer.tell().to_bytes(8, "little") + buffer.getvalue())
    pipe.flush()


def receive(pipe: IO[bytes]) -> dict[str, np.ndarray]:
    """Raises EOFError if the other side has gone."""
    size = int.from_bytes(pipe.read(8), "little")
    if not 0 < size < 2**40 or len(data := pipe.read(size)) < size:
        raise EOFError
    return dict(np.load(io.BytesIO(data)))


def build_solver(model: dict[str, np.ndarray]) -> tuple[Any, np.ndarray]:
    """The Solver and its initial state. Operator 0 is H, then come the drives, then the jumps."""
    from qiskit_dynamics import Solver

    size, n_drives = int(model["size"]), int(model["n_drives"])
    static, *others = (
        coo_matrix((model[f"values{i}"], tuple(model[f"indices{i}"])), (size, size)).tocsr()
        for i in range(int(model["n_operators"]))
    )
    # The library drops entries below 1e-10, whatever their unit, so time is counted in holds.
    hold, vectors = float(model["hold"]), model["vectors"].astype(complex)
    jumps = [hold**0.5 * jump for jump in others[n_drives:]]
    if len(vectors) > 1 and not jumps:  # a mixed state needs the master equation too
        jumps = [0 * static]
    solver = Solver(
        static_hamiltonian=hold * static,
        hamiltonian_operators=[hold * drive for drive in others[:n_drives]],
        static_dissipators=jumps or None,
        array_library="scipy_sparse",
        vectorized=bool(jumps) or None,
        validate=False,
    )
    return solver, (vectors.T @ vectors.conj()).ravel("F") if jumps else vectors[0]


def solve(
    solver: Any, state: np.ndarray, model: dict[str, np.ndarray], pulse: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """One solve for each level of the pulse, so that no step can straddle or skip one."""
    from qiskit_dynamics import Signal

    size, hold = int(model["size"]), float(model["hold"])
    times, edges, rate = pulse["times"] / hold, pulse["edges"] / hold, float(pulse["rate"]) * hold
    rows: list[np.ndarray] = []
    for begin, end, levels, starts in zip(
        edges, edges[1:].clip(max=times[-1]), pulse["levels"], pulse["starts"], strict=False
    ):
        if len(rows) == len(times):
            break
        due = times[len(rows) : np.searchsorted(times, end * (1 + 1e-12), "right")].clip(max=end)
        stops = np.union1d(due, [end])
        signals = [
            Signal(_relaxing(level, start, rate, begin) if rate else level)
            for level, start in zip(levels, starts, strict=True)
        ]
        result = solver.solve([begin, end], state, signals, t_eval=stops, **SOLVER_OPTIONS)
        if not result.success:
            raise RuntimeError(result.message)
        state = result.y[-1]
        rows += [_probabilities(y, size, pulse["turns"]) for y in result.y[: len(due)]]
    return {"probabilities": np.array(rows), "state": state}


def _probabilities(state: np.ndarray, size: int, turns: np.ndarray) -> np.ndarray:
    """After each qubit's turn, if there are any. A density matrix is held column by column."""
    is_pure = len(state) == size
    for bit, turn in enumerate(turns if is_pure else [*turns, *turns.conj()]):
        state = (turn @ state.reshape(-1, 2, 2**bit)).ravel()
    return abs(state) ** 2 if is_pure else state[:: size + 1].real.copy()


def _relaxing(level: float, start: float, rate: float, begin: float) -> Callable[[Any], Any]:
    return lambda t: level + (start - level) * np.exp(-rate * (t - begin))


def main() -> None:
    """Read a model, and then answer each pulse with its outcome probabilities."""
    # Keep the real standard output for ourselves, and send whatever is printed elsewhere.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    import qiskit_dynamics  # noqa: F401 (a missing package must show before the worker is ready)

    send(answers, {"ready": True})
    model = receive(sys.stdin.buffer)
    solver, state = build_solver(model)
    while True:
        pulse = receive(sys.stdin.buffer)
        send(answers, solve(solver, pulse.get("state", state), model, pulse))


if __name__ == "__main__":
    with suppress(EOFError):
        main()
