"""A real Prometheus scrapes two replicas under load, and is asked what the dashboard and the alerts ask."""

import json
import math
import re
from contextlib import suppress

import pytest

from stack import ROOT, new_stack, wait_for, web
from traffic import HOLDINGS, MARGINS, PRICE, sign_in, traffic

ALERTS = (ROOT / "deploy/prometheus/alerts.yml").read_text()
PANELS = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]
QUERIES = [
    target["expr"].replace("$__rate_interval", "1m")
    for panel in PANELS
    for target in panel.get("targets", [])
]


@pytest.fixture(scope="module")
def ask():
    """Gives the numbers that Prometheus has for a query, while the load goes on."""
    with new_stack() as stack:
        stack.config += "\n[limits]\ncalls_per_minute = 30\n"
        stack.start()
        stack.write("alerts.yml", ALERTS, "prometheus")
        settings = (ROOT / "deploy/prometheus/prometheus.yml").read_text().replace("15s", "1s")
        file = stack.write("prometheus.yml", settings, "prometheus")
        address = f"{stack.host['prometheus']}:9090"
        stack.spawn(
            "prometheus",
            9090,
            "prometheus",
            f"--config.file={file}",
            "--storage.tsdb.path=series",
            f"--web.listen-address={address}",
        )
        wait_for("Prometheus", lambda: web.get(f"http://{address}/-/ready").ok)

        def ask(query):
            reply = web.get(f"http://{address}/api/v1/query", params={"query": query})
            assert reply.ok, reply.text
            numbers = (float(series["value"][1]) for series in reply.json()["data"]["result"])
            return [number for number in numbers if math.isfinite(number)]

        steady, *greedy = sign_in(stack.url, 2)
        wait_for("the instruments", lambda: steady.call(("resolve_symbol", {"query": "infy"})) == "ok")
        with traffic([steady], 0.5, MARGINS), traffic(greedy, 10, PRICE, PRICE, PRICE, HOLDINGS):
            wait_for("a refusal", lambda: ask('broker_mcp_calls_total{outcome="rate_limited"} > 0'))
            yield ask


def unanswered(ask, queries):
    with suppress(TimeoutError):
        wait_for("data", lambda: all(map(ask, queries)))
    return [query for query in queries if not ask(query)]


def test_both_replicas_are_scraped_and_take_calls(ask):
    busy = 'count(sum by (instance) (rate(broker_mcp_calls_total{outcome="ok"}[1m])) >= 0) == 2'
    assert unanswered(ask, ['sum(up{job="broker-mcp"}) == 2', busy]) == []


def test_every_dashboard_query_returns_data(ask):
    assert QUERIES and unanswered(ask, QUERIES) == []


def test_every_metric_that_an_alert_reads_exists(ask):
    metrics = set(re.findall(r"broker_mcp_\w+", ALERTS))
    assert metrics and unanswered(ask, metrics) == []


def test_a_healthy_stack_has_no_page_coming(ask):
    assert ask('ALERTS{severity="page", alertname!="GatewayDown"}') == []
