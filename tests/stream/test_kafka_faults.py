import gc
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from kafka import OffsetAndMetadata, TopicPartition

from shiphold.stream.kafka import consumer
from shiphold.stream.source import StreamError
from tests.stream.conftest import drain, peek


def lag(offsets):
    return sum(each.end - each.committed for each in offsets.partitions())


def eventually(call):
    """The tests' short timeout can also run out on a busy machine."""
    while True:
        with suppress(StreamError):
            return call()


def all_fail(calls, match):
    with ThreadPoolExecutor(len(calls)) as pool:
        for attempt in [pool.submit(call) for call in calls]:
            with pytest.raises(StreamError, match=match):
                attempt.result()


@pytest.mark.parametrize("fault", ["killed", "frozen"])
def test_an_outage_fails_every_call_and_loses_nothing(kafka, fault, monkeypatch, caplog):
    monkeypatch.setattr(consumer, "SESSION_MS", 3000)
    shipper, source = kafka.shipper(timeout=1), kafka.source(timeout=1)
    offsets = kafka.offsets(timeout=1)
    written = kafka.spool.write_events(50)
    eventually(shipper.ship)
    eventually(offsets.partitions)
    held = eventually(lambda: peek(source))
    written += kafka.spool.write_events(50)
    if fault == "killed":
        kafka.broker.kill()
    else:
        kafka.broker.process.send_signal(signal.SIGSTOP)
    try:
        caplog.clear()
        all_fail([shipper.ship, lambda: source.acknowledge(held), offsets.partitions], "Kafka at")
        all_fail([shipper.ship, source.read, offsets.partitions], kafka.broker.address)
        assert (shipper.shipped, caplog.records) == (50, [])
    finally:
        kafka.broker.start()
        kafka.broker.process.send_signal(signal.SIGCONT)
    eventually(shipper.ship)
    # A frozen broker carries out the commit when it wakes, so `held` need not come again.
    seen = set(held.lines if fault == "frozen" else ())
    while eventually(lambda: lag(offsets)):
        batch = eventually(source.read)
        seen.update(batch.lines)
        with suppress(StreamError):
            source.acknowledge(batch)
    assert seen == set(written)


def test_failed_attempts_leave_no_threads_or_sockets(kafka):
    # A listener that wants a login hangs up on these clients.
    options = {"listener": "SASL_PLAINTEXT", "timeout": 1}
    kafka.spool.write_events(1)
    calls = [kafka.shipper(**options).ship, kafka.source(**options).read]
    gc.collect()
    threads, files = set(threading.enumerate()), set(os.listdir("/dev/fd"))  # noqa: PTH208
    all_fail([*calls, kafka.offsets(**options).partitions], "Kafka at")
    gc.collect()
    assert set(threading.enumerate()) <= threads
    assert len(os.listdir("/dev/fd")) <= len(files)  # noqa: PTH208


def test_a_rebalance_during_a_batch_loses_nothing_and_shares_the_partitions(kafka):
    written = kafka.ship_events(200)
    first, second, offsets = kafka.source(), kafka.source(), kafka.offsets()
    peek(first)  # never acknowledged
    seen, shares, done = set(), {}, threading.Event()

    def collect(source):
        while not done.is_set():
            batch = source.read()
            seen.update(batch.lines)
            source.acknowledge(batch)
            shares[source] = [key.partition for key in batch.offsets]

    with ThreadPoolExecutor(2) as pool:
        running = [pool.submit(collect, source) for source in (second, first)]
        try:
            while sorted(shares.values()) != [[0], [1]] or lag(offsets):
                assert not any(each.done() and each.exception() for each in running)
                time.sleep(0.05)
        finally:
            done.set()
    assert seen == set(written)
    first.close()
    later, taken = kafka.ship_events(20), []
    while lag(offsets):
        taken += drain(second)
    assert sorted(set(taken) - seen) == later


def test_a_collector_stuck_past_its_poll_interval_commits_nothing_and_rejoins(kafka, monkeypatch):
    monkeypatch.setattr(consumer, "MAX_POLL_MS", 1500)
    written = kafka.ship_events(20)
    source, admin = kafka.source(), kafka.admin()
    held = peek(source)
    while admin.describe_groups([kafka.topic])[kafka.topic]["members"]:
        time.sleep(0.1)
    source.acknowledge(held)
    assert lag(kafka.offsets()) == 20
    assert drain(source) == written


def test_a_commit_beyond_the_end_of_the_log_reads_it_all_again(kafka, caplog):
    written = kafka.ship_events(5, partitions=1)
    beyond = {TopicPartition(kafka.topic, 0): OffsetAndMetadata(1000, "", -1)}
    assert lag(kafka.offsets()) == 5
    kafka.admin().alter_group_offsets(kafka.topic, beyond)
    source = kafka.source()
    assert sorted(peek(source).lines) == written
    assert "Reading it all again" in caplog.text
