"""The run folder. Every file is written whole or not at all, and none holds a token.

run.json                the format's version, the run's id and its settings
jobs/NAME.npz           a job's readings and angles; NAME is a hash of them and of the id
jobs/NAME.json          its tiles, IBM's ids and states, and package versions
calibration/HASH.json   the device's profile when a job was submitted
bits/NAME.npz           the job's raw bits
"""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from qrc_hw.devices.device import Device
from qrc_hw.devices.profile import profile_text, read_profile
from qrc_hw.engines.ibm.settings import RunSettings
from qrc_hw.engines.ibm.work import JobPlan, Pub
from qrc_hw.errors import InputError, QrcError
from qrc_hw.storage import (
    intact,
    read_arrays,
    read_document,
    write_arrays,
    write_atomically,
    write_document,
)

RUN, JOB, VERSION = "qrc-hw run folder", "qrc-hw job", 1
LOCK_SECONDS = 900
LIVE = ("DONE", "RUNNING", "QUEUED", "INITIALIZING")  # best first


@dataclass
class JobRecord:
    """One job of ours. IBM may hold several attempts at it: failed ones, and spares."""

    name: str
    tiles: list[list[int]]
    n_channels: int
    qpu_seconds: float
    attempts: dict[str, str] = field(default_factory=dict)  # IBM's id, and its last known state
    reason: str = ""  # why the last attempt failed
    sending_since: float | None = None  # set until IBM's answer has been saved
    instance: str | None = None
    calibration: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    collected_from: str = ""
    replaced: bool = False  # its qubits stopped working, so other jobs take its readings

    @property
    def best(self) -> str | None:
        """The id of the attempt that is furthest along, and of equals the first."""
        live = [job_id for job_id, state in self.attempts.items() if state in LIVE]
        return min(live, key=lambda job_id: LIVE.index(self.attempts[job_id]), default=None)


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def exists(self) -> bool:
        return (self.path / "run.json").is_file()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when its process dies, however it dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(timeout=LOCK_SECONDS)
        except Timeout as error:
            raise QrcError(f"another process is still working in {self.path}") from error
        with lock:
            yield

    def header(self) -> tuple[str, RunSettings]:
        """The run's id and settings."""
        if not self.exists():
            raise InputError(f"{self.path} is not a run folder: it has no run.json")
        with intact(self.path / "run.json") as path:
            stored = read_document(path, RUN, VERSION)
            return stored["id"], RunSettings.from_dict(stored["settings"])

    def check_settings(self, settings: RunSettings) -> None:
        if self.exists() and (changed := settings.differences(self.header()[1])):
            raise InputError(
                f"{self.path} holds a run with other settings ({', '.join(changed)}); repeat "
                "those in its run.json, or use a new folder"
            )

    def create(self, settings: RunSettings) -> None:
        """With a fresh id, so that a new folder is a new experiment and adopts no old jobs."""
        if not self.exists():
            header = {"id": secrets.token_hex(8), "settings": settings.to_dict()}
            write_document(self.path / "run.json", RUN, VERSION, header)

    def records(self) -> list[JobRecord]:
        records = []
        for file in sorted((self.path / "jobs").glob("[!.]*.json")):
            with intact(file):
                records.append(JobRecord(file.stem, **read_document(file, JOB, VERSION)))
        return records

    def save(self, record: JobRecord) -> None:
        stored = {key: value for key, value in asdict(record).items() if key != "name"}
        write_document(self._job_file(record, "json"), JOB, VERSION, stored)

    def add(self, job: JobPlan) -> JobRecord:
        arrays = {f"{k}{i}": v for i, pub in enumerate(job.pubs) for k, v in vars(pub).items()}
        digest = hashlib.sha256(f"{self.header()[0]} {job.tiles}".encode())
        for array in arrays.values():
            digest.update(array.tobytes())
        tiles = [list(tile) for tile in job.tiles]
        record = JobRecord(digest.hexdigest()[:20], tiles, job.n_channels, job.qpu_seconds)
        write_arrays(self._job_file(record, "npz"), arrays)
        self.save(record)
        return record

    def job(self, record: JobRecord) -> JobPlan:
        with intact(self._job_file(record, "npz")) as path:
            arrays = read_arrays(path)
            pubs = [
                Pub(arrays[f"keys{i}"], arrays[f"readings{i}"], arrays[f"parameters{i}"])
                for i in range(len(arrays) // 3)
            ]
        return JobPlan(tuple(map(tuple, record.tiles)), record.n_channels, record.qpu_seconds, pubs)

    def keys(self, record: JobRecord) -> set[bytes]:
        pubs = self.job(record).pubs
        return {key.tobytes() for pub in pubs for key in pub.keys[pub.readings >= 0]}

    def add_calibration(self, device: Device) -> str:
        text = profile_text(device).encode()
        name = hashlib.sha256(text).hexdigest()[:12]
        write_atomically(self.path / "calibration" / f"{name}.json", text)
        return name

    def calibration(self, record: JobRecord) -> Device:
        return read_profile(self.path / "calibration" / f"{record.calibration}.json")

    def has_bits(self, record: JobRecord) -> bool:
        return self._bits_file(record).is_file()

    def save_bits(self, record: JobRecord, bits: list[np.ndarray]) -> None:
        """For each pub, (n_tiles, n_circuits, shots, n_bytes); site 1 is byte 0's lowest bit."""
        write_arrays(self._bits_file(record), {f"bits{i}": array for i, array in enumerate(bits)})

    def bits(self, record: JobRecord) -> list[np.ndarray]:
        with intact(self._bits_file(record), "Move it away, and it is downloaded again.") as path:
            arrays = read_arrays(path)
            return [arrays[f"bits{index}"] for index in range(len(arrays))]

    def _job_file(self, record: JobRecord, suffix: str) -> Path:
        return self.path / "jobs" / f"{record.name}.{suffix}"

    def _bits_file(self, record: JobRecord) -> Path:
        return self.path / "bits" / f"{record.name}.npz"
