"""Plain YAML read into typed models."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from neuro2text.errors import InputError, reading
from neuro2text.io.output import output_file
from neuro2text.io.text_files import read_text


class Config(BaseModel):
    """Base of every settings model: an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


ConfigT = TypeVar("ConfigT", bound=Config)


def parse_config(model: type[ConfigT], values: Any, source: object) -> ConfigT:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        cause = "unknown key" if first["type"] == "extra_forbidden" else first["msg"].removeprefix("Value error, ")
        key = ".".join(map(str, first["loc"]))
        raise InputError(f"{source}: {key}: {cause}" if key else f"{source}: {cause}") from error


def load_config(
    model: type[ConfigT], path: Path | None, overrides: Sequence[str] = (), base: Path | None = None
) -> ConfigT:
    """Reads `base`, lays `path` over it, then applies each `dotted.key=value`."""
    values: Any = {}
    for layer in filter(None, [base, path]):
        with reading(layer, "YAML"):
            try:
                values = _overlay(values, yaml.safe_load(read_text(layer)) or {})
            except yaml.MarkedYAMLError as error:
                raise InputError(
                    f"{layer}, line {getattr(error.problem_mark, 'line', 0) + 1}: {error.problem}"
                ) from error
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals:
            raise InputError(f"--set {override}: write it as key=value")
        *parents, leaf = key.strip().split(".")
        with reading(f"--set {override}", "a setting"):
            section = values
            for parent in parents:
                section = section.setdefault(parent, {})
            section[leaf] = yaml.safe_load(value)
    return parse_config(model, values, " with ".join([str(path)] * (path is not None) + ["--set"] * bool(overrides)))


def _overlay(below: Any, above: Any) -> Any:
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {key: _overlay(below.get(key), value) for key, value in above.items()}


def save_config(config: Config, path: Path) -> None:
    text = yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False, allow_unicode=True)
    with output_file(path) as draft:
        draft.write_text(text, encoding="utf-8")
