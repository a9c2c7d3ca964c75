"""Every call to IBM's client, with its failures put in the user's terms."""

import base64
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from qiskit.providers import BackendV2
from qiskit.providers.exceptions import QiskitBackendNotFoundError
from qiskit_ibm_runtime import Batch, IBMBackend, QiskitRuntimeService, Sampler
from qiskit_ibm_runtime.accounts import AccountNotFoundError, InvalidAccountError
from qiskit_ibm_runtime.exceptions import (
    IBMError,
    IBMNotAuthorizedError,
    RuntimeInvalidStateError,
)
from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2
from qiskit_ibm_runtime.utils.backend_converter import convert_to_target
from requests import RequestException
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from qrc_hw.devices.device import Device
from qrc_hw.devices.sources import from_target
from qrc_hw.engines.ibm.circuits import SamplerPub
from qrc_hw.engines.ibm.records import JobRecord
from qrc_hw.engines.ibm.settings import RunSettings
from qrc_hw.errors import InputError, QrcError

BACKOFF_SECONDS = 4.0  # the waits after "too many requests" double from twice this
_LAYOUT = "qrc_hw_layout"  # its key in a circuit's metadata
_SAVE_ACCOUNT = (
    "create an API key on the IBM Quantum Platform, and save it once from Python:\n"
    "    from qiskit_ibm_runtime import QiskitRuntimeService\n"
    '    QiskitRuntimeService.save_account(token="…", instance="crn:…", overwrite=True, '
    "set_as_default=True)"
)


class AccountError(QrcError):
    """IBM does not accept the account, so no further request can succeed."""


class _RetryOnlyRefusals(Retry):
    """After "too many requests" no job exists. After a server error one may."""

    RETRY_AFTER_STATUS_CODES = frozenset({429})


@contextmanager
def talking_to_ibm() -> Iterator[None]:
    try:
        yield
    except AccountNotFoundError:
        raise AccountError(f"no IBM account is saved. To save one, {_SAVE_ACCOUNT}") from None
    except (InvalidAccountError, IBMNotAuthorizedError):
        # Without the client's own words, which can quote the token.
        raise AccountError(
            "IBM did not accept the saved account: its token has expired or is wrong, or IBM "
            f"cannot be reached. Nothing is lost. If it has expired, {_SAVE_ACCOUNT}"
        ) from None
    except (IBMError, RequestException, QiskitBackendNotFoundError) as error:
        message = str(getattr(error, "message", error))
        raise QrcError(
            f"a request to IBM failed: {message[:500]}\nNothing is lost; run this again."
        ) from error


@contextmanager
def _reading(what: str) -> Iterator[None]:
    """A garbled answer makes the client's decoders raise errors of nearly any type."""
    try:
        with talking_to_ibm():
            yield
    except QrcError:
        raise
    except Exception as error:
        raise QrcError(f"{what} did not arrive whole: {type(error).__name__}") from error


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
    """One backend. Nothing connects until it is needed, so finished runs open offline."""

    def __init__(self, backend: str | BackendV2, fractional_gates: bool = False) -> None:
        self._given, self._fractional = backend, fractional_gates

    @cached_property
    def backend(self) -> Any:
        if not isinstance(self._given, str):
            return self._given
        with talking_to_ibm():
            account = QiskitRuntimeService()
            try:
                backend = account.backend(self._given, use_fractional_gates=self._fractional)
            except QiskitBackendNotFoundError:
                names = ", ".join(backend.name for backend in account.backends())
                raise InputError(
                    f"your account has no backend {self._given!r}; it has {names or 'none'}"
                ) from None
        check_backend(backend)
        return backend

    @property
    def is_local(self) -> bool:
        """Whether it is a fake backend, whose jobs cost nothing and live in this process only."""
        return isinstance(self._given, FakeBackendV2)

    @property
    def instance(self) -> str | None:
        return None if self.is_local else str(self.backend._instance)

    def device(self) -> Device:
        """Today's calibration."""
        with talking_to_ibm():
            if not self.is_local:
                self.backend.refresh()
            device, target = Device.load(self.backend), self.backend.target
        if not self._fractional:
            return device
        if "rzz" not in target:
            raise InputError(
                f"{device.name} offers no fractional RZZ gate; if it has one, get the backend "
                "with service.backend(name, use_fractional_gates=True)"
            )
        working = {
            pair for pair, gate in target["rzz"].items() if not gate or (gate.error or 0) < 0.5
        }
        couplers = [
            coupler if (coupler.first, coupler.second) in working else replace(coupler, error=1.0)
            for coupler in device.couplers
        ]
        return replace(device, couplers=tuple(couplers))

    def device_at_start(self, job: Any) -> Device:
        """The calibration when this job started to run."""
        with _reading("the calibration"):
            properties = job.properties()
            target = convert_to_target(self.backend.configuration(), properties)
            return Device.of(from_target(self.backend, target, properties))

    def require_same_instance(self) -> None:
        """The client sends a job by the backend's name alone, which can mean another instance."""
        if not isinstance(self._given, IBMBackend):
            return
        with talking_to_ibm():
            billed = self.backend.service.backend(self.backend.name)._instance
        if billed != self.instance:
            raise InputError(
                f"{self.backend.name} comes from the instance {self.instance}, but IBM's client "
                f"would bill {billed}; get it from QiskitRuntimeService(instance=…)"
            )

    def require_quota(self, seconds: float) -> None:
        """Raise QrcError if the instance's limit leaves too little. An allocation is only soft."""
        if self.is_local:
            return
        with talking_to_ibm():
            usage = self.backend.service.usage()
        left, units_left = usage.get("usage_remaining_seconds"), usage.get("usage_remaining_ru")
        short_of_seconds = left is not None and left < seconds
        # Without a rate from resource units to seconds, only none at all is known to be too few.
        short_of_units = units_left is not None and units_left <= 0
        if usage.get("usage_limit_reached") or (short_of_units and usage.get("usage_limit_ru")):
            raise QrcError(
                "your IBM instance has none of its quota left. Nothing more was submitted; run "
                "this again when it is renewed"
            )
        if short_of_seconds and usage.get("usage_limit_seconds"):
            raise QrcError(
                f"your IBM instance has {left:,.0f} s of its quota left, and this needs about "
                f"{seconds:,.0f} s. Nothing more was submitted; run this again when it is renewed"
            )
        if short_of_seconds or short_of_units:
            warnings.warn("this goes over your IBM instance's allocation", stacklevel=1)

    def tagged(self, tag: str, instance: str | None) -> list[Any]:
        """All jobs with this tag, oldest first, from every page of the answer."""
        with _reading("the list of jobs"):
            account = self.backend.service
            return account.jobs(limit=None, job_tags=[tag], instance=instance, descending=False)

    def job(self, job_id: str) -> Any:
        with _reading("the job"):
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
        record: JobRecord,
        tags: list[str],
    ) -> Any:
        """Create at most one job, which IBM stops after its allowance of QPU time."""
        plan = settings.plan(tiles=record.tiles)
        options = {
            "environment": {"job_tags": tags},
            "max_execution_time": record.allowance,
            "dynamical_decoupling": {"enable": settings.dynamical_decoupling},
            "twirling": {
                "enable_gates": settings.twirling,
                "enable_measure": settings.twirling,
                "num_randomizations": plan.n_twirls,
            },
        }
        with talking_to_ibm(), self._without_blind_retries():
            return Sampler(mode, options).run(pubs, shots=plan.shots_per_set)

    @contextmanager
    def _without_blind_retries(self) -> Iterator[None]:
        """The client repeats a request after a gateway timeout, and each repeat can be a paid job.

        It has no setting for that, so its session gets our policy for requests that create jobs.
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


def state(job: Any) -> str:
    with _reading("its state"):
        return str(job.status())


def failure_reason(job: Any) -> str:
    with _reading("its error message"):
        return " ".join(str(job.error_message()).split())[:300]


def final_bill(job: Any) -> tuple[float | None, float | None]:
    """QPU seconds and resource units; None for what IBM has not settled, or does not state."""
    with _reading("its bill"):
        usage = job.metrics().get("usage") or {}
        if usage.get("status", "pending") == "pending":
            return None, None
        seconds, units = usage.get("qpu_charge_time_seconds"), usage.get("value")
        if units and not seconds:  # IBM is retiring the field in seconds
            seconds = None
        return None if seconds is None else float(seconds), None if units is None else float(units)


def cancel(job: Any) -> bool:
    """Whether it was cancelled; it may have ended meanwhile."""
    with talking_to_ibm():
        try:
            job.cancel()
        except RuntimeInvalidStateError:
            return False
    return True


def download(job: Any, n_tiles: int) -> list[np.ndarray]:
    """Each pub's bits, (n_tiles, n_sets, shots, n_bytes), with site 1 in byte 0."""
    with _reading("its result"):
        return [
            np.array([pub.data[f"tile{tile}"].array[..., ::-1] for tile in range(n_tiles)])
            for pub in job.result()
        ]


def attach_layout(pubs: list[SamplerPub], layout: bytes) -> None:
    """IBM keeps a circuit's metadata with the job's input, and returns it with the result."""
    circuit, _ = pubs[0]
    circuit.metadata = {_LAYOUT: base64.b64encode(layout).decode()}


def travelled_layout(job: Any) -> bytes | None:
    """What `attach_layout` sent with this job, or None if IBM does not give it back."""
    with _reading("its layout"):
        if job.done():
            metadata = job.result()[0].metadata.get("circuit_metadata") or {}
        elif program := job.inputs.get("quantum_program"):
            metadata = program.passthrough_data["post_processor"]["circuits_metadata"][0]
        else:
            return None
        return base64.b64decode(metadata[_LAYOUT]) if _LAYOUT in metadata else None
