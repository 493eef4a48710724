"""Finding a recipe's class and config files, in a checkout or in an installed package."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neuro2text.errors import InputError

if TYPE_CHECKING:
    from neuro2text.stages.recipe import Recipe

_PACKAGE = Path(__file__).resolve().parents[1]
FOLDER = _PACKAGE / "recipes" if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parent / "recipes"


def recipe_names() -> list[str]:
    return sorted(config.parents[1].name for config in FOLDER.glob("*/conf/default.yaml"))


def kind_name(recipe: str) -> str:
    import yaml

    return (yaml.safe_load(config_file(recipe).read_bytes()) or {}).get("kind", "text")


def recipe_kind(recipe: str) -> "type[Recipe[Any]]":
    return import_module(f"neuro2text.stages.{kind_name(recipe)}_recipe").RECIPE


def config_file(recipe: str, choice: str = "default") -> Path:
    """`choice` is a file, or the name of one in the recipe's `conf` folder."""
    shipped = {path.stem: path for path in sorted((FOLDER / recipe / "conf").glob("*.yaml"))}
    if choice in shipped:
        return shipped[choice]
    for path in (Path(choice), FOLDER / recipe / choice, FOLDER / recipe / "conf" / choice):
        if path.is_file():
            return path
    raise InputError(f"{choice}: no such config file; the recipe {recipe} comes with {', '.join(shipped)}")
