"""`neuro2text lm finetune`."""

from argparse import Namespace
from pathlib import Path

from neuro2text.cli import Commands
from neuro2text.cli.options import add_exclude, excluded_sentences
from neuro2text.rescoring.options import DEFAULT_RESCORER, STYLES


def register_finetune(lm_commands: Commands) -> None:
    parser = lm_commands.add_parser("finetune", help="adapt a rescorer to your own text")
    parser.add_argument("texts", nargs="+", type=Path, metavar="TEXT", help="any text that `lm build` reads")
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--rescorer", metavar="NAME", help=f"the model to start from (default: {DEFAULT_RESCORER})")
    add_exclude(parser)
    parser.add_argument("--epochs", type=int, help="passes over the text (default: 1)")
    parser.add_argument("--most-sentences", type=int, metavar="N", help="train on a random sample of this size")
    parser.add_argument("--batch-size", type=int, help="sentences a step (default: 16)")
    parser.add_argument("--lr", type=float, help="the peak learning rate (default: 0.0001)")
    parser.add_argument("--style", choices=STYLES, help="the style that you will rescore in (default: sentence)")
    parser.add_argument("--rule", choices=["english", "any-language"], help="normalisation (default: english)")
    parser.add_argument("--seed", type=int)
    parser.set_defaults(run=_finetune)


def _finetune(options: Namespace) -> None:
    from neuro2text.io.config import parse_config
    from neuro2text.rescoring.finetune import FinetuneConfig, finetune

    given = {name: value for name in FinetuneConfig.model_fields if (value := getattr(options, name)) is not None}
    excluded = excluded_sentences(options)
    finetune(options.texts, options.out, parse_config(FinetuneConfig, given, "the options"), excluded)
