"""`neuro2text seq2seq`."""

from argparse import Namespace
from pathlib import Path

from neuro2text.cli import Commands
from neuro2text.cli.options import add_exclude, excluded_sentences
from neuro2text.errors import InputError

MOST_CANDIDATES = 1000


def register(commands: Commands) -> None:
    parser = commands.add_parser("seq2seq", help="an encoder-decoder from recognised phonemes to sentences")
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    train = actions.add_parser("train", help="train on text whose phonemes are corrupted")
    train.add_argument("texts", nargs="+", type=Path, metavar="TEXT", help="any text that `lm build` reads")
    train.add_argument("--out", type=Path, required=True, metavar="MODEL")
    train.add_argument(
        "--errors",
        type=Path,
        metavar="INPUT",
        help="recognised phonemes or posteriors with reference sentences, whose errors are imitated",
    )
    train.add_argument("--start-from", type=Path, metavar="MODEL", help="keep this model's weights and vocabulary")
    add_exclude(train)
    train.add_argument("--config", type=Path, metavar="F", help="YAML settings")
    train.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting")
    train.set_defaults(run=_train)

    decode = actions.add_parser("decode", help="write each trial's best sentences")
    decode.add_argument("input", type=Path, metavar="INPUT", help="recognised phonemes, or posteriors")
    decode.add_argument("--model", type=Path, required=True, metavar="MODEL")
    decode.add_argument("--candidates", type=int, default=10, metavar="N", help="also the beam's width (default: 10)")
    decode.add_argument("--out", type=Path, required=True, metavar="F.jsonl")
    decode.set_defaults(run=_decode)


def _train(options: Namespace) -> None:
    from neuro2text.decoding.confusions import Confusions, learn_confusions
    from neuro2text.decoding.inputs import read_input
    from neuro2text.io.config import load_config
    from neuro2text.io.output import check_replaceable
    from neuro2text.lm.sentences import Sentences
    from neuro2text.seq2seq.model import KIND, Seq2Seq
    from neuro2text.seq2seq.recognised import checked_phonemes
    from neuro2text.seq2seq.train import Seq2SeqConfig, new_model, train

    check_replaceable(options.out, KIND)
    config = load_config(Seq2SeqConfig, options.config, options.set)
    if options.start_from and (fixed := config.model_fields_set & {"network", "most_words"}):
        raise InputError(f"{options.start_from}: --start-from keeps this model's {min(fixed)}, so it cannot be set")
    model = Seq2Seq.load(options.start_from) if options.start_from else None
    excluded = excluded_sentences(options)
    confusions = Confusions({})
    if options.errors:
        examples = read_input(options.errors)
        checked_phonemes(examples.labelled())
        confusions = learn_confusions(examples)
        excluded += [item.sentence for item in examples if item.sentence]
    sentences = Sentences(options.texts, excluded)
    model = model or new_model(sentences, config)
    train(model, sentences, confusions.corrupt, config)
    model.save(options.out)


def _decode(options: Namespace) -> None:
    from neuro2text.decoding.inputs import read_input
    from neuro2text.io.output import check_outputs
    from neuro2text.io.tables import write_jsonl
    from neuro2text.seq2seq.model import Seq2Seq
    from neuro2text.seq2seq.recognised import candidate_rows

    if not 1 <= options.candidates <= MOST_CANDIDATES:
        raise InputError(f"--candidates {options.candidates}: give a number from 1 to {MOST_CANDIDATES}")
    check_outputs([options.out], [options.input, options.model])
    utterances = read_input(options.input)
    write_jsonl(options.out, candidate_rows(Seq2Seq.load(options.model), utterances, options.candidates))
