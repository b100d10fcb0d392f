"""Models, and the routes that apps call them by."""

from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, field_validator, model_validator

from shiphold.core.config.values import Name, Section


class Price(Section):
    """Money per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached_input: float | None = Field(default=None, ge=0)  # `input` unless stated


class Model(Section):
    url: str
    model: str = Field(default="", description="the provider's name; `Config` fills in the key")
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    price: Price | None = None

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("write the API's base URL, such as https://api.openai.com/v1")
        if parts.username or parts.password:
            raise ValueError("keep the key out of the URL: name its variable in `api_key_env`")
        return url.rstrip("/")

    def identity(self) -> dict[str, Any]:
        """The settings that an experiment's results depend on, so that it can refuse changes."""
        return self.model_dump(mode="json", include={"url", "model", "price"})


class Variant(Section):
    """A model and the way that it is called."""

    model: Name
    params: dict[str, JsonValue] = {}
    system_prompt: str | None = None

    @model_validator(mode="after")
    def _leaves_the_protocol_alone(self) -> Self:
        for key in ("model", "messages", "stream", "stream_options"):
            if key in self.params:
                raise ValueError(f"`params` cannot set {key!r}: the app or the router decides it")
        return self


class Route(Variant):
    """Who serves a request that no experiment claims."""
