"""The program that holds the KenLM model whose path it is given. It answers its parent's calls to `Scorer`.

It imports nothing else, so that it starts in a moment.
"""

import pickle
import signal
import sys
from typing import Any

UNLISTED, END = -1, 2  # as in ngram/model.py


class Scorer:
    """Words are numbers in the list given to `use`, and contexts are numbered as they turn up; 1 starts a sentence."""

    def __init__(self, path: str) -> None:
        import kenlm

        self._path = path
        self._speller: Any = None
        self._new_context, self._model = kenlm.State, kenlm.Model(path)
        self._empty, self._start = kenlm.State(), kenlm.State()
        self._model.NullContextWrite(self._empty)
        self._model.BeginSentenceWrite(self._start)
        self._unknown_score = self._model.BaseScore(self._empty, "<unk>", kenlm.State())
        self.forget()

    def use(self, words: list[str]) -> int:
        """Returns the model's order."""
        self._words = words
        return self._model.order

    def forget(self) -> None:
        self._contexts = [None, self._start]
        self._numbers = {self._start: 1}

    def unigrams(self, words: list[str]) -> dict[str, float]:
        """Of the words that the model knows."""
        known = (word for word in words if word == "<unk>" or word in self._model)
        return {word: self._model.BaseScore(self._empty, word, self._new_context()) for word in known}

    def advance(self, contexts: list[int], words: list[int]) -> tuple[list[float], list[int]]:
        """Each word's score in its context, and the context after it."""
        scores, numbers = [], []
        for context, word in zip(contexts, words, strict=True):
            score, following = self._step(self._contexts[context], word)
            number = self._numbers.setdefault(following, len(self._contexts))
            if number == len(self._contexts):
                self._contexts.append(following)
            scores.append(score)
            numbers.append(number)
        return scores, numbers

    def score_words(self, words: list[int]) -> list[float]:
        """Of sentences that each close with END."""
        scores, context = [], self._start
        for word in words:
            score, following = self._step(context, word)
            context = self._start if word == END else following
            scores.append(score)
        return scores

    def spell(self, log_probs: Any, alphabet: list[str], weight: float) -> str:
        """Every call must bring the same alphabet and weight."""
        import pyctcdecode

        if self._speller is None:
            is_arpa = self._path.endswith(".arpa")  # a binary does not list its words
            words = pyctcdecode.language_model.load_unigram_set_from_arpa(self._path) if is_arpa else None
            model = pyctcdecode.LanguageModel(self._model, words, alpha=weight)
            self._speller = pyctcdecode.BeamSearchDecoderCTC(pyctcdecode.Alphabet.build_alphabet(alphabet), model)
        return self._speller.decode(log_probs)

    def _step(self, context: Any, word: int) -> tuple[float, Any]:
        following = self._new_context()
        if word == UNLISTED:
            return self._model.BaseScore(context, "<unk>", following) - self._unknown_score, following
        return self._model.BaseScore(context, self._words[word], following), following


def serve(path: str) -> None:
    scorer = None
    while True:  # until the parent's pipe closes, and EOFError ends the program
        method, arguments, seconds = pickle.load(sys.stdin.buffer)
        signal.alarm(seconds)  # a damaged hash table can be searched for ever
        try:
            scorer = scorer or Scorer(path)
            answer = getattr(scorer, method)(*arguments)
        except (OSError, ImportError, ValueError) as error:
            answer = error
        signal.alarm(0)
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve(sys.argv[1])
