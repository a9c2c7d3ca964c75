"""The lines that say what a device would run."""

from collections.abc import Callable
from typing import Any

from qrc_hw.devices.cost import JOB_SECONDS
from qrc_hw.devices.noise import LOST_CONTRAST


def print_cost(cost: dict[str, Any], say: Callable[[str], None] = print) -> None:
    """Says nothing for an engine that runs no circuits."""
    if not cost:
        return
    shots = f"{cost['shots']:,} shots each" if cost["shots"] else "no sampling"
    bases = f" in {cost['bases']} bases" if cost["bases"] > 1 else ""
    say(
        f"{cost['circuits']:,} circuits{bases}, {cost['compiler']}: up to "
        f"{cost['two_qubit_gates']:,} two-qubit gates per chain, {shots}"
    )
    if "device" in cost:
        line = f"{cost['device']}: {cost['tiles']} tile(s) on {cost['qubits']} qubits"
        if "jobs" in cost:
            line += f"; about {cost['qpu_seconds']:,.0f} s of QPU time in {cost['jobs']:,} job(s)"
        if is_corrected := cost.get("estimated_from", "formula") != "formula":
            line += f", as corrected by the {cost['estimated_from']}"
        say(line)
        if cost["noise"]:
            say(f"Noise: {cost['noise']}. Not rehearsed: {', '.join(cost['not_rehearsed'])}.")
        if "no_rehearsal" in cost:
            say(
                "This model cannot be rehearsed, so no simulation says what to expect: "
                f"{cost['no_rehearsal']}"
            )
        if (longest := cost.get("longest_job_seconds", 0)) > JOB_SECONDS and not is_corrected:
            say(
                f"With so many shots, a job of one reading takes {longest:,.0f} s, all of which is "
                "lost if it fails. Fewer shots give jobs of a minute."
            )
        if cost["contrast"] < LOST_CONTRAST:
            say(
                "Under this noise the circuits are too deep for any signal to survive: "
                f"{cost['contrast']:.1%} of the contrast is left. Use fewer steps, fewer sites or "
                "compressed circuits."
            )
