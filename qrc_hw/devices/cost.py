"""IBM's limits on a job, how work is split to meet them, its QPU time and its allowance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Self

from qrc_hw.circuits.program import Outline, Program
from qrc_hw.devices.device import Device
from qrc_hw.devices.noise import block_ns, reading_ns
from qrc_hw.errors import InputError, check_finite

# These three follow public bills for Heron devices.
SECONDS_PER_JOB = 2.6
SECONDS_PER_SET = 0.002
SHOT_OVERHEAD_US = 25.0

JOB_SECONDS = 60.0  # a job that fails returns nothing, so none should hold more than this

# Ours, since IBM refuses large results (error 5302) at a size that it does not publish.
MOST_RESULT_BYTES = 10_000_000  # of raw bits, in one job
MOST_GATES_WITH_RESETS = 20_000  # two-qubit gates in a circuit with resets, over all its tiles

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
        shots_per_set: it is equal throughout a job.
        shot_bytes: the size of one shot's bits on one tile.
    """

    circuit: Outline
    n_rounds: int
    n_sets: int
    shots_per_set: int
    shot_bytes: int
    n_twirls: int = 1
    twirled: bool = False

    def round_bytes(self, n_tiles: int) -> int:
        """The size of one round's raw bits."""
        return self.n_sets * self.shots_per_set * n_tiles * self.shot_bytes

    def round_seconds(self, chains: Sequence[Device]) -> float:
        """The QPU time of one round.

        Each set of angles is loaded, and each shot has a wait, a reset, the gates and a readout.
        """
        gates_ns = max(self.circuit.total(partial(block_ns, chain=chain)) for chain in chains)
        readings_ns = max(self.circuit.total(partial(reading_ns, chain=chain)) for chain in chains)
        # A reset is a measurement and a flip, so it takes as long as the first X and the readout.
        ends_ns = 2 * max(q.sx_ns + q.read_ns for chain in chains for q in chain.qubits)
        shot_us = (
            chains[0].rep_delay_us + SHOT_OVERHEAD_US + (gates_ns + readings_ns + ends_ns) / 1e3
        )
        return self.n_sets * (self.n_twirls * SECONDS_PER_SET + self.shots_per_set * shot_us / 1e6)

    def shares(self, chains: Sequence[Device]) -> tuple[float, float]:
        """At most what share of a job's limits the circuit takes, and a round adds."""
        (program, n_blocks), gates = self.circuit, self.circuit.two_qubit_gates
        angles = n_blocks * program.n_slots
        instructions = 100 + 100 * gates / program.n_qubits
        if program.reads_each_block:
            instructions += 30 * n_blocks
        bytes_per_tile = self.n_sets * 12 * angles + 32  # the angles, and the reading's name
        per_round = max(
            self.n_sets * self.n_twirls * instructions / MAX_INSTRUCTIONS,
            bytes_per_tile * len(chains) / MAX_PAYLOAD_BYTES,
            self.round_bytes(len(chains)) / MOST_RESULT_BYTES,
        )
        size = 200 * gates * len(chains)
        if self.twirled:
            size += twirl_bytes(self.circuit.total(_cz_depth), program.n_qubits * len(chains))
        return size / MAX_PAYLOAD_BYTES, per_round


def twirl_bytes(depth: int, n_qubits: int) -> int:
    """What IBM's client sends to describe the twirls of a circuit, by its layers of CZ.

    It is many times the circuit's own size. The constants are a little above measured sizes.
    """
    return (depth + 3) * (6600 + 560 * n_qubits)


def _cz_depth(part: Program) -> int:
    layers = (part.part(layer).entangling_gates for layer in part.layers())
    return sum(max((gate.two_qubit_gates for gate in gates), default=0) for gates in layers)


@dataclass(frozen=True)
class JobShare:
    """One job's part of the work: pairs of an index into the work and the rounds taken from it."""

    parts: list[tuple[int, range]]
    qpu_seconds: float
    result_bytes: int


def split_into_jobs(
    work: Sequence[Rounds], readout_check: Rounds, chains: Sequence[Device]
) -> list[JobShare]:
    """Jobs of at most a QPU minute, or else of one round. Each also runs the readout check."""
    overhead = SECONDS_PER_JOB + readout_check.round_seconds(chains)
    check_bytes = readout_check.round_bytes(len(chains))
    parts: list[list[tuple[int, range]]] = []
    seconds: list[float] = []
    free = 0.0  # the share of its limits that the last job has left
    for index, rounds in enumerate(work):
        (fixed, per_round), round_seconds = rounds.shares(chains), rounds.round_seconds(chains)
        done = 0
        while done < rounds.n_rounds:
            if free < fixed + per_round or seconds[-1] + round_seconds > JOB_SECONDS:
                parts.append([])
                seconds.append(overhead)
                free = 0.99 - check_bytes / MOST_RESULT_BYTES  # the rest is for the readout check
            room = min((free - fixed) / per_round, (JOB_SECONDS - seconds[-1]) / round_seconds)
            count = min(rounds.n_rounds - done, max(1, int(room)))
            parts[-1].append((index, range(done, done + count)))
            seconds[-1] += count * round_seconds
            free -= fixed + count * per_round
            done += count
    sizes = [
        check_bytes + sum(len(taken) * work[index].round_bytes(len(chains)) for index, taken in own)
        for own in parts
    ]
    return [JobShare(*job) for job in zip(parts, seconds, sizes, strict=True)]


# IBM cuts a job into sub-jobs by a rule that it does not publish, and charges for each.
SUB_JOB_SECONDS = 2.0
LEAST_MARGIN_SECONDS, MARGIN_SHARE = 10.0, 0.2


@dataclass(frozen=True)
class Pricing:
    """The formula for a job's time, corrected by what IBM has said, and with a margin.

    Attributes:
        margin_seconds: for each job; by default a fifth of its estimate, and at least 10.
        factor, extra_seconds: the correction.
        basis: what that comes from: "formula", "earlier bills" or "dry run".
        least_ratio: of an allowance to the formula's time, after a job has run out of time.
    """

    margin_seconds: float | None = None
    factor: float = 1.0
    extra_seconds: float = 0.0
    basis: str = "formula"
    least_ratio: float = 0.0

    def after_bills(self, bills: Sequence[tuple[float, float]]) -> Self:
        """The pricing after finished jobs, each given as its formula's and its billed seconds."""
        return self._fitted(bills, "earlier bills") if bills else self

    def after_dry_run(self, formula_seconds: float, quoted_seconds: float) -> Self:
        """The pricing after IBM's own figure for one of the jobs that are to be sent."""
        return self._fitted([(formula_seconds, quoted_seconds)], "dry run")

    def estimate(self, formula_seconds: float) -> float:
        """What the job is likely to bill."""
        return max(0.0, self.factor * formula_seconds + self.extra_seconds)

    def allowance(self, formula_seconds: float) -> int:
        """The whole seconds after which IBM is told to stop the job."""
        seconds = self.estimate(formula_seconds)
        if self.basis != "dry run":  # other jobs' low bills are no reason to risk this one
            seconds = max(seconds, formula_seconds)
        margin = self.margin_seconds
        if margin is None:
            margin = max(LEAST_MARGIN_SECONDS, MARGIN_SHARE * seconds)
        seconds = max(seconds + margin, self.least_ratio * formula_seconds)
        return min(MAX_JOB_SECONDS, math.ceil(round(seconds, 6)))

    def _fitted(self, bills: Sequence[tuple[float, float]], basis: str) -> Self:
        """The pricing that matches these bills.

        Up to a sub-job's charge counts as fixed, so that a tiny job cannot scale a long one.
        """
        formula, billed = (fmean(column) for column in zip(*bills, strict=True))
        extra = min(SUB_JOB_SECONDS, max(-SUB_JOB_SECONDS, billed - formula))
        return replace(self, factor=(billed - extra) / formula, extra_seconds=extra, basis=basis)


BY_FORMULA = Pricing()


def checked_margin(margin_seconds: float | None) -> float | None:
    """The margin itself. Raises InputError for one that would put jobs at risk."""
    name = "`margin_seconds`"
    if margin_seconds is not None and check_finite(name, margin_seconds) < LEAST_MARGIN_SECONDS:
        raise InputError(
            f"{name} must be at least {LEAST_MARGIN_SECONDS:g}, got {margin_seconds:g}: a job that "
            "is stopped at its allowance is billed, and returns nothing"
        )
    return margin_seconds
