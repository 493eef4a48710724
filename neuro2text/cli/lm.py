"""`neuro2text lm`: build, import, export and prune language models."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from neuro2text.cli import Commands
from neuro2text.cli.finetune import register_finetune
from neuro2text.cli.options import add_exclude, excluded_sentences
from neuro2text.errors import InputError

if TYPE_CHECKING:
    from neuro2text.lm.config import LmConfig


def register(commands: Commands) -> None:
    lm = commands.add_parser("lm", help="build, import, export, prune and fine-tune language models")
    actions = lm.add_subparsers(required=True, metavar="ACTION")

    build = actions.add_parser("build", help="estimate a Kneser-Ney n-gram and its lexicon from text")
    build.add_argument(
        "texts", nargs="+", type=Path, metavar="TEXT", help="text files or folders, a corpus, or hf:DATASET[:CONFIG]"
    )
    build.add_argument("--order", type=int, help="words in the longest n-gram (default: 4)")
    build.add_argument("--most-words", type=int, help="keep this many of the commonest words (default: 500,000)")
    add_exclude(build)
    _add_shared_options(build)
    build.set_defaults(run=_build)

    imported = actions.add_parser("import", help="read an ARPA file or a KenLM binary")
    imported.add_argument("file", type=Path, metavar="FILE")
    _add_shared_options(imported)
    imported.set_defaults(run=_import)

    export = actions.add_parser("export", help="write an ARPA file, compressed if its name ends in .gz")
    export.add_argument("lm", type=Path, metavar="LM")
    export.add_argument("--out", type=Path, required=True, metavar="FILE.arpa")
    export.add_argument("--lexicon-out", type=Path, metavar="FILE", help="also write the pronunciations")
    export.set_defaults(run=_export)

    prune = actions.add_parser("prune", help="shrink a language model to a size")
    prune.add_argument("lm", type=Path, metavar="LM")
    prune.add_argument("--max-mb", type=float, required=True)
    prune.add_argument("--out", type=Path, required=True, metavar="LM")
    prune.set_defaults(run=_prune)
    register_finetune(actions)


def _add_shared_options(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="LM")
    parser.add_argument("--lexicon", type=Path, help="your own pronunciations, in place of CMUdict")
    parser.add_argument("--vocabulary", type=Path, help="a closed list of words; no others are decoded")
    parser.add_argument("--max-mb", type=float, help="prune to this size")
    parser.add_argument("--config", type=Path, help="these options as YAML")


def _config(options: Namespace) -> "LmConfig":
    from neuro2text.io.config import load_config, parse_config
    from neuro2text.lm.config import LmConfig

    given = {
        name: value for name, value in vars(options).items() if name in LmConfig.model_fields and value is not None
    }
    stored = load_config(LmConfig, getattr(options, "config", None))
    return parse_config(LmConfig, stored.model_dump() | given, "the options")


def _build(options: Namespace) -> None:
    from neuro2text.lm.build import build_lm

    excluded = excluded_sentences(options)
    build_lm(options.texts, options.out, _config(options), excluded)


def _import(options: Namespace) -> None:
    from neuro2text.lm.build import import_lm

    import_lm(options.file, options.out, _config(options))


def _prune(options: Namespace) -> None:
    from neuro2text.lm.build import prune_lm

    _config(options)
    prune_lm(options.lm, options.out, options.max_mb)


def _export(options: Namespace) -> None:
    from neuro2text.io.output import check_outputs, output_file
    from neuro2text.lm.store import LanguageModel
    from neuro2text.ngram.arpa import write_arpa
    from neuro2text.text.lexicon import format_lexicon

    check_outputs([options.out, options.lexicon_out], [options.lm])
    model = LanguageModel.load(options.lm)
    if model.kenlm:
        raise InputError(f"{options.lm}: it came from a KenLM binary, whose n-grams cannot be listed")
    write_arpa(model.words, model.ngram, options.out)
    if options.lexicon_out:
        with output_file(options.lexicon_out) as draft:
            draft.write_text(format_lexicon(model.pronunciations.lexicon()), encoding="utf-8")
