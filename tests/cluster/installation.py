"""Whole installations as real processes on loopback, for tests and benchmarks."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.broker import Broker
from tests.clickhouse_front import Front
from tests.serving import Service, call, eventually


class Process:
    """One `shiphold` command in a process group of its own. It can be started again."""

    def __init__(self, log, arguments, probe, env=None):
        self.log, self._arguments, self._probe, self._env = log, arguments, probe, env or {}
        self.process = None

    def start(self):
        if not self.process:
            with self.log.open("ab") as output:
                self.process = subprocess.Popen(
                    [sys.executable, "-m", "shiphold", *map(str, self._arguments)],
                    env=os.environ | self._env,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
        return self

    def wait_until_ready(self):
        def answers():
            assert self.process.poll() is None, self.log.read_text()
            with suppress(OSError):
                return call(self._probe)[0] == 200

        eventually(answers, 120)

    def children(self):
        """The processes that it supervises."""
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        pids = sorted(int(pid) for task in tasks for pid in task.read_text().split())
        return [pid for pid in pids if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()]

    def kill(self):
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None

    def stop(self):
        self.process.terminate()
        code = self.process.wait(90)
        self.kill()
        return code


class _Installation(ExitStack):
    def __init__(self, folder, config):
        super().__init__()
        self.folder, self.config = Path(folder), Path(folder, "shiphold.yaml")
        self.folder.mkdir(exist_ok=True)
        self._text = config

    def _port(self):
        # Bound and never listening, so that the port stays ours while its process is dead.
        holder = self.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]

    def _process(self, name, role, path, *flags, env=None, port_flag="--port"):
        port = self._port()
        arguments = [role, "-c", self.config, port_flag, port, *flags]
        url = f"http://127.0.0.1:{port}"
        process = Process(self.folder / f"{name}.log", arguments, url + path, env)
        process.url, process.data = url, self.folder / name
        self.callback(process.kill)
        return process

    def __enter__(self):
        super().__enter__()
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def logs(self):
        return "".join(log.read_text() for log in self.folder.glob("*.log"))


class OneMachine(_Installation):
    def _start(self):
        self.config.write_text(self._text)
        admin, data = self._port(), self.folder / "serve"
        flags = ("--data", data, "--admin-port", admin)
        self.routers = [self._process("serve", "serve", "/readyz", *flags)]
        self.routers[0].start().wait_until_ready()
        self.service = Service(self.routers[0].url, f"http://127.0.0.1:{admin}", self.config, data)


class Cluster(_Installation):
    """Kafka, a front on ClickHouse, the analysis service, two routers and a collector."""

    def _start(self):
        self.front = self.enter_context(Front(self.folder / "clickhouse"))
        self.broker = self.enter_context(Broker(self.folder / "kafka"))
        self.config.write_text(
            f'kafka: {{brokers: "{self.broker.address}", partitions: 4}}\n'
            f'clickhouse: {{url: "{self.front.url}"}}\n{self._text}'
        )
        data = self.folder / "analysis"
        self.analysis = self._process(
            "analysis", "analysis", "/api/status", "--data", data, port_flag="--admin-port"
        )
        self.routers = [self.router(f"router-{number}") for number in (1, 2)]
        self.collectors = [
            self._process(f"collector-{number}", "collector", "/readyz") for number in (1, 2)
        ]
        started = [each.start() for each in (self.analysis, *self.routers, self.collectors[0])]
        for each in started:
            each.wait_until_ready()
        self.service = Service(self.routers[0].url, self.analysis.url, self.config, data)

    def router(self, name, *flags, env=None):
        flags = ("--data", self.folder / name, "--url", self.analysis.url, *flags)
        return self._process(name, "router", "/readyz", *flags, env=env)
