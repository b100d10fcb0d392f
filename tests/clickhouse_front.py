"""A thin HTTP front on chDB, so that tests can share one store between processes.

It speaks just enough of ClickHouse's HTTP interface for clickhouse-connect's HTTP client. It has
no users, grants or replication, so it proves nothing about those.
"""

import asyncio
import base64
import json
import os
import queue
import re
import socket
import ssl
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

_TRANSPORT = {
    "client_protocol_version",
    "database",
    "enable_http_compression",
    "http_headers_progress_interval_ms",
    "query",
    "query_id",
    "send_progress_in_http_headers",
    "wait_end_of_query",
}
_FIELD_BYTES = 128 * 1024  # ClickHouse's default http_max_field_value_size
_INSERT = re.compile(rb"(INSERT INTO [^\n]+?) FORMAT (JSONEachRow|Native)\n")


class Front:
    """Runs as a process of its own over `folder`, on loopback. Entering starts it.

    `credentials` is (user, password). `tls` is (certificate file, key file), and `client_ca`
    then demands a client certificate. `defaults` are settings, as a user's profile would set.
    """

    def __init__(self, folder, *, credentials=None, tls=None, client_ca=None, defaults=None):
        # Bound and never listening: the port stays ours while the process is dead.
        self._holder = socket.socket()
        self._holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._holder.bind(("127.0.0.1", 0))
        self.port = self._holder.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.process = None
        self._options = {
            "folder": Path(folder).resolve(),
            "port": self.port,
            "credentials": credentials,
            "tls": tls,
            "client_ca": client_ca,
            "defaults": defaults or {},
        }

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self._holder.close()

    def start(self):
        """Returns once it answers. Does nothing if it is running."""
        if self.process:
            return
        # -P keeps this folder, whose names could hide real packages, off the import path.
        self.process = subprocess.Popen(
            [sys.executable, "-P", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.process.stdin.write(json.dumps(self._options, default=str).encode() + b"\n")
        self.process.stdin.flush()
        if self.process.stdout.readline() != b"ready\n":
            self.kill()
            raise RuntimeError("The front did not start; see its standard error.")

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None


def _quoted(text):
    return "'" + str(text).replace("\\", "\\\\").replace("'", "\\'") + "'"


class _Engine:
    def __init__(self, folder, defaults):
        import chdb

        self._uploads = folder / "uploads"
        self._uploads.mkdir(parents=True, exist_ok=True)
        self._connect = lambda: chdb.connect(str(folder / "engine"))
        self._defaults = defaults
        self._idle = defaultdict(queue.SimpleQueue)  # connections, by database and settings
        self._keeps_it_open = self._connect()

    def answer(self, fields, body):
        if any(len(value.encode()) > _FIELD_BYTES for value in fields.values()):
            raise RuntimeError("Code: 1000. HTML Form Exception: Field value too long")
        bound = {k.removeprefix("param_"): v for k, v in fields.items() if k.startswith("param_")}
        settings = self._defaults | {
            k: v for k, v in fields.items() if k not in _TRANSPORT and not k.startswith("param_")
        }
        setup = [f"SET {name} = {_quoted(value)}" for name, value in settings.items()]
        setup.append(f"USE `{fields.get('database', 'default')}`")
        idle = self._idle[tuple(setup)]
        try:
            connection = idle.get_nowait()
        except queue.Empty:
            connection = self._connect()
            for statement in setup:
                connection.query(statement)
        text = fields["query"].encode() + b"\n" + body if "query" in fields else body
        try:
            return self._run(connection, text, bound)
        finally:
            idle.put(connection)

    def _run(self, connection, text, bound):
        insert = _INSERT.match(text)
        if not insert:
            return connection.query(text.decode(), "TabSeparated", params=bound).bytes()
        with tempfile.NamedTemporaryFile(dir=self._uploads) as file:
            file.write(memoryview(text)[insert.end() :])
            file.flush()
            target, form = insert[1].decode(), insert[2].decode()
            connection.query(f"{target} FROM INFILE {_quoted(file.name)} FORMAT {form}")
        return b""


async def _listen(folder, port, credentials, tls, client_ca, defaults):
    from aiohttp import web

    engine = _Engine(Path(folder), defaults)

    def failure(message, status=500):
        code = re.search(r"Code: (\d+)", message)
        headers = {"X-ClickHouse-Exception-Code": code[1] if code else "1002"}
        return web.Response(status=status, text=message, headers=headers)

    def is_allowed(headers):
        if headers.get("X-ClickHouse-SSL-Certificate-Auth") == "on":
            return bool(client_ca) and "Authorization" not in headers
        return not credentials or headers.get("Authorization") == (
            "Basic " + base64.b64encode(":".join(credentials).encode()).decode()
        )

    async def handle(request):
        if not is_allowed(request.headers):
            return failure("Code: 516. Authentication failed. (AUTHENTICATION_FAILED)", 403)
        fields, body = dict(request.query), b""
        if request.content_type == "multipart/form-data":
            fields |= await request.post()
        else:
            body = await request.read()
        try:
            return web.Response(body=await asyncio.to_thread(engine.answer, fields, body))
        except Exception as error:
            return failure(str(error))

    context = None
    if tls:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=client_ca)
        context.load_cert_chain(*tls)
        context.verify_mode = ssl.CERT_REQUIRED if client_ca else ssl.CERT_NONE
    app = web.Application(client_max_size=2**32)
    app.router.add_post("/", handle)
    runner = web.AppRunner(app, access_log=None, max_line_size=2**20)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port, ssl_context=context, reuse_address=True).start()
    print("ready", flush=True)
    # Standard input closes when the test dies, however it dies.
    asyncio.get_running_loop().add_reader(0, os._exit, 0)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_listen(**json.loads(sys.stdin.readline())))
