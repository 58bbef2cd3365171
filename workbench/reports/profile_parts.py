"""The pieces of a profile's page, for the app and the report alike. Every figure in them is a button."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from workbench.core.words import percent
from workbench.profiling.comparison import Comparison
from workbench.profiling.facts import QUANTILES, ColumnProfile
from workbench.profiling.figures import shown
from workbench.profiling.findings import Finding
from workbench.profiling.profile import Profile
from workbench.profiling.shapes import LONGEST
from workbench.profiling.spellings import MOST_VALUES
from workbench.reports.nodes import Child, Node, button, el

FIRST_FINDINGS, LISTED_VALUES, LISTED_GROUPS = 7, 10, 30
_LEVELS = {"error": "Likely wrong", "warning": "Worth a look", "info": "Good to know"}
_FAULTS = (
    "unreadable", "not_finite", "misfits", "placeholders", "empty", "spellings", "edge_spaces", "non_printing",
    "double_spaces", "far_below", "far_above",
)  # fmt: skip
_SIZES = ("min", "max", "mean", "deviation", "zeros", "negatives", "outliers", "with_unit")
_NAMES = {"min": "Minimum", "max": "Maximum", "semantic": "Holds", "misfits": "Wrong format", "50%": "Median"}


def visible(text: str, most: int = 80) -> str:
    """With its stray spaces shown, since they are often all that tells two values apart."""
    start, end = len(text) - len(text.lstrip()), max(len(text.rstrip()), len(text) - len(text.lstrip()))
    marked = "·" * start + text[start:end].replace("  ", "··").replace("\n", "↵") + "·" * (len(text) - end)
    return marked[:most] + "…" * (len(marked) > most) or "(empty)"


def _link(profile: Profile, column: str, key: str, selector: str, *children: Child, **attributes: object) -> Node:
    figure = profile.figures(column)[key]
    about = figure.about if figure.rows is None else f"{figure.about} ({figure.rows:,})"
    send = {"action": "figure", "column": column, "name": key}
    return button(selector, *children, send=send, title=about, data_figure=key, **attributes)


def _keys(profile: Profile, column: str, family: str) -> list[str]:
    return [key for key in profile.figures(column) if key.startswith(f"{family}:")]


def table_tiles(profile: Profile) -> Node:
    figures = profile.figures()
    tiles = [
        _link(profile, "", key, ".tile", figures[key].label, el("b", figures[key].text))
        for key in ("rows", "columns", "duplicate_rows")
        if key in figures
    ]
    if profile.whole:
        keys = [_link(profile, "", key, ".link.cut", figures[key].text) for key in _keys(profile, "", "key")]
        tiles.append(el(".tile.keys", "Candidate keys", keys or el("p.soft", "None"), data_tile="keys"))
    return el(".tiles.compact", tiles)


def finding_list(profile: Profile, findings: Sequence[Finding], first: int = FIRST_FINDINGS) -> Iterator[Node]:
    def line(finding: Finding) -> Node:
        parts = (el(f"span.dot.{finding.level}", title=_LEVELS[finding.level]), el("span.grow", finding.message))
        if finding.figure in profile.figures(finding.column):
            return _link(profile, finding.column, finding.figure, ".finding", parts)
        return el(".finding", parts)

    yield el(".findings", map(line, findings[:first]))
    if rest := findings[first:]:
        yield el("details.more", el("summary", f"{len(rest):,} more"), el(".findings", map(line, rest[:500])))


def _type_chips(found: ColumnProfile) -> Iterator[Node]:
    yield el("span.soft", found.type)
    if found.semantic:
        yield el("span.chip.info", "ID" if found.semantic == "id" else found.semantic.replace("_", " "))


def _fact(profile: Profile, found: ColumnProfile, key: str) -> Node:
    figure = profile.figures(found.name)[key]
    share = el("span.soft", percent(figure.rows / found.rows)) if figure.rows and key != "distinct" else None
    tone = ".fault" * (key in _FAULTS and bool(figure.rows))
    value = el("b.cut", visible(figure.text, 40))
    return _link(profile, found.name, key, f".fact{tone}", el("span.label.cut", figure.label), share, value)


def _histogram(profile: Profile, found: ColumnProfile) -> Node:
    most = max(rows for *_, rows in found.histogram)
    bars = (
        _link(
            profile,
            found.name,
            f"bar:{n}",
            ".bar" + ".open" * (None in (low, high)),
            el("i", style=f"height:{max(100 * rows / most, 3 * bool(rows)):.0f}%"),
            tabindex=-1,
        )
        for n, (low, high, rows) in enumerate(found.histogram)
    )
    return el(".histogram", bars)


def _value_bars(profile: Profile, column: str, keys: Iterable[str], selector: str = "") -> Node:
    figures = {key: profile.figures(column)[key] for key in keys}
    most = max((figure.rows or 0 for figure in figures.values()), default=0)
    lines = (
        _link(
            profile,
            column,
            key,
            ".value",
            el(f"span.grow.cut{selector}", visible(figure.label)),
            el("span.soft", figure.text),
            style=f"--share:{100 * (figure.rows or 0) / most:.0f}%",
        )
        for key, figure in figures.items()
    )
    return el(".values", lines)


def has_histogram(found: ColumnProfile) -> bool:
    """A handful of values is better seen as a list."""
    return bool(found.histogram) and found.distinct > 5


def card(profile: Profile, found: ColumnProfile, anchor: str = "") -> Node:
    """A column in brief. With `anchor`, its name leads to that place in the page."""
    figures = profile.figures(found.name)
    send = {"action": "detail", "column": found.name}
    name = el("a.link.cut", found.name, href=f"#{anchor}") if anchor else button(".link.cut", found.name, send=send)
    if has_histogram(found):
        ends = (_link(profile, found.name, key, ".end.cut", figures[key].text) for key in ("min", "max"))
        picture = [_histogram(profile, found), el(".ends", ends)]
    else:
        picture = [_value_bars(profile, found.name, _keys(profile, found.name, "common")[:4])]
    faults = [key for key in _FAULTS if key in figures and figures[key].rows]
    return el(
        ".card",
        el(".row", el("h3.grow.cut", name, title=found.name), _type_chips(found)),
        el(".picture", picture),
        (_fact(profile, found, key) for key in ("blank", "distinct", *faults)),
        data_card=found.name,
    )


def _section(title: str, *children: Child) -> Node:
    return el("section", el("h4", title), children)


def column_heading(found: ColumnProfile, **attributes: object) -> Node:
    return el(".row", el("h2.cut", found.name), _type_chips(found), **attributes)


def drawn_charts(profile: Profile, found: ColumnProfile) -> Iterator[Node]:
    """What the app shows as interactive charts."""
    if has_histogram(found):
        edges = [edge for bar in found.histogram for edge in bar[:2] if edge is not None]
        title = "Timeline" if found.type in ("date", "timestamp") else "Histogram"
        yield _section(
            title, _histogram(profile, found), el(".ends.soft", (el("span", shown(edges[n])) for n in (0, -1)))
        )
    if found.most_common:
        yield _section(
            "Most common", _value_bars(profile, found.name, _keys(profile, found.name, "common")[:LISTED_VALUES])
        )
    if found.lengths:
        usual = sorted(range(len(found.lengths)), key=lambda n: -found.lengths[n][1])[: LISTED_VALUES - 2]
        chosen = sorted({0, *usual, len(found.lengths) - 1})
        title = "Lengths" + ": shortest, most common, longest" * (len(chosen) < len(found.lengths))
        yield _section(title, _value_bars(profile, found.name, (f"length:{n}" for n in chosen)))


def column_sections(profile: Profile, found: ColumnProfile) -> Iterator[Node]:
    figures, name = profile.figures(found.name), found.name

    def facts(title: str, keys: Iterable[str]) -> Node | None:
        lines = [_fact(profile, found, key) for key in keys if key in figures]
        return _section(title, lines) if lines else None

    def values(title: str, family: str, selector: str = "") -> Node | None:
        keys = _keys(profile, name, family)[:LISTED_VALUES]
        return _section(title, _value_bars(profile, name, keys, selector)) if keys else None

    sections = (
        facts("Cells", ("blank", "distinct", "repeated", "repeated_rows", *_FAULTS)),
        facts("Statistics" if found.quantiles else "By alphabet", _SIZES),
        facts("Quantiles", (f"quantile:{share}%" for share in QUANTILES)),
        values("Unreadable cells", "junk"),
        values("Placeholders", "placeholder") if found.type == "text" else None,
        values("Least common", "rare") if found.distinct > LISTED_VALUES else None,
        values(
            "Shapes" + f", up to {LONGEST} characters" * bool(found.lengths and found.lengths[-1][0] > LONGEST),
            "shape",
            ".mono",
        ),
        _spellings(profile, found),
    )
    return filter(None, sections)


def _spellings(profile: Profile, found: ColumnProfile) -> Node | None:
    title = "Near-identical spellings"
    if found.distinct > MOST_VALUES and found.type == "text" and not found.brief:
        return _section(title, el("p.soft", f"Not looked for among more than {MOST_VALUES:,} distinct values."))
    groups = [
        _value_bars(profile, found.name, (f"spelling:{n}:{place}" for place in range(min(len(group), LISTED_VALUES))))
        for n, group in enumerate((found.spellings or [])[:LISTED_GROUPS])
    ]
    title += f": {len(groups)} of {len(found.spellings or ()):,} groups" * (len(found.spellings or ()) > len(groups))
    return _section(title, el(".groups", groups)) if groups else None


def changes(profile: Profile, comparison: Comparison) -> Iterator[Node]:
    yield el("h2", f"Against {comparison.other}")
    yield from (
        finding_list(profile, comparison.changes) if comparison.changes else [el("p.soft", "Nothing has changed much.")]
    )


def side_by_side(comparison: Comparison | None, name: str) -> Node | None:
    if comparison is None or name not in comparison.pairs:
        return None

    def line(key: str, before: Any, now: Any) -> Node:
        label = _NAMES.get(key, key.replace("_", " ").capitalize())
        cells = (el("td.cut", visible(shown(value) or "–", 24)) for value in (before, now))
        return el("tr" + ".differs" * (before != now), el("td", label), cells)

    head = el("tr", el("th"), el("th", "There"), el("th", "Here"))
    return _section(
        f"Against {comparison.other}", el("table.pairs", head, (line(*pair) for pair in comparison.side_by_side(name)))
    )
