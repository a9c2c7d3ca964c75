"""Calibrations with larger errors, as real runs have shown. docs/devices.md has the evidence."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeVar

import numpy as np
from scipy.special import ndtri

from qrc_hw.devices.calibration import Calibration

Noise = Literal["realistic", "calibrated"]
REALISTIC_SCALE = 2.0
_READOUT_MEDIAN, _READOUT_90TH = 1.4, 3.0  # measured readout errors over published ones
_STRAY_PHASE = 0.05  # the standard deviation over the qubits, in radians; a guess
_WORST_ERROR = 0.4  # at 0.5 a gate or a readout carries nothing

Some = TypeVar("Some", bound=Calibration)


def realistic(published: Some, scale: float, seed: int) -> Some:
    """As `Device.realistic` describes it."""
    spread = np.log(_READOUT_90TH / _READOUT_MEDIAN) / ndtri(0.9)
    readout, phases = np.random.default_rng(seed).standard_normal((2, len(published.qubits)))
    worse = with_faster_decay(with_worse_gates(published, scale), scale)
    worse = with_worse_readout(worse, (_READOUT_MEDIAN * np.exp(spread * readout)).tolist())
    qubits = tuple(
        replace(qubit, stray_phase=qubit.stray_phase + _STRAY_PHASE * phase)
        for qubit, phase in zip(worse.qubits, phases.tolist(), strict=True)
    )
    return replace(worse, qubits=qubits, published=published)


def with_worse_gates(calibration: Some, factor: float) -> Some:
    """With every gate's error multiplied."""
    qubits = tuple(replace(q, sx_error=_grown(q.sx_error, factor)) for q in calibration.qubits)
    couplers = tuple(
        replace(
            c, error=_grown(c.error, factor), rzz_error=c.rzz_error and _grown(c.rzz_error, factor)
        )
        for c in calibration.couplers
    )
    return replace(calibration, qubits=qubits, couplers=couplers)


def with_faster_decay(calibration: Some, factor: float) -> Some:
    """With 1/T1 and 1/T2 multiplied."""
    qubits = [
        replace(q, t1_us=q.t1_us / factor, t2_us=q.t2_us / factor) for q in calibration.qubits
    ]
    return replace(calibration, qubits=tuple(qubits))


def with_worse_readout(calibration: Some, factors: Sequence[float]) -> Some:
    """With each qubit's readout errors multiplied by its own factor."""
    qubits = []
    for qubit, factor in zip(calibration.qubits, factors, strict=True):
        up, down = _grown(qubit.read_up, factor), _grown(qubit.read_down, factor)
        mid = qubit.mid_read_error and _grown(qubit.mid_read_error, factor)
        worse = {"read_up": up, "read_down": down} if up + down < 1 else {}
        qubits.append(replace(qubit, mid_read_error=mid, **worse))  # type: ignore[arg-type]
    return replace(calibration, qubits=tuple(qubits))


def _grown(error: float, factor: float) -> float:
    """Errors stop growing short of 0.5, so that whatever worked still does."""
    return min(factor * error, _WORST_ERROR) if error < _WORST_ERROR else error
