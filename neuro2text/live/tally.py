"""Latency, and how often shown words are revised, in bounded memory."""

from collections import deque

import numpy as np
from rapidfuzz.distance import Indel

from neuro2text.live.events import Event, Sentence, Step

REMEMBERED = 50_000  # steps or sentences; over an hour of steps


class Tally:
    """A word is revised when it is replaced or taken away, by the search or by the rescorer."""

    def __init__(self) -> None:
        self.step_seconds: deque[float] = deque(maxlen=REMEMBERED)
        self.final_delays: deque[float] = deque(maxlen=REMEMBERED)
        self.shown = self.revised = 0  # words
        self.stable = self.stable_revised = 0
        self._words, self._stable = list[str](), 0

    def show(self, event: Event, delay: float) -> None:
        if isinstance(event, Step):
            self.step_seconds.append(event.seconds)
            self._replace(event.words)
            self.stable += max(event.stable - self._stable, 0)
            self._stable = event.stable
        elif isinstance(event, Sentence):
            if event.text:
                self.final_delays.append(delay)
            self._replace(event.text.split())
            self._words, self._stable = [], 0

    def set_paused(self, paused: bool) -> None:
        self._words, self._stable = [], 0

    def summary(self) -> str:
        if not self.final_delays:
            return "No sentence was decoded."
        step, final = (1000 * np.percentile(values, [50, 99]) for values in (self.step_seconds, self.final_delays))
        return (
            f"Median and 99th percentile: {step[0]:.1f} and {step[1]:.1f} ms a step, "
            f"{final[0]:.0f} and {final[1]:.0f} ms from a sentence's end to its text. "
            f"Revised: {self.revised} of {self.shown} shown words, {self.stable_revised} of {self.stable} stable ones."
        )

    def _replace(self, words: list[str]) -> None:
        kept = {
            block.src_start + offset
            for block in Indel.opcodes(self._words, words)
            if block.tag == "equal"
            for offset in range(block.src_end - block.src_start)
        }
        self.shown += len(words) - len(kept)
        self.revised += len(self._words) - len(kept)
        self.stable_revised += len(set(range(self._stable)) - kept)
        self._words = words
