"""`neuro2text decode` and `neuro2text tune`."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from neuro2text.cli import Commands
from neuro2text.errors import InputError
from neuro2text.io.output import check_outputs
from neuro2text.rescoring.options import DEFAULT_RESCORER

if TYPE_CHECKING:
    from neuro2text.decoding.settings import Settings
    from neuro2text.decoding.utterances import Utterances

logger = logging.getLogger(__name__)


def register(commands: Commands) -> None:
    tune = commands.add_parser("tune", help="find decoder settings on a development set")
    _add_input_options(tune, "a corpus's split (default: val)")
    tune.add_argument("--out", type=Path, required=True, metavar="SETTINGS")
    tune.set_defaults(run=_tune)

    decode = commands.add_parser("decode", help="turn signals, posteriors, phonemes or candidates into sentences")
    _add_input_options(decode, "a corpus's split (default: every trial)")
    decode.add_argument("--out", type=Path, required=True, metavar="F.jsonl")
    decode.add_argument("--posteriors-out", type=Path, metavar="F.npz", help="also save the posteriors")
    decode.add_argument("--nbest-out", type=Path, metavar="F.jsonl", help="also save the n-best lists")
    decode.add_argument("--budget-out", type=Path, metavar="F.json", help="with references: the errors by cause")
    decode.add_argument("--threads", type=int, help="for the search (default: every core)")
    decode.set_defaults(run=_decode)


def _add_input_options(parser: ArgumentParser, split_help: str) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="a corpus, table of trials or recording (with --model), posteriors .npz, a table of phonemes, "
        "or .jsonl candidates; several candidate files or earlier outputs are merged",
    )
    parser.add_argument("--model", type=Path)
    parser.add_argument("--split", choices=("train", "val", "test"), help=split_help)
    add_calibration_option(parser)
    add_decoder_options(parser)


def add_calibration_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--no-calibration",
        action="store_true",
        help="take each raw trial on its own, without scaling a new session by its signals",
    )


def add_decoder_options(parser: ArgumentParser) -> None:
    parser.add_argument("--lm", type=Path, help="a folder from `lm build` or `lm import`")
    parser.add_argument(
        "--rescorer",
        nargs="?",
        const=DEFAULT_RESCORER,
        metavar="HF_NAME",
        help=f"a causal language model's name or folder; alone, {DEFAULT_RESCORER}",
    )
    parser.add_argument("--settings", type=Path, help="a file from `tune`")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting")
    parser.add_argument("--hotwords", type=Path, metavar="FILE", help="names and phrases to add, one a line")


def decoder_settings(options: Namespace) -> "Settings":
    from neuro2text.decoding.hotwords import read_hotwords
    from neuro2text.decoding.settings import Settings
    from neuro2text.io.config import load_config

    settings = load_config(Settings, options.settings, options.set)
    if options.hotwords:
        return settings.model_copy(update={"hotwords": settings.hotwords + read_hotwords(options.hotwords)})
    return settings


def _read(options: Namespace, split: str | None) -> "Utterances":
    from neuro2text.decoding.inputs import join, read_input

    model = None
    if options.model:
        from neuro2text.models.model import Model

        model = Model.load(options.model)
    inputs = [read_input(path, model, split, options.lm, not options.no_calibration) for path in options.inputs]
    return inputs[0] if len(inputs) == 1 else join(inputs, max(inputs, key=lambda one: bool(one.items[0].sentence)))


def _tune(options: Namespace) -> None:
    from neuro2text.decoding.inputs import in_split
    from neuro2text.decoding.tuning import tune

    check_outputs([options.out], [*options.inputs, options.hotwords])
    start = decoder_settings(options)
    utterances = _read(options, options.split or ("val" if options.inputs[0].is_dir() else None))
    if not options.split and any("split" in item.labels for item in utterances):  # never the test split unasked
        utterances = in_split(utterances, "val")
    tune(utterances, options.lm, options.rescorer, start).save(options.out)


def _decode(options: Namespace) -> None:
    from neuro2text.decoding.decoder import Decoder
    from neuro2text.decoding.inputs import save_posteriors
    from neuro2text.decoding.transcribe import decode_all, n_best_rows, output_rows, suited
    from neuro2text.io.output import write_json
    from neuro2text.io.tables import write_jsonl
    from neuro2text.scoring.error_budget import error_budget

    outputs = [options.out, options.posteriors_out, options.nbest_out, options.budget_out]
    check_outputs(outputs, [*options.inputs, options.settings, options.hotwords])
    if options.threads is not None and options.threads < 1:
        raise InputError("--threads must be 1 or more")
    decoder = Decoder.load(options.lm, decoder_settings(options), options.rescorer)
    weights = decoder.settings.rescoring.weights
    if not options.rescorer and weights and weights.rescorer:
        logger.info(
            "decoding without a rescorer; tuning found a gain from --rescorer %s", decoder.settings.rescoring.name
        )
    utterances = _read(options, options.split)
    if options.budget_out:
        utterances.labelled()
    results = decode_all(utterances, decoder := suited(decoder, utterances), options.threads)
    rows = output_rows(utterances, results)
    budget = error_budget(utterances, results, decoder.weights) if options.budget_out else None
    if options.posteriors_out:
        save_posteriors(utterances, options.posteriors_out)
    if options.nbest_out:
        write_jsonl(options.nbest_out, n_best_rows(utterances, results))
    if budget:
        write_json(options.budget_out, budget)
    write_jsonl(options.out, rows)
