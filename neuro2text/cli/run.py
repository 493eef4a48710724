"""`neuro2text run`."""

import argparse
import json
from pathlib import Path

from neuro2text.cli import Commands
from neuro2text.stages.recipes import config_file, recipe_kind, recipe_names


def register(commands: Commands) -> None:
    parser = commands.add_parser("run", help="run a recipe, from recordings to scores and a report")
    parser.add_argument("recipe", choices=recipe_names())
    parser.add_argument("--data", type=Path, metavar="DIR", help="the data set as downloaded, or a prepared corpus")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: exp/RECIPE")
    parser.add_argument("--stage", type=int, default=1, metavar="N", help="start here; earlier stages must be current")
    parser.add_argument("--stop-stage", type=int, metavar="N", help="stop after this stage")
    parser.add_argument("--force", action="store_true", help="run the chosen stages even if they are current")
    parser.add_argument("--config", metavar="F", help="a YAML file, or the name of one of the recipe's own")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from neuro2text.io.config import load_config
    from neuro2text.stages.recipe import run_recipe

    kind = recipe_kind(options.recipe)
    default = config_file(options.recipe)
    chosen = config_file(options.recipe, options.config) if options.config else default
    data = [f"data={json.dumps(str(options.data), ensure_ascii=False)}"] if options.data else []
    config = load_config(kind.config_type, chosen, [*options.set, *data], base=default)
    out = options.out or Path("exp") / options.recipe
    run_recipe(kind, options.recipe, config, out, options.stage, options.stop_stage, options.force, options.typed)
