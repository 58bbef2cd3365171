"""Charts over time. A click chooses the day, or the result, that is nearest to it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from bokeh.models import HoverTool, NumeralTickFormatter

from workbench.core.kinds import is_number
from workbench.ui.charts import BLUE, COLOURS, holoviews, pane
from workbench.ui.tasks import soon
from workbench.workspace.monitoring.status import kpi_of

_LEAST_DAYS = 13
_HALF_BAR = np.timedelta64(10, "h")
_FRAME: dict[str, Any] = {
    "responsive": True, "height": 190, "xlabel": "", "ylabel": "", "show_frame": False, "shared_axes": False,
    "toolbar": None, "fontsize": {"ticks": "12px"}, "show_legend": False,
}  # fmt: skip


def _axes(form: str, plot: Any, _: object) -> None:
    figure = plot.state
    figure.yaxis.formatter, figure.axis.minor_tick_line_color = NumeralTickFormatter(format=form), None
    figure.yaxis.ticker.min_interval = 1 if form == "0,0" else 0
    figure.outline_line_width, figure.min_border_right = 0, 20


def _marks(times: Any, days: int = 0) -> dict[str, Any]:
    """The axis goes back at least so many `days`."""
    hover = HoverTool(tooltips="<div style='max-width:320px'>@about</div>")  # Bokeh escapes what it fills in
    span = max(np.ptp(times) / 40, np.timedelta64(14, "h"))
    limits = min(times.min(), times.max() - np.timedelta64(days, "D")) - span, times.max() + span
    return {"tools": [hover, "tap"], "default_tools": [], "nonselection_alpha": 1, "xlim": limits, "color": "colour"}


def _tapped(marks: Any, times: Any, keys: Sequence[Any], chosen: Callable[[Any], object]) -> None:
    def nearest(x: Any = None, y: object = None) -> None:
        if x is not None:
            soon(partial(chosen, keys[len(times) - 1 - int(np.abs(times[::-1] - np.datetime64(x, "s")).argmin())]))

    holoviews().streams.Tap(source=marks, transient=True).add_subscriber(nearest)


def kpi_by_day(days: Mapping[str, list[int]], chosen: Callable[[str], object]) -> Any:
    hv, known = (
        holoviews(),
        {day: kpi for day, counts in days.items() if (kpi := kpi_of(counts)) is not None} or {min(days): 0},
    )
    times, kpis = np.array(list(known), "datetime64[s]"), [kpi / 100 for kpi in known.values()]
    about = [f"{day}: {kpi:.1f}%" for day, kpi in known.items()]
    dots = hv.Scatter((times, kpis, about, [BLUE] * len(kpis)), "at", ["kpi", "about", "colour"]).opts(
        size=7, **_marks(times, _LEAST_DAYS)
    )
    _tapped(dots, times, list(known), chosen)
    line = hv.Curve((times, kpis), "at", "kpi").opts(color=BLUE, default_tools=[], responsive=True)
    limits = max(min(kpis) - 0.05, -0.03), 1.008
    return pane((line * dots).opts(ylim=limits, hooks=[partial(_axes, "0%")], **_FRAME), "kpi")


def failures_by_day(days: Mapping[str, list[int]], chosen: Callable[[str], object]) -> Any:
    times, bars = np.array(list(days), "datetime64[s]"), []
    for time, (day, counts) in zip(times, days.items(), strict=True):
        tops = np.cumsum([0, *counts[1:]])
        for n, (status, colour) in enumerate(list(COLOURS.items())[1:]):
            about = f"{day}: {counts[n + 1]:,} {status.replace('execution_error', 'that could not run')}"
            bars.append((time - _HALF_BAR, tops[n], time + _HALF_BAR, tops[n + 1], colour, about))
    chart = holoviews().Rectangles(bars, vdims=["colour", "about"])
    limits = 0, max(1, *(bar[3] for bar in bars)) * 1.05
    chart.opts(line_color=None, ylim=limits, hooks=[partial(_axes, "0,0")], **_marks(times, _LEAST_DAYS), **_FRAME)
    _tapped(chart, times, list(days), chosen)
    return pane(chart, "failures")


def of_rule(results: Sequence[dict[str, Any]], chosen: Callable[[dict[str, Any]], object]) -> tuple[str, Any]:
    """A title and a chart: of a figure with its expected band, or else of the failures."""
    hv, dated = holoviews(), {(r["period"], r["target"]): r for r in results if r["period"][:1].isdigit()}
    shown = sorted(dated.values(), key=lambda r: r["period"]) or list(results)
    is_figure = any(r["value"] for r in shown) and all(is_number(r["value"] or "0") for r in shown)
    shown = [r for r in shown if r["value"]] if is_figure else shown
    times = np.array([r["period"] if dated else r["at"][:19] for r in shown], "datetime64[s]")
    values = [float(r["value"]) if is_figure else r["failed"] for r in shown]
    about = [
        f"{r['period'] or r['at'][:16].replace('T', ' ')} {r['target']} {r['status']}: "
        f"{r['value'] if is_figure else format(r['failed'], ',') + ' failed'}"
        + f", {r['waived']:,} waived" * bool(r["waived"])
        + f". {r['message'] or ''}"
        for r in shown
    ]
    data = (
        times,
        values,
        about,
        [COLOURS[r["status"]] for r in shown],
        [6 if r["status"] == "valid" else 10 for r in shown],
    )
    dots = hv.Scatter(data, "at", ["figure", "about", "colour", "size"]).opts(size="size", **_marks(times))
    _tapped(dots, times, shown, chosen)
    layers, plain = [], {"default_tools": [], "responsive": True}
    for target in dict.fromkeys(r["target"] for r in shown):
        own = [n for n, r in enumerate(shown) if r["target"] == target]
        if band := [(times[n], shown[n]["low"], shown[n]["high"]) for n in own if shown[n]["low"] is not None]:
            layers.append(hv.Area(band, "at", ["figure", "high"]).opts(color=BLUE, alpha=0.16, line_width=0, **plain))
        layers.append(
            hv.Curve([(times[n], values[n]) for n in own], "at", "figure").opts(color=BLUE, line_width=1, **plain)
        )
    has_band = any(r["low"] is not None for r in shown)
    title = ("Its figure, and the band that was expected" if has_band else "Its figure") if is_figure else "Failures"
    hook = partial(_axes, "0,0.[000]" if is_figure else "0,0")
    return title, pane(hv.Overlay([*layers, dots]).opts(hooks=[hook], padding=(0, 0.1), **_FRAME), "trend")
