"""`neuro2text train`."""

import argparse
import time
from pathlib import Path

from neuro2text.cli import Commands


def register(commands: Commands) -> None:
    parser = commands.add_parser("train", help="train a model on a corpus, or resume a run that was stopped")
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL")
    parser.add_argument("--config", type=Path, metavar="F", help="YAML settings; the defaults are sized to the data")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting")
    parser.add_argument("--max-minutes", type=float, metavar="M", help="take as many steps as fit in this time")
    parser.add_argument("--overfit", type=int, metavar="N", help="check that the model can learn N trials by heart")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    started = time.time()
    from neuro2text.corpus.store import Corpus
    from neuro2text.io.config import load_config
    from neuro2text.training.config import TrainConfig

    minutes = [] if options.max_minutes is None else [f"max_minutes={options.max_minutes:f}"]
    config, corpus = load_config(TrainConfig, options.config, [*options.set, *minutes]), Corpus.open(options.corpus)
    from neuro2text.training.train import overfit, train  # Lightning is slow to import: check the input first

    if options.overfit is None:
        train(corpus, options.out, config, started)
    else:
        overfit(corpus, options.out, config, options.overfit, started)
