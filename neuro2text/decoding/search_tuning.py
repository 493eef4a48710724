"""Tuning the search's weights and beam on word errors."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from neuro2text.decoding.decoder import Decoder
from neuro2text.io.progress import progress
from neuro2text.text.error_rates import count_errors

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
TUNING_EFFORT = (11, 120)
TOLERANCE = 0.3  # points of WER that speed may cost
WEIGHTS = ("lm_weight", "word_bonus", "token_bonus", "blank_penalty", "boundary_penalty")
# A point is the LM weight's logarithm, and the others for each unit of LM weight. Weights that do much the same
# thing move against each other, so that the search can follow the valley between them.
DIRECTIONS = np.array(
    [
        [0, -0.2, 0, 0.6, 0],
        [0.15, 0, 0, 0, 0],
        [0, -0.5, 0.6, 0, 0],
        [0, 0.6, 0, 0, 0.6],
        [0, 0.6, 0, 0, 0],
        [0, 0, -0.6, 0.8, 0.5],
    ]
)
LOWEST, HIGHEST = np.array([math.log(0.1), -6, -6, -6, -6]), np.array([math.log(8), 6, 6, 6, 6])
ROUNDS, MOST_MOVES = 2, 4
ROUGH_TRIALS = 500  # at least so many, of a larger set, are enough for the first round
OFFSETS = np.array([-2, -1, 0, 1, 2])


def best_weights(
    error_rate: Callable[[dict[str, float]], float],
    start: Sequence[float],
    directions: np.ndarray = DIRECTIONS,
    rounds: int = ROUNDS,
) -> dict[str, float]:
    """Line searches over WEIGHTS that go to the bottom of a fitted parabola, which a lucky dip moves little."""
    rates: dict[tuple[float, ...], float] = {}

    def weights_at(point: np.ndarray) -> dict[str, float]:
        scale, *others = point.clip(LOWEST, HIGHEST)
        return dict(zip(WEIGHTS, (math.exp(scale) * np.array([1, *others])).round(3).tolist(), strict=True))

    def rate_at(point: np.ndarray) -> float:
        weights = weights_at(point)
        if (key := tuple(weights.values())) not in rates:
            rates[key] = error_rate(weights)
        return rates[key]

    scale = max(start[0], 0.1)
    point = np.array([math.log(scale), *np.divide(start[1:], scale)])
    for direction in np.tile(directions, (rounds, 1)):
        for _ in range(MOST_MOVES):
            if rate_at(point) == 0:
                break
            move = _bottom(np.array([rate_at(point + offset * direction) for offset in OFFSETS]))
            point = (point + move * direction).clip(LOWEST, HIGHEST)
            if abs(move) < OFFSETS[-1]:
                break
    return weights_at(point)


def _bottom(rates: np.ndarray) -> float:
    if rates[len(rates) // 2] == rates.min() == np.median(rates):  # flat
        return 0.0
    curvature, slope, _ = np.polyfit(OFFSETS, np.log1p(rates), 2)
    if curvature <= 0:
        return float(OFFSETS[rates.argmin()])
    return float(np.clip(-slope / (2 * curvature), OFFSETS[0], OFFSETS[-1]))


def with_effort(decoder: Decoder, beam: float, most_active: int) -> Decoder:
    return decoder.with_settings(beam=round(beam * max(decoder.settings.lm_weight, 0.7), 2), most_active=most_active)


class SearchTuner:
    def __init__(
        self,
        trials: Sequence[np.ndarray],
        tokens: Sequence[str],
        references: Sequence[Sequence[str]],
        names: Sequence[str],
    ) -> None:
        self.trials, self.tokens, self.references, self.names = trials, tokens, references, names

    def tune(self, start: Decoder) -> Decoder:
        with progress(None, "tuning the search", unit=" passes") as self._bar, start.searcher(self.tokens).repeating():
            if (every := len(self.trials) // ROUGH_TRIALS) > 1:
                decoder = self._weighted(self._weighted(start, 1, every), ROUNDS - 1)
            else:
                decoder = self._weighted(start, ROUNDS)
            decoder = self._best_of(decoder, "variant_penalty", [1.0, 8.0])
            if decoder.searcher(self.tokens).vocabulary.has_unlisted:
                decoder = self._best_of(decoder, "unlisted_penalty", [4.0])
            return self._effort(decoder)

    def _weighted(self, start: Decoder, rounds: int, every: int = 1) -> Decoder:
        def weighted(weights: dict[str, float]) -> Decoder:
            return with_effort(start.with_settings(**weights), *TUNING_EFFORT)

        first = [getattr(start.settings, name) for name in WEIGHTS]
        return weighted(best_weights(lambda weights: self._error_rate(weighted(weights), every), first, rounds=rounds))

    def _error_rate(self, decoder: Decoder, every: int = 1) -> float:
        results = decoder.decode_batch(self.trials[::every], self.tokens, names=self.names[::every])
        self._bar.update()
        return count_errors(self.references[::every], [result.text.split() for result in results]).rate

    def _best_of(self, decoder: Decoder, name: str, values: Sequence[float]) -> Decoder:
        """Another value must gain clearly."""
        others = [decoder.with_settings(**{name: value}) for value in values]
        rates = [self._error_rate(decoder) - TOLERANCE / 2, *map(self._error_rate, others)]
        return [decoder, *others][int(np.argmin(rates))]

    def _effort(self, decoder: Decoder) -> Decoder:
        """The fastest effort within the tolerance of the widest; with few trials, their errors cannot show that."""
        enough = sum(map(len, self.references)) * TOLERANCE / 100 >= 3
        *efforts, widest = (with_effort(decoder, *effort) for effort in EFFORTS if enough or effort >= TUNING_EFFORT)
        least = self._error_rate(Decoder(widest.lm, widest.settings))  # apart, so that its large graph is not kept
        return next((effort for effort in efforts if self._error_rate(effort) <= least + TOLERANCE), widest)
