"""`neuro2text train`."""

import argparse
import json
import time
from pathlib import Path

from neuro2text.cli import Commands
from neuro2text.errors import InputError


def register(commands: Commands) -> None:
    parser = commands.add_parser("train", help="train a model on a corpus, or resume a run that was stopped")
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL")
    parser.add_argument("--config", type=Path, metavar="F", help="YAML settings; the defaults are sized to the data")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting")
    parser.add_argument("--max-minutes", type=float, metavar="M", help="take as many steps as fit in this time")
    parser.add_argument("--overfit", type=int, metavar="N", help="check that the model can learn N trials by heart")
    parser.add_argument(
        "--voice",
        choices=("aligned", "unaligned", "tts"),
        help="also learn to speak: from audio in step with the signal, audio at other timing, or synthesised prompts",
    )
    parser.add_argument(
        "--base", type=Path, metavar="MODEL", help="give this model a voice, and leave the rest as it is"
    )
    parser.add_argument("--vocoder", metavar="NAME", help="learn this HiFi-GAN's mel, if it is not the default one's")
    parser.set_defaults(run=run)


def _overrides(options: argparse.Namespace) -> list[str]:
    """The options that stand for settings."""
    overrides = [] if options.max_minutes is None else [f"max_minutes={options.max_minutes:f}"]
    if options.base:
        overrides.append(f"base={json.dumps(str(options.base))}")
    if options.voice:
        overrides.append(f"model.regression.audio={options.voice}")
    if options.vocoder:
        if not options.voice:
            raise InputError("--vocoder needs --voice")
        from neuro2text.voice.vocoders import vocoder_definition

        overrides.append(f"model.regression.mel={vocoder_definition(options.vocoder).model_dump_json()}")
    return overrides


def run(options: argparse.Namespace) -> None:
    started = time.time()
    from neuro2text.corpus.store import Corpus
    from neuro2text.io.config import load_config
    from neuro2text.training.config import TrainConfig

    config = load_config(TrainConfig, options.config, [*options.set, *_overrides(options)])
    corpus = Corpus.open(options.corpus)
    from neuro2text.training.train import overfit, train  # Lightning is slow to import: check the input first

    if options.overfit is None:
        train(corpus, options.out, config, started)
    else:
        overfit(corpus, options.out, config, options.overfit, started)
