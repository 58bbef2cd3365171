"""Writes catalogue.md and steps.md from the declarations of the kinds: `python docs/make_catalogue.py`."""

from pathlib import Path

import yaml

import workbench as wb
from workbench.core import kinds
from workbench.flows import steps  # noqa: F401 (it registers the kinds)
from workbench.flows.step import STEPS
from workbench.rules.as_sql import conditions
from workbench.rules.kinds.columns import ColumnRule
from workbench.rules.rule import KINDS, Declared

HERE = Path(__file__).parent
LEVELS = {"row": "About each row", "table": "About the whole table", "query": "Across tables"}
INTRO = """# Catalogue of rules

<!-- Written by make_catalogue.py from the kinds' declarations. -->

Each kind has a form in the app, writes its own description, and stands for the Spark SQL shown. The examples are for
the sample orders. [Rules](rules.md) explains outcomes, thresholds, groups and targets.
"""
STEPS_INTRO = """# Catalogue of steps

<!-- Written by make_catalogue.py from the kinds' declarations. -->

Every step also takes `name`, `input` and `disabled`: see [Workflows](workflows.md). In the examples, the input is the
sample orders, and `customers` and `products` are sources above it.
"""


def settings(fields):
    yield from ("| Key | Meaning | Default |", "|---|---|---|")
    for name, field in fields.items():
        options = getattr(field, "options", {}) if name != "category" else {}
        listed = ", ".join(f"`{option}`" + f" ({meaning})" * bool(meaning) for option, meaning in options.items())
        unset = field.default in ("", None, [], {})
        default = "required" if field.required else "" if unset else f"`{kinds.as_text(field.default)}`"
        meaning = f"{field.doc} {listed}".strip().replace("|", "\\|")
        yield f"| `{name}` | {meaning} | {default} |"


def entry(kind, orders):
    example = {"kind": kind.kind} | yaml.safe_load(kind.example)
    rule = wb.Rule(**example)
    several = issubclass(kind, ColumnRule)
    own = {name: field for name, field in kind.fields().items() if name not in wb.Rule.fields()}
    if several and own["columns"] is ColumnRule.fields()["columns"]:
        del own["columns"]
    own.pop("columns_where", None)
    category = f"Category: {kind.default_category}." if kind.default_category else "It must name a category."
    yield from (f"### `{kind.kind}`: {kind.title}", "", kind.help(), "")
    yield from (category + " It takes [targets](rules.md#targets)." * several, "")
    yield from [*settings(own), ""] if own else []
    text = yaml.safe_dump([example], sort_keys=False, default_flow_style=None, width=110).strip()
    sql = " ".join(conditions(rule, orders, Declared()).split())
    yield from ("```yaml", text, f"# {rule.wording[:110]}")
    yield from [f"# {sql[:200]}{'…' * (len(sql) > 200)}"] * (not kind.title.startswith("SQL") and kind.kind != "schema")
    yield from ("```", "")


def page():
    orders = wb.read(HERE.parent / "sample_data" / "orders.csv")
    lines = [INTRO, "## Keys of every rule", "", *settings(wb.Rule.fields()), ""]
    for level, title in LEVELS.items():
        lines += [f"## {title}", ""]
        lines += [line for kind in KINDS.values() if kind.level == level for line in entry(kind, orders)]
    return "\n".join(lines)


def steps_page():
    lines = [STEPS_INTRO]
    for family in dict.fromkeys(kind.family for kind in STEPS.values()):
        lines += [f"## {family}", ""]
        for kind in (kind for kind in STEPS.values() if kind.family == family):
            example = [{"kind": kind.kind} | yaml.safe_load(kind.example)]
            text = yaml.safe_dump({"steps": example}, sort_keys=False, default_flow_style=None, width=110).strip()
            lines += [f"### `{kind.kind}`: {kind.title}", "", kind.help(), "", *settings(kind.fields()), ""]
            lines += ["```yaml", text, "```", ""]
    return "\n".join(lines)


if __name__ == "__main__":
    (HERE / "catalogue.md").write_text(page(), encoding="utf-8")
    (HERE / "steps.md").write_text(steps_page(), encoding="utf-8")
