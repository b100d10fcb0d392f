"""OpenAI's Embeddings API."""

from collections.abc import Iterable
from typing import Any

import msgspec

from shiphold.providers.usage import Usage, count
from shiphold.providers.wire import Meter, WireFormat


class _Reply(msgspec.Struct, gc=False):
    usage: Any = None
    error: Any = None


_decode = msgspec.json.Decoder(_Reply).decode


class _EmbeddingsMeter(Meter):
    def read_reply(self, body: bytes) -> None:
        reply = _decode(body)
        self.failed = bool(reply.error)
        tokens = count(reply.usage, "prompt_tokens") or count(reply.usage, "total_tokens")
        self.usage = None if tokens is None else Usage(tokens, 0)


class Embeddings(WireFormat):
    api = "embeddings"
    path = "/embeddings"
    meter = _EmbeddingsMeter
    prompt_keys = ("input",)
    generates = False
    can_fall_back = False  # another model's vectors would look right and mean something else

    def reply_text(self, reply: Any) -> Iterable[str]:
        return ()
