"""Words and sentences to phonemes."""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

from neuro2text.text.lexicon import Lexicon, Pronunciation, english_lexicon
from neuro2text.text.normalise import Rule, normalise
from neuro2text.text.tokens import SIL

if TYPE_CHECKING:
    from neuro2text.text.guess import Guesser


class Pronouncer:
    """Looks words up in a lexicon, and guesses the others from the spellings that it holds."""

    def __init__(self, lexicon: Lexicon, rule: Rule = "english") -> None:
        self.lexicon, self.rule = lexicon, rule
        self._guessed: Lexicon = {}

    @cached_property
    def _guesser(self) -> "Guesser":
        from neuro2text.text.guess import Guesser

        return Guesser(self.lexicon)

    def pronounce(self, words: Iterable[str]) -> Lexicon:
        """Each word's pronunciations; none for a word in letters that the lexicon never uses."""
        words = list(words)
        if unknown := sorted({word for word in words if word not in self.lexicon and word not in self._guessed}):
            parts = {word: [part.strip("'") for part in word.split("-")] for word in unknown}
            needed = {part for split in parts.values() for part in split}
            sounds = {part: self.lexicon[part][0] for part in needed if part in self.lexicon}
            if strange := sorted(needed - sounds.keys()):
                sounds |= zip(strange, self._guesser.guess(strange), strict=True)
            for word, split in parts.items():
                joined = tuple(token for part in split for token in sounds[part])
                self._guessed[word] = [joined] if all(sounds[part] for part in split) else []
        return {word: self.lexicon.get(word) or self._guessed[word] for word in words}

    def phonemes(self, sentence: str) -> Pronunciation:
        """Training labels as the labs make them: each word's first pronunciation, then SIL."""
        return self.word_phonemes(normalise(sentence, self.rule).split())

    def word_phonemes(self, words: Sequence[str]) -> Pronunciation:
        found = self.pronounce(words)
        return tuple(token for word in words if found[word] for token in (*found[word][0], SIL))


@cache
def english() -> Pronouncer:
    return Pronouncer(english_lexicon())
