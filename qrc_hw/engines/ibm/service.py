"""Every call to IBM's client, with its failures put in the user's terms."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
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

from qrc_hw.devices.cost import MAX_JOB_SECONDS
from qrc_hw.devices.device import Device
from qrc_hw.engines.ibm.circuits import SamplerPub
from qrc_hw.engines.ibm.settings import RunSettings
from qrc_hw.engines.plan import Plan
from qrc_hw.errors import InputError, QrcError

_SAVE_ACCOUNT = (
    "create an API key on the IBM Quantum Platform, and save it once from Python:\n"
    "    from qiskit_ibm_runtime import QiskitRuntimeService\n"
    '    QiskitRuntimeService.save_account(token="…", instance="crn:…", overwrite=True, '
    "set_as_default=True)"
)


@contextmanager
def talking_to_ibm() -> Iterator[None]:
    try:
        yield
    except AccountNotFoundError:
        raise QrcError(f"no IBM account is saved. To save one, {_SAVE_ACCOUNT}") from None
    except (InvalidAccountError, IBMNotAuthorizedError):
        # Without the client's own words, which can quote the token.
        raise QrcError(
            "IBM did not accept the saved account: its token has expired or is wrong, or IBM "
            f"cannot be reached. Nothing is lost. If it has expired, {_SAVE_ACCOUNT}"
        ) from None
    except IBMError as error:
        raise QrcError(
            f"a request to IBM failed: {error.message[:500]}\nNothing is lost; run this again."
        ) from error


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
                return account.backend(self._given, use_fractional_gates=self._fractional)
            except QiskitBackendNotFoundError:
                names = ", ".join(backend.name for backend in account.backends())
        raise InputError(f"your account has no backend {self._given!r}; it has {names or 'none'}")

    @property
    def is_local(self) -> bool:
        """A fake backend or simulator, whose jobs cost nothing and live in this process only."""
        return not isinstance(self._given, str | IBMBackend)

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

    def require_shots(self, shots: int) -> None:
        if shots > (getattr(self.backend, "max_shots", None) or shots):
            raise InputError(f"{self.backend.name} takes at most {self.backend.max_shots:,} shots")

    def require_quota(self, seconds: float) -> None:
        if self.is_local:
            return
        with talking_to_ibm():
            usage = self.backend.service.usage()
        left = 0 if usage.get("usage_limit_reached") else usage.get("usage_remaining_seconds")
        if left is not None and left < seconds:
            raise QrcError(
                f"your IBM instance has {left:,.0f} s of its quota left, and this needs about "
                f"{seconds:,.0f} s. Nothing more was submitted; run this again when it is renewed"
            )

    def tagged(self, tag: str, instance: str | None) -> list[Any]:
        """All jobs with this tag, oldest first."""
        with talking_to_ibm():
            account = self.backend.service
            return account.jobs(limit=None, job_tags=[tag], instance=instance, descending=False)

    def job(self, job_id: str) -> Any:
        with talking_to_ibm():
            return self.backend.service.job(job_id)

    @contextmanager
    def mode(self, name: str) -> Iterator[Any]:
        with talking_to_ibm(), Batch(self.backend) if name == "batch" else nullcontext() as batch:
            yield batch or self.backend


def send(
    mode: Any,
    pubs: list[SamplerPub],
    plan: Plan,
    settings: RunSettings,
    seconds: float,
    tags: list[str],
) -> Any:
    options = {
        "environment": {"job_tags": tags},
        # A stop for an estimate that is far off. A tight one would throw paid shots away.
        "max_execution_time": min(MAX_JOB_SECONDS, math.ceil(60 + 3 * seconds)),
        "dynamical_decoupling": {"enable": settings.dynamical_decoupling},
        "twirling": {
            "enable_gates": settings.twirling,
            "enable_measure": settings.twirling,
            "num_randomizations": plan.n_twirls,
        },
    }
    with talking_to_ibm():
        return Sampler(mode, options).run(pubs, shots=plan.shots_per_circuit)


def cancel(job: Any) -> None:
    with talking_to_ibm():
        try:
            job.cancel()
        except RuntimeInvalidStateError:
            job.status()  # it has ended meanwhile


def download(job: Any, n_tiles: int) -> list[np.ndarray]:
    """Each pub's bits, as the run folder keeps them."""
    with talking_to_ibm():
        try:
            return [
                np.array([pub.data[f"tile{tile}"].array[..., ::-1] for tile in range(n_tiles)])
                for pub in job.result()
            ]
        except (ValueError, TypeError, KeyError) as error:
            raise QrcError(
                f"the result of job {job.job_id()} did not arrive whole; run this again"
            ) from error
