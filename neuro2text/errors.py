"""The one error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """Bad input, told in one line that names the file and the cause."""


@contextmanager
def reading(source: object, what: str) -> Iterator[None]:
    """Turns whatever a library raises on a broken file into an `InputError` that names the file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"{source}: cannot read it as {what} ({cause})") from error


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Says which file or trial an `InputError` is about."""
    try:
        yield
    except InputError as error:
        raise error if str(error).startswith(str(source)) else InputError(f"{source}: {error}") from None


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f'{module} is not installed: run pip install ".[{extra}]" in the neuro2text folder') from error
