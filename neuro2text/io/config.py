"""Plain YAML read into typed models."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from neuro2text.errors import InputError, reading
from neuro2text.io.output import output_file
from neuro2text.io.tables import column_name
from neuro2text.io.text_files import read_text

_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(\d{1,2}|\d{4,}))")  # not 1,000, which may be either
_CAUSES = {"extra_forbidden": "unknown key", "model_type": "this must hold settings, written as key: value"}


class Config(BaseModel):
    """Base of every settings model: an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _as_people_type(cls, values: Any) -> Any:
        """Keys and keywords may be in any letter case, and fractions may have a decimal comma."""
        if not isinstance(values, dict):
            return values
        tidy: dict[Any, Any] = {}
        for key, value in values.items():
            if (name := column_name(str(key))) in cls.model_fields:
                key, kinds = name, _kinds(cls.model_fields[name].annotation) if isinstance(value, str) else []
                if kinds and value not in kinds and value.lower() in kinds:
                    value = value.lower()
                elif float in kinds and _DECIMAL_COMMA.fullmatch(value):
                    value = value.replace(",", ".")
            tidy[key] = _overlay(tidy.get(key), value)
        return tidy


def _kinds(annotation: Any) -> list[Any]:
    """The types and literal values that an annotation allows."""
    return [kind for part in get_args(annotation) for kind in _kinds(part)] or [annotation]


ConfigT = TypeVar("ConfigT", bound=Config)


def parse_config(model: type[ConfigT], values: Any, source: object) -> ConfigT:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        cause = _CAUSES.get(first["type"], first["msg"].removeprefix("Value error, "))
        key = ".".join(map(str, first["loc"]))
        raise InputError(f"{source}: {key}: {cause}" if key else f"{source}: {cause}") from error


class _NoRepeats(yaml.SafeLoader):
    """PyYAML would silently keep the last of two equal keys, and drop a whole section."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if (name := str(key.value)) in seen:
                raise yaml.MarkedYAMLError(problem=f"{name} is given twice", problem_mark=key.start_mark)
            seen.add(name)
        return super().construct_mapping(node, deep)


def load_config(
    model: type[ConfigT], path: Path | None, overrides: Sequence[str] = (), base: Path | None = None
) -> ConfigT:
    """Reads `base`, lays `path` over it, then applies each `dotted.key=value`."""
    values: Any = {}
    for layer in filter(None, [base, path]):
        values = _overlay(values, _parse_yaml(_spaced(read_text(layer)), layer) or {})
    for override in overrides:
        key, equals, value = override.partition("=")
        if not (equals and key.strip()):
            raise InputError(f"--set {override}: write it as key=value")
        values = _with(values, key.strip().split("."), _parse_yaml(value, f"--set {override}"))
    source = " with ".join([str(path)] * (path is not None) + ["--set"] * bool(overrides))
    return parse_config(model, values, source or base)


def _parse_yaml(text: str, source: object) -> Any:
    with reading(source, "YAML"):
        try:
            return yaml.load(text, _NoRepeats)
        except yaml.MarkedYAMLError as error:
            line = getattr(error.problem_mark, "line", 0) + 1
            raise InputError(f"{source}, line {line}: {error.problem}") from error


def _with(values: Any, keys: Sequence[str], value: Any) -> Any:
    if not keys:
        return value
    section = values if isinstance(values, dict) else {}
    return section | {keys[0]: _with(section.get(keys[0]), keys[1:], value)}


def _spaced(text: str) -> str:
    """YAML takes neither tabs as indentation nor the no-break spaces that come with text from a web page."""
    return re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].replace("\t", "  "), text.replace("\u00a0", " "))


def _overlay(below: Any, above: Any) -> Any:
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {key: _overlay(below.get(key), value) for key, value in above.items()}


def save_config(config: Config, path: Path) -> None:
    text = yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False, allow_unicode=True)
    with output_file(path) as draft:
        draft.write_text(text, encoding="utf-8")
