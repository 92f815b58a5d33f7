"""Follows the runbook's steps for a restore, on real processes. Run it by scripts/drill."""

import json
import shutil
from collections.abc import Callable, Iterator
from signal import SIGQUIT
from typing import Any

import pytest

from stack import REPLICAS, Stack, new_stack, postgres_program, run, wait_for
from traffic import MARGINS, Call, User, sign_in, traffic_for

Restore = Callable[[], None]


@pytest.fixture
def stack() -> Iterator[Stack]:
    with new_stack() as stack:
        stack.config = stack.config.replace("[archive]", "[archive]\nevery_seconds = 1")
        stack.start()
        yield stack


def postgres(stack: Stack, program: str, *arguments: str) -> None:
    run(postgres_program(program), "-h", stack.host["postgres"], "-U", "postgres", *arguments)


def dump(stack: Stack) -> Restore:
    file = str(stack.folder / "backup.dump")
    postgres(stack, "pg_dump", "--format=custom", f"--file={file}", "broker_mcp")

    def restore() -> None:
        stack.stop("postgres", SIGQUIT)
        shutil.rmtree(stack.folder / "postgres")
        stack.create_postgres()
        postgres(stack, "pg_restore", "--exit-on-error", "--dbname=broker_mcp", file)

    return restore


def base_backup(stack: Stack) -> Restore:
    copy, data = stack.folder / "backup", stack.folder / "postgres"
    postgres(stack, "pg_basebackup", "--checkpoint=fast", "--no-sync", f"--pgdata={copy}")

    def restore() -> None:
        stack.stop("postgres", SIGQUIT)
        run("chown", "-R", f"--reference={data}", copy)
        shutil.rmtree(data)
        copy.rename(data)
        stack.start_postgres()

    return restore


def admin(stack: Stack, *arguments: str) -> Any:
    return json.loads(stack.cli("admin", *arguments))


def archived(stack: Stack) -> list[dict[str, Any]]:
    segments = sorted((stack.folder / "archive").rglob("*.jsonl"))
    return [json.loads(line) for segment in segments for line in segment.read_text().splitlines()]


def buy(quantity: int) -> Call:
    terms = {"tradingsymbol": "INFY", "transaction_type": "BUY", "product": "CNC", "order_type": "MARKET"}
    return "place_order", terms | {"quantity": quantity}


def propose(trader: User, quantity: int) -> Any:
    outcome, proposal = trader.answer(buy(quantity))
    assert outcome == "ok"
    return proposal


def approve(trader: User, proposal: Any) -> None:
    trader.browser.submit(trader.browser.open(proposal["approval_url"]))


@pytest.mark.parametrize("back_up", [dump, base_backup])
def test_restore(stack: Stack, back_up: Callable[[Stack], Restore]) -> None:
    steady, refreshed, revoked = sign_in(stack.url, 3)
    trader = User(stack.url, "NEW1", trade="yes")
    approve(trader, propose(trader, 1))
    page_left_open = trader.browser.open(propose(trader, 2)["approval_url"])
    keys = [f"--key={stack.cli('audit', 'key').strip()}"]
    stack.cli("audit", "checkpoint")
    restore = back_up(stack)

    # All of this is lost.
    trader.browser.submit(page_left_open)
    assert set(traffic_for(1, [steady], 20, MARGINS).outcomes) == {"ok"}
    refreshed.refresh()
    late = User(stack.url, "LATE1")
    keys.append(f"--key={stack.cli('keys', 'rotate', 'checkpoint').split()[-1]}")
    admin(stack, "revoke-user", f"--user={revoked.id}", "--reason=a stolen phone")
    wait_for("the archive", lambda: any(record["tool"] == "revoke_user" for record in archived(stack)))

    for name in REPLICAS:
        assert stack.stop(name) == 0
    lost = archived(stack)
    restore()
    stack.migrate()
    stack.cli("audit", "verify", "--database", *keys)
    for record in lost:
        if (record["tool"], record["outcome"]) == ("revoke_user", "started"):
            asked = json.loads(record["arguments"])["asked"]
            admin(stack, "revoke-user", f"--user={asked['user']}", f"--reason={asked['reason']}")
    for name in REPLICAS:
        stack.start_replica(name)
    wait_for("the gateway to notice", lambda: admin(stack, "halts"))

    wait_for("the proxy", lambda: steady.call(MARGINS) == "ok")
    steady.refresh()
    assert [user.call(MARGINS) for user in (steady, revoked, late)] == ["ok", "HTTP 401", "HTTP 401"]
    with pytest.raises(AssertionError, match="invalid_grant"):
        refreshed.refresh()
    assert User(stack.url, late.id).call(MARGINS) == "ok"
    assert trader.call(buy(3)) == "guardrail_halted"
    book = admin(stack, "book", f"--user={trader.id}")["orders"]
    assert [line["finding"] for line in book] == ["agrees", "unexpected_at_broker"]

    assert admin(stack, "recover", "--reason=restored from a backup")["new_log"]
    keys.append(f"--key={stack.cli('keys', 'rotate', 'checkpoint').split()[-1]}")
    stack.cli("doctor")
    trader.browser.submit(page_left_open)
    approve(trader, propose(trader, 3))
    requests = trader.answer(("get_order_requests", {}))[1]["requests"]
    assert [request["status"] for request in requests] == ["approved", "lost", "approved"]
    assert len(admin(stack, "book", f"--user={trader.id}")["orders"]) == len(book) + 1
    stack.cli("audit", "checkpoint")
    wait_for("the new log", lambda: any(record["tool"] == "recover" for record in archived(stack)))
    for name in REPLICAS:
        assert stack.stop(name) == 0
    stack.cli("audit", "verify", "--database", *keys)
    assert stack.cli("audit", "verify", "--archive", *keys).count("Proved complete") == 2
