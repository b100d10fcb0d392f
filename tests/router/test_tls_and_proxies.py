"""The upstream client, in a process of its own: certificates are loaded once, at import."""

import asyncio
import os
import ssl
import subprocess
import sys

import pytest

from shiphold.providers import upstream

CALL = """
import asyncio, sys
from shiphold.providers.upstream import Upstream, UpstreamError

async def main():
    upstream = Upstream()
    try:
        reply = await upstream.post(sys.argv[1], {"authorization": "the-key"}, b"{}", 30)
        print(reply.status)
    except UpstreamError as error:
        print(error.code)
    await upstream.close()

asyncio.run(main())
"""
# A reserved name, which only the test's own proxy is ever asked for.
HOST = "model.invalid"


async def call(url, **variables):
    inherited = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", CALL, url, env=inherited | variables, stdout=subprocess.PIPE
    )
    return (await process.communicate())[0].decode().strip()


@pytest.fixture
async def secure(rig, tmp_path, program):
    program("openssl")
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    names = f"subjectAltName=IP:127.0.0.1,DNS:{HOST}"
    options = ["-addext", names, "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *options], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    return await rig.listen(rig.large.handle, ssl=context), str(certificate)


async def test_a_certificate_must_be_trusted_before_anything_is_sent(rig, secure):
    url, certificate = secure
    assert (await call(url), rig.large.seen) == ("tls", [])
    assert await call(url, SSL_CERT_FILE=certificate) == "200"


async def test_a_proxy_carries_remote_calls_unseen_and_loopback_calls_not_at_all(rig, secure):
    url, certificate = secure
    heads = []

    async def pipe(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        back, forth = await asyncio.open_connection("127.0.0.1", int(url.rpartition(":")[2]))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pipe(reader, forth), pipe(back, writer), return_exceptions=True)

    async with await asyncio.start_server(tunnel, "127.0.0.1", 0) as proxy:
        address = f"me:pw@127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        variables = {"HTTPS_PROXY": address, "SSL_CERT_FILE": certificate}
        assert await call(f"https://{HOST}/v1", **variables) == "200"
        assert await call(url, **variables) == "200"
    (head,) = heads
    assert head.startswith(f"CONNECT {HOST}:443".encode())
    assert b"Proxy-Authorization: Basic bWU6cHc=" in head
    assert b"the-key" not in head
    assert "Proxy-Authorization" not in rig.large.seen[0].headers


@pytest.mark.parametrize(
    ("no_proxy", "direct"), [(HOST, True), (f"{HOST}:8000", True), (f"{HOST}:9000", False)]
)
def test_no_proxy_may_name_a_port(monkeypatch, no_proxy, direct):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    _, proxy, _ = upstream._plan(f"http://{HOST}:8000/v1", 30)
    assert (proxy is None) == direct
