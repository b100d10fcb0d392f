"""Any model that takes JSON by POST, such as a ranker or a forecaster."""

from shiphold.providers.wire import Meter, WireFormat


class _PredictMeter(Meter):
    def read_reply(self, body: bytes) -> None:
        """Only the status says anything: a forecast may well have a field named `error`."""


class Predict(WireFormat):
    api = "predict"
    path = ""
    meter = _PredictMeter
    names_model = False
    generates = False
