"""Signed-in users of a stack, and a steady stream of their calls."""

import base64
import hashlib
import itertools
import json
import secrets
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

from conftest import PATIENCE_SECONDS, Browser
from stack import web

REDIRECT = "http://127.0.0.1/never-visited"
MOST_CALLERS = 4000

Call = tuple[str, dict[str, Any]]
MARGINS: Call = ("get_margins", {})
HOLDINGS: Call = ("get_holdings", {})
PRICE: Call = ("get_ltp", {"instruments": ["NSE:INFY"]})

connections = threading.local()


class User:
    def __init__(self, url: str, user_id: str, **choices: str) -> None:
        self.url, self.id, self.browser = url, user_id, Browser()
        client = {"redirect_uris": [REDIRECT], "token_endpoint_auth_method": "none"}
        self.client_id = web.post(f"{url}/register", json=client).json()["client_id"]
        verifier = secrets.token_urlsafe(40)
        code = self.authorize(verifier, choices)
        self.redeem(grant_type="authorization_code", code=code, code_verifier=verifier, redirect_uri=REDIRECT)

    def authorize(self, verifier: str, choices: dict[str, str]) -> str:
        query = {
            "response_type": "code",
            "client_id": self.client_id,
            "redirect_uri": REDIRECT,
            "code_challenge": base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())[:-1],
            "code_challenge_method": "S256",
        }
        browser = self.browser
        with browser.session:
            login = browser.submit(browser.open(f"{self.url}/authorize?{urlencode(query)}"), **choices)
            callback = browser.submit(login, follow=False, user_id=self.id).headers["location"]
            back = browser.session.get(callback, allow_redirects=False)
        assert back.is_redirect, back.text
        return str(parse_qs(urlsplit(back.headers["location"]).query)["code"][0])

    def redeem(self, **form: str) -> None:
        reply = web.post(f"{self.url}/token", form | {"client_id": self.client_id})
        assert reply.ok, reply.text
        self.tokens = reply.json()

    def refresh(self) -> None:
        self.redeem(grant_type="refresh_token", refresh_token=self.tokens["refresh_token"])

    def call(self, call: Call) -> str:
        """Gives `ok`, an error's code, an HTTP status or what broke the connection. Never tries twice."""
        return self.answer(call)[0]

    def answer(self, call: Call) -> tuple[str, Any]:
        """The outcome, and the data of a success."""
        parameters = {"name": call[0], "arguments": call[1]}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters}
        headers = {
            "authorization": f"Bearer {self.tokens['access_token']}",
            "content-type": "application/json",
            "accept": "application/json, text/event-stream",
        }
        fresh = HTTPConnection(urlsplit(self.url).netloc, timeout=PATIENCE_SECONDS)
        connection = vars(connections).setdefault(self.url, fresh)
        try:
            connection.request("POST", "/mcp", json.dumps(message).encode(), headers)
            reply = connection.getresponse()
            body = reply.read()
        except (OSError, HTTPException) as error:
            connection.close()
            return type(error).__name__, None
        if reply.status != 200:
            return f"HTTP {reply.status}", None
        result = json.loads(body)["result"]
        if result.get("isError"):
            return json.loads(result["content"][0]["text"])["code"], None
        return "ok", result["structuredContent"]["data"]


def sign_in(url: str, count: int, prefix: str = "AB") -> list[User]:
    return [User(url, f"{prefix}{number:04}") for number in range(count)]


@dataclass
class Seen:
    """Each call's outcome, and the seconds from when it was due until its answer."""

    calls: list[tuple[str, float]] = field(default_factory=list)

    @property
    def outcomes(self) -> Counter[str]:
        return Counter(outcome for outcome, _ in self.calls)

    def __str__(self) -> str:
        parts = []
        for outcome, count in self.outcomes.most_common():
            times = sorted(seconds for seen, seconds in self.calls if seen == outcome)
            parts.append(f"{count} {outcome} (median {times[count // 2]:.2f} s, slowest {times[-1]:.2f} s)")
        return "; ".join(parts)


@contextmanager
def traffic(users: Sequence[User], per_second: float, *calls: Call) -> Iterator[Seen]:
    """Sends at this rate however slow the answers are. What was seen is complete once the block ends."""
    seen, done = Seen(), threading.Event()
    sent: list[Future[tuple[str, float]]] = []

    def timed(user: User, call: Call, due: float) -> tuple[str, float]:
        return user.call(call), time.monotonic() - due

    def send() -> None:
        due = time.monotonic()
        for user, call in itertools.cycle(itertools.product(users, calls)):
            due += 1 / per_second
            if done.wait(due - time.monotonic()):
                return
            sent.append(pool.submit(timed, user, call, due))

    with ThreadPoolExecutor(MOST_CALLERS) as pool:
        sender = pool.submit(send)
        try:
            yield seen
        finally:
            done.set()
            sender.result()
    seen.calls = [call.result() for call in sent]


def traffic_for(seconds: float, users: Sequence[User], per_second: float, *calls: Call) -> Seen:
    with traffic(users, per_second, *calls) as seen:
        time.sleep(seconds)
    return seen
