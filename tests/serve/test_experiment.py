"""One experiment over HTTP, through two workers, read out in every way."""

import json
import subprocess
from collections import defaultdict

import numpy as np
import openai
import pytest
from prometheus_client.parser import text_string_to_metric_families
from scipy import stats

from shiphold.core.clock import DAY, HOUR
from tests.serving import call, embedded, eventually, shiphold

PRICES = {"large": (2.5, 10), "small": (0.5, 2)}


@pytest.fixture(scope="module")
def played(tmp_path_factory, config):
    """The service, and what the app itself saw of each user by arm."""
    rng = np.random.default_rng(11)
    seen = {"control": [], "small": []}
    folder = tmp_path_factory.mktemp("played")
    with embedded(folder, config + "    users_per_arm: 50\n", workers=2) as service:
        client = openai.OpenAI(base_url=f"{service.url}/v1", api_key="unused", max_retries=0)
        outcomes = [{"user_id": n, "name": "purchase", "value": 1e6} for n in range(50)]
        assert call(f"{service.url}/v1/outcomes", outcomes)[0] == 202  # before any exposure
        for number in range(240):
            user, arms = defaultdict(list), set()
            for _ in range(rng.geometric(0.4)):
                prompt = "fail" if rng.random() < 0.05 else "x" * rng.integers(10, 400)
                try:
                    reply = client.chat.completions.with_raw_response.create(
                        model="support",
                        user=str(number),
                        messages=[{"role": "user", "content": prompt}],
                    )
                except openai.InternalServerError as error:
                    arms.add(error.response.headers["X-Shiphold-Arm"])
                    user["errors"].append(1)
                    continue
                arms.add(reply.headers["X-Shiphold-Arm"])
                price = PRICES[reply.parse().choices[0].message.content]
                user["errors"].append(0)
                user["cost"].append((len(prompt) * price[0] + 10 * price[1]) / 1e6)
                request_id = reply.headers["X-Shiphold-Request-Id"]
                for name, chance, subject in (
                    ("rating", 0.6, {"request_id": request_id}),
                    ("purchase", 0.3, {"user_id": number}),
                ):
                    if rng.random() < chance:
                        user[name].append(int(rng.integers(1, 6)))
                        outcome = {
                            **subject,
                            "name": name,
                            "value": user[name][-1],
                            "id": request_id,
                        }
                        for _ in range(rng.integers(1, 3)):
                            assert call(f"{service.url}/v1/outcomes", outcome)[0] == 202
            (arm,) = arms
            seen[arm].append(user)
        client.chat.completions.create(
            model="support", messages=[{"role": "user", "content": "hi"}]
        )
        client.close()
        yield service, seen


def mean_of(value):
    return lambda users: [value(user) for user in users if value(user) is not None]


def ratio_of(top, bottom):
    def linearised(users):
        x, y = np.array([(top(user), bottom(user)) for user in users if top(user) is not None]).T
        ratio = x.sum() / y.sum()
        return ratio + (x - ratio * y) / y.mean()

    return linearised


PER_USER = {
    "satisfaction": mean_of(lambda u: np.mean(u["rating"]) if u["rating"] else None),
    "revenue": mean_of(lambda u: sum(u["purchase"])),
    "orders": mean_of(lambda u: len(u["purchase"])),
    "bought": mean_of(lambda u: float(bool(u["purchase"]))),
    "cost_per_user": mean_of(lambda u: sum(u["cost"])),
    "requests_per_user": mean_of(lambda u: len(u["errors"])),
    "cost_per_request": ratio_of(lambda u: sum(u["cost"]) or None, lambda u: len(u["cost"])),
    "cost_per_order": ratio_of(lambda u: sum(u["cost"]), lambda u: len(u["purchase"])),
    "error_rate": ratio_of(lambda u: sum(u["errors"]), lambda u: len(u["errors"])),
}


@pytest.mark.parametrize("metric", PER_USER)
def test_the_readout_has_scipys_numbers_on_per_user_values(played, metric):
    service, seen = played
    control, small = (np.array(PER_USER[metric](users)) for users in seen.values())
    expected = stats.ttest_ind(small, control, equal_var=False)
    result = next(r for r in service.readout("cheaper")["results"] if r["metric"] == metric)
    assert [result[key] for key in ("control_value", "value", "ci_low", "ci_high", "p_value")] == (
        pytest.approx(
            [control.mean(), small.mean(), *expected.confidence_interval(), expected.pvalue],
            rel=1e-9,
            abs=0,
        )
    )


def test_users_and_requests_are_counted(played):
    service, seen = played
    readout = service.readout("cheaper")
    assert readout["arms"] == {
        arm: {"users": len(users), "requests": sum(len(user["errors"]) for user in users)}
        for arm, users in seen.items()
    }
    expected = stats.chisquare([len(users) for users in seen.values()], [144, 96]).pvalue
    assert readout["sample_ratio"]["p_value"] == pytest.approx(expected)
    assert readout["excluded"]["requests_without_user"] == 1
    assert service.status()["routes"]["support"]["requests_without_user"] == 1


def test_report_gives_the_same_in_each_format(played):
    service, _ = played
    by_url = shiphold(
        "report", "cheaper", "--format", "json", env={"SHIPHOLD_URL": service.admin_url}
    )
    assert json.loads(by_url.stdout)["arms"] == service.readout("cheaper")["arms"]
    table = shiphold("report", "cheaper", "--data", service.data, "--fail-on-hold")
    assert (table.returncode, table.stdout.splitlines()[0]) == (1, "cheaper: HOLD")
    markdown = shiphold("report", "cheaper", "--url", service.admin_url, "--format", "markdown")
    assert markdown.returncode == 0
    assert "| cost_per_request | goal |" in markdown.stdout


def test_plan_uses_the_recorded_traffic(played):
    service, seen = played
    run = shiphold("plan", "-c", service.config, "--url", service.admin_url, "--format", "json")
    baselines = {each["metric"]: each["baseline"] for each in json.loads(run.stdout)["metrics"]}
    ratings = PER_USER["satisfaction"](seen["control"] + seen["small"])
    assert baselines["satisfaction"] == pytest.approx(np.mean(ratings))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "cheper"], "Did you mean 'cheaper'?"),
        (["report", "cheaper", "--look", "2"], "look"),
        (["ramp", "cheaper", "50"], "write a percentage"),
        (["rollback", "cheaper", "--arm", "control"], "no treatment arm"),
    ],
)
def test_a_wrong_command_gets_a_message(played, arguments, message):
    run = shiphold(*arguments, "--url", played[0].admin_url)
    assert (run.returncode, run.stdout) == (2, "")
    assert message in run.stderr


def gauges(service):
    families = text_string_to_metric_families(call(f"{service.admin_url}/metrics")[2])
    samples = [sample for family in families for sample in family.samples]
    return {(s.name, s.labels.get("arm"), s.labels.get("metric")): s.value for s in samples}


def test_a_week_later_it_ships_and_prometheus_can_read_that(played, program):
    service, _ = played
    ship = ("shiphold_experiment_ship", "small", None)
    assert eventually(lambda: gauges(service))[ship] == 0
    service.clock.advance(7 * DAY + HOUR)
    eventually(lambda: gauges(service)[ship] == 1)
    goal = service.readout("cheaper", "?look=1")["results"][0]
    assert (
        gauges(service)["shiphold_metric_difference", "small", goal["metric"]] == goal["difference"]
    )
    text = call(f"{service.admin_url}/metrics")[2]
    check = subprocess.run(
        [program("promtool"), "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert check.returncode == 0, check.stderr
