"""Candidate sentences from several decoders, or one ranked list, with the evidence that decides between them."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from neuro2text.decoding.candidates import Candidates
from neuro2text.decoding.confusions import Confusions
from neuro2text.decoding.settings import Settings, Weights
from neuro2text.decoding.utterances import Utterance, Utterances
from neuro2text.decoding.vocabulary import LN_10
from neuro2text.errors import InputError
from neuro2text.lm.store import LanguageModel
from neuro2text.text.normalise import normalise
from neuro2text.text.pronounce import Pronouncer, english

RECOMBINATIONS = 40  # new sentences, made of the decoders' words
MOST_WORDS = 1_000
VOTING = Weights(votes=8, agreement=1.5, phonemes=0.3, ngram=0.2, words=-2.5, tokens=0.6)
VOTING_ON_TEXT = Weights(votes=3, agreement=5, ngram=0.1, rank=0.3)
RANKED = Weights(rank=3.0)


def is_ranked(utterances: Utterances) -> bool:
    """One decoder's n-best lists hardly ever repeat a text; several decoders often agree."""
    pooled = [len(set(item.texts)) < len(item.texts) or len(item.recognised) > 1 for item in utterances]
    return sum(pooled) < 0.2 * len(pooled)


def default_weights(utterances: Utterances, settings: Settings) -> Weights:
    if all(item.scores for item in utterances):
        return Weights(acoustic=1, ngram=settings.lm_weight, words=settings.word_bonus)
    if is_ranked(utterances):
        return RANKED
    return VOTING if all(item.recognised for item in utterances) else VOTING_ON_TEXT


class Merger:
    def __init__(self, lm: LanguageModel | None, confusions: Confusions) -> None:
        self.lm, self.confusions = lm, confusions

    @cached_property
    def _pronouncer(self) -> Pronouncer:
        return self.lm.pronouncer if self.lm else english()

    def candidates(self, utterance: Utterance, recombine: bool) -> Candidates:
        rule = self.lm.rule if self.lm else "english"
        given = [tuple(normalise(text, rule).split()) for text in utterance.texts]
        if max(map(len, given)) > MOST_WORDS:
            raise InputError(f"a candidate has {max(map(len, given)):,} words; the limit is {MOST_WORDS:,}")
        votes = Counter(given)
        sentences = list(votes)
        shares = np.array(list(votes.values())) / len(given)
        if recombine and len(sentences) > 1 and not utterance.scores:
            centre = sentences[int((cdist(sentences, sentences, scorer=Levenshtein.distance) @ shares).argmin())]
            sentences = list(dict.fromkeys([*sentences, *_recombine(centre, votes)]))
        texts, added = [" ".join(sentence) for sentence in sentences], len(sentences) - len(votes)
        evidence = {
            "words": np.array([len(sentence) for sentence in sentences], float),
            "votes": np.pad(shares, (0, added)),
            "agreement": -(cdist(sentences, list(votes), scorer=Levenshtein.distance) @ shares),
        }
        if len(given) != len(utterance.recognised):  # one text from each recogniser comes in no order of merit
            evidence["rank"] = -np.log1p(np.arange(len(sentences)))
        if utterance.scores:
            evidence["acoustic"] = np.array([utterance.scores[given.index(sentence)] for sentence in sentences], float)
        if self.lm:
            evidence["ngram"] = LN_10 * self.lm.scores(texts)
        if (utterance.recognised or utterance.scores) and len(sentences) > 1:
            spoken = [self._pronouncer.word_phonemes(sentence) for sentence in sentences]
            evidence["tokens"] = np.array([len(phonemes) for phonemes in spoken], float)
            if utterance.recognised:
                evidence["phonemes"] = self.confusions.log_likelihoods(spoken, utterance.recognised)
        return Candidates(texts, evidence)


def _recombine(centre: Sequence[str], votes: Counter[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Word-level voting: the likeliest ways to take each stretch of the sentence from any decoder."""
    slots: list[Counter[tuple[str, ...]]] = [Counter() for _ in range(len(centre) + 1)]
    for sentence, count in votes.items():
        filled: list[list[str]] = [[] for _ in slots]  # a slot holds what stands for its word, and what comes before it
        for change, first, end, start, stop in Levenshtein.opcodes(centre, sentence).as_list():
            if change == "insert":
                filled[first] += sentence[start:stop]
            for slot, word in zip(filled[first:end], sentence[start:stop], strict=False):
                slot.append(word)
        for choices, words in zip(slots, filled, strict=True):
            choices[tuple(words)] += count
    paths: list[tuple[float, tuple[str, ...]]] = [(0.0, ())]
    for choices in slots:
        longer = ((score + math.log(count), path + words) for score, path in paths for words, count in choices.items())
        paths = heapq.nlargest(RECOMBINATIONS, longer)
    return [path for _, path in paths]
