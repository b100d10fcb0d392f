"""What a route's recorded traffic says about an experiment to come."""

from shiphold.analysis.design import Design
from shiphold.analysis.live import Store
from shiphold.analysis.planning import History, Period, measured_baselines
from shiphold.analysis.summary import summarise
from shiphold.core.clock import DAY
from shiphold.core.config import Config
from shiphold.core.scope import Scope


def route_history(store: Store, config: Config, name: str, end: int) -> History:
    """Over periods as long as the experiment may run, since a user's spread depends on that."""
    settings, design = config.experiments[name], Design.of(name, config)
    shortest, longest = max(settings.min_days, 1), max(settings.max_days, 1)
    periods: list[Period] = []
    for days in sorted({shortest, (shortest + longest) / 2, longest}):
        wanted = Scope(settings.route, None, settings.unit, end - round(days * DAY), end, end)
        start = store(wanted, None).first_time()
        if start is None or (periods and (end - start) / DAY < 1.2 * periods[-1].growth.days):
            continue
        before = start if settings.cuped else None
        scope = Scope(
            settings.route,
            None,
            settings.unit,
            start,
            end,
            (start + end) // 2,
            covariates_end=before,
        )
        summary = summarise(store(scope, None), design.deciding)
        if growth := summary.growth((end - start) / DAY):
            periods.append(Period(measured_baselines(design, summary), growth))
    return History(periods)
