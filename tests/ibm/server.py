"""A stand-in for IBM's service on loopback, for the real client to talk to."""

import json
import sys
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlparse

import jwt
import numpy as np
from ibm_quantum_schemas.executor.version_2_0 import models
from qiskit_ibm_runtime import fake_provider

from tests.ibm import qubits

CRN = "crn:v1:bluemix:public:quantum-computing:us-east:a/1:2::"
TOKEN = "a-made-up-key-that-no-file-may-hold"
SNAPSHOTS = {
    "ibm_kingston": fake_provider.FakeKingston,
    "ibm_small": fake_provider.FakeManilaV2,
    "ibm_fractional": fake_provider.FakeFractionalBackend,
}


class Documents(dict):
    """Each backend's documents, by its name and their kind. Each is read when first wanted."""

    def __init__(self):
        self.fakes = dict(SNAPSHOTS)

    def __missing__(self, key):
        name, kind = key
        fake = self.fakes[name]
        file = {"configuration": fake.conf_filename, "properties": fake.props_filename}[kind]
        document = json.loads(Path(fake.dirname, file).read_text())
        return self.setdefault(key, document | {"backend_name": name})


class StandIn(ThreadingHTTPServer):
    """Jobs stay queued while `holding`; otherwise they finish when first asked about.

    A job bills what public bills for Heron come to, and 2 s for each further sub-job, all times
    `slowdown`. It is stopped at its allowance. One that fails or is cancelled bills the share
    `wasted` of its allowance. With `has_mocks`, each backend has a mock device for dry runs.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.jobs, self.sessions, self.hooks = {}, {}, {}
        self.holding = self.expired = self.failing = self.scrambles = False
        self.slowdown, self.wasted, self.readout_scale = 1.0, 0.0, 1.0
        self.bills_pending, self.bills_in_seconds, self.keeps_inputs = False, True, True
        self.bills_in_detail, self.has_mocks, self.dry_runs = True, False, {}
        self.shots_per_sub_job, self.miscount, self.n_requests = 50_000, 0, 0
        self.dry_runs_become = "Completed"
        self.minute = 0.0  # the seconds within which it creates at most five jobs
        self.broken = {}  # the end of a path, and the answer that requests for it get instead
        self.most_committed, self.at_start = 0.0, {}
        self.usage = {"usage_limit_seconds": 600, "usage_consumed_seconds": 0}
        self.documents = Documents()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def offer(self, name, fake):
        self.documents.fakes[name] = fake

    def add_instruction(self, backend, name, n_bits, ns):
        """On every qubit, and without an error, as IBM lists its resets."""
        settings, records = (self.documents[backend, k] for k in ("configuration", "properties"))
        signature = {"name": name, "num_qubits": 1, "num_clbits": n_bits, "parameters": []}
        settings.setdefault("instruction_signatures", []).append(signature)
        length = {"date": records["last_update_date"], "name": "gate_length", "unit": "ns"}
        records["gates"] += [
            {
                "qubits": [q],
                "gate": name,
                "name": f"{name}{q}",
                "parameters": [length | {"value": ns}],
            }
            for q in range(settings["n_qubits"])
        ]

    def backends(self):
        names = list(self.documents.fakes)
        mocks = [{"name": name.replace("ibm", "mock"), "class": "mock"} for name in names]
        return [{"name": name} for name in names] + (mocks if self.has_mocks else [])

    def document(self, name, kind):
        return self.documents[name.replace("mock", "ibm"), kind] | {"backend_name": name}

    def environment(self, home):
        """IBM's client leaves a URL alone if it holds the word "experimental"."""
        url = f"http://127.0.0.1:{self.server_port}"
        services = dict.fromkeys(["IAM_URL", "GLOBAL_SEARCH_URL", "GLOBAL_CATALOG_URL"], url)
        account = {"URL": f"{url}/experimental", "TOKEN": TOKEN, "INSTANCE": CRN}
        saved = {f"QISKIT_IBM_{key}": value for key, value in account.items()}
        return services | saved | {"HOME": str(home), "no_proxy": "*", "USAGE_DATA_OPT_OUT": "True"}

    def once(self, event, action):
        """Run `action` at the next such event. What it returns replaces the answer."""
        self.hooks[event] = action

    def fire(self, event):
        return self.hooks.pop(event, lambda: None)()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # a killed client breaks its own
            super().handle_error(request, client_address)

    def is_busy(self):
        return sum(job["_arrived"] > time.time() - self.minute for job in self.jobs.values()) >= 5

    def states(self):
        return [job["state"]["status"] for job in self.jobs.values()]

    def committed(self):
        """Final bills, and the allowance of every job that has none."""
        return sum(job["_billed"] if job["_settled"] else job["cost"] for job in self.jobs.values())

    def settle_bills(self):
        for job in self.jobs.values():
            job["_settled"] = job["_billed"] is not None

    def end(self, job, state, billed):
        job.update(state=state, _billed=billed, _settled=not self.bills_pending)

    def metrics(self, job):
        usage = {"status": "pending", "qpu_charge_time_seconds": 0, "value": 0}
        if job["_settled"]:
            usage = {"status": "complete", "value": 7 * job["_billed"]}
            if self.bills_in_detail:
                usage["details"] = [{"value": usage["value"], "metric": {"value": job["_billed"]}}]
            if self.bills_in_seconds:
                usage["qpu_charge_time_seconds"] = job["_billed"]
        return {"timestamps": {"running": "2026-03-04T05:06:07Z"}, "usage": usage}

    def create(self, body, size):
        program = models.ParamsModel.model_validate(body["params"]).quantum_program
        sizes = [
            item.shape if item.item_type == "samplex" else item.circuit_arguments.shape[:-1]
            for item in program.items
        ]
        circuits = program.circuits.to_python(use_cached=True)
        n_sets = [int(np.prod(shape)) for shape in sizes]
        executions = program.shots * sum(n_sets)
        if executions > 10_000_000 or size > 50_000_000 or body["cost"] > 3 * 3600:
            raise ValueError("over a limit")
        if max(map(len, body["tags"])) > 86:
            raise ValueError("a tag is too long")
        durations = {
            (gate["gate"], tuple(gate["qubits"])): sum(
                1e-9 * each["value"] for each in gate["parameters"] if each["name"] == "gate_length"
            )
            for gate in self.document(body["backend"], "properties")["gates"]
        }
        instructions, waits, result_bytes = Counter(), 0.0, 0
        for count, circuit in zip(n_sets, circuits, strict=True):
            own, seconds = _load(circuit, durations)
            instructions.update({qubit: count * n for qubit, n in own.items()})
            waits += count * program.shots * seconds
            result_bytes += count * program.shots * circuit.num_clbits // 8
        if max(instructions.values()) > 26_800_000:
            raise ValueError("too many control instructions")
        n_sub_jobs = -(-executions // self.shots_per_sub_job)
        is_dry = body["backend"].startswith("mock")
        jobs = self.dry_runs if is_dry else self.jobs
        job_id = f"{'dry' if is_dry else 'job'}{len(jobs)}"
        jobs[job_id] = {
            "id": job_id,
            "backend": body["backend"],
            "tags": body["tags"],
            "session_id": body.get("session_id"),
            "calibration_id": body.get("calibration_id"),
            "program": {"id": body["program_id"]},
            "state": {"status": "Queued"},
            "executions": executions,
            "cost": body["cost"],
            "created": "2026-03-04T00:00:00Z",
            "_seconds": 0.6 + 2 * n_sub_jobs + waits + 282e-6 * executions + 0.002 * sum(n_sets),
            "_result_bytes": result_bytes,
            "_billed": None,
            "_settled": False,
            "_arrived": time.time(),
            "_params": body["params"],
            "_program": program,
        }
        self.most_committed = max(self.most_committed, self.committed())
        return {"id": job_id, "backend": body["backend"]}

    def public(self, job):
        if job["id"] in self.dry_runs:  # a mock device has a queue of its own
            if job["state"]["status"] == "Queued":
                state = {"status": self.dry_runs_become, "reason": "not valid"}
                job.update(state=state, _billed=self.slowdown * job["_seconds"], _settled=True)
        elif job["state"]["status"] == "Queued" and not self.holding:
            seconds = self.slowdown * job["_seconds"]
            if self.fire("run") or self.failing:
                self.end(job, {"status": "Failed", "reason": "fridge"}, self.wasted * job["cost"])
            elif seconds > job["cost"]:
                state = {"status": "Cancelled", "reason": "ran too long", "reasonCode": 1305}
                self.end(job, state, job["cost"])
            elif job["_result_bytes"] > 20_000_000:  # IBM does not say where this begins
                self.end(
                    job, {"status": "Failed", "reason": "too large", "reasonCode": 5302}, seconds
                )
            else:
                self.end(job, {"status": "Completed"}, seconds)
        return {key: value for key, value in job.items() if key[0] != "_"}

    def result(self, job):
        if job["state"]["status"] != "Completed":
            return ""
        if "_result" not in job:
            program, rng = job["_program"], np.random.default_rng(int(job["id"][3:]))
            records = self.documents[job["backend"], "properties"]["qubits"]
            named = [{entry["name"]: entry["value"] for entry in qubit} for qubit in records]
            published = [(q["prob_meas1_prep0"], q["prob_meas0_prep1"]) for q in named]
            readout = self.readout_scale * np.array(published)
            if self.scrambles:  # every qubit reads as a coin does
                readout = np.full_like(readout, 0.5)
            items = zip(program.items, program.circuits.to_python(use_cached=True), strict=True)
            data = [
                models.QuantumProgramResultItemModel(
                    results={
                        k: models.CompressedTensorModel.from_numpy(v) for k, v in found.items()
                    },
                    metadata=models.ItemMetadataModel(),
                )
                for found in (_execute(*item, program.shots, readout, rng) for item in items)
            ]
            job["_result"] = models.QuantumProgramResultModel(
                data=data,
                metadata=models.MetadataModel(chunk_timing=[]),
                passthrough_data=program.passthrough_data,
                semantic_role=program.semantic_role,
            ).model_dump_json()
        return job["_result"]


def _load(circuit, durations):
    """Each qubit's control instructions, and a shot's time for mid-circuit readings."""
    steps = Counter(
        (step.name, tuple(circuit.find_bit(qubit).index for qubit in step.qubits))
        for step in circuit.data
        if step.name != "barrier"
    )
    instructions, waits = Counter(), Counter()
    for (name, on), count in steps.items():
        if name not in ("measure", "delay") and (name, on) not in durations:
            raise ValueError(f"{name} on {on} is not native")
        each = 17 if "reset" in name else 10 if "measure" in name else 5 if len(on) == 2 else 2
        instructions.update(dict.fromkeys(on, count * (1 if name in ("rz", "delay") else each)))
        if count > 1 and name.startswith(("measure", "reset")):
            waits[on] += count * durations.get((name, on), 2e-6)
    if sum(count for (_, on), count in steps.items() if len(on) == 2) > 5_000_000:
        raise ValueError("too many two-qubit gates")
    return instructions, float(np.median([*waits.values()] or 0))


def _execute(item, circuit, shots, readout, rng):
    if item.item_type == "circuit":
        return qubits.measure(circuit, item.circuit_arguments.to_numpy(), shots, readout, rng)
    samplex, sets = item.samplex.to_samplex(), []
    samplex.finalize()
    for values in item.samplex_arguments["parameter_values"].to_numpy():
        frames = dict(samplex.sample({"parameter_values": values}, item.shape[0], rng=rng))
        sets.append(
            qubits.measure(circuit, frames.pop("parameter_values"), shots, readout, rng) | frames
        )
    return {name: np.stack([found[name] for found in sets], axis=1) for name in sets[0]}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def handle_any(self):
        url = urlparse(self.path)
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = self.route(url.path.removeprefix("/experimental").split("/")[1:], url, raw)
        data = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data[: len(data) // 2])
        if url.path.endswith("/results"):
            self.wfile.flush()
            if self.server.fire("download"):
                return
        self.wfile.write(data[len(data) // 2 :])

    do_GET = do_POST = do_PATCH = handle_any

    def route(self, path, url, raw):
        server, query = self.server, parse_qs(url.query)
        server.n_requests += 1
        jobs = server.jobs | server.dry_runs
        if server.expired:
            return 401, {"errors": [{"message": f"{TOKEN} has expired"}]}
        for ending, answer in server.broken.items():
            if (self.command == "GET" or ending == "/search") and url.path.endswith(ending):
                return answer() if callable(answer) else answer
        match self.command, *path:
            case "POST", "identity", "token":
                claims = {"iat": int(time.time()), "exp": int(time.time()) + 3600}
                return 200, {"access_token": jwt.encode(claims, "k" * 32), "expires_in": 3600}
            case "POST", "v3", "resources", "search":
                instance = {"crn": CRN, "name": "open", "service_plan_unique_id": "plan"}
                return 200, {"items": [instance | {"doc": {"extensions": {"any": 1}}}]}
            case "GET", "plan":
                return 200, {"overview_ui": {"en": {"display_name": "Open"}}}
            case "GET", "backends":
                return 200, {"devices": server.backends()}
            case "GET", "backends", _, "status":
                return 200, {"state": True, "status": "active", "length_queue": 0}
            case "GET", "backends", name, "properties" if "updated_before" in query:
                return 200, server.at_start.get(name, server.documents[name, "properties"])
            case "GET", "backends", name, kind:
                return 200, server.document(name, kind)
            case "GET", "instances", "usage":
                return 200, server.usage
            case "POST", "sessions":
                server.sessions[name := f"batch{len(server.sessions)}"] = json.loads(raw)
                return 200, {"id": name}
            case "PATCH", "sessions", name:
                server.sessions[name] |= json.loads(raw)
                return 200, {}
            case "POST", "jobs" if server.is_busy():
                return 429, {}
            case "POST", "jobs":
                try:
                    refused = server.fire("before")
                    created = refused or (200, server.create(json.loads(raw), len(raw)))
                except ValueError as error:
                    return 400, {"errors": [{"message": str(error)}]}
                return server.fire("after") or created
            case "GET", "jobs":
                found = [j for j in server.jobs.values() if set(query["tags"]) <= set(j["tags"])]
                found = found if query.get("sort") == ["ASC"] else found[::-1]
                page = found[int(query.get("offset", [0])[0]) :][: int(query["limit"][0])]
                return 200, {
                    "jobs": list(map(server.public, page)),
                    "count": len(found) + server.miscount,
                }
            case "GET", "jobs", job_id if job_id in jobs:
                job = server.public(jobs[job_id])
                if server.keeps_inputs and "exclude_params" not in query:
                    job["params"] = jobs[job_id]["_params"]
                return 200, job
            case "GET", "jobs", job_id, "metrics":
                return 200, server.metrics(jobs[job_id])
            case "GET", "jobs", job_id, "results":
                return 200, server.result(jobs[job_id])
            case "POST", "jobs", job_id, "cancel":
                if jobs[job_id]["state"]["status"] not in ("Queued", "Running"):
                    return 409, {}
                job = jobs[job_id]
                server.end(job, {"status": "Cancelled"}, server.wasted * job["cost"])
                return 200, {}
        return 404, {}
