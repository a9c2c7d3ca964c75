"""The part of opening an old run folder that needs the physics; storage/formats.py does the rest.

A job's layout of format version 1 holds no copy of its record, so a lost record is worked out.
"""

import hashlib
from collections.abc import Mapping

from qrc_hw.devices.device import Device
from qrc_hw.errors import InputError
from qrc_hw.execution.ibm.records import Header, JobRecord
from qrc_hw.execution.jobs import Pub
from qrc_hw.execution.layout import tiles_for
from qrc_hw.execution.schedule import job_shares
from qrc_hw.storage.formats import allowance_in_version_1


def recovered_record(
    name: str, pubs: list[Pub], header: Header, calibrations: Mapping[str, Device]
) -> JobRecord:
    """The record of a job that has lost it, as it was before the job was sent.

    Only the record held the tiles, so they are chosen again. The job's name is a hash that includes
    its tiles, which proves the choice right.

    Raises:
        InputError: if no calibration of the folder gives those tiles.
    """
    settings = header.settings
    n_tiles, n_channels = pubs[0].readings.shape[1], len(settings.reservoir.input_sites or [1])
    work = [(settings.plan().outline(p.readings.max(), n_channels), len(p.readings)) for p in pubs]
    for calibration, device in calibrations.items():
        for most in (None, n_tiles):
            tiles = tiles_for(settings.reservoir, settings.circuits, device, most)[:n_tiles]
            digest = hashlib.sha256(f"{header.id} {tiles}".encode())
            for pub in pubs:
                for part, array in pub.arrays().items():
                    if part != "basis":  # which version 1 did not store
                        digest.update(array.tobytes())
            if digest.hexdigest().startswith(name):
                shares = job_shares(settings.plan(device, tiles), work)
                seconds = sum(share.qpu_seconds for share in shares)
                return JobRecord(
                    name,
                    [list(tile) for tile in tiles],
                    n_channels,
                    seconds,
                    allowance_in_version_1(seconds),
                    calibration=calibration,
                    has_readout_check=False,
                )
    raise InputError(f"its record {name}.json is lost; restore that from a copy of the folder")
