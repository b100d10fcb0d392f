"""What can be checked of deploy/ with no container engine."""

import json
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import kubernetes_validate
import pytest
from ruamel.yaml import YAML

from shiphold.core.config.loading import load_config
from shiphold.dashboards.prometheus import _HELP

DEPLOY = Path(__file__).parents[2] / "deploy"
ROLES = ["router", "collector", "analysis"]


def documents(name):
    return list(YAML(typ="safe").load_all(DEPLOY / name))


def services():
    return documents("compose.yaml")[0]["services"]


def pod(role):
    return documents(f"kubernetes/{role}.yaml")[0]["spec"]["template"]["spec"]


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("kubernetes", ["1.30", "1.37"])
def test_the_manifests_fit_the_kubernetes_schemas(kubernetes):
    files = documents("kubernetes/kustomization.yaml")[0]["resources"]
    assert sorted(files) == sorted(f"{role}.yaml" for role in ROLES)
    for name in files:
        for manifest in documents(f"kubernetes/{name}"):
            kubernetes_validate.validate(manifest, kubernetes, strict=True)


@pytest.mark.parametrize("role", ROLES)
def test_each_role_runs_this_version_with_options_that_exist(role):
    service, (container,) = services()[role], pod(role)["containers"]
    assert service["image"] == container["image"] == f"shiphold:{version('shiphold')}"
    for arguments in (service["command"], container["args"]):
        run(sys.executable, "-m", "shiphold", *arguments, "--help")


def test_the_configs_load_and_each_role_gets_the_passwords_it_uses():
    compose = load_config(DEPLOY / "config/shiphold.yaml")
    compose.require_keys(lambda variable: variable in services()["router"]["environment"])
    cluster = load_config(DEPLOY / "kubernetes/shiphold.yaml")
    for role in ROLES:
        given = {each["name"] for each in pod(role)["containers"][0]["env"]}
        stores = role != "router"
        assert cluster.kafka.password_env in given
        assert (cluster.clickhouse.password_env in given) == stores
        assert (compose.clickhouse.password_env in services()[role]["environment"]) == stores


def test_compose_publishes_three_ports_on_loopback_and_has_no_default_secret():
    ports = [port for service in services().values() for port in service.get("ports", ())]
    assert sorted(ports) == [f"127.0.0.1:{port}:{port}" for port in (3000, 8400, 8401)]
    for service in services().values():
        for name, value in service.get("environment", {}).items():
            if name.endswith(("_KEY", "_PASSWORD")):
                assert re.fullmatch(r"\$\{\w+:\?.+\}", value), name


def test_a_stopping_router_has_time_for_its_requests_and_its_spool():
    service, spec = services()["router"], pod("router")
    (container,) = spec["containers"]
    pause = int(container["lifecycle"]["preStop"]["exec"]["command"][1])
    for arguments, grace in [
        (service["command"], int(service["stop_grace_period"].removesuffix("s"))),
        (container["args"], spec["terminationGracePeriodSeconds"] - pause),
    ]:
        assert grace > 25 + int(arguments[arguments.index("--drain-seconds") + 1])


def test_prometheus_and_alertmanager_accept_their_files_and_the_alerts_fire(program):
    promtool = program("promtool")
    run(promtool, "check", "config", "--syntax-only", DEPLOY / "prometheus/prometheus.yml")
    run(promtool, "test", "rules", Path(__file__).with_name("alerts.yml"))
    run(program("amtool"), "check-config", DEPLOY / "alertmanager.yml")


def test_the_dashboard_and_alerts_are_promql_over_metrics_that_exist(program, tmp_path):
    dashboard = (DEPLOY / "grafana/dashboards/shiphold.json").read_text()
    alerts = (DEPLOY / "prometheus/alerts.yml").read_text()
    assert set(re.findall(r"\bshiphold_(\w+)", dashboard + alerts)) <= set(_HELP)
    panels = json.loads(dashboard)["panels"]
    (source,) = documents("grafana/provisioning/datasources/prometheus.yaml")[0]["datasources"]
    assert {panel["datasource"]["uid"] for panel in panels} == {source["uid"]}
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    rules = [{"record": f"query{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "g", "rules": rules}]}))
    run(program("promtool"), "check", "rules", tmp_path / "rules.yml")
