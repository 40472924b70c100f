"""Requests that are generated from the OpenAPI schema, both valid and invalid."""

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from tests.support.api import FUZZ_EXAMPLE_COUNT, UNIT_CUBE, StudyClient, compute_quadratic, parse_response

schemathesis.serializer.alias(["application/zip", "application/x-npy"], "application/octet-stream")
FUZZ_SETTINGS = settings(
    max_examples=FUZZ_EXAMPLE_COUNT, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)


def test_no_request_gets_a_500_or_a_reply_outside_the_schema(server, subtests):
    StudyClient.create(server.client, "generated", parameters=UNIT_CUBE).run_turns(compute_quadratic, 6)
    StudyClient.create(server.client, "Größe 温度 नमूना", parameters=UNIT_CUBE)
    schema = schemathesis.openapi.from_dict(parse_response(server.client.get("/openapi.json")))
    schema.config.update(base_url=server.url)
    for operation in (each.ok() for each in schema.get_all_operations()):
        with subtests.test(operation.label):
            cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode])
            FUZZ_SETTINGS(given(cases)(lambda case: check_case(case)))()  # noqa: PLW0108 - a new function for each run


def check_case(case):
    """Most generated names belong to no study, so they are replaced by one that has results."""
    if case.method != "DELETE" and "name" in (case.path_parameters or {}):
        case.path_parameters["name"] = "generated"
    if isinstance(case.body, dict) and isinstance(case.body.get("study"), str):
        reduced_counts = {field: 2 for field in ("count", "ask") if case.body.get(field) in range(3, 1001)}
        case.body |= {"study": "generated"} | reduced_counts
    case.call_and_validate(checks=[not_a_server_error, content_type_conformance, response_schema_conformance])
