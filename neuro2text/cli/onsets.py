"""`neuro2text onsets`."""

import json
import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

from neuro2text.cli import Commands
from neuro2text.errors import naming
from neuro2text.io.output import check_outputs

logger = logging.getLogger(__name__)


def register(commands: Commands) -> None:
    parser = commands.add_parser("onsets", help="mark syllable onsets in audio, or in any envelope")
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="audio, or envelopes: .npz, .npy, .csv, ..."
    )
    parser.add_argument("--key", metavar="NAME", help="the array or column to use (default: envelope, or all columns)")
    parser.add_argument("--rate", type=float, metavar="HZ", help="samples a second, where the file does not say")
    parser.add_argument(
        "--reference",
        type=Path,
        metavar="TIMES",
        help="a table with a column `onset`, or this command's output: adds precision and recall",
    )
    parser.add_argument("--out", type=Path, metavar="F.jsonl", help="default: print the lines")
    parser.set_defaults(run=_mark)


def _mark(options: Namespace) -> None:
    from neuro2text.io.progress import progress
    from neuro2text.io.tables import write_jsonl
    from neuro2text.precoss.envelopes import read_envelopes
    from neuro2text.precoss.onsets import Matches, mark_onsets, match_by_chance, match_onsets
    from neuro2text.precoss.reference import Reference

    check_outputs([options.out], [*options.files, options.reference])
    reference = Reference.read(options.reference) if options.reference else None
    rows, found, by_chance = [], Matches(), Matches()
    for path in progress(options.files, "marking onsets"):
        envelopes, rate = read_envelopes(path, options.key, options.rate)
        for name, envelope in envelopes.items():
            label, seconds = f"{path}:{name}" if name else str(path), len(envelope) / rate
            with naming(label):
                onsets = mark_onsets(envelope, rate)
            row: dict[str, Any] = {"id": label, "onsets": onsets.tolist()}
            if reference:
                true = reference.times_of(path, label, seconds)
                own, own_chance = match_onsets(onsets, true), match_by_chance(onsets, true, seconds)
                found, by_chance = found + own, by_chance + own_chance
                row |= own.scores | {"chance": own_chance.scores}
            rows.append(row)
    if options.out:
        write_jsonl(options.out, rows)
    else:
        print(*(json.dumps(row, ensure_ascii=False) for row in rows), sep="\n")
    if reference:
        logger.info("%d in all: %s; by chance, %s", len(rows), found, by_chance)
