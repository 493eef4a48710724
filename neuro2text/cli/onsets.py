"""`neuro2text onsets`."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from neuro2text.cli import Commands
from neuro2text.errors import InputError, naming
from neuro2text.io.output import check_outputs

TIME_COLUMNS = ("onset", "start")


def register(commands: Commands) -> None:
    parser = commands.add_parser("onsets", help="mark syllable onsets in audio, or in any envelope")
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="audio, or envelopes: .npz, .npy, .csv, ..."
    )
    parser.add_argument("--key", metavar="NAME", help="the array or column to use (default: envelope, or all columns)")
    parser.add_argument("--rate", type=float, metavar="HZ", help="samples a second, where the file does not say")
    parser.add_argument(
        "--reference", type=Path, metavar="TABLE", help="true times in a column `onset`: adds precision and recall"
    )
    parser.add_argument("--out", type=Path, metavar="F.jsonl", help="default: print the lines")
    parser.set_defaults(run=_mark)


def _mark(options: Namespace) -> None:
    from neuro2text.io.progress import progress
    from neuro2text.io.tables import write_jsonl
    from neuro2text.precoss.envelopes import read_envelopes
    from neuro2text.precoss.onsets import mark_onsets, match_by_chance, match_onsets

    check_outputs([options.out], [*options.files, options.reference])
    true = _read_times(options.reference) if options.reference else None
    rows = []
    for path in progress(options.files, "marking onsets"):
        envelopes, rate = read_envelopes(path, options.key, options.rate)
        for name, envelope in envelopes.items():
            label, seconds = f"{path}:{name}" if name else str(path), len(envelope) / rate
            with naming(label):
                onsets = mark_onsets(envelope, rate)
            row: dict[str, Any] = {"id": label, "onsets": onsets.tolist()}
            if true:
                if max(true) > seconds:
                    raise InputError(f"{options.reference}: {max(true):g} s is past the end of {label}")
                row |= match_onsets(onsets, true).scores | {"chance": match_by_chance(onsets, true, seconds).scores}
            rows.append(row)
    if options.out:
        write_jsonl(options.out, rows)
    else:
        print(*(json.dumps(row, ensure_ascii=False) for row in rows), sep="\n")


def _read_times(path: Path) -> list[float]:
    from neuro2text.io.tables import parse_number, read_table

    if not (rows := read_table(path, any_of=TIME_COLUMNS)):
        raise InputError(f"{path}: there are no times in it")
    column = next(name for name in TIME_COLUMNS if name in rows[0])
    with naming(path):
        return [parse_number(row[column], column) for row in rows]
