"""JSON from outside, which is parsed no further than needed."""

import msgspec

from shiphold.core.errors import InputError

Fields = dict[str, msgspec.Raw]

# msgspec raises these for JSON that is malformed, not UTF-8 or nested too deeply.
UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

encode = msgspec.json.Encoder().encode


def unreadable(error: Exception) -> InputError:
    if isinstance(error, RecursionError):
        return InputError("The body is nested too deeply. Keep it within 500 levels.")
    return InputError(f"The body is not valid JSON in UTF-8 ({error}).")
