"""`neuro2text adapt` and `neuro2text replay`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from neuro2text.cli import Commands
from neuro2text.errors import InputError

if TYPE_CHECKING:
    from neuro2text.corpus.store import Corpus
    from neuro2text.models.model import Model


def register(commands: Commands) -> None:
    adapt = commands.add_parser("adapt", help="recalibrate a model to new days, with labels or from its own output")
    replay = commands.add_parser("replay", help="compare no, labelled and self-recalibration on new days in time order")
    for parser in (adapt, replay):
        parser.add_argument("corpus", type=Path, metavar="CORPUS")
        parser.add_argument("--model", type=Path, required=True)
        parser.add_argument("--session", action="append", help="repeat for several; default: those new to the model")
        parser.add_argument("--settings", type=Path, help="the decoder's settings, from `tune`")
        parser.add_argument("--config", type=Path, metavar="F", help="a YAML file of recalibration settings")
        parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting")
    adapt.add_argument("--out", type=Path, required=True, metavar="MODEL")
    adapt.add_argument("--lm", type=Path, help="self-recalibrate: learn from what this LM decodes, and read no labels")
    adapt.add_argument("--split", help="the split to learn from; default: train, or with --lm every split")
    adapt.add_argument("--trials", type=int, metavar="N", help="use only the first N of each session")
    adapt.set_defaults(run=_adapt)
    replay.add_argument("--out", type=Path, required=True, metavar="DIR")
    replay.add_argument("--lm", type=Path, required=True)
    replay.add_argument("--split", help="default: every trial that has a sentence")
    replay.add_argument("--trials", type=int, default=10, metavar="N", help="labelled sentences a day (default 10)")
    replay.set_defaults(run=_replay)


def _load(options: argparse.Namespace, split: str | None, labelled: bool) -> "tuple[Model, Corpus]":
    from neuro2text.adaptation.days import choose_trials
    from neuro2text.corpus.store import Corpus
    from neuro2text.models.model import Model

    if options.trials is not None and options.trials < 1:
        raise InputError(f"--trials {options.trials}: give at least one")
    model = Model.load(options.model)
    return model, choose_trials(Corpus.open(options.corpus), model, options.session, split, labelled)


def _adapt(options: argparse.Namespace) -> None:
    from neuro2text.adaptation.config import AdaptConfig
    from neuro2text.adaptation.days import adapt, save_adapted
    from neuro2text.decoding.decoder import Decoder
    from neuro2text.io.config import load_config
    from neuro2text.io.output import check_replaceable
    from neuro2text.models.model import FORMAT

    if options.settings and not options.lm:
        raise InputError(f"{options.settings}: decoder settings apply only to self-recalibration; add --lm")
    check_replaceable(options.out, FORMAT)
    config = load_config(AdaptConfig, options.config, options.set)
    decoder = Decoder.load(options.lm, options.settings) if options.lm else None
    model, corpus = _load(options, options.split or (None if decoder else "train"), labelled=decoder is None)
    save_adapted(adapt(model, corpus, decoder, config, options.trials), options.model, options.out)


def _replay(options: argparse.Namespace) -> None:
    from neuro2text.adaptation.config import AdaptConfig
    from neuro2text.adaptation.replay import FORMAT, VERSION, format_scores, replay, replay_scores
    from neuro2text.decoding.decoder import Decoder
    from neuro2text.io.config import load_config
    from neuro2text.io.output import check_replaceable, output_folder, write_json
    from neuro2text.io.tables import write_jsonl

    check_replaceable(options.out, FORMAT)
    config, decoder = load_config(AdaptConfig, options.config, options.set), Decoder.load(options.lm, options.settings)
    model, corpus = _load(options, options.split, labelled=True)
    rows = replay(model, corpus, decoder, options.trials, config)
    scores = {"simulated": corpus.info.simulated, "labelled_trials": options.trials, **replay_scores(rows)}
    with output_folder(options.out, FORMAT, VERSION) as draft:
        write_json(draft / "results.json", scores | {"config": config.model_dump(mode="json")})
        write_jsonl(draft / "predictions.jsonl", rows)
    print(format_scores(scores))
