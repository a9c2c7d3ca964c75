"""One backend of an IBM account: its calibration, its quota, its jobs, and sending one."""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from qiskit.providers import BackendV2
from qiskit.providers.exceptions import QiskitBackendNotFoundError
from qiskit_ibm_runtime import Batch, IBMBackend, QiskitRuntimeService, Sampler
from qiskit_ibm_runtime.exceptions import IBMInputValueError
from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2
from qiskit_ibm_runtime.utils.backend_converter import convert_to_target
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from qrc_hw.devices.backends import from_target
from qrc_hw.devices.calibration import RZZ
from qrc_hw.devices.device import Device, no_fractional_gates
from qrc_hw.errors import InputError, QrcError
from qrc_hw.execution.ibm.replies import reading, talking_to_ibm
from qrc_hw.execution.ibm.settings import RunSettings
from qrc_hw.execution.jobs import SamplerPub
from qrc_hw.execution.plan import Plan

BACKOFF_SECONDS = 4.0  # the waits after "too many requests" double from twice this
_MOST_PAGES, _JOBS_PER_PAGE = 100, 100
# IBM has no fixed rate. This is that of the example in its guide "Migrate to resource units".
EXAMPLE_UNITS_PER_SECOND = 1 / 60
_AGAIN = "Nothing more was submitted; run this again when it is renewed"


class _RetryOnlyRefusals(Retry):
    """Repeats a request only after "too many requests". After a server error a job may exist."""

    RETRY_AFTER_STATUS_CODES = frozenset({429})


def check_backend(backend: object) -> None:
    """Raise InputError for a backend that would not give a real device's result, nor say so."""
    if not isinstance(backend, BackendV2 | str):
        raise InputError(f"backend must be a backend or its name, got {backend!r}")
    if isinstance(backend, IBMBackend) and backend.is_mock:
        raise InputError(f"{backend.name} is a mock device, whose results are random")
    if not isinstance(backend, str | IBMBackend | FakeBackendV2):
        raise InputError(
            f"{backend.name} is not one of IBM's backends. IBM's client would not call it, but "
            "simulate it on Aer. To run on it, use SamplerEngine(sampler, backend); to simulate it "
            "knowingly, use AerEngine(device=Device.load(backend))"
        )


class Service:
    """One backend. Nothing connects until it is needed, so finished runs open offline.

    Args:
        calibration_id: for a backend that is given by name, the calibration to run with.
    """

    def __init__(
        self,
        backend: str | BackendV2,
        fractional_gates: bool = False,
        calibration_id: str | None = None,
    ) -> None:
        self._given, self._fractional = backend, fractional_gates
        self.calibration_id: str | None = getattr(backend, "calibration_id", calibration_id)

    @cached_property
    def backend(self) -> Any:
        """The client's backend, with its fractional gates if those are wanted."""
        given = self._given
        with talking_to_ibm():
            if isinstance(given, str):
                return self._from_account(QiskitRuntimeService(), given, None)
            if isinstance(given, IBMBackend) and self._fractional and RZZ not in given.target:
                return self._from_account(given.service, given.name, given._instance)
        return given

    def _from_account(self, account: Any, name: str, instance: str | None) -> Any:
        try:
            backend = account.backend(name, instance, self._fractional, self.calibration_id)
        except QiskitBackendNotFoundError:
            names = [backend.name for backend in account.backends()]
            if name in names and self.calibration_id:
                raise InputError(
                    f"IBM gives no calibration {self.calibration_id!r} of {name}"
                ) from None
            raise InputError(
                f"your account has no backend {name!r}; it has {', '.join(names) or 'none'}"
            ) from None
        except IBMInputValueError as error:
            if "fractional" in error.message:
                raise no_fractional_gates(name) from None
            raise
        check_backend(backend)
        return backend

    @property
    def is_local(self) -> bool:
        """Whether the backend is a fake one, whose jobs cost nothing and live in this process."""
        return isinstance(self._given, FakeBackendV2)

    @property
    def instance(self) -> str | None:
        """The account's instance that the backend comes from; None for a fake backend."""
        return None if self.is_local else str(self.backend._instance)

    def device(self) -> Device:
        """Today's calibration."""
        with reading("the calibration"):
            if not self.is_local:
                self.backend.refresh()
            if self._fractional and RZZ not in self.backend.target:
                raise no_fractional_gates(self.backend.name)
            return Device.load(self.backend)

    def device_at_start(self, job: Any) -> Device:
        """The calibration when this job started to run."""
        if self.calibration_id:  # the client would give that of the device's own pulses
            return self.device()
        with reading("the calibration"):
            properties = job.properties()
            target = convert_to_target(self.backend.configuration(), properties)
            return Device(**from_target(self.backend, target, properties))

    def require_accepted(self, seconds: float, units_per_second: float | None) -> None:
        """Raise QrcError unless jobs would go to this backend's instance, and it has the quota."""
        if self.is_local:
            return
        with talking_to_ibm():
            billed = self.backend.service.backend(self.backend.name)._instance
        if billed != self.instance:  # the client sends a job by the backend's name alone
            raise InputError(
                f"{self.backend.name} comes from the instance {self.instance}, but IBM's client "
                f"would bill {billed}; get it from QiskitRuntimeService(instance=…)"
            )
        with reading("the instance's usage"):
            usage = self.backend.service._get_api_client(self.instance).cloud_usage()
            _require_quota(usage, seconds, units_per_second)

    @cached_property
    def offers_dry_runs(self) -> bool:
        """Whether the instance has the backend's mock device, as only some of IBM's plans do."""
        if self.is_local:
            return False
        mock = re.sub("^[^_]+", "mock", self.backend.name)
        with reading("the list of backends"):
            return bool(
                self.backend.service.backends(mock, instance=self.instance, include_mocks=True)
            )

    def tagged(self, tag: str, instance: str | None) -> list[Any]:
        """All jobs with this tag, oldest first.

        The client's own search trusts the `count` of a reply, and never ends if that is wrong.
        """
        found: dict[str, Any] = {}
        with reading("the list of jobs"):
            account = self.backend.service
            if instance:
                account._get_or_create_cloud_client(instance)
            for _ in range(_MOST_PAGES):
                page = account._active_api_client.jobs_get(
                    limit=_JOBS_PER_PAGE, skip=len(found), job_tags=[tag], descending=False
                )["jobs"]
                new = {job["id"]: job for job in page if job["id"] not in found}
                if not new and len(page) < _JOBS_PER_PAGE:
                    return [account._decode_job(job) for job in found.values()]
                if not new:
                    break
                found |= new
        raise QrcError("IBM's list of this run's jobs has no end. Nothing is lost; try again later")

    def job(self, job_id: str) -> Any:
        """The client's job with this id."""
        with reading("the job"):
            return self.backend.service.job(job_id)

    @contextmanager
    def mode(self, name: str) -> Iterator[Any]:
        """What to send jobs to: a new batch, or the backend itself."""
        if name == "job":
            yield self.backend
        else:
            with talking_to_ibm(), Batch(self.backend) as batch:
                yield batch

    def send(
        self,
        mode: Any,
        pubs: list[SamplerPub],
        settings: RunSettings,
        plan: Plan,
        tags: list[str],
        allowance: int,
        dry_run: bool = False,
    ) -> Any:
        """Create at most one job, which IBM stops after its allowance of QPU time."""
        options = {
            "environment": {"job_tags": tags},
            "max_execution_time": allowance,
            "dynamical_decoupling": {
                # Circuits with resets have their pulses already.
                "enable": settings.dynamical_decoupling and not settings.reservoir.reads_each_step,
                "skip_reset_qubits": True,  # or every unused qubit would be pulsed too
            },
            "twirling": {
                "enable_gates": settings.twirling,
                "enable_measure": settings.twirling,
                "num_randomizations": plan.n_twirls,
            },
        }
        with talking_to_ibm(), self._without_blind_retries():
            return Sampler(mode, options).run(pubs, shots=plan.shots_per_set, dry_run=dry_run)

    @contextmanager
    def _without_blind_retries(self) -> Iterator[None]:
        """Stop the client from repeating a request that creates a job.

        It does so after a gateway timeout, and each repeat can be a paid job. It has no setting for
        that, so its session gets our policy.
        """
        if self.is_local:
            yield
            return
        session = self.backend.service._get_api_client(self.instance)._session
        policy = _RetryOnlyRefusals(
            total=6,
            read=0,
            other=0,
            allowed_methods=None,
            status_forcelist=[429],
            backoff_factor=BACKOFF_SECONDS,
        )
        session.mount(prefix := f"{session.base_url}/jobs", HTTPAdapter(max_retries=policy))
        try:
            yield
        finally:
            del session.adapters[prefix]


def _require_quota(
    usage: Mapping[str, Any], seconds: float, units_per_second: float | None
) -> None:
    """Raise QrcError if the instance's limit leaves too little. An allocation is only soft.

    Args:
        usage: the instance's usage and limits, as IBM states it.
        units_per_second: from this run's bills or its dry run, if there are any.
    """
    rate, source = units_per_second, "this run's bills"
    if not rate and usage.get("usage_consumed_ru") and usage.get("usage_consumed_seconds"):
        rate = usage["usage_consumed_ru"] / usage["usage_consumed_seconds"]
        source = "the instance's usage"
    if not rate:
        rate, source = EXAMPLE_UNITS_PER_SECOND, "IBM's example, since it has no fixed one"

    def shortfall(kind: str) -> str | None:
        """What this kind of quota lacks, if anything. Seconds decide, since they need no rate."""
        if most := usage.get(f"usage_{kind}_seconds"):
            left = max(0, most - (usage.get("usage_consumed_seconds") or 0))
            if left < seconds:
                return f"{left:,.0f} s of its quota left, and this needs about {seconds:,.0f} s"
        elif most := usage.get(f"usage_{kind}_ru"):
            left = max(0, most - (usage.get("usage_consumed_ru") or 0))
            if left < rate * seconds:
                return (
                    f"{left:,.3g} resource units of its quota left, and this needs about "
                    f"{rate * seconds:,.3g}, for {seconds:,.0f} s at the rate of {source}"
                )
        return None

    if usage.get("usage_limit_reached"):
        raise QrcError(f"your IBM instance has none of its quota left. {_AGAIN}")
    if short := shortfall("limit"):
        raise QrcError(f"your IBM instance has {short}. {_AGAIN}")
    if shortfall("allocation"):
        warnings.warn("this goes over your IBM instance's allocation", stacklevel=1)
