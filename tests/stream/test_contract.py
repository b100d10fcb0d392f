"""What a collector may count on, whichever transport it reads."""

import msgspec
import pytest

from shiphold.core.events import Capture, Event, Interaction, Outcome, ShadowPair
from shiphold.stream.kafka import consumer
from shiphold.stream.spool import SpoolWriter
from shiphold.stream.spool_reader import SpoolReader
from tests.stream.conftest import batches, drain, peek

SMALL_BATCH_BYTES = 50_000


class OneMachine:
    def __init__(self, spool):
        self._spool = spool

    def deliver(self):
        """The collector reads the spool itself."""

    def open(self):
        return SpoolReader(self._spool.folder, SMALL_BATCH_BYTES)


class ManyMachines:
    def __init__(self, kafka):
        self._kafka, self._shipper, self._source = kafka, kafka.shipper(), None

    def deliver(self):
        while not self._shipper.ship():
            pass

    def open(self):
        if self._source:
            self._source.close()
        self._source = self._kafka.source()
        return self._source


@pytest.fixture(params=["spool", "kafka"])
def transport(request, spool, monkeypatch):
    if request.param == "spool":
        return OneMachine(spool)
    monkeypatch.setattr(consumer, "BATCH_BYTES", SMALL_BATCH_BYTES)
    return ManyMachines(request.getfixturevalue("kafka"))


def test_nothing_written_reads_as_an_empty_end(transport):
    last = batches(transport.open())[-1]
    assert (last.lines, list(last.unreadable), dict(last.expired)) == ([], [], {})


async def test_every_kind_of_event_arrives_as_it_was_written(transport, spool):
    base = {"id": "r1", "time_us": 1, "received_us": 2}
    call = {**base, "route": "r", "model": "m"}
    events = [
        Interaction(**call, config_hash="h", status="ok", user_id="zoë\n", attributes={"a": "'"}),
        Outcome(**base, name="rating", value=0.1, request_id="r1"),
        ShadowPair(
            **call, config_hash="h", shadow="s", status="ok", live_model="m", live_status="ok"
        ),
        # The largest there can be: JSON spells this character with six bytes.
        Capture(**call, api="chat", prompt="\1" * 100_000, reply="\1" * 100_000, expires_us=3),
    ]
    async with SpoolWriter(spool.folder, max_bytes=2**30) as writer:
        await writer.commit(events)
    transport.deliver()
    arrived = [msgspec.json.decode(line, type=Event) for line in drain(transport.open())]
    assert sorted(arrived, key=repr) == sorted(events, key=repr)


def test_lines_come_again_until_acknowledged_and_then_no_more(transport, spool):
    written = spool.write_events(20)
    transport.deliver()
    source = transport.open()
    peek(source)
    peek(source)
    assert drain(source) == written
    assert drain(source) == []
    later = spool.write_events(3)
    transport.deliver()
    assert drain(source) == later


def test_a_restart_repeats_only_what_was_not_acknowledged(transport, spool):
    spool.write_events(20)
    transport.deliver()
    source = transport.open()
    drain(source)
    unacknowledged = spool.write_events(20)
    transport.deliver()
    peek(source)
    assert drain(transport.open()) == unacknowledged


def test_a_backlog_comes_in_bounded_batches_with_each_line_once(transport, spool):
    written = spool.write_events(6000)
    transport.deliver()
    taken = batches(transport.open())
    assert max(len(batch.lines) for batch in taken) <= 1500
    assert sorted(line for batch in taken for line in batch.lines) == written


def test_a_line_that_is_not_json_is_passed_on_with_its_neighbours(transport, spool):
    written = spool.write([b'{"id":"a"}', b"\xff not JSON", b'{"user_id":7}', b"[" * 5000])
    transport.deliver()
    assert drain(transport.open()) == written


def test_a_last_line_that_a_crash_cut_short_is_left_out(transport, spool):
    (spool.folder / "1.jsonl").write_bytes(b'{"id":"a"}\n{"id":"b')
    transport.deliver()
    assert drain(transport.open()) == [b'{"id":"a"}']
    assert list(spool.folder.iterdir()) == []
