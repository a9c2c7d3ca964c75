"""What a run folder records of the run and of each job, and what counts against the budget."""

from dataclasses import field, replace
from typing import Annotated

from pydantic import Field

from qrc_hw.circuits.trotter import Trotter
from qrc_hw.devices.cost import MAX_JOB_SECONDS
from qrc_hw.execution.ibm.settings import RunSettings
from qrc_hw.settings.base import Settings
from qrc_hw.settings.types import (
    NOT_STORED,
    Count,
    Digest,
    Finite,
    Flag,
    Natural,
    NonNegative,
    Whole,
)

UNFINISHED = ("RUNNING", "QUEUED", "INITIALIZING")
LIVE = ("DONE", *UNFINISHED)  # IBM's states that can still give a result, best first
ENDED = ("DONE", "ERROR", "CANCELLED")


class Header(Settings):
    """The contents of run.json, which is written once, when the run begins.

    Attributes:
        id: tags the run's jobs at IBM.
        instance: the account's instance that the run began on.
        calibration_id: the backend's, or None for IBM's own calibration.
        knows_calibration_id: if False, the run may have begun with any `calibration_id`.
        tags_every_job: if False, some jobs may lack the run's tag, and only their names find them.
        fuses_steps: if False, the run's Trotter circuits stay unfused, whatever is asked for.
    """

    id: Annotated[Digest, Field(min_length=1)]
    instance: str | None
    calibration_id: str | None
    settings: RunSettings
    knows_calibration_id: Flag = True
    tags_every_job: Flag = True
    fuses_steps: Flag = True

    def continued(self, asked: RunSettings) -> RunSettings:
        """The settings that this run goes on with, when it is asked for these."""
        if self.fuses_steps or not isinstance(asked.circuits, Trotter):
            return asked
        return replace(asked, circuits=replace(asked.circuits, fused=False))


class Attempt(Settings, frozen=False):
    """One job at IBM, as it was when last asked about.

    Attributes:
        state: in IBM's words.
        sent_at: Unix time; 0 if this folder did not see it being sent.
        reason: why it failed.
        billed_seconds, billed_units: its final bill, in QPU seconds and in resource units. Each is
            None until IBM has stated it.
    """

    state: str = "QUEUED"
    sent_at: Finite = 0.0
    reason: str = ""
    billed_seconds: NonNegative | None = None
    billed_units: NonNegative | None = None

    @property
    def is_billed(self) -> bool:
        """Whether IBM has stated its final bill."""
        return self.billed_seconds is not None or self.billed_units is not None

    @property
    def ran_out_of_time(self) -> bool:
        """Whether IBM stopped it at its allowance."""
        return "maximum execution time" in self.reason or "Error code 1305" in self.reason


class JobRecord(Settings, frozen=False):
    """One job of ours. A job of which only the name is known has the defaults.

    Attributes:
        name: the name of its files.
        qpu_seconds: its estimated QPU time.
        formula_seconds: the estimate before any correction, which its bill is compared with.
        allowance: the seconds after which IBM stops it, and so the most that it can bill.
        generation: higher for each submission, so that a retry outranks the job that it replaces.
        attempts: by IBM's id. There are several if IBM holds the job more than once.
        sending_since: Unix time; set until IBM's answer has been saved.
        calibration, start_calibration: names in calibration/, from when it was planned and from
            when it started to run.
        collected_from: IBM's id of the attempt that gave its bits.
        problem: why IBM could not be asked about it, or its result could not be read.
        has_readout_check: whether it measures its own readout errors. If not, it also runs each
            circuit's shots as one set, and is mitigated with the published errors.
    """

    name: Annotated[str, NOT_STORED] = ""
    tiles: list[list[Natural]] = field(default_factory=list)
    n_channels: Count = 1
    qpu_seconds: NonNegative = 0.0
    allowance: Count = MAX_JOB_SECONDS
    generation: Whole = 0
    attempts: dict[str, Attempt] = field(default_factory=dict)
    sending_since: Finite | None = None
    instance: str | None = None
    calibration: Digest = ""
    start_calibration: Digest = ""
    versions: dict[str, str] = field(default_factory=dict)
    collected_from: str = ""
    problem: str = ""
    has_readout_check: Flag = True
    formula_seconds: NonNegative = 0.0

    @property
    def best(self) -> str | None:
        """The id of the live attempt that is furthest along, and of equals the first."""
        live = [job_id for job_id, attempt in self.attempts.items() if attempt.state in LIVE]
        return min(live, key=lambda job_id: LIVE.index(self.attempts[job_id].state), default=None)

    @property
    def job_id(self) -> str | None:
        """The id under which a user would look it up at IBM."""
        return self.collected_from or self.best or next(reversed(self.attempts), None)

    @property
    def committed_seconds(self) -> float:
        """What IBM has billed for it, plus the most that IBM may still bill."""
        total = 0.0
        for attempt in self.attempts.values():
            if attempt.billed_seconds is not None:
                total += attempt.billed_seconds
            elif attempt.billed_units != 0:  # IBM has no fixed rate from units to seconds
                total += self.allowance
        return total
