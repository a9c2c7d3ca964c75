"""What is about to be sent, and what IBM will ask for it."""

import math
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from qrc_hw import progress
from qrc_hw.devices.cost import MAX_JOB_SECONDS, Pricing
from qrc_hw.devices.device import Device
from qrc_hw.errors import QrcError
from qrc_hw.execution.ibm import replies
from qrc_hw.execution.ibm.checks import checked_pubs
from qrc_hw.execution.ibm.circuits import SamplerPub
from qrc_hw.execution.ibm.records import ENDED, JobRecord
from qrc_hw.execution.ibm.service import Service
from qrc_hw.execution.ibm.settings import RunSettings
from qrc_hw.execution.jobs import Job
from qrc_hw.execution.schedule import Schedule
from qrc_hw.model.feed import Feed

DRY_RUN_SECONDS = 120  # how long IBM's figure is waited for


@dataclass(frozen=True)
class Submission:
    """The jobs that are about to be sent. `ibm plan` checks and prices them as `submit` does.

    Attributes:
        schedule: the readings that need new jobs, of the input `streams`.
        unsent: jobs that are on disk already.
        earlier: all the folder's jobs, as IBM has just reported them.
        quoted_rate: resource units a second, from a dry run.
    """

    settings: RunSettings
    device: Device
    schedule: Schedule
    streams: Sequence[Sequence[Feed]]
    pricing: Pricing
    unsent: Sequence[JobRecord] = ()
    earlier: Sequence[JobRecord] = ()
    quoted_rate: float | None = None

    def __post_init__(self) -> None:
        self.schedule.check_runnable()

    @property
    def n_jobs(self) -> int:
        return len(self.schedule.shares) + len(self.unsent)

    @property
    def qpu_seconds(self) -> float:
        new = sum(self.pricing.estimate(job.qpu_seconds) for job in self.schedule.shares)
        return new + sum(record.qpu_seconds for record in self.unsent)

    @property
    def allowance(self) -> int:
        """The most that IBM can bill for it."""
        new = sum(self.pricing.allowance(job.qpu_seconds) for job in self.schedule.shares)
        return new + sum(record.allowance for record in self.unsent)

    @property
    def committed_seconds(self) -> float:
        """What the earlier jobs count against the budget."""
        return sum(record.committed_seconds for record in self.earlier)

    @property
    def budget_needed(self) -> int:
        """For the whole folder, rounded up to whole seconds."""
        return math.ceil(self.committed_seconds + self.allowance)

    def require_budget(self, budget: float, option: str) -> None:
        """Raise QrcError, quoting the budget as `option`, unless all of it fits."""
        if self.committed_seconds + self.allowance > budget:
            raise QrcError(
                f"this needs a budget of {self.budget_needed:,} s, which is over {option}"
                f"{budget:g}: its {self.n_jobs} job(s) may bill up to {self.allowance:,} s, and "
                f"earlier jobs of the run folder have billed or may still bill "
                f"{self.committed_seconds:,.1f} s. Nothing was submitted"
            )

    def require_quota(self, service: Service) -> None:
        """Raise QrcError unless the instance can pay for it, and for the jobs that still wait."""
        attempts = [(record, each) for record in self.earlier for each in record.attempts.values()]
        waiting = sum(record.qpu_seconds for record, each in attempts if each.state not in ENDED)
        rates = [
            a.billed_units / a.billed_seconds
            for _, a in attempts
            if a.billed_units and a.billed_seconds
        ]
        service.require_accepted(
            self.qpu_seconds + waiting, self.quoted_rate or max(rates, default=None)
        )

    def checked_circuits(
        self, jobs: Iterable[Job], n_jobs: int, service: Service | None
    ) -> Iterator[list[SamplerPub]]:
        """The circuits of each job in turn. Raises InputError for one that IBM would refuse."""
        with progress.task("checking", n_jobs) as advance:
            for job in jobs:
                yield checked_pubs(self.settings, self.device, job, service and service.backend)
                advance(1)

    def check_circuits(self, service: Service | None) -> None:
        """Raise InputError if some job would be refused. As few as possible are built.

        Work is cut into jobs that fit IBM's limits, so only the deepest circuit, which is in the
        last job, can be too large. Any job may have an angle that a fractional gate does not take.
        """
        shares = self.schedule.shares
        shares = shares if self.settings.fractional_gates else shares[-1:]
        jobs = self.schedule.jobs(self.streams, shares)
        for _ in self.checked_circuits(jobs, len(shares), service):
            pass  # each is dropped at once, to save memory

    def quoted(self, service: Service) -> Self:
        """Priced by a free dry run of its longest job, where the account allows that.

        Raises:
            QrcError: if IBM finds fault with the job.
        """
        if not (self.schedule.shares and service.offers_dry_runs):
            return self
        longest = max(self.schedule.shares, key=lambda share: share.qpu_seconds)
        (job,) = self.schedule.jobs(self.streams, [longest])
        pubs = checked_pubs(self.settings, self.device, job, service.backend)
        try:
            sent = service.send(
                service.backend,
                pubs,
                self.settings,
                self.schedule.plan,
                ["qrc-dry-run"],
                MAX_JOB_SECONDS,
                dry_run=True,
            )
            usage = _usage_of_dry_run(sent)
        except replies.AccountError:
            raise
        except QrcError as error:
            warnings.warn(
                f"the estimate is our own, since the dry run gave none: {error}", stacklevel=1
            )
            return self
        if usage is None:
            raise QrcError(
                f"this job failed in IBM's dry run ({replies.failure_reason(sent)}). "
                "Nothing was submitted"
            )
        seconds, units = usage
        pricing = self.pricing.after_dry_run(job.qpu_seconds, seconds)
        return replace(self, pricing=pricing, quoted_rate=units and units / seconds)


def _usage_of_dry_run(job: Any) -> tuple[float, float | None] | None:
    """Its seconds and resource units; None if it failed."""
    with progress.task("IBM's dry run", DRY_RUN_SECONDS) as advance:
        for _ in range(DRY_RUN_SECONDS):
            if (state := replies.state(job)) == "ERROR":
                return None
            if state == "CANCELLED":
                raise QrcError("it was cancelled")
            if state == "DONE":
                seconds, units = replies.final_bill(job)
                if seconds:
                    return seconds, units
                if (seconds, units) != (None, None):
                    raise QrcError("IBM states no seconds for it")
            time.sleep(1)
            advance(1)
    with suppress(QrcError):
        replies.cancel(job)
    raise QrcError(f"it had no figure after {DRY_RUN_SECONDS} s")
