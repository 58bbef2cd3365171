"""The manual's examples run, and it leaves no command out."""

import re
import runpy
import shlex
import shutil

import click
import pytest
from helpers import ROOT

import workbench as wb
from workbench.cli import workbench
from workbench.flows import steps  # noqa: F401 (it registers the kinds)
from workbench.flows.step import Step
from workbench.flows.workflow import load_workflow, own_settings
from workbench.rules.files import load_rules

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    found = ((page, re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text(encoding="utf-8"))) for page in PAGES)
    return [pytest.param(code, id=page.name) for page, codes in found for code in codes]


@pytest.fixture(autouse=True)
def samples(tmp_path):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_run_every_rule(code):
    names = {}
    exec(code, names)
    assert "wb" in names
    assert "result" not in names or names["result"].complete


@pytest.mark.parametrize("text", blocks("yaml"))
def test_yaml_examples_are_valid(text, file):
    if re.search("(?m)^steps:", text):
        workflow = load_workflow(file(text, "workflow.yaml"))
        assert [Step.drafted(own_settings(step))[1] for step in workflow.steps] == [[]] * len(workflow.steps)
        assert not text.startswith("name:") or wb.run(workflow).outputs
        return
    if text.startswith("keep:"):
        monitoring = wb.Workspace(file(text, "home/monitoring.yaml").parent).monitoring
        assert [schedule.get("problem") for schedule in monitoring.schedules()] == [None, None]
        assert len([monitoring.alerts.drafted(*entry) for entry in monitoring.alerts.settings().items()]) == 3
        return
    if text.startswith("tables:"):
        home = wb.Workspace(file(text, "home/access.yaml").parent)
        whole = home.import_table("sample_data/customers.csv", "sales.customers")
        assert 0 < len(home.as_role("viewer").table("sales.customers")) < len(whole)
        return
    if text.startswith("connections:"):
        known = wb.Workspace(file(text, "home/connections.yaml").parent).connections
        assert [known[name].kind for name in known.names()] == ["folder", "s3", "postgresql"]
        return
    assert load_rules(file(text, "rules.yaml")).spec() != {"rules": []}


def test_the_readmes_check_finds_the_samples_faults(cli):
    (line,) = re.findall(r"(?m)^workbench (check .*)", PAGES[0].read_text(encoding="utf-8"))
    assert cli(*shlex.split(line)).code == 3


@pytest.mark.parametrize(("file", "maker"), [("catalogue.md", "page"), ("steps.md", "steps_page")])
def test_the_catalogues_are_as_the_declarations_say(file, maker):
    written = runpy.run_path(ROOT / "docs" / "make_catalogue.py")[maker]()
    assert (ROOT / "docs" / file).read_text(encoding="utf-8") == written, "run docs/make_catalogue.py"


def test_every_command_is_in_the_reference():
    def names(group, prefix):
        for name, command in group.commands.items():
            yield from names(command, f"{prefix} {name}") if isinstance(command, click.Group) else [f"{prefix} {name}"]

    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in names(workbench, "workbench") if f"`{name}" not in reference] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([\w/.-]+\.\w+)(?:#[\w-]+)?\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
