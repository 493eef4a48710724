"""A linear layer that is quick on a stream's few frames."""

import numba
import numpy as np
import torch
from torch import Tensor, nn

LANES, MOST_FRAMES = 4, 6


@numba.njit(cache=True, fastmath=True, nogil=True)
def _affine(weight: np.ndarray, bias: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Memory is the limit, so rows from far apart are read side by side: each has a prefetcher of its own."""
    outputs, gap = np.empty((1, hidden.shape[1], len(weight)), np.float32), len(weight) // LANES
    for row in range(gap):
        one, two, three, four = weight[row], weight[row + gap], weight[row + 2 * gap], weight[row + 3 * gap]
        for frame in range(hidden.shape[1]):
            inputs = hidden[0, frame]
            first = second = third = fourth = np.float32(0)
            for column in range(len(inputs)):
                first += one[column] * inputs[column]
                second += two[column] * inputs[column]
                third += three[column] * inputs[column]
                fourth += four[column] * inputs[column]
            for lane, total in enumerate((first, second, third, fourth)):
                outputs[0, frame, row + lane * gap] = bias[row + lane * gap] + total
    return outputs


class Linear(nn.Linear):
    """On so few frames, PyTorch's CPU kernel reads the weights at half the speed that memory allows."""

    _views: tuple[int, np.ndarray, np.ndarray] | None = None  # of the parameters, while they stay at that address

    def forward(self, hidden: Tensor) -> Tensor:
        """`hidden` is (batch, frames, inputs)."""
        batch, frames, inputs = hidden.shape
        is_small = batch == 1 and frames <= MOST_FRAMES and inputs == self.in_features and not self.out_features % LANES
        if not (is_small and torch.is_inference_mode_enabled() and hidden.is_cpu and hidden.dtype == torch.float32):
            return super().forward(hidden)
        if self._views is None or self._views[0] != self.weight.data_ptr():
            self._views = self.weight.data_ptr(), self.weight.numpy(), self.bias.numpy()
        return torch.from_numpy(_affine(*self._views[1:], np.ascontiguousarray(hidden.numpy())))
