"""What IBM says about a job, and its failures in the user's terms."""

import base64
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
from ibm_platform_services import GlobalSearchV2
from qiskit.providers.exceptions import QiskitBackendNotFoundError
from qiskit_ibm_runtime.accounts import AccountNotFoundError, InvalidAccountError
from qiskit_ibm_runtime.exceptions import IBMError, IBMNotAuthorizedError, RuntimeInvalidStateError
from requests import RequestException

from qrc_hw.errors import QrcError
from qrc_hw.execution.jobs import SamplerPub

_MOST_PAGES_OF_INSTANCES = 20  # of a hundred each
_search_instances = GlobalSearchV2.search
_LAYOUT = "qrc_hw_layout"  # its key in a circuit's metadata
_SAVE_ACCOUNT = (
    "create an API key on the IBM Quantum Platform, and save it once from Python:\n"
    "    from qiskit_ibm_runtime import QiskitRuntimeService\n"
    '    QiskitRuntimeService.save_account(token="…", instance="crn:…", overwrite=True, '
    "set_as_default=True)"
)


class AccountError(QrcError):
    """IBM does not accept the account, so no further request can succeed."""


def _page_of_instances(client: Any, **query: Any) -> Any:
    """A page of the account's instances, cut off where the client would ask without end."""
    client.n_pages = getattr(client, "n_pages", 0) + 1
    reply = _search_instances(client, **query)
    if client.n_pages >= _MOST_PAGES_OF_INSTANCES:
        reply.get_result().pop("search_cursor", None)
    return reply


@contextmanager
def talking_to_ibm() -> Iterator[None]:
    """Turn the client's failures into a QrcError or AccountError that says what to do."""
    try:
        with patch.object(GlobalSearchV2, "search", _page_of_instances):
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
def reading(what: str) -> Iterator[None]:
    """As `talking_to_ibm`, and a garbled answer also becomes a QrcError, which names `what`.

    The client's decoders raise errors of nearly any type for such an answer.
    """
    try:
        with talking_to_ibm():
            yield
    except QrcError:
        raise
    except Exception as error:
        raise QrcError(f"{what} did not arrive whole: {type(error).__name__}") from error


def state(job: Any) -> str:
    """A job's state, in IBM's words."""
    with reading("its state"):
        return str(job.status())


def failure_reason(job: Any) -> str:
    """IBM's reason why a job failed, in one line."""
    with reading("its error message"):
        return " ".join(str(job.error_message()).split())[:300]


def final_bill(job: Any) -> tuple[float | None, float | None]:
    """QPU seconds and resource units; None for what IBM has not settled, or does not state."""
    with reading("its bill"):
        usage = job.metrics().get("usage") or {}
        if usage.get("status", "pending") == "pending":
            return None, None
        units = usage.get("value")
        metered = [
            (detail.get("metric") or {}).get("value") for detail in usage.get("details") or []
        ]
        # IBM is retiring the field in seconds, but a QPU's metric is in seconds too.
        seconds = usage.get("qpu_charge_time_seconds")
        if metered and None not in metered:
            seconds = sum(map(_amount, metered))
        if units and not seconds:
            seconds = None
        seconds, units = (None if each is None else _amount(each) for each in (seconds, units))
        return seconds, units


def _amount(value: Any) -> float:
    """A number of a bill. Raises ValueError or TypeError for one that no bill can have."""
    if not 0 <= float(value) < math.inf:
        raise ValueError(value)
    return float(value)


def cancel(job: Any) -> bool:
    """Cancel a job. Returns False if it had ended already."""
    with talking_to_ibm():
        try:
            job.cancel()
        except RuntimeInvalidStateError:
            return False
    return True


def download(job: Any, n_tiles: int) -> list[np.ndarray]:
    """Each pub's bits, (n_tiles, n_sets, shots, n_bytes), with site 1 in byte 0."""
    with reading("its result"):
        return [
            np.array([pub.data[f"tile{tile}"].array[..., ::-1] for tile in range(n_tiles)])
            for pub in job.result()
        ]


def attach_layout(pubs: list[SamplerPub], layout: bytes) -> None:
    """Add a job's layout as metadata, which IBM keeps with the input and returns with the bits."""
    circuit, _ = pubs[0]
    circuit.metadata = {_LAYOUT: base64.b64encode(layout).decode()}


def travelled_layout(job: Any) -> bytes | None:
    """What `attach_layout` sent with this job, or None if IBM does not give it back."""
    with reading("its layout"):
        if job.done():
            metadata = job.result()[0].metadata.get("circuit_metadata") or {}
        elif program := job.inputs.get("quantum_program"):
            metadata = program.passthrough_data["post_processor"]["circuits_metadata"][0]
        else:
            return None
        return base64.b64decode(metadata[_LAYOUT]) if _LAYOUT in metadata else None
