"""The choices that a rescorer offers, importable without torch."""

from typing import Literal, get_args

DEFAULT_RESCORER = "openai-community/gpt2"

Precision = Literal["auto", "float32", "int8", "half"]
PRECISIONS: tuple[Precision, ...] = get_args(Precision)

Style = Literal["sentence", "plain"]
STYLES: tuple[Style, ...] = get_args(Style)
