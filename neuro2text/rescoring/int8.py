"""Linear layers in 8-bit integers, for CPUs.

Language models have a few activation channels that dwarf the rest, and plain rounding ruins their scores. So each
channel is centred and evened out against its weights (as in SmoothQuant), and each token gets a scale of its own.
"""

from collections.abc import Callable
from functools import partial

import numba
import numpy as np
import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from neuro2text.rescoring.cpu_layers import BlockedHead

ZERO = 128  # activations are unsigned bytes around this
TYPICAL_TOKENS = 128  # oneDNN picks its weight layout for this many rows
WEIGHT_BLOCK = 128  # rows that are quantised at a time, so that they stay in the cache


@numba.njit(cache=True, fastmath=True)
def _quantise_rows(rows: np.ndarray, centre: np.ndarray, gain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    levels = np.empty(rows.shape, np.uint8)  # (tokens, inputs)
    steps = np.empty((len(rows), 1), np.float32)
    even = np.empty(rows.shape[1], np.float32)
    bits = even.view(np.int32)
    for token, row in enumerate(rows):
        for channel in range(len(row)):
            even[channel] = (row[channel] - centre[channel]) * gain[channel]
        peak = np.int32(0x10000000)  # a tiny float; magnitudes order as their bits do, and an integer max vectorises
        for channel in range(len(row)):
            peak = max(peak, np.int32(bits[channel] & 0x7FFFFFFF))
        steps[token, 0] = np.int32(peak).view(np.float32) / 127
        inverse = np.float32(1) / steps[token, 0]
        for channel in range(len(row)):
            levels[token, channel] = np.int32(even[channel] * inverse + np.float32(ZERO + 0.5))
    return levels, steps


def _quantise_weights(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The levels, and each row's step and sum of levels."""
    rows = rows.contiguous()
    # AVX2 adds the products of neighbouring inputs in 16 bits, so no pair of weights may add up to more than 128.
    pairs = rows[:, :-1:2] + rows[:, 1::2]
    steps = torch.maximum(rows.abs().amax(1), pairs.abs_().amax(1)).clamp(min=1e-20) / 127
    levels = rows.div_(steps[:, None]).round_()
    return levels.to(torch.int8), steps, levels.sum(1)


class Int8Linear(nn.Module):
    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None, seen: torch.Tensor) -> None:
        """`weight` is (outputs, inputs); `seen` is (tokens, inputs), what the layer read on sample text."""
        super().__init__()
        centre = seen.median(0).values
        spread = (seen - centre).abs().quantile(0.98, dim=0)
        reach = torch.linalg.vector_norm(weight, dim=0)
        gain = ((reach + 0.05 * reach.mean()) / (spread + 0.05 * spread.mean() + 1e-12)).sqrt().clamp(min=1e-12)
        self.centre, self.gain = centre.numpy(), gain.numpy()
        self.offset = weight @ centre if bias is None else weight @ centre + bias
        # The start token opens every pack, has by far the largest activations, and draws most of the attention.
        # What a layer makes of it never changes, so that one row is kept exact.
        self.start_input, self.start_output = seen[0].numpy().copy(), weight @ (seen[0] - centre) + self.offset
        self.start_tolerance = 1e-4 * np.abs(self.start_input).max()
        blocks = [_quantise_weights(block / gain) for block in weight.split(WEIGHT_BLOCK)]
        levels, self.weight_steps, totals = map(torch.cat, zip(*blocks, strict=True))
        self.packed = torch.ops.onednn.qlinear_prepack(levels, [TYPICAL_TOKENS, levels.shape[1]])
        # Given as a bias, because oneDNN would work a zero point's share out again at every call.
        self.zero_share = -ZERO * totals * self.weight_steps
        self.weight_zeros = torch.zeros(len(levels), dtype=torch.long)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1]).contiguous().numpy()
        levels, steps = map(torch.from_numpy, _quantise_rows(rows, self.centre, self.gain))
        products = torch.ops.onednn.qlinear_pointwise(
            *(levels, 1.0, 0, self.packed, self.weight_steps, self.weight_zeros, self.zero_share),
            *(1.0, 0, torch.float32, "none", [], ""),  # no output scale or activation
        )
        outputs = torch.addcmul(self.offset, products, steps, out=products)
        if np.abs(rows[0] - self.start_input).max() <= self.start_tolerance:
            outputs[0] = self.start_output
        return outputs.view(*inputs.shape[:-1], -1)


@torch.no_grad()
def quantise(model: nn.Module, run_sample: Callable[[], object]) -> None:
    """Replaces, in place, every linear layer that `run_sample` calls."""
    seen: dict[str, list[torch.Tensor]] = {}

    def record(path: str, _layer: nn.Module, arguments: tuple[torch.Tensor, ...]) -> None:
        seen.setdefault(path, []).append(arguments[0].flatten(0, -2).clone())

    hooks = [
        layer.register_forward_pre_hook(partial(record, path))
        for path, layer in model.named_modules()
        if type(layer) in (nn.Linear, Conv1D, BlockedHead)
    ]
    run_sample()
    for hook in hooks:
        hook.remove()
    for path, inputs in seen.items():
        layer = model.get_submodule(path)
        weight = layer.get_parameter("weight")
        bias = dict(layer.named_parameters()).get("bias")
        model.set_submodule(
            path, Int8Linear(weight.T if isinstance(layer, Conv1D) else weight, bias, torch.cat(inputs))
        )
