"""Decoding frames as they arrive."""

import weakref
from typing import TYPE_CHECKING

import numpy as np

from neuro2text.decoding.beam import LOWEST_LOG_PROB
from neuro2text.decoding.result import Frames, Result
from neuro2text.decoding.search import NOT_LOG_PROBS, Search
from neuro2text.decoding.searcher import Searcher
from neuro2text.decoding.second_pass import anticipate
from neuro2text.decoding.settings import MOST_FRAMES, Settings
from neuro2text.errors import InputError

if TYPE_CHECKING:
    from neuro2text.decoding.decoder import Decoder
    from neuro2text.rescoring.prefix_cache import PrefixCache


class Stream:
    """One sentence. However its frames are cut into chunks, the result is that of `Decoder.decode`."""

    def __init__(self, decoder: "Decoder", searcher: Searcher) -> None:
        self._decoder, self._searcher = decoder, searcher
        self._loans: list[weakref.finalize] = []
        self._search = self._borrow(decoder.settings, keeps_forks=False)
        self._chunks, self._frames = [np.zeros((0, len(searcher.vocabulary.tokens)), np.float32)], 0
        self._result: Result | None = None

    def push(self, log_probs: np.ndarray) -> str:
        """Takes (frames, tokens), and returns the words finished so far, which later frames may revise."""
        if self._result is not None:
            raise InputError("this stream is finished; start another with decoder.stream()")
        chunk = self._searcher.checked(log_probs)
        if not (chunk < -LOWEST_LOG_PROB).all():  # refused whole, so that the stream can go on
            raise InputError(NOT_LOG_PROBS)
        if self._frames + len(chunk) > MOST_FRAMES:
            raise InputError(f"a sentence is limited to {MOST_FRAMES:,} frames; finish this one and start another")
        self._search.push(chunk, is_last=False)
        self._chunks.append(chunk)
        self._frames += len(chunk)
        return self._searcher.vocabulary.text(self._search.best())

    @property
    def stable(self) -> str:
        """The first words of the text, which the search can no longer revise. A rescorer still may."""
        if self._result is not None:
            return self._result.text
        return self._searcher.vocabulary.text(self._search.agreed()) if self._frames else ""

    def anticipate(self) -> None:
        """Spends a spare moment on the rescorer's work so far, which makes `finish` quicker."""

    def finish(self) -> Result:
        if self._result is None:
            self._result = self._settled()
            for give_back in self._loans:
                give_back()
        return self._result

    def _settled(self) -> Result:
        self._search.finish()
        text = self._searcher.vocabulary.text(self._search.best())
        return self._decoder.unlisted(self._searcher, np.concatenate(self._chunks), text)

    def _borrow(self, settings: Settings, keeps_forks: bool) -> Search:
        search = self._searcher.borrow()
        self._loans.append(weakref.finalize(self, self._searcher.give_back, search))  # also if it is never finished
        search.start(settings, keeps_forks)
        return search


class RescoredStream(Stream):
    """The rescorer's candidates come from a second, wider search, which catches up whenever they are wanted."""

    def __init__(self, decoder: "Decoder", searcher: Searcher, cache: "PrefixCache", context: str) -> None:
        super().__init__(decoder, searcher)
        self._cache, self._context = cache, context
        self._wide, self._wide_frames = self._borrow(decoder.rescoring_search, keeps_forks=True), 0

    def anticipate(self) -> None:
        if self._result is None:
            anticipate(self._listed(), self._cache, self._decoder.settings.rescoring, self._context)

    def _settled(self) -> Result:
        return self._decoder.second_pass([self._listed()], self._context, self._cache)[0]

    def _listed(self) -> Result:
        log_probs, settings = np.concatenate(self._chunks), self._decoder.rescoring_search
        self._wide.push(log_probs[self._wide_frames :], is_last=False)
        self._wide_frames = len(log_probs)
        with self._wide.as_if_finished():
            found = self._wide.n_best(settings, settings.n_best)
        return self._decoder.listed(found, Frames(log_probs, self._searcher.vocabulary, settings))
