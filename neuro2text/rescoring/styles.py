"""Turns normalised candidates into the tokens that a language model expects to read."""

from collections.abc import Sequence
from typing import Any

from neuro2text.rescoring.options import Style
from neuro2text.rescoring.packing import Query
from neuro2text.text.normalise import normalise

END_MARKS = ".?!"
CONTEXT_TOKENS = 96  # the most recent ones are kept


class Styler:
    """`plain` is the text as given, then the end-of-text token. `sentence` restores capitals, and ends with a mark.

    The mark is not guessed: the probabilities of all three are summed, so a question is never charged for a full stop.
    """

    def __init__(self, tokenizer: Any, style: Style, most_positions: int) -> None:
        self.tokenizer, self.style, self.most_positions = tokenizer, style, most_positions
        self.start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        self.end_tokens = [tokenizer.eos_token_id]
        if style == "sentence":  # after a word, because some tokenizers mark a text's first token
            self.end_tokens = sorted({tokens[-1] for tokens in self._encode([f"it{mark}" for mark in END_MARKS])})
        self._spellings: dict[str, str] = {}

    def write(self, text: str) -> str:
        """The text that the model reads, less its final mark."""
        words = text.split()
        if self.style == "plain":
            return " ".join(words)
        written = " ".join([self._usual_case(word) for word in words])
        return written[:1].upper() + written[1:]

    def queries(self, texts: Sequence[str], context: str = "", finished: bool = True) -> list[list[Query]]:
        """For each text, the queries whose log probabilities add up to its own: as a rule, just one."""
        earlier = self._encode([self._write_context(context)])[0] if context.strip() else []
        prefix = (self.start, *earlier[-min(CONTEXT_TOKENS, self.most_positions // 2) :])
        written = [f" {text}" if earlier and text else text for text in map(self.write, texts)]
        return [self._windows((*prefix, *tokens), len(prefix), finished) for tokens in self._encode(written)]

    def _write_context(self, context: str) -> str:
        """Lines are sentences. One that is already cased or punctuated stays as it is."""
        lines = [line.strip() for line in context.splitlines() if line.strip()]
        if self.style == "sentence":
            lines = [f"{self.write(line)}." if line == normalise(line, "any-language") else line for line in lines]
        return " ".join(lines)

    def _usual_case(self, word: str) -> str:
        """Finds names with no list: a tokenizer gives the commoner spelling fewer tokens, or an earlier one."""
        if word not in self._spellings:
            stem, apostrophe, suffix = word.partition("'")
            lower, upper = self._encode([f" {stem}", f" {stem[:1].upper()}{stem[1:]}"])
            is_name = stem == "i" or (
                len(stem) > 1 and suffix in ("", "s") and (len(upper), upper) < (len(lower), lower)
            )
            self._spellings[word] = stem[:1].upper() + stem[1:] + apostrophe + suffix if is_name else word
        return self._spellings[word]

    def _windows(self, tokens: tuple[int, ...], given: int, finished: bool) -> list[Query]:
        windows = []
        while len(tokens) > self.most_positions:
            windows.append(Query(tokens[: self.most_positions], given, ends=False))
            given = self.most_positions // 2
            tokens = tokens[self.most_positions - given :]
        return [*windows, Query(tokens, given, finished)] if finished or len(tokens) > given else windows

    def _encode(self, texts: Sequence[str]) -> list[list[int]]:
        return self.tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"] if texts else []
