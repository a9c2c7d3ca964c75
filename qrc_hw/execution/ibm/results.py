"""From what IBM returns to a run folder's raw bits, and the engine that answers from those."""

import warnings
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from qrc_hw.circuits.compiler import Compiler
from qrc_hw.errors import InputError, QrcError
from qrc_hw.execution.engines.base import SamplingEngine
from qrc_hw.execution.estimation import Averaging
from qrc_hw.execution.ibm.folder import RunFolder
from qrc_hw.execution.ibm.records import JobRecord
from qrc_hw.execution.jobs import Job, JobBits, reading_keys, shot_bytes, step_readings
from qrc_hw.execution.mitigation import Mitigation, mitigator_named
from qrc_hw.execution.plan import Plan
from qrc_hw.execution.readout_errors import ReadoutErrors
from qrc_hw.execution.samples import Samples, interleaved, samples_of
from qrc_hw.model.feed import Feed
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.storage.documents import intact


def job_bits(received: list[np.ndarray], job: Job, plan: Plan, has_check: bool) -> JobBits:
    """Join the repeats of each circuit.

    Args:
        received: for each pub, (n_tiles, n_sets, shots, n_bytes).
        has_check: False for a job without a readout check, which has no repeats either.

    Raises:
        QrcError: if the result does not have the size that was submitted.
    """
    n_tiles = len(job.tiles)
    repeats, shots = 1, plan.shots_per_circuit
    if has_check:
        repeats, shots = plan.n_repeats, plan.shots_per_set
    if shots == plan.shots_per_set:  # without the shots that rounding up to whole twirls added
        received = [
            a[:, :, :shots] if a.shape[2:3] == (plan.billed_shots_per_set,) else a for a in received
        ]
    n_circuits = [len(pub.readings) * plan.n_realisations for pub in job.pubs]
    n_sets = [count * repeats for count in n_circuits]
    n_bytes = [shot_bytes(plan.reservoir, int(pub.readings.max())) for pub in job.pubs]
    if has_check:
        n_sets.append(2 * plan.n_check_sets)
        n_bytes.append(shot_bytes(plan.reservoir, 0))
    expected = [(n_tiles, n, shots, size) for n, size in zip(n_sets, n_bytes, strict=True)]
    if [array.shape for array in received] != expected:
        raise QrcError("its result does not have the size that was submitted")
    readings = [
        array.reshape(n_tiles, count, -1, array.shape[-1])[:, :, : plan.shots_per_circuit]
        for array, count in zip(received, n_circuits, strict=False)
    ]
    check = received[-1].reshape(n_tiles, 2, -1, n_bytes[-1]) if has_check else None
    return JobBits(readings, check)


class SavedBitsEngine(SamplingEngine):
    """A sampling engine that answers from the bits that a run folder's jobs saved.

    Args:
        records: the jobs. For a reading that several of them hold, the first counts.
        mitigation: as for `EmulatorEngine`. The jobs must hold the variants that it needs.
    """

    name = "device"

    def __init__(
        self, folder: RunFolder, records: Sequence[JobRecord], mitigation: Mitigation
    ) -> None:
        settings = folder.header.settings
        self.shots, self._plan, self.mitigation = settings.shots, settings.plan(), mitigation
        self._readouts: list[ReadoutErrors] = []
        # Each circuit's shots on the tiles that ran it, and the index of the first one's readout.
        self._saved: dict[bytes, tuple[np.ndarray, int]] = {}
        for record in reversed(records):
            job = folder.job(record)
            bits = folder.bits(record, job)
            errors = _readout_errors(folder, record, job, bits)
            if mitigator_named(mitigation).corrects_readout:
                _warn_of_dead_readouts(record, errors, settings.reservoir.measured_qubits)
            n_sharing = settings.plan(tiles=job.tiles).n_sharing
            for pub, packed in zip(job.pubs, bits.readings, strict=True):
                shots = packed.reshape(len(job.tiles), len(pub.readings), -1, *packed.shape[-2:])
                for round_, tile in np.argwhere(pub.readings >= 0)[::n_sharing].tolist():
                    own = shots[tile : tile + n_sharing, round_]
                    self._saved[pub.keys[round_, tile].tobytes()] = own, len(self._readouts) + tile
            self._readouts += errors

    @property
    def stands_for_a_device(self) -> bool:
        return True

    def circuits_for(self, reservoir: Reservoir) -> Compiler:
        return self._plan.circuits

    @property
    def _measured_for(self) -> str:
        return self._plan.mitigation

    def measure(self, reservoir: Reservoir, feeds: Iterable[Feed]) -> Iterator[Samples]:
        for feed in feeds:
            try:
                saved = [self._saved[key] for key in reading_keys(feed, reservoir)]
            except KeyError:
                raise InputError(
                    "the run's jobs do not hold all of these readings; they were run for other "
                    "signals, observables or `mitigation`"
                ) from None
            shots, readout_of = [each for each, _ in saved], np.array([first for _, first in saved])
            n_tiles = [len(each) for each in shots]
            if reservoir.reads_each_step:
                whole = (interleaved(each, self._plan.kept_shots) for each in shots)
                shots = [step_readings(each, feed.read_at, reservoir.n_read) for each in whole]
            packed = np.reshape(shots, (len(feed), len(feed.read_at), *shots[0].shape[1:]))
            averaging = Averaging(reservoir, self.mitigation, False, feed.basis)
            readout_of = readout_of.reshape(len(feed), -1)
            yield samples_of(packed, feed, self._readouts, readout_of, averaging, n_tiles)


def _readout_errors(
    folder: RunFolder, record: JobRecord, job: Job, bits: JobBits
) -> list[ReadoutErrors]:
    """Each tile's readout errors: as the job measured them, or else as published at the time."""
    settings = folder.header.settings
    if bits.readout_check is None:
        with intact(folder.record_file(record.name)):
            chains = settings.plan(folder.calibration(record.calibration), job.tiles).chains
        return [ReadoutErrors.published(chain) for chain in chains]
    return [ReadoutErrors.measured(own, settings.reservoir.n_read) for own in bits.readout_check]


def _warn_of_dead_readouts(
    record: JobRecord, errors: list[ReadoutErrors], read: Sequence[int]
) -> None:
    tiles = zip(record.tiles, errors, strict=True)
    if dead := [str(tile[read[index]]) for tile, measured in tiles for index in measured.dead]:
        warnings.warn(
            f"in job {record.job_id}, the readout of qubit(s) {', '.join(dead)} could not tell 0 "
            "from 1, so their occupations are given as 0.5 ± 0.5",
            stacklevel=1,
        )
