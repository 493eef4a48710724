"""A sentence as the model meets it: the sound from the first onset on, and a template for each of its syllables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from neuro2text.errors import InputError
from neuro2text.precoss.dynamics import GAMMA_UNITS
from neuro2text.precoss.front_end import RATE, auditory_bands, modulation, spectrogram, speech_envelope

MOST_SYLLABLES = 100  # each is a unit of the filter, whose cost grows with their square
LONGEST_SECONDS = 300  # of the audio, which is heard to its end
SLACK_MS = 20  # by which rounded times may overlap, or pass the end of the audio
PULSE_MS = 1.5
NO_SYLLABLE = -1


@dataclass(frozen=True)
class Sentence:
    spectrogram: np.ndarray  # (ms, 6)
    modulation: np.ndarray  # (ms,)
    spans: np.ndarray  # (syllables, 2): the ms at which each starts and ends
    templates: np.ndarray  # (syllables, 6, 8)

    @classmethod
    def from_audio(cls, audio: np.ndarray, syllables: Sequence[tuple[float, float]]) -> Self:
        """`audio` is (samples,) at 16 kHz, and each syllable is its start and end in seconds."""
        return cls.from_bands(auditory_bands(audio), syllables)

    @classmethod
    def from_bands(cls, bands: np.ndarray, syllables: Sequence[tuple[float, float]]) -> Self:
        spans = syllable_spans(syllables, bands.shape[1])
        first = spans[0, 0]
        spans, heard = spans - first, spectrogram(bands[:, first:])
        templates = np.stack([template(heard[start : end + 1]) for start, end in spans])
        return cls(heard, modulation(speech_envelope(bands), RATE)[first:], spans, templates)

    def compressed(self, factor: float) -> Self:
        """Spoken `factor` times as fast. The templates stay as they were."""
        ms = np.arange(len(self.modulation))
        times = np.linspace(0, ms[-1], max(int(len(ms) / factor), 1))
        return replace(
            self,
            spectrogram=np.column_stack([np.interp(times, ms, channel) for channel in self.spectrogram.T]),
            modulation=np.interp(times, ms, self.modulation),
            spans=(self.spans / factor).astype(int),
        )

    def onset_pulses(self) -> np.ndarray:
        ms = np.arange(len(self.modulation))
        return np.asarray(sum(np.exp(-0.5 * ((ms - start) / PULSE_MS) ** 2) for start in self.spans[:, 0]))

    def truth(self) -> np.ndarray:
        """The syllable that is being spoken in each ms."""
        return labels_by_ms(np.column_stack([self.spans, np.arange(len(self.spans))]), len(self.modulation))


def syllable_spans(syllables: Sequence[tuple[float, float]], audio_ms: int) -> np.ndarray:
    """Checks times in seconds, and returns them in ms."""
    if not 1 <= len(syllables) <= MOST_SYLLABLES:
        raise InputError(f"it has {len(syllables)} syllables; a sentence needs from 1 to {MOST_SYLLABLES}")
    if audio_ms > LONGEST_SECONDS * RATE:
        raise InputError(f"its audio lasts {audio_ms / RATE:g} s; cut it into sentences of at most {LONGEST_SECONDS} s")
    spans = np.round(np.array(syllables) * RATE)
    for (_, earlier_end), (start, end) in pairwise([(0, 0), *spans]):
        if not max(earlier_end - SLACK_MS, 0) <= start < end < np.inf:
            cause = "is empty, starts before 0, or overlaps the last"
            raise InputError(f"the syllable from {start / RATE:g} to {end / RATE:g} s {cause}")
    if spans[-1, 0] >= audio_ms or spans[-1, 1] > audio_ms + SLACK_MS:
        raise InputError(f"its syllables run to {syllables[-1][1]:g} s, but its audio ends at {audio_ms / RATE:g} s")
    return spans.astype(int).clip(max=audio_ms)


def template(frames: np.ndarray) -> np.ndarray:
    """(ms, 6) to the means of eight equal pieces, (6, 8). The last piece takes the remainder."""
    starts = np.arange(GAMMA_UNITS) * (len(frames) // GAMMA_UNITS)
    return np.add.reduceat(frames, starts).T / np.diff(starts, append=len(frames)).clip(min=1)


def labels_by_ms(segments: np.ndarray, length: int) -> np.ndarray:
    """Rows of start, end and label, to one label a ms."""
    labels = np.full(length, NO_SYLLABLE)
    for start, end, label in segments:
        labels[start:end] = label
    return labels
