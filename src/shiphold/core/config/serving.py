"""Checks that every request to a route has exactly one model that can answer it."""

from collections.abc import Iterator, Mapping
from itertools import combinations

from shiphold.core.config.experiments import Experiment
from shiphold.core.config.models import Model, Variant
from shiphold.core.config.values import KeyPath, Problem

_PROMPTED = {"chat", "responses", "messages"}


def unfit(
    at: KeyPath, variant: Variant, route: Variant, models: Mapping[str, Model]
) -> Iterator[Problem]:
    """Why `variant` could not take a request that was written for `route`."""
    if variant.model not in models or route.model not in models:
        return
    offered, needed = models[variant.model].serves(), models[route.model].serves()
    if lacking := [api for api in needed if api not in offered]:
        shared = [api for api in needed if api in offered]
        fix = (
            f"If apps don't call those, set `apis: [{', '.join(shared)}]` on {route.model!r}."
            if shared
            else "Formats are not translated, so choose a model with the same `format`."
        )
        yield Problem(
            (*at, "model"),
            f"{variant.model!r} cannot serve {' or '.join(lacking)} requests, which the route's "
            f"model {route.model!r} takes. {fix}",
        )
    elif variant.system_prompt is not None and _PROMPTED.isdisjoint(needed):
        yield Problem((*at, "system_prompt"), f"{needed[0]} requests have no system prompt")


def overlaps(experiments: Mapping[str, Experiment]) -> Iterator[Problem]:
    for (earlier, first), (name, second) in combinations(experiments.items(), 2):
        if first.route != second.route:
            continue
        for unit_id in sorted(first.force.keys() & second.force.keys()):
            yield Problem(
                ("experiments", name, "force", unit_id),
                f"{earlier!r} forces {unit_id!r} on this route too; keep one of them",
            )
        if _have_separate_tenants(first, second):
            continue
        if first.slice.overlaps(second.slice):
            yield Problem(
                ("experiments", name, "slice" if "slice" in second.model_fields_set else "route"),
                f"{earlier!r} is on this route too, in {first.slice.plain()} of its users. Remove "
                "one of them, or give each its own `slice`, such as 0%-50% and 50%-100%",
            )
        elif first.unit != second.unit:
            yield Problem(
                ("experiments", name, "unit"),
                f"{earlier!r} slices this route by {first.unit}, so a slice by {second.unit} "
                "would overlap it. Use the same `unit`, or `target` different tenants",
            )


def _have_separate_tenants(first: Experiment, second: Experiment) -> bool:
    # Other attributes can differ between one user's requests, so they don't keep users apart.
    ours, theirs = first.target.get("tenant"), second.target.get("tenant")
    return ours is not None and theirs is not None and set(ours).isdisjoint(theirs)
