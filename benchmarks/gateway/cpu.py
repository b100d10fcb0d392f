"""CPU per request and added latency, beside LiteLLM and TensorZero, with and without mirroring.

python -m venv /tmp/peers && /tmp/peers/bin/pip install 'litellm[proxy]' tensorzero
python -m benchmarks.gateway.cpu --peers /tmp/peers
"""

import argparse
import time
from pathlib import Path

from benchmarks.gateway import peers
from benchmarks.gateway.stage import (
    CATCH_UP_SECONDS,
    CHAT,
    Stage,
    cpu_seconds,
    memory_mb,
    print_table,
)

CONNECTIONS = 64
PAUSES_MS = (0, 3)
HEADER = (
    *("gateway", "CPU us", "router alone", "added p50 ms", "with pauses"),
    *("requests/s", "model calls", "failures", "RSS MB"),
)
LEGEND = f"""
CPU us: per request, over all of the gateway's processes, at {CONNECTIONS} connections.
added p50: on one connection, back to back; then with {PAUSES_MS[1]} ms between requests.
model calls: per request, which shows whether each was mirrored."""


def one_at_a_time(stage, url, model):
    return [stage.load(url, model, 1, 2, pause) for pause in PAUSES_MS]


def measure(stage, name, server, seconds, direct):
    url = server.url + ("/openai" if name == "TensorZero" else "") + CHAT
    ours = name.startswith("shiphold")
    stage.load(url, server.model, CONNECTIONS, 2)
    time.sleep(CATCH_UP_SECONDS)
    groups = [server.processes(), server.workers() if ours else []]
    before, calls = [cpu_seconds(group) for group in groups], stage.model_calls()
    load = stage.load(url, server.model, CONNECTIONS, seconds)
    time.sleep(CATCH_UP_SECONDS)
    # wrk does not count the requests that were in flight when it stopped, but they cost CPU.
    requests = load.requests + CONNECTIONS
    total, router = (
        (cpu_seconds(group) - start) / requests * 1e6
        for group, start in zip(groups, before, strict=True)
    )
    calls = stage.model_calls() - calls
    alone = one_at_a_time(stage, url, server.model)
    return total, [
        name,
        f"{total:,.0f}",
        f"{router:,.0f}" if ours else "",
        *(f"{via.p50_ms - bare.p50_ms:.2f}" for via, bare in zip(alone, direct, strict=True)),
        f"{load.requests / seconds:,.0f}",
        f"{calls / requests:.2f}",
        sum(each.failures for each in (load, *alone)),
        f"{memory_mb(groups[0]):.0f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, help="a virtualenv that has both peers")
    parser.add_argument("--seconds", type=int, default=10)
    options = parser.parse_args()
    cpu, rows = {}, []
    with Stage() as stage:
        gateways = {
            "shiphold": stage.shiphold(),
            "shiphold, mirroring": stage.shiphold(shadow="healthy"),
        }
        if venv := options.peers and options.peers.absolute():
            gateways |= {
                "LiteLLM": peers.litellm(stage, venv, mirror=False),
                "LiteLLM, mirroring": peers.litellm(stage, venv, mirror=True),
                "TensorZero": peers.tensorzero(stage, venv),
            }
        direct = one_at_a_time(stage, f"{stage.models}/healthy{CHAT}", "large")
        for name, starting in gateways.items():
            with starting as server:
                cpu[name], row = measure(stage, name, server, options.seconds, direct)
            rows.append(row)
    print_table("A 2 KB request and a 1 KB reply, on one core", HEADER, rows)
    print(LEGEND)
    for name in list(cpu)[2:]:
        ours = cpu["shiphold, mirroring" if "mirroring" in name else "shiphold"]
        print(f"{name}: {cpu[name] / ours:.2f} times shiphold's CPU")


if __name__ == "__main__":
    main()
