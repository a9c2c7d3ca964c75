"""What the generators and the readers return: a `Dataset` of signals, or one `Series`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from qrc_hw.datasets.calendar import Calendar
from qrc_hw.errors import InputError
from qrc_hw.learning.signals import present_steps
from qrc_hw.storage.tables.cells import find_heading


@dataclass(frozen=True, eq=False)
class Dataset:
    """A set of signals, and what is known about each.

    Attributes:
        signals: (n_signals, n_steps[, n_channels]), or a list if their lengths differ. NaN marks
            a gap.
        labels: a class or a number for each signal, or None for a file without any.
        source: what was generated or read, in words.
        lyapunov: for built-in attractors, the largest exponent apart from the drive's zeros.
        forcing: for built-in attractors, the swept amplitude: A₂ or ε.
        names: the file or heading that each signal came from.
        time_step: the time between samples, in words; None if there were no times.
        left_out: the parts of the file that were not used, in words.
        groups: whose signal each is, such as a subject or a star. A split keeps a group whole.
        channels: the heading of each channel; None if they have none.
        notes: what was decided in reading it, in words.
    """

    signals: np.ndarray | list[np.ndarray]
    labels: np.ndarray | None
    source: str = ""
    lyapunov: np.ndarray | None = None
    forcing: np.ndarray | None = None
    names: list[str] | None = None
    time_step: str | None = None
    left_out: Sequence[str] = ()
    groups: np.ndarray | None = None
    channels: Sequence[str] | None = None
    notes: Sequence[str] = ()

    def summary(self) -> dict[str, Any]:
        """How many signals, samples, channels, classes and gaps; `left_out`, and any `notes`."""
        return _summarise(self.signals, self.labels, self.time_step, self.left_out, self.notes)

    def signal_names(self) -> list[str]:
        """Each signal's name, or else its number, counted from 1."""
        return self.names or [str(number) for number in range(1, len(self.signals) + 1)]

    def required_labels(self) -> np.ndarray:
        """The labels. Raises InputError if there are none."""
        if self.labels is None:
            raise InputError(
                f"no labels were found ({self.source}). Name them with `Choices.label_column`, "
                "save them as y in an .npz, or give each class a sub-folder"
            )
        return np.asarray(self.labels)


@dataclass(frozen=True, eq=False)
class Series:
    """One series of evenly spaced samples.

    Attributes:
        values: (n_steps, n_channels). A gap is a row of NaN; nothing is ever filled in.
        name: what it is called in results and messages.
        source: what was read or generated, in words.
        cadence: the time between samples, in the file's own unit; in days for dates.
        drive: for an input–output task, the input that `values` is to be predicted from,
            (n_steps,) or (n_steps, n_inputs).
        time_step: the cadence in words; None if there were no times.
        left_out: the parts of the file that were not used, in words.
        channels: the heading of each channel; None if they have none.
        notes: what was decided in reading it, in words.
        calendar: the time of each step; None if there were no times.
        lyapunov: the largest Lyapunov exponent, per unit of the `cadence`, if it is known.
        target: the number of the channel to forecast, from 0; None for all of them.
        tail: the rows after the last whole one. They may hold inputs that are known for the future.
    """

    values: np.ndarray
    name: str = "series"
    source: str = ""
    cadence: float = 1.0
    drive: np.ndarray | None = None
    time_step: str | None = None
    left_out: Sequence[str] = ()
    channels: Sequence[str] | None = None
    notes: Sequence[str] = ()
    calendar: Calendar | None = None
    lyapunov: float | None = None
    target: int | None = None
    tail: np.ndarray | None = None

    @property
    def inputs(self) -> np.ndarray:
        """What a forecast sees, (n_steps, n_inputs): its drive, or else its values."""
        return self.values if self.drive is None else np.reshape(self.drive, (len(self.drive), -1))

    @property
    def channel_names(self) -> list[str]:
        """Each channel's heading, or else its number, counted from 1."""
        return list(self.channels or map(str, range(1, self.values.shape[1] + 1)))

    def find_channel(self, wanted: str | int) -> int:
        """The index of a channel, counted from 0.

        Args:
            wanted: its heading, or its number counted from 1.

        Raises:
            InputError: unless there is exactly one.
        """
        names = self.channel_names
        if (found := find_heading(names, str(wanted))) is None:
            listed = ", ".join(map(repr, names))
            raise InputError(f"{self.name} has no single channel {wanted!r}; it has {listed}")
        return found

    def with_channels(self, indices: list[int]) -> "Series":
        """The series of some of its channels alone.

        Args:
            indices: the channels, counted from 0, in their new order.
        """
        return replace(
            self,
            values=self.values[:, indices],
            channels=self.channels and [self.channels[index] for index in indices],
            target=indices.index(self.target) if self.target in indices else None,
            tail=None if self.tail is None else self.tail[:, indices],
        )

    def times(self, steps: np.ndarray) -> pd.Index:
        """The time of each of these steps or, if the series has no times, the steps themselves.

        Args:
            steps: counted from 0; they may lie past the end.
        """
        if self.calendar is None:
            return pd.Index(steps, name="step")
        return self.calendar.times(steps).rename("time")

    @property
    def present(self) -> np.ndarray:
        """For each step, whether it has a sample."""
        return present_steps(self.values)

    @property
    def symbols(self) -> np.ndarray | None:
        """The few whole numbers that a driven series takes as its values; None for any other."""
        if self.drive is None:
            return None
        values = np.unique(self.values[self.present])
        return values if len(values) <= 16 and not (values % 1).any() else None

    def one_channel(self) -> np.ndarray:
        """The samples, (n_steps,). Raises InputError if there are several channels."""
        if self.values.shape[1] != 1:
            raise InputError(
                f"{self.name} has {self.values.shape[1]} channels; choose one, as with "
                '`Choices(columns="1")`'
            )
        return self.values[:, 0]

    def summary(self) -> dict[str, Any]:
        """How many samples, channels and gaps it has, its time step, `left_out` and any `notes`."""
        return _summarise(self.values[None], None, self.time_step, self.left_out, self.notes)


def _summarise(
    signals: np.ndarray | Sequence[np.ndarray],
    labels: np.ndarray | None,
    time_step: str | None,
    left_out: Sequence[str],
    notes: Sequence[str],
) -> dict[str, Any]:
    """What was read, as a JSON object.

    Lengths count the gaps too. A gap is a run of missing samples. "notes" is left out if there are
    none.
    """
    if isinstance(signals, np.ndarray):
        lengths, joined = np.full(len(signals), signals.shape[1]), np.atleast_3d(signals)
        missing = np.isnan(joined).any(axis=2).ravel()
    else:
        lengths, joined = np.array([len(signal) for signal in signals]), np.concatenate(signals)
        joined = joined.reshape(len(joined), -1)
        missing = np.isnan(joined).any(axis=1)
    n_missing, follows_missing = int(missing.sum()), np.r_[False, missing[:-1]]
    return {
        "signals": len(lengths),
        "samples": int(lengths.sum()) - n_missing,
        "shortest": int(lengths.min()),
        "longest": int(lengths.max()),
        "channels": joined.shape[-1],
        "classes": None if labels is None else len(set(np.asarray(labels).tolist())),
        "time_step": time_step,
        "gaps": int(np.count_nonzero(missing & ~follows_missing)),
        "missing_samples": n_missing,
        "left_out": list(left_out),
    } | ({"notes": list(notes)} if notes else {})


def summary_line(source: str, summary: dict[str, Any]) -> str:
    """A summary as one line of text, which begins with where the signals came from."""
    length = f"{summary['shortest']:,}"
    if summary["longest"] > summary["shortest"]:
        length += f" to {summary['longest']:,}"
    facts = [f"{summary['signals']:,} signal(s) of {length} samples"]
    if summary["signals"] == 1:
        facts = [f"1 signal of {summary['samples']:,} samples"]
    facts.append(f"{summary['channels']} channel(s)")
    if summary["classes"] is not None:
        are_classes = summary["classes"] <= max(3, summary["signals"] // 2)
        facts.append(f"{summary['classes']:,} {'class(es)' if are_classes else 'different labels'}")
    facts.append(f"time step {summary['time_step']}" if summary["time_step"] else "no times")
    if summary["gaps"]:
        facts.append(f"{summary['gaps']:,} gap(s) of {summary['missing_samples']:,} samples in all")
    else:
        facts.append("no gaps")
    left_out = "; ".join(summary["left_out"]) or "nothing"
    line = "; ".join([source, ", ".join(facts), *summary.get("notes", ()), f"left out: {left_out}"])
    return "".join(character if character.isprintable() else "?" for character in line)
