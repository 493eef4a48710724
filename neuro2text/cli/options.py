"""Options that several commands share."""

import logging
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

    listed = {source: listed_sentences(source) for source in options.exclude}
    for source, sentences in listed.items():
        if not any(map(str.strip, sentences)):
            logging.getLogger(__name__).warning("%s: there are no sentences in it to leave out", source)
    return [sentence for sentences in listed.values() for sentence in sentences]
