"""The OpenAPI document, the traces and the metrics, each judged by its own field's tools."""

import re
import subprocess
import sys
import unittest
from pathlib import Path

import jsonschema_rs
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status
from prometheus_client.parser import text_string_to_metric_families
from stage import Stage, busy_morning, eventually, fields_of

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth"
TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


class Standards(unittest.TestCase):
    def stage(self, **options):
        stage = Stage(**options)
        self.addCleanup(stage.close)
        return stage

    def test_schemathesis_finds_no_fault(self):
        stage = self.stage()
        busy_morning(stage)
        # Real names take some requests past the first look-up.
        ids = [action["id"] for action in stage.api("auditor", "/actions")] + ["ticket-4812"]
        tools = [tool["name"] for tool in stage.api("support", "/tools")]
        (stage.folder / "schemathesis.toml").write_text(
            f"[dictionaries.ids]\nvalues = {ids}\n[dictionaries.tools]\nvalues = {tools}\n[parameters]\n"
            '"path.id" = { dictionary = "ids", probability = 0.7 }\n'
            '"query.wait_s" = 0\n'  # Otherwise each look at a proposal would take most of a minute.
            '"body.run" = { dictionary = "ids", probability = 0.5 }\n'
            '"body.call" = { dictionary = "tools", probability = 0.7 }\n'
        )
        for name, chosen in [("support", "--include-path-regex"), ("approver", "--exclude-path-regex")]:
            command = [Path(sys.executable).with_name("schemathesis"), "run", f"{stage.url}/api/v1/openapi.json"]
            command += ["--header", f"Authorization: Bearer {stage.tokens[name]}", chosen, "/(calls|tools)$"]
            command += ["--checks", CHECKS, "--phases", "coverage,fuzzing", "--max-examples", "25", "--seed", "1"]
            command += ["--request-timeout", "120"]
            ran = subprocess.run(command, cwd=stage.folder, capture_output=True, text=True, check=False)
            self.assertEqual(ran.returncode, 0, ran.stdout + ran.stderr)
            print(name, re.search(r"\d+ generated.*", ran.stdout)[0])
        self.assertEqual(stage.pawl("verify").returncode, 0)

    def test_real_answers_have_the_documented_fields_and_no_others(self):
        stage = self.stage()
        busy_morning(stage)
        components = stage.api("auditor", "/openapi.json")["components"]
        undo = stage.api("approver", "/runs/undo", {"run": "ticket-4812", "dry_run": True})
        for shape, answers in {
            "Action": stage.api("auditor", "/actions"),
            "Unrecorded": [stage.api("support", "/calls", {"call": call}) for call in ["files_list", "nothing"]],
            "Undo": [undo],
            "Undoing": undo["actions"],
            "Run": stage.api("auditor", "/runs"),
            "Evidence": [stage.api("auditor", "/runs/ticket-4812/evidence")],
        }.items():
            self.assertTrue(answers)
            for answer in answers:
                jsonschema_rs.validate({"$ref": f"#/components/schemas/{shape}", "components": components}, answer)
                self.assertCountEqual(answer, fields_of(components["schemas"][shape]), shape)

    def test_an_approved_action_runs_in_the_callers_trace(self):
        stage = self.stage(
            variables=lambda shop: {
                "OTEL_EXPORTER_OTLP_ENDPOINT": shop.url,
                "OTEL_EXPORTER_OTLP_HEADERS": "x-key=a%20b",
                "OTEL_SERVICE_NAME": "shop-gate",
            }
        )
        context = {"traceparent": f"00-{TRACE}-{PARENT}-01", "tracestate": "vendor=1"}
        action = stage.api("support", "/calls", {"call": "refund", "args": {"id": "private", "amount": 80}}, context)
        stage.shop.fault = "after"
        stage.api("approver", f"/actions/{action['id']}/approve", {})
        stage.api("support", "/calls", {"call": "files_list"}, {"traceparent": f"00-{TRACE}-{PARENT}-00"})
        meta = {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
            **context,
        }
        headers = {"mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": "get_order"}
        params = {"name": "get_order", "arguments": {"id": "by-mcp"}, "_meta": meta}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        stage.fetch("support", "/mcp", message, headers | {"accept": "application/json"})
        stage.stop()

        spans = {}
        for _, headers, body in (sent for sent in stage.shop.requests if sent[0] == "/v1/traces"):
            self.assertEqual((headers["content-type"], headers["x-key"]), ("application/x-protobuf", "a b"))
            self.assertNotIn(b"private", body)
            [resource] = ExportTraceServiceRequest.FromString(body).resource_spans
            self.assertEqual([it.value.string_value for it in resource.resource.attributes], ["shop-gate"])
            spans |= {span.name: span for span in resource.scope_spans[0].spans}
        self.assertCountEqual(spans, ["tools/call refund", "send refund", "tools/call get_order"])
        call, sending, read = spans["tools/call refund"], spans["send refund"], spans["tools/call get_order"]
        for span in spans.values():
            self.assertEqual((span.trace_id.hex(), span.trace_state), (TRACE, "vendor=1"))
            self.assertLess(span.start_time_unix_nano, span.end_time_unix_nano)
        self.assertEqual([call.parent_span_id.hex(), read.parent_span_id.hex()], [PARENT, PARENT])
        self.assertEqual((sending.parent_span_id, sending.kind), (call.span_id, Span.SPAN_KIND_CLIENT))
        self.assertEqual([call.status.code, sending.status.code], [Status.STATUS_CODE_UNSET, Status.STATUS_CODE_ERROR])
        attributes = {it.key: it.value.string_value for it in sending.attributes}
        self.assertEqual((attributes["pawl.action.id"], attributes["pawl.state"]), (action["id"], "unknown"))
        passed = {path: headers for path, headers, _ in stage.shop.requests}
        self.assertEqual(passed["/refund"]["traceparent"], f"00-{TRACE}-{sending.span_id.hex()}-01")
        self.assertEqual(passed["/refund"]["tracestate"], "vendor=1")
        self.assertEqual(passed["/get_order"]["traceparent"], f"00-{TRACE}-{read.span_id.hex()}-01")

    def test_prometheus_reads_the_metrics(self):
        stage = self.stage()
        busy_morning(stage)
        stage.api("support", "/calls", {"call": 'made "up"\n'})

        def total(name, **labels):
            families = text_string_to_metric_families(stage.fetch("auditor", "/metrics"))
            samples = [sample for family in families for sample in family.samples if sample.name == name]
            return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

        eventually(lambda: total("pawl_actions", state="proposed") == 3)
        self.assertEqual(total("pawl_calls_total", tool="refund"), 5)
        self.assertEqual(total("pawl_calls_total", tool="refund", reason="denied_by_rule"), 1)
        self.assertEqual(total("pawl_calls_total", tool="", reason="unknown_tool"), 1)
        self.assertEqual(total("pawl_sendings_total", state="unknown"), 1)
        self.assertEqual(total("pawl_sending_duration_seconds_bucket", tool="refund", le="+Inf"), 2)
