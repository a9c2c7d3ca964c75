"""Keeps a run folder and IBM's jobs in step, so that no shot is lost and none is paid for twice.

A job is on disk before it is sent, and carries its name as a tag. Whatever happened since, asking
IBM for that tag says whether it exists. Call these methods with the folder locked.
"""

import time
import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import pairwise
from typing import Any

from qrc_hw import progress
from qrc_hw.devices.device import Device
from qrc_hw.devices.tiling import TileChoice
from qrc_hw.engines.ibm import service as ibm
from qrc_hw.engines.ibm.circuits import SamplerPub, check_job, sampler_pubs
from qrc_hw.engines.ibm.folder import LIVE, JobRecord, RunFolder
from qrc_hw.engines.ibm.settings import RunSettings
from qrc_hw.engines.ibm.work import JobPlan, Order, reading_keys
from qrc_hw.errors import InputError, QrcError
from qrc_hw.model.feed import Feed

SETTLE_SECONDS = 30.0  # how long a request that was cut off may take to show as a job
_MOST_LOCAL_QUBITS = 16
_PACKAGES = ("qrc-hw", "qiskit", "qiskit-ibm-runtime", "numpy")
_STATES = {"DONE": "done", "RUNNING": "running", "ERROR": "failed", "CANCELLED": "cancelled"}


@dataclass(frozen=True)
class Proposal:
    """What a submission would send: new readings, and jobs that are on disk already."""

    device: Device
    order: Order
    again: list[JobRecord]
    replaced: list[JobRecord]

    @property
    def n_jobs(self) -> int:
        return len(self.order.jobs) + len(self.again)

    @property
    def qpu_seconds(self) -> float:
        return self.order.qpu_seconds + sum(record.qpu_seconds for record in self.again)


class Run:
    def __init__(self, folder: RunFolder, settings: RunSettings, service: ibm.Service) -> None:
        folder.check_settings(settings)
        self.folder, self.settings, self.service = folder, settings, service

    def state(self, record: JobRecord) -> str:
        """collected, done, running, queued, failed, cancelled, replaced or not submitted."""
        if self.folder.has_bits(record):
            return "collected"
        if record.replaced or not record.attempts:
            return "replaced" if record.replaced else "not submitted"
        return _STATES.get(record.attempts[record.best or list(record.attempts)[-1]], "queued")

    def spent(self) -> float:
        """Estimated seconds of every attempt that has run, or may."""
        return sum(
            record.qpu_seconds * sum(state != "CANCELLED" for state in record.attempts.values())
            for record in self.folder.records()
        )

    def jobs_for(self, feeds: Sequence[Feed]) -> tuple[list[JobRecord], bool]:
        """The jobs that hold readings of these feeds, and whether they hold them all."""
        n_nodes = self.settings.reservoir.n_nodes
        missing, found = {key for feed in feeds for key in reading_keys(feed, n_nodes)}, []
        for record in self.folder.records():
            if not record.replaced and not missing.isdisjoint(keys := self.folder.keys(record)):
                found.append(record)
                missing -= keys
        return found, not missing

    def sync(self, download: bool = True) -> None:
        """Find our jobs at IBM, cancel spares, and save finished results."""
        unsettled = [
            record
            for record in self.folder.records()
            if not self.folder.has_bits(record) or {*LIVE[1:]} & {*record.attempts.values()}
        ]
        failure = None
        for record in unsettled if not self.service.is_local else ():
            jobs = self._reconcile(record)
            try:
                if download and self.state(record) == "done":
                    self._save_result(record, jobs[str(record.best)])
            except QrcError as error:  # one bad result must not hold back the others
                failure = error
        if failure:
            raise failure

    def cancel(self) -> list[str]:
        """Downloads come last, since jobs may start while they run."""
        self.sync(download=False)
        cancelled = []
        for record in self.folder.records():
            for job_id in [i for i, state in record.attempts.items() if state in LIVE[1:]]:
                ibm.cancel(self.service.job(job_id))
                self._reconcile(record)
                cancelled += [job_id] * (record.attempts[job_id] == "CANCELLED")
        self.sync()
        return cancelled

    def propose(
        self, feeds: Sequence[Feed], tiles: TileChoice, root: int, retry: Collection[str]
    ) -> Proposal:
        """`retry` names failed or cancelled jobs, by our name or IBM's id, or is ["all"]."""
        records, _ = self.jobs_for(feeds)
        dead = [record for record in records if self.state(record) in ("failed", "cancelled")]
        for name in set(retry) - {"all"} - {n for r in dead for n in (r.name, *r.attempts)}:
            raise InputError(f"{name} is not a failed or cancelled job of {self.folder.path}")
        unsent = [record for record in records if self.state(record) == "not submitted"]
        unsent += [r for r in dead if not {"all", r.name, *r.attempts}.isdisjoint(retry)]

        device = self.service.device()
        replaced = [
            record
            for record in unsent
            if any(pair not in device.links for tile in record.tiles for pair in pairwise(tile))
        ]
        known = {key for r in records if r not in replaced for key in self.folder.keys(r)}
        order = Order(self.settings, device, tiles, root, feeds, known)
        n_qubits = sum(map(len, order.plan.tiles))
        if self.service.is_local and n_qubits > _MOST_LOCAL_QUBITS:
            raise InputError(
                f"{device.name} is simulated, and cannot run {n_qubits} qubits at once; pass "
                "tiles=1, or rehearse with EmulatorEngine(device=Device.load(backend))"
            )
        return Proposal(device, order, [r for r in unsent if r not in replaced], replaced)

    def submit(
        self, proposal: Proposal, mode: str, before_sending: Callable[[], None] = lambda: None
    ) -> None:
        """Check every job, put them all on disk, and only then send the first."""
        self.service.require_quota(proposal.qpu_seconds)
        self.service.require_shots(proposal.order.plan.shots_per_circuit or 0)
        jobs = list(proposal.order.job_plans())
        for job in [*jobs, *map(self.folder.job, proposal.again)]:
            plan = self.settings.plan(proposal.device, job.tiles)
            check_job(
                self._pubs(proposal.device, job), plan, job.qpu_seconds, self.service.backend.target
            )

        self.folder.create(self.settings)
        before_sending()
        for record in proposal.replaced:
            record.replaced = True
            self.folder.save(record)
        records = [*proposal.again, *map(self.folder.add, jobs)]
        with self.service.mode(mode) as where, progress.task("submitting", len(records)) as advance:
            for record in records:
                self._send(record, proposal.device, where)
                advance(1)

    def trouble(self, records: Sequence[JobRecord]) -> str:
        """The jobs that will not finish unless they are submitted again, and how to do that."""
        lines = [
            f"job {next(reversed(record.attempts), record.name)}: {state}"
            + (f" ({record.reason})" if record.reason and state == "failed" else "")
            for record in records
            if (state := self.state(record)) in ("failed", "cancelled", "not submitted")
        ]
        advice = (
            f"Finished jobs are kept. `qrc-hw ibm submit {self.folder.path}` sends what was not "
            "submitted; with `--retry JOB` or `--retry all` (in Python, retry_failed=True) it "
            "sends failed and cancelled jobs again."
        )
        return "\n".join([*lines, advice]) if lines else ""

    def _pubs(self, device: Device, job: JobPlan) -> list[SamplerPub]:
        plan = self.settings.plan(device, job.tiles)
        return sampler_pubs(plan, job, self.settings.fractional_gates)

    def _tag(self, record: JobRecord) -> str:
        return f"qrc-{record.name}"

    def _send(self, record: JobRecord, device: Device, where: Any) -> None:
        job = self.folder.job(record)
        pubs, plan = self._pubs(device, job), self.settings.plan(device, job.tiles)
        record.calibration, record.instance = (
            self.folder.add_calibration(device),
            self.service.instance,
        )
        record.versions = {package: version(package) for package in _PACKAGES}
        record.sending_since = time.time()
        self.folder.save(record)
        try:
            sent = ibm.send(where, pubs, plan, self.settings, job.qpu_seconds, [self._tag(record)])
        except QrcError:
            # A request can fail after making its job, and each of the client's retries another.
            if self.service.is_local or self._attempts(record).keys() <= record.attempts.keys():
                raise
        else:
            if self.service.is_local:
                record.sending_since = None
                return self._save_result(record, sent)
            record.attempts[sent.job_id()], record.sending_since = "QUEUED", None
            self.folder.save(record)
        self._reconcile(record)

    def _reconcile(self, record: JobRecord) -> dict[str, Any]:
        jobs = self._attempts(record)
        if record.sending_since is not None and jobs.keys() <= record.attempts.keys():
            time.sleep(
                min(SETTLE_SECONDS, max(0, record.sending_since + SETTLE_SECONDS - time.time()))
            )
            jobs = self._attempts(record)
        known = set(record.attempts)
        with ibm.talking_to_ibm():
            record.attempts = {job_id: job.status() for job_id, job in jobs.items()}
            for job_id, job in jobs.items():
                if record.attempts[job_id] == "ERROR":
                    record.reason = " ".join(str(job.error_message()).split())[:300]
            live = [job_id for job_id, state in record.attempts.items() if state in LIVE]
            for spare in set(live) - {record.best}:
                if record.attempts[spare] != "DONE":
                    ibm.cancel(jobs[spare])
                elif known.issuperset(live):
                    continue
                record.attempts[spare] = jobs[spare].status()
                fate = "was cancelled" if jobs[spare].cancelled() else "had already run"
                message = f"IBM made job {spare} as a copy of {record.best}. It {fate}"
                warnings.warn(f"{message}, and its shots are not counted", stacklevel=1)
        record.sending_since = None
        self.folder.save(record)
        return jobs

    def _attempts(self, record: JobRecord) -> dict[str, Any]:
        """By tag, and by id too, in case IBM's search lags."""
        jobs = {
            job.job_id(): job for job in self.service.tagged(self._tag(record), record.instance)
        }
        return jobs | {i: self.service.job(i) for i in record.attempts if i not in jobs}

    def _save_result(self, record: JobRecord, sent: Any) -> None:
        job, bits = self.folder.job(record), ibm.download(sent, len(record.tiles))
        shots = self.settings.plan(self.folder.calibration(record), job.tiles).shots_per_circuit
        sizes = [(pub.parameters.shape[0] * pub.parameters.shape[1], shots) for pub in job.pubs]
        if [array.shape[1:3] for array in bits] != sizes:
            raise QrcError(f"the result of job {sent.job_id()} does not have the size submitted")
        record.collected_from = sent.job_id()
        self.folder.save(record)
        self.folder.save_bits(record, bits)
