"""The keys and types of every stored document.

Each key is required unless version 1 lacks it, so that a lost one cannot pass for its default.
Ranges are checked by the classes that the documents are read into.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

NonNegative = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=1)]
Tiles = list[list[Annotated[int, Field(ge=0)]]]
Lifetime = Annotated[float, Field(gt=0, allow_inf_nan=True)] | None
FileStem = Annotated[str, Field(pattern="^[0-9a-f]*$")]
Mitigation = Literal["auto", "readout", "postselect", "none"]


class Schema(BaseModel):
    """No value is converted from another type, no number is NaN, and no key is unknown."""

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Part(Schema):
    """The settings of one class. Those not listed are checked by it, and may take its defaults."""

    model_config = ConfigDict(extra="allow")


class StoredQubitV1(Schema):
    index: int
    t1_us: Lifetime
    t2_us: Lifetime
    sx_error: float
    sx_ns: float
    read_up: float
    read_down: float
    read_ns: float
    usable: bool


class StoredQubitV2(StoredQubitV1):
    stray_phase: float
    mid_read_error: float | None
    mid_read_ns: float | None
    reset_ns: float | None


class StoredQubit(StoredQubitV2):
    read_reset_ns: float | None


class StoredCouplerV1(Schema):
    first: int
    second: int
    error: float
    ns: float


class StoredCoupler(StoredCouplerV1):
    rzz_error: float | None


class StoredProfileCommon(Schema):
    name: str
    gate: str
    rep_delay_us: float
    calibrated: str
    notes: list[str]
    drift: float


class StoredProfileV1(StoredProfileCommon):
    qubits: list[StoredQubitV1]
    couplers: list[StoredCouplerV1]


class StoredProfileV2(StoredProfileCommon):
    qubits: list[StoredQubitV2]
    couplers: list[StoredCouplerV1]
    published: dict[str, Any] | None  # a profile itself


class StoredProfile(StoredProfileCommon):
    qubits: list[StoredQubit]
    couplers: list[StoredCoupler]
    published: dict[str, Any] | None
    lacks: list[str]


class StoredDissipation(Part):
    dephasing: float | list[float]
    damping: float | list[float]
    nbar: float | list[float]
    jumps: str


class StoredScramble(Part):
    kind: str
    seed: int


class StoredReservoirV1(Part):
    potential: list[float]
    kappa: float
    hold: float
    n_nodes: int
    initial_state: str
    dissipation: StoredDissipation | None
    input_sites: list[int | list[int]] | Literal["spread"] | None
    interaction: float = 0.0
    scramble: StoredScramble | None = None

    @model_validator(mode="after")
    def _require_both_or_neither(self) -> Self:
        """Version 1 may describe a free chain by leaving out both of these keys."""
        missing = {"interaction", "scramble"} - self.model_fields_set
        if len(missing) == 1:
            raise ValueError(f"the entry {missing.pop()!r} is missing")
        return self


class StoredHopping(Schema):
    kind: Literal["hopping"]
    bonds: list[list[float]]


class StoredPaulis(Schema):
    kind: Literal["paulis"]
    h0: list[list[str | float]]
    drives: list[list[list[str | float]]]


class StoredReservoir(StoredReservoirV1):
    reset_sites: list[int] | None
    couplings: Annotated[StoredHopping | StoredPaulis, Field(discriminator="kind")] | None


class StoredTrotter(Part):
    kind: Literal["trotter"]
    order: Annotated[int, Field(strict=False)]  # version 1 may have 2.0
    dt: float | None
    fused: bool = False  # version 1 lacks it, and its circuits were not


class StoredCompressed(Part):
    kind: Literal["compressed"]
    realisations: int


class StoredWindows(Part):
    kind: Literal["windows"]
    lengths: list[int]
    n_windows: int
    n_segments: int
    dodges_periods: bool = False  # version 1 lacks it, and its windows did not


class StoredScales(Schema):
    kind: Literal["scales"]
    lengths: list[int]
    n_windows: int
    strides: list[int]
    views: list[str]
    picks: list[str] | None = None  # before version 3 there were none


class StoredContinuous(Part):
    kind: Literal["continuous"]
    washout: int
    horizon: int


StoredCircuits = Annotated[StoredTrotter | StoredCompressed, Field(discriminator="kind")]
StoredProtocolV1 = Annotated[StoredWindows | StoredContinuous, Field(discriminator="kind")]
StoredClasses = list[str] | list[int] | list[float] | list[bool]


class StoredExactEngine(Part):
    name: Literal["exact"]


class StoredSimulator(Part):
    name: Literal["aer", "emulator"]
    circuits: StoredCircuits | None
    shots: int | None
    seed: int | None
    device: dict[str, Any] | None  # a profile, with a version of its own
    mitigation: Mitigation
    tiles: Count | Tiles | None


class StoredControlLine(Part):
    j_mhz: float
    sample_rate_mhz: float | None
    bandwidth_mhz: float | None


class StoredDynamicsEngine(Part):
    name: Literal["dynamics"]
    line: StoredControlLine
    shots: int | None
    seed: int | None


class StoredModelCommon(Schema):
    n_channels: Count
    input_range: list[list[float]] | None
    offsets: list[float]
    weights: list[list[float]]
    engine: Annotated[
        StoredExactEngine | StoredSimulator | StoredDynamicsEngine, Field(discriminator="name")
    ]


class StoredModelV1(StoredModelCommon):
    reservoir: StoredReservoirV1
    protocol: StoredProtocolV1
    classes: StoredClasses


class StoredModelSince2(StoredModelCommon):
    reservoir: StoredReservoir
    protocol: Annotated[
        StoredWindows | StoredScales | StoredContinuous, Field(discriminator="kind")
    ]
    classes: StoredClasses | None
    observables: str | list[dict[str, float]]


class StoredModelV2(StoredModelSince2):
    draws_anew: bool  # it chose between two ways to draw shots, and is not read


class StoredRecording(Schema):
    channels: list[str] | None
    time_step: str | None


class StoredReadout(Schema):
    offsets: list[float]
    weights: list[list[float]]


class StoredDeviceRun(Schema):
    backend: str
    twirling: bool
    dynamical_decoupling: bool
    fractional_gates: bool
    rehearsed: StoredReadout | None


class StoredModel(StoredModelSince2):
    recording: StoredRecording
    mean_signal: list[list[float]] | None = None
    device_run: StoredDeviceRun | None


class StoredRunSettingsV1(Part):
    backend: str
    reservoir: StoredReservoirV1
    circuits: StoredCircuits
    shots: int
    twirling: bool
    dynamical_decoupling: bool
    fractional_gates: bool


class StoredRunSettings(StoredRunSettingsV1):
    reservoir: StoredReservoir


class StoredRunV1(Schema):
    id: Annotated[FileStem, Field(min_length=1)]
    settings: StoredRunSettingsV1


class StoredRunV2(StoredRunV1):
    settings: StoredRunSettings
    instance: str | None


class StoredRun(StoredRunV2):
    calibration_id: str | None


class StoredExperimentV1(Schema):
    protocol: StoredProtocolV1
    input_scaling: str | list[float] | None
    source: str
    seed: Annotated[int, Field(ge=0)]
    readout: Literal["cv", "paper"]
    mitigation: Mitigation


class StoredExperimentV3(Schema):
    settings: dict[str, Any]  # checked against the fields of Experiment
    settings_digest: FileStem
    source: str
    input_digest: FileStem


class StoredSignals(Schema):
    """What a set of signals has beside its arrays."""

    names: list[str]
    has_labels: bool
    recording: StoredRecording


class StoredExperiment(StoredExperimentV3):
    signals: StoredSignals | None  # None for series


class StoredRecord(Schema):
    """What a result adds to its experiment file."""

    settings: FileStem  # their digest, which shows whether the file has been edited
    results: list[str]
    digests: dict[str, FileStem]
    versions: dict[str, str]


class StoredScores(Schema):
    scores: dict[str, float]


class StoredJobCommon(Schema):
    tiles: Tiles
    n_channels: Count
    qpu_seconds: NonNegative
    sending_since: float | None
    instance: str | None
    calibration: FileStem
    versions: dict[str, str]
    collected_from: str


class StoredJobV1(StoredJobCommon):
    attempts: dict[str, str]
    reason: str
    replaced: bool


class StoredAttempt(Schema):
    state: str
    sent_at: float
    reason: str
    billed_seconds: NonNegative | None
    billed_units: NonNegative | None


class StoredJobV2(StoredJobCommon):
    attempts: dict[str, StoredAttempt]
    allowance: Count
    generation: int
    start_calibration: FileStem
    problem: str
    from_version_1: bool


class StoredJob(StoredJobV2):
    formula_seconds: NonNegative
