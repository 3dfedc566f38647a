"""Metrics, traces and logs, from services in processes of their own."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from backends import answers, free_port
from harness import eventually
from sartor.client import Client

DEPLOY = Path(__file__).parents[2] / "deploy"


class Collector(trace_service_pb2_grpc.TraceServiceServicer):
    def __init__(self):
        self.spans = []

    def Export(self, request, context):
        for part in request.resource_spans:
            [service] = (x.value.string_value for x in part.resource.attributes if x.key == "service.name")
            self.spans += [(service, span) for scope in part.scope_spans for span in scope.spans]
        return trace_service_pb2.ExportTraceServiceResponse()


@pytest.fixture
def collector():
    server, collector = grpc.server(ThreadPoolExecutor(2)), Collector()
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(collector, server)
    collector.url = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    yield collector
    server.stop(None)


def test_a_job_can_be_followed_across_services(sartor, journal, collector):
    metrics, traced = f"127.0.0.1:{free_port()}", {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
    stage, stage_address = sartor.serve("templates", **traced)
    own = {"SARTOR_METRICS_ADDRESS": metrics, "SARTOR_TEMPLATES_ADDRESS": stage_address}
    orchestrator, address = sartor.serve("orchestrator", "perception", "reconstruction", **traced, **own)
    with Client.connect(address) as client:
        good, bad = (
            client.wait(client.submit(x).name).name.replace("operations", "default") for x in (b"secret", b"crash")
        )
        for _ in range(3):
            client.submit(b"hold")
        eventually(lambda: journal.entries.count("reconstruction") == 2)
    families = text_string_to_metric_families(answers(f"http://{metrics}/metrics"))
    samples = {(x.name, *x.labels.values()): x.value for family in families for x in family.samples}
    logs = []
    for process in (orchestrator, stage):
        process.terminate()
        logs.append([json.loads(line) for line in sartor.finish(process).stderr.splitlines()])

    assert (samples["sartor_jobs", "queued"], samples["sartor_jobs", "running"]) == (2, 1)
    assert (samples["sartor_stage_demand", "reconstruction"], samples["sartor_stage_demand", "fitting"]) == (1, 0)
    assert (samples["sartor_jobs_ended_total", "OK"], samples["sartor_jobs_ended_total", "INTERNAL"]) == (1, 1)
    assert samples["sartor_stage_seconds_count", "templates"] == 3
    queries = "".join(x.read_text() for x in DEPLOY.rglob("*.yaml"))
    assert set(re.findall(r"\bsartor_[a-z_]+", queries)) <= {name for name, *_ in samples}

    [job] = (x for _, x in collector.spans if x.name == "job" and x.attributes[0].value.string_value == good)
    trace = {(service, x.name): x for service, x in collector.spans if x.trace_id == job.trace_id}
    assert job.parent_span_id == trace["sartor", "sartor.v1.OrchestratorService/ReconstructOutfit"].span_id
    assert (
        trace["sartor-templates", "sartor.v1.TemplatesService/FitTemplates"].parent_span_id
        == trace["sartor", "templates"].span_id
    )

    own_lines = [x for x in logs[0] if x.get("job") == good]
    assert [x.get("stage", x["message"]) for x in own_lines] == [
        "Job started",
        "perception",
        "templates",
        "reconstruction",
        "Job ended",
    ]
    assert {x["trace_id"] for x in own_lines} == {job.trace_id.hex()}
    assert [(x["job"], x["level"]) for x in logs[1]] == [(bad, "ERROR")]
    assert "secret" not in str(logs) + str(collector.spans)


def test_the_doctor_names_what_is_wrong(sartor, tmp_path):
    nowhere = f"127.0.0.1:{free_port()}"
    broken = {"SARTOR_DATABASE_URL": f"postgresql://a:hunter2@{nowhere}/d", "SARTOR_TRITON_ADDRESS": nowhere}
    result = sartor("doctor", "--json", SARTOR_CACHE=str(tmp_path / "empty"), **broken)
    found = {x["check"]: x for x in map(json.loads, result.stdout.splitlines())}

    assert result.returncode == 1
    assert [name for name, x in found.items() if x["ok"]] == ["device", "store"]
    assert "sartor models pull" in found["models"]["detail"]
    assert "hunter2" not in result.stdout + result.stderr
