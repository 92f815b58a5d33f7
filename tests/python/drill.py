"""Breaks two real replicas under load. Run it by scripts/drill; docs/runbook.md has the results."""

import re
import signal
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from stack import REPLICAS, ROOT, Stack, new_stack, run, wait_for, web
from traffic import HOLDINGS, MARGINS, PRICE, Call, User, sign_in, traffic, traffic_for

RATE = 20
MEMORY_LIMIT_MB = 1024  # The chart's.
MISSPELT: Call = ("get_ltp", {"instruments": ["NSE:INFY", *(f"relaince industrys {n}" for n in range(300))]})


@pytest.fixture
def stack() -> Iterator[Stack]:
    with new_stack() as stack:
        yield stack


def start(stack: Stack, calls_per_minute: int = 1_000_000, prefix: str = "AB") -> list[User]:
    stack.config += "limits = { reads_per_second = 9000, quotes_per_second = 100 }\n"
    stack.config += f"[limits]\ncalls_per_minute = {calls_per_minute}\n"
    stack.start()
    return sign_in(stack.url, 10, prefix)


def report(drill: str, result: object) -> None:
    print(f"\n{drill}: {result}", end=" ")


def restart_in_turn(stack: Stack) -> None:
    for name in REPLICAS:
        assert stack.stop(name) == 0
        stack.start_replica(name)
        time.sleep(2)  # For the proxy to see that it is back.


def assert_recovers(users: list[User]) -> None:
    began = time.monotonic()
    wait_for("recovery", lambda: all(user.call(MARGINS) == "ok" for user in users))
    report("  served again after", f"{time.monotonic() - began:.1f} s")


def fault(stack: Stack, **effect: object) -> None:
    web.delete(f"{stack.controls}/faults").raise_for_status()
    web.post(f"{stack.controls}/faults", json={"path": "/user/margins", "effect": effect}).raise_for_status()


def megabytes(stack: Stack, measure: str) -> int:
    """What the first replica holds now (VmRSS), or the most that it has held (VmHWM)."""
    status = Path(f"/proc/{stack.children[REPLICAS[0]].pid}/status").read_text()
    return int(re.findall(rf"{measure}:\s*(\d+)", status)[0]) // 1024


def test_rolling_restart(stack: Stack) -> None:
    users = start(stack)
    fault(stack, type="delay", millis=3000)  # So that calls are in flight as each replica stops.
    with traffic(users, RATE, MARGINS, PRICE) as seen:
        restart_in_turn(stack)
    report("Rolling restart", seen)
    assert set(seen.outcomes) == {"ok"}


def test_rotation_of_every_key(stack: Stack) -> None:
    users = start(stack)
    old, new = stack.master_key.read_text().strip(), stack.cli("keys", "generate").strip()
    old_public_key, old_token_keys = stack.cli("audit", "key"), token_keys(stack)
    earlier = stack.folder / "checkpoint.txt"
    with traffic(users, RATE, MARGINS, PRICE) as seen:
        wait_for("a checkpoint", lambda: any((stack.folder / "archive").rglob("*.*")))
        earlier.write_text(stack.cli("audit", "checkpoint"))
        stack.cli("keys", "rotate", "token")
        stack.cli("keys", "rotate", "checkpoint")
        for keys in (f"{old},{new}", f"{new},{old}"):
            stack.master_key.write_text(keys)
            restart_in_turn(stack)
        stack.cli("keys", "reseal")
        stack.master_key.write_text(new)
        restart_in_turn(stack)
        for user in users[::2]:
            user.refresh()
        time.sleep(3)
    report("Rotation of every key", seen)
    assert set(seen.outcomes) == {"ok"}
    assert token_keys(stack) - old_token_keys and stack.cli("audit", "key") != old_public_key
    keys_ever = [f"--key={key}" for key in stack.cli("audit", "key", "--all").split()]
    stack.cli("audit", "verify", "--database", f"--since={earlier}", *keys_ever)


def token_keys(stack: Stack) -> set[str]:
    return {key["kid"] for key in web.get(f"{stack.url}/.well-known/jwks.json").json()["keys"]}


def test_redis_down(stack: Stack) -> None:
    limit, seconds = 60, 10
    greedy, *others = start(stack, calls_per_minute=limit)
    with traffic(others, RATE / 2, MARGINS) as seen:
        time.sleep(2)
        stack.stop("redis", signal.SIGKILL)
        limited = traffic_for(seconds, [greedy], RATE * 2, MARGINS)
        stack.start_redis()
        time.sleep(3)
    report("Redis down", seen)
    report(f"  one user far over {limit} calls a minute", limited)
    assert set(seen.outcomes) == {"ok"}
    assert set(limited.outcomes) == {"ok", "rate_limited"}
    assert limited.outcomes["ok"] <= limit * (1 + (seconds + 1) / 60)


def test_postgres_down(stack: Stack) -> None:
    users = start(stack)
    with traffic(users, RATE, MARGINS) as first:
        time.sleep(2)
        stack.stop("postgres", signal.SIGQUIT)
        seen = traffic_for(8, users, RATE, MARGINS)
    report("Postgres down", seen)
    assert "ok" in first.outcomes
    assert set(seen.outcomes) <= {"HTTP 503", "gateway_unavailable", "audit_unavailable"}
    assert not any(map(stack.is_ready, REPLICAS))
    stack.start_postgres()
    assert_recovers(users)


def start_broker_tls(stack: Stack) -> None:
    """Puts the sandbox behind TLS, so that the gateway tunnels to it with CONNECT."""
    host, certificate = stack.host["broker-tls"], stack.folder / "broker.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=broker -addext basicConstraints=CA:FALSE"
    names = f"subjectAltName=IP:{host}"
    run(*request.split(), "-addext", names, "-out", certificate, "-keyout", f"{certificate}.key")
    front = f"listen tls\n bind broker-tls:8443 ssl crt {certificate}\n server sandbox sandbox:8081\n"
    stack.spawn("broker-tls", 8443, "haproxy", "-f", stack.write("tls.cfg", front, "broker-tls"))
    stack.variables["SSL_CERT_FILE"] = str(certificate)
    stack.config = stack.config.replace("http://sandbox:8081", "https://broker-tls:8443")


def start_tinyproxy(stack: Stack) -> None:
    settings = (ROOT / "deploy/egress/tinyproxy.conf").read_text()
    settings = re.sub(r"10\.0\.8\.5|203\.0\.113\.10", stack.host["egress"], settings)
    settings = settings.replace("10.0.0.0/8", "127.0.0.0/8").replace(" 443", " 8443")
    stack.write("brokers.txt", stack.host["broker-tls"], "egress")
    file = stack.write("tinyproxy.conf", settings.replace("/etc/tinyproxy", str(stack.folder)), "egress")
    stack.spawn("egress", 3128, "tinyproxy", "-d", "-c", file)


def test_egress_proxy_down(stack: Stack) -> None:
    start_broker_tls(stack)
    start_tinyproxy(stack)
    stack.config = stack.config.replace("direct = true", 'proxy = "http://egress:3128"')
    users = start(stack)
    assert set(traffic_for(2, users, RATE, MARGINS).outcomes) == {"ok"}
    stack.stop("egress", signal.SIGKILL)
    heard = len(web.get(f"{stack.controls}/requests").json())
    seen = traffic_for(6, users, RATE, MARGINS)
    leaked = len(web.get(f"{stack.controls}/requests").json()) - heard
    report("Egress proxy down", f"{seen}; {leaked} requests reached the broker")
    assert set(seen.outcomes) == {"broker_unreachable"} and leaked == 0
    start_tinyproxy(stack)
    assert_recovers(users)


def test_slow_broker(stack: Stack) -> None:
    users = start(stack)
    fault(stack, type="delay", millis=30_000)
    with traffic(users, RATE / 2, HOLDINGS) as others:
        seen = traffic_for(10, users, RATE, MARGINS)
    report("Slow broker", seen)
    report("  its other endpoints", others)
    assert set(seen.outcomes) <= {"broker_timeout", "timeout"} and set(others.outcomes) == {"ok"}
    web.delete(f"{stack.controls}/faults").raise_for_status()
    assert_recovers(users)


def sustainable_rate(users: list[User], call: Call, seconds: float = 5) -> float:
    """Calls a second, when each user waits for one answer before asking again."""
    began = time.monotonic()

    def count(user: User) -> int:
        answered = 0
        while time.monotonic() < began + seconds:
            answered += user.call(call) == "ok"
        return answered

    with ThreadPoolExecutor(len(users)) as pool:
        return sum(pool.map(count, users)) / (time.monotonic() - began)


@pytest.mark.parametrize("call", [HOLDINGS, MISSPELT], ids=["the broker tires", "the gateway tires"])
def test_five_times_the_load(stack: Stack, call: Call) -> None:
    seconds = 30
    users = start(stack, prefix="BIG")  # Large accounts, so that the callers are not the first to tire.
    stack.stop(REPLICAS[1])  # Filling both would take more threads than one Python process can drive.
    rate = sustainable_rate(users, call)
    before = megabytes(stack, "VmRSS")
    with traffic(users, 5 * rate, call) as seen:
        time.sleep(seconds / 2)
        halfway = megabytes(stack, "VmHWM")
        time.sleep(seconds / 2)
    peak = megabytes(stack, "VmHWM")
    report(f"Five times {rate:.0f} calls a second", seen)
    report("  a replica's memory", f"{before} MB before, a peak of {halfway} MB halfway and {peak} MB in all")
    assert len(seen.calls) >= 4.5 * rate * seconds, "this machine could not offer the load"
    assert seen.outcomes["ok"] >= rate * seconds / 2, "the excess crowded out the calls that could be served"
    assert peak < min(MEMORY_LIMIT_MB, 1.5 * halfway)
    assert_recovers(users)
    assert set(seen.outcomes) <= {"ok", "HTTP 503", "broker_busy", "broker_timeout", "timeout"}
