"""Language-model text as sentences that can be drawn at random, for the neural models that learn from it."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from neuro2text.errors import InputError
from neuro2text.lm.numbering import number_words
from neuro2text.lm.sources import excluded_lines, sentence_blocks
from neuro2text.ngram.model import END, START
from neuro2text.text.normalise import Rule


class Sentences:
    def __init__(self, texts: Sequence[Path], exclude: Iterable[str] = (), rule: Rule = "english") -> None:
        """Reads and leaves out sentences as `lm build` does."""
        self.source = ", ".join(map(str, texts))
        excluded = excluded_lines(exclude, rule)
        with tempfile.TemporaryFile() as file:
            self.words, self.ids = number_words(sentence_blocks(texts, rule), excluded, file, None, 1 << 31)
        if not self.words:
            raise InputError(f"{self.source}: there are no sentences to learn from")
        self.starts = np.flatnonzero(self.ids == START) + 1
        self.lengths = np.flatnonzero(self.ids == END) - self.starts

    def __len__(self) -> int:
        return len(self.starts)

    def word_ids(self, index: int) -> np.ndarray:
        return self.ids[self.starts[index] : self.starts[index] + self.lengths[index]]

    def text(self, index: int) -> str:
        return " ".join([self.words[word] for word in self.word_ids(index)])
