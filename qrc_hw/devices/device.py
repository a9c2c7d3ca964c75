"""A device: a calibration that can be loaded, saved and cut into chains."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
from qiskit.providers import BackendV2

from qrc_hw.devices import pessimism
from qrc_hw.devices.calibration import RZZ, Calibration, Coupler
from qrc_hw.devices.pessimism import Noise
from qrc_hw.devices.profile import profile_text
from qrc_hw.devices.sources import load_calibration
from qrc_hw.errors import InputError, check_integer, check_positive
from qrc_hw.model.dissipation import Dissipation
from qrc_hw.model.pulse import ControlLine
from qrc_hw.storage.documents import write_atomically

DEFAULT_DEVICE = "fake_kingston"


class Device(Calibration):
    """A quantum processor's qubits and couplers, with their errors. Get one from `Device.load`.

    Attributes:
        qubits: for each, T1, T2, and the errors and durations of its gates and its readout.
        couplers: for each pair of qubits that has a two-qubit gate, its error and duration.
        notes: what was wrong or missing in the calibration, and what was done about it.
    """

    @classmethod
    def load(cls, source: str | Path | BackendV2 = DEFAULT_DEVICE) -> Self:
        """Read a device from a snapshot's name, a backend, IBM's calibration CSV, or a profile.

        Raises:
            InputError: if there is no such snapshot or file, or the file is damaged.
        """
        return cls.of(load_calibration(source))

    @classmethod
    def of(cls, calibration: Calibration) -> Self:
        """The device that has these numbers."""
        values = {field.name: getattr(calibration, field.name) for field in fields(Calibration)}
        values["published"] = calibration.published and cls.of(calibration.published)
        return cls(**values)

    def realistic(self, scale: float = pessimism.REALISTIC_SCALE, seed: int = 0) -> Self:
        """This device as it is likely to behave on the day. That is a planning assumption.

        Gate errors, 1/T1 and 1/T2 are multiplied by `scale`. Each qubit's readout errors get a
        factor with a median of 1.4 and a 90th percentile of 3, which a rehearsal's mitigation has
        to measure for itself. Each qubit also gets a fixed phase of about 0.05 rad in every layer
        of rotations. Tiles are still chosen from the published numbers.

        Args:
            seed: of the readout's factors and the phases.

        Raises:
            InputError: unless the scale is positive, and the seed a whole number.
        """
        scale, seed = check_positive("scale", scale), check_integer("seed", seed, 0)
        return pessimism.realistic(self.as_published(), scale, seed)

    def as_published(self) -> Self:
        """The device that `realistic` started from; otherwise this one."""
        return self if self.published is None else self.of(self.published)

    @cached_property
    def in_mid_circuit(self) -> Self:
        """With each qubit's mid-circuit measurement, where it has one, in place of its readout."""
        published = self.published and self.as_published().in_mid_circuit
        qubits = tuple(qubit.in_mid_circuit() for qubit in self.qubits)
        return replace(self, qubits=qubits, published=published)

    @cached_property
    def with_fractional_gates(self) -> Self:
        """With the error of RZZ for each working coupler, where that is known.

        Raises:
            InputError: if the device has no such gate.
        """
        if RZZ in self.lacks:
            raise no_fractional_gates(self.name)
        couplers = tuple(
            replace(c, error=c.rzz_error) if c.usable and c.rzz_error is not None else c
            for c in self.couplers
        )
        published = self.published and self.as_published().with_fractional_gates
        return replace(self, couplers=couplers, published=published)

    @property
    def noise(self) -> Noise:
        """Which rehearsal it gives: "realistic" or "calibrated"."""
        return "calibrated" if self.published is None else "realistic"

    def dissipation(self, qubits: Sequence[int], j_mhz: float = ControlLine.j_mhz) -> Dissipation:
        """Qubit jumps with these qubits' own T1 and T2, for a model that would run on them.

        Args:
            qubits: the device's qubit for each site, site 1 first.
            j_mhz: the model's unit of energy as a frequency, J/2π.

        Raises:
            InputError: for a qubit that the device lacks, or that does not work.
        """
        if np.ndim(qubits) != 1:
            raise InputError(f"qubits must list one of the device's for each site, got {qubits!r}")
        for index in qubits:
            if not self.qubits[check_integer("a qubit", index, 0, len(self.qubits) - 1)].usable:
                raise InputError(f"qubit {index} of {self.name} does not work")
        t1, t2 = [self.qubits[q].t1_us for q in qubits], [self.qubits[q].t2_us for q in qubits]
        return ControlLine(j_mhz).dissipation(t1, t2)

    def save(self, path: str | Path) -> None:
        """Write a profile: versioned JSON with a line for each qubit and coupler."""
        write_atomically(Path(path), profile_text(self).encode())

    @cached_property
    def links(self) -> dict[tuple[int, int], Coupler]:
        """The usable couplers between usable qubits, under both orders of their qubits."""
        return {
            pair: c
            for c in self.couplers
            if c.usable and self.qubits[c.first].usable and self.qubits[c.second].usable
            for pair in ((c.first, c.second), (c.second, c.first))
        }

    def has_chain(self, qubits: Sequence[int]) -> bool:
        """Whether these qubits, in this order, are usable and joined by usable couplers."""
        return all(pair in self.links for pair in pairwise(qubits))

    def chain(self, qubits: Sequence[int]) -> Self:
        """These qubits alone, as a line numbered from 0."""
        couplers = []
        for index in range(len(qubits) - 1):
            a, b = qubits[index : index + 2]
            if (link := self.links.get((a, b))) is None:
                raise InputError(f"{self.name} has no usable coupler between qubits {a} and {b}")
            ends = (index, index + 1) if link.first == a else (index + 1, index)
            couplers.append(Coupler(*ends, link.error, link.ns))
        chosen = tuple(self.qubits[qubit] for qubit in qubits)
        return replace(self, qubits=chosen, couplers=tuple(couplers), notes=(), published=None)


def no_fractional_gates(name: str) -> InputError:
    return InputError(
        f"{name} has no fractional RZZ gate; do without fractional gates, or choose a device that "
        "has them, such as one of IBM's Heron processors"
    )
