"""How fast one collector drains a backlog, from the spool and from Kafka, and its memory meanwhile.

python -m benchmarks.pipeline.collecting
"""

import argparse
import multiprocessing
import random
import tempfile
import time
from contextlib import closing
from pathlib import Path

import msgspec

from benchmarks.gateway.stage import memory_mb, print_table
from shiphold.collector.collector import Collector
from shiphold.core.clock import Clock
from shiphold.core.config.cluster import ClickHouseSettings, KafkaSettings
from shiphold.core.events import Interaction, Outcome, new_id
from shiphold.router.shipping import BATCH_BYTES
from shiphold.storage.database import Database
from shiphold.storage.schema import migrate
from shiphold.stream.kafka.consumer import KafkaSource
from shiphold.stream.kafka.shipper import Shipper
from shiphold.stream.spool_reader import SpoolReader
from tests.broker import Broker
from tests.clickhouse_front import Front

SEGMENT_EVENTS = 40_000
COUNT = "SELECT (SELECT count() FROM interactions) + (SELECT count() FROM outcomes)"


def write_spool(folder, events):
    """Three requests to each outcome, from a million users."""
    folder.mkdir()
    chance, encode = random.Random(1), msgspec.json.Encoder().encode_lines
    for start in range(0, events, SEGMENT_EVENTS):
        segment = [_event(chance, n) for n in range(start, min(events, start + SEGMENT_EVENTS))]
        (folder / f"{start:012d}.jsonl").write_bytes(encode(segment))


def _event(chance, number):
    now, user = 1_800_000_000_000_000 + number, chance.randrange(1_000_000)
    common = {"id": new_id(), "time_us": now, "received_us": now, "user_id": f"user-{user}"}
    if number % 4 == 3:
        return Outcome(**common, name="rating", value=chance.randint(1, 5), request_id=new_id())
    return Interaction(
        **common,
        route="support",
        model="large",
        config_hash="0123456789abcdef",
        status="ok",
        experiment="cheaper-support",
        arm=("control", "small")[user % 2],
        bucket=user % 10_000,
        api="chat",
        http_status=200,
        latency_ms=chance.lognormvariate(7, 0.5),
        input_tokens=chance.randrange(2000),
        output_tokens=chance.randrange(500),
        cost=chance.random() / 100,
    )


def drain(source, database, events):
    migrate(database)
    collector, memory = Collector(source, database, Clock()), []
    began = time.perf_counter()
    while not collector.catch_up(0):
        memory.append(memory_mb(["self"]))
    seconds = time.perf_counter() - began
    assert database.rows(COUNT)[0][0] == events
    fifths = [memory[len(memory) * n // 5 : len(memory) * (n + 1) // 5] for n in range(5)]
    return [f"{events / seconds:,.0f}", " ".join(f"{max(each, default=0):.0f}" for each in fifths)]


def from_spool(folder, events):
    with Database(folder / "embedded") as database:
        return drain(SpoolReader(folder / "spool"), database, events)


def from_kafka(kafka, url, events):
    with (
        Database.server(ClickHouseSettings(url=url), {}) as database,
        closing(KafkaSource(kafka, {})) as source,
    ):
        return drain(source, database, events)


def ship(folder, kafka, events):
    with closing(Shipper(SpoolReader(folder / "spool", BATCH_BYTES), kafka, {})) as shipper:
        began = time.perf_counter()
        while not shipper.ship():
            pass
        return [f"{events / (time.perf_counter() - began):,.0f}", f"{memory_mb(['self']):.0f}"]


def alone(work, *arguments):
    """In a process of its own, whose memory is then the work's."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=5_000_000)
    parser.add_argument("--only", choices=["spool", "kafka"])
    options = parser.parse_args()
    events, rows = options.events, []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if options.only != "kafka":
            write_spool(folder / "spool", events)
            rows.append(["spool to embedded ClickHouse", *alone(from_spool, folder, events)])
            (folder / "spool").rmdir()
        if options.only != "spool":
            write_spool(folder / "spool", events)
            with Broker(folder / "kafka") as broker, Front(folder / "front") as front:
                kafka = KafkaSettings(brokers=[broker.address], timeout=60)
                rows.append(["spool to Kafka", *alone(ship, folder, kafka, events)])
                row = alone(from_kafka, kafka, front.url, events)
                rows.append(["Kafka to ClickHouse over HTTP", *row])
    header = ["step", "events/s", "peak RSS MB in each fifth"]
    print_table(f"A backlog of {events:,} events", header, rows)


if __name__ == "__main__":
    main()
