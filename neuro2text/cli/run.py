"""`neuro2text run` and `neuro2text download`."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from neuro2text.cli import Commands
from neuro2text.errors import InputError
from neuro2text.stages.recipes import config_file, kind_name, recipe_kind, recipe_names

if TYPE_CHECKING:
    from neuro2text.stages.recipe import BaseRecipeConfig


def register(commands: Commands) -> None:
    parser = commands.add_parser("run", help="run a recipe, from recordings to scores and a report")
    _add_recipe(parser)
    parser.add_argument("--data", type=Path, metavar="DIR", help="the data set as downloaded, or a prepared corpus")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: exp/RECIPE")
    parser.add_argument("--stage", type=int, default=1, metavar="N", help="start here; earlier stages must be current")
    parser.add_argument("--stop-stage", type=int, metavar="N", help="stop after this stage")
    parser.add_argument("--force", action="store_true", help="run the chosen stages even if they are current")
    parser.set_defaults(run=run)

    parser = commands.add_parser("download", help="fetch a recipe's pretrained models, to run it with no network")
    _add_recipe(parser)
    parser.set_defaults(run=download)


def _add_recipe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", choices=recipe_names())
    parser.add_argument("--config", metavar="F", help="a YAML file, or the name of one of the recipe's own")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting")


def _config(options: argparse.Namespace, overrides: Sequence[str] = ()) -> "BaseRecipeConfig":
    from neuro2text.io.config import load_config

    chosen = config_file(options.recipe, options.config) if options.config else None
    kind, default = recipe_kind(options.recipe), config_file(options.recipe)
    config = load_config(kind.config_type, chosen, [*options.set, *overrides], base=default)
    if config.kind != (own_kind := kind_name(options.recipe)):
        raise InputError(f"kind: the recipe {options.recipe} is of the kind {own_kind}, not {config.kind}")
    return config


def run(options: argparse.Namespace) -> None:
    from neuro2text.stages.recipe import run_recipe

    data = [f"data={json.dumps(str(options.data), ensure_ascii=False)}"] if options.data else []
    name, out = options.recipe, options.out or Path("exp") / options.recipe
    config = _config(options, data)
    run_recipe(recipe_kind(name), name, config, out, options.stage, options.stop_stage, options.force, options.typed)


def download(options: argparse.Namespace) -> None:
    from huggingface_hub.constants import HF_HUB_CACHE

    loaders = recipe_kind(options.recipe).pretrained(_config(options))
    for name, load in loaders.items():
        load()
        print(f"{name}: ready")
    print(f"Downloads are in {HF_HUB_CACHE}" if loaders else f"The recipe {options.recipe} needs no pretrained model")
