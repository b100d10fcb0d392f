"""What users see while every request is mirrored to a healthy, hanging, failing or slow shadow.

python -m benchmarks.gateway.shadows
"""

import argparse
from statistics import median

from benchmarks.gateway.stage import CHAT, Stage, memory_mb, print_table

CONNECTIONS = 16
ROUNDS = 5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=4, help=f"for each of {ROUNDS} rounds")
    options = parser.parse_args()
    rows, healthy = [], None
    with Stage() as stage:
        for shadow in ("healthy", "hanging", "failing", "slow"):
            loads, memory = [], []
            with stage.shiphold(shadow=shadow) as server:
                for _ in range(ROUNDS):
                    loads.append(
                        stage.load(server.url + CHAT, "support", CONNECTIONS, options.seconds)
                    )
                    memory.append(memory_mb(server.workers()))
            p99 = median(load.p99_ms for load in loads)
            healthy = healthy or p99
            rows.append(
                [
                    shadow,
                    f"{sum(load.requests for load in loads):,}",
                    sum(load.failures for load in loads),
                    f"{median(load.p50_ms for load in loads):.2f}",
                    f"{p99:.2f}",
                    f"{p99 - healthy:+.2f}",
                    " ".join(f"{each:.0f}" for each in memory),
                ]
            )
    header = ["shadow", "requests", "failures", "p50 ms", "p99 ms", "against healthy"]
    title = f"{CONNECTIONS} connections; latencies are the median of {ROUNDS} rounds"
    print_table(title, [*header, "worker RSS MB after each round"], rows)


if __name__ == "__main__":
    main()
