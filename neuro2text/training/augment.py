"""Random changes to a batch, made on its device from PyTorch's global generator."""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from neuro2text.features.frames import take_frames
from neuro2text.training.config import NO_AUGMENTATION, AugmentConfig

NOISE_RUN = 1 << 19
WARP_FRAMES = 10  # between changes of speed
CALM_NOISE = 0.3


@cache
def _noise_bank() -> Tensor:
    return torch.randn(4 * NOISE_RUN, generator=torch.Generator().manual_seed(0))


def calmed(config: AugmentConfig) -> AugmentConfig:
    """A voice that has met only noisy and jittered signals hedges, and blurs its speech more than clean ones need."""
    weaker = {"noise": CALM_NOISE * config.noise, "offset": CALM_NOISE * config.offset}
    return NO_AUGMENTATION.model_copy(update=weaker | {"noise_epochs": config.noise_epochs, "shift": config.shift})


class Augmenter:
    def __init__(self, config: AugmentConfig, epoch: float = math.inf) -> None:
        self.config = config
        self.noise = config.noise * (epoch / config.noise_epochs if epoch < config.noise_epochs else 1)

    def add_noise(self, signal: Tensor) -> Tensor:
        """Works in place."""
        if self.config.offset:
            signal.add_(torch.randn_like(signal[:, :1]), alpha=self.config.offset)
        if self.noise and signal.is_cpu:
            # Drawing fresh normal values would take a fifth of a CPU step: copy runs from random places in a bank.
            for run in signal.view(-1).split(NOISE_RUN):
                start = int(torch.randint(3 * NOISE_RUN, ()))
                run.add_(_noise_bank()[start : start + len(run)], alpha=self.noise)
        elif self.noise:
            signal.add_(torch.randn_like(signal), alpha=self.noise)
        return signal

    def change_timing(self, signal: Tensor, lengths: Tensor, shortest: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        """No trial becomes shorter than `shortest`, which its labels need. Last come the frames' old positions."""
        sources = None
        if self.config.stretch or self.config.warp or self.config.shift:
            signal, lengths, sources = self._resample(signal, lengths, torch.minimum(shortest, lengths).clamp(min=1))
        if self.config.masks:
            draws = torch.rand(2, len(lengths), self.config.masks, 1, device=signal.device)
            widths = draws[0] * self.config.mask_share * lengths[:, None, None]
            starts = draws[1] * (lengths[:, None, None] - widths)
            times = torch.arange(signal.shape[1], device=signal.device)
            masked = ((times >= starts) & (times < starts + widths)).any(1)  # (batch, frames)
            signal = signal * (~masked)[..., None].to(signal.dtype)
        return signal, lengths, sources

    def _resample(self, signal: Tensor, lengths: Tensor, shortest: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        shifts = torch.minimum(torch.randint_like(lengths, self.config.shift + 1), lengths - shortest)
        kept = lengths - shifts
        # One factor for the whole batch, so that trials of similar length stay so and padding stays small.
        factor = (self.config.stretch * (2 * torch.rand(()) - 1)).exp().item()
        stretched = torch.maximum((kept * factor).round().long(), shortest)
        frames = int(stretched.max())
        knots = torch.randn(len(lengths), 1, frames // WARP_FRAMES + 2, device=signal.device) * self.config.warp
        speeds = functional.interpolate(knots, frames, mode="linear")[:, 0].exp()  # (batch, frames)
        covered = speeds.cumsum(1)
        shares = (covered - speeds / 2) / covered.gather(1, stretched[:, None] - 1)
        # Frames are repeated or dropped, not interpolated, which would smooth away noise that decoding will meet.
        middles = shares * kept[:, None]
        nearest = (shifts[:, None] + middles.long()).clamp(max=signal.shape[1] - 1)
        return take_frames(signal, nearest), stretched, shifts[:, None] + middles - 0.5
