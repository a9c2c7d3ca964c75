"""A noisy circuit of phases and hops, written out as the covariance kernels read it.

Phases wait for their qubit's next hop. So hop h has two moments at which errors can strike: 2h,
before those phases, and 2h + 1, between them and the hop. Phases that no hop follows cannot be
seen in a measurement of Z.

The noise becomes random events that keep the state Gaussian.
An event is a Pauli error or a reset. The Pauli errors are the twirl of each channel. That loses
T1's pull towards |0⟩, so a reset with the same pull takes the place of an equal share of them.
A qubit's reset is taken as a random X, after which its fermionic mode is set. That differs from
the true reset only for operators whose Jordan–Wigner string passes through the qubit.

No string passes through the ends of the chain, which also wait the longest. There a reset needs no
X, and can be partial and more frequent. That comes closer to T1 itself, which dephases only half
as much as a whole reset does.
"""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qrc_hw.circuits.operations import GateNoise, Kind, Operation, Relaxation, Rotation
from qrc_hw.circuits.program import Program
from qrc_hw.devices.device import Device
from qrc_hw.devices.noise import failed_flips, with_device_noise
from qrc_hw.simd import kernel
from qrc_hw.solvers.gates.loop import GateArrays, Span, gate_arrays, run_blocks

N_PAULIS = 16  # on two qubits, in `GateNoise`'s order; the events after them are the two resets
LONE_Z = (3, 12)  # on the lower qubit, and on the upper one

_AT_THE_ENDS = 0.25  # the strength of a reset
_COMMUTES = np.array([[1, 1, 1, 1], [1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]])
_SIGNS = np.kron(_COMMUTES, _COMMUTES)
_LETTERS = np.array([np.arange(N_PAULIS) % 4, np.arange(N_PAULIS) // 4])  # on each of the qubits


class RandomChannels(NamedTuple):
    """Channels on a qubit and the next, in each of which at most one event happens.

    Attributes:
        chances: (n_channels, N_PAULIS + 2), of each event. The first is that of no error.
        kept: (n_channels, N_PAULIS), the share of each Pauli operator that survives on average.
        pull: (n_channels, 2), what the resets add to each ⟨Z⟩. Its sign is the Z that they leave.
        strength: (n_channels, 2), the share of each qubit's ⟨Z⟩ that one reset replaces.
    """

    qubit: np.ndarray
    chances: np.ndarray
    kept: np.ndarray
    pull: np.ndarray
    strength: np.ndarray


def as_events(gates: list[GateNoise | Relaxation], n_qubits: int) -> RandomChannels:
    """The channels that stand for these gates."""
    placed = [_on_two_qubits(gate, n_qubits) for gate in gates]
    diagonal = np.reshape([transfer.diagonal() for _, transfer in placed], (-1, N_PAULIS))
    pull = np.reshape([transfer[LONE_Z, 0] for _, transfer in placed], (-1, 2))
    qubits = np.array([qubit for qubit, _ in placed], np.int64)
    is_end = np.isin(qubits[:, None] + [0, 1], [0, n_qubits - 1])
    strength = np.where(is_end & (np.abs(pull) < _AT_THE_ENDS / 4), _AT_THE_ENDS, 1.0)
    resets = np.abs(pull) / strength

    # The share of each Pauli operator that the resets destroy is left to them.
    left = 1 - strength
    spared = np.stack([np.ones(left.shape), np.sqrt(left), np.sqrt(left), left], axis=-1)
    lost = (resets[..., None] * (1 - spared[:, [[0], [1]], _LETTERS])).sum(axis=1)
    # Where T2 exceeds T1, that can be more than T2 allows, and leaves no Z error to drop.
    paulis = ((diagonal + lost) @ _SIGNS / N_PAULIS).clip(min=0)
    paulis[:, 0] = (1 - paulis[:, 1:].sum(axis=1) - resets.sum(axis=1)).clip(min=0)
    kept = paulis @ _SIGNS + resets.sum(axis=1, keepdims=True) - lost
    return RandomChannels(qubits, np.hstack([paulis, resets]), kept, pull, strength)


def _on_two_qubits(gate: GateNoise | Relaxation, n_qubits: int) -> tuple[int, np.ndarray]:
    if isinstance(gate, GateNoise):
        return gate.qubit, gate.transfer
    if gate.qubit == n_qubits - 1:
        return gate.qubit - 1, np.kron(gate.transfer(), np.eye(4))
    return gate.qubit, np.kron(np.eye(4), gate.transfer())


class HopSequence(NamedTuple):
    """One circuit of some blocks.

    Attributes:
        start: each qubit's initial Z.
        gates: the program's rotations.
        hops: (n_hops, 3), for each its lower qubit, and the lowest and the highest that can be
            correlated with its two by then. Outside this light cone there is nothing to update.
        lowest: for each qubit, the lowest that can be correlated with it at the end.
        strikes: (n_strikes, 2), the moment and the channel of each chance for an error, in order.
        hazard: the running sum of −log(chance of no error), over the strikes.
    """

    start: np.ndarray
    gates: GateArrays
    n_blocks: int
    hops: np.ndarray
    lowest: np.ndarray
    channels: RandomChannels
    strikes: np.ndarray
    hazard: np.ndarray


@lru_cache(maxsize=32)
def hop_sequence(program: Program, chain: Device | None, n_blocks: int) -> HopSequence:
    """The circuit of so many blocks, with the program's own channels and this chain's."""
    rotations, channels, is_hop, lower, precedes_hop, parts = _lowered(program, chain)
    opening, block, closing = np.split(np.arange(len(is_hop)), parts)
    order = np.concatenate([opening, np.tile(block, n_blocks), closing])
    channel_of = np.cumsum(~is_hop) - 1
    moments = 2 * np.cumsum(is_hop[order]) + precedes_hop[order]
    strikes = np.column_stack([moments, channel_of[order]])[~is_hop[order]]
    hazards = -np.log(channels.chances[:, 0].clip(min=1e-12))
    hops, lowest = _light_cone(lower[order[is_hop[order]]], program.n_qubits)
    return HopSequence(
        np.where(np.isin(np.arange(program.n_qubits), program.occupied), -1.0, 1.0),
        rotations,
        n_blocks,
        hops,
        lowest,
        channels,
        strikes,
        np.cumsum(hazards[strikes[:, 1]]),
    )


class _Lowered(NamedTuple):
    """A noisy program as arrays over its hops and channels. `parts` says where the block lies."""

    rotations: GateArrays
    channels: RandomChannels
    is_hop: np.ndarray
    qubit: np.ndarray
    precedes_hop: np.ndarray
    parts: np.ndarray


@lru_cache(maxsize=32)
def _lowered(program: Program, chain: Device | None) -> _Lowered:
    noisy = program if chain is None else with_device_noise(program, chain)
    failed = failed_flips(program, chain, program.occupied)
    noisy = replace(noisy, opening=(*failed, *noisy.opening))
    rotations = noisy.with_parts(lambda part: tuple(filter(_is_rotation, part.block)))
    others = noisy.with_parts(lambda part: tuple(g for g in part.block if not _is_phase(g)))
    is_hop = np.array([_is_rotation(gate) for gate in others.operations], bool)
    is_gate_noise = np.array([isinstance(gate, GateNoise) for gate in others.operations], bool)
    noise = [gate for gate in others.operations if isinstance(gate, GateNoise | Relaxation)]
    return _Lowered(
        gate_arrays(rotations),
        as_events(noise, program.n_qubits),
        is_hop,
        np.array([gate.qubits[0] for gate in others.operations], np.int64),
        is_gate_noise & np.append(is_hop[1:], False),  # relaxation commutes with the phases
        np.cumsum([len(others.opening), len(others.block)]),
    )


def _is_rotation(gate: Operation) -> bool:
    return isinstance(gate, Rotation)


def _is_phase(gate: Operation) -> bool:
    return isinstance(gate, Rotation) and gate.kind == Kind.PHASE


@kernel
def _light_cone(lower: np.ndarray, n_qubits: int) -> tuple[np.ndarray, np.ndarray]:
    hops, lowest = np.empty((len(lower), 3), np.int64), np.arange(n_qubits)
    for hop, q in enumerate(lower):
        highest = q + 1
        lowest[highest] = lowest[q]
        while highest + 1 < n_qubits and lowest[highest + 1] <= q + 1:
            highest += 1
            lowest[highest] = min(lowest[highest], q)
        hops[hop] = q, lowest[q], highest
    return hops, lowest


@kernel
def fill_turns(sequence: HopSequence, rows: np.ndarray, turns: np.ndarray) -> None:
    """For each hop, (3, 2): the cosine and sine of its two phases and of half its own angle."""
    gates, stops = sequence.gates, np.full(1, sequence.n_blocks)
    # Its state is each qubit's waiting phase, and the number of hops so far.
    state, context = (np.zeros(len(sequence.start)), np.zeros(1, np.int64)), (gates, turns)
    run_blocks(
        _note_turns, _ignore, _ignore, context, state, state, gates.parts, rows, stops, stops
    )


@kernel
def _note_turns(context: tuple, state: tuple, span: Span, row: np.ndarray) -> None:
    (gates, turns), (waiting, n_hops) = context, state
    for gate in range(*span):
        q, angle = gates.qubit[gate], gates.numbers[gate, 0]
        if gates.slot[gate] >= 0:
            angle += gates.numbers[gate, 1] * row[gates.slot[gate]]
        if gates.kind[gate] == Kind.PHASE.value:
            waiting[q] += angle
            continue
        for index, turn in enumerate((waiting[q], waiting[q + 1], angle / 2)):
            turns[n_hops[0], index, 0], turns[n_hops[0], index, 1] = np.cos(turn), np.sin(turn)
        waiting[q] = waiting[q + 1] = 0.0
        n_hops[0] += 1


@kernel
def _ignore(*_: object) -> None:
    """Turns are only written down, so there is no state to copy or observe."""
