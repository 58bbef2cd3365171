"""The interactive charts. A click anywhere in line with a bar chooses it, however short it is."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np
import panel as pn
from bokeh.models import HoverTool, NumeralTickFormatter

from workbench.ui.tasks import soon

BLUE, AMBER = "#5585e0", "#e0a030"
COLOURS = {"valid": BLUE, "warning": AMBER, "error": "#dc5560", "fatal": "#a85cc9", "execution_error": "#6b7280"}
_PLAIN: dict[str, Any] = {
    "responsive": True, "xlabel": "", "ylabel": "", "show_frame": False, "fontsize": {"ticks": "12px"},
    "shared_axes": False, "line_color": None, "color": "colour", "nonselection_alpha": 1,
}  # fmt: skip


@dataclass(frozen=True)
class Bar:
    label: str
    rows: int
    about: str
    chosen: Callable[[], object]
    colour: str = BLUE


@cache
def holoviews() -> Any:
    hv = import_module("holoviews")
    import_module("holoviews.plotting.bokeh")
    hv.Store.set_current_backend("bokeh")
    return hv


async def ready() -> None:
    """HoloViews takes a second to import, which must not hold up other visitors."""
    await asyncio.to_thread(holoviews)


def pane(chart: Any, name: str) -> Any:
    return pn.pane.HoloViews(chart, sizing_mode="stretch_width", margin=0, linked_axes=False, css_classes=[name])


def drop_when_hidden(place: pn.layout.ListPanel, view: pn.Column) -> None:
    """Bokeh measures hidden charts too at each change of the page's layout, which doubles the time of saving a rule."""
    view.param.watch(lambda event: None if event.new else place.clear(), "visible")


def _plain_axes(counts: str, left: int, plot: Any, _: object) -> None:
    figure = plot.state
    getattr(figure, counts).formatter = NumeralTickFormatter(format="0,0")
    getattr(figure, counts).ticker.min_interval = 1
    figure.axis.minor_tick_line_color = None
    figure.outline_line_width = 0
    figure.min_border_left = left
    figure.toolbar.logo = None


def _hover(**options: Any) -> HoverTool:
    return HoverTool(tooltips=[("Rows", "@rows{0,0}"), ("", "@about")], **options)


def ranked(bars: Sequence[Bar], name: str, left: int = 0) -> Any:
    """Bars that lie one under another. `name` is the chart's CSS class."""
    hv, labelled = holoviews(), dict[str, Bar]()
    for bar in bars:
        label = bar.label.replace("$", "$\u200b")  # Bokeh would typeset what stands between $$ as mathematics
        while label in labelled:
            label += "\u200b"
        labelled[label] = bar
    rows = [(label, bar.rows, bar.colour, bar.about) for label, bar in labelled.items()]
    chart = hv.Bars(rows[::-1], "label", ["rows", "colour", "about"]).opts(
        invert_axes=True,
        bar_width=0.65,
        height=36 + 24 * len(rows),
        ylim=(0, max(1, *(bar.rows for bar in bars)) * 1.05),
        toolbar=None,
        default_tools=[],
        tools=[_hover(), "tap"],
        hooks=[partial(_plain_axes, "xaxis", left)],
        **_PLAIN,
    )

    def tapped(x: object = None, y: object = None) -> None:
        if bar := labelled.get(str(x)) or labelled.get(str(y)):
            soon(bar.chosen)

    hv.streams.Tap(source=chart, transient=True).add_subscriber(tapped)
    return pane(chart, name)


def along_axis(bars: Sequence[Bar], spans: Any, name: str, outline: tuple[Any, Any] | None = None) -> Any:
    """Each bar stands on its span, a pair of numbers or of moments. `outline` has the edges and heights of a line."""
    hv = holoviews()
    data = {
        "x0": spans[:, 0], "y0": np.zeros(len(bars)), "x1": spans[:, 1], "y1": [bar.rows for bar in bars],
        **{key: [getattr(bar, key) for bar in bars] for key in ("rows", "colour", "about")},
    }  # fmt: skip
    top = max(1, *(bar.rows for bar in bars), *(outline[1] if outline else ()))
    chart = hv.Rectangles(data, vdims=["rows", "colour", "about"]).opts(
        height=210,
        ylim=(0, top * 1.05),
        toolbar="right",
        default_tools=["xpan", "xbox_zoom", "reset"],
        active_tools=["xbox_zoom"],
        tools=[_hover(mode="vline"), "tap"],
        hooks=[partial(_plain_axes, "yaxis", 0)],
        **_PLAIN | {"line_color": "white", "line_alpha": 0.4},
    )

    def tapped(x: Any = None, y: object = None) -> None:
        if x is not None and len(hit := np.flatnonzero((spans[:, 0] <= x) & (x < spans[:, 1]))):
            soon(bars[hit[0]].chosen)

    hv.streams.Tap(source=chart, transient=True).add_subscriber(tapped)
    if outline is not None:
        steps = (np.repeat(outline[0], 2)[1:-1], np.repeat(outline[1], 2))
        line = hv.Curve(steps, "x0", "y0").opts(color="#c2549d", line_width=2, responsive=True, default_tools=[])
        chart = (chart * line).opts(responsive=True, height=210, show_frame=False, shared_axes=False, toolbar="right")
    return pane(chart, name)
