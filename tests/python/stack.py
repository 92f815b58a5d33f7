"""docker-compose.yml as local processes. Each service gets a loopback address, and keeps its ports."""

import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from glob import glob
from pathlib import Path
from typing import Any

import requests

from conftest import PATIENCE_SECONDS

ROOT = Path(__file__).parents[2]
REPLICAS = ("gateway-1", "gateway-2")
NOBODY = 65534
# All that a managed database gives its customer: no superuser.
ADMINISTRATOR = "administrator"

web = requests.Session()
web.trust_env = False


def run(*command: str | Path, **options: Any) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
    return str(done.stdout)


def wait_for(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError):
            if holds():
                return
        time.sleep(0.1)
    raise TimeoutError(f"gave up waiting for {what}")


def binary() -> str:
    return os.path.abspath(os.environ["BROKER_MCP_BINARY"])


def postgres_program(name: str) -> str:
    folders = [os.environ.get("BROKER_MCP_POSTGRES_BIN", ""), *glob("/usr/lib/postgresql/*/bin")]
    return shutil.which(name, path=os.pathsep.join(filter(None, folders))) or name


class Stack:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        rendered = run("docker-compose", "config", "--format", "json", cwd=ROOT)
        self.services: dict[str, Any] = json.loads(rendered)["services"]
        network = f"127.{random.randrange(1, 255)}.{random.randrange(256)}"
        names = [*self.services, "egress", "broker-tls"]
        self.host = {name: f"{network}.{number}" for number, name in enumerate(names, 1)}
        self.url = f"http://{self.host['proxy']}:8080"
        self.controls = f"http://{self.host['sandbox']}:8082/sandbox"
        self.master_key = folder / "master.key"
        self.config = (ROOT / "deploy/compose/broker-mcp.toml").read_text()
        self.variables: dict[str, str] = {}
        self.children: dict[str, subprocess.Popen[bytes]] = {}
        # Postgres refuses to run as root.
        self.database_user = NOBODY if os.getuid() == 0 else None

    def localize(self, text: str, service: str) -> str:
        """Rewrites a container's addresses and paths to this stack's."""
        text = text.replace("127.0.0.1:8080", "proxy:8080").replace("127.0.0.1:8081", "sandbox:8081")
        text = text.replace("0.0.0.0:", f"{service}:")
        text = re.sub(r"/(etc|var/lib)/broker-mcp", str(self.folder), text)
        return re.sub(rf"\b({'|'.join(self.host)})(?=:\d)", lambda name: self.host[name[0]], text)

    def write(self, name: str, text: str, service: str) -> Path:
        file = self.folder / name
        file.write_text(self.localize(text, service))
        return file

    def spawn(self, service: str, port: int, *command: str | Path, **options: Any) -> None:
        log = self.folder / f"{service}.log"
        with log.open("a") as output:
            child = self.children[service] = subprocess.Popen(
                command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
            )

        def listens() -> bool:
            assert child.poll() is None, f"{service} stopped:\n{log.read_text()}"
            with socket.create_connection((self.host[service], port)):
                return True

        wait_for(service, listens)

    def stop(self, service: str, how: signal.Signals = signal.SIGTERM) -> int:
        child = self.children.pop(service)
        child.send_signal(how)
        return child.wait(PATIENCE_SECONDS)

    def environment(self, service: str) -> dict[str, str]:
        given = self.services[service].get("environment", {}) | self.variables
        config = self.write(f"{service}.toml", self.config, service)
        local = {name: self.localize(value, service) for name, value in given.items()}
        return local | {"BROKER_MCP_CONFIG": str(config)}

    def command(self, service: str) -> list[str]:
        return [self.localize(word, service) for word in self.services[service]["command"]]

    def cli(self, *arguments: str) -> str:
        return run(binary(), *arguments, env=self.environment(REPLICAS[0]))

    def start_postgres(self) -> None:
        settings = ["-h", self.host["postgres"], "-k", "", "-D", "postgres"]
        self.spawn("postgres", 5432, postgres_program("postgres"), *settings, user=self.database_user)
        is_ready = [postgres_program("pg_isready"), "-q", "-h", self.host["postgres"]]
        wait_for("Postgres", lambda: subprocess.call(is_ready) == 0)

    def start_redis(self) -> None:
        self.spawn("redis", 6379, *self.command("redis"), "--bind", self.host["redis"])

    def run_sql(self, sql: str, role: str = ADMINISTRATOR, database: str = "postgres") -> str:
        psql = [postgres_program("psql"), "-h", self.host["postgres"], "-U", role, "-d", database]
        return run(*psql, "-XAt", "-v", "ON_ERROR_STOP=1", input=sql)

    def create_postgres(self, roles: str | None = None) -> None:
        data = self.folder / "postgres"
        data.mkdir()
        os.chown(data, self.database_user or -1, -1)
        initdb = [postgres_program("initdb"), "--no-sync", "-A", "trust", "-E", "UTF8", "--locale=C"]
        run(*initdb, "-U", "postgres", data, user=self.database_user, cwd=self.folder)
        self.start_postgres()
        self.run_sql(f"CREATE ROLE {ADMINISTRATOR} LOGIN CREATEROLE CREATEDB", "postgres")
        self.run_sql(roles or (ROOT / "deploy/compose/roles.sql").read_text())

    def migrate(self) -> None:
        run(binary(), *self.command("migrate"), env=self.environment("migrate"))

    def start_storage(self, roles: str | None = None) -> None:
        self.create_postgres(roles)
        self.start_redis()
        (self.folder / "broker-mcp").symlink_to(binary())
        path = {"PATH": f"{self.folder}{os.pathsep}{os.defpath}"}
        run(*self.services["master-key"]["entrypoint"], cwd=self.folder, env=path)

    def start_replica(self, name: str) -> None:
        self.spawn(name, 9090, binary(), *self.command(name), env=self.environment(name))
        wait_for(f"{name} to be ready", lambda: self.is_ready(name))

    def is_ready(self, name: str) -> bool:
        assert self.children[name].poll() is None, (self.folder / f"{name}.log").read_text()
        return web.get(f"http://{self.host[name]}:9090/readyz", timeout=5).ok

    def start(self) -> None:
        self.start_storage()
        self.migrate()
        controls = f"--control-listen={self.host['sandbox']}:8082"
        sandbox = [binary(), *self.command("sandbox"), controls, "--rate-multiple=1000"]
        self.spawn("sandbox", 8081, *sandbox, env={})
        for name in REPLICAS:
            self.start_replica(name)
        proxy = (ROOT / "deploy/compose/haproxy.cfg").read_text()
        proxy = proxy.replace("parse-resolv-conf", "nameserver unused proxy:53")
        self.spawn("proxy", 8080, "haproxy", "-f", self.write("haproxy.cfg", proxy, "proxy"))

    def close(self) -> None:
        for service in reversed(list(self.children)):
            self.stop(service, signal.SIGQUIT if service == "postgres" else signal.SIGKILL)


@contextmanager
def new_stack() -> Iterator[Stack]:
    """A stack with nothing started yet, so that its config can be changed."""
    with tempfile.TemporaryDirectory(prefix="broker-mcp-stack-") as folder:
        os.chmod(folder, 0o755)
        stack = Stack(Path(folder))
        try:
            yield stack
        finally:
            stack.close()
