"""Offline pronunciation of unknown words: an n-gram over (letter, phones) pairs, learned from a lexicon."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numba import njit

from neuro2text.io.progress import progress
from neuro2text.ngram.estimate import estimate
from neuro2text.ngram.model import END, SPECIAL_WORDS, START, Ngram, advance, start_context
from neuro2text.text.lexicon import Lexicon, Pronunciation

ORDER, BEAM, ALIGNMENT_ROUNDS = 6, 8, 4
LONGEST_WORD = 40
PAIR_TABLE = 1_048_573  # pairs are counted by hash, which bounds memory for large alphabets


class Guesser:
    def __init__(self, lexicon: Lexicon) -> None:
        sounds = [variants[0] for variants in lexicon.values()]
        self.phones = ["", *sorted(set(chain.from_iterable(sounds)))]
        numbers = {phone: index for index, phone in enumerate(self.phones)}
        phones = np.fromiter(map(numbers.__getitem__, chain.from_iterable(sounds)), np.int64)
        letters, letter_starts = _code_points(list(lexicon))
        phone_starts = np.cumsum([0, *map(len, sounds)])
        self.base = len(self.phones)

        # Start from the phone that stands as far into the word as the letter does, then realign and recount.
        word = np.repeat(np.arange(len(sounds)), np.diff(letter_starts))
        fraction = (np.arange(len(letters)) - letter_starts[word] + 0.5) / np.diff(letter_starts)[word]
        nearest = phones[phone_starts[word] + (fraction * np.diff(phone_starts)[word]).astype(int)]
        pairs = np.concatenate([letters * self.base**2 + nearest, letters[::6] * self.base**2])
        for _ in range(ALIGNMENT_ROUNDS):
            scores = np.log(np.bincount(pairs[pairs >= 0] % PAIR_TABLE, minlength=PAIR_TABLE) + 0.01)
            pairs = _align(letters, letter_starts, phones, phone_starts, self.base, scores)

        self.pairs, symbols = np.unique(np.append(pairs, -1), return_inverse=True)
        self.pairs = np.append(np.full(len(SPECIAL_WORDS) - 1, -1), self.pairs)  # indexed by the n-gram's word ids
        text = np.insert(
            symbols[:-1] + len(SPECIAL_WORDS) - 1, np.repeat(letter_starts, 2)[1:-1], [START, END] * len(sounds)
        )
        aligned = np.repeat(pairs[letter_starts[:-1]] >= 0, np.diff(letter_starts) + 2)
        text = np.append([START, END], text[aligned]).astype(np.int32)
        self.ngram = estimate(text, len(self.pairs), ORDER)

    def guess(self, words: Sequence[str]) -> list[Pronunciation]:
        """One pronunciation a word; an empty one if it is very long or has a letter that the lexicon never uses."""
        guesses = []
        for word in progress(words, "pronouncing new words"):
            pairs = _best_pairs(self.ngram, self.pairs, _code_points([word[: LONGEST_WORD + 1]])[0], self.base**2)
            phones = [phone for pair in pairs.tolist() for phone in divmod(pair % self.base**2, self.base) if phone]
            guesses.append(tuple(self.phones[phone] for phone in phones) if len(word) <= LONGEST_WORD else ())
        return guesses


def _code_points(words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    letters = np.frombuffer("".join(words).encode("utf-32-le"), np.uint32).astype(np.int64)
    return letters, np.cumsum([0, *map(len, words)])


@njit(cache=True)
def _align(
    letters: np.ndarray,
    letter_starts: np.ndarray,
    phones: np.ndarray,
    phone_starts: np.ndarray,
    base: int,
    scores: np.ndarray,
) -> np.ndarray:
    """Gives each letter 0, 1 or 2 phones, as letter * base**2 + first * base + last; -1 where that is impossible."""
    pairs = np.full(len(letters), -1)
    for word in range(len(letter_starts) - 1):
        spelling = letters[letter_starts[word] : letter_starts[word + 1]]
        sound = phones[phone_starts[word] : phone_starts[word + 1]]
        if len(sound) > 2 * len(spelling):
            continue
        best = np.full((len(spelling) + 1, len(sound) + 1), -np.inf)
        chosen = np.zeros(best.shape, np.int64)
        best[0, 0] = 0
        for i in range(len(spelling)):
            for j in range(min(2 * i, len(sound)) + 1):
                chunk = 0
                for taken in range(min(2, len(sound) - j) + 1):
                    if taken:
                        chunk = chunk * base + sound[j + taken - 1]
                    pair = spelling[i] * base * base + chunk
                    score = best[i, j] + scores[pair % PAIR_TABLE]
                    if score > best[i + 1, j + taken]:
                        best[i + 1, j + taken], chosen[i + 1, j + taken] = score, pair
        j = len(sound)
        for i in range(len(spelling), 0, -1):
            pairs[letter_starts[word] + i - 1] = chosen[i, j]
            chunk = chosen[i, j] % (base * base)
            j -= (chunk > 0) + (chunk >= base)
    return pairs


@njit(cache=True)
def _best_pairs(ngram: Ngram, pairs: np.ndarray, letters: np.ndarray, chunks: int) -> np.ndarray:
    """Beam search over the pairs that spell `letters`."""
    scores = np.full((len(letters) + 1, BEAM), -np.inf)
    contexts, parents, symbols = np.zeros((3, len(letters) + 1, BEAM), np.int64)
    scores[0, 0], contexts[0, 0] = 0, start_context(ngram)
    for step in range(1, len(letters) + 1):
        first = np.searchsorted(pairs, letters[step - 1] * chunks)
        end = np.searchsorted(pairs, (letters[step - 1] + 1) * chunks)
        if first == end:
            return pairs[:0].copy()
        worst = 0
        for parent in range(BEAM):
            for symbol in range(first, end):
                if scores[step - 1, parent] <= scores[step, worst]:
                    break
                score, context = advance(ngram, contexts[step - 1, parent], symbol)
                score += scores[step - 1, parent]
                if step == len(letters):
                    score += advance(ngram, context, END)[0]
                if score > scores[step, worst]:
                    scores[step, worst], contexts[step, worst] = score, context
                    parents[step, worst], symbols[step, worst] = parent, symbol
                    worst = scores[step].argmin()
    best, place = np.empty(len(letters), np.int64), scores[-1].argmax()
    for step in range(len(letters), 0, -1):
        best[step - 1], place = pairs[symbols[step, place]], parents[step, place]
    return best
