"""What was read, as a JSON object and as a line of text."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def summarise(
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
    n_missing = int(missing.sum())
    return {
        "signals": len(lengths),
        "samples": int(lengths.sum()) - n_missing,
        "shortest": int(lengths.min()),
        "longest": int(lengths.max()),
        "channels": joined.shape[-1],
        "classes": None if labels is None else len(set(np.asarray(labels).tolist())),
        "time_step": time_step,
        "gaps": int(missing[0] + (missing[1:] & ~missing[:-1]).sum()),
        "missing_samples": n_missing,
        "left_out": list(left_out),
    } | ({"notes": list(notes)} if notes else {})


def in_words(source: str, summary: dict[str, Any]) -> str:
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
