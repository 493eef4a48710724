"""`neuro2text prepare` and `neuro2text simulate`: the two ways to a corpus."""

import argparse
from pathlib import Path

from neuro2text.cli import Commands
from neuro2text.corpus.readers import FORMATS, read_source


def register(commands: Commands) -> None:
    parser = commands.add_parser("prepare", help="read a data set into a corpus, and report on it")
    parser.add_argument("format", choices=FORMATS, help="; ".join(f"{name}: {what}" for name, what in FORMATS.items()))
    parser.add_argument("source", type=Path, help="the data set as downloaded and unpacked")
    parser.add_argument("--out", type=Path, required=True, metavar="CORPUS")
    parser.set_defaults(run=_prepare)

    parser = commands.add_parser("simulate", help="simulate recordings from speech motor cortex")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--layout", choices=["corpus", "t12", "t15"], default="corpus", help="a corpus, or the files of a release"
    )
    parser.add_argument("--config", type=Path, metavar="F", help="a YAML file of simulator settings")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting")
    parser.set_defaults(run=_simulate)


def _prepare(options: argparse.Namespace) -> None:
    from neuro2text.corpus.store import write_corpus
    from neuro2text.corpus.summary import format_summary, summarise_corpus

    source = read_source(options.format, options.source)
    print(format_summary(summarise_corpus(write_corpus(source.trials, options.out, source.info))))


def _simulate(options: argparse.Namespace) -> None:
    from neuro2text.corpus.simulator.config import SimulatorConfig
    from neuro2text.corpus.simulator.layouts import simulate_corpus, simulate_release
    from neuro2text.corpus.summary import format_summary, summarise_corpus
    from neuro2text.io.config import load_config

    config = load_config(SimulatorConfig, options.config, options.set)
    if options.layout == "corpus":
        print(format_summary(summarise_corpus(simulate_corpus(config, options.out))))
    else:
        simulate_release(config, options.out, options.layout)
        print(f"Wrote a simulated release in the {options.layout} layout to {options.out}")
