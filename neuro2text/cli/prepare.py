"""`neuro2text prepare` and `neuro2text simulate`: the two ways to a corpus."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from neuro2text.cli import Commands
from neuro2text.corpus.readers import FORMATS, read_source
from neuro2text.errors import InputError
from neuro2text.io.output import check_replaceable

if TYPE_CHECKING:
    from neuro2text.corpus.readers.source import Source

SCALP_LAYOUTS = ("feis", "karaone", "track3")


def register(commands: Commands) -> None:
    parser = commands.add_parser("prepare", help="read a data set into a corpus, and report on it")
    parser.add_argument("format", choices=FORMATS, help="; ".join(f"{name}: {what}" for name, what in FORMATS.items()))
    parser.add_argument("source", type=Path, help="your own files, or a data set as downloaded and unpacked")
    parser.add_argument("--out", type=Path, required=True, metavar="CORPUS")
    own = parser.add_argument_group("for the format table")
    own.add_argument("--rate", type=float, metavar="HZ", help="of files that do not state theirs")
    own.add_argument("--channels", nargs="+", default=[], metavar="NAME", help="keep only these")
    own.add_argument(
        "--event", nargs="+", action="extend", default=[], metavar="CODE=TEXT", help="cut trials at these events only"
    )
    own.add_argument("--window", nargs=2, type=float, metavar=("FROM", "TO"), help="seconds from each event")
    parser.set_defaults(run=_prepare)

    parser = commands.add_parser("simulate", help="simulate intracortical recordings, or scalp EEG")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--layout",
        choices=["corpus", "t12", "t15", *SCALP_LAYOUTS],
        default="corpus",
        help="a corpus, or the files of a release",
    )
    parser.add_argument("--config", type=Path, metavar="F", help="a YAML file of simulator settings")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting")
    parser.set_defaults(run=_simulate)


def _prepare(options: argparse.Namespace) -> None:
    from neuro2text.corpus.store import FORMAT, write_corpus
    from neuro2text.corpus.summary import format_summary, summarise_corpus

    check_replaceable(options.out, FORMAT)
    if options.format == "table":
        source = _own_recordings(options)
    elif options.rate or options.channels or options.event or options.window:
        raise InputError("--rate, --channels, --event and --window apply only to the format table")
    else:
        source = read_source(options.format, options.source)
    print(format_summary(summarise_corpus(write_corpus(source.trials, options.out, source.info))))


def _own_recordings(options: argparse.Namespace) -> "Source":
    from neuro2text.corpus.cuts import CutOptions
    from neuro2text.corpus.readers.table import read

    if options.window and not options.window[0] < options.window[1]:
        raise InputError("--window: FROM must come before TO")
    events = {code: text or code for code, _, text in (event.partition("=") for event in options.event)}
    channels = [name.strip() for names in options.channels for name in names.split(",") if name.strip()]
    return read(options.source, CutOptions(options.rate, channels, events, options.window))


def _simulate(options: argparse.Namespace) -> None:
    from neuro2text.corpus.simulator.config import SimulatorConfig
    from neuro2text.corpus.simulator.layouts import simulate_corpus, simulate_release
    from neuro2text.corpus.summary import format_summary, summarise_corpus
    from neuro2text.io.config import load_config

    if options.layout == "corpus":
        corpus = simulate_corpus(load_config(SimulatorConfig, options.config, options.set), options.out)
        print(format_summary(summarise_corpus(corpus)))
        return
    if options.layout in SCALP_LAYOUTS:
        from neuro2text.corpus.simulator.scalp import ScalpConfig
        from neuro2text.corpus.simulator.scalp_layouts import simulate_scalp_release

        simulate_scalp_release(load_config(ScalpConfig, options.config, options.set), options.out, options.layout)
    else:
        simulate_release(load_config(SimulatorConfig, options.config, options.set), options.out, options.layout)
    print(f"Wrote a simulated release in the {options.layout} layout to {options.out}")
