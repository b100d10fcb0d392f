"""The HTTP client that calls models. Nothing else knows which library it is."""

import asyncio
from collections.abc import Iterable
from functools import lru_cache
from time import monotonic
from urllib.request import getproxies_environment, proxy_bypass

import aiohttp
from yarl import URL

from shiphold.core.access import is_loopback

CONNECT_SECONDS = 10.0
# Under the 5 s after which uvicorn and Node close an idle connection.
IDLE_SECONDS = 4.0


class UpstreamError(Exception):
    """`code` is unreachable, tls, timeout or connection_lost. It never holds a provider's text."""

    def __init__(self, code: str) -> None:
        super().__init__(code)
        self.code = code


_FAULTS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, ValueError)


def _fault(error: Exception) -> UpstreamError:
    if isinstance(error, aiohttp.ClientSSLError):
        return UpstreamError("tls")
    if isinstance(
        error,
        aiohttp.ClientConnectorError
        | aiohttp.ConnectionTimeoutError
        | aiohttp.ClientHttpProxyError
        | ValueError,  # a URL, host name or proxy that cannot be one
    ):
        return UpstreamError("unreachable")
    return UpstreamError("timeout" if isinstance(error, TimeoutError) else "connection_lost")


class Reply:
    # aiohttp's `sock_read` can fire while a slow app is what holds the stream up, and a timer for
    # each event is a large part of relaying it. So one timer looks in on whichever read is waiting.
    _deadline: float | None = None
    _timer: asyncio.TimerHandle | None = None

    def __init__(self, response: aiohttp.ClientResponse, silence: float) -> None:
        self._silence = silence
        self._response = response
        self.status = response.status
        self.content_type = response.headers.get("content-type", "")

    def headers(self) -> Iterable[tuple[str, str]]:
        return self._response.headers.items()

    async def read(self) -> bytes:
        """Whatever has arrived, as soon as anything has. Empty at the end."""
        content = self._response.content
        try:
            if (chunk := content.read_nowait()) or content.at_eof():
                return chunk
            self._deadline = monotonic() + self._silence
            if self._timer is None:
                self._watch()
            return await content.readany()
        except _FAULTS as error:
            raise _fault(error) from None
        finally:
            self._deadline = None

    def _watch(self) -> None:
        self._timer = None
        if self._deadline is None:
            return
        if (left := self._deadline - monotonic()) > 0:
            self._timer = asyncio.get_running_loop().call_later(left, self._watch)
        else:
            self._response.content.set_exception(TimeoutError())

    def close(self) -> None:
        """Hangs up, unless the reply was read to its end."""
        if self._timer:
            self._timer.cancel()
        self._response.release()


class Upstream:
    """One pool of connections. It follows no redirect and keeps no cookie."""

    def __init__(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=IDLE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=2**16,
            max_field_size=2**16,  # a gateway's cookie or policy header can pass the usual 8 KB
        )
        self._plan = lru_cache(maxsize=1024)(_plan)

    async def post(self, url: str, headers: dict[str, str], body: bytes, silence: float) -> Reply:
        """Returns once the headers are in. Each wait for the server may last `silence` seconds."""
        try:
            target, proxy, timeout = self._plan(url, silence)
            async with asyncio.timeout(silence):
                response = await self._session.post(
                    target,
                    # Bare bytes would be looked up in a registry, and their type guessed.
                    data=aiohttp.BytesPayload(body, content_type="application/json"),
                    headers=headers,
                    proxy=proxy,
                    timeout=timeout,
                    allow_redirects=False,
                )
        except _FAULTS as error:
            raise _fault(error) from None
        return Reply(response, silence)

    async def close(self) -> None:
        await self._session.close()


def _plan(url: str, silence: float) -> tuple[URL, str | None, aiohttp.ClientTimeout]:
    target = URL(url)
    host = target.host or ""
    direct = is_loopback(host) or proxy_bypass(f"{host}:{target.port}")
    proxy = None if direct else getproxies_environment().get(target.scheme)
    if proxy and "://" not in proxy:
        proxy = f"http://{proxy}"
    timeout = aiohttp.ClientTimeout(connect=min(CONNECT_SECONDS, silence * 0.9))
    return target, proxy, timeout
