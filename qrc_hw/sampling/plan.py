"""The settings, and the two outer steps of plan → execute → estimate, that simulators and
devices share. That is what makes a rehearsal the real run with another engine.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.devices.cost import Job, Workload, allowance, split_into_jobs
from qrc_hw.devices.device import Device
from qrc_hw.devices.noise import contrast_loss
from qrc_hw.devices.tiling import Tile
from qrc_hw.errors import InputError, check_choice, check_integer
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.sampling.estimation import Outcomes, estimate
from qrc_hw.sampling.mitigation import MITIGATIONS, MOST_JOINT_GAIN, ReadoutErrors

MAX_SHOTS = 10**15
READOUT_CHECK_SHOTS = 2048  # for each state of each qubit: an error of 1% is then known to 0.2%


def check_settings(
    circuits: Compiler | None, shots: int | None, seed: int | None, mitigation: str
) -> None:
    if not isinstance(circuits, Compiler | None):
        raise InputError(f"circuits must be Trotter() or Compressed(), got {circuits!r}")
    if shots is not None:
        check_integer("shots", shots, 2, MAX_SHOTS)
    if seed is not None:
        check_integer("seed", seed, 0)
    check_choice("mitigation", mitigation, MITIGATIONS)


def check_mitigation(mitigation: str, reservoir: Reservoir) -> None:
    """Raise InputError if this mitigation would change the model."""
    if mitigation == "postselect" and not reservoir.loss_commutes:
        raise InputError(
            "qubit jumps change the particle number, so it cannot be selected on; use the "
            'mitigation "auto" or "readout"'
        )


@dataclass(frozen=True)
class Plan:
    """How a model is to be measured: with which circuits, how often, and on which qubits."""

    reservoir: Reservoir
    circuits: Compiler
    shots: int | None
    device: Device | None = None
    tiles: tuple[Tile, ...] = ()
    twirled: bool = False

    @cached_property
    def chains(self) -> list[Device]:
        return [self.device.chain(tile) for tile in self.tiles] if self.device else []

    @property
    def n_realisations(self) -> int:
        return self.circuits.n_realisations(self.reservoir)

    @property
    def shots_per_circuit(self) -> int | None:
        """A reading's shots are shared among its realisations, rounding up."""
        return self.shots and -(-self.shots // self.n_realisations)

    @property
    def n_repeats(self) -> int:
        """How often a device runs each set of angles.

        All sets of a job have equal shots. Without repeats, a readout check would therefore cost
        two whole readings, however many shots those have.
        """
        return -(-(self.shots_per_circuit or 1) // READOUT_CHECK_SHOTS)

    @property
    def shots_per_set(self) -> int:
        return -(-(self.shots_per_circuit or 1) // self.n_repeats)

    @property
    def n_check_sets(self) -> int:
        """How often a job's readout check prepares each of its two patterns."""
        wanted = max(READOUT_CHECK_SHOTS, (self.shots or 0) / 4)
        return round(wanted / self.shots_per_set)

    @property
    def n_twirls(self) -> int:
        """Random frames for each set. They divide its shots, or IBM would round those up."""
        if not self.twirled:
            return 1
        return max(n for n in range(1, 9) if self.shots_per_set % n == 0)

    def jobs(self, counts: Mapping[int, int], n_channels: int) -> list[Job]:
        """From the number of circuits of each depth, in blocks. Each depth is one workload."""
        program = self.circuits.program(self.reservoir, n_channels)

        def workload(n_blocks: int, n_rounds: int, n_sets: int) -> Workload:
            return Workload(program, n_blocks, n_rounds, n_sets, self.shots_per_set, self.n_twirls)

        workloads = [
            workload(n_blocks, -(-count // len(self.tiles)), self.n_realisations * self.n_repeats)
            for n_blocks, count in counts.items()
        ]
        return split_into_jobs(workloads, workload(0, 1, 2 * self.n_check_sets), self.chains)

    def cost(self, counts: Mapping[int, int], n_channels: int) -> dict[str, Any]:
        """What a device would run, given the number of circuits of each depth, in blocks."""
        program, deepest = self.circuits.program(self.reservoir, n_channels), max(counts)
        cost: dict[str, Any] = {
            "compiler": repr(self.circuits),
            "circuits": sum(counts.values()),
            "shots": self.shots and (self.shots_per_circuit or 0) * self.n_realisations,
            "two_qubit_gates": deepest * program.two_qubit_gates,
        }
        if self.device:
            loss = np.median([contrast_loss(program, chain) for chain in self.chains])
            cost |= {
                "device": self.device.name,
                "tiles": len(self.tiles),
                "qubits": len(self.tiles) * self.reservoir.n_sites,
                "contrast": float(np.exp(-deepest * loss)),
            }
        if self.device and self.shots:
            seconds = [job.qpu_seconds for job in self.jobs(counts, n_channels)]
            cost |= {
                "jobs": len(seconds),
                "qpu_seconds": sum(seconds),
                "longest_job_seconds": max(seconds),
                "max_qpu_seconds": sum(map(allowance, seconds)),
            }
        return cost

    def estimate(
        self, outcomes: Outcomes, errors: ReadoutErrors, readings: np.ndarray, mitigation: str
    ) -> np.ndarray:
        """Values and standard errors, (2, len(readings), n_observables), from one tile's outcomes.

        Fermionic loss and gain are averaged over here, after post-selection, which they would
        otherwise rule out.
        """
        reservoir, rates = self.reservoir, self.reservoir.rates
        readout = errors if mitigation in ("auto", "readout") else None
        selects = mitigation in ("auto", "postselect") and reservoir.loss_commutes
        if readout and readout.noise_gain > MOST_JOINT_GAIN:
            selects = False
        number = reservoir.n_particles if selects else None
        if not (rates.damping and reservoir.loss_commutes):
            return estimate(outcomes, readout, number)
        found = np.empty((2, len(readings), 2 * reservoir.n_sites - 1))
        for reading in np.unique(readings):
            here = readings == reading
            part = outcomes.weights[np.repeat(here, outcomes.n_realisations)]
            flips = rates.bit_flips(reservoir.reading_times(np.array([reading])))
            found[:, here] = estimate(replace(outcomes, weights=part), readout, number, flips)
        return found
