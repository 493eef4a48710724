"""Lays a batch's speech along the model's own output, where the two have different timing."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from neuro2text.features.frames import take_frames
from neuro2text.models.batch import Batch
from neuro2text.models.config import sized
from neuro2text.voice.alignment import ctc_positions, ctc_times, refined

PHONE_COST = 0.1  # in DTW, for each nat


def interpolate(values: Tensor, positions: Tensor) -> Tensor:
    """(batch, frames, channels) at (batch, new frames) fractional frame numbers."""
    positions = positions.clamp(0, values.shape[1] - 1)
    before = positions.long()
    after, share = (before + 1).clamp(max=values.shape[1] - 1), (positions - before)[..., None].to(values.dtype)
    return torch.lerp(take_frames(values, before), take_frames(values, after), share)


def sounding_tokens(batch: Batch) -> Tensor:
    """(batch, audio frames), with the blank for a pause."""
    return functional.pad(batch.targets, (1, 0)).gather(1, sized(batch.speech).places + 1)


def pair_costs(
    predicted: Tensor, counts: list[int], sd: Tensor, logits: Tensor | None, ratio: float, batch: Batch
) -> list[np.ndarray]:
    """Each trial's (predicted frames, audio frames) DTW costs. A frame of `logits` spans `ratio` predicted ones."""
    speech = sized(batch.speech)
    costs = torch.cdist(predicted, speech.frames) / (sd * math.sqrt(predicted.shape[2]))
    if logits is not None:
        times = (torch.arange(predicted.shape[1], device=logits.device) / ratio - 0.5).expand(len(logits), -1)
        posteriors = interpolate(logits.float().softmax(2), times)
        # CTC's blank stands for any sound, so it supports every token a little.
        surprise = -(posteriors + posteriors[..., :1] / posteriors.shape[2] + 1e-4).log()
        costs += PHONE_COST * surprise.gather(2, sounding_tokens(batch)[:, None].expand_as(costs))
    trials = zip(costs.float().cpu().numpy(), counts, speech.lengths.tolist(), strict=True)
    return [cost[:ours, :theirs] for cost, ours, theirs in trials]


def ctc_warps(costs: list[np.ndarray], logits: Tensor, lengths: Tensor, ratio: float, batch: Batch) -> list[np.ndarray]:
    """Each predicted frame's audio frame, by the CTC alignment."""
    parts = logits.float().log_softmax(2), lengths, batch.targets, sized(batch.speech).places
    warps = []
    for cost, log_probs, length, labels, places in zip(costs, *(part.cpu().numpy() for part in parts), strict=True):
        times = ratio * ctc_times(log_probs[:length], labels[labels > 0])
        warps.append(refined(ctc_positions(times, places, len(cost)), cost))
    return warps
