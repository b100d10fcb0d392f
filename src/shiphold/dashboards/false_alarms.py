"""The result of `shiphold aa` in a terminal."""

from rich.console import Group, RenderableType

from shiphold.core.false_alarms import FalseAlarms
from shiphold.core.units import count
from shiphold.dashboards.terminal import bullets, grid, plain


def render_false_alarms(found: FalseAlarms) -> RenderableType:
    asked = found.asked
    table = grid("Metric", "Splits", "Falsely better", "Falsely worse", "", numbers=(1, 2, 3))
    for each in found.metrics:
        counts = (each.falsely_better, each.falsely_worse)
        rates = [f"{alarms / each.runs:.1%}" if each.runs else "-" for alarms in counts]
        verdict = "not testable" if not each.runs else "sound" if each.is_sound else "too many"
        cells = map(plain, (each.metric, f"{each.runs:,}", *rates))
        table.add_row(*cells, plain(verdict, "green" if each.is_sound else "red"))
    unsound = [each.metric for each in found.metrics if not each.is_sound]
    headline = "No metric raises more false alarms than it should."
    if unsound:
        headline = (
            f"Too many false alarms: {', '.join(unsound)}. A few users dominate; try `cap`, or "
            "an even split."
        )
    method = [
        f"{count(found.users, asked.unit)} of {asked.route} over {asked.days:g} days, "
        f"{asked.share * 100:g}% of them treated as if in a new arm.",
        "Each split is tested once at 95%, so about 2.5% on each side is right.",
    ]
    return Group(plain(headline, "bold"), "", table, "", bullets(method, "dim"))
