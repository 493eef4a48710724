"""Options that several commands share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_exclude(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--exclude",
        nargs="+",
        action="extend",
        default=[],
        type=Path,
        metavar="SOURCE",
        help="sentences to leave out: a corpus (its val and test splits), a decoder input, or a text file",
    )


def excluded_sentences(options: Namespace) -> list[str]:
    from neuro2text.lm.sources import listed_sentences

    return [sentence for source in options.exclude for sentence in listed_sentences(source)]
