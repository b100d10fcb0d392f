"""Moments of arrays, as ClickHouse would hand them over."""

import numpy as np

from shiphold.core.moments import Moments


def moments(top, bottom=None):
    top = np.asarray(top, dtype=float)
    if bottom is None:
        return Moments(len(top), top.mean(), top.var(ddof=1))
    spread = np.cov(top, bottom)
    return Moments(len(top), top.mean(), spread[0, 0], np.mean(bottom), spread[1, 1], spread[0, 1])
