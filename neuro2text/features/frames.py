"""Padded batches of frames: (batch, frames, channels), with one length a trial."""

import torch
from torch import Tensor
from torch.nn import functional


def valid_frames(lengths: Tensor, frames: int) -> Tensor:
    return torch.arange(frames, device=lengths.device) < lengths[:, None]  # (batch, frames)


def zero_padding(signal: Tensor, lengths: Tensor) -> Tensor:
    """Makes a trial's padding look like the zeros that follow it when it is alone."""
    return signal * valid_frames(lengths, signal.shape[1])[..., None].to(signal.dtype)


def pad_frames(signal: Tensor, before: int, after: int) -> Tensor:
    return functional.pad(signal, (0, 0, before, after)) if before or after else signal


def take_frames(signal: Tensor, indices: Tensor) -> Tensor:
    """Picks (batch, new frames) indices from each trial."""
    batch, frames, channels = signal.shape
    rows = indices + frames * torch.arange(batch, device=signal.device)[:, None]
    return signal.reshape(-1, channels).index_select(0, rows.flatten()).view(batch, -1, channels)


def convolve_channels(signal: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Filters each channel with its own row of the (channels, taps) weight, without padding."""
    if signal.shape[1] < weight.shape[1]:
        return signal[:, :0]
    # As an image of height one the batch is already channels-last, the layout of the fastest kernels.
    image = signal.transpose(1, 2)[:, :, None]  # (batch, channels, 1, frames)
    return functional.conv2d(image, weight[:, None, None], bias, groups=len(weight))[:, :, 0].transpose(1, 2)
