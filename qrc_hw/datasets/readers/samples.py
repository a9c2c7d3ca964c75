"""Samples as they are read: codes for a missing one, such as -999, and padding."""

import re
from collections.abc import Callable

import numpy as np

from qrc_hw.datasets.choices import Choices
from qrc_hw.errors import InputError
from qrc_hw.learning.signals import present_steps

# Rows of one digit, the null of well logs, and the ends of 16-bit and 32-bit integers.
_USUAL_CODE = re.compile(
    r"-?9{2,}(\.9+)?|-9\.9+|-7{3,}|-8{3,}|-999\.25|-?3276[78]|65535|-?214748364[78]|4294967295"
)
_HUGE = 0.999e20  # the fill values of climate models, netCDF and instruments start here
_MOST_CODES = 3  # at each end of a channel's range
# Ends the refusal of a word among the samples.
IF_MISSING = '; if it marks a missing sample, give `Choices(missing="{}")`'


def checked_samples(
    values: np.ndarray, choices: Choices, place: Callable[..., str]
) -> tuple[np.ndarray, list[str]]:
    """The samples with NaN for the numbers that `choices.missing` lists, and notes that say so.

    Args:
        values: with the channels on the last axis.
        place: says where the sample with these indices stands in its file.

    Raises:
        InputError: for an infinite sample, and for one that may be a code for a missing one.
    """
    notes = [f"{word!r} marks a missing sample" for word in choices.missing_words]
    for code in choices.missing_numbers:
        with np.errstate(over="ignore"):  # the file may have kept it in single precision
            is_code = np.isclose(values, code, 1e-14, 0) | (values == float(np.float32(code)))
        values = np.where(is_code, np.nan, values)
        notes.append(f"{_spelled(code)} marks {is_code.sum():,} missing sample(s)")
    others = tuple(range(values.ndim - 1))
    ends = zip(np.fmin.reduce(values, others), np.fmax.reduce(values, others), strict=True)
    for channel, (low, high) in enumerate(ends):
        samples = values[..., channel]
        if np.isinf(code := low if np.isinf(low) else high):
            problem, otherwise = "the sample is infinite", ""
        elif not choices.trusts_numbers and (suspect := _suspect(samples, low, high)):
            code, count = suspect, (samples == suspect).sum()
            problem = f"{_spelled(code)} occurs {count:,} time(s), far from the other samples"
            otherwise = '; if it is a real value, give `Choices(missing="none")`'
        else:
            continue
        beside = ", beside what is given already" if choices.missing else ""
        raise InputError(
            f"{place(*np.argwhere(samples == code)[0], channel)}: {problem}. If it marks a missing "
            f'sample, give `Choices(missing="{_spelled(code)}")`{otherwise}{beside}'
        )
    return values, notes


def _suspect(samples: np.ndarray, low: float, high: float) -> float | None:
    """A value that may mark missing samples, since it lies apart from all the rest; or None.

    That is a usual code, or a negative whole number that recurs.
    """
    if not (_is_usual(low) or _is_usual(high) or (low < 0 and low.is_integer())):
        return None
    rest, codes = samples[~np.isnan(samples)], list[float]()
    for end in (np.min, np.max) * _MOST_CODES:
        if rest.size and _is_usual(code := float(end(rest))):
            rest, codes = rest[rest != code], [*codes, code]
    if not rest.size:
        return None
    low, high = float(rest.min()), float(rest.max())
    for code in codes if low < high else ():
        is_far = max(low - code, code - high) > (high - low) / 2 or code < 0 <= low
        if is_far and (abs(code) < _HUGE or max(-low, high) < 1e-6 * abs(code)):
            return code
    code, above = low, rest[rest > low]
    if code < 0 and code.is_integer() and len(rest) - 1 > len(above) > 0:
        low = float(above.min())
        is_far = low - code > (high - low) / (20 if low >= 0 else 1)
        if is_far and len(np.unique(above[:10_000])) > 20:  # a few levels may well lie far apart
            return code
    return None


def _is_usual(value: float) -> bool:
    return abs(value) >= _HUGE or _USUAL_CODE.fullmatch(_spelled(value)) is not None


def _spelled(value: float) -> str:
    """A number's shortest spelling, also where single precision made -99.99 into -99.98999786."""
    if abs(value) < 1e15 and value.is_integer():
        return f"{value:.0f}"
    with np.errstate(over="ignore"):
        single = np.float32(value)
    return str(single) if float(single) == value else f"{value:.15g}"


def unpadded(
    signals: np.ndarray | list[np.ndarray], place: Callable[[int], str]
) -> np.ndarray | list[np.ndarray]:
    """Bring signals into the form of `Dataset.signals`, without the NaN that pads their ends.

    They become one array if their lengths agree, with no channel axis for a single channel.

    Args:
        place: says where the signal of this index stands in its file.
    """
    if isinstance(signals, list) and len({signal.shape for signal in signals}) == 1:
        signals = np.array(signals)
    if isinstance(signals, np.ndarray) and np.isfinite(signals).all():
        return signals[..., 0] if signals.shape[2:] == (1,) else signals
    trimmed = []
    for index, signal in enumerate(signals):
        rows = signal.reshape(len(signal), -1)
        present = np.flatnonzero(present_steps(rows))
        if not present.size:
            raise InputError(f"{place(index)}: the signal has no samples")
        trimmed.append(
            rows[: present[-1] + 1, 0] if rows.shape[1] == 1 else rows[: present[-1] + 1]
        )
    return np.array(trimmed) if len({signal.shape for signal in trimmed}) == 1 else trimmed
