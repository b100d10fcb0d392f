"""Takes an experiment through its looks as the service does, with its ledger in memory."""

import math
import multiprocessing
import os
import zlib

import numpy as np

from benchmarks.decisions.traffic import START
from shiphold.analysis.entries import ConfigApplied
from shiphold.analysis.examiner import Examiner
from shiphold.analysis.missing import Missing
from shiphold.analysis.state import State
from shiphold.core.clock import DAY, HOUR
from shiphold.core.config import Config

CHUNK = 10  # runs


def config(share=0.5, **settings):
    """Unless `settings` say otherwise, the error rate's margin is too wide ever to hold a Ship."""
    model = {"url": "http://127.0.0.1:1/v1"}
    arms = {"control": {"model": "m", "weight": 1 - share}, "new": {"model": "m", "weight": share}}
    guardrails = {"error_rate": 0.5} | settings.pop("guardrails", {})
    experiment = {"route": "r", "arms": arms, "guardrails": guardrails, "metrics": []} | settings
    metrics = {
        "rating": {"outcome": "rating"},
        "hallucination_rate": {"outcome": "hallucinated", "better": "lower"},
    }
    return {
        "models": {"m": model},
        "routes": {"r": "m"},
        "metrics": metrics,
        "experiments": {"test": experiment},
    }


def begin(settings):
    applied = Config.model_validate(settings).model_dump(mode="json")
    return State().after(START, ConfigApplied(applied))


def play(state, store):
    """Returns the experiment's life once it is over."""
    examiner, settings = Examiner(store), state.life("test").settings
    for day in range(math.ceil(settings.min_days), math.ceil(settings.max_days) + 1):
        now = START + day * DAY + HOUR
        while not (life := state.life("test")).is_over and (
            entry := examiner.due(life, now, lambda _: Missing())
        ):
            state = state.after(now, entry)
        if life.is_over:
            break
    return life


def is_hopeless(look):
    return any(reason.code == "hopeless" for reason in look.reasons)


def repeat(trial, runs, *arguments, processes=None):
    """`trial(rng, *arguments)` gives a list of CHUNK results. Each case has seeds of its own."""
    case = zlib.crc32(repr((trial.__name__, arguments)).encode())
    jobs = [(np.random.default_rng([case, n]), *arguments) for n in range(runs // CHUNK)]
    if processes == 1:
        return [result for job in jobs for result in trial(*job)]
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with multiprocessing.get_context("spawn").Pool(processes) as pool:
        return [result for results in pool.starmap(trial, jobs, 1) for result in results]
