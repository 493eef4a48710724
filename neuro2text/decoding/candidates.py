"""The sentences that one utterance could be, with each kind of evidence kept apart."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from neuro2text.decoding.settings import Weights

FEATURES = tuple(Weights.model_fields)


@dataclass(frozen=True)
class Candidate:
    text: str
    score: float  # the weighted sum that ranks it
    acoustic: float  # natural logarithms; the frame penalties and token bonus are included
    ngram: float
    rescorer: float | None = None


@dataclass(frozen=True, eq=False)
class Candidates:
    texts: list[str]
    evidence: dict[str, np.ndarray]  # by the name of its weight; each (candidates,)
    items: Sequence[np.ndarray] = field(default_factory=list)  # the search's pronunciations of each

    def matrix(self) -> np.ndarray:
        """(candidates, FEATURES), with zeros for evidence that is absent."""
        return np.stack([self.evidence.get(name, np.zeros(len(self.texts))) for name in FEATURES], axis=1)

    def scores(self, weights: Weights) -> np.ndarray:
        return np.sum([getattr(weights, name) * values for name, values in self.evidence.items()], axis=0)

    def take(self, indices: np.ndarray) -> "Candidates":
        places = indices.tolist()
        return Candidates(
            [self.texts[place] for place in places],
            {name: values[indices] for name, values in self.evidence.items()},
            [self.items[place] for place in places] if self.items else [],
        )

    def ranked(self, weights: Weights, count: int | None = None) -> "Candidates":
        return self.take(np.argsort(-self.scores(weights), kind="stable")[:count])

    def listed(self, weights: Weights) -> list[Candidate]:
        columns = [self.evidence.get(name, np.zeros(len(self.texts))).tolist() for name in ("acoustic", "ngram")]
        if "rescorer" in self.evidence:
            columns.append(self.evidence["rescorer"].tolist())
        return [Candidate(*row) for row in zip(self.texts, self.scores(weights).tolist(), *columns, strict=True)]
