"""Fixtures for checks that drive the real binary with other people's tools. Run them by scripts/checks."""

import os
import re
import subprocess
import time
from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.parse import urljoin

import pytest
import requests

PATIENCE_SECONDS = 120


def environment(variables):
    """These variables and the inherited ones, without the developer's settings for the gateway."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("BROKER_MCP_") or name == "BROKER_MCP_POSTGRES_BIN"
    }
    return inherited | variables


class Process:
    """The binary, running in a folder of its own and deaf to the developer's settings."""

    def __init__(self, folder, arguments, variables):
        self.log = folder / "output.log"
        with self.log.open("w") as log:
            self.child = subprocess.Popen(
                [os.path.abspath(os.environ["BROKER_MCP_BINARY"]), *arguments],
                cwd=folder,
                env=environment(variables),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def word_after(self, label):
        """Waits until `label` is printed, and gives the word after it."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := re.search(re.escape(label) + r"\s*(\S+)\s", self.log.read_text())):
            is_waiting = self.child.poll() is None and time.monotonic() < deadline
            assert is_waiting, f"{label!r} was never printed:\n{self.log.read_text()}"
            time.sleep(0.05)
        return found[1]

    def stop(self):
        self.child.terminate()
        try:
            self.child.wait(PATIENCE_SECONDS)
        finally:
            self.child.kill()


@dataclass
class Demo:
    connector_url: str
    ops_url: str


class Form(HTMLParser):
    """A page's form, with the fields that its first button sends."""

    def __init__(self, html):
        super().__init__()
        self.action, self.fields, self.has_button = None, {}, False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        is_off = given.get("type") in ("checkbox", "radio") and "checked" not in given
        is_sent = (tag == "input" and not is_off) or (tag == "button" and not self.has_button)
        self.has_button |= tag == "button"
        if tag == "form":
            self.action = given.get("action", "")
        elif is_sent and "name" in given:
            self.fields[given["name"]] = given.get("value", "")


class Browser:
    """Just enough of a browser: cookies, redirects and forms."""

    def __init__(self):
        self.session = requests.Session()
        self.session.trust_env = False

    def open(self, url):
        return self.session.get(url, timeout=PATIENCE_SECONDS)

    def submit(self, page, *, follow=True, **changes):
        form = Form(page.text)
        assert form.action is not None, f"{page.url} has no form:\n{page.text}"
        action = urljoin(page.url, form.action)
        fields = form.fields | changes
        return self.session.post(action, fields, allow_redirects=follow, timeout=PATIENCE_SECONDS)

    def sign_in(self, url, user_id, **choices):
        """From our consent or reconnect page, through the sandbox's login, to the last page."""
        brokers_page = self.submit(self.open(url), **choices)
        return self.submit(brokers_page, user_id=user_id)


@pytest.fixture(scope="session")
def start(tmp_path_factory):
    """Starts the binary with these arguments and environment variables, until the run ends."""
    processes = []

    def start(*arguments, **variables):
        processes.append(Process(tmp_path_factory.mktemp(arguments[0]), arguments, variables))
        return processes[-1]

    yield start
    for process in processes:
        process.stop()


@pytest.fixture(scope="session")
def demo(start):
    process = start("demo", "--listen", "127.0.0.1:0", "--data-dir", "data")
    return Demo(process.word_after("Connector URL:"), process.word_after("Ops and fault controls:"))


@pytest.fixture
def browser():
    browser = Browser()
    with browser.session:
        yield browser


@pytest.fixture
def anyio_backend():
    return "asyncio"
