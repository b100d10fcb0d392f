import csv
import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import msgspec
import numpy as np
import pyarrow.parquet as pq
import pytest

from shiphold.analysis.copy_orders import SETTLED
from shiphold.core.clock import DAY, Clock
from shiphold.core.errors import InputError
from shiphold.core.events import Capture
from shiphold.core.metrics import BUILT_IN, Metric, Term
from shiphold.core.scope import Scope
from shiphold.storage.extracts import EventFilter, save_events, save_users
from shiphold.storage.traffic import Traffic
from tests.analysis.world import CONFIG, START, opened
from tests.serving import call, embedded, eventually
from tests.storage.commands import run, run_json
from tests.storage.test_database import insert, outcome, request

EVERYTHING = EventFilter(None, None, None, now=0)
TEXTS = {
    "=1+1": "'=1+1",
    " @SUM(A1)": "' @SUM(A1)",
    "-42": "'-42",
    "+44 20": "'+44 20",
    "\tx": "'\tx",
    "'-42": "''-42",
    "007": "007",
    'a,"b"\n=c\\N é': 'a,"b"\n=c\\N é',
}


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_parquet(path):
    return pq.read_table(path).to_pylist()


def test_events_come_once_with_real_times_and_no_keys(database, tmp_path):
    event = request("1", "ann", time=START + 1, attributes={"plan": "pro"}, latency_ms=1.5)
    for _ in range(2):
        insert(database, "interactions", [event])
    for form in ("parquet", "csv"):
        save_events(database, "interactions", EVERYTHING, form, tmp_path / form)
    expected = msgspec.structs.asdict(event)
    del expected["time_us"], expected["received_us"]
    moment = datetime(2024, 10, 4, 0, 0, 0, 1, UTC)
    expected |= {"time": moment, "received": moment, "attributes": [("plan", "pro")]}
    assert read_parquet(tmp_path / "parquet") == [expected]
    (row,) = read_csv(tmp_path / "csv")
    assert row.keys() == expected.keys()
    assert (row["time"], row["cost"]) == ("2024-10-04T00:00:00.000001Z", "")
    assert json.loads(row["attributes"]) == {"plan": "pro"}


def test_no_csv_cell_is_a_formula_and_parquet_is_exact(database, tmp_path):
    insert(database, "outcomes", [outcome(text, text, "rating", -1) for text in TEXTS])
    for form in ("parquet", "csv"):
        save_events(database, "outcomes", EVERYTHING, form, tmp_path / form)
    rows = read_csv(tmp_path / "csv")
    assert {(row["user_id"], row["value"]) for row in rows} == {(t, "-1") for t in TEXTS.values()}
    assert {row["user_id"].removeprefix("'") for row in rows} == TEXTS.keys()
    assert {row["user_id"] for row in read_parquet(tmp_path / "parquet")} == TEXTS.keys()


def test_an_empty_export_has_its_columns_and_an_expired_capture_is_not_exported(database, tmp_path):
    now = Clock().now()
    texts = {"route": "r", "model": "m", "api": "chat", "prompt": "p", "reply": "r"}
    capture = Capture(id="1", time_us=now, received_us=now, expires_us=now + DAY, **texts)
    insert(database, "captures", [capture])
    for days, rows in [(0, 1), (2, 0)]:
        path, only = tmp_path / str(days), EventFilter(None, None, None, now + days * DAY)
        save_events(database, "captures", only, "parquet", path)
        assert (pq.read_table(path).num_rows, "expires" in pq.read_schema(path).names) == (
            rows,
            True,
        )


def test_tenants_are_rows_when_they_are_the_unit_and_names_never_clash(database, tmp_path):
    costs = {"ann": 1.0, "bob": 4.0}
    insert(
        database, "interactions", [request(u, u, tenant_id="t", cost=c) for u, c in costs.items()]
    )
    insert(database, "outcomes", [outcome("1", "ann", "rating", 3)])
    traffic = Traffic(database, Scope("r", "e", "tenant", 0, 100, 50), ["a", "b"])
    metrics = [Metric(name, Term("rating", "mean")) for name in ("arm", "c0")]
    metrics += [BUILT_IN["cost_per_request"], BUILT_IN["latency_p95"]]
    save_users(database, traffic, "tenant_id", metrics, "parquet", tmp_path / "users")
    ratio = {"": 2.5, "_numerator": 5, "_denominator": 2}
    assert read_parquet(tmp_path / "users") == [
        {"tenant_id": "t", "arm": "a", "arm_": 3, "c0": 3}
        | {f"cost_per_request{side}": value for side, value in ratio.items()}
    ]


@pytest.fixture(scope="module")
def decided(tmp_path_factory):
    """The data directory of an experiment that has had its look, and users after that."""
    data, rng = tmp_path_factory.mktemp("decided"), np.random.default_rng(7)
    with opened(data) as world:
        world.configure(min_days=1, max_days=1)
        world.populate(rng, 100)
        for number in range(60):
            user, arm = f"={number}", ("control", "small")[number % 2]
            for _ in range(rng.integers(1, 4)):
                world.request(user, arm, cost=None if rng.random() < 0.2 else rng.gamma(2))
            world.outcome(user, "purchase", rng.gamma(9))
        for arm in ("control", "small"):
            world.request("in both arms", arm)
        world.request("forced", "small", forced=True)
        world.request("not enrolled", "")
        world.wait(1.5)
        assert world.life.phase == "decided"
        world.populate(rng, 10)
        world.flush()
    return data


@pytest.mark.parametrize("name", ["users.csv", "users.PARQUET"])
def test_analyze_on_the_exported_users_gives_the_readouts_numbers(decided, tmp_path, name):
    readout = run_json("report", "test", "--data", decided)
    run("export", "users", "test", tmp_path / name, "--data", decided)
    asked = {metric: metric for metric in ("rating", "spend", "bought", "cost_per_user")}
    for ratio in ("cost_per_request", "cost_per_purchase"):
        asked[ratio] = f"{ratio}_numerator/{ratio}_denominator"
    flags = [f"--metric={column}" for column in asked.values()]
    again = run_json(
        "analyze", tmp_path / name, "--user=user_id", "--arm=arm", "--control=control", *flags
    )
    assert [arm["users"] for arm in again["arms"].values()] == [130, 130]
    live, filed = ({r["metric"]: r for r in each["results"]} for each in (readout, again))
    for metric, column in asked.items():
        for key in ("control_value", "value", "difference", "ci_low", "ci_high", "p_value"):
            assert filed[column][key] == pytest.approx(live[metric][key], rel=1e-9), (metric, key)


@pytest.mark.parametrize(
    ("flags", "rows"),
    [
        (["--since", "2024-10-05"], 20),
        (["--since", "2024-10-05T13:00+01:00", "--until", "2024-10-05T12:00:00.000001"], 20),
        (["--since", "2024-10-05", "--until", "2024-10-05T12:00Z"], 0),
    ],
)
def test_events_can_be_limited_to_a_period(decided, tmp_path, flags, rows):
    run("export", "events", "interactions", tmp_path / "e.csv", "--data", decided, *flags)
    assert len(read_csv(tmp_path / "e.csv")) == rows


def test_events_can_be_limited_to_an_experiment(decided, tmp_path):
    flags = ["--data", decided, "--experiment", "test", "--format", "parquet"]
    for kind in ("interactions", "shadow-pairs"):
        run("export", "events", kind, tmp_path / kind, *flags)
    users = {row["user_id"] for row in read_parquet(tmp_path / "interactions")}
    assert ("forced" in users, "not enrolled" in users) == (True, False)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("users tset u.csv", "Did you mean 'test'"),
        ("users test u.xlsx", "--format"),
        ("users test absent/u.csv", "Cannot write"),
        ("users test . --format csv --force", "not a plain file"),
        ("events outcomes e.csv --experiment test", "no experiment"),
        ("events outcomes e.csv --since yesterday", "--since: write a time"),
        ("events outcomes e.csv --since 2026-01-02 --until 2026-01-01", "before --until"),
    ],
)
def test_a_bad_request_says_why_and_leaves_no_file(decided, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        run("export", *words.split(), "--data", decided)
    assert not list(tmp_path.iterdir())


def test_a_running_service_hands_out_exports_and_backups(tmp_path, monkeypatch):
    monkeypatch.setenv("SHIPHOLD_ADMIN_KEY", "a key for the admin port")
    stale = tmp_path / "data" / "crashed.shiphold-draft"
    stale.mkdir(parents=True)
    with embedded(tmp_path, CONFIG) as service:
        rating = {"user_id": "ann", "name": "rating", "value": 4}
        eventually(lambda: call(f"{service.url}/v1/outcomes", rating)[0] == 202)
        run("export", "events", "outcomes", tmp_path / "live.parquet", "--url", service.admin_url)
        run("backup", tmp_path / "backup.zip", "--data", service.data)
        with pytest.raises(InputError, match="no experiment named"):
            run("export", "users", "absent", tmp_path / "u.csv", "--url", service.admin_url)
        assert call(f"{service.admin_url}/api/copies", {"of": "backup"})[0] == 401
        assert not list(service.data.glob("*.shiphold-draft"))
    run("restore", tmp_path / "backup.zip", "--data", tmp_path / "new")
    run("export", "events", "outcomes", tmp_path / "new.parquet", "--data", tmp_path / "new")
    (row,) = read_parquet(tmp_path / "new.parquet")
    assert (row["user_id"], [row]) == ("ann", read_parquet(tmp_path / "live.parquet"))


def test_a_download_that_ends_early_saves_nothing(tmp_path):
    class Dying(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n[]")

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            head = f"HTTP/1.0 200 OK\r\n{SETTLED}: true\r\nContent-Length: 100\r\n\r\n"
            self.wfile.write(f"{head}id,time\n".encode())

    with HTTPServer(("127.0.0.1", 0), Dying) as admin:
        threading.Thread(target=admin.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{admin.server_port}"
        with pytest.raises(InputError, match="broke"):
            run("export", "events", "outcomes", tmp_path / "e.csv", "--url", url)
        admin.shutdown()
    assert not list(tmp_path.iterdir())
