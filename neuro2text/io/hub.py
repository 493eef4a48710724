"""Pretrained models, from a folder or by name from the Hugging Face hub. The cache comes first, so that a machine with
no network neither waits nor fails."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, HFValidationError

from neuro2text.errors import InputError, reading

LoadedT = TypeVar("LoadedT")


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Keeps load reports, retries and progress bars for short steps off the terminal."""
    from transformers.utils import logging as transformers_logging

    loggers = [logging.getLogger(name) for name in ("transformers", "huggingface_hub")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    hook = transformers_logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"delay": 5}))
    try:
        yield
    finally:
        transformers_logging.set_tqdm_hook(hook)
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def check_hub(name: str, file: str = "config.json") -> None:
    with asking_hub(name, "model"):
        get_hf_file_metadata(hf_hub_url(name, file))


@contextmanager
def asking_hub(name: str, what: str) -> Iterator[None]:
    """For one request that fails at once, before a loader that would retry every file at length."""
    try:
        yield
    except (HfHubHTTPError, HFValidationError) as error:
        raise InputError(f"{name}: no such folder, and the Hugging Face hub gave no {what} of that name") from error
    except Exception as error:
        cause = "no such folder, and the Hugging Face hub cannot be reached; check the network, or give a local folder"
        raise InputError(f"{name}: {cause}") from error


def load_pretrained(name: str, what: str, load: Callable[[bool], LoadedT]) -> LoadedT:
    """For transformers' models. `load` is told whether it may download."""
    # Otherwise a repository of pickled weights makes transformers ask the hub to convert it.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    with quiet_libraries(), reading(name, what):
        if Path(name).exists():
            return load(False)
        with suppress(Exception):
            return load(False)
        check_hub(name)
        return load(True)


def model_file(name: str, file: str) -> Path:
    if Path(name).exists():
        if not (Path(name) / file).is_file():
            raise InputError(f"{name}: this is not a folder with {file} in it")
        return Path(name) / file
    with suppress(HFValidationError):
        if isinstance(cached := try_to_load_from_cache(name, file), str):
            return Path(cached)
    check_hub(name, file)
    with reading(name, "a model on the hub"):
        return Path(hf_hub_download(name, file))
