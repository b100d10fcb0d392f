"""How long each answer takes on a small and a large store, and `analyze` beside tea-tasting.

python -m benchmarks.readouts
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.gateway.stage import print_table
from benchmarks.pipeline.collecting import alone
from shiphold.core.clock import DAY, HOUR
from shiphold.core.false_alarms import Resplit
from tests.analysis.world import CONFIG, START, opened

PLAIN = {"cuped": "false", "metrics": "[cost_per_user, tokens_per_request]"}
# A fifth of the events are from the week before. Each user has about ten, and one of 50 tenants.
_REQUESTS = f"""
    INSERT INTO interactions (id, time_us, received_us, user_id, tenant_id, route, model, status,
        experiment, arm, latency_ms, input_tokens, output_tokens, cost)
    SELECT toString(number), t, {START}, toString(u), toString(u % 50), 'support', 'm',
        if(rand(1) % 200 = 0, 'error', 'ok'), if(t < {START}, '', 'test'),
        if(t < {START}, '', ['control', 'small'][1 + cityHash64(u) % 2]),
        randLogNormal(7, 0.5), rand(2) % 2000, rand(3) % 500, randLogNormal(0, 0.5) * (1 + u % 3)
    FROM (
        SELECT number, cityHash64(number) % {{users:UInt64}} AS u,
            {START} + if(number % 5 = 0, -1, 1) * toInt64(sipHash64(number) % {8 * DAY}) AS t
        FROM numbers({{requests:UInt64}})
    )
"""
_OUTCOMES = f"""
    INSERT INTO outcomes (id, time_us, received_us, request_id, name, value)
    SELECT id, time_us + 1, {START}, id, 'rating', 1 + rand() % 5 FROM interactions
    WHERE request_key % 4 = 0
"""
_TEA = """
import sys, pyarrow.parquet, tea_tasting as tt
metrics = dict(rating=tt.Mean("rating"), cost=tt.RatioOfMeans("cost", "requests"))
print(tt.Experiment(metrics).analyze(pyarrow.parquet.read_table(sys.argv[1])))
"""
_USERS = """
    SELECT number AS user, number % 2 AS variant, randNormal(4, 1) AS rating,
        randLogNormal(0, 1) AS cost, 1 + rand() % 9 AS requests FROM numbers({users:UInt64})
"""


def timed(work, *arguments, **options):
    began = time.perf_counter()
    work(*arguments, **options)
    return f"{time.perf_counter() - began:.2f}"


def live(events, is_plain):
    with tempfile.TemporaryDirectory() as folder, opened(Path(folder)) as world:
        analysis, seconds = world.analysis, {}
        if is_plain:
            world.configure(CONFIG.replace("{rating: 0.2}", "{}"), **PLAIN)
        else:
            world.configure(CONFIG.replace("{rating: 0.2}", "{rating: 0.2, latency_p95: 10%}"))
        analysis.database.run(_REQUESTS, {"users": events // 10, "requests": events * 4 // 5})
        analysis.database.run(_OUTCOMES)
        for table in ("interactions", "outcomes"):
            analysis.database.run(f"OPTIMIZE TABLE {table} FINAL")
        analysis.advance("test")
        world.clock.time += 7 * DAY + HOUR
        if is_plain:
            return {"readout of means and ratios": timed(analysis.readout, "test", in_full=False)}
        seconds["with outcomes, quantiles and CUPED"] = timed(
            analysis.readout, "test", in_full=False
        )
        seconds["its diagnostics"] = timed(analysis.readout, "test")
        seconds["a first look"] = timed(analysis.advance, "test")
        world.clock.time += DAY
        seconds["a second look"] = timed(analysis.advance, "test")
        seconds["`plan`"] = timed(analysis.history, analysis.ledger.state.config, "test")
        seconds["`aa --runs 100`"] = timed(analysis.false_alarms, Resplit("support", runs=100))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        return seconds | {"peak RSS, MB": f"{peak:.0f}"}


def files(rows):
    """Whole processes, on a Parquet file with a row per user."""
    from shiphold.storage.database import Database

    with tempfile.TemporaryDirectory() as folder, Database() as database:
        database.save(_USERS, {"users": rows}, "Parquet", path := Path(folder, "users.parquet"))
        flags = [
            "--arm",
            "variant",
            "--control",
            "0",
            "--metric",
            "rating",
            "--metric",
            "cost/requests",
        ]
        commands = {
            "`analyze`, a row per user": ["-m", "shiphold", "analyze", path, *flags],
            "tea-tasting on that file": ["-c", _TEA, path],
        }
        return {
            name: timed(subprocess.run, [sys.executable, *each], check=True, capture_output=True)
            for name, each in commands.items()
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, nargs="+", default=[100_000, 10_000_000])
    sizes = parser.parse_args().events
    columns = [alone(live, n, True) | alone(live, n, False) | alone(files, n) for n in sizes]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print_table("Seconds", ["events or rows", *(f"{size:,}" for size in sizes)], rows)


if __name__ == "__main__":
    main()
