"""Decides what a run still has to buy, sends it within the budget, and waits for it.

A job is on disk before it is sent, and IBM is asked for the run's jobs before anything is bought.
"""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from qiskit.providers import BackendV2

from qrc_hw import progress
from qrc_hw.devices.cost import Pricing
from qrc_hw.devices.device import Device
from qrc_hw.devices.tiling import TileChoice
from qrc_hw.errors import InputError, QrcError
from qrc_hw.execution.ibm import replies
from qrc_hw.execution.ibm.folder import RunFolder
from qrc_hw.execution.ibm.ledger import PAID_FOR, PENDING, RETRYABLE, Ledger
from qrc_hw.execution.ibm.records import Attempt, JobRecord
from qrc_hw.execution.ibm.service import Service
from qrc_hw.execution.ibm.settings import RunSettings
from qrc_hw.execution.ibm.submission import Submission
from qrc_hw.execution.ibm.tracking import Tracker, require_findable, tags_for
from qrc_hw.execution.jobs import Job, SamplerPub
from qrc_hw.execution.schedule import Schedule
from qrc_hw.model.feed import Feed
from qrc_hw.storage.documents import package_versions

JOBS_PER_PERIOD, PERIOD_SECONDS = 5, 61.0  # IBM creates at most five jobs a minute
# An Open Plan batch closes 10 minutes after its first job starts, and its queued jobs then fail.
BATCH_SECONDS, SECONDS_BETWEEN_JOBS = 480.0, 30.0
LONGEST_POLL_SECONDS = 30.0
_GROWTH_AFTER_TIMEOUT = 1.5  # times the allowance that proved too small
_MOST_LOCAL_QUBITS = 16


class Run:
    """A run folder and the backend that it is bound to. Lock the folder to propose and submit.

    Args:
        settings: the run's settings; by default the folder's.
        backend: a backend, or its name in the saved account; by default the settings' name.
    """

    def __init__(
        self,
        folder: RunFolder,
        settings: RunSettings | None = None,
        backend: BackendV2 | str | None = None,
    ) -> None:
        settings = settings or folder.header.settings
        header = folder.header if folder.exists() else None
        if header:
            settings = header.continued(settings)
        folder.check_usable(settings)
        begun_with = header.calibration_id if header else None
        service = Service(backend or settings.backend, settings.fractional_gates, begun_with)
        if header and header.knows_calibration_id and service.calibration_id != begun_with:
            raise InputError(
                f"{folder.path} holds a run with the calibration_id {begun_with!r}, and this "
                f"backend has {service.calibration_id!r}; give it by its name, or use a new folder"
            )
        self.folder, self.settings, self.service = folder, settings, service
        self.tracker = Tracker(folder, service)

    def propose(
        self,
        streams: Sequence[Sequence[Feed]],
        tiles: TileChoice,
        seed: int,
        retry: Collection[str],
        margin_seconds: float | None,
    ) -> Submission:
        """Ask IBM what the run has bought already, and lay out the rest.

        Args:
            tiles: the tiles to use. By default, readings that had a job before get no more tiles
                than that job had.
            retry: jobs whose readings to buy again, by our name or IBM's id; "all" stands for
                every failed and cancelled one.

        Raises:
            QrcError: if IBM cannot be asked, or it is unclear what has been bought.
        """
        require_findable(self.folder)
        ledger = self.tracker.sync(download=False)
        records, complete = ledger.jobs_for([feed for stream in streams for feed in stream])
        retried = _retried(ledger, [*records, *ledger.unidentified()], retry)
        kept = [record for record in records if record not in retried]
        unsent = [record for record in kept if ledger.state(record) == "not submitted"]
        if retried or unsent or not complete:
            _require_all_identified(ledger, retried)

        device = self.service.device()
        pricing = Pricing(margin_seconds, least_ratio=_least_ratio(ledger, retried))
        pricing = pricing.after_bills(ledger.bills())
        sendable = self._sendable(ledger, unsent, device, pricing)
        holders = [record for record in kept if record not in unsent] + sendable
        known = {key for record in holders for key in ledger.keys[record.name]}
        if tiles is None and (again := [r for r in [*retried, *unsent] if r.tiles]):
            tiles = max(len(record.tiles) for record in again)
        schedule = Schedule(self.settings.plan(seed=seed).on(device, tiles), streams, known)
        n_qubits = sum(map(len, schedule.plan.tiles))
        if self.service.is_local and schedule.shares and n_qubits > _MOST_LOCAL_QUBITS:
            raise InputError(
                f"{device.name} is simulated, and cannot run {n_qubits} qubits at once; pass "
                "tiles=1, or rehearse with EmulatorEngine(device=Device.load(backend))"
            )
        earlier = list(ledger.records.values())
        return Submission(self.settings, device, schedule, streams, pricing, sendable, earlier)

    def submit(
        self, submission: Submission, mode: str, before_sending: Callable[[], None] = lambda: None
    ) -> None:
        """Check every job, put them all on disk, and only then send the first.

        The caller has checked the submission against the budget.
        """
        submission.require_quota(self.service)
        jobs = list(submission.schedule.jobs(submission.streams))
        all_jobs = [*map(self.folder.job, submission.unsent), *jobs]
        circuits = list(submission.checked_circuits(all_jobs, len(all_jobs), self.service))

        self.folder.create(self.settings, self.service.instance, self.service.calibration_id)
        before_sending()
        records = [*submission.unsent, *self._add(jobs, submission)]
        pubs = {record.name: own for record, own in zip(records, circuits, strict=True)}
        sent_at = sorted(
            a.sent_at for record in submission.earlier for a in record.attempts.values()
        )
        with progress.bar("submitting", len(records)) as advance:
            for batch in _batches(records):
                with self.service.mode(mode) as where:
                    for record in batch:
                        self._wait_for_turn(sent_at)
                        self._send(record, pubs[record.name], where)
                        sent_at.append(time.time())
                        advance(1)

    def collect(self, feeds: Sequence[Feed], wait: bool = True) -> list[JobRecord]:
        """The jobs that hold these feeds, once all are saved. The folder is free between polls.

        Raises:
            QrcError: after saving all that has finished, if the rest will not come or need not
                be waited for. It names each such job, and what to do about it.
        """
        pause = 0.2
        while True:
            with self.folder.locked():
                ledger = Ledger(self.folder)
                saved = ledger.saved_jobs_for(feeds)
                if not saved:
                    ledger = self.tracker.sync()
                    saved = ledger.saved_jobs_for(feeds)
                elif not all(record.collected_from for record in saved):
                    with suppress(QrcError):  # only IBM's ids are missing, so offline will do
                        saved = self.tracker.sync().saved_jobs_for(feeds)
            if saved:
                return saved
            records, complete = ledger.jobs_for(feeds)
            records += ledger.unidentified()
            pending = sum(ledger.state(record) in PENDING for record in records)
            if not (pending and wait):
                break
            time.sleep(pause)
            pause = min(LONGEST_POLL_SECONDS, 1.5 * pause)

        lines = ledger.trouble(records)
        if pending:
            lines.append(f"{pending} of {len(records)} job(s) have not finished; add `wait=True`")
        if not (complete or ledger.damaged or ledger.unidentified()):
            lines.append(f"part of the work is not submitted: qrc-hw ibm submit {self.folder.path}")
        if n_saved := sum(ledger.state(record) == "collected" for record in records):
            lines.append(f"The results of {n_saved} other job(s) are saved.")
        raise QrcError("\n".join(lines))

    def _sendable(
        self, ledger: Ledger, unsent: list[JobRecord], device: Device, pricing: Pricing
    ) -> list[JobRecord]:
        """The unsent jobs that can go as they are. The readings of the others are laid out anew."""
        taken: set[bytes] = set()
        for name, keys in ledger.keys.items():
            if ledger.state(ledger.records[name]) in PAID_FOR:
                taken |= keys
        sendable = []
        for record in unsent:
            keys = ledger.keys[record.name]
            # A readout check is added to every job that is sent, so its price must include one.
            is_whole = self.folder.job(record).has_angles and record.has_readout_check
            has_time = record.allowance >= pricing.allowance(record.formula_seconds)
            if (
                is_whole
                and has_time
                and self.folder.has_working_tiles(record, device)
                and taken.isdisjoint(keys)
            ):
                sendable.append(record)
                taken |= keys
        return sendable

    def _add(self, jobs: list[Job], submission: Submission) -> list[JobRecord]:
        """Put new jobs on disk, and return their records."""
        if not jobs:
            return []
        calibration = self.folder.add_calibration(submission.device)
        versions = package_versions()
        generation = 1 + max((r.generation for r in submission.earlier), default=0)
        records = []
        for job in jobs:
            record = JobRecord(
                self.folder.name_for(job, generation),
                [list(tile) for tile in job.tiles],
                job.n_channels,
                submission.pricing.estimate(job.qpu_seconds),
                submission.pricing.allowance(job.qpu_seconds),
                generation,
                instance=self.service.instance,
                calibration=calibration,
                versions=versions,
                formula_seconds=job.qpu_seconds,
            )
            self.folder.add(record, job)
            records.append(record)
        return records

    def _wait_for_turn(self, sent_at: list[float]) -> None:
        """Sleep until IBM's limit on the pace allows another job."""
        if len(sent_at) >= JOBS_PER_PERIOD and not self.service.is_local:
            waited = time.time() - sent_at[-JOBS_PER_PERIOD]
            time.sleep(min(PERIOD_SECONDS, max(0.0, PERIOD_SECONDS - waited)))

    def _send(self, record: JobRecord, pubs: list[SamplerPub], where: Any) -> None:
        """Create a job at IBM. Its record says so first, in case no answer comes."""
        replies.attach_layout(pubs, self.folder.travelling_layout(record.name))
        tags = tags_for(self.folder.header.id, record)
        record.instance, record.sending_since = self.service.instance, time.time()
        self.folder.save(record)
        try:
            plan = self.settings.plan(tiles=record.tiles)
            sent = self.service.send(where, pubs, self.settings, plan, tags, record.allowance)
        except QrcError:
            # A request can fail after it has made its job.
            if not self.tracker.sync(download=False).records[record.name].attempts:
                raise
            return
        record.sending_since = None
        if self.service.is_local:
            self.tracker.save_result(record, sent)
        else:
            record.attempts[sent.job_id()] = Attempt(sent_at=time.time())
            self.folder.save(record)


def _retried(ledger: Ledger, records: list[JobRecord], retry: Collection[str]) -> list[JobRecord]:
    """The jobs whose readings are to be bought again.

    An unreadable job must be named, since its result may only be out of reach for now.
    """
    retried, unknown = [], set(retry) - {"all"}
    for record in records:
        state, names = ledger.state(record), {record.name, *record.attempts}
        if state not in RETRYABLE:
            continue
        if not names.isdisjoint(retry) or ("all" in retry and state != "unreadable"):
            retried.append(record)
            unknown -= names
    if unknown:
        raise InputError(
            f"{min(unknown)} is not a failed or cancelled job of {ledger.folder.path}, nor an "
            "unreadable one"
        )
    return retried


def _require_all_identified(ledger: Ledger, retried: list[JobRecord]) -> None:
    """Raise QrcError if some job may have been paid for, and its readings are not known."""
    unidentified = [record for record in ledger.unidentified() if record not in retried]
    lines = ledger.trouble(unidentified)
    for record in unidentified:
        if ledger.state(record) in PENDING:
            lines.append(
                f"job {record.job_id} is at IBM, but this folder has lost its layout, which will "
                f"come with its result: run `qrc-hw ibm collect {ledger.folder.path}` with "
                "`wait=True`"
            )
    if lines:
        lines.append("Nothing was submitted, since it might have been paid for already.")
        raise QrcError("\n".join(lines))


def _least_ratio(ledger: Ledger, retried: list[JobRecord]) -> float:
    """The least ratio of a new job's allowance to the formula's seconds.

    A job that ran out of time would do so again with the same allowance, and so might others. Its
    bill says only that it needed more. Once a later job has finished, that one's bill tells.
    """
    records = ledger.records.values()
    finished = [r.generation for r in records if ledger.state(r) in ("collected", "done")]
    ratios = [
        _GROWTH_AFTER_TIMEOUT * record.allowance / (record.formula_seconds or record.qpu_seconds)
        for record in records
        if record.qpu_seconds and any(a.ran_out_of_time for a in record.attempts.values())
        if record in retried or record.generation >= max(finished, default=0)
    ]
    return max(ratios, default=0.0)


def _batches(records: list[JobRecord]) -> Iterator[list[JobRecord]]:
    """Groups of jobs that finish before a batch closes."""
    batch: list[JobRecord] = []
    for record in records:
        seconds = sum(each.allowance + SECONDS_BETWEEN_JOBS for each in [*batch, record])
        if batch and seconds > BATCH_SECONDS:
            yield batch
            batch = []
        batch.append(record)
    yield batch
