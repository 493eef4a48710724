"""Brain signals to text. The public classes are imported on first use, so that commands start quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from neuro2text.corpus.store import Corpus
    from neuro2text.corpus.trial import Trial
    from neuro2text.decoding.decoder import Decoder
    from neuro2text.decoding.settings import Settings
    from neuro2text.errors import InputError
    from neuro2text.models.model import Model

__all__ = ["Corpus", "Decoder", "InputError", "Model", "Settings", "Trial"]

_MODULES = {
    "Corpus": "corpus.store",
    "Decoder": "decoding.decoder",
    "InputError": "errors",
    "Model": "models.model",
    "Settings": "decoding.settings",
    "Trial": "corpus.trial",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
