"""The run folder. Every file is written whole or not at all, and none holds a token.

run.json                the run's header: its id, its settings, IBM's instance and calibration id
jobs/NAME.npz           a job's layout: readings, bases and angles, and a copy of its first record
jobs/NAME.json          its record: tiles, allowance, and IBM's ids, states and bills
calibration/HASH.json   the device's profile when a job was planned, and when it started
bits/NAME.npz           the job's raw bits
"""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from qrc_hw.circuits.graphs import Shape
from qrc_hw.devices.device import Device, profile_text
from qrc_hw.errors import InputError, QrcError
from qrc_hw.execution.ibm.migration import recovered_record
from qrc_hw.execution.ibm.records import Header, JobRecord
from qrc_hw.execution.ibm.settings import RunSettings
from qrc_hw.execution.jobs import KEY_BYTES, Job, JobBits, Pub, shot_bytes
from qrc_hw.model.paulis import checked_basis
from qrc_hw.settings.base import from_table, to_table
from qrc_hw.storage.arrays import checked_array, packed_arrays, read_arrays, write_arrays
from qrc_hw.storage.documents import intact, write_atomically
from qrc_hw.storage.formats import JOB, RUN, read_job_layout

LOCK_SECONDS = 900
_RESTORE = "Move it away, and it is restored from IBM."


class RunFolder:
    """Reads, checks and writes the files of one run."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def exists(self) -> bool:
        """Whether a run has begun here."""
        return (self.path / "run.json").is_file()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes out. The system frees the lock however its process dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(timeout=LOCK_SECONDS)
        except Timeout as error:
            raise QrcError(f"another process is still working in {self.path}") from error
        with lock:
            yield

    @cached_property
    def header(self) -> Header:
        """The contents of run.json. Raises InputError if that is missing or damaged."""
        if not self.exists():
            raise InputError(f"{self.path} is not a run folder: it has no run.json")
        return RUN.read(self.path / "run.json", Header)

    def check_usable(self, settings: RunSettings) -> None:
        """Raise InputError unless this is a run with these settings, or can become one."""
        if not self.exists():
            taken = [
                *self.path.glob("experiment.json"),
                *self.path.glob("experiment.npz"),
                *self.path.glob("experiment.toml"),
                *self._job_files(),
            ]
            if taken:
                raise InputError(
                    f"{self.path} holds {taken[0].relative_to(self.path)} but no run.json. If it "
                    "was a run folder, restore its run.json; otherwise use another folder"
                )
        elif changed := settings.differences(self.header.settings):
            raise InputError(
                f"{self.path} holds a run with other settings ({', '.join(changed)}); repeat "
                "those in its run.json, or use a new folder"
            )

    def create(
        self, settings: RunSettings, instance: str | None, calibration_id: str | None
    ) -> None:
        """Write run.json, if there is none. Its id is fresh, so that it adopts no older jobs."""
        if not self.exists():
            header = Header(secrets.token_hex(8), instance, calibration_id, settings)
            RUN.write(self.path / "run.json", header)

    def job_names(self) -> list[str]:
        """The name of every job that has any file here."""
        return sorted({file.stem for file in self._job_files()})

    def record(self, name: str) -> JobRecord:
        """A job's record; if its file is lost, the record as it was before the job was sent."""
        record = JobRecord(name)
        if (path := self.record_file(name)).exists():
            record = replace(JOB.read(path, JobRecord, _RESTORE), name=name)
        if not record.tiles and self.has_layout(name):
            return replace(self.first_record(name), attempts=record.attempts)
        return record

    def record_file(self, name: str) -> Path:
        """The path of a job's record."""
        return self.path / "jobs" / f"{name}.json"

    def first_record(self, name: str) -> JobRecord:
        """A job's record as it was before the job was sent, from its layout."""
        with intact(self._layout_file(name)) as path:
            arrays, copy = read_job_layout(path)
            if copy is not None:
                return replace(from_table(JobRecord, copy), name=name)
            devices = {stem: self.calibration(stem) for stem in self.calibration_names()}
            return recovered_record(name, self._pubs(arrays), self.header, devices)

    def save(self, record: JobRecord) -> None:
        """Write a job's record."""
        JOB.write(self.record_file(record.name), record)

    def name_for(self, job: Job, generation: int) -> str:
        """A new job's name. Two copies of a folder agree on it, so a job sent by both is seen."""
        digest = hashlib.sha256(f"{self.header.id} {generation} {job.tiles}".encode())
        for pub in job.pubs:
            digest.update(pub.keys.tobytes())
        return digest.hexdigest()[:20]

    def add(self, record: JobRecord, job: Job) -> None:
        """Write a new job's layout, with a copy of its record, and then the record."""
        text = JOB.text(to_table(record))
        arrays = {"record": np.frombuffer(text.encode(), np.uint8)}
        for index, pub in enumerate(job.pubs):
            arrays |= {f"{name}{index}": array for name, array in pub.arrays().items()}
        write_arrays(self._layout_file(record.name), arrays)
        self.save(record)

    def has_layout(self, name: str) -> bool:
        """Whether the job's layout is here."""
        return self._layout_file(name).is_file()

    def travelling_layout(self, name: str) -> bytes:
        """A job's layout without its angles, which goes to IBM to be restored from there."""
        arrays = read_arrays(self._layout_file(name))
        return packed_arrays({k: v for k, v in arrays.items() if not k.startswith("parameters")})

    def restore_layout(self, name: str, travelled: bytes) -> None:
        """Write the layout that IBM gave back."""
        write_atomically(self._layout_file(name), travelled)

    def job(self, record: JobRecord) -> Job:
        """A job as its layout describes it. Raises InputError if that is damaged."""
        with intact(self._layout_file(record.name), _RESTORE) as path:
            arrays, _ = read_job_layout(path)
            pubs = self._pubs(arrays)
        shape = (pubs[0].readings.shape[1], self.header.settings.reservoir.n_qubits)
        if [len(tile) for tile in record.tiles] != [shape[1]] * shape[0]:
            raise InputError(
                f"{self.record_file(record.name)} is damaged: it must list {shape[0]} tile(s) of "
                f"{shape[1]} qubits. {_RESTORE}"
            )
        return Job(tuple(map(tuple, record.tiles)), record.n_channels, record.qpu_seconds, pubs)

    def add_calibration(self, device: Device) -> str:
        """Save a device's profile, and return its name in calibration/."""
        text = profile_text(device).encode()
        name = hashlib.sha256(text).hexdigest()[:12]
        write_atomically(self.path / "calibration" / f"{name}.json", text)
        return name

    def calibration_names(self) -> list[str]:
        """The names of the saved device profiles."""
        return sorted(file.stem for file in self.path.glob(f"calibration/{_hex(12)}.json"))

    def calibration(self, name: str) -> Device:
        """A saved device profile."""
        return Device.load(self.path / "calibration" / f"{name}.json")

    def has_working_tiles(self, record: JobRecord, device: Device) -> bool:
        """Whether a device still has every coupler that the job's circuits were laid out on."""
        shape = Shape.line(self.header.settings.reservoir.n_qubits)
        if record.calibration in self.calibration_names():
            then = self.calibration(record.calibration)
            shape = self.header.settings.plan(then, record.tiles).shape or shape
        return all(device.shape_of(tile).holds(shape) for tile in record.tiles)

    def has_bits(self, record: JobRecord) -> bool:
        """Whether the job's bits have been saved."""
        return self._bits_file(record.name).is_file()

    def save_bits(self, record: JobRecord, bits: JobBits) -> None:
        """Write a job's raw bits."""
        arrays = {f"bits{index}": array for index, array in enumerate(bits.readings)}
        if bits.readout_check is not None:
            arrays["readout_check"] = bits.readout_check
        write_arrays(self._bits_file(record.name), arrays)

    def bits(self, record: JobRecord, job: Job) -> JobBits:
        """A job's raw bits. Raises InputError unless they have the size of its layout."""
        plan = self.header.settings.plan(tiles=job.tiles)
        n_tiles = len(job.tiles)
        with intact(
            self._bits_file(record.name), "Move it away, and it is downloaded again."
        ) as path:
            arrays, readings = read_arrays(path), []
            for index, pub in enumerate(job.pubs):
                n_circuits = len(pub.readings) * plan.n_realisations
                n_bytes = shot_bytes(plan.reservoir, int(pub.readings.max()))
                shape = (n_tiles, n_circuits, plan.shots_per_circuit, n_bytes)
                readings.append(_checked_bytes(arrays, f"bits{index}", shape))
            if not record.has_readout_check:
                return JobBits(readings, None)
            check_shape = (n_tiles, 2, None, shot_bytes(plan.reservoir, 0))
            return JobBits(readings, _checked_bytes(arrays, "readout_check", check_shape))

    def _pubs(self, arrays: dict[str, np.ndarray]) -> list[Pub]:
        settings = self.header.settings
        n_realisations = settings.plan().n_realisations
        n_tiles = checked_array(arrays, "readings0", "i", (None, None)).shape[1]
        pubs = []
        for index in range(sum(name.startswith("readings") for name in arrays)):
            readings = checked_array(arrays, f"readings{index}", "i", (None, n_tiles))
            keys = _checked_bytes(arrays, f"keys{index}", (*readings.shape, KEY_BYTES))
            parameters = None
            if (name := f"parameters{index}") in arrays:
                shape = (len(readings), n_realisations, n_tiles, None, None)
                parameters = checked_array(arrays, name, "f", shape)
            letters = _checked_bytes(arrays, f"basis{index}", (None,)).tobytes().decode()
            basis = checked_basis(letters, settings.reservoir.n_read)
            change = arrays.get(f"change{index}", np.zeros(0)).tobytes().decode()
            pubs.append(Pub(keys, readings, parameters, basis, change))
        return pubs

    def _job_files(self) -> Iterator[Path]:
        for pattern in ("jobs/{}.json", "jobs/{}.npz", "bits/{}.npz"):
            yield from self.path.glob(pattern.format(_hex(20)))

    def _layout_file(self, name: str) -> Path:
        return self.path / "jobs" / f"{name}.npz"

    def _bits_file(self, name: str) -> Path:
        return self.path / "bits" / f"{name}.npz"


def _hex(length: int) -> str:
    """A pattern for our own names, which leaves out a sync tool's "NAME (copy)" files."""
    return "[0-9a-f]" * length


def _checked_bytes(
    arrays: dict[str, np.ndarray], name: str, shape: tuple[int | None, ...]
) -> np.ndarray:
    array = checked_array(arrays, name, "u", shape)
    if array.itemsize != 1:
        raise ValueError(f"the array {name!r} has the wrong type, {array.dtype}")
    return array
