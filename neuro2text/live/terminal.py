"""Sentences on standard output, and notices on standard error."""

import shutil
import sys

from neuro2text.live.events import Event, Notice, Sentence, Step

CLEAR_LINE, DIM, PLAIN = "\r\x1b[K", "\x1b[2;3m", "\x1b[0m"


class Terminal:
    """On a terminal, the last line also shows the sentence under way, with its unsettled words dimmed."""

    def __init__(self) -> None:
        self._is_screen, self._partial = sys.stdout.isatty(), ""

    def show(self, event: Event, delay: float) -> None:
        if isinstance(event, Step):
            self._draw(_line(event.words, event.stable))
        elif isinstance(event, Sentence):
            self._draw("")
            if event.text:
                print(event.text, flush=True)
        elif isinstance(event, Notice):
            self._draw("")
            print(f"[{event.text}]", file=sys.stderr, flush=True)

    def set_paused(self, paused: bool) -> None:
        self.show(Notice("Paused" if paused else "Resumed"), 0)

    def _draw(self, partial: str) -> None:
        if self._is_screen and partial != self._partial:
            print(CLEAR_LINE + partial, end="", flush=True)
            self._partial = partial


def _line(words: list[str], stable: int) -> str:
    """Only the last words of a long sentence, because a line that wraps cannot be redrawn."""
    room = shutil.get_terminal_size().columns - 2
    while len(" ".join(words)) > room:
        words, stable = words[1:], max(stable - 1, 0)
    return " ".join([*words[:stable], *(DIM + word + PLAIN for word in words[stable:])])
