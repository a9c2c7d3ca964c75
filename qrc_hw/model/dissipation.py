"""Dephasing, loss and gain, their T1 and T2, and the bit flips that they cause."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import SkipValidation, model_validator
from pydantic_core import ArgsKwargs
from qiskit.quantum_info import SparsePauliOp

from qrc_hw.errors import InputError, check_integer
from qrc_hw.model.paulis import as_complex, as_entry, complex_terms, n_qubits_of
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import Listed, NonNegative

PerSite = float | Sequence[float]  # one number for all sites, or one for each
Rate = NonNegative | Listed[NonNegative]
Jumps = Literal["fermionic", "qubit"]
_RATES = ("dephasing", "damping", "nbar")
_MOST_OPERATORS = 1000


class Flips(NamedTuple):
    """Independent flips of single bits, from loss and gain that can wait until the readout.

    Attributes:
        up, down: the chances of 0→1 and of 1→0 at each reading. They are equal on all sites.
    """

    up: np.ndarray
    down: np.ndarray

    def on_occupations(self, occupations: np.ndarray) -> np.ndarray:
        """The occupations (…, n_readings, n_sites) after the flips."""
        return self.up[:, None] + (1 - self.up - self.down)[:, None] * occupations

    def on_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        """The outcome probabilities (…, n_readings, 2^n_sites) after the flips."""
        n_sites = probabilities.shape[-1].bit_length() - 1
        return flip_bits(probabilities, [self.up] * n_sites, [self.down] * n_sites)


def flip_bits(
    probabilities: np.ndarray, up: Sequence[np.ndarray], down: Sequence[np.ndarray]
) -> np.ndarray:
    """Outcome probabilities (…, 2^n) once qubit q has flipped 0→1 with up[q] and 1→0 with down[q].

    Each chance is an array that broadcasts against the leading axes.
    """
    flipped = probabilities.copy()
    for qubit, (rises, falls) in enumerate(zip(up, down, strict=True)):
        view = flipped.reshape(*flipped.shape[:-1], -1, 2, 2**qubit)
        flow = falls[..., None, None] * view[..., 1, :] - rises[..., None, None] * view[..., 0, :]
        view[..., 0, :] += flow
        view[..., 1, :] -= flow
    return flipped


class SiteRates(NamedTuple):
    """The rate of each kind of jump, on every site."""

    dephasing: np.ndarray
    loss: np.ndarray
    gain: np.ndarray

    @property
    def decoherence(self) -> np.ndarray:
        """Each site's rate of decoherence, 1/T2."""
        return (self.dephasing + self.loss + self.gain) / 2


class Dissipation(Settings):
    """The jump operators √dephasing·n_j, √damping·a_j and √(damping·nbar)·a_j† on every site.

    With `jumps="fermionic"`, a_j is the fermion c_j, with its Jordan–Wigner string. With
    `jumps="qubit"` it is σ⁻_j, a qubit's own T1 decay. These are different models.

    Each number may be a list with one for each site, site 1 first. `t1`, `t2` and
    `excited_population` are then tuples.

    Args:
        dephasing: the rate of dephasing, in units of J. The default is the paper's.
        damping: the rate of loss, in units of J. The default is the paper's.
        nbar: the rate of gain over that of loss.
        jumps: "fermionic" or "qubit".
        operators: further jump operators, each a `SparsePauliOp` that includes the square root of
            its rate. With any, `dephasing` and `damping` are 0 unless they are given.

    Raises:
        InputError: for a negative rate, lists of unequal length, an unknown kind of jump, or
            operators of different sizes.
    """

    dephasing: Rate = 0.05
    damping: Rate = 0.02
    nbar: Rate = 0.1
    jumps: Jumps = "fermionic"
    operators: SkipValidation[Sequence[Any]] = ()

    @model_validator(mode="before")
    @classmethod
    def _only_the_rates_given(cls, call: Any) -> Any:
        if not (isinstance(call, ArgsKwargs) and call.kwargs):
            return call
        operators = call.kwargs.get("operators", ())
        if isinstance(operators, list | tuple) and not operators:
            return call
        left_out = ("dephasing", "damping")[len(call.args) :]
        return ArgsKwargs(call.args, dict.fromkeys(left_out, 0.0) | call.kwargs)

    def __post_init__(self) -> None:
        _common_length({name: getattr(self, name) for name in _RATES})
        given = self.operators if isinstance(self.operators, list | tuple) else [self.operators]
        check_integer("the number of jump operators", len(given), 0, _MOST_OPERATORS)
        listed = tuple(_listed(each, f"jump operator {i}") for i, each in enumerate(given, 1))
        if len(sizes := sorted({n_qubits_of(dict(terms)) for terms in listed})) > 1:
            raise InputError(f"the jump operators act on {sizes[0]} and on {sizes[-1]} qubits")
        object.__setattr__(self, "operators", listed)

    @property
    def own_jumps(self) -> list[SparsePauliOp]:
        """The `operators` as Qiskit holds them."""
        return [
            SparsePauliOp.from_list([(label, complex(weight)) for label, weight in terms])
            for terms in self.operators
        ]

    @classmethod
    def from_times(
        cls, t1: PerSite, t2: PerSite, excited_population: PerSite = 0.0, jumps: Jumps = "qubit"
    ) -> Self:
        """The rates that give these T1 and T2. Each number may be a list, with one for each site.

        Args:
            t1: the relaxation time, in units of 1/J. It may be infinite.
            t2: the coherence time, in units of 1/J. It may be infinite.
            excited_population: the occupation of a site in its own steady state.
            jumps: "qubit" or "fermionic".

        Raises:
            InputError: unless 0 < t2 ≤ 2·t1 and 0 ≤ excited_population < 1 on every site.
        """
        given: dict[str, Any] = {"t1": t1, "t2": t2, "excited_population": excited_population}
        length = _common_length(given)
        columns = [each if _is_listed(each) else [each] * (length or 1) for each in given.values()]
        rates = [_rates_from_times(*site) for site in zip(*columns, strict=True)]
        dephasing, damping, nbar = rates[0] if length is None else zip(*rates, strict=True)
        return cls(dephasing, damping, nbar, jumps)

    @property
    def t1(self) -> Any:
        """The relaxation time T1, with 1/T1 = damping·(1 + nbar)."""
        return self._each(lambda _, damping, nbar: _lifetime(damping * (1 + nbar)))

    @property
    def t2(self) -> Any:
        """The coherence time T2, with 1/T2 = dephasing/2 + 1/(2·T1)."""
        return self._each(
            lambda dephasing, damping, nbar: _lifetime((dephasing + damping * (1 + nbar)) / 2)
        )

    @property
    def excited_population(self) -> Any:
        """The occupation of a site in its own steady state."""
        return self._each(lambda _, __, nbar: nbar / (1 + nbar))

    @property
    def n_sites(self) -> int | None:
        """The number of sites that rates are listed for; None if they fit any number."""
        return _common_length({name: getattr(self, name) for name in _RATES})

    def on_site(self, qubit: int) -> Self:
        """One site's rates, as single numbers.

        Args:
            qubit: the site's qubit, counted from 0.
        """
        listed = {name: rate for name in _RATES if isinstance(rate := getattr(self, name), tuple)}
        changes: dict[str, Any] = {name: rates[qubit] for name, rates in listed.items()}
        return replace(self, **changes)

    def on_sites(self, n_sites: int) -> SiteRates:
        """The rates of dephasing, loss and gain, each as an array over the sites.

        Args:
            n_sites: how many sites there are.
        """
        dephasing, loss, nbar = (np.full(n_sites, getattr(self, name)) for name in _RATES)
        return SiteRates(dephasing, loss, loss * nbar)

    def bit_flips(self, times: np.ndarray) -> Flips:
        """The chances of 0→1 and of 1→0 that one site's loss and gain add up to by these times.

        Args:
            times: since the start, in units of 1/J.
        """
        redrawn = -np.expm1(-times / self.t1)
        return Flips(redrawn * self.excited_population, redrawn * (1 - self.excited_population))

    def _each(self, formula: Callable[[float, float, float], float]) -> Any:
        rates = [np.full(self.n_sites or 1, getattr(self, name)).tolist() for name in _RATES]
        values = tuple(map(formula, *rates))
        return values if self.n_sites else values[0]


def _listed(operator: object, name: str) -> tuple[tuple[str, float | str], ...]:
    """An operator's labels with their coefficients, as a file holds them."""
    if isinstance(operator, list | tuple):
        pairs = [pair if isinstance(pair, list | tuple) else [pair] for pair in operator]
        operator = [(*pair[:1], *(as_complex(x, name) for x in pair[1:])) for pair in pairs]
    terms = complex_terms(operator, name)
    return tuple((label, as_entry(weight)) for label, weight in sorted(terms.items()))


def _lifetime(rate: float) -> float:
    return 1 / rate if rate else math.inf


def _is_listed(value: object) -> bool:
    return isinstance(value, list | tuple) or np.ndim(value) > 0  # type: ignore[arg-type]


def _common_length(values: dict[str, Any]) -> int | None:
    lengths = {name: len(value) for name, value in values.items() if _is_listed(value)}
    if len(set(lengths.values())) > 1 or 0 in lengths.values():
        found = " and ".join(f"{name} has {length}" for name, length in lengths.items())
        raise InputError(f"a list must have one value for each site, but {found}")
    return next(iter(lengths.values()), None)


def _rates_from_times(t1: Any, t2: Any, excited: Any) -> tuple[Any, Any, Any]:
    for name, value in {"t1": t1, "t2": t2, "excited_population": excited}.items():
        if not isinstance(value, Real):
            raise InputError(f"{name} must be a number, or one for each site; got {value!r}")
    t1, t2, excited = float(t1), float(t2), float(excited)
    if not (t1 > 0 and t2 > 0):
        raise InputError(f"t1 and t2 must be positive, got {t1!r} and {t2!r}")
    if t2 > 2 * t1 * (1 + 1e-12):
        raise InputError(f"t2 cannot exceed 2·t1, got t1={t1!r} and t2={t2!r}")
    if not 0 <= excited < 1:
        raise InputError(f"excited_population must be in [0, 1), got {excited!r}")
    return max(0.0, 2 / t2 - 1 / t1), (1 - excited) / t1, excited / (1 - excited)
