"""Asks a population for what each metric needs, and turns the answers into estimates."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from shiphold.core.metrics import Metric, Term, Unit
from shiphold.stats import estimates
from shiphold.stats.estimates import Estimate
from shiphold.storage.population import Population, Tally

_PRICED = Metric("priced share", Term("priced_requests"), Term("priceable_requests"))
_METERED = Metric("metered share", Term("metered_requests"), Term("meterable_requests"))
_KNOWN_SHARE = {
    **dict.fromkeys(map(Term, ("cost", "known_cost")), _PRICED),
    **dict.fromkeys(
        map(Term, ("tokens", "known_tokens", "input_tokens", "output_tokens")), _METERED
    ),
}

Estimates = dict[tuple[str, Metric], Estimate]


@dataclass(frozen=True)
class Summary:
    tally: Tally
    estimates: Estimates  # by arm and metric; absent where no user has a value

    def users(self, arm: str) -> int:
        return self.tally.arms[arm].users

    def users_with_value(self, arm: str, metric: Metric) -> int:
        return self.tally.arms[arm].moments[metric.name].users

    def is_rate(self, metric: Metric) -> bool:
        return _is_rate(self.tally, metric)

    def unit(self, metric: Metric) -> Unit:
        is_share = self.is_rate(metric) and metric.numerator.per_user in ("mean", "any")
        return "share" if is_share else metric.unit

    def has_only_ones(self, metric: Metric) -> bool:
        """A mean of a yes/no outcome whose "no" seems never to be reported."""
        if metric.numerator.per_user != "mean" or not self.is_rate(metric):
            return False
        arms = [(arm.users, arm.moments[metric.name]) for arm in self.tally.arms.values()]
        all_ones = all(moments.mean == 1 for _, moments in arms if moments.users)
        return all_ones and any(moments.users < users for users, moments in arms)

    def known_share(self, arm: str, metric: Metric) -> float:
        """Of the requests that a cost or token metric rests on, the share whose size is known."""
        found = (self.estimates.get((arm, share)) for share in _known_shares(metric))
        return min((estimate.value for estimate in found if estimate), default=1.0)


def summarise(population: Population, metrics: Sequence[Metric]) -> Summary:
    shares = [share for metric in metrics for share in _known_shares(metric)]
    metrics = list(dict.fromkeys([*metrics, *shares]))
    levels = {
        (arm, metric): [metric.quantile]
        for metric in metrics
        if metric.quantile is not None
        for arm in population.arms
    }
    points = {key: values[0] for key, values in _quantiles(population, levels).items()}
    cuts = {m.name: [points.get((arm, m), 0.0) for arm in population.arms] for _, m in levels}
    tally = population.tally(metrics, cuts)

    found: Estimates = {}
    for metric in metrics:
        estimator = estimates.rate if _is_rate(tally, metric) else estimates.ratio
        for arm, counted in tally.arms.items():
            if metric.quantile is None and (estimate := estimator(counted.moments[metric.name])):
                found[arm, metric] = estimate

    below = {(arm, metric): tally.arms[arm].moments[metric.name] for arm, metric in points}
    outer = {
        key: list(pair)
        for key, moments in below.items()
        if (pair := estimates.quantile_levels(levels[key][0], moments))
    }
    bounds = {key: (low, high) for key, (low, high) in _quantiles(population, outer).items()}
    for key, value in points.items():
        found[key] = estimates.quantile(value, bounds.get(key), below[key].users)
    return Summary(tally, found)


def _quantiles(
    population: Population, wanted: dict[tuple[str, Metric], list[float]]
) -> dict[tuple[str, Metric], list[float]]:
    """One scan for every arm's levels of every metric."""
    by_term: dict[Term, set[float]] = defaultdict(set)
    for (_, metric), levels in wanted.items():
        by_term[metric.numerator].update(levels)
    asked = {term: sorted(levels) for term, levels in by_term.items()}
    answers = population.quantiles(asked)
    return {
        (arm, metric): [answer[asked[metric.numerator].index(level)] for level in levels]
        for (arm, metric), levels in wanted.items()
        if (answer := answers.get((arm, metric.numerator)))
    }


def _known_shares(metric: Metric) -> list[Metric]:
    terms = (metric.numerator, metric.denominator)
    return [_KNOWN_SHARE[term] for term in terms if term in _KNOWN_SHARE]


def _is_rate(tally: Tally, metric: Metric) -> bool:
    if metric.denominator or metric.quantile is not None:
        return metric.unit == "share"
    seen = [arm.moments[metric.name] for arm in tally.arms.values()]
    seen = [moments for moments in seen if moments.users]
    return bool(seen) and all(moments.yes_no for moments in seen)
