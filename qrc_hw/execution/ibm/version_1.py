"""Jobs of run folders in format version 1, as today's records."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace

from qrc_hw.circuits.trotter import Trotter
from qrc_hw.devices.device import Device
from qrc_hw.devices.tiling import choose_tiles
from qrc_hw.errors import InputError
from qrc_hw.execution.ibm.records import JobRecord
from qrc_hw.execution.ibm.settings import RunSettings
from qrc_hw.execution.jobs import Pub
from qrc_hw.execution.schedule import job_shares
from qrc_hw.storage.formats import allowance_in_version_1


def continued_settings(settings: RunSettings) -> RunSettings:
    """Its Trotter circuits were not fused, and a run keeps the circuits that it began with."""
    if not isinstance(settings.circuits, Trotter):
        return settings
    return replace(settings, circuits=replace(settings.circuits, fused=False))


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
                    allowance_in_version_1(seconds),
                    calibration=calibration,
                    from_version_1=True,
                )
    raise InputError(f"its record {name}.json is lost; restore that from a copy of the folder")
