"""What is about to be sent: its price, its budget, and the checks that IBM's client leaves out."""

import io
import math
import time
import warnings
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import pi
from typing import Any, Self

import numpy as np
from qiskit import QuantumCircuit, qpy
from qiskit.circuit import CircuitInstruction
from qiskit.providers import BackendV2
from qiskit.transpiler import Target

from qrc_hw import progress
from qrc_hw.devices import cost
from qrc_hw.devices.calibration import (
    MEASURE_AND_RESET,
    MID_CIRCUIT_MEASURE,
    MID_CIRCUIT_RESET,
    RESET,
)
from qrc_hw.devices.cost import MAX_JOB_SECONDS, Pricing
from qrc_hw.devices.device import Device
from qrc_hw.errors import InputError, QrcError
from qrc_hw.execution.ibm import replies
from qrc_hw.execution.ibm.circuits import sampler_pubs
from qrc_hw.execution.ibm.records import ENDED, JobRecord
from qrc_hw.execution.ibm.service import Service
from qrc_hw.execution.ibm.settings import RunSettings
from qrc_hw.execution.jobs import Job, SamplerPub
from qrc_hw.execution.plan import Plan
from qrc_hw.execution.schedule import Schedule
from qrc_hw.model.feed import Feed

DRY_RUN_SECONDS = 120  # how long IBM's figure is waited for
# The control instructions that each gate takes.
_INSTRUCTIONS = {"rz": 1, "delay": 1, "sx": 2, "x": 2, "measure": 10, MID_CIRCUIT_MEASURE: 10}
_INSTRUCTIONS |= dict.fromkeys((RESET, MID_CIRCUIT_RESET, MEASURE_AND_RESET), 17)
_TWO_QUBIT_GATE, _INITIALISATION = 5, 50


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
        """The number of jobs to send."""
        return len(self.schedule.shares) + len(self.unsent)

    @property
    def qpu_seconds(self) -> float:
        """The estimated QPU time of these jobs."""
        new = sum(self.pricing.estimate(job.qpu_seconds) for job in self.schedule.shares)
        return new + sum(record.qpu_seconds for record in self.unsent)

    @property
    def allowance(self) -> int:
        """The most that IBM can bill for these jobs."""
        new = sum(self.pricing.allowance(job.qpu_seconds) for job in self.schedule.shares)
        return new + sum(record.allowance for record in self.unsent)

    @property
    def committed_seconds(self) -> float:
        """What the earlier jobs count against the budget."""
        return sum(record.committed_seconds for record in self.earlier)

    @property
    def budget_needed(self) -> int:
        """The budget that the whole folder needs with these jobs, rounded up to whole seconds."""
        return math.ceil(self.committed_seconds + self.allowance)

    def require_budget(self, budget: float) -> None:
        """Raise QrcError unless the jobs' allowances fit the budget, beside the earlier jobs."""
        if self.committed_seconds + self.allowance > budget:
            raise QrcError(
                f"this needs a budget of {self.budget_needed:,} s, which is over "
                f"`max_qpu_seconds={budget:g}`: its {self.n_jobs} job(s) may bill up to "
                f"{self.allowance:,} s, and earlier jobs of the run folder have billed or may "
                f"still bill {self.committed_seconds:,.1f} s. Nothing was submitted"
            )

    def require_quota(self, service: Service) -> None:
        """Raise QrcError unless the instance can pay for these jobs and those that still wait."""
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
        with progress.bar("checking", n_jobs) as advance:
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
        """This submission, priced by a free dry run of its longest job if the account has those.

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
    """Wait for a dry run's seconds and resource units; None if it failed."""
    with progress.bar("IBM's dry run", DRY_RUN_SECONDS) as advance:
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


def checked_pubs(
    settings: RunSettings, device: Device, job: Job, backend: BackendV2 | None
) -> list[SamplerPub]:
    """A job's circuits, checked. Without a backend, their gates are not checked.

    Raises:
        InputError: unless the backend has every gate, and the job is within IBM's limits.
    """
    plan = settings.plan(device, job.tiles)
    pubs = sampler_pubs(plan, job, backend, settings.dynamical_decoupling)
    _check_job(pubs, plan, job.qpu_seconds, backend.target if backend else None)
    return pubs


def _check_job(
    pubs: list[SamplerPub], plan: Plan, qpu_seconds: float, target: Target | None
) -> None:
    instructions: Counter[int] = Counter()
    payload = 0
    for circuit, values in pubs:
        _check_angles(circuit, values)
        n_sets = len(values) * plan.n_twirls
        gates = Counter(
            (step.name, tuple(circuit.find_bit(qubit).index for qubit in step.qubits))
            for step in circuit.data
            if step.name != "barrier"
        )
        for (name, qubits), count in gates.items():
            if target is not None and not target.instruction_supported(name, qubits):
                raise InputError(f"the backend has no {name} gate on qubit(s) {list(qubits)}")
            each = _INSTRUCTIONS.get(name, _TWO_QUBIT_GATE)
            instructions.update(dict.fromkeys(qubits, each * count * n_sets))
        used = {qubit for _, qubits in gates for qubit in qubits}
        instructions.update(dict.fromkeys(used, _INITIALISATION * n_sets))
        written = io.BytesIO()
        qpy.dump(circuit, written)
        payload += (len(zlib.compress(written.getvalue())) + values.nbytes) * 4 // 3
        if plan.twirled:
            payload += cost.twirl_bytes(circuit.depth(_entangles), len(used))

    executions = sum(len(values) for _, values in pubs) * plan.billed_shots_per_set
    for what, size, limit in [
        ("executions", executions, cost.MAX_EXECUTIONS),
        ("control instructions on one qubit", max(instructions.values()), cost.MAX_INSTRUCTIONS),
        ("bytes", payload, cost.MAX_PAYLOAD_BYTES),
        ("seconds", qpu_seconds, cost.MAX_JOB_SECONDS),
    ]:
        if size > limit:
            raise InputError(
                f"even the smallest job would have {size:,.0f} {what}, over IBM's limit of "
                f"{limit:,}; use shallower circuits, fewer shots or fewer tiles"
            )


def _entangles(step: CircuitInstruction) -> bool:
    return len(step.qubits) == 2 and step.name != "barrier"


def _check_angles(circuit: QuantumCircuit, values: np.ndarray) -> None:
    """Raise InputError for an angle that is not finite, or that RZZ does not take.

    Each angle is linear in one parameter, so its extremes are at that parameter's extremes.
    """
    if not np.isfinite(values).all():
        raise InputError("a circuit has an angle that is not finite")
    if "rzz" not in circuit.count_ops():
        return
    for extreme in (values.min(axis=0), values.max(axis=0)):
        for step in circuit.assign_parameters(extreme).get_instructions("rzz"):
            if not 0 < (angle := float(step.params[0])) <= pi / 2:
                raise InputError(
                    f"RZZ needs 0 < θ ≤ π/2, and one has {angle:.3g}; use a smaller dt"
                )
