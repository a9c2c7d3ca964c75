"""What the studies that classify have in common."""

from collections.abc import Mapping
from typing import Any

from qrc_hw.tasks.classify import PreparedClassify

SIGNALS_PER_CLASS = 50
WINDOWS = 96


def fewer_windows(preset: str, n_windows: int = WINDOWS) -> dict[str, Any]:
    """The change that makes a preset quick enough to run many times, if it has windows."""
    return {} if preset in ("paper", "streaming") else {"protocol.n_windows": n_windows}


def baseline_accuracies(task: PreparedClassify) -> dict[str, float]:
    """Each classical baseline's mean accuracy."""
    return {name: each.score for name, each in task.baselines().items()}


def reference_lines(accuracies: Mapping[str, float]) -> list[str]:
    """The line that sets these accuracies beside a study's; none if there are none."""
    listed = ", ".join(f"{name} {accuracy:.3f}" for name, accuracy in accuracies.items())
    return [f"accuracy beside it: {listed}"] if accuracies else []
