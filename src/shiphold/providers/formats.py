"""Every wire format, by the name of its API."""

from shiphold.core.config import Api
from shiphold.providers.chat import Chat
from shiphold.providers.embeddings import Embeddings
from shiphold.providers.messages import Messages
from shiphold.providers.predict import Predict
from shiphold.providers.responses import Responses
from shiphold.providers.wire import WireFormat

FORMATS: dict[Api, WireFormat] = {
    wire.api: wire for wire in (Chat(), Responses(), Embeddings(), Messages(), Predict())
}
