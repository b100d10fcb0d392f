"""Breaks an installation under load, then checks every acknowledged event against the store.

python -m tests.cluster.faults --faults 60 --events 200000
"""

import argparse
import csv
import http.client
import itertools
import json
import os
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from tests.cluster.installation import Cluster, OneMachine
from tests.serve.models import CONFIG, model_server
from tests.serving import call, shiphold, wait_until_stored

OUTCOMES_PER_REQUEST = 20


class Load:
    """One client per router. It sends an outcome again until it is accepted, as an app would."""

    def __init__(self, routers, seed):
        self.requests, self.outcomes = [], []  # the ids that were acknowledged
        self.unanswered = 0  # requests that failed, and so may or may not be recorded
        self.harmed = []  # failures at a router that was not being killed
        self.under_attack = Counter()  # odd while it is
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=self._run, args=(router, f"{seed}-{index}"), daemon=True)
            for index, router in enumerate(routers)
        ]
        for thread in self._threads:
            thread.start()

    def stop(self):
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _post(self, router, path, body, wanted):
        before = self.under_attack[router]
        try:
            status, headers, _ = call(router.url + path, body)
        except (OSError, http.client.HTTPException) as error:
            status = repr(error)
        if status == wanted:
            return headers
        if before % 2 == 0 and self.under_attack[router] == before:
            self.harmed.append(status)
        time.sleep(0.1)
        return None

    def _run(self, router, seed):
        chance, numbers = random.Random(seed), itertools.count()
        while not self._stopping.wait(0.02):
            messages = [{"role": "user", "content": "hello"}]
            body = {"model": "support", "user": f"u{chance.randrange(2000)}", "messages": messages}
            if not (headers := self._post(router, "/v1/chat/completions", body, 200)):
                self.unanswered += 1
                continue
            self.requests.append(request := headers["X-Shiphold-Request-Id"])
            ids = [f"{seed}-{next(numbers)}" for _ in range(OUTCOMES_PER_REQUEST)]
            batch = [{"id": i, "request_id": request, "name": "purchase", "value": 1} for i in ids]
            while not self._post(router, "/v1/outcomes", batch, 202):
                pass
            self.outcomes += ids


class Faults:
    """Each method that does not start with an underscore is one."""

    def __init__(self, installation, load, chance):
        self._it, self._load, self._chance = installation, load, chance

    def _outage(self):
        time.sleep(self._chance.uniform(0.2, 2))

    def _attack_router(self, attack):
        router = self._chance.choice(self._it.routers)
        self._load.under_attack[router] += 1
        attack(router)
        router.start().wait_until_ready()
        self._load.under_attack[router] += 1

    def kill_router(self):
        self._attack_router(lambda router: router.kill())

    def kill_supervised_process(self):
        """A worker, a shipper, or under `serve` the process that owns the database."""
        self._attack_router(
            lambda router: os.kill(self._chance.choice(router.children()), signal.SIGKILL)
        )
        self._outage()

    def tear_spool(self):
        def tear(router):
            router.kill()
            segments = sorted((router.data / "spool").glob("*.jsonl"))
            with (segments or [router.data / "spool/0.jsonl"])[-1].open("ab") as segment:
                segment.write(b'{"kind":"outcome","id":"torn","name":"purch')

        self._attack_router(tear)


class ClusterFaults(Faults):
    def _restart(self, part):
        part.kill()
        self._outage()
        part.start()

    def kill_collector(self):
        self._restart(self._it.collectors[0])

    def kill_analysis(self):
        self._restart(self._it.analysis)

    def kill_broker(self):
        self._restart(self._it.broker)

    def take_storage_away(self):
        self._restart(self._it.front)

    def rebalance(self):
        second = self._it.collectors[1]
        if second.process:
            assert second.stop() == 0
        else:
            second.start().wait_until_ready()


def run(installation, faults, events, seed):
    """Returns counts of what happened, once it has checked them."""
    chance, load = random.Random(seed), Load(installation.routers, seed)
    kinds = ClusterFaults if isinstance(installation, Cluster) else Faults
    names = [name for name in dir(kinds) if not name.startswith("_")]
    done = []
    try:
        while len(done) < faults or len(load.requests) + len(load.outcomes) < events:
            for name in chance.sample(names, len(names)):
                time.sleep(chance.uniform(0.2, 1.5))
                getattr(kinds(installation, load, chance), name)()
                done.append(name)
    finally:
        for router in installation.routers:
            router.start()
        load.stop()
    assert load.harmed == []
    if isinstance(installation, Cluster):
        installation.analysis.wait_until_ready()
    _check(installation, load)
    counts = {"requests": len(load.requests), "outcomes": len(load.outcomes)}
    return counts | {"cut off by a kill": load.unanswered, "faults": Counter(done)}


def _check(installation, load):
    service = installation.service
    wait_until_stored(service, 150)
    requests, outcomes = (_stored_ids(installation, kind) for kind in ("interactions", "outcomes"))
    assert sorted(outcomes) == sorted(load.outcomes)
    assert len(set(requests)) == len(requests)
    assert set(requests) >= set(load.requests)
    assert len(requests) - len(load.requests) <= load.unanswered

    readout = service.readout("cheaper")
    assert sum(arm["requests"] for arm in readout["arms"].values()) == len(requests)
    orders = next(each for each in readout["results"] if each["metric"] == "orders")
    counted = orders["control_value"] * orders["control_users"] + orders["value"] * orders["users"]
    assert round(counted) == len(load.outcomes)
    status = service.status()
    assert (status["lost_events"], status["dead_letters"]) == (0, 0)
    assert "Traceback" not in installation.logs()


def _stored_ids(installation, kind):
    file = installation.folder / f"{kind}.csv"
    done = shiphold("export", "events", kind, file, "--url", installation.service.admin_url)
    assert done.returncode == 0, done.stderr
    with file.open(encoding="utf-8-sig", newline="") as rows:
        return [row["id"] for row in csv.DictReader(rows)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=60)
    parser.add_argument("--events", type=int, default=200_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--one-machine", action="store_true", help="`serve`, and not the roles")
    parser.add_argument("--folder", type=Path, help="keep the logs and data here")
    options = parser.parse_args()
    kind = OneMachine if options.one_machine else Cluster
    with (
        tempfile.TemporaryDirectory() as scratch,
        model_server() as url,
        kind(options.folder or scratch, CONFIG.format(url=url)) as installation,
    ):
        counts = run(installation, options.faults, options.events, options.seed)
    print(json.dumps(counts, indent=2), "None was lost or counted twice.", sep="\n")


if __name__ == "__main__":
    main()
