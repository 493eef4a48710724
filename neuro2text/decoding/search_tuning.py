"""Tuning the search's weights and beam on word errors."""

import math
from collections.abc import Sequence

import numpy as np

from neuro2text.decoding.decoder import Decoder
from neuro2text.io.progress import progress
from neuro2text.scoring.error_rates import count_errors

# (beam for each unit of LM weight, most active hypotheses), from the fastest to the widest
EFFORTS = (
    (6, 15),
    (7, 25),
    (8, 40),
    (9, 60),
    (10, 80),
    (11, 120),
    (12, 160),
    (13, 250),
    (15, 400),
    (17, 700),
    (20, 1500),
)
TUNING_EFFORT = (12, 120)
TOLERANCE = 0.3  # points of WER that speed may cost
ROUNDS, MOST_MOVES = 2, 4
OFFSETS = np.array([-2, -1, 0, 1, 2])
# Each direction is one step of (log LM weight, word bonus, blank penalty); the last two are per unit of LM weight.
# A higher blank penalty inserts words, so the bonus falls along with it.
DIRECTIONS = np.array([[0, -0.3, 0.6], [0.15, 0, 0], [0, 0.6, 0]])
LOWEST, HIGHEST = np.array([math.log(0.1), -5, -5]), np.array([math.log(8), 6, 6])


class SearchTuner:
    def __init__(
        self,
        trials: Sequence[np.ndarray],
        tokens: Sequence[str],
        references: Sequence[Sequence[str]],
        names: Sequence[str],
    ) -> None:
        self.trials, self.tokens, self.references, self.names = trials, tokens, references, names

    def tune(self, decoder: Decoder) -> Decoder:
        with progress(None, "tuning the search", unit=" passes") as self._bar:
            decoder = self._weights(decoder)
            decoder = self._best_of(decoder, "variant_penalty", [1.0, 8.0])
            if decoder.searcher(self.tokens).vocabulary.has_unlisted:
                decoder = self._best_of(decoder, "unlisted_penalty", [4.0])
            return self._effort(decoder)

    def error_rate(self, decoder: Decoder) -> float:
        results = decoder.decode_batch(self.trials, self.tokens, names=self.names)
        self._bar.update()
        return count_errors(self.references, [result.text.split() for result in results]).rate

    def _weights(self, decoder: Decoder) -> Decoder:
        """Line searches that go to the bottom of a fitted parabola, which a lucky dip moves little."""
        settings, weight = decoder.settings, max(decoder.settings.lm_weight, 0.1)
        point = np.array([math.log(weight), settings.word_bonus / weight, settings.blank_penalty / weight])
        rates: dict[tuple[float, ...], float] = {}

        def rate_at(point: np.ndarray) -> float:
            key = tuple(point.clip(LOWEST, HIGHEST).round(3))
            if key not in rates:
                rates[key] = self.error_rate(_at(decoder, np.array(key)))
            return rates[key]

        for direction in np.tile(DIRECTIONS, (ROUNDS, 1)):
            for _ in range(MOST_MOVES):
                move = _bottom(np.array([rate_at(point + offset * direction) for offset in OFFSETS]))
                point = (point + move * direction).clip(LOWEST, HIGHEST)
                if abs(move) < OFFSETS[-1]:
                    break
        return _at(decoder, point)

    def _best_of(self, decoder: Decoder, name: str, values: Sequence[float]) -> Decoder:
        """Another value must gain clearly."""
        others = [decoder.with_settings(**{name: value}) for value in values]
        rates = [self.error_rate(decoder) - TOLERANCE / 2, *map(self.error_rate, others)]
        return [decoder, *others][int(np.argmin(rates))]

    def _effort(self, decoder: Decoder) -> Decoder:
        """The fastest effort within the tolerance of the widest; with few trials, their errors cannot show that."""
        enough = sum(map(len, self.references)) * TOLERANCE / 100 >= 3
        efforts = [with_effort(decoder, *effort) for effort in EFFORTS if enough or effort >= TUNING_EFFORT]
        widest = self.error_rate(efforts[-1])
        return next(effort for effort in efforts if self.error_rate(effort) <= widest + TOLERANCE)


def with_effort(decoder: Decoder, beam: float, most_active: int) -> Decoder:
    return decoder.with_settings(beam=round(beam * max(decoder.settings.lm_weight, 0.7), 2), most_active=most_active)


def _at(decoder: Decoder, point: np.ndarray) -> Decoder:
    weight = math.exp(point[0])
    values = np.round([weight, weight * point[1], weight * point[2]], 3).tolist()
    return with_effort(
        decoder.with_settings(lm_weight=values[0], word_bonus=values[1], blank_penalty=values[2]), *TUNING_EFFORT
    )


def _bottom(rates: np.ndarray) -> float:
    if rates[len(rates) // 2] == rates.min() == np.median(rates):  # flat
        return 0.0
    curvature, slope, _ = np.polyfit(OFFSETS, np.log1p(rates), 2)
    if curvature <= 0:
        return float(OFFSETS[rates.argmin()])
    return float(np.clip(-slope / (2 * curvature), OFFSETS[0], OFFSETS[-1]))
