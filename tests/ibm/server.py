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


class StandIn(ThreadingHTTPServer):
    """Jobs stay queued while `holding`; otherwise they finish when first asked about.

    A job bills what public bills for Heron come to, times `slowdown`, and is stopped at its
    allowance. One that fails or is cancelled bills the share `wasted` of its allowance.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.jobs, self.sessions, self.hooks = {}, {}, {}
        self.holding = self.expired = self.failing = False
        self.slowdown, self.wasted, self.readout_scale = 1.0, 0.0, 1.0
        self.bills_pending, self.bills_in_seconds, self.keeps_inputs = False, True, True
        self.broken = {}  # the end of a path, and the answer that requests for it get instead
        self.most_committed, self.at_start = 0.0, {}
        self.usage = {"usage_limit_seconds": 600, "usage_consumed_seconds": 0}
        self.documents = {
            (name, kind): json.loads(Path(fake.dirname, file).read_text()) | {"backend_name": name}
            for name, fake in SNAPSHOTS.items()
            for kind, file in [
                ("configuration", fake.conf_filename),
                ("properties", fake.props_filename),
            ]
        }
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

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
            if self.bills_in_seconds:
                usage["qpu_charge_time_seconds"] = job["_billed"]
        return {"timestamps": {"running": "2026-03-04T05:06:07Z"}, "usage": usage}

    def create(self, body, size):
        program = models.ParamsModel.model_validate(body["params"]).quantum_program
        sizes = [
            item.shape if item.item_type == "samplex" else item.circuit_arguments.shape[:-1]
            for item in program.items
        ]
        executions = program.shots * sum(map(np.prod, sizes))
        if executions > 10_000_000 or size > 50_000_000 or max(map(len, body["tags"])) > 86:
            raise ValueError("over a limit")
        waits = 0.0  # for the resets in mid-circuit, each of which follows a measurement
        for shape, circuit in zip(sizes, program.circuits.to_python(use_cached=True), strict=True):
            resets = Counter(step.qubits for step in circuit.data if step.name == "reset")
            waits += 4e-6 * max(resets.values(), default=0) * program.shots * np.prod(shape)
        gates = self.documents[body["backend"], "properties"]["gates"]
        native = {(gate["gate"], tuple(gate["qubits"])) for gate in gates}
        for circuit in program.circuits.to_python(use_cached=True):
            for step in circuit.data:
                on = tuple(circuit.find_bit(qubit).index for qubit in step.qubits)
                if (
                    step.name not in ("barrier", "measure", "delay")
                    and (step.name, on) not in native
                ):
                    raise ValueError(f"{step.name} on {on} is not native")
        job_id = f"job{len(self.jobs)}"
        self.jobs[job_id] = {
            "id": job_id,
            "backend": body["backend"],
            "tags": body["tags"],
            "session_id": body.get("session_id"),
            "program": {"id": body["program_id"]},
            "state": {"status": "Queued"},
            "executions": int(executions),
            "cost": body["cost"],
            "created": "2026-03-04T00:00:00Z",
            "_seconds": 2.6
            + waits
            + 282e-6 * int(executions)
            + 0.002 * int(executions) / program.shots,
            "_billed": None,
            "_settled": False,
            "_arrived": time.time(),
            "_params": body["params"],
            "_program": program,
        }
        self.most_committed = max(self.most_committed, self.committed())
        return {"id": job_id, "backend": body["backend"]}

    def public(self, job):
        if job["state"]["status"] == "Queued" and not self.holding:
            seconds = self.slowdown * job["_seconds"]
            if self.fire("run") or self.failing:
                self.end(job, {"status": "Failed", "reason": "fridge"}, self.wasted * job["cost"])
            elif seconds > job["cost"]:
                state = {"status": "Cancelled", "reason": "ran too long", "reasonCode": 1305}
                self.end(job, state, job["cost"])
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
        if server.expired:
            return 401, {"errors": [{"message": f"{TOKEN} has expired"}]}
        for ending, answer in server.broken.items():
            if self.command == "GET" and url.path.endswith(ending):
                return answer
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
                return 200, {"devices": [{"name": name} for name in SNAPSHOTS]}
            case "GET", "backends", _, "status":
                return 200, {"state": True, "status": "active", "length_queue": 0}
            case "GET", "backends", name, "properties" if "updated_before" in query:
                return 200, server.at_start.get(name, server.documents[name, "properties"])
            case "GET", "backends", name, kind:
                return 200, server.documents[name, kind]
            case "GET", "instances", "usage":
                return 200, server.usage
            case "POST", "sessions":
                server.sessions[name := f"batch{len(server.sessions)}"] = json.loads(raw)
                return 200, {"id": name}
            case "PATCH", "sessions", name:
                server.sessions[name] |= json.loads(raw)
                return 200, {}
            case "POST", "jobs":
                try:
                    created = server.fire("before") or (
                        200,
                        server.create(json.loads(raw), len(raw)),
                    )
                except ValueError as error:
                    return 400, {"errors": [{"message": str(error)}]}
                return server.fire("after") or created
            case "GET", "jobs":
                found = [j for j in server.jobs.values() if set(query["tags"]) <= set(j["tags"])]
                found = found if query.get("sort") == ["ASC"] else found[::-1]
                page = found[int(query.get("offset", [0])[0]) :][: int(query["limit"][0])]
                return 200, {"jobs": list(map(server.public, page)), "count": len(found)}
            case "GET", "jobs", job_id if job_id in server.jobs:
                job = server.public(server.jobs[job_id])
                if server.keeps_inputs and "exclude_params" not in query:
                    job["params"] = server.jobs[job_id]["_params"]
                return 200, job
            case "GET", "jobs", job_id, "metrics":
                return 200, server.metrics(server.jobs[job_id])
            case "GET", "jobs", job_id, "results":
                return 200, server.result(server.jobs[job_id])
            case "POST", "jobs", job_id, "cancel":
                if server.jobs[job_id]["state"]["status"] not in ("Queued", "Running"):
                    return 409, {}
                job = server.jobs[job_id]
                server.end(job, {"status": "Cancelled"}, server.wasted * job["cost"])
                return 200, {}
        return 404, {}
