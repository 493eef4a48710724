"""Dropout that is cheap on a CPU."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Dropout(nn.Module):
    """PyTorch's CPU dropout draws a random number for each value; this cuts each 64-bit draw into four."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.rate):
            return values
        if not values.is_cpu:
            return functional.dropout(values, self.rate)
        draws = torch.empty(values.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        uniform = draws.view(torch.int16)[: values.numel()].view(values.shape).to(values.dtype)
        return values * uniform.ge_((self.rate - 0.5) * 2**16).div_(1 - self.rate)
