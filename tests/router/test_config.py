"""The settings of the request path, as `check` sees them."""

import json

import pytest

from shiphold.core.config import Config
from shiphold.core.config.loading import parse_config
from shiphold.core.errors import InputError
from tests.router.rig import PRICE, experiment

URL = "http://localhost/v1"
SHADOW = {"route": "support", "model": "small", "sample": "10%", "daily_budget": 20}


def load(large=None, small=None, **sections):
    usual = {"url": URL, "price": PRICE}
    models = {"large": usual | (large or {}), "small": usual | (small or {})}
    document = {"models": models, "routes": {"support": "large"}} | sections
    return parse_config(json.dumps(document, indent=1).encode())


def trials(*changes):
    return {"experiments": {f"e{n}": experiment(**each) for n, each in enumerate(changes)}}


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (
            trials({}) | {"small": {"url": "https://api.anthropic.com"}},
            "arms.small.model: .*not translated",
        ),
        (trials({}) | {"small": {"apis": ["chat"]}}, r"set `apis: \[chat\]` on 'large'"),
        (
            {"shadows": {"s": SHADOW}, "small": {"format": "anthropic"}},
            "shadows.s.model: .*cannot serve",
        ),
        ({"shadows": {"s": SHADOW}, "small": {"price": None}}, "a budget needs a price"),
        ({"shadows": {"s": SHADOW | {"route": "suport"}}}, "Did you mean 'support'"),
        ({"shadows": {"s": SHADOW | {"drop_params": "stream"}}}, "cannot set 'stream'"),
        (trials({}, {}), "give each its own `slice`"),
        (trials({"slice": "0%-50%"}, {"slice": "49%-100%"}), "e1.slice"),
        (trials({"target": {"plan": "a"}}, {"target": {"plan": "b"}}), "own `slice`"),
        (trials({"slice": "0%-50%"}, {"slice": "50%-100%", "unit": "tenant"}), "same `unit`"),
        (trials({"slice": "50%"}), "range such as 0%-50%"),
        (trials({"force": {"qa": "smal"}}), "Did you mean 'small'"),
        (trials({"target": {"tenant": []}}), "target.tenant"),
        (
            {"capture": {"support": {"sample": "1%", "redact": {"id": "("}}}},
            "not a regular expression",
        ),
        ({"capture": {"other": {"sample": "1%"}}}, "no route named 'other'"),
        ({"large": {"price": {"input": 1}}}, "both `input` and `output`"),
        ({"large": {"url": f"{URL}/chat/completions"}}, "remove /chat/completions"),
        ({"large": {"url": f"{URL}?key=abc"}}, "keep the key out"),
        ({"large": {"headers": {"X-Api-Key": "abc"}}}, "keep the key out"),
        ({"large": {"headers": {"X-Team": "a\r\nb"}}}, "on one line"),
        ({"large": {"api_version": "1"}}, "format: azure"),
        ({"large": {"format": "json"}}, "per_request"),
    ],
)
def test_what_could_not_be_served_is_refused_with_the_fix(settings, named):
    with pytest.raises(InputError, match=named):
        load(**settings)


def test_every_setting_survives_the_trip_to_a_router():
    config = load(
        large={"api_key_env": "KEY", "price": {"per_request": 0.1}, "apis": ["chat"]},
        shadows={"s": SHADOW | {"rename_params": {"a": "b"}}},
        capture={"support": {"sample": "0.5%", "except_tenants": 7}},
        comparisons={"refunds": {"margin": 0.02}},
        **trials(
            {"slice": "0-12.5%", "target": {"tenant": "a"}, "force": {"1": "small"}},
            {"slice": "12.5%-100%", "target": {"tenant": "a"}},
            {"unit": "tenant", "target": {"tenant": ["b", "c"]}},
        ),
    )
    assert Config.model_validate_json(config.model_dump_json()) == config
    assert config.key_variables() == {"large": "KEY"}
