"""A JSON request body, split into its top-level fields and parsed no further than needed."""

import re
from typing import Any

import msgspec

from shiphold.core.config import Variant
from shiphold.core.json_text import UNREADABLE, Fields, encode, unreadable

_SURROGATES = re.compile(rb"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f][0-9a-f]{2}")
_split_object = msgspec.json.Decoder(Fields).decode
_split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode
_decode = msgspec.json.Decoder().decode


def split(body: bytes) -> Fields | None:
    """None for JSON that is not an object."""
    try:
        try:
            return _split(body)
        except msgspec.DecodeError:
            # JavaScript writes half a surrogate pair when an app cuts a string inside an emoji.
            return _split(_SURROGATES.sub(lambda match: match[1] or rb"\ufffd", body))
    except UNREADABLE as error:
        raise unreadable(error) from None


def _split(body: bytes) -> Fields | None:
    try:
        return _split_object(body)
    except msgspec.ValidationError:
        msgspec.json.decode(body, type=msgspec.Raw)
        return None


def raw(value: object) -> msgspec.Raw:
    return msgspec.Raw(encode(value))


def peek(fields: Fields, key: str) -> Any:
    """A field's value; None if it is absent or cannot be read."""
    field = fields.get(key)
    if field is None:
        return None
    try:
        return _decode(field)
    except UNREADABLE:
        return None


def items(fields: Fields, key: str) -> list[msgspec.Raw] | None:
    """A list's items, unparsed; None if the field is no list."""
    try:
        return _split_list(fields[key])
    except (KeyError, *UNREADABLE):
        return None


def members(item: msgspec.Raw) -> Fields:
    try:
        return _split_object(item)
    except UNREADABLE:
        return {}


def adjusted(fields: Fields, variant: Variant) -> Fields:
    """A copy with the variant's parameters dropped, then renamed, then set."""
    result = dict(fields)
    for key in variant.drop_params:
        result.pop(key, None)
    for old, new in variant.rename_params.items():
        if old in result:
            result.setdefault(new, result.pop(old))
    for key, value in variant.params.items():
        result[key] = raw(value)
    return result
