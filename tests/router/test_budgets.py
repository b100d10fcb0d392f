import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shiphold.analysis.budgets import Budgets
from shiphold.core.clock import DAY
from shiphold.core.config import Config
from shiphold.core.routing import Heartbeat, ShadowSpend

TODAY = 20_000


def ask(budgets, worker, spent=0.0, wanted=0.0, *, budget=100, leaving=False, day=TODAY):
    shadow = {"route": "r", "model": "m", "sample": "1%", "daily_budget": budget}
    config = Config(
        models={"m": {"url": "http://localhost"}}, routes={"r": "m"}, shadows={"s": shadow}
    )
    spend = ShadowSpend(shadow="s", day=day, spent=spent, wanted=wanted)
    heartbeat = Heartbeat(worker=worker, version=1, spend=(spend,), leaving=leaving)
    return budgets.settle(heartbeat, config, TODAY * DAY)[0]


@pytest.fixture
def budgets(tmp_path):
    with closing(Budgets(tmp_path / "budgets.sqlite")) as opened:
        yield opened


STEP = st.tuples(
    st.integers(0, 3),
    st.floats(0, 80),
    st.sampled_from(["ok", "ok", "lost", "crash", "leave", "reopen"]),
)


@settings(max_examples=40)
@given(st.lists(STEP, max_size=30))
def test_workers_that_spend_all_they_are_allowed_stay_within_the_budget(steps):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "budgets.sqlite"
        budgets, spent, lives = Budgets(path), {}, [0] * 4
        for slot, wanted, fate in steps:
            worker = f"{slot}-{lives[slot]}"
            so_far = spent.get(worker, 0)
            allowance = ask(budgets, worker, so_far, wanted, leaving=fate == "leave")
            if fate not in ("lost", "leave"):
                spent[worker] = max(so_far, allowance.limit)
            lives[slot] += fate in ("crash", "leave")
            if fate == "reopen":
                budgets.close()
                budgets = Budgets(path)
        budgets.close()
    assert sum(spent.values()) <= 100 + 1e-9


def test_a_worker_that_leaves_gives_back_what_it_did_not_spend(budgets):
    assert ask(budgets, "a", wanted=60).limit == 61
    assert ask(budgets, "b", wanted=60).model_dump(include={"limit", "exhausted"}) == {
        "limit": 39,
        "exhausted": True,
    }
    ask(budgets, "a", spent=5, leaving=True)
    assert ask(budgets, "b", wanted=60).limit == 61
    assert budgets.spent("s", TODAY) == 5


def test_a_lowered_budget_cuts_a_lease(budgets):
    ask(budgets, "a", wanted=60)
    assert ask(budgets, "a", budget=10).limit == 10


def test_a_worker_whose_clock_is_days_out_gets_nothing(budgets):
    assert ask(budgets, "a", wanted=1, day=TODAY + 2).limit == 0
