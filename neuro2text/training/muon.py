"""Muon (Jordan et al. 2024). PyTorch's own works in bfloat16, which most CPUs emulate twenty times slower."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

MOMENTUM, ADAM_RMS = 0.9, 0.2  # steps get the size of Adam's, so that the two share a learning rate
ITERATIONS, POLYNOMIAL = 4, (3.4445, -4.775, 2.0315)


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with the singular values brought near 1 by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix, (linear, cubic, quintic) = matrix / (matrix.norm() + 1e-7), POLYNOMIAL
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


class Muon(torch.optim.AdamW):
    """Groups that are marked `orthogonal` follow their orthogonalised momentum, and the others AdamW."""

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            for weight in (weight for weight in group["params"] if group["orthogonal"] and weight.grad is not None):
                if not (state := self.state[weight]):  # AdamW loads no state that lacks a step
                    state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
                direction = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(orthogonalised(direction), alpha=group["lr"] * ADAM_RMS * max(weight.shape) ** 0.5)
                weight.grad = None  # so that AdamW passes it by
        super().step()
        return loss
