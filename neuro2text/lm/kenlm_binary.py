"""KenLM's binary formats, through the `kenlm` package, which scores words but cannot list n-grams."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from neuro2text.errors import import_extra, reading
from neuro2text.ngram.model import END, UNLISTED

MAGIC = b"mmap lm "


class KenlmBinary:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._kenlm = import_extra("kenlm", "kenlm")
        config = self._kenlm.Config()
        config.show_progress = False
        with reading(path, "a KenLM binary"):
            self._model = self._kenlm.Model(str(path), config)
        self.order: int = self._model.order
        self._unknown_score = self.advance(self.empty_context(), "<unk>")[0]

    def __contains__(self, word: str) -> bool:
        return word in self._model

    def empty_context(self) -> Any:
        context = self._kenlm.State()
        self._model.NullContextWrite(context)
        return context

    def start_context(self) -> Any:
        context = self._kenlm.State()
        self._model.BeginSentenceWrite(context)
        return context

    def advance(self, context: Any, word: str) -> tuple[float, Any]:
        following = self._kenlm.State()
        return self._model.BaseScore(context, word, following), following

    def advance_id(self, context: Any, vocabulary: Sequence[str], word: int) -> tuple[float, Any]:
        if word != UNLISTED:
            return self.advance(context, vocabulary[word])
        score, following = self.advance(context, "<unk>")
        return score - self._unknown_score, following

    def score_words(self, vocabulary: Sequence[str], words: np.ndarray) -> np.ndarray:
        scores = np.empty(len(words))
        context = start = self.start_context()
        for index, word in enumerate(words.tolist()):
            scores[index], context = self.advance_id(context, vocabulary, word)
            if word == END:
                context = start
        return scores
