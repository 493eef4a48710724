"""Phonemes to the movements of a vocal tract, with uneven timing, coarticulation and missed targets."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from neuro2text.corpus.intracortical import RATE
from neuro2text.text.tokens import PHONES, SIL

# Textbook place, manner and voicing: the consonants that use each gesture.
GESTURES = {
    "lips closed": "B M P",
    "lip to teeth": "F V",
    "lips rounded": "CH JH R SH W ZH",
    "tongue to teeth": "DH TH",
    "tongue tip": "D L N S T Z",
    "tongue blade": "CH JH SH Y ZH",
    "tongue back": "G K NG W",
    "stop": "B CH D G JH K P T",
    "friction": "CH DH F HH JH S SH TH V Z ZH",
    "nasal": "M N NG",
    "lateral": "L",
    "rhotic": "ER R",
    "voiceless": "CH F HH K P S SH T TH",
}
# Jaw opening, tongue frontness, lip rounding and tenseness.
VOWELS = {
    "AA": (1.0, -0.6, 0.0, 1), "AE": (0.9, 0.7, 0.0, 0), "AH": (0.5, 0.0, 0.0, 0), "AO": (0.7, -1.0, 0.7, 1),
    "EH": (0.55, 0.8, 0.0, 0), "ER": (0.4, 0.0, 0.3, 1), "IH": (0.2, 0.7, 0.0, 0), "IY": (0.0, 1.0, 0.0, 1),
    "UH": (0.2, -0.7, 0.7, 0), "UW": (0.0, -1.0, 1.0, 1),
}  # fmt: skip
DIPHTHONGS = {"AW": ("AA", "UH"), "AY": ("AA", "IH"), "EY": ("EH", "IY"), "OW": ("AO", "UW"), "OY": ("AO", "IY")}
HABITS = 8  # dimensions for how this speaker makes each phone, beyond the textbook
DIMENSIONS = len(GESTURES) + 5 + HABITS
COARTICULATION = 0.25  # the SD of the blur between neighbouring targets, in phone lengths
FINE_STEPS = 4  # a frame, for phones whose times are given
REST_SECONDS = (0.2, 0.5)  # before and after the sentence
_INDEX = {token: index for index, token in enumerate((*PHONES, SIL))}


def _textbook(phone: str) -> list[float]:
    jaw, front, rounding, tense = VOWELS.get(phone, (0, 0, 0, 0))
    used = {gesture: float(phone in phones.split()) for gesture, phones in GESTURES.items()}
    used["lips rounded"] += rounding
    return [*used.values(), 1.5 * jaw, front, 0.7 * tense, float(phone in VOWELS), 1.5]  # the last is effort


class Speaker:
    def __init__(self, phone_seconds: float, motor_noise: float, generator: np.random.Generator) -> None:
        self.phone_frames, self.motor_noise = phone_seconds * RATE, motor_noise
        halves = np.array([[_textbook(half) for half in DIPHTHONGS.get(phone, (phone, phone))] for phone in PHONES])
        habits = generator.normal(0, 0.25, (len(PHONES), 1, HABITS)).repeat(2, axis=1)
        targets = np.concatenate([halves, habits], axis=2)  # (phones, 2 halves, dimensions)
        targets /= np.sqrt(targets.var(axis=(0, 1)).sum())  # so that a unit read-out has unit variance
        self.targets = np.concatenate([targets, np.zeros_like(targets[:1])])  # SIL is the tract at rest
        self.lengths = np.array([1.4 if token in DIPHTHONGS else 1.1 if token in VOWELS else 0.9 for token in _INDEX])
        self.lengths[_INDEX[SIL]] = 1.0

    def say(self, phonemes: Sequence[str], generator: np.random.Generator) -> np.ndarray:
        """(frames, dimensions) float32."""
        tokens = np.array([_INDEX[token] for token in phonemes])
        speaking = tokens != _INDEX[SIL]
        tempo = generator.lognormal(0, 0.1)
        lengths = (
            self.phone_frames * tempo * self.lengths[tokens] * generator.lognormal(0, np.where(speaking, 0.2, 0.4))
        )
        targets = self._aim(tokens, generator)
        frames = np.diff(np.round(np.cumsum(lengths.repeat(2) / 2)), prepend=0).astype(int)  # (halves,)
        before, after = np.round(generator.uniform(*REST_SECONDS, size=2) * RATE).astype(int)
        steps = np.pad(targets.repeat(frames, axis=0), [(before, after), (0, 0)]).astype(np.float32)
        return gaussian_filter1d(steps, COARTICULATION * self.phone_frames, axis=0)

    def follow(
        self, phones: Sequence[tuple[str, float, float]], frames: int, generator: np.random.Generator
    ) -> np.ndarray:
        """As `say`, for phones with their start and end in seconds. Between them the tract rests."""
        targets = self._aim(np.array([_INDEX[phone] for phone, _, _ in phones]), generator)
        steps = np.zeros((frames * FINE_STEPS, DIMENSIONS), np.float32)
        edges = np.array([np.linspace(start, end, 3) for _, start, end in phones]) * RATE * FINE_STEPS
        halves = np.round(np.stack([edges[:, :2].ravel(), edges[:, 1:].ravel()], 1)).astype(int)
        for target, (start, end) in zip(targets, halves, strict=True):
            steps[start:end] = target
        blurred = gaussian_filter1d(steps, COARTICULATION * self.phone_frames * FINE_STEPS, axis=0)
        return blurred.reshape(frames, FINE_STEPS, DIMENSIONS).mean(1)

    def _aim(self, tokens: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """(2 halves of each token, dimensions): the targets as they are reached."""
        misses = generator.normal(0, self.motor_noise / np.sqrt(DIMENSIONS), (len(tokens), 1, DIMENSIONS))
        return (self.targets[tokens] + misses * (tokens != _INDEX[SIL])[:, None, None]).reshape(-1, DIMENSIONS)
