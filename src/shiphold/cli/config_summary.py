"""A valid config in plain words, so that its author can see whether it says what they meant."""

from collections.abc import Iterator, Mapping

from shiphold.analysis.design import Design
from shiphold.core.config import Amount, Config
from shiphold.core.config.values import percent_text
from shiphold.core.metrics import Metric
from shiphold.core.units import size


def describe(config: Config) -> Iterator[str]:
    for name, route in config.routes.items():
        yield f"Route {name}: served by {route.model}."
    for name, experiment in config.experiments.items():
        design = Design.of(name, config)
        total = sum(design.weights.values())
        arms = ", ".join(
            f"{arm} ({settings.model}, {size(settings.weight / total, '', relative=True)})"
            for arm, settings in experiment.arms.items()
        )
        yield f"Experiment {name}: {percent_text(experiment.traffic)} of {experiment.route}."
        yield f"  Arms: {arms}."
        goal, mde = design.goal, _amount(design.goal, experiment.goal.mde)
        yield f"  Goal: {goal.better} {goal.name}, sized to find a change of {mde}."
        for metric, margin in design.guardrails.items():
            worse = "fall" if metric.better == "higher" else "rise"
            yield f"  Guardrail: {metric.name} may {worse} by at most {_amount(metric, margin)}."
    for name, shadow in config.shadows.items():
        yield f"Shadow {name}: {percent_text(shadow.sample)} of {shadow.route} to {shadow.model}."


def cautions(config: Config, environment: Mapping[str, str]) -> Iterator[str]:
    for variable in dict.fromkeys(config.key_variables().values()):
        if not environment.get(variable):
            yield f"{variable} is not set here, and `shiphold serve` needs it."
    if config.comparisons:
        yield "This version does not run `comparisons`."


def _amount(metric: Metric, amount: Amount) -> str:
    return size(amount.size, metric.unit, amount.relative)
