"""The `neuro2text` command. Each module adds its commands, and imports heavy libraries only when one runs."""

import argparse
import atexit
import gc
import logging
import re
import shlex
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import TypeAlias

from neuro2text.errors import InputError

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

COMMAND_MODULES = "run prepare train import_model lm seq2seq decode speak live adapt score report eeg onsets"
TORCH_OUT_OF_MEMORY = "can't allocate memory|CUDA out of memory"


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="neuro2text", description="Brain signals to text and speech.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMAND_MODULES.split():
        import_module(f"{__name__}.{name}").register(commands)
    return parser.parse_args(arguments, argparse.Namespace(typed=shlex.join([parser.prog, *arguments])))


def unwind_on_signals() -> None:
    """A scheduler's SIGTERM, or a closed terminal, ends the program as Ctrl-C does: drafts and scratch are deleted."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup's choice stands
            signal.signal(number, lambda number, _: sys.exit(128 + number))


def _collect_less_often() -> None:
    """Libraries and lexicons make a million lasting objects. Scanning them over and over took a quarter of start-up."""
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # otherwise the process is the caller's
        unwind_on_signals()
        _collect_less_often()
    options = parse(sys.argv[1:] if arguments is None else arguments)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("neuro2text").setLevel(logging.INFO)
    try:
        options.run(options)
    except (InputError, OSError) as error:
        print("neuro2text: error:", *str(error).split("\n"), file=sys.stderr)
        return 1
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not re.search(TORCH_OUT_OF_MEMORY, str(error)):
            raise
        print("neuro2text: error: out of memory.", str(error).partition("\n")[0], file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
