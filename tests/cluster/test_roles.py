"""The roles apart, with Kafka between them. The tests share one cluster, and leave it whole."""

import json
import random
import time

import pytest
from kafka import KafkaProducer

from tests.cluster.installation import OneMachine
from tests.serving import call, eventually, shiphold, wait_until_stored

ASSIGN = {"route": "support", "user_id": 1, "record": False}
ANOTHER = """\
  quick:
    route: other
    arms: {control: {model: large}, small: {model: small}}
    goal: {metric: cost_per_request, mde: 20%}
    guardrails: {error_rate: 0.2}
    users_per_arm: 20
    min_days: 0.00001
    max_days: 0.0001
    waive: [lost_events]
"""


def ask(router, user, route="support"):
    body = {"model": route, "user": user, "messages": [{"role": "user", "content": "hello"}]}
    status, headers, _ = call(f"{router.url}/v1/chat/completions", body)
    assert status == 200
    return headers.get("X-Shiphold-Arm")


def command(cluster, *arguments):
    return shiphold(*arguments, "--url", cluster.analysis.url)


def name_of(router):
    return (router.data / "router-name").read_text()


def play(installation):
    """Reported calls, so that latencies are the same in every run."""
    chance = random.Random(3)
    for batch in range(6):
        calls = [
            {
                "route": "support",
                "user_id": chance.randrange(400),
                "request_id": f"r{batch}-{number}",
                "timestamp": time.time(),
                "status": "error" if chance.random() < 0.02 else "ok",
                "latency_ms": chance.lognormvariate(6, 0.5),
                "input_tokens": chance.randrange(900),
                "output_tokens": chance.randrange(300),
            }
            for number in range(300)
        ]
        outcomes = [
            {"id": name, "request_id": each["request_id"], "name": name, "value": chance.random()}
            for each in calls
            for name in ("rating", "purchase")
            if chance.random() < 0.5
        ]
        for router in installation.routers:  # a retry that reaches another router counts once
            assert call(f"{router.url}/v1/outcomes", outcomes)[0] == 202
            assert call(f"{router.url}/v1/interactions", calls)[0] == 202
    wait_until_stored(installation.service)
    return installation.service.readout("cheaper")


def test_the_same_traffic_gives_the_same_readout_in_both_modes(cluster, config, tmp_path):
    with OneMachine(tmp_path, config) as machine:
        alone = play(machine)
    apart = play(cluster)
    assert sum(arm["requests"] for arm in apart["arms"].values()) == 1800
    for key in ("decision", "arms", "sample_ratio", "excluded", "notes"):
        assert apart[key] == alone[key]
    for ours, theirs in zip(apart["results"], alone["results"], strict=True):
        for key, value in theirs.items():
            assert ours[key] == (pytest.approx(value, 1e-9) if type(value) is float else value)


def test_another_producers_bad_record_is_set_aside_and_can_be_replayed(cluster, tmp_path):
    def raters():
        wait_until_stored(cluster.service)
        results = cluster.service.readout("cheaper")["results"]
        rating = next(each for each in results if each["metric"] == "satisfaction")
        return rating["users"] + rating["control_users"]

    before = raters()
    for user in "abc":
        ask(cluster.routers[0], user)
    with KafkaProducer(bootstrap_servers=cluster.broker.address) as producer:
        for user, value in zip("abc", (4, "five", 3), strict=True):
            outcome = {"user_id": user, "name": "rating", "value": value}
            producer.send("shiphold-events", json.dumps(outcome).encode(), partition=0).get(30)
    assert raters() == before + 2
    assert "dead-letters list" in command(cluster, "status").stdout
    listed = command(cluster, "dead-letters", "list", "--format", "json").stdout
    assert "`value` is" in json.loads(listed)["letters"][0]["reason"]
    (tmp_path / "fixed.json").write_text(listed.replace('\\"five\\"', "5"))
    replayed = command(cluster, "dead-letters", "replay", "--fixed", tmp_path / "fixed.json")
    assert replayed.returncode == 0
    assert (raters(), cluster.service.status()["dead_letters"]) == (before + 3, 0)
    assert command(cluster, "forget", "b").stdout == "Erased 1 interaction, 1 outcome.\n"
    assert raters() == before + 2


def test_a_look_waits_for_a_silent_router_until_it_is_retired(cluster):
    service, (first, second) = cluster.service, cluster.routers
    assert "still reporting" in command(cluster, "retire", name_of(second)).stderr
    second.kill()
    text = cluster.config.read_text().replace("{support: large}", "{support: large, other: large}")
    service.edit_config(text + ANOTHER)
    for user in range(80):
        ask(first, str(user), "other")

    def backlog():
        return [r for r in service.readout("quick")["reasons"] if r["code"] == "backlog"]

    assert f"shiphold retire {name_of(second)}" in eventually(backlog)[0]["message"]
    cluster.analysis.kill()
    cluster.analysis.start().wait_until_ready()
    assert name_of(second) in service.status()["pipeline"]["routers"]
    assert service.readout("quick")["look"] is None
    retired = command(cluster, "retire", name_of(second), "--lost", 7)
    assert retired.stdout.endswith("with a gap of 7 events.\n")
    eventually(lambda: service.readout("quick")["look"])
    notes = [note["message"] for note in service.readout("quick")["notes"]]
    assert "7 events could not be recorded." in notes
    second.start().wait_until_ready()


def test_a_restore_refuses_a_group_that_would_skip_the_events_since_the_backup(cluster, tmp_path):
    ask(cluster.routers[0], "a")
    wait_until_stored(cluster.service)
    assert command(cluster, "backup", tmp_path / "b.zip").returncode == 0
    restore = ("restore", "b.zip", "--to-server", "-c", "new.yaml")
    text = cluster.config.read_text().replace("clickhouse: {", "clickhouse: {database: second, ")
    (tmp_path / "new.yaml").write_text(text)
    assert "Set a new `kafka.group`" in shiphold(*restore, cwd=tmp_path).stderr
    (tmp_path / "new.yaml").write_text(text.replace("kafka: {", "kafka: {group: second, "))
    assert shiphold(*restore, cwd=tmp_path).returncode == 0
    assert (tmp_path / "shiphold-data/offsets.sqlite").exists()


def test_a_config_waits_until_the_routers_have_its_key(cluster):
    text = cluster.config.read_text()
    keyed = '\n  keyed: {url: "http://127.0.0.1:1/v1", api_key_env: UNSET_KEY}\n  large: {'
    cluster.config.write_text(text.replace("\n  large: {", keyed))
    eventually(lambda: "UNSET_KEY" in (cluster.service.status()["config_error"] or ""))
    cluster.config.write_text(text)
    eventually(lambda: cluster.service.status()["config_error"] is None)


@pytest.mark.timeout(300)
def test_a_router_restarts_with_all_else_down_and_drains_when_it_leaves(cluster):
    def requests():
        wait_until_stored(cluster.service, 120)
        return cluster.service.status()["routes"]["support"]["requests"]

    router, before, text = cluster.routers[1], requests(), cluster.config.read_text()
    arms = [ask(router, str(user)) for user in range(10)]
    for part in (cluster.broker, cluster.front, cluster.analysis, router):
        part.kill()
    cluster.config.write_text("routes: [")
    router.start().wait_until_ready()
    assert [ask(router, str(user)) for user in range(10)] == arms

    cluster.analysis.start().wait_until_ready()
    assert command(cluster, "rollback", "cheaper").returncode == 0
    eventually(lambda: call(f"{router.url}/v1/assign", ASSIGN)[2]["arm"] is None)
    assert "ClickHouse" in cluster.service.status()["storage_error"]
    eventually(lambda: call(f"{cluster.collectors[0].url}/readyz")[0] == 503)

    cluster.config.write_text(text)
    cluster.front.start()
    cluster.broker.start()
    assert router.stop() == 0
    assert not list((router.data / "spool").iterdir())
    assert name_of(router) not in cluster.service.status()["pipeline"]["routers"]
    assert requests() == before + 20
    assert "Traceback" not in cluster.logs()
    router.start().wait_until_ready()


def test_a_role_says_what_its_config_lacks(tmp_path, config):
    (tmp_path / "shiphold.yaml").write_text(config)
    for role, port in [("router", "--port"), ("collector", "--port"), ("analysis", "--admin-port")]:
        refused = shiphold(role, port, 0, cwd=tmp_path)
        assert (refused.returncode, "needs a `kafka` section" in refused.stderr) == (2, True)
    assert "--url must be" in shiphold("router", "--url", "http://[x", cwd=tmp_path).stderr
