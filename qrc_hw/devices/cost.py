"""IBM's limits on a job, how work is split to meet them, and its QPU time."""

from collections.abc import Sequence
from dataclasses import dataclass

from qrc_hw.circuits.program import GateProgram
from qrc_hw.devices.device import Device
from qrc_hw.devices.noise import block_ns

SECONDS_PER_JOB = 2.0
MAX_EXECUTIONS = 10_000_000
MAX_INSTRUCTIONS = 26_800_000  # control instructions for one qubit
MAX_PAYLOAD_BYTES = 50_000_000
MAX_JOB_SECONDS = 3 * 3600
MAX_TWO_QUBIT_GATES = 5_000_000  # in one circuit


@dataclass(frozen=True)
class Workload:
    """Rounds of one circuit. In a round, every tile runs every realisation of one reading."""

    program: GateProgram
    n_blocks: int
    n_rounds: int
    n_realisations: int
    shots: int  # for each realisation
    n_twirls: int = 1

    def round_seconds(self, chains: Sequence[Device]) -> float:
        """Each shot takes the wait between shots, the gates and the readout."""
        longest_ns = max(
            self.n_blocks * block_ns(self.program, chain)
            + max(qubit.sx_ns + qubit.read_ns for qubit in chain.qubits)
            for chain in chains
        )
        return self.n_realisations * self.shots * (chains[0].rep_delay_us + longest_ns / 1e3) / 1e6

    def shares(self, chains: Sequence[Device]) -> tuple[float, float]:
        """Upper estimates of the share of a job that the circuit takes, and that a round adds."""
        gates = self.n_blocks * self.program.two_qubit_gates
        angles = self.n_blocks * self.program.n_slots
        instructions = 100 + 100 * gates / self.program.n_qubits
        per_round = max(
            self.n_realisations * self.shots / MAX_EXECUTIONS,
            self.n_realisations * self.n_twirls * instructions / MAX_INSTRUCTIONS,
            self.n_realisations * 12 * angles * len(chains) / MAX_PAYLOAD_BYTES,
            1.1 * self.round_seconds(chains) / MAX_JOB_SECONDS,
        )
        return 200 * gates * len(chains) / MAX_PAYLOAD_BYTES, per_round


Job = list[tuple[int, range]]  # the index of a workload, and which of its rounds


def split_into_jobs(workloads: Sequence[Workload], chains: Sequence[Device]) -> list[Job]:
    jobs: list[Job] = []
    free = 0.0
    for index, workload in enumerate(workloads):
        fixed, per_round = workload.shares(chains)
        done = 0
        while done < workload.n_rounds:
            if free < fixed + per_round:
                jobs.append([])
                free = 1.0
            count = min(workload.n_rounds - done, max(1, int((free - fixed) / per_round)))
            jobs[-1].append((index, range(done, done + count)))
            free -= fixed + count * per_round
            done += count
    return jobs


def job_seconds(job: Job, workloads: Sequence[Workload], chains: Sequence[Device]) -> float:
    return SECONDS_PER_JOB + sum(len(r) * workloads[i].round_seconds(chains) for i, r in job)
