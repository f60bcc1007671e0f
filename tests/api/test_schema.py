"""The schema is valid, and the API keeps to it under generated requests."""

import os
import re

import schemathesis
from django.contrib.staticfiles import finders
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.specs.openapi import checks

from runs.api import access

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 4))
CHECKS = [
    schemathesis.checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


def test_the_schema_is_valid_and_complete(tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=tmp_path / "schema.yml")


def test_the_docs_need_no_token_no_inline_script_and_no_other_site(client):
    page = client.get("/api/v1/", follow=True).content.decode()
    assert not re.search(r"<script(?![^>]*src=)|https?://", page)
    assert all(finders.find(name) for name in re.findall(r'"/static/([^"]+)"', page))
    assert b"/api/v1/schema/" in client.get("/api/v1/docs/?script=").content


def test_generated_requests_find_no_server_error_and_no_departure_from_the_schema(live, monkeypatch):
    """No worker runs, and whatever names a place to connect to is replaced by one of the test's own."""
    monkeypatch.setattr(access, "LIMITS", dict.fromkeys(access.LIMITS, 10**9))
    ids = live.rows(live.add_project()) | {"providers": live.platform.model("unused").name}
    own = {"repo": str(live.repo.path), "base_url": live.model.url, "url": live.model.url, "project": live.project.name}
    schema = schemathesis.openapi.from_wsgi("/api/v1/schema/", get_wsgi_application())
    schema.config.generation.update(with_security_parameters=False)

    def check(case):
        if isinstance(case.body, dict):
            case.body |= {name: value for name, value in own.items() if name in case.body}
        if case.path_parameters:
            case.path_parameters = dict.fromkeys(case.path_parameters, ids.get(case.path.split("/")[3], 1))
        if case.path.endswith("{id}/events/"):
            case.query = (case.query or {}) | {"wait": 0}
        case.call_and_validate(headers={"Authorization": f"Bearer {live.admin.secret}"}, checks=CHECKS)

    quick = settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    for found in schema.exclude(method="POST", path_regex="/instances/").get_all_operations():
        operation = found.ok()
        cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)
        quick(given(cases)(check))()
