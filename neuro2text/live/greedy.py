"""The text of a model that needs no search, because it writes characters or words itself."""

from dataclasses import dataclass, field

import numpy as np

from neuro2text.models.labels import text_of
from neuro2text.models.model import Model
from neuro2text.text.greedy import greedy_tokens
from neuro2text.text.tokens import SIL


@dataclass
class GreedyStream:
    """Stands in for the decoder's stream."""

    model: Model
    stable: str = ""
    text: str = ""
    _chunks: list[np.ndarray] = field(default_factory=list)

    def push(self, log_probs: np.ndarray) -> str:
        self._chunks.append(log_probs)
        tokens = greedy_tokens(np.concatenate(self._chunks), self.model.tokens)
        self.text = text_of(tokens, self.model.units)
        is_spelling = self.model.units == "characters" and tokens[-1:] != [SIL]
        self.stable = self.text.rpartition(" ")[0] if is_spelling else self.text
        return self.stable
