"""YAML files, as mappings that remember their lines and leave every value as text.

YAML's own guesses would turn Norway's NO into false and 0450 into a number. Each field converts its own text instead.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from workbench.core.encodings import encoding_of
from workbench.core.errors import ReadError

MAX_BYTES = 20_000_000
MAX_VALUES = 1_000_000


class Spec(dict[str, Any]):
    def __init__(self, line: int = 0) -> None:
        self.line = line
        self.lines: dict[str, int] = {}


def line_of(spec: object, key: str = "") -> int:
    """0 if the mapping did not come from a file."""
    return spec.lines.get(key, spec.line) if isinstance(spec, Spec) else 0


def load(path: Path) -> Any:
    return loads(read_text(path), path.name)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ReadError(f"{path.name} is larger than {MAX_BYTES // 10**6} MB, the limit for a YAML file.")
        data = path.read_bytes()
    except OSError as error:
        raise ReadError(f"Cannot read {path}: {error.strerror}.") from None
    if (encoding := encoding_of(data)) is None:
        raise ReadError(f"{path.name} is not a text file. Save it as UTF-8.")
    return data.decode(encoding, "replace").removeprefix("\ufeff")


def loads(text: str, name: str) -> Any:
    budget = MAX_VALUES

    def read(node: yaml.Node, depth: int) -> Any:
        nonlocal budget
        budget -= 1
        if budget < 0 or depth > 50:
            raise ReadError(f"{name} holds too many values, or values nested too deeply.")
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value
        if isinstance(node, yaml.SequenceNode):
            return [read(item, depth + 1) for item in node.value]
        spec = Spec(node.start_mark.line + 1)
        for before, (key_node, value) in zip([None, *node.value], node.value, strict=False):
            key, line = str(key_node.value), key_node.start_mark.line + 1
            bare = value.value == "" and ":" not in text[key_node.end_mark.index : value.end_mark.index]
            if bare and before and before[1].value:
                raise ReadError(
                    f"{name}, line {line}: {key} has no value. Between {{ and }} a comma ends a value, so put quotes "
                    "round text that has one, and [ ] round a list."
                )
            if key == "<<" and isinstance(value, yaml.MappingNode):
                spec.update(read(value, depth + 1) | spec)
                continue
            if key in spec.lines:
                raise ReadError(f"{name}, line {line}: {key} is given twice. Keep one.")
            spec[key], spec.lines[key] = read(value, depth + 1), line
        return spec

    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)  # the C loader crashes on deep nesting
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ReadError(
            f"{name}, line {line}: this is not valid YAML ({error.problem}). "
            "Check the indentation, and put quotes round a value that starts with a sign or holds ': ' or braces."
        ) from None
    except (yaml.YAMLError, RecursionError):
        raise ReadError(f"{name} is not a YAML file.") from None
    return None if root is None else read(root, 0)


def plain(value: Any) -> Any:
    """A copy without the lines that it came from, which YAML can write."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return list(map(plain, value)) if isinstance(value, list | tuple) else value


def dumps(spec: object) -> str:
    return yaml.safe_dump(spec, sort_keys=False, allow_unicode=True, width=1_000_000)
