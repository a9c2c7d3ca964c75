"""From what IBM returns to a run folder's raw bits, and from those to samples."""

import warnings
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from qrc_hw.engines.base import SamplingEngine
from qrc_hw.engines.ibm.folder import RunFolder
from qrc_hw.engines.ibm.records import JobRecord
from qrc_hw.errors import QrcError
from qrc_hw.model.feed import Feed
from qrc_hw.model.reservoir import Reservoir
from qrc_hw.sampling.estimation import Estimator
from qrc_hw.sampling.jobs import Job, JobBits, reading_keys
from qrc_hw.sampling.mitigation import ReadoutErrors
from qrc_hw.sampling.plan import Plan
from qrc_hw.sampling.samples import Samples, bit_array
from qrc_hw.storage import intact


def job_bits(received: list[np.ndarray], job: Job, plan: Plan, has_check: bool) -> JobBits:
    """Join the repeats of each circuit.

    Args:
        received: for each pub, (n_tiles, n_sets, shots, n_bytes).
        has_check: False for a job of format version 1, which has no repeats either.

    Raises:
        QrcError: if the result does not have the size that was submitted.
    """
    n_tiles, n_bytes = len(job.tiles), -(-plan.reservoir.n_sites // 8)
    repeats, shots = 1, plan.shots_per_circuit
    if has_check:
        repeats, shots = plan.n_repeats, plan.shots_per_set
    n_circuits = [len(pub.readings) * plan.n_realisations for pub in job.pubs]
    n_sets = [count * repeats for count in n_circuits]
    if has_check:
        n_sets.append(2 * plan.n_check_sets)
    if [array.shape for array in received] != [(n_tiles, n, shots, n_bytes) for n in n_sets]:
        raise QrcError("its result does not have the size that was submitted")
    readings = [
        array.reshape(n_tiles, count, -1, n_bytes)[:, :, : plan.shots_per_circuit]
        for array, count in zip(received, n_circuits, strict=False)
    ]
    return JobBits(readings, received[-1].reshape(n_tiles, 2, -1, n_bytes) if has_check else None)


class CollectedRun(SamplingEngine):
    """Answers from the bits that these jobs saved. For a reading in several, the first counts."""

    name = "device"

    def __init__(self, folder: RunFolder, records: Sequence[JobRecord], mitigation: str) -> None:
        settings = folder.header.settings
        self.shots, self._n_realisations = settings.shots, settings.plan().n_realisations
        self._mitigation = mitigation
        self._readouts: list[ReadoutErrors] = []
        self._saved: dict[bytes, tuple[np.ndarray, int]] = {}  # its shots, and its readout's index
        for record in reversed(records):
            job = folder.job(record)
            bits = folder.bits(record, job)
            errors = _readout_errors(folder, record, job, bits)
            if mitigation in ("auto", "readout"):
                _warn_of_dead_readouts(record, errors)
            for pub, packed in zip(job.pubs, bits.readings, strict=True):
                shots = packed.reshape(len(job.tiles), len(pub.readings), -1, packed.shape[-1])
                for round_, tile in np.argwhere(pub.readings >= 0).tolist():
                    key = pub.keys[round_, tile].tobytes()
                    self._saved[key] = shots[tile, round_], len(self._readouts) + tile
            self._readouts += errors

    def measure(self, reservoir: Reservoir, feeds: Iterable[Feed]) -> Iterator[Samples]:
        for feed in feeds:
            saved = [self._saved[key] for key in reading_keys(feed, reservoir.n_nodes)]
            packed, readout_of = map(np.array, zip(*saved, strict=True))
            shape = (len(feed), len(feed.read_at))
            yield Samples(
                bit_array(packed, shape, reservoir.n_sites),
                feed.read_at,
                self._readouts,
                readout_of.reshape(shape),
                self._n_realisations,
                Estimator(reservoir, self._mitigation, False, feed.basis),
            )


def _readout_errors(
    folder: RunFolder, record: JobRecord, job: Job, bits: JobBits
) -> list[ReadoutErrors]:
    """For each tile: as the job measured them, or else as published when it was submitted."""
    settings = folder.header.settings
    if bits.readout_check is None:
        with intact(folder.record_file(record.name)):
            chains = settings.plan(folder.calibration(record.calibration), job.tiles).chains
        published = [ReadoutErrors.published(chain) for chain in chains]
        if settings.twirling:  # a twirled readout errs alike in both directions
            means = [(errors.up + errors.down) / 2 for errors in published]
            return [ReadoutErrors(mean, mean) for mean in means]
        return published
    n_sites = settings.reservoir.n_sites
    checks = np.unpackbits(bits.readout_check, axis=-1, count=n_sites, bitorder="little")
    return [ReadoutErrors.measured(check) for check in checks]


def _warn_of_dead_readouts(record: JobRecord, errors: list[ReadoutErrors]) -> None:
    tiles = zip(record.tiles, errors, strict=True)
    if dead := [str(tile[index]) for tile, measured in tiles for index in measured.dead]:
        warnings.warn(
            f"in job {record.job_id}, the readout of qubit(s) {', '.join(dead)} could not tell 0 "
            "from 1, so their occupations are given as 0.5 ± 0.5",
            stacklevel=1,
        )
