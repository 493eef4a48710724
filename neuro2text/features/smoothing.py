"""Gaussian smoothing over time."""

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from neuro2text.features.cache import WHOLE, Cache
from neuro2text.features.frames import convolve_channels, zero_padding
from neuro2text.io.config import Config


class SmoothingConfig(Config):
    sd: PositiveFloat = 2.0  # frames
    taps: PositiveInt = 9
    pad: bool = True  # without padding a trial loses taps - 1 frames


class Smoother(nn.Module):
    kernel: Tensor

    def __init__(self, config: SmoothingConfig) -> None:
        super().__init__()
        kernel = torch.exp(-0.5 * ((torch.arange(config.taps) - (config.taps - 1) / 2) / config.sd) ** 2)
        self.register_buffer("kernel", kernel / kernel.sum())
        self.taps = config.taps
        self.before, self.after = ((config.taps - 1) // 2, config.taps // 2) if config.pad else (0, 0)
        self.lookahead = config.taps - 1 - self.before
        self.lost_frames = self.lookahead - self.after

    def forward(self, signal: Tensor, lengths: Tensor, cache: Cache = WHOLE) -> tuple[Tensor, Tensor]:
        signal = zero_padding(signal, lengths) if cache is WHOLE else signal
        padded = cache.window(self, signal, self.taps, self.before, self.after)
        smooth = convolve_channels(padded, self.kernel.expand(signal.shape[2], -1))
        return smooth, (lengths - self.lost_frames).clamp(min=1)
