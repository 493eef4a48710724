"""Compiled layers for a stream's few frames. There PyTorch spends longer on its calls than on their arithmetic, and
reads weights at half the speed that memory allows. Arrays are (1, frames, width).
"""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor, nn

LANES, MOST_FRAMES = 4, 6
NORM_EPSILON = 1e-5  # nn.LayerNorm's
_compiled: Any = numba.njit(cache=True, fastmath={"reassoc", "contract"}, error_model="numpy", nogil=True)


class Compilable(nn.Module):
    """A layer that can hand its work to the functions below."""

    _views: tuple[int, Tensor, list[np.ndarray]] | None = None

    def takes(self, hidden: Tensor) -> bool:
        is_few = hidden.shape[0] == 1 and hidden.shape[1] <= MOST_FRAMES and torch.is_inference_mode_enabled()
        return is_few and not self.training and hidden.is_cpu and hidden.dtype == torch.float32

    def arrays(self) -> list[np.ndarray]:
        """Views of its parameters, in their order, which are made again if those have moved."""
        if self._views is None or self._views[0] != self._views[1].data_ptr():
            first, *_ = parameters = list(self.parameters())
            self._views = first.data_ptr(), first, [parameter.detach().numpy() for parameter in parameters]
        return self._views[2]


class Linear(nn.Linear, Compilable):
    def forward(self, hidden: Tensor) -> Tensor:
        if self.takes(hidden) and hidden.shape[2] == self.in_features:
            return torch.from_numpy(affine(hidden.contiguous().numpy(), *self.arrays()))
        return super().forward(hidden)


@_compiled
def affine(hidden: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Memory is the limit, so rows from far apart are read side by side: each has a prefetcher of its own."""
    outputs, gap, end = (
        np.empty((1, hidden.shape[1], len(weight)), np.float32),
        -(-len(weight) // LANES),
        len(weight) - 1,
    )
    for row in range(gap):
        rows = row, min(row + gap, end), min(row + 2 * gap, end), min(row + 3 * gap, end)
        one, two, three, four = weight[rows[0]], weight[rows[1]], weight[rows[2]], weight[rows[3]]
        for frame in range(hidden.shape[1]):
            inputs = hidden[0, frame]
            first = second = third = fourth = np.float32(0)
            for column in range(len(inputs)):
                first += one[column] * inputs[column]
                second += two[column] * inputs[column]
                third += three[column] * inputs[column]
                fourth += four[column] * inputs[column]
            for lane, total in enumerate((first, second, third, fourth)):
                outputs[0, frame, rows[lane]] = bias[rows[lane]] + total
    return outputs


@_compiled
def normed_affine(
    hidden: np.ndarray, gain: np.ndarray, shift: np.ndarray, weight: np.ndarray, bias: np.ndarray
) -> np.ndarray:
    """A layer norm, then a linear layer."""
    normed = np.empty(hidden.shape, np.float32)
    for frame, inputs in enumerate(hidden[0]):
        mean, scale = inputs.mean(), 1 / np.sqrt(inputs.var() + NORM_EPSILON)
        for column in range(len(inputs)):
            normed[0, frame, column] = (inputs[column] - mean) * scale * gain[column] + shift[column]
    return affine(normed, weight, bias)


@_compiled
def silu_affine(
    inner: np.ndarray, weight: np.ndarray, bias: np.ndarray, shortcut: np.ndarray, share: float
) -> np.ndarray:
    """The second half of a feed-forward block."""
    return shortcut + np.float32(share) * affine(inner / (np.float32(1) + np.exp(-inner)), weight, bias)


@_compiled
def attend(
    projected: np.ndarray, frame: int, position_bias: np.ndarray, first_bias: int, weight: np.ndarray, bias: np.ndarray
) -> np.ndarray:
    """One frame's attention to all of `projected`, which holds queries, keys and values, then a linear layer."""
    frames, heads = projected.shape[1], len(position_bias)
    parts = projected.reshape(frames, 3, heads, -1)
    mixed, shares = np.zeros(parts.shape[2:], np.float32), np.empty((heads, frames), np.float32)
    for other, head in np.ndindex(frames, heads):
        query, key, product = parts[frame, 0, head], parts[other, 1, head], np.float32(0)
        for column in range(len(query)):
            product += query[column] * key[column]
        shares[head, other] = product / np.sqrt(len(query)) + position_bias[head, first_bias + other]
    for head, row in enumerate(shares):
        scores = np.exp(row - row.max())
        total = scores.sum()
        for other in range(frames):
            share, value = scores[other] / total, parts[other, 2, head]
            for column in range(len(value)):
                mixed[head, column] += share * value[column]
    return affine(mixed.reshape(1, 1, -1), weight, bias)
