"""`wb.suggest`: rules that the table itself points to, each tried on all of its rows."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from pyroaring import FrozenBitMap

from workbench.core import specs
from workbench.core.clock import Clock
from workbench.core.errors import WorkbenchError
from workbench.core.jobs import checkpoint
from workbench.core.table import GivenTables, Tables
from workbench.core.words import counted, percent
from workbench.profiling.figures import quoted
from workbench.profiling.profile import profile
from workbench.profiling.proposals import arithmetic, blanks, dependencies, keys, ranges, references, values, writing
from workbench.profiling.proposals.study import Proposal, Study
from workbench.rules.evaluate import Evaluation
from workbench.rules.files import RuleSet
from workbench.rules.kinds.keys import DecidedBy
from workbench.rules.limits import name_of
from workbench.rules.outcome import Outcome
from workbench.rules.rule import Declared, Rule
from workbench.sources.query import sql
from workbench.sources.read import read
from workbench.sources.table import Table
from workbench.sparksql.parse import quote_text

if TYPE_CHECKING:
    import pandas as pd

EXAMPLES = 3
_PROPOSERS = (
    values.types, values.formats, values.lists, blanks.completeness, writing.writing, ranges.ranges, keys.keys,
    arithmetic.order_of_dates, arithmetic.sums, dependencies.dependencies, references.references,
)  # fmt: skip


@dataclass(frozen=True)
class Example:
    row: int
    """Counted from 1."""
    cells: dict[str, str | None]
    usual: str | None = None
    """What most rows like it have in the marked cell."""

    def __str__(self) -> str:
        cells = [
            f"{name} " * (len(self.cells) > 1) + ("blank" if text is None else quoted(text))
            for name, text in self.cells.items()
        ]
        differs = self.usual not in (None, next(iter(self.cells.values()), None))
        return f"row {self.row:,}: {', '.join(cells)}" + f" (most have {quoted(self.usual)})" * differs


@dataclass(frozen=True)
class Suggestion:
    rule: Rule
    evidence: str
    failing: FrozenBitMap
    """The rows that it would flag, from 0."""
    examples: tuple[Example, ...] = ()

    @property
    def flagged(self) -> int:
        return len(self.failing)

    def spec(self) -> dict[str, Any]:
        examples = list(map(asdict, self.examples))
        about = {"description": self.rule.wording, "category": self.rule.category, "evidence": self.evidence}
        return {"rule": self.rule.spec(), **about, "flagged": self.flagged, "examples": examples}


class Suggestions(list[Rule]):
    """Ordinary rules, the most telling first. `details` has the evidence for each."""

    def __init__(self, details: Iterable[Suggestion], table: Table) -> None:
        self._found, self.table = {id(found.rule): found for found in details}, table
        super().__init__(found.rule for found in self._found.values())

    @property
    def details(self) -> list[Suggestion]:
        """For those that are still in the list."""
        return [self._found[id(rule)] for rule in self if id(rule) in self._found]

    def without(self, rules: Iterable[Rule]) -> Suggestions:
        """Those that none of these rules already says, in whatever words."""
        said = {logic for rule in rules for logic in _logic(rule, self.table)}
        return Suggestions((found for found in self.details if not _logic(found.rule, self.table) <= said), self.table)

    def summary(self) -> pd.DataFrame:
        import pandas as pd

        rows = [
            (s.rule.wording, s.rule.category, s.flagged, s.evidence, list(map(str, s.examples))) for s in self.details
        ]
        return pd.DataFrame(rows, columns=["rule", "category", "flagged", "evidence", "examples"])

    def _repr_html_(self) -> str:
        from workbench.reports.displays import suggestions_html

        return suggestions_html(self)

    def to_yaml(self) -> str:
        """A rules file, with the evidence in comments, and the settings that the table was read with."""
        settings = RuleSet(read=self.table.origin.options).spec()
        text = specs.dumps(settings).replace("rules: []", "rules:" if self.details else "rules: []")
        for found in self.details:
            comments = [found.evidence, *(f"Such as {example}" for example in found.examples)]
            # A line break in a cell must not end the comment.
            lines = (re.sub(r"[^ -~\xa0-\u2027\u202a-\ud7ff]", lambda sign: ascii(sign[0])[1:-1], c) for c in comments)
            text += "\n" + "".join(f"# {line}\n" for line in lines) + specs.dumps([found.rule.spec()])
        return text


def _logic(rule: Rule, table: Table) -> set[tuple[str, str]]:
    try:
        aimed = [target for _, target in rule.on_table(table.name).targets(table, Declared())]
        return {(target.condition(table).lower(), target.where.strip().lower()) for target in aimed}
    except WorkbenchError:  # a broken rule says nothing
        return set()


def suggest(table: Any, tables: Mapping[str, Any] | None = None) -> Suggestions:
    """Rules that find what looks wrong in the table today, and then rules that hold and are worth keeping so.

    `tables` are others that its columns may refer to. The same table always gives the same rules.
    """
    return suggest_with(read(table), GivenTables({name: read(data) for name, data in (tables or {}).items()}))


def suggest_with(table: Table, others: Tables) -> Suggestions:
    study = Study(profile(table), others)
    checkpoint("Looking for rules")
    proposals = sorted((p for proposer in _PROPOSERS for p in proposer(study)), key=lambda p: -p.confidence)
    evaluation = Evaluation(table, GivenTables({"this": table}, others), Clock(), Declared())
    kept: list[tuple[Proposal, Outcome]] = []
    flagged: dict[str, FrozenBitMap] = {}
    settled: set[str] = set()
    evaluation.prepare(rules := [Rule(**proposal.spec) for proposal in proposals])
    for done, (proposal, rule) in enumerate(zip(proposals, rules, strict=True)):
        marked = rule.marked(table)
        if rule.category == "Conformity" and rule.kind != "clean_text" and settled.intersection(marked):
            continue  # a list of its values says it all
        checkpoint(f"Trying rule {done + 1} of {len(proposals)}", done / len(proposals))
        (outcome,) = evaluation.outcomes(rule)
        if not (judged := outcome.passed + outcome.failed) or outcome.failed > max(proposal.most * judged, 1):
            continue
        news = outcome.failing - flagged.get(marked[0], FrozenBitMap())
        if proposal.spare and not news:
            continue
        kept.append((proposal if news else replace(proposal, confidence=proposal.confidence - 0.5), outcome))
        flagged |= {name: outcome.failing | flagged.get(name, FrozenBitMap()) for name in marked}
        settled.update(marked if rule.kind == "in_list" and not rule.spec().get("forbidden") else ())
    kept.sort(key=lambda pair: (not pair[1].failed, _doubt(*pair)))
    return Suggestions(_with_examples(table, kept), table)


def _doubt(proposal: Proposal, outcome: Outcome) -> float:
    """The more rows break a rule, the likelier it is that the rule is what is wrong."""
    return min(2 * outcome.failed / (outcome.passed + outcome.failed), 0.25) - proposal.confidence


def _usual(table: Table, rule: Rule, examples: list[Example]) -> list[Example]:
    """For A decides B, each with what most of the other rows have."""
    if not (isinstance(rule, DecidedBy) and examples):
        return examples
    by, column = (f"cast({name_of(name)} AS string)" for name in (rule.by[0], rule.column))
    wanted = ", ".join(quote_text(example.cells[rule.by[0]] or "") for example in examples)
    found = sql(f"SELECT {by}, mode({column}) FROM t WHERE {by} IN ({wanted}) GROUP BY 1", t=table).as_typed()
    usual = dict(zip(*(cells.to_pylist() for cells in found.columns), strict=True))
    return [replace(example, usual=usual.get(example.cells[rule.by[0]])) for example in examples]


def _evidence(proposal: Proposal, outcome: Outcome) -> str:
    judged = outcome.passed + outcome.failed
    share = f"{percent(outcome.passed / judged)} of" if outcome.failed else "all"
    return (
        f"{proposal.reason} It holds in {share} {counted(judged, 'row')}"
        + f", and would flag {outcome.failed:,}" * bool(outcome.failed)
        + "."
    )


def _with_examples(table: Table, kept: list[tuple[Proposal, Outcome]]) -> Iterable[Suggestion]:
    """The first few that differ. All are fetched at once."""
    rows = sorted({row for _, outcome in kept for row in outcome.failing[: 5 * EXAMPLES]})
    cells, places = table.pick(rows).as_typed(), {row: n for n, row in enumerate(rows)}
    for proposal, outcome in kept:
        examples: dict[tuple[str | None, ...], Example] = {}
        for row in outcome.failing[: 5 * EXAMPLES]:
            texts = {name: cells[name][places[row]].as_py() for name in (*outcome.marked[:4], *proposal.columns)}
            examples.setdefault(tuple(texts.values()), Example(row + 1, texts))
        first = _usual(table, outcome.rule, list(examples.values())[:EXAMPLES])
        yield Suggestion(outcome.rule, _evidence(proposal, outcome), outcome.failing, tuple(first))
