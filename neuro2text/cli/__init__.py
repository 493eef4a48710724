"""The `neuro2text` command. Each module adds its commands, and imports heavy libraries only when one runs."""

import argparse
import logging
import shlex
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import TypeAlias

from neuro2text.errors import InputError

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

COMMAND_MODULES = [
    "run",
    "prepare",
    "train",
    "import_model",
    "lm",
    "seq2seq",
    "decode",
    "score",
    "adapt",
    *[name for name in ("speak", "live", "eeg", "onsets", "report") if find_spec(f"{__name__}.{name}")],
]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="neuro2text", description="Brain signals to text.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMAND_MODULES:
        import_module(f"{__name__}.{name}").register(commands)
    arguments = sys.argv[1:] if arguments is None else arguments
    options = parser.parse_args(arguments, argparse.Namespace(typed=shlex.join([parser.prog, *arguments])))
    logging.basicConfig(format="%(message)s")
    logging.getLogger("neuro2text").setLevel(logging.INFO)
    try:
        options.run(options)
    except (InputError, OSError) as error:
        print("neuro2text: error:", *str(error).split("\n"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
