"""Beam search over character CTC output, by pyctcdecode with a KenLM language model."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from neuro2text.errors import InputError, import_extra
from neuro2text.io.progress import progress
from neuro2text.ngram.kenlm_binary import KenlmBinary
from neuro2text.text.tokens import BLANK, SIL


def search_characters(log_probs: Iterable[np.ndarray], tokens: Sequence[str], lm: Path, weight: float) -> list[str]:
    """`lm` is a word n-gram, as ARPA or a KenLM binary."""
    import_extra("kenlm", "characters")
    import_extra("pyctcdecode", "characters")
    if not lm.is_file():
        raise InputError(f"{lm}: a character model needs an ARPA or KenLM file; `neuro2text lm export` writes one")
    alphabet = [{BLANK: "", SIL: " "}.get(token, token) for token in tokens]
    model = KenlmBinary(lm)
    return [model.spell(trial, alphabet, weight) for trial in progress(log_probs, "searching", unit="trial")]
