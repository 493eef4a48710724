"""What decoding one utterance gives."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neuro2text.decoding.alignment import align
from neuro2text.decoding.candidates import Candidate, Candidates
from neuro2text.decoding.confidence import confidences, word_evidence
from neuro2text.decoding.settings import Calibration, Settings, Weights
from neuro2text.decoding.vocabulary import END_ITEM, Vocabulary


@dataclass(frozen=True)
class Word:
    text: str
    confidence: float  # the probability that it is right
    start: int | None  # its first frame, and one past its last; None for merged candidates
    end: int | None


@dataclass(frozen=True, eq=False)
class Frames:
    """The search's input, which word times are read from."""

    log_probs: np.ndarray
    vocabulary: Vocabulary
    settings: Settings

    def align(self, items: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        settings, spellings = self.settings, self.vocabulary.spellings
        penalties = np.zeros(spellings.end + 1)
        penalties[spellings.blank], penalties[spellings.boundary] = settings.blank_penalty, settings.boundary_penalty
        return align(self.log_probs, spellings, items[items != END_ITEM], penalties, settings.token_bonus)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Everything but `text` is worked out when it is first read."""

    text: str
    first_pass_text: str  # before rescoring
    find_candidates: Callable[[], Candidates]  # ranked
    weights: Weights
    calibration: Calibration
    frames: Frames | None

    def __repr__(self) -> str:
        return f"Result(text={self.text!r})"

    @cached_property
    def ranked(self) -> Candidates:
        return self.find_candidates()

    @cached_property
    def candidates(self) -> list[Candidate]:
        """The n-best list, the best first."""
        return self.ranked.listed(self.weights)

    @cached_property
    def _placed(self) -> tuple[np.ndarray | None, np.ndarray]:
        """Each word's span and fit."""
        if self.frames is None:
            return None, np.zeros(len(self.text.split()))
        items = self.ranked.items[0]
        _, spans, fits = self.frames.align(items)
        counts = [len(text.split()) for text in self.frames.vocabulary.texts[items[:-1]]]  # a phrase's words share one
        return np.repeat(spans, counts, axis=0), np.repeat(fits, counts)

    @cached_property
    def evidence(self) -> np.ndarray:
        return word_evidence(self.ranked.texts, self.ranked.scores(self.weights), self._placed[1])

    @cached_property
    def words(self) -> list[Word]:
        words, spans = self.text.split(), self._placed[0]
        times = [(None, None)] * len(words) if spans is None else spans.tolist()
        sure = confidences(self.evidence, self.calibration).tolist()
        return [Word(text, confidence, *span) for text, confidence, span in zip(words, sure, times, strict=True)]

    @property
    def confidence(self) -> float:
        """The expected share of its words that are right."""
        return sum(word.confidence for word in self.words) / max(len(self.words), 1)
