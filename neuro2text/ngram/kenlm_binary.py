"""KenLM's binary formats, through the `kenlm` package, which scores words but cannot list n-grams.

A binary has no checksum and KenLM follows its pointers blindly, so it is only opened in a child process. There a
damaged file's crash is an error, and several searches run side by side.
"""

import pickle
import subprocess
import sys
import weakref
from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from neuro2text.errors import InputError, import_extra, reading
from neuro2text.ngram import kenlm_worker

MAGIC = b"mmap lm "
LEAST_PATIENCE_SECONDS, SLOWEST_BYTES_A_SECOND, SLOWEST_FRAMES_A_SECOND = 20, 1_000_000, 10
LARGEST_SCORE = 1000


class KenlmBinary:
    """One child process, with contexts of its own. Words are numbers in `words`; scores are base-10 logarithms."""

    def __init__(self, path: Path, words: Sequence[str] = ()) -> None:
        import_extra("kenlm", "kenlm")
        self.path, self._words, self._lock, self._unanswered = path.absolute(), list(words), Lock(), 0
        self._patience = LEAST_PATIENCE_SECONDS + path.stat().st_size // SLOWEST_BYTES_A_SECOND
        self._process = subprocess.Popen(
            [sys.executable, "-P", kenlm_worker.__file__, str(path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is the parent's to handle; the child ends when its input closes
        )
        weakref.finalize(self, _stop, self._process)
        self.order: int = self._ask("use", self._words)

    def another(self) -> "KenlmBinary":
        return KenlmBinary(self.path, self._words)

    def forget(self) -> None:
        self._ask("forget")

    def unigrams(self, words: Sequence[str]) -> dict[str, float]:
        found = self._ask("unigrams", list(words))
        return dict(zip(found, self._checked(list(found.values())).tolist(), strict=True))

    def advance(self, contexts: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, following = self._ask("advance", contexts.tolist(), words.tolist())
        return self._checked(scores), np.array(following)

    def score_words(self, words: np.ndarray) -> np.ndarray:
        return self._checked(self._ask("score_words", words.tolist()))

    def spell(self, log_probs: np.ndarray, alphabet: list[str], weight: float) -> str:
        """pyctcdecode's text for one trial of (frames, alphabet) CTC output. The file may also be ARPA."""
        return self._ask("spell", log_probs, alphabet, weight, seconds=len(log_probs) // SLOWEST_FRAMES_A_SECOND)

    def _ask(self, method: str, *arguments: object, seconds: int = 0) -> Any:
        """`seconds` is how much longer than usual the child may take."""
        calls, answers = self._process.stdin, self._process.stdout
        assert calls and answers
        with self._lock, reading(self.path, "a KenLM model"):
            try:
                calls.write(pickle.dumps((method, arguments, self._patience + seconds)))
                calls.flush()
                self._unanswered += 1
                while self._unanswered:  # more than one after a call that was interrupted
                    answer = pickle.load(answers)
                    self._unanswered -= 1
            except (EOFError, BrokenPipeError):
                raise self._damaged() from None
            if isinstance(answer, Exception):
                raise answer
        return answer

    def _checked(self, scores: list[float]) -> np.ndarray:
        clipped = np.maximum(scores, -LARGEST_SCORE)
        if not clipped.max(initial=0) < LARGEST_SCORE:
            raise self._damaged()
        return clipped

    def _damaged(self) -> InputError:
        return InputError(f"{self.path}: KenLM failed on this file, which is probably damaged; copy it again")


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    process.communicate()
