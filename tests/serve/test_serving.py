"""`shiphold serve` through crashes, restarts and edits."""

import json
import os
import signal
import socket

from tests.serving import call, command, embedded, eventually, shiphold


def ask(service, user, prompt="hello", headers=None):
    body = {"model": "support", "user": user, "messages": [{"role": "user", "content": prompt}]}
    status, headers, _ = call(f"{service.url}/v1/chat/completions", body, headers)
    assert status == 200
    return headers.get("X-Shiphold-Arm")


def requests_in(readout):
    return sum(arm["requests"] for arm in readout["arms"].values())


def test_nothing_is_lost_or_doubled_by_kill_9_and_no_prompt_is_stored(tmp_path, config):
    with command(tmp_path, config, workers=2) as service:
        arms = [ask(service, str(user), "a private matter") for user in range(30)]
        assert requests_in(service.readout("cheaper")) == 30
        for user in range(30, 40):
            ask(service, str(user), "a private matter")
        spooled = b"".join(path.read_bytes() for path in (service.data / "spool").glob("*.jsonl"))
        os.killpg(service.process.pid, signal.SIGKILL)
    assert b'"user_id":"39"' in spooled
    assert b"private" not in spooled
    stored = shiphold("report", "cheaper", "--data", service.data, "--format", "json")
    assert requests_in(json.loads(stored.stdout)) == 40
    with command(tmp_path) as service:
        assert [ask(service, str(user)) for user in range(30)] == arms
        assert requests_in(service.readout("cheaper")) == 70
    assert service.process.returncode == 0
    assert "Traceback" not in service.log.read_text()


def test_a_request_to_the_wrong_port_or_with_the_wrong_method_is_told_so(tmp_path, config):
    with embedded(tmp_path, config) as service:
        status, _, body = call(f"{service.admin_url}/v1/chat/completions", {"model": "support"})
        assert (status, body["error"]["code"]) == (404, "not_found")
        assert "router's port" in body["error"]["message"]
        status, _, body = call(f"{service.admin_url}/api/experiments/cheaper/pause")
        assert (status, body["error"]["message"]) == (405, "Use POST here, not GET.")


def test_a_full_spool_costs_no_request_and_the_gap_outlives_a_crash(tmp_path, config):
    with embedded(tmp_path, config + "spool: {max_mb: 1}\n") as service:
        service.wait_for_routers()
        os.kill(service.running.analysis.process.pid, signal.SIGSTOP)
        try:
            for size in (1000, 100, 10, 1):
                outcomes = [{"user_id": "u", "name": "filler", "value": 1}] * size
                while (status := call(f"{service.url}/v1/outcomes", outcomes)[0]) == 202:
                    pass
                assert status == 503
            for user in range(25):
                ask(service, str(user))
            service.running.workers[0].process.kill()
        finally:
            os.kill(service.running.analysis.process.pid, signal.SIGKILL)
        eventually(lambda: service.status()["lost_events"] == 25)
        assert "lost_events" in [each["code"] for each in service.readout("cheaper")["reasons"]]
        eventually(lambda: call(f"{service.url}/v1/outcomes", outcomes)[0] == 202)


def test_requests_are_served_while_the_analysis_is_dead(tmp_path, config):
    with embedded(tmp_path, config) as service:
        service.operate("cheaper", "pause")
        service.running.analysis.process.kill()
        assert [ask(service, str(user)) for user in range(20)] == [None] * 20
        service.operate("cheaper", "resume")
        service.running.workers[0].process.kill()
        service.running.workers[0].process.join(10)
        assert ask(service, "1") in ("control", "small")
        assert service.status()["routes"]["support"]["requests"] == 21


def test_a_bad_edit_leaves_the_last_good_config_running_and_says_so(tmp_path, config):
    with command(tmp_path, config) as service:
        arm = ask(service, "1")
        for bad, why in [("routes: [", "not valid YAML"), (config.replace("60", "70"), "rename")]:
            service.config.write_text(bad)
            eventually(lambda why=why: why in (service.status()["config_error"] or ""))
            assert why in service.log.read_text()
            assert why in shiphold("status", "--url", service.admin_url).stdout
            assert ask(service, "1") == arm
        refused = shiphold("check", service.config, "--data", service.data)
        assert (refused.returncode, "rename" in refused.stderr) == (2, True)
        service.edit_config(config + "    traffic: 0%\n")
        assert (ask(service, "1"), service.status()["config_error"]) == (None, None)


def test_commands_steer_traffic_and_a_restart_does_not_undo_them(tmp_path, config):
    users = [str(user) for user in range(60)]
    with command(tmp_path, config + "    traffic: 30%\n") as service:
        before = [ask(service, user) for user in users]
        assert "enrols 70%" in shiphold("ramp", "cheaper", "70%", "--url", service.admin_url).stdout
        service.wait_for_routers()
        after = [ask(service, user) for user in users]
        assert all(old in (None, new) for old, new in zip(before, after, strict=True))
        assert before.count(None) > after.count(None) > 0
        assert "70% (file: 30%)" in shiphold("status", "--url", service.admin_url).stdout
        assert shiphold("rollback", "cheaper", "--url", service.admin_url).returncode == 0
    with command(tmp_path) as service:
        assert {ask(service, user) for user in users} == {None}


def test_status_points_out_outcomes_that_can_never_count(tmp_path, config):
    with embedded(tmp_path, config) as service:
        body = {"model": "support", "user": "a", "messages": [{"content": "hello"}]}
        request = call(f"{service.url}/v1/chat/completions", body)[1]["X-Shiphold-Request-Id"]
        outcomes = [("ratng", request), ("rating", request), ("rating", "chatcmpl-1")]
        sent = [{"name": name, "request_id": key, "value": 4} for name, key in outcomes]
        assert call(f"{service.url}/v1/outcomes", sent)[0] == 202
        shown = shiphold("status", "--url", service.admin_url).stdout
        assert "No metric uses 'ratng' (1 outcome lately). Did you mean 'rating'?" in shown
        assert "1 outcome of 'rating' named no known request" in shown
        assert "the router's port" in shiphold("status", "--url", service.url).stderr


def test_forget_erases_a_user_from_a_running_service(tmp_path, config):
    with command(tmp_path, config) as service:
        for user in ("a", "a", "b"):
            ask(service, user)
        run = shiphold("forget", "a", "--url", service.admin_url)
        assert run.stdout.startswith("Erased 2 interactions")
        assert requests_in(service.readout("cheaper")) == 1


def test_the_admin_port_wants_its_own_key_and_no_web_page(tmp_path, config):
    keys = {"SHIPHOLD_CLIENT_KEY": "for-apps", "SHIPHOLD_ADMIN_KEY": "for-operators"}
    with command(tmp_path, config, env=keys) as service:
        stop = f"{service.admin_url}/api/experiments/cheaper/stop"
        assert call(stop, {}, {"Authorization": "Bearer for-apps"})[0] == 401
        page = {"Authorization": "Bearer for-operators", "Origin": "https://example.com"}
        assert call(stop, {}, page)[0] == 403
        assert "SHIPHOLD_ADMIN_KEY" in shiphold("status", "--url", service.admin_url).stderr
        assert "running" in shiphold("status", "--url", service.admin_url, env=keys).stdout


def test_serve_says_why_it_cannot_start(tmp_path, config):
    def refusal(*flags):
        run = shiphold("serve", "--port", 0, "--admin-port", 0, *flags, cwd=tmp_path)
        assert (run.returncode, "Traceback" in run.stderr) == (2, False)
        return run.stderr

    assert "shiphold init" in refusal()
    (tmp_path / "shiphold.yaml").write_text(
        config.replace("large: {", "large: {api_key_env: UNSET_KEY, ")
    )
    assert "UNSET_KEY is not set" in refusal()
    (tmp_path / "shiphold.yaml").write_text(config)
    assert "SHIPHOLD_ADMIN_KEY" in refusal("--admin-host", "0.0.0.0")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another --port" in refusal("--port", taken.getsockname()[1])
    with command(tmp_path) as service:
        assert f"in use by the shiphold at {service.admin_url}" in refusal("--data", service.data)
