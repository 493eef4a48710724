"""`neuro2text report`."""

import argparse
from pathlib import Path

from neuro2text.cli import Commands
from neuro2text.errors import InputError, reading
from neuro2text.io.output import check_folder, check_outputs


def register(commands: Commands) -> None:
    parser = commands.add_parser("report", help="compare recipe runs, with paired tests")
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="a recipe's --out; the first is the baseline")
    parser.add_argument("--out", type=Path, default=Path("comparison.html"), help="default: comparison.html")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from neuro2text.report.comparison import Run, paired_tests, write_comparison
    from neuro2text.stages.recipe import REPORT, RESULTS, read_json
    from neuro2text.stages.recipes import recipe_kind, recipe_names
    from neuro2text.stages.runner import FORMAT, VERSION

    if options.out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{options.out}: name an .html file to write")
    check_outputs([options.out], [folder / REPORT for folder in options.runs])
    names, runs = [folder.resolve().name for folder in options.runs], []
    for folder, name in zip(options.runs, names, strict=True):
        check_folder(folder, FORMAT, VERSION)
        if not (folder / RESULTS).exists():
            raise InputError(f"{folder}: this run has no results yet; finish it first")
        with reading(folder, "a finished run"):
            results = read_json(folder / RESULTS)
            if results["recipe"] not in recipe_names():
                raise ValueError(f"there is no recipe {results['recipe']}")
            measures = {measure.name: measure for measure in recipe_kind(results["recipe"]).measures(folder)}
        runs.append(Run(name if names.count(name) == 1 else str(folder), results, measures))
    tests = paired_tests(runs)
    write_comparison(runs, tests, options.out)
    print(*tests, f"See {options.out}", sep="\n")
