"""Brings a run folder up to date with IBM: its jobs, their states and bills, and their results.

Every job carries its run's id, its name and its allowance as tags, and its layout as metadata. So
whatever the folder has lost, asking IBM for the run's tag gives it back.
"""

import re
import time
import warnings
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from typing import Any

from qrc_hw.errors import InputError, QrcError
from qrc_hw.execution.ibm import replies
from qrc_hw.execution.ibm.folder import RunFolder
from qrc_hw.execution.ibm.ledger import Ledger
from qrc_hw.execution.ibm.records import ENDED, LIVE, UNFINISHED, Attempt, JobRecord
from qrc_hw.execution.ibm.results import job_bits
from qrc_hw.execution.ibm.service import Service
from qrc_hw.settings.base import to_table

SETTLE_SECONDS = 30.0  # how long a request that was cut off may take to show as a job
_LONGEST_REQUEST_SECONDS = 1200.0  # the client's time limit, with its waits for a turn

Jobs = dict[str, Any]  # the client's job objects, by IBM's id


def tags_for(run_id: str, record: JobRecord) -> list[str]:
    """A job's tags at IBM: its name, its run's id and its allowance."""
    return [_name_tag(record.name), _run_tag(run_id), f"qrc-allowance-{record.allowance}"]


class Tracker:
    """Keeps a run folder in step with IBM. Call its methods with the folder locked."""

    def __init__(self, folder: RunFolder, service: Service) -> None:
        self.folder, self.service = folder, service

    def sync(self, download: bool = True) -> Ledger:
        """Adopt the run's jobs, update states and bills, cancel copies, and save results.

        What goes wrong with one job is kept as its record's `problem`, and the others go on.

        Args:
            download: if False, only results that could not be read before are fetched.

        Raises:
            QrcError: if IBM cannot be asked for the run's jobs.
        """
        ledger = Ledger(self.folder)
        if self.service.is_local or not self.folder.exists():
            return ledger
        found = self._settled_search(ledger)
        for name in sorted({*ledger.records, *found} - ledger.damaged.keys()):
            record = ledger.records.get(name) or JobRecord(name)
            self._sync_job(ledger, record, found[name], download or bool(record.problem))
        return ledger

    def cancel(self) -> tuple[Ledger, list[str]]:
        """Cancel the unfinished jobs. Returns the updated ledger, and IBM's ids of those jobs.

        Raises:
            QrcError: after all the others, if some job could not be cancelled.
        """
        ledger, cancelled, failures = Ledger(self.folder), [], []
        found = self._settled_search(ledger)
        jobs = {job_id: job for group in found.values() for job_id, job in group.items()}
        known = [job_id for record in ledger.records.values() for job_id in record.attempts]
        for job_id in dict.fromkeys([*jobs, *known]):
            try:
                job = jobs.get(job_id) or self.service.job(job_id)
                if replies.state(job) not in ENDED and replies.cancel(job):
                    cancelled.append(job_id)
            except QrcError as error:
                failures.append(f"job {job_id} could not be cancelled: {error}")
        ledger = self.sync()  # downloads come last, since jobs may start while they run
        if failures:
            raise QrcError("\n".join(failures))
        return ledger, cancelled

    def save_result(self, record: JobRecord, job: Any) -> None:
        """Download a finished job, and keep its bits once they have the size that was sent."""
        plan, layout = self.folder.header.settings.plan(tiles=record.tiles), self.folder.job(record)
        received = replies.download(job, len(record.tiles))
        bits = job_bits(received, layout, plan, has_check=record.has_readout_check)
        record.collected_from = job.job_id()
        self.folder.save(record)
        self.folder.save_bits(record, bits)

    def _settled_search(self, ledger: Ledger) -> dict[str, Jobs]:
        """IBM's jobs for this run, once a request that got no answer has had time to become one."""
        found = self._search(ledger)
        unanswered = [
            record.sending_since
            for record in ledger.records.values()
            if record.sending_since and found[record.name].keys() <= record.attempts.keys()
        ]
        if unanswered and time.time() < max(unanswered) + _LONGEST_REQUEST_SECONDS:
            time.sleep(SETTLE_SECONDS)
            return self._search(ledger)
        return found

    def _search(self, ledger: Ledger) -> dict[str, Jobs]:
        """IBM's jobs for this run, by our name."""
        header, records = self.folder.header, ledger.records.values()
        tags = [_run_tag(header.id)]
        if not header.tags_every_job:
            tags += [_name_tag(name) for name in self.folder.job_names()]
        earlier = {header.instance, *(record.instance for record in records)}
        found: dict[str, Jobs] = defaultdict(dict)
        # Today's instance comes last, since the client stays with the last that it was given.
        for instance in [*(earlier - {None, self.service.instance}), self.service.instance]:
            for job in (job for tag in tags for job in self.service.tagged(tag, instance)):
                if name := _tag_value(job, "qrc-([0-9a-f]{20})"):
                    found[name][job.job_id()] = job
        return found

    def _sync_job(self, ledger: Ledger, record: JobRecord, jobs: Jobs, download: bool) -> None:
        before = to_table(record)
        new = [job_id for job_id in jobs if job_id not in record.attempts]
        for job_id in new:  # before any request can fail, so that they count against the budget
            record.attempts[job_id] = Attempt(sent_at=record.sending_since or 0.0)
            if allowance := _tag_value(jobs[job_id], r"qrc-allowance-([1-9]\d*)"):
                record.allowance = int(allowance)
        record.sending_since, record.problem = None, ""
        ledger.records[record.name] = record
        try:
            self._update_attempts(record, jobs, new)
            if record.attempts and not self.folder.has_layout(record.name):
                record = self._with_layout(ledger, record, jobs)
            if ledger.state(record) == "done" and download:
                job = self._job(str(record.best), jobs)
                if replies.state(job) != "DONE":  # the client would ask twice a second until it is
                    raise QrcError("IBM no longer says that it has finished")
                self.save_result(record, job)
            if self.folder.has_bits(record) and record.best:
                record.collected_from = record.collected_from or record.best
                self._save_start_calibration(record, jobs)
        except replies.AccountError:
            raise
        except QrcError as error:
            record.problem = " ".join(str(error).split())
        finally:
            if to_table(record) != before:
                self.folder.save(record)

    def _job(self, job_id: str, jobs: Jobs) -> Any:
        """A job from the search, or else asked for by its id, since IBM's search can lag."""
        if job_id not in jobs:
            jobs[job_id] = self.service.job(job_id)
        return jobs[job_id]

    def _update_attempts(self, record: JobRecord, jobs: Jobs, new: list[str]) -> None:
        """Update the states and bills of a job's attempts, and cancel all but the best."""
        unbilled = {i: attempt for i, attempt in record.attempts.items() if not attempt.is_billed}
        for job_id, attempt in unbilled.items():
            state = replies.state(self._job(job_id, jobs))
            if state not in (*UNFINISHED, *ENDED):  # it could be waited for without end
                raise QrcError(f"IBM gives it the unknown state {state[:40]!r}")
            attempt.state = state
            if attempt.state == "ERROR":
                attempt.reason = replies.failure_reason(jobs[job_id])
        for job_id, attempt in unbilled.items():
            if attempt.state in LIVE and job_id != record.best:
                if attempt.state in UNFINISHED:
                    replies.cancel(jobs[job_id])
                    attempt.state = replies.state(jobs[job_id])
                elif not new:
                    continue
                fate = "was cancelled" if attempt.state == "CANCELLED" else "had already run"
                message = f"IBM holds job {job_id} as a copy of {record.best}. It {fate}"
                warnings.warn(f"{message}, and its shots are not used", stacklevel=1)
        for job_id, attempt in unbilled.items():
            if attempt.state in ENDED:
                with suppress(QrcError):  # without a bill, the whole allowance goes on counting
                    attempt.billed_seconds, attempt.billed_units = replies.final_bill(jobs[job_id])

    def _with_layout(self, ledger: Ledger, record: JobRecord, jobs: Jobs) -> JobRecord:
        """The record, filled in from the layout that its job took along, if IBM gives that."""
        layout = replies.travelled_layout(self._job(str(record.job_id), jobs))
        if layout is None:
            if ledger.state(record) == "done":
                raise QrcError("its layout is lost, and IBM has no copy of that")
            return record
        self.folder.restore_layout(record.name, layout)
        restored = replace(
            self.folder.first_record(record.name),
            attempts=record.attempts,
            collected_from=record.collected_from,
        )
        ledger.open(restored)
        return restored

    def _save_start_calibration(self, record: JobRecord, jobs: Jobs) -> None:
        if record.start_calibration in self.folder.calibration_names():
            return
        try:
            device = self.service.device_at_start(self._job(record.collected_from, jobs))
        except QrcError as error:
            warnings.warn(
                f"job {record.collected_from} is saved, but not the calibration at its start "
                f"({error}); `qrc-hw ibm status {self.folder.path}` asks for that again",
                stacklevel=1,
            )
        else:
            record.start_calibration = self.folder.add_calibration(device)


def require_findable(folder: RunFolder) -> None:
    """Raise InputError for a folder whose paid jobs no search could find again."""
    if not folder.exists() or folder.header.tags_every_job:
        return
    has_planned_jobs = bool(folder.calibration_names())
    if has_planned_jobs and not folder.job_names():
        raise InputError(
            f"{folder.path} has lost jobs/, and only those files name this run's jobs at IBM. "
            "Nothing was submitted; restore them, or use a new folder to pay again"
        )


def _run_tag(run_id: str) -> str:
    return f"qrc-run-{run_id}"


def _name_tag(name: str) -> str:
    return f"qrc-{name}"


def _tag_value(job: Any, pattern: str) -> str | None:
    matches = (re.fullmatch(pattern, tag) for tag in job.tags or ())
    return next((match[1] for match in matches if match), None)
