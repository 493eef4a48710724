"""`neuro2text import-model`."""

import argparse
from pathlib import Path

from neuro2text.cli import Commands


def register(commands: Commands) -> None:
    parser = commands.add_parser("import-model", help="convert a T12 or T15 baseline's PyTorch checkpoint")
    parser.add_argument("checkpoint", type=Path, metavar="CHECKPOINT_DIR")
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL")
    parser.add_argument("--check", type=Path, metavar="CORPUS", help="print its greedy PER on this corpus's val split")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from neuro2text.corpus.store import Corpus
    from neuro2text.errors import InputError
    from neuro2text.io.device import default_device
    from neuro2text.io.output import check_replaceable
    from neuro2text.models.lab_checkpoints import import_checkpoint
    from neuro2text.models.model import FORMAT
    from neuro2text.training.examples import Examples

    check_replaceable(options.out, FORMAT)
    val = Examples.of(Corpus.open(options.check).select("val"), "phonemes") if options.check else None
    if val is not None and not len(val):
        raise InputError(f"{options.check}: there are no labelled trials in its val split")
    model = import_checkpoint(options.checkpoint)
    model.network.to(default_device())
    error = None if val is None else val.error_rate(model)
    model.save(options.out)
    print(f"Saved {options.out}: {model.parameter_count:,} parameters, {len(model.sessions)} sessions")
    if val is not None:
        published = " (published for the released T15 checkpoint: 10.1%)" * model.sessions[0].startswith("t15")
        print(f"Validation PER on {len(val)} trials: {error:.1f}%{published}")
