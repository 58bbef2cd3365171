"""Changes to a workflow. Each gives a new one, and none is ever refused for what it breaks."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from workbench.core.errors import FlowError
from workbench.core.kinds import Field
from workbench.flows.graph import Graph, Outlet
from workbench.flows.step import NamedSteps, StepName, StepNames
from workbench.flows.workflow import Spec, Workflow, free_name


def _graph(workflow: Workflow) -> Graph:
    return Graph(workflow, workflow.settings()[0].parameters)


def _spelt_out(workflow: Workflow) -> list[Spec]:
    """Every step names its input, so that it keeps that wherever it ends up."""
    nodes = _graph(workflow).nodes
    return [
        _with(node.spec, {"input": node.spec.get("input") or above.name}) if above and node.takes_input else node.spec
        for above, node in zip([None, *nodes], nodes, strict=False)
    ]


def _tidied(workflow: Workflow, steps: list[Spec]) -> Workflow:
    return workflow.with_steps(
        _with(step, {"input": None}) if above and step.get("input") == above["name"] else step
        for above, step in zip([None, *steps], steps, strict=False)
    )


def _with(step: Spec, changes: Mapping[str, Any]) -> Spec:
    merged = dict.fromkeys(("name", "kind", "input", "disabled")) | step | dict(changes)
    return {key: value for key, value in merged.items() if value is not None}


def _redirected(workflow: Workflow, steps: list[Spec], moves: Mapping[str, str]) -> list[Spec]:
    """Whatever read an old outlet, or a whole old step, reads the new one."""
    lower, graph = {old.lower(): new for old, new in moves.items()}, _graph(workflow)

    def moved(value: Any) -> Any:
        if isinstance(value, list | dict):
            return list(map(moved, value)) if isinstance(value, list) else {k: moved(v) for k, v in value.items()}
        return lower.get(str(value).strip().lower(), value)

    def changes(step: Spec) -> Spec:
        made = graph[step["name"]].step if step["name"] in workflow.names else None
        fields: Mapping[str, Field] = made.fields() if made else {}
        keys = [key for key in step if key == "input" or isinstance(fields.get(key), StepName | StepNames | NamedSteps)]
        found = {key: moved(step[key]) for key in keys}
        if isinstance(step.get("rules"), list) and all(isinstance(rule, dict) for rule in step["rules"]):
            found["rules"] = [r | {"table": moved(r["table"])} if "table" in r else r for r in step["rules"]]
        return found

    return [_with(step, changes(step)) for step in steps]


def changed(workflow: Workflow, name: str, changes: Mapping[str, Any]) -> Workflow:
    """A key whose value is None is taken off. Steps that read a branch follow it to its new name."""
    steps = [_with(step, changes) if step["name"] == name else step for step in _spelt_out(workflow)]
    before, after = _graph(workflow)[name], _graph(workflow.with_steps(steps))[name]
    if not after.takes_input:
        steps = [_with(step, {"input": None}) if step["name"] == name else step for step in steps]
    if len(before.outlets) == len(after.outlets):
        pairs = zip(before.outlets, after.outlets, strict=True)
        moves = {str(old): str(new) for old, new in pairs if old not in after.outlets and new not in before.outlets}
        steps = _redirected(workflow, steps, moves)
    return _tidied(workflow, steps)


def renamed(workflow: Workflow, name: str, new: str) -> Workflow:
    if not (new := new.strip()) or "." in new or new.lower() in (n.lower() for n in workflow.names if n != name):
        raise FlowError("A step needs a name of its own, with no full stop in it.")
    moves = {name: new} | {str(outlet): str(outlet._replace(step=new)) for outlet in _graph(workflow)[name].outlets}
    steps = _redirected(workflow, _spelt_out(workflow), moves)
    return _tidied(workflow, [step | {"name": new} if step["name"] == name else step for step in steps])


def added(workflow: Workflow, settings: Spec, after: str = "", *, between: bool = False) -> tuple[Workflow, str]:
    """A step that reads `after`, and its name. If it goes `between`, those that read `after` now read it."""
    if after and after.partition(".")[0] not in workflow.names:
        raise FlowError(f"The step {after} has gone. Select another, and add it again.")
    step = {"name": free_name(settings.get("name") or settings["kind"], workflow.names)}
    step, steps = _with(settings, step), _spelt_out(workflow)
    node = _graph(workflow.with_steps([step])).nodes[0]
    if not (after and node.takes_input):
        return _tidied(workflow, [*steps, step]), node.name
    if between:
        steps = _redirected(workflow, steps, {after: str(node.outlets[-1])})
    place = workflow.names.index(after.partition(".")[0]) + 1 if between else len(steps)
    steps.insert(place, _with(step, {"input": after}))
    return _tidied(workflow, steps), node.name


def deleted(workflow: Workflow, name: str) -> Workflow:
    """Those that read it now read its input. If it had none they are left to say so, and never given another."""
    node, steps = _graph(workflow)[name], _spelt_out(workflow)
    if node.input and node.input.step != name:
        steps = _redirected(workflow, steps, {str(old): str(node.input) for old in (*node.outlets, Outlet(name))})
    del steps[workflow.names.index(name)]
    return _tidied(workflow, steps)


def connected(workflow: Workflow, outlet: str, name: str, *, as_other: bool = False) -> Workflow:
    step = _graph(workflow)[name].step
    for key, setting in step.fields().items() if step and as_other else ():
        if isinstance(setting, StepName | StepNames | NamedSteps):
            value = getattr(step, key)
            more = {outlet.replace(".", "_"): outlet} if isinstance(setting, NamedSteps) else [outlet]
            joined = (
                outlet if isinstance(setting, StepName) else value | more if isinstance(more, dict) else value + more
            )
            return changed(workflow, name, {key: joined})
    return changed(workflow, name, {"input": outlet})


def configured(workflow: Workflow, changes: Mapping[str, Any]) -> Workflow:
    """Changes what it says beside its steps."""
    return replace(workflow, rest={key: value for key, value in (workflow.rest | dict(changes)).items() if value})
