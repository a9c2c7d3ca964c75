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

Messages are .npz archives, each after its length. A request is two of them: a system's operators,
and a batch of states with their waveforms and some times. It is answered with the states at those
times. Every request is complete, so no answer depends on what the worker was asked before.
"""

import io
import os
import signal
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from queue import SimpleQueue
from threading import Thread
from typing import IO, Any

import numpy as np
from scipy.sparse import coo_matrix

SOLVER_OPTIONS = {"method": "DOP853", "atol": 1e-10, "rtol": 1e-8}


def packed(arrays: dict[str, Any]) -> bytes:
    """The arrays as an .npz file."""
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def unpacked(message: bytes) -> dict[str, np.ndarray]:
    """The arrays of an .npz file."""
    return dict(np.load(io.BytesIO(message)))


def send(pipe: IO[bytes], message: bytes) -> None:
    """Write one message after its length."""
    pipe.write(len(message).to_bytes(8, "little") + message)
    pipe.flush()


def receive(pipe: IO[bytes]) -> bytes:
    """Read one message. Raises EOFError if the other side has gone."""
    size = int.from_bytes(pipe.read(8), "little")
    if not 0 < size < 2**40 or len(message := pipe.read(size)) < size:
        raise EOFError
    return message


def generators(system: dict[str, np.ndarray]) -> list[Any]:
    """The matrices G of dy/dt = G_0·y + Σ value·G·y. Time is counted in holds.

    Operator 0 is H, then come the drives, then the jumps. The library drops entries below 1e-10,
    whatever their unit, so it gets none that are small for their unit alone.
    """
    from qiskit_dynamics.models import HamiltonianModel, LindbladModel

    size, n_drives, hold = int(system["size"]), int(system["n_drives"]), float(system["hold"])
    static, *others = (
        coo_matrix((system[f"values{i}"], tuple(system[f"indices{i}"])), (size, size)).tocsr()
        for i in range(int(system["n_operators"]))
    )
    options = {"array_library": "scipy_sparse", "validate": False}

    def generator(hamiltonian: Any, jumps: list[Any]) -> Any:
        if "places" not in system:
            return HamiltonianModel(static_operator=hamiltonian, **options).evaluate(0.0).tocsr()
        model = LindbladModel(
            static_hamiltonian=hamiltonian,
            static_dissipators=jumps or None,
            vectorized=True,
            **options,
        )
        return _on_blocks(model.evaluate(0.0), system)

    undriven = generator(hold * static, [hold**0.5 * jump for jump in others[n_drives:]])
    return [undriven, *(hold * generator(drive, []) for drive in others[:n_drives])]


def _on_blocks(generator: Any, system: dict[str, np.ndarray]) -> Any:
    """A map of ρ, taken column by column, as one of the stored elements of Re ρ + Im ρ."""
    size, rows, columns = int(system["size"]), system["rows"], system["columns"]
    straight, across = (
        coo_matrix(
            (np.ones(len(rows)), (elements, system["places"])), (size**2, int(system["n_stored"]))
        ).tocsr()
        for elements in (rows + size * columns, columns + size * rows)
    )
    return (straight.T @ (generator.real @ straight + generator.imag @ across)).tocsr()


def solve(matrices: list[Any], hold: float, request: dict[str, np.ndarray]) -> np.ndarray:
    """One solve for each stretch of the pulse, so that no step can straddle or skip one."""
    from qiskit_dynamics import solve_ode

    times, edges, rate = request["times"] / hold, request["edges"] / hold, request["rate"] * hold
    states, now, found = request["states"].T.copy(), times[0], list[np.ndarray]()
    for (begin, end), level, start in zip(
        pairwise(edges), request["levels"], request["starts"], strict=True
    ):
        if end <= now:
            continue
        until, waiting = min(end, times[-1]), times[1 + len(found) :]
        due = waiting[waiting <= until + 1e-9 * (end - begin)].clip(max=until)
        slope = _slope(matrices, _pulse(begin, end, level, start, rate))
        stops = np.union1d(due, [until])
        result = solve_ode(slope, [now, until], states, t_eval=stops, **SOLVER_OPTIONS)
        if not result.success:
            raise RuntimeError(result.message)
        states, now = result.y[-1], until
        found += [each.T for each in result.y[: len(due)]]
        if len(found) == len(times) - 1:
            break
    return np.array(found)


def _pulse(
    begin: float, end: float, level: np.ndarray, start: np.ndarray, rate: float
) -> Callable[[float], np.ndarray]:
    """One stretch of a `Waveform`: each line's value for each signal."""
    level, gap = level.T.copy(), (start - level).T.copy()
    if not gap.any():
        return lambda t: level
    return lambda t: (
        level + gap * (np.exp(-rate * (t - begin)) if rate else (end - t) / (end - begin))
    )


def _slope(matrices: list[Any], pulse: Callable[[float], np.ndarray]) -> Callable[..., np.ndarray]:
    undriven, *drives = matrices

    def slope(t: float, states: np.ndarray) -> np.ndarray:
        change = undriven @ states
        for drive, values in zip(drives, pulse(t), strict=True):
            change += drive @ states * values
        return change

    return slope


@lru_cache(maxsize=2)  # they can be large, and a run seldom alternates among more
def _matrices_and_hold(message: bytes) -> tuple[list[Any], float]:
    system = unpacked(message)
    return generators(system), float(system["hold"])


def _listen(messages: SimpleQueue[bytes]) -> None:
    """Pass on what the parent sends. When that has gone, end at once, even in mid-solve."""
    try:
        with os.fdopen(os.dup(0), "rb") as requests:
            while True:
                messages.put(receive(requests))
    finally:
        os._exit(1)


def main() -> None:
    """Answer each request, for as long as the parent lives."""
    # Ctrl-C reaches every worker, and the parent stops only those that are busy.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Keep the real standard output for ourselves, and send whatever is printed elsewhere.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    import qiskit_dynamics  # noqa: F401 (a missing package must show before the worker is ready)

    messages: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_listen, args=[messages], daemon=True).start()
    send(answers, b"ready")
    while True:
        system, batch = messages.get(), messages.get()
        send(answers, packed({"states": solve(*_matrices_and_hold(system), unpacked(batch))}))


if __name__ == "__main__":
    main()
