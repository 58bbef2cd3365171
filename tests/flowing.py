"""Small workflows, written in a line or two."""

from pathlib import Path

import yaml
from helpers import typed

import workbench as wb


def flow(*steps, **more):
    """A step is YAML. `name: a,b\\n1,2` with a line break in it is a source that reads that text."""

    def step(given):
        if isinstance(given, str) and "\n" in given and not given.startswith("{"):
            name, _, text = given.partition(": ")
            Path(f"{name}.csv").write_text(text, encoding="utf-8")
            return {"name": name, "kind": "source", "path": f"{name}.csv"}
        return yaml.safe_load(given) if isinstance(given, str) else given

    return {"name": "trial", "steps": list(map(step, steps)), **more}


def saved(workflow, name="trial.yaml"):
    Path(name).write_text(yaml.safe_dump(workflow), encoding="utf-8")
    return name


def rows(workflow, step="it", **options):
    """A step's rows as they would be typed, each as one text, after the names of its columns."""
    table = typed(wb.preview(workflow, step, **options).table)
    return [",".join(table), *(",".join(cell or "" for cell in row) for row in zip(*table.values(), strict=True))]


def tags(workflow, step="it", **options):
    """The rows, from 1, that each rule has tagged."""
    found = wb.preview(workflow, step, **options).failing_by_rule
    return {name: [row + 1 for row in failing] for name, failing in found.items()}


def problems(workflow, **options):
    return [(problem.step, problem.level) for problem in wb.validate(workflow, **options).problems]


def said(workflow, **options):
    return "\n".join(problem.message for problem in wb.validate(workflow, **options).problems)
