"""From what IBM returns to a run folder's raw bits, and from those to traces."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np

from qrc_hw.engines.base import Trace
from qrc_hw.engines.ibm.folder import RunFolder
from qrc_hw.engines.ibm.records import JobRecord
from qrc_hw.engines.ibm.work import JobBits, JobPlan, reading_keys
from qrc_hw.errors import QrcError
from qrc_hw.model.feed import Feed
from qrc_hw.sampling.estimation import Outcomes
from qrc_hw.sampling.mitigation import ReadoutErrors
from qrc_hw.sampling.plan import Plan
from qrc_hw.storage import intact

_BITS_AT_ONCE = 2**21


def job_bits(received: list[np.ndarray], job: JobPlan, plan: Plan, has_check: bool) -> JobBits:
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


def stored_traces(
    folder: RunFolder, records: Sequence[JobRecord], feeds: Sequence[Feed], mitigation: str
) -> Iterator[Trace]:
    """Where jobs share a reading, the first of `records` gives it."""
    plan = folder.header.settings.plan()
    reservoir = plan.reservoir
    at_once = max(1, _BITS_AT_ONCE // (folder.header.settings.shots * reservoir.n_sites))
    found: dict[bytes, np.ndarray] = {}
    for record in reversed(records):
        job = folder.job(record)
        bits = folder.bits(record, job)
        errors = _readout_errors(folder, record, job, bits)
        if mitigation in ("auto", "readout"):
            _warn_of_dead_readouts(record, errors)
        for pub, pub_bits in zip(job.pubs, bits.readings, strict=True):
            for tile, packed in enumerate(pub_bits):
                packed = packed.reshape(-1, plan.n_realisations, *packed.shape[1:])
                used = np.flatnonzero(pub.readings[:, tile] >= 0)
                for rounds in (used[i : i + at_once] for i in range(0, len(used), at_once)):
                    outcomes = Outcomes.of_shots(packed[rounds], reservoir.n_sites)
                    readings = pub.readings[rounds, tile]
                    values = plan.estimate(outcomes, errors[tile], readings, mitigation)
                    keys = map(bytes, pub.keys[rounds, tile])
                    found.update(zip(keys, values.swapaxes(0, 1), strict=True))
    for feed in feeds:
        rows = np.array([found[key] for key in reading_keys(feed, reservoir.n_nodes)])
        values, stderr = rows.swapaxes(0, 1).reshape(2, len(feed), len(feed.read_at), -1)
        yield Trace(values, stderr, reservoir.reading_times(feed.read_at))


def _readout_errors(
    folder: RunFolder, record: JobRecord, job: JobPlan, bits: JobBits
) -> list[ReadoutErrors]:
    """For each tile: as the job measured them, or else as published when it was submitted."""
    settings = folder.header.settings
    if bits.readout_check is None:
        with intact(folder.record_file(record.name)):
            chains = settings.plan(folder.calibration(record.calibration), job.tiles).chains
        return [ReadoutErrors.published(chain) for chain in chains]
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
