"""From a run folder's raw bits to traces."""

from collections.abc import Iterator, Sequence

import numpy as np

from qrc_hw.engines.base import Trace
from qrc_hw.engines.estimation import Outcomes
from qrc_hw.engines.ibm.folder import JobRecord, RunFolder
from qrc_hw.engines.ibm.work import reading_keys
from qrc_hw.model.feed import Feed

_BITS_AT_ONCE = 2**21


def stored_traces(
    folder: RunFolder, records: Sequence[JobRecord], feeds: Sequence[Feed], mitigation: str
) -> Iterator[Trace]:
    """Each job is mitigated with the calibration that it was submitted under."""
    _, settings = folder.header()
    reservoir = settings.reservoir
    found: dict[bytes, np.ndarray] = {}
    for record in records:
        job = folder.job(record)
        plan = settings.plan(folder.calibration(record), job.tiles)
        at_once = max(1, _BITS_AT_ONCE // (settings.shots * reservoir.n_sites))
        for pub, bits in zip(job.pubs, folder.bits(record), strict=True):
            for tile, packed in enumerate(bits):
                packed = packed.reshape(-1, plan.n_realisations, *packed.shape[1:])
                used = np.flatnonzero(pub.readings[:, tile] >= 0)
                for rounds in (used[i : i + at_once] for i in range(0, len(used), at_once)):
                    outcomes = Outcomes.of_shots(packed[rounds], reservoir.n_sites)
                    values = plan.estimate(outcomes, tile, pub.readings[rounds, tile], mitigation)
                    keys = map(bytes, pub.keys[rounds, tile])
                    found.update(zip(keys, values.swapaxes(0, 1), strict=True))
    for feed in feeds:
        rows = np.array([found[key] for key in reading_keys(feed, reservoir.n_nodes)])
        values, stderr = rows.swapaxes(0, 1).reshape(2, len(feed), len(feed.read_at), -1)
        yield Trace(values, stderr, reservoir.reading_times(feed.read_at))
