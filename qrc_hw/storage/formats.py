"""Every stored format, and the migrations from each older version.

A document is converted here when it is opened, so nothing else knows of older versions. A migration
writes out what the older version did, and never refers to a default, since those change.
"""

import json
import math
from pathlib import Path

import numpy as np

from qrc_hw.settings.base import SettingsTable
from qrc_hw.storage.arrays import checked_array, read_arrays
from qrc_hw.storage.documents import Format, digest, read_json

# Device profiles


def _profile_from_1(profile: SettingsTable, path: Path) -> SettingsTable:
    added = {"stray_phase": 0.0, "mid_read_error": None, "mid_read_ns": None, "reset_ns": None}
    return profile | {"qubits": [qubit | added for qubit in profile["qubits"]], "published": None}


def _profile_from_2(profile: SettingsTable, path: Path) -> SettingsTable:
    return profile | {
        "qubits": [qubit | {"read_reset_ns": None} for qubit in profile["qubits"]],
        "couplers": [coupler | {"rzz_error": None} for coupler in profile["couplers"]],
        "lacks": [],
    }


PROFILE = Format("qrc-hw device profile", 3, {1: _profile_from_1, 2: _profile_from_2})


# The settings that several formats hold


def _reservoir_from_1(reservoir: SettingsTable) -> SettingsTable:
    """A free chain could leave out both its interaction and its scramble."""
    is_free = reservoir.keys().isdisjoint(["interaction", "scramble"])
    free = {"interaction": 0.0, "scramble": None} if is_free else {}
    return reservoir | free | {"reset_sites": None, "couplings": None}


def _circuits_from_1(circuits: SettingsTable | None) -> SettingsTable | None:
    if circuits is None or circuits["kind"] != "trotter":
        return circuits
    return circuits | {"fused": False, "steps": 1}


def _protocol_from_1(protocol: SettingsTable) -> SettingsTable:
    is_windows = protocol["kind"] == "windows"
    return protocol | {"stride": 1, "dodges_periods": False} if is_windows else protocol


def _reservoir_from_2(reservoir: SettingsTable) -> SettingsTable:
    """A field drove it. With one, "auto" begins every circuit at the start of its signal."""
    rates = reservoir["dissipation"]
    added: SettingsTable = {"encoding": "field", "ancillas": None, "feedback": [], "rewind": "auto"}
    return reservoir | added | {"dissipation": rates and rates | {"operators": []}}


def _circuits_on_a_line(
    circuits: SettingsTable | None, paulis: SettingsTable | None
) -> SettingsTable | None:
    """Version 0.2.0 took every graph along a line. That matters only to Pauli terms beyond a chain.

    Args:
        paulis: the reservoir's couplings, or the rule that gives them.
    """
    if circuits is None or circuits["kind"] != "trotter":
        return circuits
    paulis = paulis or {}
    labels = [
        label for terms in [paulis.get("h0", []), *paulis.get("drives", [])] for label, _ in terms
    ]
    skips_sites = any("I" in label.strip("I") for label in labels)
    return circuits | {"on_a_line": skips_sites or paulis.get("graph", "chain") != "chain"}


# Models


def _model_from_1(model: SettingsTable, path: Path) -> SettingsTable:
    engine = dict(model["engine"])
    if "circuits" in engine:
        engine["circuits"] = _circuits_from_1(engine["circuits"])
    return model | {
        "reservoir": _reservoir_from_1(model["reservoir"]),
        "protocol": _protocol_from_1(model["protocol"]),
        "engine": engine,
        "observables": "all",
        "draws_anew": True,
    }


def _model_from_2(model: SettingsTable, path: Path) -> SettingsTable:
    del model["draws_anew"]  # it chose between two ways to draw shots
    protocol = model["protocol"]
    if protocol["kind"] == "scales":
        protocol = protocol | {"picks": None}
    engine = model["engine"]
    if "mitigation" in engine:  # it simulates circuits, and rehearsed neither
        engine = engine | {"twirling": False, "dynamical_decoupling": False}
        circuits = _circuits_on_a_line(engine["circuits"], model["reservoir"]["couplings"])
        engine = engine | {"circuits": circuits}
    if "line" in engine:  # it had two-level qubits, and plain pulses
        lacked = ["impulse_response", "range_mhz", "idle_mhz", "ramp_ns", "mhz_per_volt"]
        line = engine["line"] | dict.fromkeys(lacked) | {"predistort": False}
        engine = engine | {"line": line, "transmons": None, "integrator": "auto"}
    return model | {
        "reservoir": _reservoir_from_2(model["reservoir"]),
        "protocol": protocol,
        "engine": engine,
        "keeps_all_tiles": True,  # a circuit with resets ran on every tile, however large it was
        "recording": {"channels": None, "time_step": None},
        "mean_signal": None,
        "device_run": None,
    }


MODEL = Format("qrc-hw model", 3, {1: _model_from_1, 2: _model_from_2})


# Run folders


def _run_from_1(run: SettingsTable, path: Path) -> SettingsTable:
    settings = run["settings"]
    parts = {
        "reservoir": _reservoir_from_1(settings["reservoir"]),
        "circuits": _circuits_from_1(settings["circuits"]),
    }
    lacked = {"instance": None, "tags_every_job": False, "fuses_steps": False}
    return run | {"settings": settings | parts} | lacked


def _run_from_2(run: SettingsTable, path: Path) -> SettingsTable:
    unless_from_1 = {"tags_every_job": True, "fuses_steps": True}
    lacked = {"calibration_id": None, "knows_calibration_id": False}
    reservoir, circuits = run["settings"]["reservoir"], run["settings"]["circuits"]
    added = {
        "mitigation": "none",
        "reservoir": _reservoir_from_2(reservoir),
        "circuits": _circuits_on_a_line(circuits, reservoir["couplings"]),
    }
    return unless_from_1 | run | lacked | {"settings": run["settings"] | added}


def _job_from_1(job: SettingsTable, path: Path) -> SettingsTable:
    states, reason, is_replaced = job.pop("attempts"), job.pop("reason"), job.pop("replaced")
    if not (isinstance(is_replaced, bool) and isinstance(reason, str)):
        raise ValueError('"replaced" must be true or false, and "reason" text')
    unbilled = {"sent_at": 0.0, "billed_seconds": None, "billed_units": None}
    return job | {
        "attempts": {
            job_id: {"state": state, "reason": reason if state == "ERROR" else "", **unbilled}
            for job_id, state in states.items()
        },
        "allowance": allowance_in_version_1(job["qpu_seconds"]),
        "generation": -1 if is_replaced else 0,
        "start_calibration": "",
        "problem": "",
        "from_version_1": True,
    }


def _job_from_2(job: SettingsTable, path: Path) -> SettingsTable:
    from_version_1 = job.pop("from_version_1")
    if not isinstance(from_version_1, bool):
        raise ValueError('"from_version_1" must be true or false')
    return job | {
        "has_readout_check": not from_version_1,
        "formula_seconds": job["qpu_seconds"],  # no estimate was corrected
    }


def allowance_in_version_1(qpu_seconds: float) -> int:
    """The seconds after which IBM was to stop a job with this estimate."""
    return min(10_800, math.ceil(60 + 3 * qpu_seconds))


RUN = Format("qrc-hw run folder", 3, {1: _run_from_1, 2: _run_from_2})
JOB = Format("qrc-hw job", 3, {1: _job_from_1, 2: _job_from_2})


def read_job_layout(path: Path) -> tuple[dict[str, np.ndarray], SettingsTable | None]:
    """A job's arrays, and the copy of its record if they hold one, for use inside `intact`."""
    arrays = read_arrays(path)
    if any(name.startswith(("record", "basis")) for name in arrays):
        text = checked_array(arrays, "record", "u", (None,)).tobytes()
        return arrays, JOB.current(json.loads(text), path)
    # Version 1 stored neither, and measured only Z.
    n_pubs = sum(name.startswith("readings") for name in arrays)
    return arrays | {f"basis{pub}": np.frombuffer(b"Z", np.uint8) for pub in range(n_pubs)}, None


# The experiment in a run folder


def _experiment_from_1(experiment: SettingsTable, path: Path) -> SettingsTable:
    """Version 1 could only classify, and kept its other settings in run.json alone."""
    run_file = path.with_name("run.json")
    run = RUN.current(read_json(run_file), run_file)["settings"]
    reservoir = {key: value for key, value in run["reservoir"].items() if key != "couplings"}
    closed = {"dephasing": 0.0, "damping": 0.0, "nbar": 0.1, "jumps": "fermionic"}
    settings = {
        key: experiment.pop(key) for key in ("input_scaling", "seed", "readout", "mitigation")
    }
    settings |= {
        "task": {"kind": "classify", "n_splits": 10},
        "engine": "emulator",
        "shots": run["shots"],
        "device": run["backend"],
        "noise": "calibrated",
        "observables": "all",
        "data": {"source": "experiment.npz"},
        "reservoir": reservoir
        | {"kind": "listed", "dissipation": reservoir["dissipation"] or closed},
        "protocol": _protocol_from_1(experiment.pop("protocol")),
        "circuits": run["circuits"],
        "ibm": {key: run[key] for key in ("twirling", "dynamical_decoupling", "fractional_gates")},
    }
    settings["protocol"] = _complete_protocol(settings["protocol"])
    return experiment | {
        "settings": settings,
        "settings_digest": digest(settings),
        "input_digest": None,
    }


def _complete_protocol(protocol: SettingsTable) -> SettingsTable:
    """The protocol itself. Raises KeyError for a lost entry, which must not take a default."""
    is_windows = protocol["kind"] == "windows"
    keys = ("lengths", "n_windows", "n_segments") if is_windows else ("washout", "horizon")
    return protocol | {key: protocol[key] for key in keys}


def _experiment_from_3(experiment: SettingsTable, path: Path) -> SettingsTable:
    settings = experiment["settings"]
    # Settings that do not match their digest stay as they are, and are then refused as edited.
    if digest(settings) == experiment["settings_digest"]:
        if settings["task"]["kind"] == "forecast":
            settings = settings | {"task": settings["task"] | {"remedy": "off"}}
        if "circuits" in settings:
            circuits = _circuits_on_a_line(settings["circuits"], settings["reservoir"])
            settings = settings | {"circuits": circuits}
        experiment = experiment | {"settings": settings, "settings_digest": digest(settings)}
    return experiment | {"signals": None, "series": None}


STORED_EXPERIMENT = Format("qrc-hw experiment", 4, {1: _experiment_from_1, 3: _experiment_from_3})


def read_experiment_arrays(path: Path) -> dict[str, np.ndarray]:
    """The data beside a stored experiment, for use inside `intact`."""
    arrays = read_arrays(path)
    if read_json(path.with_suffix(".json"))["version"] == 1:  # its signals had no gaps
        arrays["gaps"] = np.zeros(arrays["samples"].shape, bool)
    return arrays


# Formats that have had one version

EXPERIMENT = Format("qrc-hw experiment file", 1)
FORECASTER = Format("qrc-hw forecaster", 1)
SCORES = Format("qrc-hw scores", 1)
