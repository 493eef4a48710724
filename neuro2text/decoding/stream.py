"""Decoding frames as they arrive."""

import weakref
from collections.abc import Callable

import numpy as np

from neuro2text.decoding.beam import LOWEST_LOG_PROB
from neuro2text.decoding.result import Result
from neuro2text.decoding.search import NOT_LOG_PROBS
from neuro2text.decoding.searcher import Searcher
from neuro2text.decoding.settings import MOST_FRAMES, Settings
from neuro2text.errors import InputError


class Stream:
    """One sentence. However its frames are cut into chunks, the result is that of `Decoder.decode`."""

    def __init__(
        self,
        searcher: Searcher,
        settings: Settings,
        settle: Callable[[np.ndarray, str], Result],
        prepare: Callable[[np.ndarray], None] | None = None,
    ) -> None:
        self._searcher, self._settle, self._prepare, self._search = searcher, settle, prepare, searcher.borrow()
        self._give_back = weakref.finalize(self, searcher.give_back, self._search)  # also if it is never finished
        self._search.start(settings, keeps_forks=False)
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
        if self._prepare and self._result is None:
            self._prepare(np.concatenate(self._chunks))

    def finish(self) -> Result:
        if self._result is None:
            self._search.push(self._chunks[0], is_last=True)
            self._result = self._settle(
                np.concatenate(self._chunks), self._searcher.vocabulary.text(self._search.best())
            )
            self._give_back()
        return self._result
