"""The decoder that users call: the search, then any rescoring."""

import logging
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from neuro2text.decoding.candidates import Candidates
from neuro2text.decoding.confidence import DEFAULT_CALIBRATIONS
from neuro2text.decoding.confusions import Confusions
from neuro2text.decoding.result import Frames, Result
from neuro2text.decoding.searcher import Searcher
from neuro2text.decoding.second_pass import rescore, rescored_weights
from neuro2text.decoding.settings import InputKind, Settings, Weights
from neuro2text.decoding.stream import RescoredStream, Stream
from neuro2text.errors import InputError, naming
from neuro2text.io.threads import in_threads
from neuro2text.lm.store import LanguageModel
from neuro2text.text.tokens import SIL, TOKENS

if TYPE_CHECKING:
    from neuro2text.rescoring.prefix_cache import PrefixCache
    from neuro2text.rescoring.rescorer import Rescorer

RESCORING_BEAM, RESCORING_ACTIVE = 16.0, 600  # the least that a search for the rescorer uses; the beam is per LM weight
logger = logging.getLogger(__name__)


class Decoder:
    def __init__(self, lm: LanguageModel | None, settings: Settings, rescorer: "Rescorer | None" = None) -> None:
        """Without a language model, it can only choose among given candidates."""
        self.lm, self.settings, self.rescorer = lm, settings, rescorer
        self.weights = Weights(acoustic=1, ngram=settings.lm_weight, words=settings.word_bonus)
        self._searchers: dict[tuple[str, ...], Searcher] = {}

    @staticmethod
    def load(
        lm: str | Path | None,
        settings: Settings | str | Path | None = None,
        rescorer: "str | Path | Rescorer | None" = None,
    ) -> "Decoder":
        """`settings` may be a file from `tune`, and `rescorer` a Hugging Face causal LM's name or folder."""
        if not isinstance(settings, Settings):
            settings = Settings() if settings is None else Settings.load(settings)
        model = None if lm is None else LanguageModel.load(Path(lm))
        if isinstance(rescorer, str | Path):
            rescorer = _load_rescorer(str(rescorer), settings)
        return Decoder(model, settings, rescorer)

    def with_settings(self, **changes: object) -> "Decoder":
        """A decoder on the same models. It shares this one's graphs, unless the words or their scores change."""
        given = {name: getattr(self.settings, name) for name in self.settings.model_fields_set}
        other = Decoder(self.lm, Settings.model_validate(given | changes), self.rescorer)
        if not changes.keys() & {"variant_penalty", "unlisted_penalty", "hotwords", "hotword_log_prob"}:
            other._searchers = self._searchers
        return other

    def decode(self, log_probs: np.ndarray, tokens: Sequence[str] = TOKENS, context: str = "") -> Result:
        """`log_probs` is (frames, tokens). `context` holds earlier sentences, one a line, for the rescorer."""
        return self.second_pass([self._first_pass(self.searcher(tokens), log_probs)], context)[0]

    def stream(self, tokens: Sequence[str] = TOKENS, context: str = "") -> Stream:
        if self.rescorer is None:
            return Stream(self, self.searcher(tokens))
        from neuro2text.rescoring.prefix_cache import PrefixCache

        return RescoredStream(self, self.searcher(tokens), PrefixCache(self.rescorer), context)

    def decode_batch(
        self,
        trials: Sequence[np.ndarray],
        tokens: Sequence[str] = TOKENS,
        *,
        threads: int | None = None,
        with_candidates: bool = False,
        names: Sequence[str] | None = None,
        kind: InputKind = "posteriors",
    ) -> list[Result]:
        """On every core unless `threads` says otherwise. `with_candidates` finds the n-best lists in the same pass."""
        searcher = self.searcher(tokens)

        def search(index: int) -> Result:
            with naming(names[index] if names else f"trial {index}"):
                return self._first_pass(searcher, trials[index], with_candidates, kind)

        return self.second_pass(in_threads(search, len(trials), "decoding", threads))

    def second_pass(self, results: list[Result], context: str = "", cache: "PrefixCache | None" = None) -> list[Result]:
        if self.rescorer is None or not results:
            return results
        options = self.settings.rescoring
        calibration = options.calibration or results[0].calibration
        weights = options.weights or rescored_weights(results[0].weights)
        return rescore(results, cache or self.rescorer, options, weights, calibration, context)

    def searcher(self, tokens: Sequence[str]) -> Searcher:
        if self.lm is None:
            raise InputError("phonemes need a language model to become words; give --lm")
        if (tokens := tuple(tokens)) not in self._searchers:
            self._searchers[tokens] = Searcher(self.lm, tokens, self.settings)
        return self._searchers[tokens]

    @cached_property
    def confusions(self) -> Confusions:
        return Confusions(self.settings.confusions, (*self.lm.phones, SIL) if self.lm else TOKENS)

    def _first_pass(
        self, searcher: Searcher, log_probs: np.ndarray, with_candidates: bool = False, kind: InputKind = "posteriors"
    ) -> Result:
        log_probs, settings = searcher.checked(log_probs), self.rescoring_search if self.rescorer else self.settings
        if not (with_candidates or self.rescorer):
            return self.unlisted(searcher, log_probs, searcher.best_text(log_probs, settings), kind)
        found = searcher.n_best(log_probs, settings, settings.n_best)
        return self.listed(found, Frames(log_probs, searcher.vocabulary, settings), kind)

    def unlisted(self, searcher: Searcher, log_probs: np.ndarray, text: str, kind: InputKind = "posteriors") -> Result:
        """A result that searches for its candidates only if they are read."""
        find = partial(searcher.n_best, log_probs, self.settings, self.settings.n_best)
        return self.result(text, find, self.weights, kind, Frames(log_probs, searcher.vocabulary, self.settings))

    def listed(self, found: Candidates, frames: Frames, kind: InputKind = "posteriors") -> Result:
        return self.result(found.texts[0], lambda: found, self.weights, kind, frames)

    def result(
        self, text: str, find: Callable[[], Candidates], weights: Weights, kind: InputKind, frames: Frames | None
    ) -> Result:
        return Result(text, text, find, weights, self.settings.calibration or DEFAULT_CALIBRATIONS[kind], frames)

    @cached_property
    def rescoring_search(self) -> Settings:
        """A search costs little beside a rescorer, so it is made wide enough to give varied candidates."""
        settings = self.settings
        return settings.model_copy(
            update={
                "beam": max(settings.beam, RESCORING_BEAM * settings.lm_weight),
                "most_active": max(settings.most_active, RESCORING_ACTIVE),
                "n_best": settings.rescoring.candidates,
            }
        )


def _load_rescorer(name: str, settings: Settings) -> "Rescorer | None":
    options = settings.rescoring
    if options.name not in (None, name):
        logger.warning("the settings were tuned for the rescorer %s, not %s", options.name, name)
    elif options.weights and not options.weights.rescorer:
        logger.info("tuning found that %s does not help, so it is not used", name)
        return None
    from neuro2text.rescoring.rescorer import Rescorer

    return Rescorer.load(name, precision=options.precision, style=options.style)
