"""All the jobs of a run folder: which readings each one holds, and what they commit."""

from collections.abc import Sequence
from typing import Any

from qrc_hw.errors import InputError
from qrc_hw.execution.ibm.folder import RunFolder
from qrc_hw.execution.ibm.records import JobRecord
from qrc_hw.execution.jobs import reading_keys
from qrc_hw.model.feed import Feed

PENDING = ("running", "queued")
PAID_FOR = ("collected", "done", *PENDING)  # best first
RETRYABLE = ("failed", "cancelled", "unreadable")
_STATES = {"DONE": "done", "RUNNING": "running", "ERROR": "failed", "CANCELLED": "cancelled"}


class Ledger:
    """The folder's jobs as they are on disk now. A damaged job does not hide the others.

    Attributes:
        records: by name.
        keys: the names of each job's readings, for the jobs whose layout is here.
        damaged: for each job that cannot be opened, a line that says why.
    """

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.records: dict[str, JobRecord] = {}
        self.keys: dict[str, set[bytes]] = {}
        self.damaged: dict[str, str] = {}
        for name in folder.job_names():
            try:
                self.open(folder.record(name))
            except InputError as error:
                self.damaged[name] = str(error)

    def open(self, record: JobRecord) -> None:
        """Enter a job, with its readings if its layout is here."""
        if self.folder.has_layout(record.name):
            self.keys[record.name] = self.folder.job(record).keys()
        self.records[record.name] = record

    def state(self, record: JobRecord) -> str:
        """A job's state: one of PAID_FOR or RETRYABLE, or "not submitted"."""
        if self.folder.has_bits(record) and record.name in self.keys:
            return "collected"
        if record.problem or self.folder.has_bits(record):
            return "unreadable"
        if not record.attempts:
            return "not submitted"
        return _STATES.get(
            record.attempts[record.best or list(record.attempts)[-1]].state, "queued"
        )

    def ranked(self) -> list[JobRecord]:
        """The order in which jobs answer for a reading: those paid for, and then the newest."""

        def rank(record: JobRecord) -> tuple[int, int, str]:
            state = self.state(record)
            progress = PAID_FOR.index(state) if state in PAID_FOR else len(PAID_FOR)
            return progress, -record.generation, record.name

        return sorted(self.records.values(), key=rank)

    def jobs_for(self, feeds: Sequence[Feed]) -> tuple[list[JobRecord], bool]:
        """The jobs that answer for the readings of these feeds, and whether they cover them all."""
        if not self.keys:
            return [], False
        reservoir = self.folder.header.settings.reservoir
        missing, found = {key for feed in feeds for key in reading_keys(feed, reservoir)}, []
        for record in self.ranked():
            keys = self.keys.get(record.name, set())
            if not missing.isdisjoint(keys):
                found.append(record)
                missing -= keys
        return found, not missing

    def saved_jobs_for(self, feeds: Sequence[Feed]) -> list[JobRecord]:
        """The jobs that answer for these feeds, if every reading's bits are here; else none."""
        records, complete = self.jobs_for(feeds)
        return records if complete and all(map(self.folder.has_bits, records)) else []

    def unidentified(self) -> list[JobRecord]:
        """Jobs that have been paid for or may be, and of which we do not know the readings."""
        return [
            record
            for record in self.records.values()
            if record.name not in self.keys and self.state(record) in (*PAID_FOR, "unreadable")
        ]

    def replaced(self) -> set[str]:
        """The names of the jobs without a result whose readings other jobs have all taken over."""
        taken: set[bytes] = set()
        names = set()
        for record in self.ranked():
            keys = self.keys.get(record.name, set())
            if keys and keys <= taken and self.state(record) not in PAID_FOR:
                names.add(record.name)
            taken |= keys
        return names

    def is_finished(self) -> bool:
        """Whether there are jobs, and each has been collected or replaced."""
        collected = {name for name, r in self.records.items() if self.state(r) == "collected"}
        return bool(collected) and self.records.keys() == collected | self.replaced()

    def bills(self) -> list[tuple[float, float]]:
        """The formula's seconds and the billed ones, of each job that has run to its end."""
        return [
            (record.formula_seconds, attempt.billed_seconds)
            for record in self.records.values()
            for attempt in record.attempts.values()
            if attempt.state == "DONE" and attempt.billed_seconds and record.formula_seconds
        ]

    def trouble(self, records: Sequence[JobRecord]) -> list[str]:
        """A line for each damaged job, and each of these that needs the user, with what to do."""
        lines, submit = list(self.damaged.values()), f"qrc-hw ibm submit {self.folder.path}"
        for record in records:
            state, job = self.state(record), record.job_id or record.name
            retry = f'`{submit}` with `retry="{job}"`'
            if state == "not submitted":
                lines.append(f"job {job}: not submitted. `{submit}` sends it")
            elif state == "unreadable":
                lines.append(
                    f"job {job}: unreadable ({record.problem or 'its layout is lost'}). Try again "
                    f"later; if that never helps, {retry} pays for its readings again"
                )
            elif state in RETRYABLE:
                reason = f" ({record.attempts[job].reason})" if state == "failed" else ""
                lines.append(
                    f"job {job}: {state}{reason}. {retry} sends it again, and `retry_failed=True` "
                    "sends every such job"
                )
        return lines


def usage_of(records: Sequence[JobRecord]) -> dict[str, Any]:
    """Estimated, billed and committed QPU time. Totals of bills leave out those still pending."""
    attempts = [attempt for record in records for attempt in record.attempts.values()]
    seconds = [a.billed_seconds for a in attempts if a.billed_seconds is not None]
    units = [a.billed_units for a in attempts if a.billed_units is not None]
    return {
        "qpu_seconds": sum(record.qpu_seconds for record in records),
        "billed_seconds": sum(seconds) if seconds else None,
        "billed_units": sum(units) if units else None,
        "pending_bills": sum(not attempt.is_billed for attempt in attempts),
        "committed_seconds": sum(record.committed_seconds for record in records),
    }
