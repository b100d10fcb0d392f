"""Other gateways, from a virtualenv of their own, doing the same 50/50 split."""

import json

from benchmarks.gateway.stage import KEY, free_port

_TENSORZERO = """
[gateway]
disable_pseudonymous_usage_analytics = true
observability.enabled = false

[models.large]
routing = ["only"]
providers.only = {type = "openai", model_name = "m", api_base = "URL", api_key_location = "none"}

[functions.support]
type = "chat"
variants.control = {type = "chat_completion", model = "large"}
variants.small = {type = "chat_completion", model = "large"}
"""
_START_TENSORZERO = """
import sys, time, tensorzero
stores = dict(clickhouse_url=None, postgres_url=None, valkey_url=None)
gateway = tensorzero._start_http_gateway(config_file=sys.argv[1], async_setup=False, **stores)
print(gateway.base_url, flush=True)
time.sleep(3600)
"""


def tensorzero(stage, venv):
    """It records nothing here."""
    text = _TENSORZERO.replace("URL", f"{stage.models}/healthy/v1/")
    command = [venv / "bin/python", "-c", _START_TENSORZERO, stage.write("tensorzero.toml", text)]
    model = "tensorzero::function_name::support"
    return stage.run(command, None, None, env={"RUST_LOG": "error"}, model=model)


def litellm(stage, venv, mirror):
    def entry(name, model, **extra):
        base = f"{stage.models}/healthy/v1"
        params = {"model": f"openai/{model}", "api_base": base, "api_key": "none", **extra}
        return {"model_name": name, "litellm_params": params}

    extra = {"silent_model": "next"} if mirror else {}
    models = [entry("support", "large", **extra), entry("support", "small", **extra)]
    config = {
        "model_list": [*models, entry("next", "next")],
        "litellm_settings": {"telemetry": False},
    }
    port = free_port()
    command = [venv / "bin/litellm", "--config", stage.write(f"{port}.yaml", json.dumps(config))]
    command += ["--host", "127.0.0.1", "--port", port]
    env = {
        "LITELLM_MASTER_KEY": KEY,
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
        "LITELLM_LOCAL_BLOG_POSTS": "True",
        "LITELLM_TELEMETRY": "False",
        "LITELLM_LOG": "ERROR",
    }
    return stage.run(command, port, "/health/liveliness", env=env)
