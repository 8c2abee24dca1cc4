"""Measures Phoenix or MLflow on SQLite, from that peer's own environment: trace_store.py NAME SPANS.

It works in the current folder, and prints one line of JSON.
"""

import contextlib
import json
import os
import random
import signal
import sqlite3
import sys
import time
from importlib.metadata import version
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

sys.path.extend(map(str, Path(__file__).parents[1:3]))
import measuring
from harness import free_port
from measuring import RARE_WORD, request, request_json

BATCH, PAGE = 500, 100
PORT = free_port()
PROGRAMS = Path(sys.executable).parent


class Phoenix:
    package, database, health = "arize-phoenix", "phoenix.db", "/healthz"
    QUERY = """query($id: ID!, $filter: String) { node(id: $id) { ... on Project {
      spans(first: 100, sort: {col: startTime, dir: desc}, filterCondition: $filter) {
        edges { node { name statusCode startTime input { value } } } } } } }"""

    def __init__(self):
        self.command = [PROGRAMS / "phoenix", "serve"]
        self.headers = {}
        self.environment = {
            "PHOENIX_HOST": "127.0.0.1",
            "PHOENIX_PORT": str(PORT),
            "PHOENIX_GRPC_PORT": str(free_port()),
            "PHOENIX_WORKING_DIR": str(Path.cwd()),
            "PHOENIX_TELEMETRY_ENABLED": "false",
            "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
            "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
        }

    def queries(self):
        """Where it has two interfaces for a query, both are tried."""
        project = request_json(PORT, "/v1/projects/default")["data"]["id"]

        def graph(condition):
            body = {"query": self.QUERY, "variables": {"id": project, "filter": condition}}
            return lambda: request_json(PORT, "/graphql", body)["data"]["node"]["spans"]["edges"]

        def rest(condition):
            return lambda: request_json(PORT, f"/v1/projects/default/spans?limit={PAGE}{condition}")["data"]

        return {
            "newest": [graph(None), rest("")],
            "failures": [graph("status_code == 'ERROR'"), rest("&status_code=ERROR")],
            "search": [graph(f"'{RARE_WORD}' in input.value")],
        }


class MLflow:
    """With one worker and no job runner, which is its leanest."""

    package, database, health = "mlflow", "mlflow.db", "/health"

    def __init__(self):
        self.command = [PROGRAMS / "mlflow", "server", "--host", "127.0.0.1", "--port", str(PORT), "--workers", "1"]
        self.command += ["--backend-store-uri", "sqlite:///mlflow.db"]
        self.headers = {"x-mlflow-experiment-id": "0"}
        self.environment = {
            "PATH": f"{PROGRAMS}:/usr/bin:/bin",
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }

    def queries(self):
        def traces(condition):
            location = {"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": "0"}}
            body = {"locations": [location], "filter": condition, "max_results": PAGE}
            body["order_by"] = ["timestamp_ms DESC"]
            return lambda: request_json(PORT, "/api/3.0/mlflow/traces/search", body).get("traces", [])

        return {
            "newest": [traces("")],
            "failures": [traces("trace.status = 'ERROR'")],
            "search": [traces(f"trace.text LIKE '%{RARE_WORD}%'")],
        }


def batches(count):
    """A trace for each span, since MLflow searches traces."""
    first_time = time.time_ns() - count * 10**6
    for first in range(0, count, BATCH):
        batch = ExportTraceServiceRequest()
        spans = batch.resource_spans.add().scope_spans.add().spans
        for index in range(first, min(first + BATCH, count)):
            chance, start = random.Random(f"span {index}"), first_time + index * 10**6
            span = spans.add(trace_id=chance.randbytes(16), span_id=chance.randbytes(8), name=f"step-{index % 10}")
            span.start_time_unix_nano, span.end_time_unix_nano = start, start + 10**6
            span.status.code = 2 if measuring.is_error(index) else 1
            span.attributes.add(key="openinference.span.kind").value.string_value = "CHAIN"
            span.attributes.add(key="input.value").value.string_value = measuring.message(index)
        yield batch.SerializeToString()


def store(peer, bodies, count):
    """Returns once every span is in the database."""
    headers = peer.headers | {"Content-Type": "application/x-protobuf"}
    for body in bodies:
        # Phoenix answers 503 while its queue is full.
        while (status := request(PORT, "/v1/traces", body, headers)[0]) == 503:
            time.sleep(0.2)
        assert status == 200, status
    with contextlib.closing(sqlite3.connect(f"file:{peer.database}?mode=ro", uri=True)) as database:
        while (database.execute("SELECT max(rowid) FROM spans").fetchone()[0] or 0) < count:
            time.sleep(0.05)


def query_seconds(ask, expected):
    try:
        assert len(ask()) == min(PAGE, expected)
    except TimeoutError:
        return measuring.PATIENCE_SECONDS
    return measuring.median_seconds(ask)


def main():
    peer, count = {"phoenix": Phoenix, "mlflow": MLflow}[sys.argv[1]](), int(sys.argv[2])
    server, bodies = (peer.command, PORT, peer.health, peer.environment), list(batches(count))
    matches = {"newest": lambda _: True, "failures": measuring.is_error, "search": measuring.is_rare}
    figures = {"name": f"{type(peer).__name__} {version(peer.package)}"}
    with measuring.serving(*server) as (pid, _):
        figures["rate"] = count / measuring.clocked(lambda: store(peer, bodies, count))[0]
        for name, ways in peer.queries().items():
            figures[name] = min(query_seconds(ask, sum(map(matches[name], range(count)))) for ask in ways)
        # A search that timed out would hold up a polite end.
        os.killpg(pid, signal.SIGKILL)
    print(json.dumps(figures | measuring.start_and_idle(*server)))


if __name__ == "__main__":
    main()
