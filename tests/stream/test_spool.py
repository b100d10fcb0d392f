import resource

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiphold.core.events import Outcome
from shiphold.stream.spool import SpoolError, SpoolWriter
from shiphold.stream.spool_reader import SpoolReader


def outcome(identifier):
    return Outcome(id=identifier, time_us=1, received_us=1, user_id="u", name="n", value=1)


def take(reader):
    batch = reader.read()
    reader.acknowledge(batch)
    return [msgspec.json.decode(line)["id"] for line in batch.lines]


async def test_an_open_segment_is_followed_and_a_finished_one_deleted(tmp_path):
    reader = SpoolReader(tmp_path)
    async with SpoolWriter(tmp_path) as spool:
        spool.record(outcome("a\nb"))
        assert take(reader) == ["a\nb"]
        await spool.commit([outcome("c"), outcome("d")])
        assert reader.unread_bytes() > 0
        assert take(reader) == ["c", "d"]
        assert len(list(tmp_path.iterdir())) == 1
    assert take(reader) == []
    assert not list(tmp_path.iterdir())


async def test_lines_come_again_until_they_are_acknowledged(tmp_path):
    async with SpoolWriter(tmp_path) as spool:
        spool.record(outcome("a"))
    reader = SpoolReader(tmp_path)
    assert len(reader.read().lines) == 1
    assert take(reader) == ["a"]


async def test_a_batch_that_does_not_fit_leaves_nothing_behind(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    async with SpoolWriter(tmp_path) as spool:
        spool.record(outcome("before"))
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
        try:
            with pytest.raises(SpoolError):
                await spool.commit([outcome(str(n)) for n in range(10_000)])
            spool.record(outcome("x" * 600_000))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        spool.record(outcome("after"))
    assert spool.lost == 1
    assert take(SpoolReader(tmp_path)) == ["before", "after"]


lines = st.lists(st.binary(max_size=40).map(lambda line: line.replace(b"\n", b"")), max_size=8)


@given(st.lists(st.tuples(lines, st.booleans()), max_size=4), st.integers(1, 100))
def test_every_whole_line_is_read_once_at_any_batch_size(tmp_path_factory, segments, batch_bytes):
    folder = tmp_path_factory.mktemp("spool")
    for number, (whole, is_torn) in enumerate(segments):
        content = b"".join(line + b"\n" for line in whole) + b'{"cut' * is_torn
        (folder / f"{number}.jsonl").write_bytes(content)
    reader, seen = SpoolReader(folder, batch_bytes), []
    for _ in range(50):
        batch = reader.read()
        reader.acknowledge(batch)
        seen += batch.lines
    assert not list(folder.iterdir())
    assert seen == [line for whole, _ in segments for line in whole]
