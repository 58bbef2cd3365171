"""The charts in a column's detail."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from workbench.profiling.comparison import Comparison
from workbench.profiling.facts import ColumnProfile
from workbench.profiling.profile import Profile
from workbench.reports.nodes import el
from workbench.reports.profile_parts import LISTED_VALUES, has_histogram, visible
from workbench.ui import charts
from workbench.ui.markup import Markup


def column_charts(
    profile: Profile, found: ColumnProfile, comparison: Comparison | None, show: Callable[[str, str], object]
) -> Iterator[Any]:
    figures = profile.figures(found.name)

    def bar(key: str, colour: str = charts.BLUE) -> charts.Bar:
        figure = figures[key]
        return charts.Bar(
            visible(figure.label, 32), figure.rows or 0, figure.about, partial(show, found.name, key), colour
        )

    def heading(title: str, hint: str = "") -> Markup:
        return Markup(
            nodes=el(".row.wrap", el("b", title), el("span.soft", hint)),
            sizing_mode="stretch_width",
            margin=(6, 0, 0, 0),
        )

    if has_histogram(found):
        bars = [bar(f"bar:{n}", charts.AMBER if None in own else charts.BLUE) for n, own in enumerate(found.histogram)]
        before = comparison.pairs[found.name][0] if comparison and found.name in comparison.pairs else None
        outline = _outline(found, before) if before else None
        hint = "Click a bar for its rows, or drag to zoom." + " Amber holds all that is further out." * any(
            None in own for own in found.histogram
        )
        hint += f" The line is {comparison.other}, to scale." if comparison and outline else ""
        yield heading("Timeline" if _is_dated(found) else "Histogram", hint)
        yield charts.along_axis(bars, _spans(found), "spread", outline)
    if found.most_common:
        yield heading("Most common values")
        yield charts.ranked([bar(f"common:{n}") for n in range(min(len(found.most_common), LISTED_VALUES))], "common")
    if len(found.lengths) > 1:
        spans = np.array([(length - 0.5, length + 0.5) for length, _ in found.lengths])
        yield heading("Lengths", f"From {found.lengths[0][0]:,} to {found.lengths[-1][0]:,} characters")
        yield charts.along_axis([bar(f"length:{n}") for n in range(len(found.lengths))], spans, "lengths")


def _is_dated(found: ColumnProfile) -> bool:
    return found.type in ("date", "timestamp")


def _edges(found: ColumnProfile) -> Any:
    """Of the bars that have two ends."""
    closed = [bar for bar in found.histogram if None not in bar]
    edges = [closed[0][0], *(bar[1] for bar in closed)]
    return np.array(edges, "datetime64[ms]") if _is_dated(found) else np.array([float(edge or 0) for edge in edges])


def _spans(found: ColumnProfile) -> Any:
    """An open bar is drawn as wide as the one beside it."""
    edges = _edges(found)
    if found.histogram[0][0] is None:
        edges = np.append(edges[0] - (edges[1] - edges[0]), edges)
    if found.histogram[-1][1] is None:
        edges = np.append(edges, edges[-1] + (edges[-1] - edges[-2]))
    return np.column_stack([edges[:-1], edges[1:]])


def _outline(found: ColumnProfile, other: ColumnProfile) -> tuple[Any, Any] | None:
    """The other's bars, as high as they would be with our number of rows and our width."""
    if not other.histogram or _is_dated(other) != _is_dated(found):
        return None
    edges, rows = _edges(other), np.array([bar[2] for bar in other.histogram if None not in bar])
    return edges, rows * found.filled / other.filled * (np.diff(_edges(found)).mean() / np.diff(edges).mean())
