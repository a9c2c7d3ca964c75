"""IBM's limits on a job, how work is split to meet them, and its QPU time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from qrc_hw.circuits.program import GateProgram
from qrc_hw.devices.device import Device
from qrc_hw.devices.noise import block_ns, reading_ns

# These three follow public bills for Heron devices.
SECONDS_PER_JOB = 2.6
SECONDS_PER_SET = 0.002
SHOT_OVERHEAD_US = 25.0

JOB_SECONDS = 60.0  # a job that fails returns nothing, so none should hold more than this
MARGIN = 1.2  # a job may bill this many times its estimate before IBM stops it

MAX_EXECUTIONS = 10_000_000
MAX_INSTRUCTIONS = 26_800_000  # control instructions for one qubit
MAX_PAYLOAD_BYTES = 50_000_000
MAX_JOB_SECONDS = 3 * 3600
MAX_TWO_QUBIT_GATES = 5_000_000  # in one circuit


@dataclass(frozen=True)
class Rounds:
    """Rounds of one circuit. In a round, every tile takes all the shots of one reading.

    Attributes:
        n_sets: the sets of angles in a round. Twirling makes `n_twirls` of each.
        shots_per_set: the same throughout a job.
    """

    program: GateProgram
    n_blocks: int
    n_rounds: int
    n_sets: int
    shots_per_set: int
    n_twirls: int = 1

    def round_seconds(self, chains: Sequence[Device]) -> float:
        """Each set of angles is loaded; each shot has a wait, a reset, the gates and a readout."""
        # A reset is a measurement and a flip, so it takes as long as the first X and the readout.
        longest_ns = max(
            self.program.total(partial(block_ns, chain=chain), self.n_blocks)
            + self.n_blocks * reading_ns(self.program, chain)
            + 2 * max(qubit.sx_ns + qubit.read_ns for qubit in chain.qubits)
            for chain in chains
        )
        shot_us = chains[0].rep_delay_us + SHOT_OVERHEAD_US + longest_ns / 1e3
        return self.n_sets * (self.n_twirls * SECONDS_PER_SET + self.shots_per_set * shot_us / 1e6)

    def shares(self, chains: Sequence[Device]) -> tuple[float, float]:
        """Upper estimates of the share of IBM's limits that the circuit takes, and a round adds."""
        gates = self.program.two_qubit_gates(self.n_blocks)
        angles = self.n_blocks * self.program.n_slots
        instructions = 100 + 100 * gates / self.program.n_qubits
        if self.program.resets:
            instructions += 30 * self.n_blocks
        bytes_per_tile = self.n_sets * 12 * angles + 32  # the angles, and the reading's name
        per_round = max(
            self.n_sets * self.n_twirls * instructions / MAX_INSTRUCTIONS,
            bytes_per_tile * len(chains) / MAX_PAYLOAD_BYTES,
        )
        return 200 * gates * len(chains) / MAX_PAYLOAD_BYTES, per_round


@dataclass(frozen=True)
class JobShare:
    """One job's part of the work: pairs of an index into the work and the rounds taken from it."""

    parts: list[tuple[int, range]]
    qpu_seconds: float


def split_into_jobs(
    work: Sequence[Rounds], readout_check: Rounds, chains: Sequence[Device]
) -> list[JobShare]:
    """Jobs of at most a QPU minute, or else of one round. Each also runs the readout check."""
    overhead = SECONDS_PER_JOB + readout_check.round_seconds(chains)
    parts: list[list[tuple[int, range]]] = []
    seconds: list[float] = []
    free = 0.0  # the share of IBM's limits that the last job has left
    for index, rounds in enumerate(work):
        (fixed, per_round), round_seconds = rounds.shares(chains), rounds.round_seconds(chains)
        done = 0
        while done < rounds.n_rounds:
            if free < fixed + per_round or seconds[-1] + round_seconds > JOB_SECONDS:
                parts.append([])
                seconds.append(overhead)
                free = 0.99  # the rest is for the readout check
            room = min((free - fixed) / per_round, (JOB_SECONDS - seconds[-1]) / round_seconds)
            count = min(rounds.n_rounds - done, max(1, int(room)))
            parts[-1].append((index, range(done, done + count)))
            seconds[-1] += count * round_seconds
            free -= fixed + count * per_round
            done += count
    return [JobShare(*job) for job in zip(parts, seconds, strict=True)]


def allowance(qpu_seconds: float, margin: float = MARGIN) -> int:
    """The whole seconds after which IBM is told to stop a job with this estimate."""
    return min(MAX_JOB_SECONDS, math.ceil(margin * qpu_seconds))
