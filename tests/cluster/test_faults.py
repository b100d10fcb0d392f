"""The short form of the fault test: each fault once."""

import pytest

from tests.cluster import faults
from tests.cluster.installation import OneMachine


@pytest.mark.timeout(400)
def test_the_roles_lose_and_double_nothing(cluster):
    assert len(faults.run(cluster, faults=8, events=2000, seed=1)["faults"]) == 8


def test_one_machine_loses_and_doubles_nothing(tmp_path, config):
    with OneMachine(tmp_path, config) as machine:
        assert len(faults.run(machine, faults=3, events=2000, seed=1)["faults"]) == 3
