"""A profile as one HTML file, with no script and nothing to fetch."""

import os
from collections.abc import Iterator
from html import escape
from pathlib import Path

from workbench.core.atomic import replacing
from workbench.profiling.comparison import Comparison
from workbench.profiling.profile import Profile
from workbench.reports import profile_parts as parts
from workbench.reports.nodes import Child, el, styles, to_html
from workbench.sources.read import source_files
from workbench.targets.files import check_target

_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title><style>{styles}</style></head><body>{body}</body></html>
"""


def save_report(profile: Profile, path: str | os.PathLike[str], comparison: Comparison | None = None) -> None:
    target = Path(path).expanduser()
    check_target(
        target, (file for source in profile.table.origin.sources for file in source_files(source)), (".html", ".htm")
    )
    title = f"Profile of {profile.table.name}"
    css = styles("base.css", "profile.css", "report.css").replace(":host", "body")
    page = _PAGE.format(
        title=escape(title), styles=css, body=to_html(el("main.profile", el("h1", title), _body(profile, comparison)))
    )
    with replacing(target) as staged:
        staged.write_text(page, encoding="utf-8", errors="replace")


def _body(profile: Profile, comparison: Comparison | None) -> Iterator[Child]:
    yield el("p.soft", "Every figure is exact, with no sampling. Point at one to see which rows it counts.")
    yield (el("p.soft", f"Note: {note.message}") for note in profile.table.notes if note.kind != "unreadable")
    yield parts.table_tiles(profile)
    yield parts.changes(profile, comparison) if comparison else None
    yield el("h2", "Findings")
    yield parts.finding_list(profile, profile.findings, 25) if profile.findings else el("p.soft", "Nothing stands out.")
    yield el("h2", "Columns")
    yield el(".cards", (parts.card(profile, found, f"column-{n}") for n, found in enumerate(profile)))
    for n, found in enumerate(profile):
        sections = (
            parts.drawn_charts(profile, found),
            parts.column_sections(profile, found),
            parts.side_by_side(comparison, found.name),
        )
        yield el("article", parts.column_heading(found, id=f"column-{n}"), el(".sections", sections))
