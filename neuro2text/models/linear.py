"""A linear layer that is quick on a stream's single frame."""

import numba
import numpy as np
import torch
from torch import Tensor, nn

LANES = 4


@numba.njit(cache=True, fastmath=True, nogil=True)
def _affine(weight: np.ndarray, bias: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Memory is the limit, so rows from far apart are read side by side: each has a prefetcher of its own."""
    inputs, outputs, gap = frame[0, 0], bias.copy(), len(weight) // LANES
    for row in range(gap):
        one, two, three, four = weight[row], weight[row + gap], weight[row + 2 * gap], weight[row + 3 * gap]
        first = second = third = fourth = np.float32(0)
        for column in range(len(inputs)):
            first += one[column] * inputs[column]
            second += two[column] * inputs[column]
            third += three[column] * inputs[column]
            fourth += four[column] * inputs[column]
        for lane, total in enumerate((first, second, third, fourth)):
            outputs[row + lane * gap] += total
    return outputs.reshape(1, 1, -1)


class Linear(nn.Linear):
    """On one frame, PyTorch's CPU kernel reads the weights at half the speed that memory allows."""

    _views: tuple[int, np.ndarray, np.ndarray] | None = None  # of the parameters, while they stay at that address

    def forward(self, hidden: Tensor) -> Tensor:
        is_one_frame = hidden.shape == (1, 1, self.in_features) and hidden.is_cpu and hidden.dtype == torch.float32
        if not (is_one_frame and torch.is_inference_mode_enabled()) or self.out_features % LANES:
            return super().forward(hidden)
        if self._views is None or self._views[0] != self.weight.data_ptr():
            self._views = self.weight.data_ptr(), self.weight.numpy(), self.bias.numpy()
        return torch.from_numpy(_affine(*self._views[1:], np.ascontiguousarray(hidden.numpy())))
