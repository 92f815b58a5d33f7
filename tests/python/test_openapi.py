"""Requests generated from openapi/, valid and not, against a real gateway."""

import json
import os
import subprocess
import zlib
from pathlib import Path

import pytest
import schemathesis
from hypothesis import HealthCheck, seed, settings

from conftest import PATIENCE_SECONDS, Browser, environment

DOCUMENTS = Path(__file__).parents[2] / "openapi"
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
]
USER = "AB1234"

admin = schemathesis.openapi.from_path(DOCUMENTS / "admin.json")
oauth = schemathesis.openapi.from_path(DOCUMENTS / "oauth.json")
quickly = settings(max_examples=15, deadline=None, database=None, suppress_health_check=list(HealthCheck))
schemathesis.checks.load_all_checks()


class Gateway:
    """`demo` with a user, a client and a key of each role."""

    def __init__(self, process):
        self.url = process.word_after("Connector URL:").removesuffix("/mcp")
        self.ops_url = process.word_after("Ops and fault controls:")
        names = ["BROKER_MCP_CONFIG", "BROKER_MCP_SANDBOX_SECRET"]
        self.variables = {name: process.word_after(f"{name}=").strip("'") for name in names}
        self.keys = {role: self.create_key(role) for role in ["compliance", "operator"]}
        browser = Browser()
        browser.sign_in(f"{self.url}/reconnect", USER)
        self.session = browser.session
        client = {"redirect_uris": [f"{self.url}/"]}
        self.client_id = self.session.post(f"{self.url}/register", json=client).json()["client_id"]

    def create_key(self, role):
        binary = os.environ["BROKER_MCP_BINARY"]
        command = [binary, "admin", "create-key", "--name", role, "--role", role]
        printed = subprocess.check_output(command, env=environment(self.variables), timeout=PATIENCE_SECONDS)
        return json.loads(printed)["key"]

    def check(self, case, url, headers=None):
        response = case.call(url, self.session, headers, allow_redirects=False, timeout=PATIENCE_SECONDS)
        case.validate_response(response, checks=schemathesis.checks.CHECKS.get_by_names(CHECKS))
        return response


@pytest.fixture(scope="module")
def gateway(start):
    return Gateway(start("demo", "--listen", "127.0.0.1:0", "--data-dir", "data"))


@admin.parametrize()
@seed(1)
@quickly
def test_admin_api(gateway, case):
    # Half of the time the user exists, so that the task itself runs.
    if isinstance(case.body, dict) and "user" in case.body and zlib.crc32(ascii(case.body).encode()) % 2:
        case.body = case.body | {"user": USER}
    [role] = case.operation.definition.raw["security"][0]["staff_key"]
    authorization = f"Bearer {gateway.keys[role]}"
    response = gateway.check(case, gateway.ops_url, {"Authorization": authorization})
    # Some cases leave the key out, or spoil it.
    has_key = response.request.headers.get("Authorization") == authorization
    assert response.status_code not in (401, 403) if has_key else response.status_code in (401, 405)


@oauth.parametrize()
@seed(1)
@quickly
def test_oauth_endpoints(gateway, case):
    if case.path == "/authorize":
        # The gateway would fetch a client id that is a URL, so none is left to chance.
        case.query = dict(case.query or {}) | {"client_id": gateway.client_id}
    gateway.check(case, gateway.url)
