"""A recogniser's substitutions, insertions and deletions, which turn its phoneme strings into input for the search."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np
from numba import njit

from neuro2text.decoding.utterances import Utterances
from neuro2text.errors import InputError, naming
from neuro2text.text.pronounce import Pronouncer, english
from neuro2text.text.tokens import BLANK, TOKENS, arpabet

Counts = dict[str, dict[str, float]]  # by true, then recognised phone
NONE = ""  # the true phone of an insertion, and the recognised one of a deletion
GAP_FRAMES = 2  # phones in a row that can be missing
MOST_PHONEMES = 5_000
PRIOR_TRIALS, PRIOR_ERRORS = 10.0, 12.0  # pseudo-counts behind each phone's error rate, and behind where errors go
ALIGNMENT_ROUNDS = 3
# Phones made in the same way or place are confused most. This only matters where counts are few.
SIMILAR = (
    *("AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW", "AE EH EY IH IY AY AH", "AA AO OW UH UW AW AH OY", "IY Y IH EY"),
    *("B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH", "B P M", "B P M F V W", "D T N", "D T N S Z L TH DH"),
    *(
        "K G NG",
        "K G NG HH Y",
        "CH JH SH ZH",
        "CH JH SH ZH S Z",
        "S Z",
        "F V",
        "TH DH",
        "M N NG",
        "R ER",
        "R W L UW OW",
    ),
)


class Confusions:
    """Index 0, the blank's, stands for no phone."""

    def __init__(self, counts: Mapping[str, Mapping[str, float]], tokens: Sequence[str] = TOKENS) -> None:
        self.counts = {true: dict(row) for true, row in counts.items()}
        self.tokens = (BLANK, *(token for token in tokens if token != BLANK))
        self._numbers = {name: index for index, name in enumerate(self.tokens)} | {NONE: 0}
        seen = np.zeros((len(self.tokens),) * 2)
        for true, row in counts.items():
            seen[self.numbers([true])[0], self.numbers(row)] = list(row.values())
        self.probs = _smooth(seen, self._similarity())  # (true, recognised); row 0 is what a gap between phones gives
        self.log_probs = np.log(self.probs).astype(np.float32)

    @staticmethod
    def learn(pairs: Iterable[tuple[Sequence[str], Sequence[str]]], tokens: Sequence[str] = TOKENS) -> "Confusions":
        """From (true, recognised) strings, aligned afresh under each round's estimate."""
        model = Confusions({}, tokens)
        numbered = [(model.numbers(true), model.numbers(recognised)) for true, recognised in pairs]
        names = (NONE, *model.tokens[1:])
        for _ in range(ALIGNMENT_ROUNDS if numbered else 0):
            steps = np.concatenate([_align(*pair, model.log_probs) for pair in numbered])
            counts: Counts = defaultdict(dict)
            for (true, recognised), count in sorted(Counter(map(tuple, steps.tolist())).items()):
                counts[names[true]][names[recognised]] = count
            model = Confusions(counts, tokens)
        return model

    def numbers(self, phonemes: Iterable[str]) -> np.ndarray:
        try:
            return np.array(
                [self._numbers[name if name in self._numbers else arpabet(name) or name] for name in phonemes], np.int64
            )
        except KeyError as error:
            raise InputError(f"{error.args[0]!r} is not one of the lexicon's phones") from None

    def frames(self, recognised: Sequence[str]) -> np.ndarray:
        """Scores in the shape of CTC output: a frame for each recognised phone, and gap frames for missing ones."""
        _check_length(recognised)
        frames = np.tile(self.log_probs[:, 0], ((GAP_FRAMES + 1) * len(recognised) + GAP_FRAMES, 1))
        frames[:, 0] = 0
        frames[GAP_FRAMES :: GAP_FRAMES + 1] = self.log_probs[:, self.numbers(recognised)].T
        return frames

    def log_likelihoods(self, trues: Sequence[Sequence[str]], recognised: Sequence[Sequence[str]]) -> np.ndarray:
        """For each true string, the mean over the recognised ones, along their best alignments."""
        (first, first_bounds), (second, second_bounds) = (
            (self.numbers(name for string in strings for name in string), np.cumsum([0, *map(len, strings)]))
            for strings in (trues, recognised)
        )
        return _mean_scores(first, first_bounds, second, second_bounds, self.log_probs)

    def corrupt(self, phonemes: Sequence[str], generator: np.random.Generator) -> tuple[str, ...]:
        """What the recogniser might make of `phonemes`."""
        slots = np.zeros(2 * len(phonemes) + 1, int)
        slots[1::2] = self.numbers(phonemes)
        drawn = (self.probs.cumsum(axis=1)[slots, :-1] < generator.random((len(slots), 1))).sum(axis=1)
        return tuple(self.tokens[token] for token in drawn.tolist() if token)

    def _similarity(self) -> np.ndarray:
        shared = np.zeros((len(self.tokens),) * 2)
        for group in SIMILAR:
            for first, second in combinations(
                [self._numbers[name] for name in group.split() if name in self._numbers], 2
            ):
                shared[[first, second], [second, first]] += 1
        return 3.0**shared


def learn_confusions(
    utterances: Utterances, pronouncer: Pronouncer | None = None, tokens: Sequence[str] = TOKENS
) -> Confusions:
    """From each recogniser's phonemes, or the greedy ones of posteriors, against the references."""
    labelled, pairs = utterances.labelled(), []
    for item, greedy in zip(labelled, labelled.phonemes(), strict=True):
        true = item.reference_phonemes or (pronouncer or english()).phonemes(item.sentence or "")
        heard: Sequence[Sequence[str] | None] = item.recognised or [greedy]
        pairs += [(true, string) for string in heard if string is not None]
    with naming(utterances.source):
        _check_length(max((string for pair in pairs for string in pair), key=len, default=()))
        return Confusions.learn(pairs, tokens)


def _check_length(phonemes: Sequence[str]) -> None:
    if len(phonemes) > MOST_PHONEMES:
        raise InputError(f"it has {len(phonemes):,} phonemes in a trial; the limit is {MOST_PHONEMES:,}")


def _smooth(seen: np.ndarray, similarity: np.ndarray) -> np.ndarray:
    correct, wrong = seen.diagonal(), seen - np.diag(seen.diagonal())
    wrong_totals = wrong.sum(axis=1)
    overall = np.full(len(seen), (wrong[1:].sum() + 1.5) / (seen[1:].sum() + 10))
    overall[0] = 0.02
    error_rate = (wrong_totals + PRIOR_TRIALS * overall) / (wrong_totals + correct + PRIOR_TRIALS)

    # Errors go to similar phones, to those that the recogniser often writes, and to those confused the other way.
    prior = similarity * np.sqrt(wrong.sum(axis=0) + 2)
    np.fill_diagonal(prior, 0)
    prior[:, 0] = 0
    deleted = (wrong[:, 0].sum() + 1) / (wrong[1:].sum() + 4)
    prior[1:] *= (1 - deleted) / prior[1:].sum(axis=1, keepdims=True)
    prior[1:, 0], prior[0] = deleted, prior[0] / prior[0].sum()
    errors = wrong + PRIOR_ERRORS * prior
    errors[1:, 1:] += 0.2 * wrong[1:, 1:].T
    return np.diag(1 - error_rate) + errors * (error_rate / errors.sum(axis=1))[:, None]


@njit(cache=True)
def _score_table(true: np.ndarray, recognised: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
    table = np.zeros((len(true) + 1, len(recognised) + 1), np.float32)
    for j in range(len(recognised)):
        table[0, j + 1] = table[0, j] + log_probs[0, recognised[j]]
    for i in range(len(true)):
        table[i + 1, 0] = table[i, 0] + log_probs[true[i], 0]
        for j in range(len(recognised)):
            table[i + 1, j + 1] = max(
                table[i, j] + log_probs[true[i], recognised[j]],
                table[i, j + 1] + log_probs[true[i], 0],
                table[i + 1, j] + log_probs[0, recognised[j]],
            )
    return table


@njit(cache=True)
def _align(true: np.ndarray, recognised: np.ndarray, log_probs: np.ndarray) -> np.ndarray:
    """(steps, 2) pairs of true and recognised phone, with a (0, 0) for each gap."""
    table, i, j = _score_table(true, recognised, log_probs), len(true), len(recognised)
    steps, count = np.zeros((2 * i + j + 1, 2), np.int64), i + 1
    while i or j:
        both = i and j and table[i, j] == table[i - 1, j - 1] + log_probs[true[i - 1], recognised[j - 1]]
        is_deleted = not both and i and table[i, j] == table[i - 1, j] + log_probs[true[i - 1], 0]
        if both or is_deleted:
            i -= 1
            steps[count, 0] = true[i]
        if not is_deleted:
            j -= 1
            steps[count, 1] = recognised[j]
        count += 1
    return steps[:count]


@njit(cache=True, nogil=True)
def _mean_scores(
    trues: np.ndarray, true_bounds: np.ndarray, recognised: np.ndarray, bounds: np.ndarray, log_probs: np.ndarray
) -> np.ndarray:
    scores = np.zeros(len(true_bounds) - 1)
    for i in range(len(scores)):
        for j in range(len(bounds) - 1):
            true, one = trues[true_bounds[i] : true_bounds[i + 1]], recognised[bounds[j] : bounds[j + 1]]
            scores[i] += _score_table(true, one, log_probs)[-1, -1] / (len(bounds) - 1)
    return scores
