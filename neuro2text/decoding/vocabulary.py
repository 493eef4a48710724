"""What the search may spell: the lexicon and the user's hotwords, in one model's token numbers."""

import logging
import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from neuro2text.decoding.hotwords import pronounce_hotwords
from neuro2text.decoding.primitives import Record
from neuro2text.decoding.settings import Settings
from neuro2text.decoding.tree import grow_tree
from neuro2text.errors import InputError
from neuro2text.lm.pronunciations import Pronunciations
from neuro2text.lm.store import LanguageModel
from neuro2text.ngram.model import END, SPECIAL_WORDS, UNKNOWN, UNLISTED
from neuro2text.text.tokens import BLANK, SIL, canonical_tokens

LN_10 = math.log(10)
END_ITEM = 0


class Spellings(NamedTuple):
    """An item is one pronunciation of a word or phrase. Item 0 ends the sentence, with a token of its own."""

    tokens: np.ndarray  # int16, item after item, each with its closing SIL
    first_token: np.ndarray  # (items + 1,) int32
    lm_word: np.ndarray  # (items,) int32, rising; then UNLISTED
    log_prob: np.ndarray  # (items,) float32, base 10, added to the n-gram's score
    text_id: np.ndarray  # (items,) int32, shared by a word's pronunciations
    first_item: np.ndarray  # (n-gram words + 1,) int32
    tree: Record
    rank: np.ndarray  # (items,) int32, the order of the tree's leaves
    log_prob_by_rank: np.ndarray
    blank: int
    boundary: int  # SIL, or -1 in a token set that has none
    end: int  # one past the model's tokens


class Vocabulary:
    def __init__(self, lm: LanguageModel, tokens: Sequence[str], settings: Settings) -> None:
        self.lm, self.tokens = lm, canonical_tokens(tokens)
        if BLANK not in self.tokens:
            raise InputError(f"the tokens have no blank; name it {BLANK}")
        boundary = self.tokens.index(SIL) if SIL in self.tokens else -1
        lexicon, hotwords = lm.pronunciations, pronounce_hotwords(settings.hotwords, lm, with_boundary=boundary >= 0)
        self._check_phones(lexicon, hotwords)
        unigrams = lm.ngram.log_prob[len(SPECIAL_WORDS) + 1 : len(lm.words) + 1]
        rarest = float(unigrams.min(initial=0, where=unigrams > -20))
        unlisted_log_prob = rarest - (settings.unlisted_penalty or 0) / LN_10

        listed = lexicon.lm_word != UNKNOWN
        self.has_unlisted = not listed.all()
        wanted = listed | (settings.unlisted_penalty is not None)
        (spelled, lengths, rows), (hot_spelled, hot_lengths, hot_rows) = (
            self._spell(lexicon, wanted, boundary),
            self._spell(hotwords, np.ones(len(hotwords.texts), bool), boundary),
        )
        self.texts = np.concatenate([[""], np.array(lexicon.texts, object)[rows], np.array(hotwords.texts, object)])
        is_variant = np.concatenate([[False], lexicon.is_variant[rows], hotwords.is_variant])
        lm_word = np.concatenate([[END], np.where(listed, lexicon.lm_word, UNLISTED)[rows], [UNLISTED] * len(hot_rows)])
        log_prob = np.concatenate(
            [[0], ~listed[rows] * unlisted_log_prob, [settings.hotword_log_prob / LN_10] * len(hot_rows)]
        )
        log_prob = (log_prob - is_variant * settings.variant_penalty / LN_10).astype(np.float32)
        spelled = np.concatenate([[len(self.tokens)], spelled, hot_spelled]).astype(np.int16)
        first_token = np.cumsum(np.concatenate([[0, 1], lengths, hot_lengths]), dtype=np.int32)
        lm_word = lm_word.astype(np.int32)
        tree, rank = grow_tree(spelled, first_token, lm.ngram.log_prob[lm_word + 1] + log_prob, len(self.tokens))
        log_prob_by_rank = np.empty_like(log_prob)
        log_prob_by_rank[rank] = log_prob
        self.spellings = Spellings(
            tokens=spelled,
            first_token=first_token,
            lm_word=lm_word,
            log_prob=log_prob,
            tree=tree,
            rank=rank,
            log_prob_by_rank=log_prob_by_rank,
            text_id=np.cumsum(~is_variant, dtype=np.int32),
            first_item=np.searchsorted(lm_word[lm_word != UNLISTED], np.arange(len(lm.words) + 1)).astype(np.int32),
            blank=self.tokens.index(BLANK),
            boundary=boundary,
            end=len(self.tokens),
        )

    def _check_phones(self, lexicon: Pronunciations, hotwords: Pronunciations) -> None:
        if missing := [name for name in hotwords.phone_names if name not in self.tokens]:
            raise InputError(f"a hotword is pronounced with {missing[0]!r}, which is not among the tokens")
        missing = [name for name in lexicon.phone_names if name not in self.tokens]
        if 2 * len(missing) > len(lexicon.phone_names):
            raise InputError(f"the tokens do not fit the lexicon: they lack its phones {' '.join(missing[:8])}")
        if missing:
            logging.getLogger(__name__).warning(
                "the tokens lack %s, so words with these are left out", " ".join(missing)
            )

    def _spell(self, lexicon: Pronunciations, wanted: np.ndarray, boundary: int) -> tuple[np.ndarray, ...]:
        """Token numbers and lengths of the wanted rows that the tokens can spell, and which rows those are."""
        numbers = [self.tokens.index(name) if name in self.tokens else -1 for name in lexicon.phone_names]
        spelled, lengths = np.array(numbers, np.int16)[lexicon.phones], np.diff(lexicon.first_phone)
        wanted = wanted.copy()
        wanted[np.searchsorted(lexicon.first_phone, np.flatnonzero(spelled < 0), side="right") - 1] = False
        if boundary >= 0:
            spelled, lengths = np.insert(spelled, lexicon.first_phone[1:], boundary), lengths + 1
        return spelled[np.repeat(wanted, lengths)], lengths[wanted], np.flatnonzero(wanted)

    def text(self, items: np.ndarray) -> str:
        return " ".join(self.texts[items[items != END_ITEM]])

    def item_scores(self, items: np.ndarray) -> np.ndarray:
        """The natural-log LM score of each item, in sentences that each close with END_ITEM."""
        return LN_10 * (self.lm.word_scores(self.spellings.lm_word[items]) + self.spellings.log_prob[items])

    @cached_property
    def usual_items(self) -> dict[str, int]:
        """Each word's first pronunciation."""
        return {text: item for item, text in reversed(list(enumerate(self.texts)))}
