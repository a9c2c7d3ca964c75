"""Jobs of run folders in format version 1, as today's records."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from qrc_hw.circuits.trotter import Trotter
from qrc_hw.devices.cost import MAX_JOB_SECONDS
from qrc_hw.devices.device import Device
from qrc_hw.devices.tiling import choose_tiles
from qrc_hw.engines.ibm.records import Attempt, JobRecord
from qrc_hw.engines.ibm.settings import RunSettings
from qrc_hw.errors import InputError
from qrc_hw.sampling.jobs import Pub
from qrc_hw.sampling.schedule import job_shares


def continued_settings(settings: RunSettings) -> RunSettings:
    """Its Trotter circuits were not fused, and a run keeps the circuits that it began with."""
    if not isinstance(settings.circuits, Trotter):
        return settings
    return replace(settings, circuits=replace(settings.circuits, fused=False))


def migrated_record(name: str, stored: dict[str, Any]) -> JobRecord:
    """From the contents of jobs/NAME.json."""
    others = dict(stored)
    states, reason, replaced = others.pop("attempts"), others.pop("reason"), others.pop("replaced")
    attempts = {
        job_id: Attempt(state, reason=reason if state == "ERROR" else "")
        for job_id, state in states.items()
    }
    return JobRecord(
        name,
        attempts=attempts,
        allowance=_allowance(stored["qpu_seconds"]),
        generation=-1 if replaced else 0,
        from_version_1=True,
        **others,
    )


def recovered_record(
    name: str,
    pubs: list[Pub],
    run_id: str,
    settings: RunSettings,
    calibrations: Mapping[str, Device],
) -> JobRecord:
    """For a job whose record is lost. Only the record held its tiles, so they are chosen again.

    The job's name is a hash that includes its tiles, which proves the choice right.

    Raises:
        InputError: if no calibration of the folder gives those tiles.
    """
    n_tiles, n_channels = pubs[0].readings.shape[1], len(settings.reservoir.input_sites or [1])
    counts = [
        (settings.circuits.n_blocks(settings.reservoir, pub.readings.max()), len(pub.readings))
        for pub in pubs
    ]
    for calibration, device in calibrations.items():
        for most in (None, n_tiles):
            tiles = choose_tiles(device, settings.reservoir.n_sites, most)[:n_tiles]
            digest = hashlib.sha256(f"{run_id} {tiles}".encode())
            for pub in pubs:
                for part, array in pub.arrays().items():
                    if part != "basis":  # which it did not store
                        digest.update(array.tobytes())
            if digest.hexdigest().startswith(name):
                shares = job_shares(settings.plan(device, tiles), counts, n_channels)
                seconds = sum(share.qpu_seconds for share in shares)
                return JobRecord(
                    name,
                    [list(tile) for tile in tiles],
                    n_channels,
                    seconds,
                    _allowance(seconds),
                    calibration=calibration,
                    from_version_1=True,
                )
    raise InputError(f"its record {name}.json is lost; restore that from a copy of the folder")


def _allowance(qpu_seconds: float) -> int:
    return min(MAX_JOB_SECONDS, math.ceil(60 + 3 * qpu_seconds))
