"""What the decoder is given, whichever file it came from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from neuro2text.decoding.settings import InputKind
from neuro2text.errors import InputError
from neuro2text.text.greedy import greedy_tokens
from neuro2text.text.normalise import normalise
from neuro2text.text.tokens import TOKENS, canonical_tokens

Phonemes = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Utterance:
    id: str
    log_probs: np.ndarray | None = None  # (frames, tokens)
    recognised: Sequence[Phonemes] = ()  # one string from each recogniser
    texts: Sequence[str] = ()  # candidates
    scores: Sequence[float] = ()  # one for each candidate, if they came with any
    sentence: str | None = None  # references, which only tuning and scoring read
    reference_phonemes: Phonemes | None = None
    labels: dict[str, str | bool] = field(default_factory=dict)  # session, split and so on, copied to the output


@dataclass(frozen=True, eq=False)
class Utterances:
    source: str
    kind: InputKind
    items: Sequence[Utterance]
    tokens: tuple[str, ...] = TOKENS
    frame_seconds: float | None = None

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Utterance]:
        return iter(self.items)

    def take(self, indices: Iterable[int]) -> "Utterances":
        return replace(self, items=[self.items[index] for index in indices])

    def labelled(self) -> "Utterances":
        if not (indices := [index for index, item in enumerate(self) if (item.sentence or "").strip()]):
            raise InputError(f"{self.source}: it has no reference sentences")
        return self.take(indices)

    def phonemes(self) -> list[Phonemes | None]:
        """Each utterance's greedy or recognised phonemes; the first recogniser's where there are several."""
        names = canonical_tokens(self.tokens)
        return [
            next(iter(item.recognised), None) if item.log_probs is None else tuple(greedy_tokens(item.log_probs, names))
            for item in self
        ]


def folds(sentences: Sequence[str | None], count: int) -> np.ndarray:
    """A fold for each sentence, seeded, with equal sentences in the same fold."""
    _, groups = np.unique([normalise(sentence or "") for sentence in sentences], return_inverse=True)
    return np.random.default_rng(0).permutation(groups.max() + 1)[groups] % count
