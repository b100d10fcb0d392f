"""What the rest of shiphold assumes of a Database, however it is reached."""

from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from shiphold.core.events import Interaction, Outcome
from shiphold.core.metrics import BUILT_IN, Metric, Term
from shiphold.core.scope import Lull, Scope
from shiphold.storage.database import RowError, StorageError
from shiphold.storage.erasure import Erasures
from shiphold.storage.tables import list_tables
from shiphold.storage.traffic import Traffic

RATING = Metric("rating", Term("rating", "mean"))
SPEND = Metric("spend", Term("purchase", "sum"))


def request(id, user, arm="a", time=10, **fields):
    usual = {"route": "r", "model": "m", "config_hash": "h", "status": "ok", "experiment": "e"}
    return Interaction(
        id=id, time_us=time, received_us=time, user_id=user, arm=arm, **usual | fields
    )


def outcome(id, user, name, value, **fields):
    return Outcome(
        id=id, time_us=50, received_us=50, user_id=user, name=name, value=value, **fields
    )


def insert(database, table, events):
    database.insert_json_lines(table, msgspec.json.Encoder().encode_lines(events))


def test_the_readouts_sql_gives_what_was_worked_out_by_hand(database):
    requests = [
        request("1", "ann", cost=1.0, latency_ms=10),
        request("2", "ann", cost=3.0, latency_ms=20),
        request("3", "bob", cost=8.0, latency_ms=60),
        request("4", "cat", "b", cost=2.0),
        request("5", "both", "a"),
        request("6", "both", "b"),
        request("7", "in a pause", time=25),
        request("8", "", "", experiment=""),
    ]
    outcomes = [
        outcome("1", "ann", "rating", 5),
        outcome("2", "", "rating", 2, request_id="2"),
        outcome("3", "bob", "purchase", 30),
    ]
    for _ in ("delivered", "delivered again"):
        insert(database, "interactions", requests)
        insert(database, "outcomes", outcomes)
    traffic = Traffic(database, Scope("r", "e", "user", 0, 100, 50, (Lull(20, 30, 0),)), ["a", "b"])
    tally = traffic.tally([RATING, SPEND, BUILT_IN["cost_per_request"]], {}, ())
    a, b = tally.arms["a"], tally.arms["b"]
    assert (a.users, a.requests, b.users, tally.crossed_users) == (2, 3, 1, 1)
    assert (a.moments["rating"].users, a.moments["rating"].mean) == (1, 3.5)
    assert (a.moments["spend"].users, a.moments["spend"].mean) == (2, 15)
    assert (a.moments["cost_per_request"].mean, b.moments["rating"].users) == (6, 0)
    latency = Term("latency_ms")
    assert traffic.quantiles({latency: [0.5, 0.75]}) == {("a", latency): [20, 40]}
    assert (traffic.requests_without_user(), traffic.first_time()) == (1, 10)


def test_erasure_takes_one_users_rows_and_recognises_their_replay(database):
    user = "o'brien\\{x:String}"
    insert(database, "interactions", [request("1", user), request("2", "other")])
    rated = [outcome(id, "", "rating", 1, request_id=id) for id in "12"]
    insert(database, "outcomes", rated)
    erased = Erasures(database).erase(user, 60)
    assert (erased["interactions"], erased["outcomes"]) == (1, 1)
    assert database.rows("SELECT user_id FROM interactions") == [("other",)]
    assert database.rows("SELECT request_id FROM outcomes") == [("2",)]
    erasures = Erasures(database)
    erasures.refresh()
    assert [erasures.covers(event) for event in rated] == [True, False]


def test_an_omitted_field_takes_its_default(database):
    insert(database, "interactions", [request("1", "ann")])
    assert database.rows("SELECT billable, cost, toTypeName(id) FROM interactions") == [
        (True, None, "String")
    ]


def test_one_bad_row_fails_its_whole_batch(database):
    with pytest.raises(RowError, match="input_tokens"):
        insert(database, "interactions", [request("1", "a"), request("2", "b", input_tokens=-1)])
    assert database.rows("SELECT count() FROM interactions") == [(0,)]


def test_a_missing_table_is_no_fault_of_the_row(database):
    with pytest.raises(StorageError) as caught:
        insert(database, "absent", [request("1", "a")])
    assert not isinstance(caught.value, RowError)


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(text=st.text(st.sampled_from("'\\\"{}%\n\t\0;é😀") | st.characters(codec="utf-8")))
def test_text_arrives_as_text_at_any_size(database, text):
    sql = "SELECT {text:String}, {texts:Array(String)}, {n:UInt8}"
    for padding in ("", "{n:UInt8} %s " * 30_000):
        whole = text + padding
        bound = {"text": whole, "texts": [whole, "x"], "n": 7}
        assert database.rows(sql, bound) == [(whole, [whole, "x"], 7)]


def test_a_long_list_can_be_bound_in_queries_and_commands(database):
    ids = {"ids": [f"request-{number}" for number in range(60_000)]}
    database.run("INSERT INTO outcomes (id) SELECT {ids:Array(String)}[60000]", ids)
    found = database.rows("SELECT id FROM outcomes WHERE id IN {ids:Array(String)}", ids)
    assert found == [("request-59999",)]


def test_threads_may_share_it(database):
    def work(number):
        insert(database, "interactions", [request(str(number), "ann")])
        return database.rows("SELECT id FROM interactions WHERE id = {n:String}", {"n": number})

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(12))) == [[(str(number),)] for number in range(12)]


def test_a_table_comes_back_from_its_dump_with_each_event_once(database, tmp_path):
    for _ in range(2):
        insert(database, "interactions", [request("1", "ann", cost=0.1, attributes={"k": "é"})])
    table, path = list_tables(database)["interactions"], tmp_path / "it's {a,b}*"
    before = database.rows("SELECT *, user_key FROM interactions FINAL")
    assert table.dump(table.columns(), path) == 1
    table.clear()
    table.load(list(table.columns()), [path.read_bytes()])
    assert database.rows("SELECT *, user_key FROM interactions") == before


def test_a_failure_late_in_a_result_is_an_error(database, tmp_path):
    sql = "SELECT throwIf(number = 500000) FROM numbers(600000)"
    with pytest.raises(StorageError, match="throwIf"):
        database.save(sql, None, "Native", tmp_path / "result")
