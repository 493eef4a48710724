"""From log-mel frames to sound. Frame j becomes the samples from j * hop up to (j + 1) * hop."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from neuro2text.errors import InputError
from neuro2text.voice.mel import MelDefinition, filterbank
from neuro2text.voice.options import GRIFFIN_LIM

BLOCK_FRAMES = 12
LONGEST_FRAMES = 2048  # more are synthesised in blocks, which bounds the memory
LOUDEST = 8.0  # far above any real frame, and far below what overflows


class Vocoder(ABC):
    name: str
    definition: MelDefinition
    context: int  # frames on each side that a frame's samples depend on

    @abstractmethod
    def _synthesise(self, mel: Tensor) -> Tensor: ...

    def __call__(self, mel: np.ndarray) -> np.ndarray:
        """(frames, bands) to (frames * hop,) float32."""
        if mel.ndim != 2 or mel.shape[1] != self.definition.bands or not np.isfinite(mel).all():
            raise InputError(f"{self.name} needs finite (frames, {self.definition.bands}) values, not {mel.shape}")
        if not len(mel):
            return np.zeros(0, np.float32)
        if len(mel) > LONGEST_FRAMES + 2 * self.context:
            stream = self.stream(LONGEST_FRAMES // 4)
            return np.concatenate([stream.push(mel), stream.finish()])
        with torch.inference_mode():
            return self._synthesise(torch.tensor(mel, dtype=torch.float32).clamp(max=LOUDEST)).cpu().numpy()

    def batch(self, mels: Sequence[np.ndarray]) -> list[np.ndarray]:
        """One at a time: padding would change each trial's last samples, and a sentence already fills the cores."""
        return [self(mel) for mel in mels]

    @property
    def lookahead_seconds(self) -> float:
        """How far past the end of a block a stream reads before it gives that block."""
        return self.context / self.definition.frame_rate

    def stream(self, block_frames: int = BLOCK_FRAMES) -> "VocoderStream":
        return VocoderStream(self, block_frames)


class VocoderStream:
    """Synthesises fixed blocks, each with its context, so the sound does not depend on how the frames arrive."""

    def __init__(self, vocoder: Vocoder, block_frames: int) -> None:
        if block_frames < 1:
            raise InputError("a block needs at least one frame")
        self._vocoder, self._block = vocoder, block_frames
        self._frames = np.zeros((0, vocoder.definition.bands), np.float32)
        self._done = 0  # of `_frames`; they are only context now

    def push(self, mel: np.ndarray) -> np.ndarray:
        """The samples that are ready, which may be none."""
        self._frames, blocks = np.concatenate([self._frames, mel]), [np.zeros(0, np.float32)]
        while len(self._frames) >= self._done + self._block + self._vocoder.context:
            blocks.append(self._next(self._block))
        return np.concatenate(blocks)

    def finish(self) -> np.ndarray:
        return self._next(len(self._frames) - self._done)

    def _next(self, frames: int) -> np.ndarray:
        context, hop, end = self._vocoder.context, self._vocoder.definition.hop, self._done + frames
        samples = self._vocoder(self._frames[: end + context])[self._done * hop : end * hop]
        self._done = min(end, context)
        self._frames = self._frames[end - self._done :]
        return samples


class GriffinLim(Vocoder):
    """torchaudio's, started from zero phase. A random start would make every block differ from the whole."""

    ITERATIONS, MOMENTUM = 16, 0.99

    def __init__(self, definition: MelDefinition) -> None:
        self.name, self.definition, self.context = GRIFFIN_LIM, definition, 3 * definition.window // definition.hop
        self._inverse, self._window = torch.linalg.pinv(filterbank(definition)), torch.hann_window(definition.window)

    def _synthesise(self, mel: Tensor) -> Tensor:
        from torchaudio.functional import griffinlim

        n_fft, hop, frames = self.definition.n_fft, self.definition.hop, len(mel)
        spanned = max(frames, n_fft // hop)  # the STFT reflects half a window at each end
        mel = mel[torch.arange(spanned + 1).clamp(max=frames - 1)]  # the last hop lies between two frames too
        magnitudes = (mel.exp() @ self._inverse).clamp(min=0).T
        sizes = n_fft, hop, self.definition.window
        samples = griffinlim(magnitudes, self._window, *sizes, 1, self.ITERATIONS, self.MOMENTUM, spanned * hop, False)
        return samples[: frames * hop]


def vocoder_definition(name: str) -> MelDefinition:
    """What to train on for this vocoder. Griffin-Lim takes any, so it gets the default HiFi-GAN's."""
    from neuro2text.voice.hifigan import read_settings

    return MelDefinition() if name == GRIFFIN_LIM else read_settings(name)[1]


def load_vocoder(name: str, definition: MelDefinition) -> Vocoder:
    """`name` is griffin-lim, or a SpeechBrain HiFi-GAN's name or folder. `definition` is that of the frames to come."""
    if name == GRIFFIN_LIM:
        return GriffinLim(definition)
    from neuro2text.voice.hifigan import HifiGan

    try:
        vocoder = HifiGan(name)
    except InputError as error:
        raise InputError(f"{error}; the vocoder {GRIFFIN_LIM} needs no download") from error
    for key, value in vocoder.definition:
        if value != (ours := getattr(definition, key)):
            raise InputError(
                f"{name}: this vocoder's mel has {key} {value:g}, and the model's has {ours:g}; "
                f"use {GRIFFIN_LIM}, or train with this --vocoder"
            )
    return vocoder
