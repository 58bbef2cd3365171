"""A rule's results, as the list of rules and the editor both show them."""

from collections.abc import Iterator, Sequence

from workbench.core.words import counted
from workbench.reports.nodes import Node, button, el
from workbench.rules.outcome import GroupResult, Outcome
from workbench.rules.severity import EXECUTION_ERROR, STATUSES, worst
from workbench.ui.markup import banner, icon

MOST_LINES = 200


def status_chip(status: str, text: str = "") -> Node:
    return el(f"span.chip.{status}", icon(status), text or ("did not run" if status == EXECUTION_ERROR else status))


def overall(outcomes: Sequence[Outcome]) -> str:
    return worst(o.status for o in outcomes) if all(o.ran for o in outcomes) else EXECUTION_ERROR


def explained(message: str) -> list[Node]:
    """An error's sentence and, in fixed width, the lines that point at the spot."""
    sentence, _, spot = message.partition("\n")
    return [el("div", sentence), *([el("pre", spot)] if spot else [])]


def counts_in_words(outcomes: Sequence[Outcome]) -> str:
    first = outcomes[0]
    if len(outcomes) > 1 or first.target:
        waived = sum(outcome.waived for outcome in outcomes)
        return counted(len(outcomes), "column") + f" · {waived:,} waived" * bool(waived)
    if not first.ran or (first.rule.level == "table" and not (first.groups or first.partitions)):
        return "" if first.value is None else f"Found {first.value}"
    counts = {"passed": first.passed, "waived": first.waived, "blank": first.blank, "filtered": first.filtered}
    return " · ".join(f"{number:,} {word}" for word, number in counts.items() if number or word == "passed")


def _line(label: str, result: Outcome | GroupResult, send: Node | None = None) -> Node:
    text = result.value or (f"{result.failed:,} failed" if result.failed else "")
    text += f", {result.waived:,} waived" * bool(result.waived)
    parts = el("span.grow.cut", label, title=label), status_chip(result.status, text[:40])
    return button(".line.row", parts, send=send) if send else el(".line.row", parts)


def breakdown(outcomes: Sequence[Outcome], *, opened: bool = False) -> Iterator[Node]:
    """Each target and each group, the worst first. A click on a group sends the action `group`."""
    if outcomes[0].target:
        lines = [_line(outcome.target, outcome) for outcome in outcomes]
        yield el(
            "details.breakdown",
            el("summary", f"Applies to {counted(len(outcomes), 'column')}"),
            lines,
            open="" if opened else None,
        )
    for outcome in outcomes:
        if parts := outcome.partitions:
            bad = sum(part.status != "valid" for _, part in parts)
            title = f"{outcome.target} {bad:,} of {counted(len(parts), 'partition')} {'fails' if bad == 1 else 'fail'}"
            yield el("details.breakdown", el("summary", title.strip()), (_line(*part) for part in reversed(parts)))
        if outcome.groups:
            ranked = sorted(outcome.groups, key=lambda group: (-STATUSES.index(group.status), -group.failed))
            send = {"action": "group", "id": outcome.rule.id}
            lines = [_line(g.label, g, None if opened else send | {"values": g.values}) for g in ranked[:MOST_LINES]]
            rest = el(".soft", f"and {len(ranked) - MOST_LINES:,} better ones") if len(ranked) > MOST_LINES else None
            bad = sum(group.status != "valid" for group in ranked)
            title = (
                f"{outcome.target} {bad:,} of {counted(len(ranked), 'group')} {'fails' if bad == 1 else 'fail'}".strip()
            )
            yield el("details.breakdown", el("summary", title), lines, rest)


def live_counts(outcomes: Sequence[Outcome]) -> Iterator[Node]:
    """What the editor shows as the analyst types."""
    first = next((outcome for outcome in outcomes if not outcome.ran), outcomes[0])
    if not first.ran:
        text = f"{first.target}: " * bool(first.target) + first.message
        yield el(".banner.error", icon("error"), el(".text", explained(text), style="min-width:0"), role="alert")
        return
    if first.rule.level == "table":
        yield el("p.row", status_chip(overall(outcomes)), el("span.grow", counts_in_words(outcomes)), role="status")
    else:
        tones = {"passed": ".valid", "failed": f".{first.rule.severity}", "blank": "", "filtered": ""}
        totals = {word: sum(getattr(outcome, word) for outcome in outcomes) for word in tones}
        figures = (el(tones[word] * bool(n), el("b", f"{n:,}"), word, data_count=word) for word, n in totals.items())
        yield el(".counts", figures, role="status")
        if waived := sum(outcome.waived for outcome in outcomes):
            yield el("p.soft", f"Of the failed, {waived:,} waived.", style="margin-top:6px")
        if first.rule.thresholds:
            yield el("p", "With these thresholds: ", status_chip(overall(outcomes)), style="margin-top:6px")
    yield from breakdown(outcomes, opened=True)
    if first.message:
        yield banner("warning", first.message)
